"""Files that hold one record a line and only grow. A torn line is passed over, so its work is simply done again."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel, ValidationError

from gptnt_ray.system.writing import append_whole

M = TypeVar("M", bound=BaseModel)


def append_line(path: Path, record: BaseModel) -> None:
    """Add a record. Its line break comes first, so that a torn line before it cannot spoil it."""
    append_whole(path, b"\n" * path.exists() + record.model_dump_json(exclude_defaults=True).encode())


def read_lines(path: Path, kind: type[M]) -> Iterator[M]:
    """Read the whole records of a file, which need not exist."""
    for line in path.read_bytes().splitlines() if path.exists() else ():
        with suppress(ValidationError):
            yield kind.model_validate_json(line)
