"""A script that has a fork server run another script in its place, and lasts as long as that does.

    python -I -S fork_client.py SERVER REQUIRED SCRIPT ARGUMENT...

The script starts as usual if there is no server, or if the word REQUIRED is not on its command line.
A fork ends within two seconds of this process's parent. Every fork waits for this file, so it imports little.
"""

import marshal
import os
import resource
import select
import signal
import socket
import struct
import sys

STREAMS = (0, 1, 2)
OOM_SCORE = "/proc/self/oom_score_adj"
_PERIOD_S = 1


def is_own_user(connection: socket.socket) -> bool:
    """Say whether the other end is this user's. An abstract socket has no file, and so no permissions."""
    _, user, _ = struct.unpack("iII", connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))
    return bool(user == os.geteuid())


def _has_forked(server: socket.socket, name: str, command: list[str]) -> bool:
    """Send all that a new process would inherit from this one, and wait for the fork to say that it has it."""
    try:
        server.connect(f"\0{name}")
        if not is_own_user(server):
            return False
        blocked = [int(number) for number in signal.pthread_sigmask(signal.SIG_BLOCK, ())]
        open_files = resource.getrlimit(resource.RLIMIT_NOFILE)
        oom_score = os.read(os.open(OOM_SCORE, os.O_RDONLY), 16)
        socket.send_fds(server, [b"."], STREAMS)
        folder = os.getcwd()  # noqa: PTH109 (pathlib is slow to import)
        server.sendall(marshal.dumps((command, folder, dict(os.environ), blocked, open_files, oom_score)))
        return bool(server.recv(1))
    except OSError:
        return False


def _wait(fork: socket.socket, parent: int) -> None:
    """Wait until the fork ends. Once our parent has gone, it gets one more period to do so by itself."""
    is_orphan = False
    while not (select.select([fork], [], [], _PERIOD_S)[0] or is_orphan):
        is_orphan = os.getppid() != parent


if __name__ == "__main__":
    parent, (name, required, *command) = os.getppid(), sys.argv[1:]
    with socket.socket(socket.AF_UNIX) as server:
        if required not in command or not _has_forked(server, name, command):
            os.execv(sys.executable, [sys.executable, *command])
        _wait(server, parent)
