"""Write a run's journals, blocks, finished games and spending. What a full disk refuses waits in memory."""

import os
from collections import defaultdict
from collections.abc import Callable, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from time import monotonic
from typing import NamedTuple

from gptnt_ray.episode.events import Answer, Event
from gptnt_ray.episode.journal import Journal, line_of
from gptnt_ray.game.record import Served
from gptnt_ray.game.seat import PlayerRole
from gptnt_ray.results.activity import Activity, write_activity
from gptnt_ray.results.folder import RunFolder
from gptnt_ray.results.journals import JOURNAL_SUFFIX, header_of, journal_files, parse_journal
from gptnt_ray.results.records import StoredFork, StoredGame
from gptnt_ray.results.reserve import Reserve
from gptnt_ray.results.spending import note_spending, write_spending
from gptnt_ray.system.writing import append_whole, sync

_SYNC_S = 0.5
_MOST_GAMES_WAITING = 1000


class _Finished(NamedTuple):
    path: Path
    content: bytes
    journal: Path


class FolderWriter:
    """The only writer of a run folder, whose lock the caller holds. Close it when the run ends.

    Syncs, and the storing of finished games, are done in other threads. On a shared disk they can outlast a turn.
    """

    def __init__(self, folder: RunFolder, planned: Callable[[str], StoredGame], spent_usd: float) -> None:
        """`planned` gives the game with an id, with no plays."""
        self._folder, self.planned = folder, planned
        self.on_lines: Callable[[Mapping[str, bytes]], None] = lambda lines: None
        """Is given the new lines of journals, by game id."""
        self._sender = folder.remote.sender if folder.remote else None
        self.spent_usd = self._noted_usd = spent_usd
        self.activity = Activity()
        self._noted_activity: Activity | None = None
        self.fault: OSError | None = None
        """Why there is no room for more turns, if so."""
        self._lines = defaultdict[str, bytearray](bytearray)
        self._blocks: dict[str, bytes] = {}
        self._served: dict[tuple[str, PlayerRole], Served] = {}
        self._finished: dict[str, _Finished] = {}
        """By game id, those that are still to be stored."""
        self._paths: dict[str, Path] = {}
        self._headers: dict[str, bytes] = {}
        """For the journals whose files have no line yet."""
        self._unsynced = set[Path]()
        self._packs = set[Path]()
        """The files of blocks that have grown since games were last stored."""
        self._threads, self._synced_at = ThreadPoolExecutor(2), 0.0
        self._syncing: Future[None] | None = None
        self._storing: Future[list[str]] | None = None
        self._reserve = Reserve(folder.path / ".reserve")
        write_spending(folder, spent_usd)
        self._write_activity()  # in place of a killed run's
        self._copies = {folder.unfinished: journal_files(folder.unfinished), folder.forks: journal_files(folder.forks)}
        self.make_room(games=1)

    @property
    def obstacle(self) -> OSError | None:
        """Why no more turns should be paid for: the disk's fault, or that of the store which the folder is sent to."""
        return self.fault or (self._sender.fault if self._sender else None)

    @property
    def is_waiting(self) -> bool:
        """Whether any obstacle is only the store's, and is still waited for."""
        return not self.fault and bool(self._sender and self._sender.is_waiting)

    def make_room(self, games: int) -> None:
        """Set space aside for the last replies of this many games in play, or else set `fault`."""
        self._reserve.games = max(self._reserve.games, games)
        try:
            self._reserve.fill()
        except OSError as fault:
            self._give_up_reserve(fault)

    def journal(self, game_id: str) -> Journal:
        """Read a game's journal, with the frames that its observers gave. What is appended to it is stored."""
        path = self._path(game_id)
        content = (self._headers.get(game_id) or path.read_bytes()) + self._lines.get(game_id, b"")
        events = parse_journal(content, path).events
        for record in (event.record for event in events if isinstance(event, Answer)):
            if record and (names := record.own_frames):
                record.blocks = self._folder.blocks.read(names)
        return Journal(events, _Sink(self, game_id))

    def add(self, lines: Mapping[str, bytes], blocks: Mapping[str, bytes]) -> None:
        """Store new lines of journals, by game id, and the blocks that they name."""
        for game_id, new in lines.items():
            self._lines[game_id] += new
        self._blocks |= blocks
        self.write()
        self.on_lines(lines)

    def note_served(self, game_id: str, role: PlayerRole, served: Served) -> None:
        """Keep what answers in one role of a game's setup. A fork enters no score, and so says nothing of that."""
        if not isinstance(game := self.planned(game_id), StoredFork):
            self._served[game.setup.setup_id, role] = served

    def finish(self, game_id: str, content: bytes) -> None:
        """Store a game's file in the place of its journal."""
        path = self._folder.finished_path(self.planned(game_id))
        self._finished[game_id] = _Finished(path, content, journal=self._path(game_id))
        self.write()

    def write(self) -> None:
        """Write all that is waiting. On a full disk, give journals the reserve, and set `fault` until it is back."""
        try:
            self._write_journals()
            self._reserve.fill()
            self._write_the_rest()
            self._store_in_background()
            self.fault = None
        except OSError as fault:
            self._give_up_reserve(fault)
        if monotonic() - self._synced_at > _SYNC_S and (self._syncing is None or self._syncing.done()):
            self._synced_at = monotonic()
            self._syncing, self._unsynced = self._threads.submit(self._sync, self._unsynced), set()

    def close(self) -> None:
        """Write what is left, and give up the reserve."""
        self._threads.shutdown()
        self._reserve.release()
        with suppress(OSError):  # they are tried again
            self._settle_storing()
        try:
            self._write_journals()
            self._write_the_rest()
            self._forget(self._store(self._finished, self._packs))
            self._folder.remove_stored_journals()
            sync(self._unsynced)
        except OSError as fault:
            self.fault = fault
        self._write_activity()

    def _give_up_reserve(self, fault: OSError) -> None:
        self.fault = fault
        self._reserve.release()
        with suppress(OSError):
            self._write_journals()

    def _sync(self, paths: set[Path]) -> None:
        try:
            sync(paths)
        finally:
            self._write_activity()

    def _write_activity(self) -> None:
        if (activity := self.activity) != self._noted_activity:
            with suppress(OSError):  # nothing rests on it
                write_activity(self._folder, activity)
                self._noted_activity = activity

    def _write_journals(self) -> None:
        """Write what was paid for."""
        if self.spent_usd != self._noted_usd:
            with suppress(OSError):  # the journals' own costs then stand in for it
                self._unsynced.add(note_spending(self._folder, self.spent_usd))
                self._noted_usd = self.spent_usd
        for game_id in list(self._lines):
            append_whole(path := self._path(game_id), self._headers.get(game_id, b"") + self._lines[game_id])
            self._headers.pop(game_id, None)
            del self._lines[game_id]
            self._unsynced.add(path)

    def _write_the_rest(self) -> None:
        if self._served:
            record = self._folder.record()
            for (setup_id, role), served in self._served.items():
                record.served.setdefault(setup_id, {})[role] = served
            self._folder.write_record(record)
            self._served.clear()
        if grown := self._folder.blocks.add(self._blocks):
            self._unsynced.add(grown)
            self._packs.add(grown)
        self._blocks = {}

    def _store_in_background(self) -> None:
        """Have the finished games stored. Wait for that if the disk is far behind, or has yet to show that it works."""
        must_wait = self.fault or len(self._finished) > _MOST_GAMES_WAITING
        if self._storing and (must_wait or self._storing.done()):
            self._settle_storing()
        if self._finished and not self._storing:
            self._storing, self._packs = self._threads.submit(self._store, dict(self._finished), self._packs), set()
            if self.fault:
                self._settle_storing()

    def _settle_storing(self) -> None:
        storing, self._storing = self._storing, None
        self._forget(storing.result() if storing else [])

    def _store(self, games: Mapping[str, _Finished], packs: set[Path]) -> list[str]:
        sync(packs)  # a game that goes on from its journal makes lost blocks again, and a stored one cannot
        self._folder.store_files({game.path: game.content for game in games.values()})
        for game in games.values():
            with suppress(OSError):  # `close` tries again. No game may be stored twice for it
                game.journal.unlink()
        return list(games)

    def _forget(self, game_ids: list[str]) -> None:
        for game_id in game_ids:
            del self._finished[game_id]
            self._unsynced.discard(self._paths.pop(game_id))

    def _path(self, game_id: str) -> Path:
        """Give a journal's file. An earlier run's is first given its own name, and loses any torn end."""
        if game_id not in self._paths:
            directory = self._folder.journals_of(game := self.planned(game_id))
            path, size = directory / f"{game_id}{JOURNAL_SUFFIX}", 0
            if found := self._copies[directory].pop(game_id, None):
                size = parse_journal(content := found.read_bytes(), found).size
                if b"\n" in content[size:]:  # more than the start of a line
                    self._folder.keep_damaged(found)
                os.truncate(found, size)
                found.replace(path)
            if not size:
                self._headers[game_id] = header_of(game)
            self._paths[game_id] = path
        return self._paths[game_id]


@dataclass(frozen=True)
class _Sink:
    writer: FolderWriter
    game_id: str

    def append(self, event: Event) -> None:
        self.writer.add({self.game_id: line_of(event)}, {})

    def keep(self, blocks: Mapping[str, bytes]) -> None:
        self.writer.add({}, blocks)
