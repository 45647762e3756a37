"""Try runs on Ray's local autoscaling cluster, with logical GPUs, a head with no CPUs and no workers at first.

    sudo .venv/bin/python -m scripts.autoscaling [v1] [v2] [TRIAL...]

It needs Linux, root and iproute2. It runs in network and process namespaces of its own, with no route out, since
Ray's test cluster probes outside addresses and calls `ray stop`.
"""

import json
import os
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import chdir, contextmanager, suppress
from pathlib import Path
from typing import Any

import psutil
import ray
from ray.cluster_utils import AutoscalingCluster

from mocks.projects import games_in, write_manifest, write_player
from mocks.provider import Provider, Request, cuts_wires_234
from scripts.hosts import ROOT, confirm

IDLE_S = 12
SOLO = ["single-parametric-sync@1"]
TYPES = {
    "gpu": {"CPU": 2, "GPU": 2},
    "cpu": {"CPU": 1},
    "screen": {"CPU": 1, "ktane": 1},
}
_IMPATIENT = "from gptnt_ray.cluster.scaling import wait; wait.LIMIT_S = 30"
_OTHER_CODE = "import os; from gptnt_ray.cluster import nodes; nodes.code_version = lambda: f'code {os.getpid()}'"


class Cluster(AutoscalingCluster):
    def _generate_config(self, head_resources: Any, worker_node_types: Any, most: int, **_: object) -> Any:
        """Ray's own version reads a file that its wheel lacks."""
        head = {"resources": head_resources, "node_config": {}, "max_workers": 0}
        flags = ("use_node_id_as_ip", "disable_node_updaters", "disable_launch_config_check")
        provider = {"type": "external", "module": "mocks.cloud.Cloud", "folder": str(cloud())}
        commands = ("initialization", "setup", "head_setup", "worker_setup", "head_start_ray", "worker_start_ray")
        return {
            "cluster_name": "trial",
            "max_workers": most,
            "cluster_synced_files": [],
            "file_mounts_sync_continuously": False,
            "idle_timeout_minutes": IDLE_S / 60,
            "provider": provider | dict.fromkeys(flags, True),
            "available_node_types": {"ray.head.default": head, **worker_node_types},
            "head_node_type": "ray.head.default",
            **{name: {} for name in ("auth", "docker", "file_mounts")},
            **{f"{name}_commands": [] for name in commands},
        }


def cloud() -> Path:
    return Path.home()


def set_quota(workers: int) -> None:
    (cloud() / "next").write_text(str(workers))
    (cloud() / "next").replace(cloud() / "quota")


def started() -> Counter[str]:
    return Counter((cloud() / "started").read_text().split())


def workers() -> Counter[str]:
    alive = [node["Resources"] for node in ray.nodes() if node["Alive"]]
    offers = [{name: each[name] for name in ("CPU", "GPU", "ktane") if name in each} for each in alive]
    return Counter(name for name, resources in TYPES.items() for each in offers if each == resources)


def demand() -> list[object]:
    return [group for group in ray.util.placement_group_table().values() if group["state"] != "REMOVED"]


def nodes_with(kind: str) -> set[str]:
    actors = ray._private.state.actors().values()  # noqa: TID251 (the public way needs the dashboard)
    return {each["Address"]["NodeID"] for each in actors if (each["ActorClassName"], each["State"]) == (kind, "ALIVE")}


def eventually(claim: str, condition: Callable[[], object], seconds: int = 300) -> None:
    began = time.monotonic()
    while not (holds := condition()) and time.monotonic() - began < seconds:
        time.sleep(0.5)
    confirm(f"{claim} (after {time.monotonic() - began:.0f} s)", holds)


def served(model: str, **settings: object) -> dict[str, object]:
    return {"model": model, "command": [sys.executable, str(ROOT / "mocks/engine.py"), str(Path.cwd())], **settings}


def engines(holding: str) -> set[int]:
    """The ids of the mock engines that have logged a start (`engine`) or a request (`asked`)."""
    lines = Path("events.jsonl").read_text().split("\n")[:-1] if Path("events.jsonl").exists() else []
    return {event["pid"] for event in map(json.loads, lines) if holding in event}


