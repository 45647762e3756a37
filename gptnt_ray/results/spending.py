"""What all the runs in a folder have spent."""

import os
from pathlib import Path
from typing import Literal

import polars as pl
from pydantic import BaseModel

from gptnt_ray.config.errors import InputError
from gptnt_ray.config.reading import read_json
from gptnt_ray.config.validation import validated
from gptnt_ray.results.folder import RunFolder
from gptnt_ray.results.tables import stored_tables
from gptnt_ray.system.writing import sync

_FILE_NAME = "spending.json"
_FILE_BYTES = 128


class _Spending(BaseModel):
    format_version: Literal[1] = 1
    usd: float


def read_spending(folder: RunFolder) -> float:
    """Return the US dollars spent in a folder: the noted total, or the stored games' cost if that is more."""
    stored = stored_tables(folder).games.select(pl.col("cost_usd").sum() + pl.col("abandoned_cost_usd").sum())
    return max(checked_spending(folder), float(stored.collect().item()))


def checked_spending(folder: RunFolder) -> float:
    """Return the noted total in US dollars. Raises InputError if it cannot be read, since the cap rests on it."""
    path = folder.path / _FILE_NAME
    if not path.is_file() or not path.read_bytes().strip(b"\0"):  # a kill or a power cut came before its first write
        return 0
    try:
        return validated(_Spending, read_json(path), path).usd
    except InputError as error:
        raise InputError(f"{error}\nFix the file, or delete it to count only the stored replies.") from None


def noted_spending(folder: RunFolder) -> float:
    """Return the noted total for a display, which is 0 if it cannot be read."""
    try:
        return checked_spending(folder)
    except InputError:
        return 0


def write_spending(folder: RunFolder, usd: float) -> None:
    """Note the US dollars that all runs in a folder have spent, and wait for the disk."""
    sync([note_spending(folder, usd)])


def note_spending(folder: RunFolder, usd: float) -> Path:
    """Do the same without waiting, and give the file.

    The file is overwritten in place and at a fixed length, so once it exists a full disk does not stop that.
    """
    content = _Spending(usd=usd).model_dump_json().ljust(_FILE_BYTES - 1) + "\n"
    with os.fdopen(os.open(path := folder.path / _FILE_NAME, os.O_WRONLY | os.O_CREAT, 0o666), "wb") as file:
        file.write(content.encode())
        file.truncate()
    return path
