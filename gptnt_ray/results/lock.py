"""Keep a run folder to one writer, on any file system, with no lock that outlives its holder.

A writer holds a lease, which is a file that it renews every second and that passes to another writer once it stands
still. Where there is `flock` it holds that too, since the system keeps it even while the writer is suspended.
"""

import errno
import logging
import os
import signal
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from filelock import FileLock, LeaseCompromise, SoftFileLease, Timeout

from gptnt_ray.config.errors import InputError

LEASE_S = 30.0
_RENEWALS_PER_LEASE = 30
_NO_FLOCK = (errno.ENOSYS, errno.ENOLCK, errno.ENOTSUP, errno.EOPNOTSUPP)
_log = logging.getLogger(__name__)


class WriterLock:
    """The lock of a folder's only writer."""

    def __init__(self, directory: Path, name: str | None = None) -> None:
        self._directory, self._name = directory, name or str(directory)
        self._flock_path, self._lease_path = directory / ".lock", directory / ".lease"

    @property
    def was_ever_held(self) -> bool:
        """Whether a run has ever begun to write to the folder."""
        return self._flock_path.exists()

    @property
    def is_held(self) -> bool:
        """Whether a live writer holds it."""
        with suppress(OSError):  # a folder that we may only read
            try:
                if self.was_ever_held:
                    with self._flock(timeout=0):
                        pass
            except Timeout:
                return True
        with suppress(OSError):
            if time.time() - self._lease_path.stat().st_mtime < LEASE_S:
                try:
                    self._lease().acquire(blocking=False).lock.release()  # succeeds if the holder is known to be dead
                except OSError:
                    return self._lease_path.exists()
        return False

    @contextmanager
    def held(self) -> Iterator[None]:
        """Hold the lock, or raise InputError if another writer does."""
        with ExitStack() as stack:
            try:
                self._directory.mkdir(parents=True, exist_ok=True)
                stack.enter_context(self._flock(timeout=1))
                stack.callback(self._take_lease().release)
            except Timeout:
                raise InputError(f"another run is writing to {self._name}. Wait for it, or pass --output.") from None
            except OSError as error:
                raise InputError(f"{self._directory} cannot be used as the run folder: {error.strerror}.") from None
            yield

    @contextmanager
    def _flock(self, timeout: float) -> Iterator[None]:
        with ExitStack() as stack:
            try:
                stack.enter_context(FileLock(self._flock_path, timeout=timeout, fallback_to_soft=False))
            except OSError as error:
                if error.errno not in _NO_FLOCK:
                    raise
            yield

    def _lease(self) -> SoftFileLease:
        interval = LEASE_S / _RENEWALS_PER_LEASE
        return SoftFileLease(
            self._lease_path, lease_duration=LEASE_S, heartbeat_interval=interval, on_compromise=self._stop_writing
        )

    def _take_lease(self) -> SoftFileLease:
        """Wait until the lease is ours. Raise Timeout as soon as its holder is seen to renew it."""
        lease, renewals = self._lease(), set[int]()

        def is_being_renewed() -> bool:
            with suppress(FileNotFoundError), self._lease_path.open() as file:  # opening bypasses NFS's cache
                renewals.add(os.fstat(file.fileno()).st_mtime_ns)
            return len(renewals) > 2  # one change may be only a look by `is_held`

        for timeout in (LEASE_S / 10, LEASE_S):
            try:
                lease.acquire(timeout=timeout, cancel_check=is_being_renewed)
            except Timeout:
                if is_being_renewed():
                    raise
                if timeout < LEASE_S:
                    _log.warning("Waiting %.0f s, to be sure that the last run in %s is over.", LEASE_S, self._name)
            else:
                return lease
        lease.force_break()  # filelock never takes over an empty lease, which a power cut can leave
        lease.acquire(timeout=1)
        return lease

    def _stop_writing(self, loss: LeaseCompromise) -> None:
        if loss.reason != "refresh-failed":  # it was taken while this process was suspended
            stop_writing(self._name)


def stop_writing(name: str) -> None:
    """Stop as after Ctrl-C, since the run folder with this name has another writer."""
    _log.error("This run no longer holds the lock of %s, so it stops.", name)
    os.kill(os.getpid(), signal.SIGINT)
