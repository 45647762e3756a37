"""Try cluster.yaml for real, on three hosts that are namespaces of this machine and have no route out.

    sudo .venv/bin/python -m scripts.three_hosts

It needs Linux, root, sshd, ssh, rsync and iproute2. This process is the launcher and the mock model. The head
and the worker each have their own network, processes, home and /tmp, and cannot see this checkout.
"""

import os
import shlex
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import psutil

import gptnt_ray
from mocks.models import fixed_reply
from mocks.projects import KEY, write_manifest, write_player
from mocks.provider import Provider, Request

ROOT = Path(__file__).resolve().parents[1]
LAUNCHER, HEAD, WORKER = "10.99.0.1", "10.99.0.2", "10.99.0.3"
HOME = "/home/node"
GAMES = 40
_BOOT = """
set -e
read -r _  # until its network has been plugged in
ip link set lo up; ip addr add {address}/24 dev eth0; ip link set eth0 up
hostname {name}
mount -t tmpfs none /run; mkdir /run/sshd /run/wheels /run/host
mount --bind {work}/wheels /run/wheels; mount --bind {work}/{name} /run/host
mount -t tmpfs none /home; mkdir {home}; mount --bind /run/host/home {home}
for name in passwd hosts; do mount --bind /run/host/$name /etc/$name; done
mount -t tmpfs none {root}; mount -t tmpfs none /tmp; mount -t tmpfs none /dev/shm
/usr/sbin/sshd -D -e -f /dev/null -h /run/host/key -o StrictModes=no &
wait
"""


def sh(command: str, *, check: bool = True) -> subprocess.CompletedProcess[str]:
    print(f"$ {command}", flush=True)
    result = subprocess.run(command, shell=True, text=True, stdin=subprocess.DEVNULL, capture_output=True)
    if check and result.returncode:
        sys.exit(f"It failed with status {result.returncode}:\n{result.stdout[-4000:]}\n{result.stderr[-2000:]}")
    return result


def until(condition: Callable[[], object], what: str) -> None:
    deadline = time.monotonic() + 900
    while not condition():
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(1)


def confirm(claim: str, holds: object) -> None:
    print(f"{'ok' if holds else 'FAILED'}: {claim}", flush=True)
    if not holds:
        sys.exit(1)


class Host:
    def __init__(self, name: str, address: str, work: Path) -> None:
        self.name, self.address, self.work = name, address, work
        self.home = work / name / "home"
        python = Path(sys.base_prefix, "bin")
        files = {
            "home/.ssh/authorized_keys": (work / "login.pub").read_text(),
            "home/.bash_profile": f"export PATH={python}:/usr/bin:/bin PIP_NO_INDEX=1 PIP_FIND_LINKS=/run/wheels\n"
            "export UV_NO_INDEX=1 UV_OFFLINE=1 UV_FIND_LINKS=/run/wheels\n",
            "home/.bashrc": "",
            "passwd": f"root:x:0:0::{HOME}:/bin/bash\nsshd:x:100:65534::/run/sshd:/bin/false\n",
            "hosts": f"127.0.0.1 localhost\n{address} {name}\n",
        }
        for path, text in files.items():
            (work / name / path).parent.mkdir(parents=True, exist_ok=True)
            (work / name / path).write_text(text)
        sh(f"ssh-keygen -q -t ed25519 -N '' -f {work}/{name}/key")

    def boot(self) -> None:
        script = _BOOT.format(name=self.name, address=self.address, work=self.work, home=HOME, root=ROOT)
        command = ["unshare", "--net", "--uts", "--pid", "--fork", "--kill-child", "--mount-proc", "sh", "-c", script]
        self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stderr=subprocess.DEVNULL, cwd="/")
        until(psutil.Process(self.process.pid).children, "the host's namespaces")
        link = f"to{self.process.pid}"
        sh(f"ip link add {link} type veth peer name eth0 netns {self.process.pid}; ip link set {link} master lan up")
        assert self.process.stdin is not None
        self.process.stdin.write(b"\n")
        self.process.stdin.close()

    def cut_power(self) -> None:
        sh(f"ip link del to{self.process.pid}")  # first, so that no connection is closed politely
        self.process.kill()
        self.process.wait()

    def runs(self, title: str) -> bool:
        for process in psutil.Process(self.process.pid).children(recursive=True):
            with suppress(psutil.Error):
                if title in " ".join(process.cmdline()):
                    return True
        return False


class Model:
    """It stops answering after so many games, until it is told to go on."""

    def __init__(self, games_before_the_pause: int) -> None:
        self.has_paused, self.may_go_on = threading.Event(), threading.Event()
        self._reflections_left = 2 * games_before_the_pause

    def answer(self, request: Request) -> object:
        self._reflections_left -= request.is_reflection
        if self._reflections_left <= 0:
            self.has_paused.set()
            self.may_go_on.wait()
        return fixed_reply(request)


def on_head(command: str) -> str:
    return f"ray exec cluster.yaml {shlex.quote(command)}"


