"""The driver's side of a tracker's process.

A tracker's library runs in a process of its own, so it cannot block the driver, and it can be ended whatever it is
doing. It sees neither the driver's command line and output nor any variable that it has no use for.
"""

import os
import pickle
import re
import sys
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path
from queue import SimpleQueue
from subprocess import PIPE, STDOUT, Popen
from threading import Event, Lock, Thread
from typing import IO

from gptnt_ray.config.secrets import remembered
from gptnt_ray.system.guarded import guarded_folder
from gptnt_ray.tracking.messages import Message

NOTE, FAULT = "note", "fault"
"""The first word of each line that the process writes. It has taken the secrets out of the rest."""
_MOST_WAITING_BYTES = 64 * 2**20
_USUAL_VARIABLES = re.compile(
    r"PATH|HOME|USERPROFILE|SYSTEMROOT|LANG|LC_\w+|TZ|PYTHONHOME|LD_LIBRARY_PATH|NETRC"
    r"|(HTTPS?|ALL|NO)_PROXY|SSL_CERT_(FILE|DIR)|(REQUESTS|CURL)_CA_BUNDLE",
    re.IGNORECASE,
)


@cache
def _temporary_folder() -> Path:
    """Make a folder for the trackers' temporary files, which one that is killed cannot remove."""
    return guarded_folder("gptnt-")


class TrackerProcess:
    """Runs a tracker's module and sends it messages. No method waits for it, and the user is told of one fault only."""

    def __init__(self, name: str, module: str, variables: Mapping[str, str], note: Callable[[str], None]) -> None:
        self._name, self._note = name, note
        self.has_ended = Event()
        self._may_complain = Lock()
        self._queue = SimpleQueue[bytes]()
        self._queued_bytes = self._written_bytes = 0
        self._process: Popen[bytes] | None = None
        # Only now: this reads the environment, which fails in another thread while Ray's start-up changes it.
        self._secrets = remembered()
        try:
            self._start(module, variables)
        except Exception as error:
            self.stop(f"its process did not start: {error}")

    def send(self, message: Message) -> None:
        """Queue a message."""
        if self._queued_bytes - self._written_bytes > _MOST_WAITING_BYTES:
            self.stop("it has fallen too far behind, and is stopped")
        if not self.has_ended.is_set():
            self._queue.put(content := pickle.dumps(message))
            self._queued_bytes += len(content)

    def stop(self, reason: str) -> None:
        """End the process, and tell the user why, unless it has ended by itself."""
        if not self.has_ended.is_set():
            self._complain(reason)
            self.has_ended.set()
            if self._process:
                self._process.kill()

    def _start(self, module: str, variables: Mapping[str, str]) -> None:
        usual = {name: value for name, value in os.environ.items() if _USUAL_VARIABLES.fullmatch(name)}
        own = {
            "PYTHONPATH": os.pathsep.join(str(Path(each).absolute()) for each in sys.path),
            "TMPDIR": str(_temporary_folder()),
        }
        self._queue.put(pickle.dumps(self._secrets))
        self._process = process = Popen(
            [sys.executable, "-P", "-m", module],
            env={**usual, **variables, **own},
            stdin=PIPE,
            stdout=PIPE,
            stderr=STDOUT,
            start_new_session=True,  # Ctrl-C is for the driver, which then ends it
        )
        Thread(target=self._write, args=(process.stdin,), daemon=True).start()
        Thread(target=self._read, args=(process, process.stdout), daemon=True).start()

    def _write(self, pipe: IO[bytes]) -> None:
        with suppress(OSError), pipe:  # `_read` tells of its death
            while content := self._queue.get():
                pipe.write(content)
                pipe.flush()
                self._written_bytes += len(content)

    def _read(self, process: Popen[bytes], pipe: IO[bytes]) -> None:
        last_words = ""
        with pipe:
            for line in pipe:
                said = line.decode(errors="replace").strip()
                kind, _, text = said.partition(" ")
                if kind == FAULT:
                    self._complain(text)
                elif kind == NOTE:
                    self._note(text)
                elif not any(secret in said for secret in self._secrets):
                    last_words = f" ({said})"  # such as a traceback's, from a library that cannot be imported
        if status := process.wait():
            self._complain(f"its process ended with status {status}{last_words}")
        self._queue.put(b"")
        self.has_ended.set()

    def _complain(self, reason: str) -> None:
        if self._may_complain.acquire(blocking=False):
            cause = reason.rstrip(".")
            self._note(f"{self._name} may miss some of this run: {cause}. The run folder is not affected.")
