"""Test hosts for the trials of clusters. They are namespaces of this machine, and have no route out.

A trial's own process is on their network, as LAUNCHER. Each host has its own processes, home, /run and /tmp, and
cannot see this checkout. All see the trial's work folder, which has a copy of the checkout, set up for clusters.
"""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

import psutil

from mocks.projects import KEY, write_player
from mocks.provider import Provider

ROOT = Path(__file__).resolve().parents[1]
LAUNCHER, HEAD, WORKER = "10.99.0.1", "10.99.0.2", "10.99.0.3"
HOME = "/home/node"
KEY_VARIABLE = "MOCK_API_KEY"
_ADDRESSES = {"head": HEAD, "worker": WORKER}
_BOOT = """
set -e
read -r _  # until its network has been plugged in
ip link set lo up; ip addr add {address}/24 dev eth0; ip link set eth0 up
hostname {name}
mount -t tmpfs none /run
mount -t tmpfs none /home; mkdir {home}; mount --bind {files}/home {home}
for name in passwd hosts; do mount --bind {files}/$name /etc/$name; done
mount -t tmpfs none {root}; mount -t tmpfs none /tmp; mount -t tmpfs none /dev/shm
{services}
touch /run/booted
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
    """`services` is shell code that starts its daemons in the background. `files` are written under `self.files`."""

    def __init__(self, name: str, work: Path, services: str, files: dict[str, str] | None = None) -> None:
        self.name, self.services, self.files = name, services, work / name
        self.home = self.files / "home"
        usual = {
            "home/.bashrc": "",
            "passwd": f"root:x:0:0::{HOME}:/bin/bash\nsshd:x:100:65534::/run/sshd:/bin/false\n",
            "hosts": "127.0.0.1 localhost\n" + "".join(f"{address} {each}\n" for each, address in _ADDRESSES.items()),
        }
        for path, text in (usual | (files or {})).items():
            (self.files / path).parent.mkdir(parents=True, exist_ok=True)
            (self.files / path).write_text(text)

    def boot(self) -> None:
        places = {"address": _ADDRESSES[self.name], "files": self.files, "home": HOME, "root": ROOT}
        script = _BOOT.format(name=self.name, services=self.services, **places)
        command = ["unshare", "--net", "--uts", "--pid", "--fork", "--kill-child", "--mount-proc", "sh", "-c", script]
        with (self.files / "boot.log").open("a") as log:
            self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=log, stderr=log, cwd="/")
        until(psutil.Process(self.process.pid).children, "the host's namespaces")
        self.first_pid = psutil.Process(self.process.pid).children()[0].pid
        link = f"to{self.process.pid}"
        sh(f"ip link add {link} type veth peer name eth0 netns {self.process.pid}; ip link set {link} master lan up")
        assert self.process.stdin is not None
        self.process.stdin.write(b"\n")
        self.process.stdin.close()
        until(self.path("/run/booted").exists, f"{self.name} to boot")

    def cut_power(self) -> None:
        sh(f"ip link del to{self.process.pid}")  # first, so that no connection is closed politely
        self.process.kill()
        self.process.wait()

    def path(self, its_own: str) -> Path:
        """Give the path by which this process reaches a file of the host's."""
        return Path(f"/proc/{self.first_pid}/root{its_own}")

    def processes(self) -> list[psutil.Process]:
        return psutil.Process(self.process.pid).children(recursive=True)

    def command_lines(self) -> Iterator[str]:
        for process in self.processes():
            with suppress(psutil.Error):
                yield " ".join(process.cmdline())

    def kill(self, command: str) -> None:
        """Kill the one process whose command line begins so."""
        found = []
        for process in self.processes():
            with suppress(psutil.Error):
                found += [process] * " ".join(process.cmdline()).startswith(command)
        (only,) = found
        only.kill()

    def runs(self, title: str) -> bool:
        return any(title in line for line in self.command_lines())


def mock_provider() -> Provider:
    """Start a provider that the hosts can reach, and that wants KEY."""
    provider = Provider((LAUNCHER, 8000), KEY)
    provider.url = f"http://{LAUNCHER}:8000"
    return provider


def write_project(provider: Provider) -> None:
    """Write the player `mock` into the working directory, with its key in `.env`."""
    small = {"image_dimensions": {"width": 160, "height": 120}}
    write_player(provider, capabilities=small, model={"provider": {"api_key": f"${{oc.env:{KEY_VARIABLE}}}"}})
    Path(".env").write_text(f"{KEY_VARIABLE}={KEY}\n")


def run_trial(trial: Callable[[Path], None], prepare: Callable[[Path], None] = lambda work: None) -> None:
    """Call `prepare` while there is a network, and then `trial` in namespaces that end with this process.

    Both are given the work folder. The script calls itself with that folder, to get into the namespaces.
    """
    if sys.argv[1:]:
        sh(f"ip link set lo up; ip link add lan type bridge; ip addr add {LAUNCHER}/24 dev lan; ip link set lan up")
        trial(Path(sys.argv[1]))
        return
    with tempfile.TemporaryDirectory(dir="/var/tmp") as folder:
        work = Path(folder)
        for name in subprocess.check_output(["git", "ls-files"], cwd=ROOT, text=True).splitlines():
            (work / "checkout" / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, work / "checkout" / name)
        sh(f"{work}/checkout/scripts/setup --cluster")
        prepare(work)
        for name in ("home", "tmp"):
            (work / name).mkdir()
        environment = {name: value for name, value in os.environ.items() if not name.startswith("PYTHON")}
        environment |= {"PATH": f"{work}/checkout/.venv/bin:{os.environ['PATH']}", "HOME": f"{work}/home"}
        environment["RAY_TMPDIR"] = f"{work}/tmp"
        isolated = ["unshare", "--net", "--pid", "--fork", "--kill-child", "--mount-proc"]
        command = [*isolated, sys.executable, "-m", sys.modules["__main__"].__spec__.name, str(work)]
        sys.exit(subprocess.run(command, cwd=ROOT, env=environment).returncode)
