"""The rows of game files that the tables do not hold yet, in level memory however many there are.

Each whole batch of games goes to a spool. The latest folder's batches are remembered, since one command may ask for its
tables several times, and reading the files is most of that work.
"""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from itertools import islice
from pathlib import Path

import polars as pl

from gptnt_ray.results.folder import RunFolder
from gptnt_ray.results.game_files import version_of
from gptnt_ray.results.records import StoredGame
from gptnt_ray.results.rows import SCHEMAS, GameWithoutRecords, PerTable, frames_of
from gptnt_ray.results.spool import Spool, SpooledFrame, scan_spooled

BATCH_GAMES = 100


@dataclass(frozen=True)
class _Batch:
    ids: list[str]
    version: int
    """A hash of the versions that their files had when they were read."""
    frames: PerTable[SpooledFrame]

    def is_current(self, files: Mapping[str, Path]) -> bool:
        return hash(tuple(version_of(files[key]) if key in files else () for key in self.ids)) == self.version


@dataclass
class _Remembered:
    batches: list[_Batch] = field(default_factory=list)

    @cached_property
    def spool(self) -> Spool:
        return Spool()


@lru_cache(maxsize=1)
def _remembered(folder: Path) -> _Remembered:
    return _Remembered()


def rows_of_files(
    folder: RunFolder, files: Mapping[str, Path], listed: Collection[str], spool: Spool | None = None
) -> PerTable[pl.LazyFrame]:
    """Give the rows of these files' games, each once. Those `listed` in the tables are read only from their own.

    The folder's writer gives a `spool` of its own, and then nothing is remembered.
    """
    known = _remembered(folder.path.resolve())
    batches = [batch for batch in known.batches if batch.is_current(files)]
    seen = {key for batch in batches for key in batch.ids}
    versions: list[tuple[int, ...]] = []

    def games() -> Iterator[StoredGame]:
        for key, path in files.items():
            if key not in seen:
                version = version_of(path)
                for game in folder.read([path], is_only_record=key not in listed, kind=GameWithoutRecords):
                    if game.game_id == key or not (game.game_id in seen or game.game_id in listed):
                        seen.add(game.game_id)
                        versions.append(version)
                        yield game

    unread = games()
    while (rows := frames_of(islice(unread, BATCH_GAMES))).games.height == BATCH_GAMES:
        frames = PerTable(*map((spool or known.spool).add, rows))
        batches.append(_Batch(rows.games["game_id"].to_list(), hash(tuple(versions)), frames))
        versions.clear()
    known.batches = batches
    if spool or not batches:  # the tables are about to hold them, or do, so their file can go
        _remembered.cache_clear()
    if not batches:
        return PerTable(*(frame.lazy() for frame in rows))
    by_table = zip(*(batch.frames for batch in batches), strict=True)
    spooled = (scan_spooled(frames, schema) for frames, schema in zip(by_table, SCHEMAS, strict=True))
    return PerTable(*(pl.concat([first, rest.lazy()]) for first, rest in zip(spooled, rows, strict=True)))