def play(provider: Provider, command: str, meanwhile: Callable[[Model], None], folder: Path) -> None:
    model = Model(games_before_the_pause=GAMES // 4)
    provider.answer = model.answer
    print(f"$ {command}", flush=True)
    with subprocess.Popen(command, shell=True, stdin=subprocess.DEVNULL) as run:
        try:
            until(lambda: model.has_paused.is_set() or run.poll() is not None, "the first games")
            confirm("the run is under way", run.poll() is None)
            meanwhile(model)
        finally:
            model.may_go_on.set()
    games = gptnt_ray.load(folder).games.collect()
    confirm("the run ended with status 0", run.returncode == 0)
    confirm(
        f"all {GAMES} games are finished and stored once, after {games['resumes'].sum()} resumes",
        games["status"].to_list() == ["finished"] * GAMES == ["finished" for _ in (folder / "games").iterdir()],
    )
    confirm("no game started over", not games["replays"].sum())


def inside(work: Path) -> None:
    sh(f"ip link set lo up; ip link add lan type bridge; ip addr add {LAUNCHER}/24 dev lan; ip link set lan up")
    sh(f"ssh-keygen -q -t ed25519 -N '' -f {work}/login")
    head, worker = Host("head", HEAD, work), Host("worker", WORKER, work)
    head.boot()
    worker.boot()
    provider = Provider((LAUNCHER, 8000), KEY)
    provider.url, provider.requests = f"http://{LAUNCHER}:8000", deque(maxlen=0)

    os.chdir(work / "checkout")
    text = Path("cluster.yaml").read_text()
    filled = {"192.0.2.10": HEAD, "192.0.2.11": WORKER, "ubuntu": "root", "~/.ssh/id_ed25519": f"{work}/login"}
    for blank, value in filled.items():
        text = text.replace(blank, value)
    Path("cluster.yaml").write_text(text)
    sh("ray up --yes --no-config-cache --disable-usage-stats cluster.yaml")
    until(lambda: worker.runs("raylet/raylet"), "the worker to join")

    (work / "project").mkdir()
    os.chdir(work / "project")
    write_player(provider, capabilities={"image_dimensions": {"width": 160, "height": 120}})
    write_manifest(only={"limit": GAMES}, rooms=8, players=[{"player": "mock", "count": 2}])
    os.chdir(work / "checkout")
    sh(f"ray rsync-up cluster.yaml {work}/project/ '~/project/'")
    run = "cd ~/project && gptnt-ray run batch.yaml"

    refused = sh(on_head(f"export RAY_AUTH_TOKEN=wrong; {run} --address auto"), check=False)
    confirm("a wrong token is refused", "wants its token" in refused.stdout + refused.stderr)
    too_big = sh(on_head(f"{run} --address {HEAD}:6379 serving.mock=big"), check=False)
    confirm("a GPU that is not there is named", "needs 1 GPUs at once (mock: 1 x 1), and 0 are" in too_big.stdout)

    def kill_the_worker(_: Model) -> None:
        kinds = ("ray::GameActor", "ray::PlayerActor")
        confirm("both nodes have both kinds of actor", all(h.runs(kind) for h in (head, worker) for kind in kinds))
        worker.cut_power()

    folder = head.home / "project/output/batch"
    play(provider, on_head(f"{run} --address auto"), kill_the_worker, folder)
    confirm("the lost node's games went on elsewhere", gptnt_ray.load(folder).games.collect()["resumes"].sum())

    def bring_the_worker_back(model: Model) -> None:
        worker.boot()
        until(lambda: worker.runs("ray::IDLE"), "the worker to join again, and to be checked by the run")
        time.sleep(5)
        model.may_go_on.set()
        until(lambda: worker.runs("ray::GameActor") or not head.runs("gptnt-ray run"), "a game on the worker")
        confirm("a node that joins in the middle of a run is used", worker.runs("ray::GameActor"))

    job = "cd ~/project && ray job submit --working-dir . -- gptnt-ray run batch.yaml"
    play(provider, on_head(job), bring_the_worker_back, head.home / "output/batch")

    sh("ray down --yes cluster.yaml")
    until(lambda: not any(host.runs("raylet/raylet") for host in (head, worker)), "Ray to end")
    confirm("`ray down` has ended Ray on both nodes", not head.runs("gcs_server"))


def outside() -> None:
    """Fetch the packages while there is a network, and go on in namespaces that end with this process."""
    with tempfile.TemporaryDirectory(dir="/var/tmp") as folder:
        work = Path(folder)
        tracked = subprocess.check_output(["git", "ls-files"], cwd=ROOT, text=True).splitlines()
        for name in tracked:
            (work / "checkout" / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, work / "checkout" / name)
        sh(f"{work}/checkout/scripts/setup --cluster")
        tools = f"{work}/checkout/.venv/bin"
        wanted = f"-r {ROOT}/lockfiles/requirements-cluster.txt -c {ROOT}/lockfiles/requirements-dev.txt"
        sh(f"{tools}/python -m pip wheel --quiet --wheel-dir {work}/wheels {wanted} hatchling editables uv")
        for name in ("home", "tmp"):
            (work / name).mkdir()
        environment = {"PATH": f"{tools}:{os.environ['PATH']}", "HOME": f"{work}/home", "RAY_TMPDIR": f"{work}/tmp"}
        isolated = ["unshare", "--net", "--pid", "--fork", "--kill-child", "--mount-proc"]
        command = [*isolated, sys.executable, "-m", "scripts.three_hosts", str(work)]
        sys.exit(subprocess.run(command, cwd=ROOT, env=os.environ | environment).returncode)


if __name__ == "__main__":
    inside(Path(sys.argv[1])) if sys.argv[1:] else outside()
