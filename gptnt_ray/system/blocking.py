"""Wait for a coroutine from plain code, also in a notebook, whose own event loop is already running."""

import asyncio
import os
import threading
from collections.abc import Coroutine
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any, TypeVar

T = TypeVar("T")
_starting = threading.Lock()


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


def run_without_loop(work: Coroutine[Any, Any, T]) -> T:
    """Do the same for a coroutine that never has to wait, as in a game with only the simulator and scripts."""
    try:
        work.send(None)
    except StopIteration as end:
        result: T = end.value
        return result
    raise RuntimeError("the coroutine needs an event loop.")


def run_in_shared_loop(work: Coroutine[Any, Any, T]) -> T:
    """Do the same in one lasting loop for all threads, so that they can share a client and its connections."""
    with _starting:
        loop = _shared_loop(os.getpid())
    result = asyncio.run_coroutine_threadsafe(work, loop)
    try:
        return result.result()
    except KeyboardInterrupt:  # or it would go on spending in the background
        result.cancel()
        raise


@cache
def _shared_loop(pid: int) -> asyncio.AbstractEventLoop:
    """A forked process gets a loop of its own. It keeps its parent's open, since closing that would harm the parent."""
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, daemon=True).start()
    return loop


def _has_running_loop() -> bool:
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        return False
    return True
