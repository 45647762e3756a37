"""The tables of a run folder: read them, and bring their Parquet files up to date."""

from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import polars as pl

from gptnt_ray.config.errors import InputError
from gptnt_ray.results.file_rows import rows_of_files
from gptnt_ray.results.folder import RunFolder
from gptnt_ray.results.game_files import is_whole
from gptnt_ray.results.records import StoredGame
from gptnt_ray.results.rows import HAS_OLD_DIAGNOSIS, SCHEMAS, GameWithoutRecords, PerTable, frames_of
from gptnt_ray.results.scores import scores_table
from gptnt_ray.results.spool import Spool
from gptnt_ray.results.storage.remote import locate
from gptnt_ray.results.swept import with_swept
from gptnt_ray.system.writing import replacing

if TYPE_CHECKING:
    from gptnt_ray.results.calls import StoredCalls

_BATCH_GAMES = 200
_ROW_GROUP_ROWS = 10_000
"""A reader or writer holds a few groups at once, and a step's row has a kilobyte or more."""
_NO_TABLES = PerTable(*(pl.LazyFrame(schema=schema) for schema in SCHEMAS))
_DAMAGE_ERRORS = (pl.exceptions.PolarsError, pl.exceptions.PanicException)
_GAME_ORDER = ("suite", "suite_revision", "defuser", "expert", "setup_id", "mission_key", "attempt")


@dataclass(frozen=True)
class RunTables:
    """A run's three tables, as lazy Polars frames, and the calls behind its steps."""

    games: pl.LazyFrame
    steps: pl.LazyFrame
    modules: pl.LazyFrame
    directory: Path

    def request(self, game_id: str, role: str, step: int) -> list[dict[str, Any]]:
        """Give what a model was sent at a step, as chat messages. Pictures are `image_url` parts with data URLs."""
        return self._calls.of(game_id).request(role, step)

    def responses(self, game_id: str, role: str, step: int) -> list[dict[str, Any]]:
        """Give all that a model answered at a step, with any thinking parts, signatures, logprobs and token ids."""
        return self._calls.of(game_id).responses(role, step)

    @property
    def scores(self) -> pl.LazyFrame:
        """What each scorer's current version has given the games and their steps."""
        return scores_table(RunFolder(self.directory)).lazy()

    @cached_property
    def _calls(self) -> "StoredCalls":
        from gptnt_ray.results.calls import StoredCalls  # it loads the simulator

        return StoredCalls(self.directory)


@dataclass(frozen=True)
class _Held:
    """The finished games that the Parquet files hold, each once."""

    tables: PerTable[pl.LazyFrame]
    ids: set[str]
    outdated: set[str]
    """The games whose rows give way to their own files, where those can be read."""

    def only(self, ids: Collection[str]) -> "_Held":
        """Leave out all other games."""
        wanted = _is_among(ids)
        tables = PerTable(*(table.filter(wanted) for table in self.tables)) if ids else _NO_TABLES
        return _Held(tables, set(ids), self.outdated.intersection(ids))


def load(directory: Path | str) -> RunTables:
    """Read the tables of a run folder, also while its run goes on or after it was killed. It is not changed."""
    folder = RunFolder(locate(directory).resolve())
    swept, tables = folder.record().swept, _current(folder)
    return replace(tables, games=with_swept(tables.games, swept))


def stored_tables(folder: RunFolder) -> RunTables:
    """Read the tables of a folder that a run may write to. It need not exist, and `run.json` may be missing or torn."""
    folder.earlier_record()  # a folder of another program's, or of a newer release, is refused
    return _current(folder)


def finished_ids(folder: RunFolder) -> set[str]:
    """Return the ids of the finished games that their own files, their journals or the tables hold whole."""
    folder.earlier_record()
    held = _held(folder)
    new = _new_rows(folder, held).games.filter(status="finished")
    return (held.ids - lost_ids(folder)) | _ids(new)


def lost_ids(folder: RunFolder) -> set[str]:
    """Return the games that the tables list, but whose file is torn and whose rows are damaged too."""
    return {game_id for game_id, rows in rows_of_torn_games(folder) if rows is None}


def rows_of_torn_games(folder: RunFolder) -> Iterator[tuple[str, PerTable[pl.DataFrame] | None]]:
    """Yield the id and rows of each game in the tables whose file is torn. Rows that are damaged are None."""
    held = _held(folder)
    torn = [key for key, path in folder.files(finished=True).items() if key in held.ids and not is_whole(path)]
    for start in range(0, len(torn), _BATCH_GAMES):
        ids = torn[start : start + _BATCH_GAMES]
        batch = held.only(ids)
        with suppress(*_DAMAGE_ERRORS):  # one pass over the tables, unless damage makes us try each game by itself
            batch = replace(batch, tables=PerTable(*(table.collect().lazy() for table in batch.tables)))
        for game_id in ids:
            rows = None
            with suppress(*_DAMAGE_ERRORS):
                rows = PerTable(*(table.collect() for table in batch.only([game_id]).tables))
            yield game_id, rows


def tables_lag(folder: RunFolder) -> bool:
    """Return whether the Parquet files lack a finished game, or hold rows that are out of date or lost."""
    held = _held(folder)
    return bool(held.outdated or folder.finished_files_without(held.ids) or lost_ids(folder))


