"""Sort the games of run folders into candidates for bundles: one for each defuser and suite revision."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import polars as pl

from gptnt_ray.config.errors import InputError, unknown
from gptnt_ray.results.folder import RunFolder
from gptnt_ray.results.records import RunRecord, Setup
from gptnt_ray.results.tables import load

_USAGE = {
    "input_tokens": pl.col("input_tokens").sum(),
    "output_tokens": pl.col("output_tokens").sum(),
    "cache_read_tokens": pl.col("cached_input_tokens").sum(),
    "cache_write_tokens": pl.col("cache_write_tokens").sum(),
    "requests": pl.len(),
}


@dataclass
class SetupGames:
    """The games of one setup, from every folder that has some."""

    setup: Setup
    ingredients: dict[str, Any] = field(default_factory=dict)
    planned: set[str] = field(default_factory=set)
    """By the latest `run` in each folder. It is empty for a setup that only earlier ones asked for."""
    records: dict[Path, RunRecord] = field(default_factory=dict)
    games: list[dict[str, Any]] = field(default_factory=list)
    """The finished ones: rows of the games table, each with `usage` by role."""

    @property
    def target(self) -> str:
        return f"{self.setup.suite}@{self.setup.suite_revision}"


def gather(directories: Sequence[Path], suites: Sequence[str], models: Sequence[str]) -> list[list[SetupGames]]:
    found: dict[str, SetupGames] = {}
    for directory in directories:
        _add_folder(found, directory)
    batches = _chosen(list(found.values()), "suite", suites, lambda batch: {batch.setup.suite, batch.target})
    batches = _chosen(batches, "defuser", models, lambda batch: {batch.setup.defuser})
    if not batches:
        raise InputError("these runs have no games.")
    groups = defaultdict(list)
    for batch in sorted(batches, key=lambda each: (each.target, each.setup.defuser, each.setup.expert or "")):
        groups[batch.target, batch.setup.defuser_fingerprint].append(batch)
    return list(groups.values())


def _chosen(
    batches: list[SetupGames], kind: str, wanted: Sequence[str], names: Callable[[SetupGames], set[str]]
) -> list[SetupGames]:
    valid = {name for batch in batches for name in names(batch)}
    if strange := [name for name in wanted if name not in valid]:
        raise InputError(f"in these runs, {unknown(kind, strange[0], valid)}")
    return [batch for batch in batches if not wanted or names(batch) & set(wanted)]


def _add_folder(found: dict[str, SetupGames], directory: Path) -> None:
    record = RunFolder(directory).record()
    try:
        tables = load(directory)
        games = tables.games.filter(status="finished").collect()
        totals = tables.steps.group_by("game_id", "role").agg(**_USAGE).collect()
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        raise InputError(f"{directory}: a table is damaged. `gptnt-ray run` rebuilds it. ({error})") from None
    usage = totals.rows_by_key(["game_id", "role"], named=True, unique=True)
    for planned in record.plan:
        batch = found.setdefault(planned.setup.setup_id, SetupGames(planned.setup))
        batch.ingredients = planned.ingredients
        batch.planned.update(planned.game_ids)
        batch.records[directory] = record
    for game in games.iter_rows(named=True):
        batch = found.setdefault(game["setup_id"], SetupGames(Setup.model_validate(game)))
        batch.ingredients = batch.ingredients or record.earlier_setups.get(game["setup_id"], {})
        batch.records[directory] = record
        by_role = {role: usage.get((game["game_id"], role), dict.fromkeys(_USAGE, 0)) for role in ("defuser", "expert")}
        batch.games.append({**game, "usage": by_role})
