"""How far a run has come, and what it has spent."""

from collections.abc import Iterable
from typing import Any, Literal

import polars as pl
from pydantic import BaseModel, ValidationError

from gptnt_ray.results.folder import RunFolder
from gptnt_ray.results.records import PlannedSetup
from gptnt_ray.results.tables import load
from gptnt_ray.system.writing import write_atomically

_SPENDING = "spending.json"


def status_rows(planned: Iterable[PlannedSetup], folder: RunFolder) -> list[dict[str, Any]]:
    """Count each setup's games that are done, failed and not attempted, and list the causes of the failures."""
    stored = load(folder.path).games.select("game_id", "status", "error").collect().rows() if folder.exists else []
    done = {game_id for game_id, status, _ in stored if status == "finished"}
    errors = {game_id: error for game_id, status, error in stored if status == "error"}
    is_running = folder.is_being_written
    rows = []
    for each in planned:
        ids = set(each.game_ids)
        failed = sorted(ids & errors.keys())
        rows.append(
            {
                **dict(each.setup),
                "planned": len(ids),
                "done": len(ids & done),
                "failed": len(failed),
                "not_attempted": len(ids - done) - len(failed),
                "owed": len(ids - done),
                "running": is_running,
                "causes": list(dict.fromkeys(errors[game_id] for game_id in failed)),
            }
        )
    return rows


class _Spending(BaseModel):
    format_version: Literal[1] = 1
    usd: float


def read_spending(folder: RunFolder) -> float:
    """Return the US dollars spent in a folder: the noted total, or the stored games' cost if that is more."""
    try:
        noted = _Spending.model_validate_json((folder.path / _SPENDING).read_bytes()).usd
    except (FileNotFoundError, NotADirectoryError, ValidationError):
        noted = 0
    if folder.earlier_record() is None:
        return noted
    stored = load(folder.path).games.select(pl.col("cost_usd").sum() + pl.col("abandoned_cost_usd").sum())
    return max(noted, float(stored.collect().item()))


def write_spending(folder: RunFolder, usd: float) -> None:
    """Note the US dollars that all runs in a folder have spent."""
    write_atomically(folder.path / _SPENDING, _Spending(usd=usd).model_dump_json() + "\n")