def update_tables(folder: RunFolder, changed: Collection[str] = ()) -> None:
    """Add new and `changed` games to the Parquet files, in bounded memory. The caller holds the folder's lock."""
    held = _held(folder)
    held.outdated.update(held.ids.intersection(changed))
    try:
        _write_tables(folder, held)
    except (OSError, *_DAMAGE_ERRORS):
        # Damage inside a table shows only when it is read whole. Start afresh, but for what only the tables hold.
        files = folder.files(finished=True).values()
        readable = {game.game_id for game in folder.read(files, kind=GameWithoutRecords)}
        _write_tables(folder, held.only(held.ids - readable - lost_ids(folder)))


def _current(folder: RunFolder) -> RunTables:
    held = _held(folder)
    return RunTables(*_joined(held, _new_rows(folder, held)), folder.path)


def _write_tables(folder: RunFolder, held: _Held) -> None:
    tables = _joined(held, _new_rows(folder, held, Spool(folder.path)))
    # `games` goes last: a game's steps count only once it is listed there.
    for table, path in reversed(list(zip(tables, _paths(folder), strict=True))):
        with replacing(path) as draft:
            table.sink_parquet(draft, row_group_size=_ROW_GROUP_ROWS)


def _ids(games: pl.LazyFrame) -> set[str]:
    return set(games.select("game_id").collect().to_series())


def _paths(folder: RunFolder) -> list[Path]:
    return [folder.path / f"{name}.parquet" for name in PerTable._fields]


def _scan(path: Path) -> pl.LazyFrame:
    return pl.scan_parquet(path, glob=False, hive_partitioning=False)


def _held(folder: RunFolder) -> _Held:
    """Read which games the Parquet files hold. Tables that are missing or damaged hold none."""
    tables = PerTable(*map(_scan, _paths(folder)))
    with suppress(OSError, pl.exceptions.PolarsError):
        listed = tables.games.filter(status="finished").select("game_id").collect().to_series()
        ids, outdated = set(listed), set(listed.filter(listed.is_duplicated()))
        if [table.collect_schema() for table in tables] != list(SCHEMAS):
            pairs = zip(tables, SCHEMAS, strict=True)
            tables, outdated = PerTable(*(t.match_to_schema(s, missing_columns="insert") for t, s in pairs)), ids
            for table in tables:
                table.collect_schema()  # raises if a column is unknown or of another type
        outdated |= _ids(tables.games.filter("is_reflecting"))
        with suppress(*_DAMAGE_ERRORS):  # damage in these columns is no reason to give up the others
            outdated |= _ids(tables.games.filter(HAS_OLD_DIAGNOSIS))
        if len(ids) < len(listed):
            tables = _first_copies(tables, listed)
        return _Held(tables, ids, outdated).only(ids)
    return _Held(_NO_TABLES, set(), set())


def _first_copies(tables: PerTable[pl.LazyFrame], listed: pl.Series) -> PerTable[pl.LazyFrame]:
    """Keep each game's rows once. Release 0.1.0 added them again for each copy of its file."""
    counts = listed.value_counts()
    copies = pl.col("game_id").replace_strict(counts["game_id"], counts["count"], default=1)
    step = pl.struct("role", "step", "is_reflection")
    return PerTable(
        tables.games.filter(status="finished").unique("game_id", keep="first", maintain_order=True),
        tables.steps.filter((copies == 1) | ((~step.is_first_distinct()).cum_sum() == 0).over("game_id")),
        # A bomb may have two modules of one type, so these rows are told apart by their position alone.
        tables.modules.filter(pl.int_range(pl.len()).over("game_id") * copies < pl.len().over("game_id")),
    )


def _new_rows(folder: RunFolder, held: _Held, spool: Spool | None = None) -> PerTable[pl.LazyFrame]:
    """Give the rows that the Parquet files lack, and those that take the place of outdated ones."""
    # These are read first, so that a game that finishes meanwhile is not missed.
    begun = frames_of(_each_once(folder.read(folder.files(finished=False).values())))
    unread = folder.finished_files_without(held.ids - held.outdated)
    stored = rows_of_files(folder, unread, held.ids, spool)
    reflecting = _ids(begun.games.lazy().filter(status="finished")) & (held.outdated - unread.keys())
    wanted = _is_among((set(begun.games["game_id"]) - held.ids | reflecting) - _ids(stored.games))
    return PerTable(*(pl.concat([one, other.filter(wanted).lazy()]) for one, other in zip(stored, begun, strict=True)))


def _each_once(games: Iterable[StoredGame]) -> Iterator[StoredGame]:
    seen = set()
    for game in games:
        if game.game_id not in seen:
            seen.add(game.game_id)
            yield game


def _is_among(ids: Collection[str]) -> pl.Expr:
    return pl.col("game_id").is_in(pl.Series(list(ids), dtype=pl.String).implode())


def _joined(held: _Held, new: PerTable[pl.LazyFrame]) -> PerTable[pl.LazyFrame]:
    if held.outdated:
        held = held.only(held.ids - _ids(new.games))
    games, steps, modules = (pl.concat(frames) for frames in zip(held.tables, new, strict=True))
    return PerTable(games.sort(_GAME_ORDER), steps, modules)


@contextmanager
def reporting_damage(path: Path) -> Iterator[None]:
    """Turn Polars' errors into an InputError. Damage inside a table shows only when that part is read."""
    try:
        yield
    except _DAMAGE_ERRORS as error:
        raise InputError(f"{path}: a table is damaged. `gptnt-ray run` rebuilds it. ({error})") from None
