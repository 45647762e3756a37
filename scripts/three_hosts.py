"""Try cluster.yaml for real, on three hosts that are namespaces of this machine and have no route out.

    sudo .venv/bin/python -m scripts.three_hosts

It needs Linux, root, sshd, ssh, rsync, iproute2 and MinIO. This process is the launcher, the mock model and the store.
Each step is a method of `Trial`, and `main` lists them.
"""

import io
import json
import os
import shlex
import socket
import subprocess
import sys
import threading
import time
import zipfile
from collections import deque
from collections.abc import Callable
from pathlib import Path

import gptnt_ray
from gptnt_ray.results.folder import RunFolder
from gptnt_ray.results.storage.remote import locate
from mocks.models import fixed_reply
from mocks.object_store import BUCKET, ObjectStore
from mocks.projects import KEY, WIRES_234, write, write_manifest
from mocks.provider import Request
from scripts.hosts import (
    HEAD,
    KEY_VARIABLE,
    LAUNCHER,
    ROOT,
    WORKER,
    Host,
    confirm,
    mock_provider,
    run_trial,
    sh,
    until,
    write_project,
)

GAMES = 40
RUN = "gptnt-ray run batch.yaml"
IN_THE_STORE = f"s3://{BUCKET}/batch"
KEYS_FILE = "~/.gptnt-ray/keys.env"
WITHOUT_KEYS = """--runtime-env-json '{"excludes": [".env*", "*.env"]}'"""
_SSHD = "mkdir /run/sshd; /usr/sbin/sshd -D -e -f /dev/null -h {key} -o StrictModes=no &"


class Model:
    """It stops answering after so many games, until it is told to go on."""

    def __init__(self, games_before_the_pause: int) -> None:
        self.has_paused, self.may_go_on = threading.Event(), threading.Event()
        self._reflections_left = 2 * games_before_the_pause
        self.answered: list[int] = []
        """The turn of each request that came before the pause."""

    def answer(self, request: Request) -> object:
        self._reflections_left -= request.is_reflection
        if self._reflections_left <= 0:
            self.has_paused.set()
            self.may_go_on.wait()
        else:
            self.answered.append(request.turn)
        return fixed_reply(request)


def on_head(command: str) -> str:
    return f"ray exec cluster.yaml {shlex.quote(command)}"


def ssh_host(name: str, work: Path, disks: Path) -> Host:
    python, wheels = Path(sys.base_prefix, "bin"), work / "wheels"
    files = {
        "home/.ssh/authorized_keys": (work / "login.pub").read_text(),
        "home/.bash_profile": f"export PATH={python}:/usr/bin:/bin PIP_NO_INDEX=1 PIP_FIND_LINKS={wheels}\n"
        f"export UV_NO_INDEX=1 UV_OFFLINE=1 UV_FIND_LINKS={wheels}\n",
    }
    host = Host(name, disks, _SSHD.format(key=disks / name / "key"), files)
    sh(f"ssh-keygen -q -t ed25519 -N '' -f {host.files}/key")
    host.boot()
    return host


def has_the_key(path: Path) -> bool:
    try:
        content = path.read_bytes() if path.is_file() else b""
    except FileNotFoundError:  # Ray is still at work
        return False
    if path.suffix == ".zip":
        archive = zipfile.ZipFile(io.BytesIO(content))
        content = b"".join(map(archive.read, archive.namelist()))
    return KEY.encode() in content


def is_open(address: str, port: int) -> bool:
    with socket.socket() as probe:
        return not probe.connect_ex((address, port))


