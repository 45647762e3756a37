"""Starting Ray, and the private names of Ray that it takes."""

import mmap
import os
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path
from pkgutil import resolve_name

import psutil
import pytest

from gptnt_ray.cluster import ray_internals, startup
from gptnt_ray.experiments.manifest import PlayerSpec
from gptnt_ray.plan.roster import read_player
from gptnt_ray.runner.batch import model_libraries
from gptnt_ray.system.ray_internals import JOB_VARIABLE
from mocks.actors import actor_processes
from tests.support.namespaces import ON_LOOPBACK_ONLY, can_isolate

WITH_A_RAY_OF_THE_USERS = """
import os, ray, gptnt_ray
from gptnt_ray.cluster import nodes

ray.init(address="local", num_cpus=1, include_dashboard=False, object_store_memory=2**27)
driver = os.getpid()
nodes.code_version = lambda: "this code" if os.getpid() == driver else "other code"
try:
    gptnt_ray.run("reference", suites="single-self-sync")
except gptnt_ray.InputError as error:
    print(error, ray.is_initialized())
"""


@pytest.mark.ray
@pytest.mark.skipif(not can_isolate(), reason="needs root, unshare, ip and strace")
def test_the_nodes_of_a_ray_that_the_user_started_are_checked_and_it_is_left_running():
    command = [*ON_LOOPBACK_ONLY, sys.executable, "-c", WITH_A_RAY_OF_THE_USERS]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    assert result.stdout.endswith("is refused: it has other code, and we have this code. True\n")


@pytest.mark.ray
def test_a_private_ray_starts_under_a_long_temporary_folder_and_keeps_its_logs_there(tmp_path):
    folder = tmp_path / "données".ljust(68, "0")
    folder.mkdir()
    environment = {name: value for name, value in os.environ.items() if not name.startswith("RAY_")}
    script = "from gptnt_ray.cluster.startup import private_ray\nwith private_ray(): pass"
    subprocess.run([sys.executable, "-c", script], env=environment | {"TMPDIR": str(folder)}, check=True)
    [log] = folder.glob("*/ray/session_2*/logs/raylet.out")
    assert log.parents[3].stat().st_mode & 0o777 == 0o700  # Ray opens its own folders to every user


WHILE_A_THREAD_MAKES_GARBAGE = """
import gc, threading, time
from gptnt_ray.cluster.startup import private_ray

def drop_references():
    while references and not has_ended.is_set():
        cycle = [references.pop()]
        cycle.append(cycle)
        time.sleep(1e-4)

with private_ray():
    import ray

    one, has_ended = ray.put(1), threading.Event()
    references = [ray.ObjectRef(one.binary()) for _ in range(100_000)]
    gc.set_threshold(1)
    threading.Thread(target=drop_references).start()
has_ended.set()
print(gc.isenabled())
"""


@pytest.mark.ray
def test_the_process_outlives_a_ray_that_ends_while_another_thread_works():
    environment = {name: value for name, value in os.environ.items() if not name.startswith("RAY_")}
    command = [sys.executable, "-c", WHILE_A_THREAD_MAKES_GARBAGE]
    assert subprocess.run(command, env=environment, stdout=subprocess.PIPE, check=True).stdout == b"True\n"


def test_a_private_ray_forks_its_workers_and_agents_from_a_process_with_one_thread(ray_instance):
    import ray

    def inside():
        return os.getppid(), set(sys.modules)

    parent, loaded = ray.get(ray.remote(inside).options(num_cpus=0).remote())
    [server] = (each for each in actor_processes("ForkServer") if each.pid == parent)  # a new fork has its title too
    assert server.ppid() == os.getpid()
    assert [agent.ppid() for agent in actor_processes("DashboardAgent", "RuntimeEnvAgent")] == [server.pid] * 2
    assert {name for name in startup._FOR_EVERY_ACTOR if ":" not in name} <= loaded
    assert server.num_threads() == 1


@pytest.mark.ray
def test_a_bad_manifest_leaves_no_process_and_no_folder(tmp_path):
    (temporary := tmp_path / "tmp").mkdir()
    command = [sys.executable, "-m", "gptnt_ray", "run", "no-such.yaml"]
    environment = os.environ | {"TMPDIR": str(temporary)}
    with subprocess.Popen(command, env=environment, stderr=subprocess.PIPE, start_new_session=True) as run:
        assert b"no-such.yaml" in run.stderr.read()
    assert run.returncode == 2
    assert [pid for pid in psutil.pids() if _session_of(pid) == run.pid] == []
    assert list(tmp_path.rglob("*")) == [temporary]


def _session_of(pid):
    try:
        return os.getsid(pid)
    except OSError:
        return None


@pytest.mark.slow
def test_all_that_is_loaded_ahead_for_the_shipped_players_exists():
    """The fork server passes over a name that it cannot load, which would only slow the start."""
    names = ("claude-sonnet-5-5", "gemini-3-8-flash", "gpt-6-luna", "qwen3-5-27b")
    libraries = model_libraries(read_player(PlayerSpec(player=name), {}) for name in names)
    assert {"pydantic_ai.models.anthropic", "openai.resources.chat.chat"} <= set(libraries)
    assert all(map(resolve_name, libraries))


@pytest.mark.slow
def test_ray_has_the_side_processes_that_we_leave_out():
    script = (
        "from ray._private.node import Node; from gptnt_ray.cluster.ray_internals import without_side_processes\n"
        "usual = Node.start_api_server\n"
        "with without_side_processes(): print(Node.start_api_server is usual)\n"
        "print(Node.start_api_server is usual)"
    )  # in another process, since Ray reads its settings when it is imported
    assert subprocess.check_output([sys.executable, "-c", script], text=True).split() == ["False", "True"]


@pytest.mark.parametrize(
    ("name", "file"),
    [
        ("RAY_USAGE_STATS_ENABLED", "_common/usage/usage_constants.py"),
        ("RAY_ENABLE_UV_RUN_RUNTIME_ENV", "_private/ray_constants.py"),
        ("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "_private/ray_constants.py"),
        ("RAY_worker_niceness", "_raylet.so"),
        ("RAY_max_direct_call_object_size", "_raylet.so"),
        ("RAY_raylet_death_check_interval_milliseconds", "_raylet.so"),
        ("RAY_raylet_client_connect_timeout_milliseconds", "_raylet.so"),
        ("RAY_raylet_client_num_connect_attempts", "_raylet.so"),
        ("RAY_enable_pipe_based_agent_to_parent_health_check", "dashboard/consts.py"),
        ("RAY_JOB_CONFIG_JSON_ENV_VAR", "_private/runtime_env/constants.py"),
    ],
)
def test_ray_reads_the_variables_that_we_rely_on(name, file):
    assert name in {*ray_internals.FOR_ANY_RAY, *ray_internals.FOR_A_PRIVATE_RAY, JOB_VARIABLE}
    path = Path(find_spec("ray").origin).parent / file
    with path.open("rb") as opened, mmap.mmap(opened.fileno(), 0, access=mmap.ACCESS_READ) as content:
        assert content.find(name.removeprefix("RAY_").encode()) >= 0
