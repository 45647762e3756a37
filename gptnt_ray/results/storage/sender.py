"""Send a run to object storage as it goes, so that no turn waits for that."""

import errno
import logging
import time

from gptnt_ray.config.errors import InputError
from gptnt_ray.results import lock
from gptnt_ray.results.storage.lease import Lease
from gptnt_ray.results.storage.local_copy import LocalCopy
from gptnt_ray.system.repeating import Repeating

PATIENCE_S = 600.0
"""How long a run waits for a store that fails."""
_SENDING_S = 2.0
_log = logging.getLogger(__name__)


class Sender:
    """Sends a copy's changes, in a thread, until it is closed."""

    def __init__(self, copy: LocalCopy, lease: Lease) -> None:
        self._copy, self._lease = copy, lease
        self._fault: OSError | None = None
        self._sent_at = time.monotonic()
        self._sending = Repeating(self._send, _SENDING_S)

    @property
    def fault(self) -> OSError | None:
        """Why no more turns should be paid for: the store has taken nothing for as long as a lease lasts."""
        return self._fault if time.monotonic() - self._sent_at > lock.LEASE_S else None

    @property
    def is_waiting(self) -> bool:
        """Whether the store fails, and is still waited for."""
        return bool(self._fault) and not self._lease.is_lost and time.monotonic() - self._sent_at < PATIENCE_S

    def close(self) -> OSError | None:
        """Send what is left, and say why the store lacks any of it."""
        self._sending.stop()
        self._send()
        if self._fault and self.is_waiting:
            _log.warning("%s\nWaiting to send the rest of the run. Press Ctrl-C not to wait.", self._fault.strerror)
        while self.is_waiting:
            time.sleep(_SENDING_S)
            self._send()
        return self._fault

    def _send(self) -> None:
        try:
            self._copy.send(self._lease.check)
            self._lease.check()
            self._fault, self._sent_at = None, time.monotonic()
        except (OSError, InputError) as error:  # credentials may run out, and be renewed
            self._fault = OSError(errno.EIO, (getattr(error, "strerror", None) or str(error)).rstrip("."))