class Trial:
    """The working directory is the launcher's checkout, and the user's project is `self.project`."""

    def __init__(self, work: Path) -> None:
        self.work, self.project = work, work / "project"
        sh(f"ssh-keygen -q -t ed25519 -N '' -f {work}/login")
        self.provider = mock_provider()
        self.provider.requests = deque(maxlen=0)
        self.project.mkdir()
        os.chdir(self.project)
        write_project(self.provider)
        write_manifest(only={"limit": GAMES}, rooms=8, players=[{"player": "mock", "count": 2}])
        os.chdir(work / "checkout")

    def play(self, command: str, meanwhile: Callable[[Model], None], folder: Path) -> None:
        """Run a command that plays the manifest, and call `meanwhile` when a quarter of it is done."""
        model = Model(games_before_the_pause=GAMES // 4)
        self.provider.answer = model.answer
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

    def job(self, command: str, options: str = WITHOUT_KEYS) -> str:
        """Give the command that submits a job from the launcher, once `open_the_job_server` has been called."""
        return f"ray job submit --address http://127.0.0.1:8265 --working-dir {self.project} {options} -- {command}"

    def places_with_the_key(self) -> list[str]:
        """Search the nodes' temporary folders, which hold Ray's, their command lines, and the dashboard's jobs."""
        files = (path for host in self.hosts for top in ("/tmp", "/dev/shm") for path in host.path(top).rglob("*"))
        found = [str(path) for path in files if has_the_key(path)]
        found += [f"a command line on {host.name}" for host in self.hosts if host.runs(KEY)]
        return found + ["the list of jobs"] * (KEY in sh("ray job list --address http://127.0.0.1:8265").stdout)

    def up(self, name: str, gpus: int) -> None:
        """Start a cluster on two new hosts, with so many logical GPUs on each."""
        self.head, self.worker = (ssh_host(each, self.work, self.work / name) for each in ("head", "worker"))
        self.hosts = self.head, self.worker
        text = (ROOT / "cluster.yaml").read_text()
        filled = {"192.0.2.10": HEAD, "192.0.2.11": WORKER, "ubuntu": "root", "~/.ssh/id_ed25519": f"{self.work}/login"}
        filled |= {"cluster_name: gptnt": f"cluster_name: {name}", "ray start": f"ray start --num-gpus={gpus}"}
        for blank, value in filled.items():
            text = text.replace(blank, value)
        Path("cluster.yaml").write_text(text)
        sh("ray up --yes --no-config-cache --disable-usage-stats cluster.yaml")
        until(lambda: self.worker.runs("raylet/raylet"), "the worker to join")
        sh(f"ray rsync-up cluster.yaml {self.project}/ '~/project/'")

    def refusals(self) -> None:
        refused = sh(on_head(f"export RAY_AUTH_TOKEN=wrong; cd ~/project && {RUN} --address auto"), check=False)
        confirm("a wrong token is refused", "wants its token" in refused.stdout + refused.stderr)
        too_big = sh(on_head(f"cd ~/project && {RUN} --address {HEAD}:6379 serving.mock=big"), check=False)
        confirm("a GPU that is not there is named", "needs 1 GPUs at once (mock: 1 x 1), and 0 are" in too_big.stdout)

    def run_that_loses_a_node(self) -> None:
        def kill_the_worker(_: Model) -> None:
            kinds = ("ray::GameActor", "ray::PlayerActor")
            confirm("both nodes have both kinds of actor", all(h.runs(kind) for h in self.hosts for kind in kinds))
            self.worker.cut_power()

        folder = self.head.home / "project/output/batch"
        self.play(on_head(f"cd ~/project && {RUN} --address auto"), kill_the_worker, folder)
        confirm("the lost node's games went on elsewhere", gptnt_ray.load(folder).games.collect()["resumes"].sum())

    def open_the_job_server(self) -> None:
        subprocess.Popen(["ray", "dashboard", "cluster.yaml"], stdin=subprocess.PIPE, stdout=subprocess.DEVNULL)
        until(lambda: not sh("ray job list --address http://127.0.0.1:8265", check=False).returncode, "the tunnel")

    def keys_for_jobs(self) -> None:
        said = sh(self.job(RUN), check=False).stdout
        confirm("a job with no key names the file for it", f"Put {KEY_VARIABLE}=... in {KEYS_FILE}" in said)
        sh(f"ray rsync-up cluster.yaml {self.project}/.env '{KEYS_FILE}'")
        confirm("only its owner can reach that file", (self.head.home / ".gptnt-ray").stat().st_mode & 0o777 == 0o700)

    def job_that_gains_a_node(self) -> None:
        head, worker = self.hosts

        def bring_the_worker_back(model: Model) -> None:
            worker.boot()
            until(lambda: worker.runs("ray::IDLE"), "the worker to join again, and to be checked by the run")
            time.sleep(5)
            confirm("the key is nowhere in Ray during the job", not self.places_with_the_key())
            model.may_go_on.set()
            until(lambda: worker.runs("ray::GameActor") or not head.runs("gptnt-ray run"), "a game on the worker")
            confirm("a node that joins in the middle of a run is used", worker.runs("ray::GameActor"))

        self.play(self.job(RUN), bring_the_worker_back, head.home / "output/batch")
        confirm("the key is nowhere in Ray after the job", not self.places_with_the_key())

    def uploaded_keys(self) -> None:
        """This leaks the key on purpose, so it comes after each step that looks for it."""
        said = sh(self.job(RUN, options=""), check=False).stdout
        confirm("a job that uploads its .env is refused", ".env was uploaded with this job" in said)
        # Ray deletes a job's copy when the job ends, so the search needs one that is still running.
        sh(self.job("sleep 900", options="--no-wait"))
        until(self.places_with_the_key, "the search to find an uploaded key")
        confirm("the same search finds a key that was uploaded", self.places_with_the_key())

    def cluster_that_vanishes(self) -> None:
        self.store = ObjectStore(self.work / "store", LAUNCHER)
        os.environ.update(self.store.variables)
        with (self.project / ".env").open("a") as keys:
            keys.writelines(f"{name}={value}\n" for name, value in self.store.variables.items())
        sh(f"ray rsync-up cluster.yaml {self.project}/.env '{KEYS_FILE}'")
        self.first_half = model = Model(games_before_the_pause=GAMES // 2)
        self.provider.answer = model.answer
        sh(self.job(f"{RUN} --output {IN_THE_STORE}", options=f"--no-wait {WITHOUT_KEYS}"))
        until(model.has_paused.is_set, "half of the games")
        until(lambda: self.stored_steps() == len(model.answered), "every reply to reach the store")
        for host in self.hosts:
            host.cut_power()
        model.may_go_on.set()
        statuses = gptnt_ray.load(IN_THE_STORE).games.collect()["status"]
        done, begun = (statuses == "finished").sum(), (statuses != "finished").sum()
        confirm(f"the cluster is gone, with {done} games finished and {begun} in mid-game", done and begun)

    def stored_steps(self) -> int:
        """Count the replies in the store. The table of steps would leave out those of unfinished games."""
        folder = RunFolder(locate(IN_THE_STORE))
        finished = folder.files(finished=True)
        journals = [path for game_id, path in folder.files(finished=False).items() if game_id not in finished]
        steps = sum(len(play.steps) for game in folder.read(finished.values()) for play in game.plays)
        return steps + sum(path.read_bytes().count(b'\n{"answer":') for path in journals)

    def run_that_goes_on_from_the_store(self) -> None:
        self.provider.answer = (model := Model(games_before_the_pause=2 * GAMES)).answer
        sh(on_head(f"cd ~/project && {RUN} --address auto --output {IN_THE_STORE}"))
        games = gptnt_ray.load(IN_THE_STORE).games.collect()
        confirm(f"a new cluster has finished all {GAMES} games", games["status"].to_list() == ["finished"] * GAMES)
        resumes = games["resumes"].sum()
        confirm(f"{resumes} went on in mid-game, and none started over", resumes and not games["replays"].sum())
        replies = len(self.first_half.answered) + len(model.answered)
        confirm(f"each of the {replies} replies is stored once", self.stored_steps() == replies)

    def run_that_loses_a_replica(self) -> None:
        engine = [f"{self.work}/checkout/.venv/bin/python", f"{self.work}/checkout/mocks/engine.py", str(self.work)]
        manifest = {"suites": ["single-self-sync@1"], "players": ["mock"], "only": WIRES_234, "rooms": 8}
        manifest |= {"attempts_per_mission": 2 * GAMES}
        manifest |= {"serving": {"mock": {"model": "slow", "command": engine, "replicas": 2}}}
        write(self.head.home / "project/served.yaml", manifest)
        log = write(self.work / "events.jsonl", "")

        def events(holding: str) -> list[dict]:
            return [each for each in map(json.loads, log.read_text().split("\n")[:-1]) if holding in each]

        def has_both_replicas_at_work() -> bool:
            return len(events("engine")) == 2 and len(events("asked")) > GAMES * 2

        command = on_head("cd ~/project && gptnt-ray run served.yaml --address auto")
        with subprocess.Popen(command, shell=True, stdin=subprocess.DEVNULL) as run:
            until(lambda: has_both_replicas_at_work() or run.poll() is not None, "games on both replicas")
            ports = [int(start["flags"]["--port"]) for start in events("engine")]
            reached = [port for port in (22, *ports) if is_open(HEAD, port) or is_open(WORKER, port)]
            confirm("SSH can be reached from the network, and no replica can", ports and reached == [22])
            self.worker.kill(" ".join(engine))
        games = gptnt_ray.load(self.head.home / "project/output/served").games.collect()
        is_won = games["outcome"].to_list() == ["solved"] * 2 * GAMES
        confirm("the run ended with status 0, and every game is won", run.returncode == 0 and is_won)
        resumes = games["resumes"].sum()
        confirm(f"{resumes} games moved, and none started over", resumes and not games["replays"].sum())
        confirm("the killed replica was started again", len(events("engine")) == 3)

    def down(self) -> None:
        sh("ray down --yes cluster.yaml")
        until(lambda: not any(host.runs("raylet/raylet") for host in self.hosts), "Ray to end")
        confirm("`ray down` has ended Ray on both nodes", not self.head.runs("gcs_server"))


def fetch_wheels(work: Path) -> None:
    wanted = f"-r {ROOT}/lockfiles/requirements-cluster.txt -c {ROOT}/lockfiles/requirements-dev.txt"
    pip = f"{work}/checkout/.venv/bin/python -m pip"
    sh(f"{pip} wheel --quiet --wheel-dir {work}/wheels {wanted} hatchling editables uv")


def main(work: Path) -> None:
    os.environ["PATH"] += f":{ROOT}/.tools/bin"  # where .ci/run installs MinIO
    trial = Trial(work)
    trial.up("first", gpus=0)
    trial.refusals()
    trial.run_that_loses_a_node()
    trial.open_the_job_server()
    trial.keys_for_jobs()
    trial.job_that_gains_a_node()
    trial.uploaded_keys()
    trial.cluster_that_vanishes()
    trial.up("second", gpus=1)
    trial.run_that_goes_on_from_the_store()
    trial.run_that_loses_a_replica()
    trial.down()


if __name__ == "__main__":
    run_trial(main, prepare=fetch_wheels)
