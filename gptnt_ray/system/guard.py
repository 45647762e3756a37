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
    is_over = threading.Event()
    for name in {"SIGTERM", "SIGINT", "SIGHUP"} & set(dir(signal)):
        signal.signal(getattr(signal, name), lambda *_: is_over.set())
    child = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=sys.stderr, start_new_session=True)
    _report(str(child.pid))
    for wait in (lambda: os.read(0, 1), child.wait):
        threading.Thread(target=_set_after, args=(wait, is_over), daemon=True).start()
    is_over.wait()
    _end(child.pid, gently=True)
    with suppress(subprocess.TimeoutExpired):
        child.wait(_GRACE_S)
    _end(child.pid, gently=False)
    child.wait()
    _report(" ended")


def end_if_unguarded(output: bytes) -> None:
    """For the owner, given all of a guard's output: if the guard itself was killed, finish its work."""
    if output.isdigit():
        _end(int(output), gently=False)


def _report(text: str) -> None:
    with suppress(OSError):  # the owner may be dead
        os.write(1, text.encode())


def _set_after(wait: Callable[[], object], event: threading.Event) -> None:
    wait()
    event.set()


def _end(leader: int, *, gently: bool) -> None:
    with suppress(OSError):
        if sys.platform == "win32":
            os.kill(leader, signal.SIGTERM)
        else:
            os.killpg(leader, signal.SIGTERM if gently else signal.SIGKILL)


if __name__ == "__main__":
    main(sys.argv[1:])
