"""Background work and waits that the driver can give up at any moment, as it must on Ctrl-C."""

import asyncio
import threading
from collections.abc import Awaitable, Callable, Coroutine
from concurrent.futures import Future
from contextlib import suppress
from typing import Any


async def answer(reference: Any) -> Any:
    """Wait for a Ray call. Ray's own `await` cancels a future that it may yet complete, and logs a traceback."""
    return await _result(reference.future())


async def off_loop(call: Callable[[], object]) -> Any:
    """Run a call that may block for a minute in a thread that, unlike `to_thread`'s, does not delay the exit."""
    future = Future[object]()

    def work() -> None:
        try:
            future.set_result(call())
        except Exception as error:
            future.set_exception(error)

    threading.Thread(target=work, daemon=True).start()
    return await _result(future)


async def _result(future: Future[Any]) -> Any:
    loop, is_done = asyncio.get_running_loop(), asyncio.Event()

    def wake(_: object) -> None:
        with suppress(RuntimeError):  # the loop has closed
            loop.call_soon_threadsafe(is_done.set)

    future.add_done_callback(wake)
    await is_done.wait()
    return future.result()


class Tasks:
    """Background tasks. Unlike a TaskGroup it cancels each only once, so their clean-up can wait."""

    def __init__(self) -> None:
        self._running = set[asyncio.Task[None]]()
        self._failure: BaseException | None = None

    def start(self, work: Coroutine[Any, Any, None]) -> None:
        """Start a task."""
        self._running.add(task := asyncio.create_task(work))
        task.add_done_callback(self._ended)

    def raise_any_failure(self) -> None:
        """Raise what the first failed task raised."""
        if self._failure:
            raise self._failure

    def cancel(self) -> Awaitable[object]:
        """Cancel them all, and give something to wait on for their end."""
        for task in self._running:
            task.cancel()
        return asyncio.gather(*self._running, return_exceptions=True)

    def _ended(self, task: asyncio.Task[None]) -> None:
        self._running.discard(task)
        if not task.cancelled():
            self._failure = self._failure or task.exception()