class Run(subprocess.Popen[bytes]):
    def __init__(self, *flags: str, prelude: str = "pass", **keys: Any) -> None:
        program = ["-c", f"{prelude}; import gptnt_ray.__main__"]
        command = [sys.executable, *program, "run", write_manifest(**keys), "--address", "auto", *flags]
        with Path("log").open("wb") as log:
            super().__init__(command, stdout=log, stderr=log, stdin=subprocess.DEVNULL)

    def said(self, text: str) -> bool:
        return text in Path("log").read_text()

    def wins(self, games: int) -> None:
        eventually("the run ends", lambda: self.poll() is not None, 400)
        rows = games_in().select("outcome", "resumes").rows() if self.returncode == 0 else []
        confirm(f"all {games} games are won, and none was cut short", rows == [("solved", 0)] * games)


def three_models(provider: Provider, gpus: int) -> dict[str, object]:
    for name in "abc":
        write_player(provider, name, capabilities={"image_dimensions": {"width": 160, "height": 120}})
    serving = {name: served(name, gpus=gpus) for name in "abc"}
    return {"suites": ["single-pairwise-sync@1"], "players": list("abc"), "serving": serving, "rooms": 4}


def waves(provider: Provider) -> None:
    keys = three_models(provider, gpus=2)
    run = Run("--dry-run", **keys)
    plan = "Wave 1: a, b (loads a, b)\nWave 2: a, c (loads c)\nWave 3: b, c (loads b)"
    confirm("a dry run plans waves for the GPUs that max_workers allows", run.wait() == 0 and run.said(plan))
    run = Run(players=["a"], serving={"a": served("a", gpus=3)})
    confirm("a replica that no node type fits is refused", run.wait() == 2 and run.said("at most 2 x gpu (2 CPU, 2"))
    confirm("neither has asked for a node", not started() and not ray.util.placement_group_table())
    run = Run(**keys)
    eventually("a run says what it waits for", lambda: run.said("Waiting for 2 gpu nodes"))
    run.wins(9)
    confirm("it started two GPU nodes and loaded four engines", started() == {"gpu": 2} and len(engines("engine")) == 4)


def shares(provider: Provider) -> None:
    set_quota(1)
    write_player(provider, "own")
    serving = {"own": served("own", gpus=0.6, replicas=4)}
    run = Run(suites=SOLO, players=["own"], serving=serving, rooms=4, attempts_per_mission=5000)
    eventually("two of four replicas of 0.6 GPUs play on the one node that comes", lambda: len(engines("asked")) == 2)
    set_quota(4)
    eventually("the other two play when theirs comes", lambda: len(engines("asked")) == 4)
    confirm("it started two GPU nodes", started() == {"gpu": 2})
    run.kill()


def last_games(provider: Provider) -> None:
    set_quota(1)
    write_player(provider, "own")
    serving = {"own": served("own", gpus=2, replicas=2)}
    run = Run(suites=SOLO, players=["own"], serving=serving, rooms=4, attempts_per_mission=30)
    eventually("one of two replicas plays", lambda: engines("asked"))
    [first] = engines("asked")
    os.kill(first, signal.SIGSTOP)  # so that its games are the last
    set_quota(4)
    eventually("the other plays too", lambda: len(engines("asked")) == 2)
    eventually("once no game waits, the idle replica's node goes", lambda: workers() == {"gpu": 1})
    confirm("the run is still under way", run.poll() is None)
    os.kill(first, signal.SIGCONT)
    run.wins(30)


def lost_node(provider: Provider) -> None:
    write_player(provider, "own")
    run = Run(suites=SOLO, players=["own"], serving={"own": served("own")}, attempts_per_mission=40)
    eventually("a replica plays", lambda: engines("asked"))
    [node_id] = nodes_with("ModelServer")
    [raylet] = [
        each for each in psutil.process_iter(["cmdline"]) if f"--node_id={node_id}" in (each.info["cmdline"] or ())
    ]
    # All at once, as when the power goes. Left alone, the node's actors could finish the run.
    for process in (raylet, *raylet.children(recursive=True), *map(psutil.Process, engines("engine"))):
        with suppress(psutil.NoSuchProcess):
            process.kill()
    eventually("when its node is lost, it plays on a new one", lambda: len(engines("asked")) == 2)
    eventually("the run ends with status 0", lambda: run.poll() == 0)
    confirm("all games are won, and none began again", games_in()["outcome", "replays"].rows() == [("solved", 0)] * 40)


