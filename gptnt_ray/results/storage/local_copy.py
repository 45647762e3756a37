"""A run folder on this machine that follows one in object storage, file for file."""

import logging
import os
import shutil
import time
from collections.abc import Callable, Collection, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, TypeVar

from pydantic import BaseModel, ValidationError

from gptnt_ray.config.errors import InputError
from gptnt_ray.results.game_files import GAME_SUFFIX
from gptnt_ray.results.storage.bucket import CONNECTIONS, Bucket, is_plain
from gptnt_ray.system.writing import write_atomically

T = TypeVar("T")
BLOCKS = "blocks/"
# Files are sent in this order and fetched in the other, so none is ever without those that it relies on. Journals are
# fetched first, so that a game that finishes meanwhile is not missed.
_STAGES = (
    (BLOCKS,),
    ("run.json", "spending.json", "gpu_time.json", "directives.json", "activity.json", "scorers.json"),
    ("games/", "forks/", "scores/", "damaged/"),
    ("steps.parquet", "modules.parquet"),
    ("games.parquet",),
    ("errors/", "unfinished/"),
)
_ONLY_GROW = (".jsonl", ".pack")
_OF_GAMES = ("games/", "forks/", "scores/", "errors/", "unfinished/")
_log = logging.getLogger(__name__)


class _Stamp(NamedTuple):
    size: int
    change: str


class _Synced(NamedTuple):
    """A file as it was when it last equalled its object."""

    stamp: _Stamp
    version: str


class _Index(BaseModel):
    writer: str = ""
    """The name under which this copy last held the lease."""
    files: dict[str, _Synced] = {}


