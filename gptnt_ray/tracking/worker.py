"""A tracker's own side of its process: read the driver's messages, and tell it of faults."""

import logging
import os
import pickle
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import lru_cache
from typing import Any, NoReturn

from gptnt_ray.config.secrets import hide, remember
from gptnt_ray.system.repeating import Repeating
from gptnt_ray.tracking.messages import Message, RunEnd
from gptnt_ray.tracking.process import FAULT, NOTE

_LONGEST_LINE = 400
_ORPHAN_CHECK_S = 10
_hide = lru_cache(maxsize=4096)(hide)


def hidden(value: Any) -> Any:
    """Copy plain data, with no secret in any text of it. All that a tracker is given goes through here."""
    if isinstance(value, dict):
        return {hidden(key): hidden(inner) for key, inner in value.items()}
    if isinstance(value, list | tuple):
        return [*map(hidden, value)]
    return _hide(value) if isinstance(value, str) else value


class Driver(logging.Handler):
    """The run that started this process. As a log handler, it reports each record as a fault."""

    def __init__(self) -> None:
        super().__init__(logging.WARNING)
        # A library may print, and its own processes would keep the pipe open.
        self._pipe = os.dup(sys.stdout.fileno())
        for stream in (sys.stdout, sys.stderr):
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
        for secret, where in pickle.load(sys.stdin.buffer).items():
            remember(secret, where)
        self.settings = pickle.load(sys.stdin.buffer)

    def messages(self) -> Iterator[Message]:
        """Give its messages. The last is a RunEnd, even if it was killed."""
        message = None
        with suppress(EOFError, pickle.UnpicklingError):
            while not isinstance(message, RunEnd):
                yield (message := pickle.load(sys.stdin.buffer))
            return
        yield RunEnd(was_interrupted=True)

    def note(self, text: str) -> None:
        """Show the user a line."""
        self._write(NOTE, hide(text))

    def complain(self, text: str) -> None:
        """Tell the user of a fault."""
        self._write(FAULT, hide(text)[:_LONGEST_LINE])

    def emit(self, record: logging.LogRecord) -> None:
        self.complain(record.getMessage())

    def _write(self, kind: str, text: str) -> None:
        with suppress(OSError):
            os.write(self._pipe, f"{kind} {' '.join(text.splitlines())}\n".encode(errors="replace"))


def serve(track: Callable[[Driver], None]) -> NoReturn:
    """Run a tracker as this process, and end without waiting for any thread that its library has left."""
    parent, driver = os.getppid(), Driver()

    def end_if_orphaned() -> None:
        if os.getppid() != parent:
            os._exit(1)

    Repeating(end_if_orphaned, _ORPHAN_CHECK_S)
    try:
        track(driver)
    except Exception as error:
        driver.complain(f"{type(error).__name__}: {error}")
        os._exit(1)
    os._exit(0)
