"""Send a run to object storage as it goes, so that no turn waits for that."""

import errno
import threading
import time
from collections.abc import Callable

from gptnt_ray.results import lock
from gptnt_ray.results.storage.lease import Lease
from gptnt_ray.results.storage.local_copy import LocalCopy
from gptnt_ray.system.repeating import Repeating

PATIENCE_S = 600.0
"""How long a run waits for a store that fails."""
_SENDING_S = 2.0
_SLOW_S = 3.0


class Sender:
    """Sends a copy's changes, in a thread, until it is closed."""

    def __init__(self, copy: LocalCopy, lease: Lease) -> None:
        self._copy, self._lease = copy, lease
        self._fault: OSError | None = None
        self._sent_at = time.monotonic()
        self._sending = Repeating(self._send, _SENDING_S)

    @property
    def fault(self) -> OSError | None:
        """Why no more turns should be paid for: the store has been behind for as long as a lease lasts."""
        if time.monotonic() - self._sent_at <= lock.LEASE_S:
            return None
        return self._fault or OSError(errno.EIO, "the store is slow, or does not answer")

    @property
    def is_waiting(self) -> bool:
        """Whether the store has not been given up."""
        return not self._fault or (not self._lease.is_lost and time.monotonic() - self._sent_at < PATIENCE_S)

    def close(self, if_slow: Callable[[], None]) -> OSError | None:
        """Send what is left, and say why the store lacks any of it."""
        (timer := threading.Timer(_SLOW_S, if_slow)).start()
        try:
            self._sending.stop()
            self._send()
            while self._fault and self.is_waiting:
                time.sleep(_SENDING_S)
                self._send()
        finally:
            timer.cancel()
        return self._fault

    def _send(self) -> None:
        try:
            self._copy.send(self._lease.check)
            self._lease.check()
            self._fault, self._sent_at = None, time.monotonic()
        except Exception as error:  # whatever it is, games must pause and the sending go on
            self._fault = OSError(errno.EIO, (getattr(error, "strerror", None) or str(error)).rstrip("."))
