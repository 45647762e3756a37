"""Load a dataset with Hugging Face's `datasets`, from the hub or from a local copy. Its rows stay on the disk."""

import glob
import hashlib
import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from gptnt_ray.config.errors import InputError, needing
from gptnt_ray.drawing.picture_files import read_picture
from gptnt_ray.statics.items import Row

with needing("datasets", "Reading a dataset"):
    import datasets
    import huggingface_hub

_UNNAMED_SPLIT = "train"
"""What `datasets` calls files whose names give no split."""


class DatasetRows:
    """The rows of one split, or of all in order. A picture is the bytes of its file."""

    def __init__(self, loaded: Any, split: str | None) -> None:
        splits = loaded if isinstance(loaded, dict) else {_UNNAMED_SPLIT: loaded}
        if split is not None and split not in splits and list(splits) != [_UNNAMED_SPLIT]:
            raise InputError(f"it has no split {split}. There are: {', '.join(splits)}.")
        chosen = [splits[split]] if split in splits else list(splits.values())
        self._rows = datasets.concatenate_datasets(chosen).with_format("arrow")

    def __len__(self) -> int:
        return len(self._rows)

    def __getitem__(self, index: int) -> Row:
        [row] = self._rows[index].to_pylist()
        return {name: _with_bytes(value) for name, value in row.items()}

    @property
    def digest(self) -> str:
        """A hash of every row, which is the same for every copy of the data."""
        total = hashlib.blake2b(digest_size=16)
        for index in range(len(self)):
            total.update(json.dumps(self[index], sort_keys=True, default=_as_text).encode())
        return total.hexdigest()


def local_rows(path: Path, split: str | None) -> DatasetRows:
    """Load a Parquet file, a folder that `save_to_disk` wrote, or a downloaded dataset's folder."""
    if not path.exists():
        raise InputError(f"{path} does not exist.")
    with _loading(path, "Give a Parquet file, or a folder that `datasets` saved or downloaded."):
        if path.is_file():
            return DatasetRows(datasets.Dataset.from_parquet(glob.escape(str(path.resolve()))), split)
        if any((path / name).is_file() for name in ("dataset_dict.json", "state.json")):
            return DatasetRows(datasets.load_from_disk(str(path.resolve())), split)
        return DatasetRows(datasets.load_dataset(str(path.resolve())), split)


def hub_rows(name: str, split: str | None, revision: str | None) -> tuple[DatasetRows, str | None]:
    """Load a dataset by name, and give its commit too. That is None if the hub is out of reach and the cache has it."""
    commit = None
    with suppress(Exception):  # loading says what is wrong, unless it can do without the hub
        commit = huggingface_hub.dataset_info(name, revision=revision).sha
    with _loading(name, "Give a local copy with --dataset, or use the task's `sim-` twin, which needs no dataset."):
        if revision and not commit:  # the cache would give whichever revision it has
            raise InputError(f"the hub cannot be reached, or has no revision {revision}.")
        return DatasetRows(datasets.load_dataset(name, revision=commit), split), commit


@contextmanager
def _loading(source: object, advice: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # the library raises errors of many kinds, also those of Arrow and its HTTP client
        cause = str(error.__cause__ or error).strip().rstrip(".")
        raise InputError(f"{source} cannot be loaded: {cause}. {advice}") from None


def _with_bytes(value: Any) -> Any:
    match value:
        case {"bytes": bytes(content)}:
            return content
        case {"bytes": None, "path": str(path)}:
            return read_picture(Path(path))
        case [dict(), *_]:
            return [_with_bytes(each) for each in value]
        case _:
            return value


def _as_text(value: object) -> str:
    return hashlib.sha256(value).hexdigest() if isinstance(value, bytes) else str(value)
