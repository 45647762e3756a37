"""A script that cleans up after its owner, as soon as its standard input closes.

    python guard.py run COMMAND...    ends the command, with all of its children
    python guard.py remove FOLDER     removes the folder

The owner holds the other end of that pipe, so it closes however the owner dies. Ray kills an actor's children
and its process group, so the guard first leaves both. Standard output closes once the work is done.
"""

import os
import shutil
import signal
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress

_GRACE_S = 5
_SIGNALS = [getattr(signal, name) for name in ("SIGTERM", "SIGINT", "SIGHUP") if hasattr(signal, name)]


def _remove(folder: str) -> None:
    for number in _SIGNALS:  # the owner may get the same signal, and need the folder while it stops
        signal.signal(number, signal.SIG_IGN)
    _report("ready\n")
    os.read(0, 1)
    shutil.rmtree(folder, ignore_errors=True)


def _run(command: list[str]) -> None:
    is_over = threading.Event()
    for number in _SIGNALS:
        signal.signal(number, lambda *_: is_over.set())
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
    """End the command if its guard was killed. The owner calls this with all of the guard's output."""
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
    if sys.platform != "win32":
        if os.fork():
            sys.exit()
        os.setsid()
    if sys.argv[1] == "remove":
        _remove(sys.argv[2])
    else:
        _run(sys.argv[2:])
