"""All that a run folder's games have cost, also those that a crash left no record of."""

from typing import Literal

import polars as pl
from pydantic import BaseModel, ValidationError

from gptnt_ray.project.writing import write_whole
from gptnt_ray.results.run_folder import RunFolder
from gptnt_ray.results.tables import load

_FILE = "spending.json"


class _Spending(BaseModel):
    format_version: Literal[1] = 1
    usd: float


def read_spending(folder: RunFolder) -> float:
    try:
        noted = _Spending.model_validate_json((folder.path / _FILE).read_bytes()).usd
    except (FileNotFoundError, NotADirectoryError, ValidationError):
        noted = 0
    if folder.earlier_record() is None:
        return noted
    stored = load(folder.path).games.select(pl.col("cost_usd").sum() + pl.col("abandoned_cost_usd").sum())
    return max(noted, float(stored.collect().item()))


def write_spending(folder: RunFolder, usd: float) -> None:
    write_whole(folder.path / _FILE, _Spending(usd=usd).model_dump_json() + "\n")
