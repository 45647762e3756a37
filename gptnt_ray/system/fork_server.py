"""Start Python scripts as forks of one process that has loaded their libraries. It is for Linux only.

The server is a new interpreter, so it holds none of its owner's threads, objects or user's code. A fork takes over
what a new process would inherit from `fork_client.py`, which stands in its place, and each ends with the other.
"""

import gc
import marshal
import os
import pickle
import runpy
import secrets
import select
import signal
import socket
import sys
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from pkgutil import resolve_name
from subprocess import DEVNULL, Popen, run
from typing import TypeVar, cast

T = TypeVar("T")

# The package is the owner's own, wherever that was found. Nothing else may come from there, or from the project.
_MAIN = """
import sys
if not sys.flags.safe_path:
    del sys.path[0]
sys.path.insert(0, sys.argv[1])
import gptnt_ray
del sys.path[0]
from gptnt_ray.system.fork_server import serve
serve(int(sys.argv[2]), int(sys.argv[3]))
"""


class ForkServer:
    """The server as its owner sees it. It ends when it is closed, or when the owner dies."""

    def __init__(self, environment: Mapping[str, str]) -> None:
        """`environment` is for libraries that read variables as they load."""
        self._name = f"gptnt-ray-{secrets.token_hex(16)}"
        self._control, its_end = socket.socketpair()
        self._environment, self._unanswered = environment, 0
        with its_end, socket.create_server(f"\0{self._name}", family=socket.AF_UNIX) as listener:
            passed = its_end.fileno(), listener.fileno()
            self._process = Popen(
                [sys.executable, "-c", _MAIN, Path(__file__).parents[2], *map(str, passed)],
                env=environment,
                stdin=DEVNULL,
                stdout=DEVNULL,
                stderr=DEVNULL,
                pass_fds=passed,
                process_group=0,  # out of the reach of Ctrl-C
            )

    def load(self, names: Iterable[str]) -> None:
        """Have it import each `module`, or call each `module:function`. None may start a thread. This does not wait."""
        with suppress(OSError):  # if it has died, scripts start as usual
            self._control.sendall(" ".join(names).encode() + b"\n")
            self._unanswered += 1

    def wait_until_loaded(self) -> None:
        """Wait until a fork can be had at once."""
        with suppress(OSError):
            while self._unanswered and self._control.recv(1):
                self._unanswered -= 1

    def arguments_for(self, script: str, required: str | None = None) -> list[str]:
        """Give what to pass to Python in place of a script. Without a `required` argument it then starts as usual."""
        return ["-I", "-S", str(Path(__file__).with_name("fork_client.py")), self._name, required or script, script]

    def call(self, work: Callable[[], T]) -> T:
        """Call a library's function in a fork, and wait. If that fails, it is called here, where a fault is seen."""
        command = [sys.executable, *self.arguments_for(str(Path(__file__).with_name("fork_call.py")))]
        answer = run(command, input=pickle.dumps(work), capture_output=True, env=self._environment, check=False).stdout
        try:
            return cast(T, pickle.loads(answer))
        except (EOFError, pickle.UnpicklingError):
            return work()

    def close(self) -> None:
        """End the server. Its forks go on."""
        self._process.kill()
        self._process.wait()
        self._control.close()


def serve(control_number: int, listener_number: int) -> None:
    """Load what the owner names and fork for each client, until the owner has gone. A fork runs its script here."""
    from gptnt_ray.system.fork_client import is_own_user

    gc.disable()
    with socket.socket(fileno=control_number) as control, socket.socket(fileno=listener_number) as listener:
        while True:
            if control in select.select([control, listener], [], [])[0]:
                _load(control)
                continue
            client = listener.accept()[0]
            gc.freeze()  # or a fork's first collection would copy every page
            signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # so that no fork is left a zombie
            if is_own_user(client) and not os.fork():
                break
            client.close()
    _stand_in_for(client)
    gc.enable()
    runpy.run_path(sys.argv[0], run_name="__main__")


def _load(control: socket.socket) -> None:
    with control.makefile("rb", buffering=0) as requests:
        line = requests.readline()
    if not line:
        os._exit(0)
    for name in line.decode().split():
        with suppress(Exception):  # the fork that needs it meets the same fault, and reports it
            found = resolve_name(name)
            if ":" in name:
                found()
    control.sendall(b".")


def _stand_in_for(client: socket.socket) -> None:
    """Make this fork as a new process of the client's would be, and have it killed when the client ends."""
    import fcntl
    import resource

    from gptnt_ray.system.fork_client import OOM_SCORE, STREAMS

    for stream, number in zip(STREAMS, socket.recv_fds(client, 1, len(STREAMS))[1], strict=True):
        os.dup2(number, stream)
        os.close(number)
    with client.makefile("rb") as request:
        sys.argv[:], folder, variables, blocked, open_files, oom_score = marshal.load(request)
    os.setpgid(0, 0)  # Ray ends a worker's whole group with it
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(variables)
    sys.path.insert(0, str(Path(sys.argv[0]).parent))
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_SETMASK, blocked)
    resource.setrlimit(resource.RLIMIT_NOFILE, open_files)
    with suppress(OSError):
        Path(OOM_SCORE).write_bytes(oom_score)
    if "numpy.random" in sys.modules:  # Python's own generator is seeded again by the fork
        sys.modules["numpy.random"].seed()
    fcntl.fcntl(client, fcntl.F_SETOWN, os.getpid())
    fcntl.fcntl(client, fcntl.F_SETSIG, signal.SIGKILL)
    fcntl.fcntl(client, fcntl.F_SETFL, os.O_ASYNC)
    client.sendall(b".")  # it fails if the client has ended already
    client.detach()  # the socket stays open for as long as this process lasts
