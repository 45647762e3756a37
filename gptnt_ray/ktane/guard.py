"""Run a command, and end it with all of its children as soon as our standard input closes.

    python guard.py COMMAND...

The owner holds the other end of that pipe, so it closes however the owner dies. Ray kills an actor's children
and its process group, so the guard first leaves both. Our standard output closes once the command is gone.
"""

import os
import signal
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress

_GRACE_S = 5


def main(command: list[str]) -> None:
    if sys.platform != "win32":
        if os.fork():
            return
        os.setsid()
    child = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=sys.stderr, start_new_session=True)
    is_over = threading.Event()
    for wait in (lambda: os.read(0, 1), child.wait):
        threading.Thread(target=_set_after, args=(wait, is_over), daemon=True).start()
    is_over.wait()
    _end(child, gently=True)
    with suppress(subprocess.TimeoutExpired):
        child.wait(_GRACE_S)
    _end(child, gently=False)
    child.wait()


def _set_after(wait: Callable[[], object], event: threading.Event) -> None:
    wait()
    event.set()


def _end(child: subprocess.Popen[bytes], *, gently: bool) -> None:
    with suppress(ProcessLookupError, PermissionError):
        if sys.platform == "win32":
            child.kill()
        else:
            os.killpg(child.pid, signal.SIGTERM if gently else signal.SIGKILL)


if __name__ == "__main__":
    main(sys.argv[1:])
