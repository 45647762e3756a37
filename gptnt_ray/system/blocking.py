"""Wait for a coroutine from plain code, also in a notebook, whose own event loop is already running."""

import asyncio
import os
import threading
import weakref
from collections.abc import Coroutine
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

T = TypeVar("T")
_local = threading.local()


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


def run_in_kept_loop(work: Coroutine[Any, Any, T]) -> T:
    """Do the same for a short coroutine that is one of many. They share an event loop, and so their connections."""
    kept = getattr(_local, "kept", None)
    if kept is None or kept.pid != os.getpid():  # a forked process must not share its parent's sockets
        kept = _local.kept = _KeptLoop()
    task = kept.loop.create_task(work)
    try:
        if _has_running_loop():
            return kept.thread.submit(kept.loop.run_until_complete, task).result()
        return kept.loop.run_until_complete(task)
    except KeyboardInterrupt:
        kept.loop.call_soon_threadsafe(task.cancel)
        raise


class _KeptLoop:
    def __init__(self) -> None:
        self.pid, self.loop, self.thread = os.getpid(), asyncio.new_event_loop(), ThreadPoolExecutor(1)
        weakref.finalize(self, self.loop.close)


def _has_running_loop() -> bool:
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        return False
    return True
