"""Wait for a coroutine from plain code, also in a notebook, whose own event loop is already running."""

import asyncio
import os
import threading
import weakref
from collections.abc import Coroutine
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from selectors import PollSelector
from typing import Any, TypeVar

T = TypeVar("T")
_local, _starting = threading.local(), threading.Lock()


def run_to_end(work: Coroutine[Any, Any, T]) -> T:
    """Run a coroutine and return its result. If an event loop is already running, another thread runs it."""
    if not _has_running_loop():
        return asyncio.run(work)
    loop = asyncio.new_event_loop()
    task = loop.create_task(work)

    def finish() -> T:
        with asyncio.Runner(loop_factory=lambda: loop):
            return loop.run_until_complete(task)

    with ThreadPoolExecutor(1) as executor:
        result = executor.submit(finish)
        try:
            return result.result()
        except KeyboardInterrupt:  # or it would go on spending in the background
            if not result.done():
                loop.call_soon_threadsafe(task.cancel)
            raise


def run_in_own_loop(work: Coroutine[Any, Any, T]) -> T:
    """Do the same for a short coroutine that is one of many, and opens no connection. Each thread keeps a loop."""
    if _has_running_loop():
        return run_in_shared_loop(work)
    kept = getattr(_local, "kept", None)
    if kept is None or kept.pid != os.getpid():
        kept = _local.kept = _KeptLoop()
    task = kept.loop.create_task(work)
    try:
        return kept.loop.run_until_complete(task)
    except KeyboardInterrupt:
        task.cancel()
        raise


def run_in_shared_loop(work: Coroutine[Any, Any, T]) -> T:
    """Do the same in one loop for all threads, so that they can share a client and its connections."""
    with _starting:
        loop = _shared_loop(os.getpid())
    result = asyncio.run_coroutine_threadsafe(work, loop)
    try:
        return result.result()
    except KeyboardInterrupt:  # or it would go on spending in the background
        result.cancel()
        raise


class _KeptLoop:
    def __init__(self) -> None:
        # A forked process that closed an epoll loop would take the parent's sockets out of it too.
        self.pid, self.loop = os.getpid(), asyncio.SelectorEventLoop(PollSelector())
        weakref.finalize(self, self.loop.close)


@cache
def _shared_loop(pid: int) -> asyncio.AbstractEventLoop:
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, daemon=True).start()
    return loop


def _has_running_loop() -> bool:
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        return False
    return True
