"""Write a question set as a Parquet file that Hugging Face's `datasets` loads."""

import json
from pathlib import Path
from typing import Any

from PIL import Image

from gptnt_ray.analysis.export import check_is_no_result
from gptnt_ray.config.errors import InputError, needing
from gptnt_ray.drawing.canvas import png
from gptnt_ray.statics.generated import QuestionSet
from gptnt_ray.system.writing import replacing

_ROWS_TO_A_GROUP = 100


def check_dataset_path(path: Path) -> None:
    """Refuse a path to which a set must not be written."""
    if path.suffix.lower() != ".parquet":
        raise InputError(f"--output {path}: the name must end in .parquet.")
    check_is_no_result(path, "--output")


def write_dataset(questions: QuestionSet, path: Path) -> None:
    """Write the rows with their pictures as PNG files. The file appears whole or not at all."""
    with needing("pyarrow", "a question set's file"):
        import pyarrow as pa
        from pyarrow.parquet import ParquetWriter

    def column_type(value: object) -> Any:
        if isinstance(value, list):
            return pa.list_(column_type(value[0]))
        if isinstance(value, Image.Image):
            return pa.struct({"bytes": pa.binary(), "path": pa.string()})
        return pa.int64() if isinstance(value, int) else pa.string()

    first = dict(questions[0])
    features = {name: feature for name, value in first.items() if (feature := _image_feature(value))}
    metadata = {"huggingface": json.dumps({"info": {"features": features}}), "digest": questions.digest}
    schema = pa.schema({name: column_type(value) for name, value in first.items()}, metadata)
    with replacing(path) as draft, ParquetWriter(draft, schema, compression="zstd") as writer:
        for start in range(0, len(questions), _ROWS_TO_A_GROUP):
            rows = (questions[index] for index in range(start, min(start + _ROWS_TO_A_GROUP, len(questions))))
            writer.write_table(
                pa.Table.from_pylist([{name: _stored(row[name]) for name in row} for row in rows], schema)
            )


def _image_feature(value: object) -> object:
    """Give the feature that makes `datasets` decode a column's pictures, if it has any."""
    if isinstance(value, list):
        return [feature] if (feature := _image_feature(value[0])) else None
    return {"_type": "Image"} if isinstance(value, Image.Image) else None


def _stored(value: object) -> object:
    if isinstance(value, list):
        return [_stored(each) for each in value]
    return {"bytes": png(value)} if isinstance(value, Image.Image) else value