class LocalCopy:
    """Fetches and sends the files that have changed. It touches no object that is not a run folder's."""

    def __init__(self, bucket: Bucket, path: Path, index_path: Path) -> None:
        self._bucket, self._path, self._index_path = bucket, path, index_path
        self._index = _Index()
        with suppress(FileNotFoundError, ValidationError):
            self._index = _Index.model_validate_json(index_path.read_bytes())

    @property
    def writer(self) -> str:
        """The name under which it last held the lease."""
        return self._index.writer

    def fetch(self, last_writer: str) -> None:
        """Make it as the store has it. What it had no time to send stays if it was the last writer, or is set aside.

        Blocks are most of a run, and seldom read, so only those that it already has are kept up to date.
        """
        is_ahead = bool(last_writer) and last_writer == self.writer
        if self.writer and not is_ahead:
            self._set_aside_if_unsent()
            self.note_writer("")
        try:
            for stage in reversed(_STAGES):
                here, there = self._stamps(stage), self._versions(stage)
                unsent = {name for name, stamp in here.items() if is_ahead and self._is_ahead(name, stamp)}
                for name in here.keys() - there.keys() - unsent:
                    (self._path / name).unlink()
                    self._index.files.pop(name, None)
                wanted = (name for name in there.keys() - unsent if name in here or not name.startswith(BLOCKS))
                stale = [name for name in wanted if self._index.files.get(name) != (here.get(name), there[name])]
                in_parallel(stale, self._download)
        finally:
            if self._index.files or self._index_path.exists():
                self._save_index()

    def note_writer(self, writer: str) -> None:
        """Note the name under which it has the lease."""
        self._index.writer = writer
        self._save_index()

    def send(self, check_lease: Callable[[], None]) -> None:
        """Send what has changed. `check_lease` is called before each write."""
        # Listed in the other order, so that nothing is sent without what it relied on at the time.
        stages = [self._stamps(stage) for stage in reversed(_STAGES)][::-1]
        files, before = self._index.files, dict(self._index.files)

        def upload(file: tuple[str, _Stamp]) -> None:
            name, stamp = file
            try:
                content = (self._path / name).read_bytes()
            except FileNotFoundError:  # its game has finished
                return
            content = content[: stamp.size if _only_grows(name) else None]
            # A request can arrive after the lease has passed on, so it names the version that it replaces.
            check_lease()
            try:
                version = self._bucket.write(name, content, files[name].version if name in files else None)
            except (FileExistsError, FileNotFoundError):  # perhaps only the reply to our last write was lost
                found = self._bucket.version(name)
                check_lease()
                version = self._bucket.write(name, content, found)
            files[name] = _Synced(stamp, version)

        def delete(name: str) -> None:
            check_lease()
            with suppress(InputError):  # we may not be allowed to, and a journal beside its game does no harm
                self._bucket.delete(name)
            del files[name]

        try:
            for here in stages:
                in_parallel([(name, stamp) for name, stamp in here.items() if self._has_changed(name, stamp)], upload)
            gone = set(files).difference(*stages)
            in_parallel([name for name in gone if _finished_file(name) in files.keys() - gone], delete)
        finally:
            if files != before:
                self._save_index()

    def _set_aside_if_unsent(self) -> None:
        if any(self._is_ahead(name, stamp) for name, stamp in self._stamps(_OF_GAMES).items()):
            kept = self._index_path.with_name(time.strftime("unsent-%Y%m%d-%H%M%S"))
            shutil.copytree(self._path, kept, ignore=shutil.ignore_patterns(".*"), dirs_exist_ok=True)
            problem = f"{self._bucket.url} has changed since a run here ended with turns that it had not sent"
            _log.warning("%s. The store's version holds, and that run is kept in %s.", problem, kept)

    def _has_changed(self, name: str, stamp: _Stamp) -> bool:
        return name not in self._index.files or self._index.files[name].stamp != stamp

    def _is_ahead(self, name: str, stamp: _Stamp) -> bool:
        """Say whether a file has news for the store. One that a power cut has shortened has none."""
        synced = self._index.files.get(name)
        return self._has_changed(name, stamp) and not (synced and _only_grows(name) and stamp.size <= synced.stamp.size)

    def _download(self, name: str) -> None:
        with suppress(FileNotFoundError):  # its game has finished, and is fetched later
            version = self._bucket.download(name, self._path / name)
            self._index.files[name] = _Synced(_stamp(self._path / name), version)

    def _versions(self, stage: Sequence[str]) -> dict[str, str]:
        if not stage[0].endswith("/"):
            return {name: version for name, version in self._bucket.versions("").items() if name in stage}
        return {name: version for place in stage for name, version in self._bucket.versions(place).items()}

    def _stamps(self, stage: Iterable[str]) -> dict[str, _Stamp]:
        found = {}
        for place in stage:
            names = [place]
            if place.endswith("/"):
                names = []
                with suppress(FileNotFoundError):
                    names = [place + name for name in os.listdir(self._path / place) if is_plain(name)]  # noqa: PTH208
            for name in names:
                with suppress(FileNotFoundError):
                    found[name] = _stamp(f"{self._path}/{name}")
        return found

    def _save_index(self) -> None:
        write_atomically(self._index_path, self._index.model_dump_json())


def _stamp(path: Path | str) -> _Stamp:
    status = os.stat(path)  # noqa: PTH116 (far quicker, for many files)
    # Spending is overwritten in place at one length, perhaps twice within one tick of the disk's clock.
    is_spending = str(path).endswith("/spending.json")
    return _Stamp(status.st_size, Path(path).read_bytes().hex() if is_spending else str(status.st_mtime_ns))


def _only_grows(name: str) -> bool:
    return name.endswith(_ONLY_GROW)


def _finished_file(name: str) -> str:
    """Name the file that takes the place of a journal, or of a failed game's file."""
    directory, _, rest = name.partition("/")
    return f"{'forks' if directory == 'forks' else 'games'}/{rest.partition('.')[0]}{GAME_SUFFIX}"


def in_parallel(items: Collection[T], work: Callable[[T], None]) -> None:
    """Do some work on each item, with as many at once as there are connections. The first fault ends it."""
    pool = ThreadPoolExecutor(CONNECTIONS)
    try:
        list(pool.map(work, items))
    finally:
        pool.shutdown(cancel_futures=True)