def other_code(provider: Provider) -> None:
    write_player(provider)
    run = Run(prelude=_OTHER_CODE, serving={"mock": served("mock")})
    eventually("a run stops when a new node has other code", lambda: run.poll() == 1 and run.said("node was refused"))
    confirm("it started no second node", started() == {"gpu": 1})


def rooms(provider: Provider) -> None:
    hurry, may_end, first = threading.Event(), threading.Event(), threading.Lock()

    def answer(request: Request) -> object:
        if first.acquire(blocking=False):
            may_end.wait()
        hurry.wait(5)
        return cuts_wires_234()(request)

    provider.answer = answer
    write_player(provider)
    set_quota(1)
    run = Run(suites=SOLO, rooms=16, attempts_per_mission=96)
    eventually("16 rooms begin on the first CPU node", lambda: first.locked() and workers() == {"cpu": 1})
    set_quota(4)
    eventually("they get a second one", lambda: workers().total() == 2)
    eventually("games are played on both", lambda: len(nodes_with("GameActor")) == 2)
    hurry.set()
    eventually("the last game keeps only one", lambda: workers() == {"cpu": 1})
    may_end.set()
    run.wins(96)
    # After a refusal, an autoscaler may turn to another type.
    confirm("it started two nodes, and neither has GPUs", started().total() == 2 and "gpu" not in started())


def real_game(provider: Provider) -> None:
    both = threading.Event()
    provider.answer = lambda request: both.wait() and cuts_wires_234()(request)
    write_player(provider)
    game = {"backend": "ktane", "command": [sys.executable, "-m", "gptnt_ray", "serve-game"]}
    run = Run(suites=SOLO, rooms=2, attempts_per_mission=2, game=game)
    eventually("two rooms of the real game's stand-in are played at once", lambda: len(provider.requests) == 2)
    both.set()
    run.wins(2)
    confirm("each had a node with a ktane resource, and no other was started", started() == {"screen": 2})


def later_games(provider: Provider) -> None:
    hurry = threading.Event()
    provider.answer = lambda request: (hurry.wait(3), cuts_wires_234()(request))[1]
    for name in ("own", "hosted"):
        write_player(provider, name)
    run = Run(suites=SOLO, players=["own", "hosted"], serving={"own": served("own")}, attempts_per_mission=40)
    eventually("a served model plays on a GPU node", lambda: engines("asked") and workers() == {"gpu": 1})
    eventually(
        "a hosted model's later games move to a CPU node, and the GPU node goes", lambda: workers() == {"cpu": 1}
    )
    confirm("the run is still under way", run.poll() is None)
    hurry.set()
    run.wins(80)


def signals(provider: Provider) -> None:
    set_quota(0)
    write_player(provider)
    for number, status in ((signal.SIGINT, 130), (signal.SIGKILL, -9)):
        run = Run(serving={"mock": served("mock")})
        eventually("a run waits for a node", lambda run=run: run.said("Waiting for 1 gpu node") and demand())
        run.send_signal(number)
        eventually(f"{number.name} ends it with status {status}", lambda run=run, s=status: run.poll() == s, 20)
        eventually("its demand is gone", lambda: not demand(), 60)


def full_cloud(provider: Provider) -> None:
    set_quota(0)
    write_player(provider)
    for keys in ({"serving": {"mock": served("mock")}}, {}):
        run = Run(prelude=_IMPATIENT, **keys)
        eventually("with no node to be had, a run stops at the limit", lambda run=run: run.poll() == 1)
        confirm("it gives the cloud's reason", run.said("did not deliver 1 ") and run.said("The zone is full"))


def half_full_cloud(provider: Provider) -> None:
    set_quota(1)
    run = Run(prelude=_IMPATIENT, **three_models(provider, gpus=1))
    run.wins(9)
    confirm("at the limit, it played the rest on the one node that came", run.said("No more nodes will be asked for"))


def sold_out(provider: Provider) -> None:
    set_quota(1)
    serving = {"a": served("a", gpus=4), "b": served("b", gpus=2)}
    for name in serving:
        write_player(provider, name)
    run = Run(prelude=_IMPATIENT, suites=SOLO, players=[*serving], serving=serving)
    eventually("a model whose type of node is sold out is stopped", lambda: run.poll() == 1 and run.said("1 big node"))
    confirm(
        "the next wave is played on another type", games_in().select("defuser", "outcome").rows() == [("b", "solved")]
    )


