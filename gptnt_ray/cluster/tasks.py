import asyncio
from collections.abc import Awaitable, Coroutine
from typing import Any


class Tasks:
    """Work in the background. Unlike a TaskGroup it cancels each task only once, so their clean-up can wait."""

    def __init__(self) -> None:
        self._running = set[asyncio.Task[None]]()
        self._failure: BaseException | None = None

    def start(self, work: Coroutine[Any, Any, None]) -> None:
        self._running.add(task := asyncio.create_task(work))
        task.add_done_callback(self._ended)

    def raise_any_failure(self) -> None:
        if self._failure:
            raise self._failure

    def cancel(self) -> Awaitable[object]:
        for task in self._running:
            task.cancel()
        return asyncio.gather(*self._running, return_exceptions=True)

    def _ended(self, task: asyncio.Task[None]) -> None:
        self._running.discard(task)
        if not task.cancelled():
            self._failure = self._failure or task.exception()
