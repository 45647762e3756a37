"""Give a run in object storage a folder on this machine, to read or to write."""

import logging
import os
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from filelock import FileLock

from gptnt_ray.config.digest import digest
from gptnt_ray.config.errors import InputError
from gptnt_ray.config.secrets import load_env_file
from gptnt_ray.config.urls import scheme_of
from gptnt_ray.results.blocks import BlockStore
from gptnt_ray.results.lock import WriterLock
from gptnt_ray.results.storage.bucket import Bucket, is_plain
from gptnt_ray.results.storage.lease import Holder, Lease
from gptnt_ray.results.storage.local_copy import BLOCKS, LocalCopy, in_parallel
from gptnt_ray.results.storage.sender import Sender
from gptnt_ray.system.repeating import Repeating
from gptnt_ray.system.writing import write_atomically

_FOLLOWING_S = 5
_by_copy: dict[Path, "RemoteRun"] = {}
_log = logging.getLogger(__name__)


def locate(given: str | Path) -> Path:
    """Give the folder to work in, for a path or an `s3://` address. A run in object storage is fetched first."""
    if (scheme := scheme_of(given)) is None:
        return Path(given).absolute() if scheme_of(Path(given)) else Path(given)
    if scheme != "s3":
        raise InputError(f"{scheme}:// is not supported. A run folder is a local path, or s3://BUCKET/NAME.")
    bucket, *names = re.split("/+", str(given).partition(":")[2].strip().strip("/"))
    if not re.fullmatch(r"[\w.-]+", bucket) or not names or not all(map(is_plain, names)):
        raise InputError("a run in object storage is s3://BUCKET/NAME, with no credentials. No part begins with a dot.")
    if (misplaced := Path("s3:", bucket, *names)).joinpath("run.json").exists():
        advice = f"Copy it into the bucket if you want it there, and move it away from ./{misplaced}."
        raise InputError(f"an earlier release took {given} for a local folder, and kept a run in it. {advice}")
    load_env_file()
    fresh = RemoteRun(Bucket(bucket, "/".join(names)))
    run = _by_copy.setdefault(fresh.path, fresh)
    run.fetch()
    return run.path


def remote_of(path: Path) -> "RemoteRun | None":
    """Give the run that a folder is the copy of, if `locate` gave it."""
    return _by_copy.get(path)


def shown_name(path: Path) -> str:
    """Give what the user calls a run folder."""
    return remote.url if (remote := remote_of(path)) else str(path)


class RemoteRun:
    """A run in object storage, and its copy in the user's cache."""

    def __init__(self, bucket: Bucket) -> None:
        self._bucket, self.url = bucket, bucket.url
        cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "gptnt-ray").resolve()
        self._home = cache / digest([bucket.endpoint, bucket.url])[:16]
        self.path = self._home / "copy" / bucket.url.rpartition("/")[2]
        self._holder = Holder()
        self.has_writer_elsewhere = False
        """As of the latest fetch."""
        self.sender: Sender | None = None

    def fetch(self) -> None:
        """Bring the copy up to date, unless a run is writing to it, and so has the latest."""
        with self._copy() as copy:
            if not WriterLock(self.path).is_held:
                holder = Lease(self._bucket).holder()
                copy.fetch(holder.writer)
                self._holder, self.has_writer_elsewhere = holder, holder.is_live and holder.writer != copy.writer

    def follow(self) -> Repeating:
        """Keep the copy up to date."""

        def look() -> None:
            try:
                if Lease(self._bucket).holder() != self._holder:
                    self.fetch()
            except (OSError, InputError) as error:
                _log.warning("What is shown may be out of date: %s", error)

        return Repeating(look, _FOLLOWING_S)

    @contextmanager
    def held(self) -> Iterator[None]:
        """Be the run's only writer, and send what is written to the copy. Raises OSError if some cannot be sent."""
        with ExitStack() as stack:
            with self._copy() as copy:
                stack.enter_context(WriterLock(self.path, self.url).held())
                previous = stack.enter_context((lease := Lease(self._bucket)).held())
                if previous and previous == copy.writer:
                    copy.note_writer(lease.writer)  # at once, so that a fetch that fails leaves it the last writer
                copy.fetch(lease.writer)
                copy.note_writer(lease.writer)
            self.sender = Sender(copy, lease)
            try:
                yield
            finally:
                sender, self.sender = self.sender, None
                waiting = (
                    f"Waiting to send the rest of the run, which is only in {self.path}. Press Ctrl-C not to wait."
                )
                if fault := sender.close(if_slow=lambda: _log.warning("%s", waiting)):
                    advice = "" if lease.is_lost else " The same command on this machine will send it, and go on."
                    raise OSError(f"{fault.strerror}. What was not sent is in {self.path}.{advice}")

    def blocks(self) -> BlockStore:
        """Give its blocks."""
        return _RemoteBlocks(self.path / BLOCKS, self._bucket, self._home / "fetched", lambda: self._holder)

    @contextmanager
    def _copy(self) -> Iterator[LocalCopy]:
        self._home.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with FileLock(self._home / "fetching.lock"):
            yield LocalCopy(self._bucket, self.path, self._home / "index.json")


class _RemoteBlocks(BlockStore):
    """Blocks in small files. Those that others wrote are fetched, to a place of their own, when one is missed."""

    full_bytes = 2**21  # an object cannot grow, so the open file is sent again whenever it does

    def __init__(self, directory: Path, bucket: Bucket, fetched: Path, holder: Callable[[], Holder]) -> None:
        """`holder` gives the lease as of the run's latest fetch. Until that changes, no block is new."""
        super().__init__(directory)
        self._bucket, self._fetched, self._holder = bucket, fetched, holder
        self._others = BlockStore(fetched)
        self._fetched_under: Holder | None = None

    def read(self, names: Iterable[str]) -> dict[str, bytes]:
        found = super().read(wanted := set(names))
        if missed := wanted - found.keys():
            found |= self._others.read(missed)
        if (missed := wanted - found.keys()) and (holder := self._holder()) != self._fetched_under:
            in_parallel(self._bucket.versions(BLOCKS).items(), self._download)
            self._fetched_under = holder
            found |= self._others.read(missed)
        return found

    def _download(self, pack: tuple[str, str]) -> None:
        name, version = pack
        path = self._fetched / name.removeprefix(BLOCKS)
        noted = path.with_suffix(".version")
        if not ((self._directory.parent / name).exists() or (noted.exists() and noted.read_text() == version)):
            self._bucket.download(name, path)
            write_atomically(noted, version)
