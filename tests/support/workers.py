"""Fork the workers of the tests' Ray from one process that has loaded their libraries.

Loading takes a player actor over two seconds, and the tests start many of them. Ray runs this file in place of
its worker's script. It passes its arguments, folder and variables to that process, and a fork runs the script.
Each worker runs this file, so its functions import what they need.

Workers start as usual under `new_workers`, and in a Ray that another process starts.
"""

import json
import os
import socket
import sys
from contextlib import ExitStack, contextmanager

# Of our own code, only what every actor loads, so that an actor still fails if it needs what it does not import.
_PRELOADED = (
    "ray._private.workers.default_worker",
    "gptnt_ray.cluster.actors.game",
    "genai_prices.data",
    "hydra",
    "openai.resources.chat",
    "pydantic_ai.models.openai",
    "pydantic_ai.providers.openai",
)


@contextmanager
def forked_workers():
    """A Ray that starts inside the block forks its workers."""
    import inspect
    import subprocess
    from tempfile import TemporaryDirectory
    from unittest.mock import patch

    from ray._private import services

    start_raylet = services.start_raylet

    def start_with_forks(*arguments, **keywords):
        call = inspect.signature(start_raylet).bind(*arguments, **keywords)
        os.environ["WORKER_SCRIPT"], call.arguments["worker_path"] = call.arguments["worker_path"], __file__
        room_for_a_title = " " * 200  # Ray writes an actor's name over the command line
        command = [sys.executable, __file__, "serve", str(listener.fileno()), room_for_a_title]
        stack.enter_context(subprocess.Popen(command, stdin=subprocess.PIPE, pass_fds=[listener.fileno()]))
        return start_raylet(*call.args, **call.kwargs)

    with ExitStack() as stack:
        address = f"{stack.enter_context(TemporaryDirectory())}/workers"
        listener = stack.enter_context(socket.create_server(address, family=socket.AF_UNIX))
        stack.enter_context(patch.dict(os.environ, WORKER_FORKS=address))
        stack.enter_context(patch.object(services, "start_raylet", start_with_forks))
        yield


@contextmanager
def new_workers():
    """An actor that starts inside the block has a new interpreter: nothing is loaded, and its hash seed is its own."""
    from unittest.mock import patch

    import ray

    with patch.object(ray, "remote", ray.remote(runtime_env={"env_vars": {"WORKER_IS_NEW": "1"}})):
        yield


def _ask_for_a_fork():
    with socket.socket(socket.AF_UNIX) as server:
        server.connect(os.environ["WORKER_FORKS"])
        server.sendall(json.dumps([sys.argv[1:], os.getcwd(), dict(os.environ)]).encode() + b"\n")  # noqa: PTH109
        server.recv(1)  # until the worker ends


def _serve(listener, script):
    """Fork a worker for each caller, until standard input closes."""
    import gc
    import importlib
    import runpy
    import select
    import signal
    from pathlib import Path

    sys.path[0] = str(Path(__file__).parents[2])
    gc.disable()
    for name in _PRELOADED:
        importlib.import_module(name)
    gc.freeze()
    gc.enable()
    sys.modules["ray"]._raylet.setproctitle("worker forks")  # it finds the command line only while no variable is set
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    while sys.stdin not in select.select([listener, sys.stdin], [], [])[0]:
        with listener.accept()[0] as caller:
            if os.fork():
                continue
            listener.close()
            os.setpgid(0, 0)  # Ray ends a worker's whole group with it
            signal.signal(signal.SIGCHLD, signal.SIG_DFL)
            sys.argv[1:], folder, variables = json.loads(caller.makefile().readline())
            os.chdir(folder)
            os.environ.update(variables)
            runpy.run_path(script, run_name="__main__")
            return


if __name__ == "__main__":
    script = os.environ["WORKER_SCRIPT"]
    if sys.argv[1] == "serve":
        _serve(socket.socket(fileno=int(sys.argv[2])), script)
    elif os.environ.get("WORKER_IS_NEW"):
        os.execv(sys.executable, [sys.executable, script, *sys.argv[1:]])
    else:
        _ask_for_a_fork()
