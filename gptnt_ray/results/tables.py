"""The tables of a run folder, and what they say of how far the run has come and what it has spent."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Literal

import polars as pl
from pydantic import BaseModel, ValidationError

from gptnt_ray.config.errors import InputError
from gptnt_ray.results.folder import RunFolder
from gptnt_ray.results.records import PlannedSetup
from gptnt_ray.results.rows import SCHEMAS, PerTable, frames_of
from gptnt_ray.system.writing import replacing, write_atomically

_BATCH_GAMES = 200
_NO_TABLES = PerTable(*(pl.LazyFrame(schema=schema) for schema in SCHEMAS))
_GAME_ORDER = ("suite", "suite_revision", "defuser", "expert", "setup_id", "mission_key", "attempt")


@dataclass(frozen=True)
class RunTables:
    """A run's three tables, as lazy Polars frames."""

    games: pl.LazyFrame
    steps: pl.LazyFrame
    modules: pl.LazyFrame


def load(directory: Path | str) -> RunTables:
    """Read the tables of a run folder, also while its run goes on or after it was killed. Nothing is written."""
    folder = RunFolder(Path(directory).resolve())
    folder.record()
    held, ids = _held(folder)
    batches = (PerTable(*(frame.lazy() for frame in batch)) for batch in _new_batches(folder, ids))
    return RunTables(*_joined([held, *batches]))


def finished_ids(folder: RunFolder) -> set[str]:
    """Return the ids of a folder's finished games. A game whose only copy is damaged is not among them."""
    if not folder.exists:
        return set()
    folder.earlier_record()  # a folder of another program's, or of a newer release, is refused
    _, held = _held(folder)
    newer = folder.read(path for game_id, path in folder.files(finished=True).items() if game_id not in held)
    return held | {game.game_id for game in newer}


def tables_lag(folder: RunFolder) -> bool:
    """Return whether any finished game is missing from the Parquet files."""
    return not folder.files(finished=True).keys() <= _held(folder)[1]


def update_tables(folder: RunFolder) -> None:
    """Add new games to the Parquet files, in bounded memory. The caller holds the folder's lock."""
    try:
        _write_tables(folder, *_held(folder))
    except (OSError, pl.exceptions.PolarsError, pl.exceptions.PanicException):
        # Damage inside a table shows only when it is read whole. Start afresh, if the games are there to do it.
        if not _held(folder)[1] <= folder.files(finished=True).keys():
            raise
        _write_tables(folder, _NO_TABLES, set())


def _write_tables(folder: RunFolder, held: PerTable[pl.LazyFrame], ids: set[str]) -> None:
    parts = [held]
    with TemporaryDirectory(prefix=".tables-", dir=folder.path) as scratch:
        for number, batch in enumerate(_new_batches(folder, ids)):
            paths = [Path(scratch, f"{number}-{name}.parquet") for name in PerTable._fields]
            for frame, path in zip(batch, paths, strict=True):
                frame.write_parquet(path)
            parts.append(PerTable(*map(_scan, paths)))
        # `games` goes last: a game's steps count only once it is listed there.
        for table, path in reversed(list(zip(_joined(parts), _paths(folder), strict=True))):
            with replacing(path) as draft:
                table.sink_parquet(draft)


def _paths(folder: RunFolder) -> list[Path]:
    return [folder.path / f"{name}.parquet" for name in PerTable._fields]


def _scan(path: Path) -> pl.LazyFrame:
    return pl.scan_parquet(path, glob=False, hive_partitioning=False)


def _held(folder: RunFolder) -> tuple[PerTable[pl.LazyFrame], set[str]]:
    """Return the tables' finished games and their ids. Tables that are missing or damaged hold none."""
    tables = [_scan(path) for path in _paths(folder)]
    with suppress(OSError, pl.exceptions.PolarsError):
        ids = tables[0].filter(status="finished").select("game_id").collect().to_series()
        if [table.collect_schema() for table in tables] != list(SCHEMAS):
            # Tables that lack columns are kept, with nulls, only for the games whose own files are gone.
            ids = ids.filter(~ids.is_in(list(folder.files(finished=True))))
            tables = [t.match_to_schema(s, missing_columns="insert") for t, s in zip(tables, SCHEMAS, strict=True)]
            for table in tables:
                table.collect_schema()  # raises if a column is unknown or of another type
        return PerTable(*(table.filter(pl.col("game_id").is_in(ids.implode())) for table in tables)), set(ids)
    return _NO_TABLES, set()


def _new_batches(folder: RunFolder, held: set[str]) -> Iterator[PerTable[pl.DataFrame]]:
    failed = folder.files(finished=False)
    seen = set(held)
    for files in (folder.files(finished=True), failed):
        games = folder.read([path for game_id, path in files.items() if game_id not in seen])
        while batch := list(islice(games, _BATCH_GAMES)):
            seen.update(game.game_id for game in batch)
            yield frames_of(batch)


def _joined(parts: list[PerTable[pl.LazyFrame]]) -> PerTable[pl.LazyFrame]:
    games, steps, modules = (pl.concat(frames) for frames in zip(*parts, strict=True))
    return PerTable(games.sort(_GAME_ORDER), steps, modules)


@contextmanager
def reporting_damage(path: Path) -> Iterator[None]:
    """Turn Polars' errors into an InputError. Damage inside a table shows only when that part is read."""
    try:
        yield
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        raise InputError(f"{path}: a table is damaged. `gptnt-ray run` rebuilds it. ({error})") from None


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
        row = {
            **dict(each.setup),
            "planned": len(ids),
            "done": len(ids & done),
            "failed": len(failed),
            "not_attempted": len(ids - done) - len(failed),
            "owed": len(ids - done),
            "running": is_running,
            "causes": list(dict.fromkeys(errors[game_id] for game_id in failed)),
        }
        rows.append(row)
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
