"""The first Ctrl-C or SIGTERM starts the clean-up, and no later one can break it."""

import asyncio
import atexit
import signal
import threading
from collections.abc import Callable, Coroutine
from time import monotonic
from typing import Any, Self

from gptnt_ray.system.blocking import run_to_end

_ECHO_S = 0.5


class SignalHandler:
    """Handles Ctrl-C and SIGTERM inside a block. `happened` says whether there was one."""

    def __init__(self, acknowledge: Callable[[], None]) -> None:
        self._acknowledge = acknowledge
        self.happened = False
        self.was_repeated = False
        """Whether the user has asked again. A wrapper may pass the first signal on a second time, at once."""
        self._first_at = 0.0
        self._is_cleaning_up = False
        self._task: asyncio.Task[None] | None = None
        is_main_thread = threading.current_thread() is threading.main_thread()
        self._signals = (signal.SIGINT, signal.SIGTERM) if is_main_thread else ()

    def __enter__(self) -> Self:
        self._before = {number: signal.getsignal(number) for number in self._signals}
        self._listen()
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> bool:
        for number, handler in self._before.items():
            signal.signal(number, handler)
            if self.happened:  # so that one more cannot change the exit status
                atexit.register(signal.signal, number, signal.SIG_IGN)
        self.happened |= kind is SystemExit  # while Ray starts it has a handler of its own, which exits
        return kind in (KeyboardInterrupt, SystemExit)

    def run(self, work: Coroutine[Any, Any, None]) -> None:
        """Run `work` until it ends or is interrupted. It is cancelled between steps, never in a write."""

        async def cancellable() -> None:
            self._task = asyncio.create_task(work)
            await asyncio.wait([self._task])
            if not self._task.cancelled():
                self._task.result()

        self._listen()  # again, since Ray puts its own handler in when it starts
        try:
            run_to_end(cancellable())
        finally:
            self._is_cleaning_up = True

    def _listen(self) -> None:
        for number in self._signals:
            signal.signal(number, self._handle)

    def _handle(self, *_: object) -> None:
        is_first, self.happened = not self.happened, True
        self._first_at = self._first_at or monotonic()
        self.was_repeated |= monotonic() - self._first_at > _ECHO_S
        if not is_first or self._is_cleaning_up:
            return
        if self._task is None:
            self._acknowledge()
            raise KeyboardInterrupt
        if not self._task.done():
            for response in (self._acknowledge, self._task.cancel):
                self._task.get_loop().call_soon_threadsafe(response)
