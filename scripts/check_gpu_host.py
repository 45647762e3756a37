"""Prove that `serving` works on this machine's GPUs, with real vLLM and a small model.

    scripts/check-gpu-host --command '~/vllm/bin/vllm serve'

It plays games on two replicas that share one GPU, and kills one of them in mid-game. With two GPUs it then plays on one
replica that spans both. It prints what held, and ends with status 0 only if nothing failed.

It needs Linux, NVIDIA GPUs with 24 GB each that nothing else is using, and 5 GB for the weights. To try the script
itself with no GPU, which proves nothing about one:

    scripts/check-gpu-host --logical-gpus 2 --games 8 --model slow --command "python3 $PWD/mocks/engine.py /tmp"
"""

import argparse
import json
import os
import re
import shlex
import shutil
import socket
import subprocess
import sys
import tempfile
import time
import urllib.error
import urllib.request
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NoReturn

import psutil
import yaml

import gptnt_ray
from gptnt_ray.cluster.serving.metrics import read_load

ROOT = Path(__file__).resolve().parents[1]
MARK = "GPTNT_CHECK_DEBUG_FOLDER"
"""`serving.env` sets it, so it tells this check's engines from every other process."""
NO_PROXY = urllib.request.build_opener(urllib.request.ProxyHandler({}))
PLAYER = {
    "player": "qwen3-5-27b",  # for its form of replies. `serving` gives it the small model's weights
    "name": "small",
    "capabilities": {"usage_limits": {"input_tokens_limit": 22_000}},
    "model_settings": {"max_tokens": 200},
}


def refuse(reason: str) -> NoReturn:
    print(f"Nothing was checked: {reason}", file=sys.stderr)
    sys.exit(2)


def memory_shares() -> dict[str, float]:
    """Give the used share of each visible GPU's memory, by the name that Ray gives the GPU."""
    query = ["nvidia-smi", "--query-gpu=index,uuid,memory.used,memory.total", "--format=csv,noheader,nounits"]
    try:
        lines = subprocess.run(query, capture_output=True, text=True, check=True).stdout.splitlines()
        rows = [line.split(", ") for line in lines]
        shares = {name: int(used) / int(total) for *names, used, total in rows for name in names}
    except (OSError, ValueError, subprocess.CalledProcessError):
        return {}
    visible = os.environ.get("CUDA_VISIBLE_DEVICES", ",".join(row[0] for row in rows))
    return {name: shares[name] for name in visible.split(",") if name in shares}


class Report:
    def __init__(self, has_gpus: bool) -> None:
        self.has_gpus, self.lines = has_gpus, list[str]()

    def claim(self, text: str, holds: object) -> None:
        """`holds` is None for what could not be tried."""
        self.lines.append(f"{'not tried' if holds is None else 'held' if holds else 'FAILED':<10} {text}")
        print(self.lines[-1], flush=True)

    def claim_memory(self, text: str, devices: list[str], least: float, most: float) -> None:
        if not self.has_gpus:
            return self.claim(text, None)
        used = [memory_shares().get(device, -1) for device in devices]
        return self.claim(
            f"{text} ({', '.join(f'{each:.0%}' for each in used)} used)", all(least <= each <= most for each in used)
        )

    @property
    def has_failed(self) -> bool:
        return any(line.startswith("FAILED") for line in self.lines)


class Replica:
    """An engine's API process, as the system shows it."""

    def __init__(self, process: psutil.Process, port: int) -> None:
        self.process, self.port = process, port
        self.devices = process.environ().get("CUDA_VISIBLE_DEVICES", "").split(",")
        self.family = [process, *process.children(recursive=True)]

    def get(self, path: str) -> tuple[int, str]:
        try:
            with NO_PROXY.open(f"http://127.0.0.1:{self.port}{path}", timeout=10) as reply:
                return reply.status, reply.read().decode()
        except urllib.error.HTTPError as refusal:
            return refusal.code, ""
        except OSError:
            return 0, ""

    @property
    def is_in_mid_game(self) -> bool:
        load = read_load(self.get("/metrics")[1])
        return bool(load and load.running and load.prompt_tokens)

    @property
    def open_addresses(self) -> list[str]:
        sockets = (each for process in self.family for each in listening(process))
        return [f"{ip}:{port}" for ip, port in sockets if not re.match(r"(::ffff:)?127\.|::1$", ip)]


