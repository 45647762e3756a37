"""Scripts that are started as forks of a process that has loaded their libraries."""

import json
import os
import resource
import signal
import socket
import subprocess
import sys
from contextlib import closing
from functools import partial
from pathlib import Path

import psutil
import pytest

import gptnt_ray
from gptnt_ray.system.fork_server import ForkServer

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="forks are for Linux")

WHAT_IT_SEES = """
import gc, json, os, resource, signal, sys
seen = [sys.argv, __name__, os.getcwd(), dict(os.environ), sys.path, input(), str(sys.flags), gc.isenabled()]
seen += [list(signal.pthread_sigmask(signal.SIG_BLOCK, ())), signal.getsignal(signal.SIGCHLD)]
seen += [resource.getrlimit(resource.RLIMIT_NOFILE)]
print(json.dumps({"is_fork": "numpy.random" in sys.modules, "seen": seen}))
"""
WAITING = "import os, signal; print(os.getpid(), flush=True); signal.pause()"


@pytest.fixture(scope="module")
def server():
    with closing(ForkServer(os.environ | {"ONLY_IN_THE_SERVER": "1"})) as server:
        server.load(["no_such_library", "numpy.random"])
        yield server


def script_of(source):
    (path := Path("données", "script.py").absolute()).parent.mkdir(exist_ok=True)
    path.write_text(source)
    return str(path)


def output_of(*arguments):
    def as_under_the_raylet():
        signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
        resource.setrlimit(resource.RLIMIT_NOFILE, (321, resource.getrlimit(resource.RLIMIT_NOFILE)[1]))

    options = {"env": os.environ | {"A_KEY": "clé\udcff"}, "preexec_fn": as_under_the_raylet}
    return json.loads(subprocess.check_output([sys.executable, *arguments], input=b"typed\n", **options))


def test_a_fork_sees_what_a_new_process_would(server):
    script = script_of(WHAT_IT_SEES)
    fork, new = output_of(*server.arguments_for(script), "two words"), output_of(script, "two words")
    assert (fork["is_fork"], new["is_fork"]) == (True, False)
    assert fork["seen"] == new["seen"]


def test_a_call_is_made_in_a_fork_whatever_it_prints(server):
    assert server.call(partial(os.getenv, "ONLY_IN_THE_SERVER")) == "1"
    assert server.call(partial(eval, "print('noise', flush=True) or __import__('os').getpid()")) != os.getpid()


def test_a_call_that_fails_in_a_fork_raises_its_fault_here(server):
    with pytest.raises(ValueError, match="seven"):
        server.call(partial(int, "seven"))


def test_a_call_is_made_here_without_a_server():
    (server := ForkServer(os.environ)).close()
    assert server.call(os.getpid) == os.getpid()


def test_libraries_load_ahead_with_the_variables_of_the_env_file_but_not_its_keys():
    Path(".env").write_text("OMP_NUM_THREADS=3\nOPENAI_LOG=info\nOPENAI_API_KEY=sk-0123456789abcdefghij\n")
    source = """
import functools, json
from gptnt_ray.cluster.startup import loading_ahead, on_another_core
with loading_ahead(None):
    print(json.dumps(on_another_core(functools.partial(eval, "dict(__import__('os').environ)"))))
"""
    variables = {"PYTHONPATH": str(Path(gptnt_ray.__file__).parents[1])}
    seen = json.loads(subprocess.check_output([sys.executable, "-c", source], env=variables))
    assert [seen.get(name) for name in ("OMP_NUM_THREADS", "OPENAI_LOG", "OPENAI_API_KEY")] == ["3", "info", None]


def test_forks_draw_different_random_numbers(server):
    script = script_of("import random, numpy; print([random.random(), numpy.random.random()])")
    assert len({number for _ in range(2) for number in output_of(*server.arguments_for(script))}) == 4


def test_a_script_starts_as_usual_without_the_required_argument_or_without_a_server(server):
    script = script_of(WHAT_IT_SEES)
    assert output_of(*server.arguments_for(script, "--plain"), "--plain")["is_fork"]
    assert not output_of(*server.arguments_for(script, "--plain"), "--other")["is_fork"]
    with closing(ForkServer(os.environ)) as ended:
        pass
    ended.load(["numpy.random"])
    ended.wait_until_loaded()
    assert output_of(*ended.arguments_for(script)) == output_of(script)


@pytest.mark.parametrize("killed", ["client", "fork"])
def test_a_fork_and_its_client_end_together(server, killed):
    with psutil.Popen([sys.executable, *server.arguments_for(script_of(WAITING))], stdout=subprocess.PIPE) as client:
        processes = {"client": client, "fork": psutil.Process(int(client.stdout.readline()))}
        assert client.pid != processes["fork"].pid
        processes[killed].kill()
        assert psutil.wait_procs(processes.values(), timeout=30)[1] == []


def test_a_fork_ends_when_the_process_that_started_its_client_is_killed(server):
    client = [sys.executable, *server.arguments_for(script_of(WAITING))]
    with psutil.Popen(["sh", "-c", '"$@" & wait', "sh", *client], stdout=subprocess.PIPE) as parent:
        fork = psutil.Process(int(parent.stdout.readline()))
        parent.kill()
    assert psutil.wait_procs([fork], timeout=30)[1] == []


def test_the_server_ends_with_an_owner_that_is_killed():
    owning = "from gptnt_ray.system.fork_server import *\ns = ForkServer(os.environ); s.load([]); s.wait_until_loaded()"
    with psutil.Popen([sys.executable, "-c", f"{owning}\n{WAITING}"], stdout=subprocess.PIPE) as owner:
        owner.stdout.readline()
        [server] = owner.children()
        owner.kill()
    assert psutil.wait_procs([server], timeout=30)[1] == []


@pytest.mark.skipif(sys.platform != "linux" or os.geteuid() != 0, reason="needs root")
def test_another_user_gets_no_fork(server):
    with socket.socket(socket.AF_UNIX) as client:
        client.settimeout(30)
        os.seteuid(65534)
        try:
            client.connect(f"\0{server._name}")
        finally:
            os.seteuid(0)
        assert client.recv(1) == b""  # a fork would wait for its request
