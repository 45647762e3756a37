"""Read a run folder into the shape that analysis shares with submission bundles."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import polars as pl

from gptnt_ray.game.record import Served
from gptnt_ray.game.seat import PlayerRole
from gptnt_ray.results.folder import RunFolder
from gptnt_ray.results.records import PlannedSetup, SweptValue
from gptnt_ray.results.rows import SCHEMAS
from gptnt_ray.results.tables import load, reporting_damage


@dataclass(frozen=True)
class Source:
    """The games, modules and plan of one run folder or submission bundle."""

    games: pl.DataFrame
    """The games table, without `final_state` and swept values."""
    modules: pl.DataFrame
    plan: Sequence[PlannedSetup]
    ingredients: Mapping[str, dict[str, Any]]
    """By `setup_id`."""
    folder: RunFolder | None = None
    """None for a bundle."""
    served: Mapping[str, Mapping[PlayerRole, Served]] = field(default_factory=dict)
    """By `setup_id`."""
    conditions: Mapping[str, dict[str, Any]] = field(default_factory=dict)
    """What the manifest says of each planned setup's condition, by `setup_id`."""
    swept: Mapping[str, Mapping[str, SweptValue]] = field(default_factory=dict)
    """The value that a sweep gave each of its keys, by `setup_id`."""
    texts: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    """Digests of the prompts, instructions and manual that each setup was made from, by `setup_id`."""


def read_run(path: Path) -> Source:
    """Read a run folder, without its steps table."""
    folder = RunFolder(path)
    record = folder.record()
    with reporting_damage(path):
        tables = load(path)
        games = tables.games.select(SCHEMAS.games.names()).drop("final_state").collect()
        modules = tables.modules.collect()
    if not record.is_free_of_secrets:  # the provider's words may repeat a key that is unknown here
        games = games.with_columns(pl.col("error").str.split(": ").list.first())
    stated = record.manifest.get("conditions") or {}
    conditions = {each.setup.setup_id: stated.get(each.setup.condition) or {} for each in record.plan}
    return Source(
        games, modules, record.plan, record.ingredients, folder, record.served, conditions, record.swept, record.texts
    )