def listening(process: psutil.Process) -> list[tuple[str, int]]:
    with suppress(psutil.Error):
        return [each.laddr for each in process.net_connections("tcp") if each.status == psutil.CONN_LISTEN]
    return []


def is_alive(process: psutil.Process) -> bool:
    with suppress(psutil.Error):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


class Run:
    """`gptnt-ray run`, in a folder of its own."""

    def __init__(self, folder: Path, games: int, process: subprocess.Popen[bytes]) -> None:
        self.folder, self.games, self.process = folder, games, process

    def engine_processes(self) -> Iterator[psutil.Process]:
        for process in psutil.process_iter():
            with suppress(psutil.Error):
                if process.environ().get(MARK) == str(self.folder):
                    yield process

    def replicas(self) -> list[Replica]:
        """List those that are up."""
        found = {}
        for process in self.engine_processes():
            with suppress(psutil.Error, ValueError):
                words = process.cmdline()
                port = int(words[words.index("--port") + 1])
                if any(port == own for _, own in listening(process)):
                    found.setdefault(port, Replica(process, port))
        return [replica for replica in found.values() if replica.get("/health")[0] == 200]

    def until(self, condition: Callable[[], Any]) -> Any:
        """Give the condition's first true value, or None if the run ends before there is one."""
        while self.process.poll() is None:
            if found := condition():
                return found
            time.sleep(0.2)
        return None

    @property
    def has_replies(self) -> bool:
        with suppress(FileNotFoundError):  # a game has just finished
            return any(b'{"answer"' in path.read_bytes() for path in self.folder.glob("run/unfinished/*.jsonl"))
        return False

    def check_end(self, report: Report, devices: list[str], *, must_move: bool = False) -> None:
        status, log = self.process.wait(), (self.folder / "run.log").read_text()
        report.claim(f"the run ends with status 0 (its log is {self.folder / 'run.log'})", status == 0)
        if status:
            print(log[-3000:])
            return
        games = gptnt_ray.load(self.folder / "run").games.collect()
        is_whole = games["status"].to_list() == ["finished"] * self.games and not games["replays"].sum()
        report.claim(f"all {self.games} games finish past a dead http_proxy, and none starts over", is_whole)
        if must_move:
            report.claim(
                f"its games move to the other replica ({games['resumes'].sum()} moves)", games["resumes"].sum()
            )
        figures = re.findall(r"small, replica \d+, over the run: .*", log)
        has_hits = any(re.search(r" [1-9]\d*% prefix-cache hits", each) for each in figures)
        report.claim("the metrics are read, and the prefix cache is hit", has_hits)
        print(*(f"{'':<10} {each}" for each in figures), sep="\n")
        report.claim("no engine outlives the run", not any(map(is_alive, self.engine_processes())))
        report.claim_memory("the memory is given back", devices, 0, 0.1)


@contextmanager
def running(folder: Path, options: argparse.Namespace, games: int, **serving: object) -> Iterator[Run]:
    folder.mkdir()
    # The run has a proxy that refuses every connection, and the engine the real one, for its download.
    env = {MARK: str(folder), "http_proxy": os.environ.get("http_proxy")}
    served = {"model": options.model, "command": options.command, "args": {"max-model-len": 24_576}, "env": env}
    manifest = {
        "suites": ["single-self-sync"],
        "only": {"modules": ["Wires"], "seeds": [234]},
        "attempts_per_mission": games,
        "rooms": 4,
        "players": [PLAYER],
        "serving": {"small": served | serving},
    }
    (folder / "check.yaml").write_text(yaml.safe_dump(manifest))
    with socket.socket() as deaf, (folder / "run.log").open("wb") as log:
        deaf.bind(("127.0.0.1", 0))
        variables = {name: value for name, value in os.environ.items() if name.lower() != "no_proxy"}
        variables |= {"http_proxy": f"http://127.0.0.1:{deaf.getsockname()[1]}", "PYTHONPATH": str(ROOT)}
        if options.logical_gpus:
            variables["RAY_OVERRIDE_RESOURCES"] = json.dumps({"GPU": options.logical_gpus})
        command = [sys.executable, "-m", "gptnt_ray", "run", "check.yaml", "--output", "run"]
        with subprocess.Popen(command, cwd=folder, env=variables, stdout=log, stderr=log) as process:
            try:
                yield Run(folder, games, process)
            finally:
                process.terminate()


