"""Do something again and again, in the background."""

import threading
from collections.abc import Callable


class Repeating:
    """Calls `work` after each interval, in a thread that does not delay the exit."""

    def __init__(self, work: Callable[[], None], interval_s: float) -> None:
        self._is_stopped = threading.Event()

        def loop() -> None:
            while not self._is_stopped.wait(interval_s):
                work()

        self._thread = threading.Thread(target=loop, daemon=True)
        self._thread.start()

    def stop(self, *, wait: bool = True) -> None:
        """Make no more calls, and wait for any that is under way."""
        self._is_stopped.set()
        if wait:
            self._thread.join()