def unsized(provider: Provider) -> None:
    """As over SSH: the config does not say what a worker has, and the worker is late."""
    write_player(provider)
    run = Run(serving={"mock": served("mock")})
    eventually("a run waits for a worker of unknown size", lambda: run.said("Waiting for 1 more of the cluster's"))
    set_quota(1)
    run.wins(1)
    run = Run("--output", "other", serving={"mock": served("mock", replicas=3)})
    confirm("with all workers there, too many GPUs are refused", run.wait() == 2 and run.said("and 2 are available"))


@contextmanager
def cluster(version: str, types: dict[str, Any], max_workers: int = 4) -> Iterator[None]:
    set_quota(0)
    running = Cluster({"CPU": 0}, types, most=max_workers, autoscaler_v2=version == "v2")
    with (cloud() / "ray.log").open("a") as log:
        saved = os.dup(1)
        os.dup2(log.fileno(), 1)  # `ray start` and `ray stop` are wordy
        running.start(override_env={"RAY_enable_autoscaler_v2": str(int(version == "v2"))})
        os.dup2(saved, 1)
    with ray.init("auto", logging_level="ERROR", log_to_driver=False):
        yield


def attempt(trial: Callable[[Provider], None], version: str) -> None:
    print(f"\n{version}: {trial.__name__}", flush=True)
    (cloud() / "started").write_text("")
    with chdir(tempfile.mkdtemp()):
        try:
            trial(Provider())
        except SystemExit:
            for log in (*cloud().glob("ray/session_latest/logs/monitor.*"), Path("log")):
                print(f"--- {log.name}\n{log.read_text()[-3000:]}")
            print(f"Started: {dict(started())}. Up: {dict(workers())}.")
            raise


def inside(names: list[str]) -> None:
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    trials = [waves, shares, last_games, lost_node, other_code, rooms, real_game, later_games, signals]
    trials += [full_cloud, half_full_cloud, sold_out, unsized]
    trials = [trial for trial in trials if trial.__name__ in names] or trials
    sized = {name: {"resources": each, "node_config": {}, "max_workers": 2} for name, each in TYPES.items()}
    big = {"resources": {"CPU": 2, "GPU": 4}, "node_config": {"is_sold_out": True}, "max_workers": 1}
    late = {"late": {"resources": {}, "node_config": {"has": TYPES["gpu"]}, "min_workers": 1, "max_workers": 1}}
    for version in [name for name in names if name in ("v1", "v2")] or ("v1", "v2"):
        if growing := [trial for trial in trials if trial not in (sold_out, unsized)]:
            with cluster(version, sized):
                for trial in growing:
                    set_quota(4)
                    attempt(trial, version)
                    eventually("the cluster is back to no workers", lambda: not workers() and not demand())
        if sold_out in trials:
            with cluster(version, {"big": big, "gpu": sized["gpu"] | {"max_workers": 1}}, max_workers=1):
                attempt(sold_out, version)
        if unsized in trials:
            with cluster(version, late):
                attempt(unsized, version)


def outside() -> None:
    """Go on in namespaces that end with this process."""
    with tempfile.TemporaryDirectory(dir="/var/tmp") as work:
        folders = dict.fromkeys(("HOME", "TMPDIR", "RAY_TMPDIR"), work)
        path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
        environment = {**folders, "PATH": path, "PYTHONPATH": str(ROOT), "RAY_USAGE_STATS_ENABLED": "0"}
        isolated = ["unshare", "--net", "--pid", "--fork", "--kill-child", "--mount-proc"]
        # A shell is the first process, since it reaps the orphans of nodes that have been ended.
        command = [*isolated, "sh", "-c", '"$@"; exit $?', "sh", sys.executable, "-m", "scripts.autoscaling", "inside"]
        sys.exit(subprocess.run([*command, *sys.argv[1:]], cwd=ROOT, env=os.environ | environment).returncode)


if __name__ == "__main__":
    inside(sys.argv[2:]) if sys.argv[1:2] == ["inside"] else outside()