def check_sockets(report: Report, replicas: list[Replica]) -> None:
    exposed = [address for replica in replicas for address in replica.open_addresses]
    report.claim(" ".join(["every socket of theirs is on loopback", *exposed]), not exposed)
    report.claim("/v1/models refuses a call with no key", all(each.get("/v1/models")[0] == 401 for each in replicas))


def check_shares(report: Report, run: Run) -> None:
    replicas = run.until(lambda: len(found := run.replicas()) == 2 and found) or []
    devices = sorted({device for replica in replicas for device in replica.devices})
    report.claim("two replicas are up on one GPU", len(devices) == 1)
    victim = None
    if replicas:
        check_sockets(report, replicas)
        report.claim_memory("together they take about nine tenths of its memory", devices, 0.6, 0.99)
        victim = run.until(lambda: run.has_replies and next((each for each in replicas if each.is_in_mid_game), None))
        report.claim("one is killed in mid-game", victim is not None)
    if victim:
        victim.process.kill()
        ended = run.until(lambda: not any(map(is_alive, victim.family)))
        report.claim("its children end with it", bool(ended))
        is_back = run.until(lambda: len(run.replicas()) == 2)
        has_given_up = "A replica of small failed" in (run.folder / "run.log").read_text()
        too_late = "" if is_back or has_given_up else " (the games ended first: give more --games)"
        report.claim(f"it starts again beside the other{too_late}", None if too_late else bool(is_back))
    run.check_end(report, devices, must_move=victim is not None)


def check_tensor_parallelism(report: Report, run: Run) -> None:
    replicas = run.until(run.replicas) or []
    devices = replicas[0].devices if replicas else []
    report.claim("one replica is up on two GPUs", len(set(devices)) == 2)
    if replicas:
        check_sockets(report, replicas)
        report.claim_memory("it uses the memory of both", devices, 0.1, 1)
    run.check_end(report, devices)


def read_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--command", default="vllm serve", help="the engine's command, as in `serving`")
    parser.add_argument("--model", default="Qwen/Qwen3-VL-2B-Instruct", help="a small model that sees pictures")
    parser.add_argument("--games", type=int, default=24, help="on the shared GPU, enough to outlast a restart")
    parser.add_argument("--logical-gpus", type=int, default=0, metavar="N", help="pretend that there are N GPUs")
    options = parser.parse_args()
    if options.games < 4 or options.logical_gpus < 0:
        parser.error("--games must be at least 4, and --logical-gpus at least 0.")
    return options


def main() -> None:
    options = read_options()
    used = {} if options.logical_gpus else memory_shares()
    if not (gpus := options.logical_gpus or len(used)):
        refuse("nvidia-smi is missing, or shows no GPU that CUDA_VISIBLE_DEVICES allows.")
    if busy := [name for name, share in used.items() if share > 0.1]:
        refuse(f"GPU {busy[0]} is in use. Name the idle ones in CUDA_VISIBLE_DEVICES.")
    program, *arguments = shlex.split(options.command) or ["vllm"]
    if (found := shutil.which(os.path.expanduser(program))) is None:  # noqa: PTH111 (Path would drop a leading ./)
        install = "python3 -m venv ~/vllm && ~/vllm/bin/pip install vllm"
        refuse(f"{program} is not installed. Run `{install}`, and give --command '~/vllm/bin/vllm serve'.")
    options.command = [str(Path(found).absolute()), *arguments]
    options.model = str(Path(options.model).absolute()) if Path(options.model).is_dir() else options.model

    work, report = Path(tempfile.mkdtemp(prefix="gptnt-ray-gpu-")), Report(has_gpus=bool(used))
    print(f"Two shares of one GPU. A first start downloads and compiles: see {work}/shares/run.log.", flush=True)
    with running(work / "shares", options, options.games, replicas=2, gpus=0.5) as run:
        check_shares(report, run)
    print("\nTensor parallelism.", flush=True)
    if gpus < 2:
        report.claim("one replica is up on two GPUs (there is only one)", None)
    else:
        with running(work / "parallel", options, 4, gpus=2) as run:
            check_tensor_parallelism(report, run)

    untried = sum(line.startswith("not tried") for line in report.lines)
    print(f"\n{'Something FAILED' if report.has_failed else 'All that was tried held'}. Not tried: {untried}.")
    if not report.has_gpus:
        print("NO GPU WAS PROVED: these GPUs were only numbers given to Ray.")
    sys.exit(report.has_failed)


if __name__ == "__main__":
    main()
