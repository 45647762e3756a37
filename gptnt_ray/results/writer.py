"""Write a run's journals, blocks, finished games and spending. What a full disk refuses waits in memory."""

import os
from collections import defaultdict, deque
from collections.abc import Callable, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from time import monotonic

from gptnt_ray.episode.events import Answer, Event
from gptnt_ray.episode.journal import Journal, line_of
from gptnt_ray.game.record import Served
from gptnt_ray.game.seat import PlayerRole
from gptnt_ray.results.activity import Activity, write_activity
from gptnt_ray.results.folder import RunFolder
from gptnt_ray.results.game_files import files_by_id
from gptnt_ray.results.journals import JOURNAL_SUFFIX, header_of, journal_files, parse_journal
from gptnt_ray.results.records import StoredFork, StoredGame
from gptnt_ray.results.spending import write_spending
from gptnt_ray.system.writing import append_whole, sync

_RESERVE_BYTES, _RESERVE_BYTES_PER_ROOM = 2**18, 2**16
_SYNC_S = 0.5


class FolderWriter:
    """The only writer of a run folder, whose lock the caller holds. Close it when the run ends."""

    def __init__(self, folder: RunFolder, planned: Callable[[str], StoredGame], rooms: int, spent_usd: float) -> None:
        """`planned` gives the game with an id, with no plays."""
        self._folder, self._planned = folder, planned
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
        self._finished = deque[StoredGame]()
        self._paths: dict[str, Path] = {}
        self._unsynced = set[Path]()
        self._syncer, self._syncing = ThreadPoolExecutor(1), Future[None]()
        self._syncing.set_result(None)
        self._synced_at = 0.0
        # Room that is given up when the disk fills, for the replies that are then on their way.
        self._reserve, self._reserve_bytes = folder.path / ".reserve", _RESERVE_BYTES + rooms * _RESERVE_BYTES_PER_ROOM
        write_spending(folder, spent_usd)
        self._write_activity()  # in place of a killed run's
        self._copies = {folder.unfinished: journal_files(folder.unfinished), folder.forks: journal_files(folder.forks)}
        try:
            self._make_reserve()
        except OSError as fault:  # so no game starts, since its replies might find no room
            self.fault = fault

    @property
    def obstacle(self) -> OSError | None:
        """Why no more turns should be paid for: the disk's fault, or that of the store which the folder is sent to."""
        return self.fault or (self._sender.fault if self._sender else None)

    @property
    def is_waiting(self) -> bool:
        """Whether any obstacle is only the store's, and is still waited for."""
        return not self.fault and bool(self._sender and self._sender.is_waiting)

    def journal(self, game_id: str) -> Journal:
        """Read a game's journal, with the frames that its observers gave. What is appended to it is stored."""
        path = self._path(game_id)
        stored = path.read_bytes() if path.exists() else b""
        content = (stored or header_of(self._planned(game_id))) + self._lines.get(game_id, b"")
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
        if not isinstance(game := self._planned(game_id), StoredFork):
            self._served[game.setup.setup_id, role] = served

    def finish(self, game_id: str, journal: Journal) -> None:
        """Store a game in the place of its journal."""
        self._finished.append(self._planned(game_id).model_copy(update={"plays": journal.results()}))
        self.write()

    def write(self) -> None:
        """Write all that is waiting. On a full disk, give journals the reserve, and set `fault` until it is back."""
        try:
            self._write_journals()
            if self.fault:
                self._make_reserve()
            self._write_the_rest()
            self.fault = None
        except OSError as fault:
            self.fault = fault
            with suppress(OSError):
                self._reserve.unlink(missing_ok=True)
                self._write_journals()
        # On a shared disk a sync can take longer than a turn.
        if self._syncing.done() and monotonic() - self._synced_at > _SYNC_S:
            self._synced_at = monotonic()
            self._syncer.submit(sync, self._unsynced)
            self._syncing, self._unsynced = self._syncer.submit(self._write_activity), set()

    def close(self) -> None:
        """Write what is left, and give up the reserve."""
        with suppress(OSError):
            self._reserve.unlink(missing_ok=True)
        try:
            self._write_journals()
            self._write_the_rest()
            sync(self._unsynced)
        except OSError as fault:
            self.fault = fault
        self._syncer.shutdown()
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
                write_spending(self._folder, self.spent_usd)
                self._noted_usd = self.spent_usd
        for game_id in list(self._lines):
            is_begun = (path := self._path(game_id)).exists() and path.stat().st_size
            append_whole(path, (b"" if is_begun else header_of(self._planned(game_id))) + self._lines[game_id])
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
        self._blocks = {}
        while self._finished:
            self._folder.store(game := self._finished[0])
            copies = files_by_id(self._path(game.game_id).parent, JOURNAL_SUFFIX, game.game_id)
            for path in copies.get(game.game_id, ()):
                path.unlink(missing_ok=True)
            del self._paths[self._finished.popleft().game_id]

    def _path(self, game_id: str) -> Path:
        """Give a journal's file. An earlier run's is first given its own name, and loses any torn end."""
        if game_id not in self._paths:
            directory = self._folder.journals_of(self._planned(game_id))
            path = directory / f"{game_id}{JOURNAL_SUFFIX}"
            if found := self._copies[directory].pop(game_id, None):
                os.truncate(found, parse_journal(found.read_bytes(), found).size)
                found.replace(path)
            self._paths[game_id] = path
        return self._paths[game_id]

    def _make_reserve(self) -> None:
        try:
            self._reserve.write_bytes(os.urandom(self._reserve_bytes))  # zeros take no room on a disk that compresses
        except OSError:
            self._reserve.unlink(missing_ok=True)
            raise


@dataclass(frozen=True)
class _Sink:
    writer: FolderWriter
    game_id: str

    def append(self, event: Event) -> None:
        self.writer.add({self.game_id: line_of(event)}, {})

    def keep(self, blocks: Mapping[str, bytes]) -> None:
        self.writer.add({}, blocks)
