"""Try examples/clusters/slurm.sh for real, on two hosts that are namespaces of this machine and have no route out.

    sudo .venv/bin/python -m scripts.slurm_hosts

It needs Linux, root, iproute2, and Debian's slurm-wlm and munge, whose own daemons and settings it does not use.
This process is the user and the mock model. Slurm is told that each host has 16 CPUs and 4 GPUs.
"""

import itertools
import json
import os
import re
import signal
import subprocess
import threading
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

import psutil

import gptnt_ray
from mocks.projects import KEY, write_manifest
from mocks.provider import WAIT, Request, Text, say, tagged
from scripts.hosts import Host, confirm, mock_provider, run_trial, sh, until, write_project

GAMES, ROOMS = 8, 4
LATE_S = 12
"""How long after the run begins to stop its calls in flight are answered."""
TMPDIR = "/tmp/scratch/" + "slurm-job-".ljust(55, "0")
_SETTINGS = """
ClusterName=trial
SlurmctldHost=head
SlurmUser=root
AuthInfo=cred_expire=10
StateSaveLocation=/run/state
SlurmdSpoolDir=/run/spool
SlurmctldPidFile=/run/slurmctld.pid
SlurmdPidFile=/run/slurmd.pid
ProctrackType=proctrack/linuxproc
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU_Memory
SlurmdParameters=config_overrides
GresTypes=gpu
MinJobAge=3600
PreemptType=preempt/partition_prio
PreemptMode=REQUEUE
NodeName=head,worker CPUs=16 RealMemory=200000 Gres=gpu:4
PartitionName=usual Nodes=ALL Default=YES PriorityTier=1
PartitionName=urgent Nodes=ALL PriorityTier=2
"""
_SERVICES = """
mkdir -p /run/munge /run/state /run/spool {tmpdir}
for number in 0 1 2 3; do mknod /run/gpu$number c 1 3; done
munged --force --key-file={work}/munge.key --log-file=/run/munge/log --seed-file=/run/munge/seed
if [ $(hostname) = head ]; then slurmctld -D & fi
slurmd -D &
"""


class Model:
    """Numbers its replies, and keeps each Defuser's third turn waiting until it `may_answer`."""

    def __init__(self) -> None:
        self.numbers, self.replies, self.waiting = itertools.count(), [], []
        self.may_answer = threading.Event()

    def answer(self, request: Request) -> Text:
        reply = f"Reply {next(self.numbers)}."
        self.replies.append(reply)
        if not request.is_expert and request.turn >= 2 and not self.may_answer.is_set():
            self.waiting.append(reply)
            self.may_answer.wait()
        return Text(tagged(say(reply) if request.is_expert or request.is_reflection else WAIT).replace("I have", reply))


class Job:
    """One `sbatch` of the script. `job[FIELD]` is what `scontrol` says of it."""

    def __init__(self, trial: "Trial", options: str, name: str, overrides: str = "", variables: str = "") -> None:
        self.trial, self.folder = trial, Path("output", name)
        script = trial.work / "checkout/examples/clusters/slurm.sh"
        command = f"sbatch --cpus-per-task=3 {options} {script} batch.yaml --output {self.folder} {overrides}"
        self.id = sh(trial.on_head(f"TMPDIR={TMPDIR} {variables} {command}")).stdout.split()[-1]
        trial.jobs.append(self)

    def __getitem__(self, field: str) -> str:
        shown = subprocess.check_output(self.trial.on_head(f"scontrol show job {self.id}"), shell=True, text=True)
        return re.search(rf"\b{field}=(\S*)", shown)[1]

    @property
    def log(self) -> str:
        path = Path(f"slurm-{self.id}.out")
        return path.read_text() if path.exists() else ""

    def is_over(self) -> bool:
        return self["JobState"] not in ("PENDING", "RUNNING", "COMPLETING")

    def outcome(self) -> tuple[str, str, str]:
        until(self.is_over, "the job to end")
        print(found := (self["JobState"], self["ExitCode"], self["Restarts"]))
        return found

    def set_minutes(self, minutes: int) -> None:
        sh(self.trial.on_head(f"scontrol update JobId={self.id} TimeLimit={minutes}"))

    def processes(self) -> list[psutil.Process]:
        found = []
        for process in (each for host in self.trial.hosts for each in host.processes()):
            with suppress(psutil.Error):
                found += [process] if process.environ().get("SLURM_JOB_ID") == self.id else []
        return found

    def has_kept(self, replies: list[str]) -> bool:
        journals = b"".join(path.read_bytes() for path in self.folder.glob("unfinished/*") if path.is_file())
        return all(reply.encode() in journals for reply in replies)


class Trial:
    def __init__(self, work: Path) -> None:
        self.work, self.jobs = work, []
        (work / "slurm.conf").write_text(_SETTINGS)
        (work / "gres.conf").write_text("Name=gpu File=/run/gpu[0-3]\n")
        os.environ["SLURM_CONF"] = str(work / "slurm.conf")
        sh(f"mungekey --create --keyfile={work}/munge.key")
        self.hosts = [Host(name, work, _SERVICES.format(work=work, tmpdir=TMPDIR)) for name in ("head", "worker")]
        for host in self.hosts:
            host.boot()
        self.provider = mock_provider()
        (work / "project").mkdir()
        os.chdir(work / "project")
        write_project(self.provider)
        write_manifest(
            only={"modules": ["Wires"], "limit": GAMES}, rooms=ROOMS, players=[{"player": "mock", "count": 2}]
        )

    def on_head(self, command: str) -> str:
        return f"nsenter --target {self.hosts[0].first_pid} --all env --chdir={self.work}/project {command}"

    def new_model(self) -> Model:
        model = Model()
        self.provider.answer = model.answer
        self.provider.requests.clear()
        return model

    def wait_for_mid_game(self, model: Model, *jobs: Job) -> None:
        until(lambda: len(model.waiting) == ROOMS * len(jobs) or any(job.is_over() for job in jobs), "the games")
        confirm("every room has a call in flight, in the middle of its game", len(model.waiting) == ROOMS * len(jobs))

    def answer_late(self, model: Model, *jobs: Job) -> None:
        starts = {job: job.log.count("Ray is ready") for job in jobs}
        until(lambda: all(job.log.count("Stopping.") == starts[job] or job.is_over() for job in jobs), "the stop")
        time.sleep(LATE_S)
        confirm("both nodes' players still wait for their calls", all(h.runs("ray::PlayerActor") for h in self.hosts))
        model.may_answer.set()

    def confirm_no_turn_was_asked_twice(self, model: Model, job: Job, pauses: int) -> None:
        run = gptnt_ray.load(job.folder)
        games, steps = run.games.collect(), run.steps.collect()
        confirm(f"all {GAMES} games are finished", games["status"].to_list() == ["finished"] * GAMES)
        confirm(f"games went on {ROOMS * pauses} times", games["resumes"].sum() == ROOMS * pauses)
        confirm("no game started over", not games["replays"].sum())
        stored = Counter(re.search(r"Reply \d+\.", text)[0] for text in steps["raw_output"])
        confirm(f"each of the {len(model.replies)} requests is one stored turn", stored == Counter(model.replies))

    def time_limit(self) -> None:
        model = self.new_model()
        job = Job(self, "--nodes=2 --gpus-per-node=1", "limit")
        self.wait_for_mid_game(model, job)
        confirm("Ray has what was allocated, and no more", "Nodes: 2. CPUs: 6. GPUs: 2." in job.log)
        kinds = ("ray::GameActor", "ray::PlayerActor")
        confirm("both nodes have both kinds of actor", all(host.runs(kind) for host in self.hosts for kind in kinds))
        environments = [process.environ() for process in job.processes()]
        confirm(f"TMPDIR has {len(TMPDIR)} characters", any(each.get("TMPDIR") == TMPDIR for each in environments))
        [token] = {each["RAY_AUTH_TOKEN"] for each in environments if "RAY_AUTH_TOKEN" in each}
        confirm("no command line has the token or the key", not any(h.runs(token) or h.runs(KEY) for h in self.hosts))

        job.set_minutes(3)  # only now, so that a slow machine cannot meet the limit before its games
        self.answer_late(model, job)
        until(lambda: job["JobState"] == "PENDING" or job.is_over(), "the requeue")
        before = len(self.provider.requests)
        confirm("the job is requeued", job["Restarts"] == "1")
        job.set_minutes(60)
        statuses = Counter(gptnt_ray.load(job.folder).games.collect()["status"])
        confirm(f"{ROOMS} games are unfinished, and none is finished", statuses == {"unfinished": ROOMS})
        confirm(f"the calls that were answered {LATE_S} s after the stop are kept", job.has_kept(model.waiting))

        confirm("it is completed, after one requeue", job.outcome() == ("COMPLETED", "0:0", "1"))
        first_turns = [request.turn for request in list(self.provider.requests)[before:] if not request.turn]
        confirm("only the games that had not begun were asked for first turns", len(first_turns) == 2 * (GAMES - ROOMS))
        self.confirm_no_turn_was_asked_twice(model, job, pauses=1)
        confirm("the log has both starts", "start 1 of" in job.log and "start 2 of" in job.log)

    def preemption(self) -> None:
        model = self.new_model()
        job = Job(self, "--nodes=2", "preempted")
        self.wait_for_mid_game(model, job)
        sh(self.on_head("sbatch --partition=urgent --nodes=2 --exclusive --output=/dev/null --wrap=true"))
        until(lambda: "Stopping." in job.log or job.is_over(), "the preemption")
        for process in job.processes():  # as Slurm does where it tracks processes by cgroup
            with suppress(psutil.Error):
                process.send_signal(signal.SIGTERM)
        self.answer_late(model, job)
        confirm("a preempted job is completed, after one requeue", job.outcome() == ("COMPLETED", "0:0", "1"))
        self.confirm_no_turn_was_asked_twice(model, job, pauses=1)

    def two_jobs_on_the_same_nodes(self) -> None:
        model = self.new_model()
        cancelled = Job(self, "--nodes=2", "cancelled")
        last = Job(self, "--nodes=2", "last", variables="GPTNT_REQUEUES=0")
        self.wait_for_mid_game(model, cancelled, last)
        confirm("GPUs that were not asked for are not used", "Nodes: 2. CPUs: 6. GPUs: 0." in last.log)
        confirm("Slurm may not requeue a job on its last start", last["Requeue"] == "0")
        sockets = "".join(sh(f"nsenter --target {host.first_pid} --all ss -Htln").stdout for host in self.hosts)
        confirm("neither has one of Ray's usual ports", not re.search(r":(6379|8265|1000\d|52365) ", sockets))
        last.set_minutes(3)
        until(lambda: "Stopping." in last.log or last.is_over(), "the warning")
        sh(self.on_head(f"scancel {cancelled.id}"))
        self.answer_late(model, cancelled, last)
        confirm("a job with no requeue left ends with the run's 130", last.outcome() == ("FAILED", "130:0", "0"))
        confirm("a cancelled job is not requeued", cancelled.outcome()[::2] == ("CANCELLED", "0"))
        kept = [reply for reply in model.waiting if cancelled.has_kept([reply]) or last.has_kept([reply])]
        confirm("both kept their calls in flight", len(kept) == 2 * ROOMS)

    def served_model(self) -> None:
        holder = sh(self.on_head("sbatch --nodes=2 --gpus-per-node=1 --mem=1G --output=/dev/null --wrap='sleep 900'"))
        until(lambda: self.hosts[0].runs("sleep 900"), "another job to take each node's first GPU")
        engine = ["python", f"{self.work}/checkout/mocks/engine.py", str(Path.cwd())]
        write_manifest(
            serving={"mock": {"model": "org/small", "replicas": 2, "command": engine}}, attempts_per_mission=4
        )
        job = Job(self, "--nodes=2 --gpus-per-node=1", "served")
        confirm("a served model is played", job.outcome() == ("COMPLETED", "0:0", "0"))
        starts = [each for each in map(json.loads, Path("events.jsonl").read_text().splitlines()) if "engine" in each]
        places = sorted((start["node"], start["devices"]) for start in starts)
        confirm(f"each node has a replica, on the job's own GPU: {places}", places == [("head", "1"), ("worker", "1")])
        sh(self.on_head(f"scancel {holder.stdout.split()[-1]}"))

    def one_node(self) -> None:
        self.new_model().may_answer.set()
        prices = "prices.mock.input_per_million=1 prices.mock.output_per_million=1"
        bad = Job(self, "", "bad", "suites=no-such-suite")
        poor = Job(self, "", "poor", f"budget_usd=0.2 {prices}")
        confirm("bad input ends the job with status 2", bad.outcome() == ("FAILED", "2:0", "0"))
        confirm("a used-up budget ends it with status 1", poor.outcome() == ("FAILED", "1:0", "0"))
        confirm("it played on one node until then", "Nodes: 1." in poor.log and self.provider.requests)

    def nothing_is_left(self) -> None:
        until(lambda: not any(job.processes() for job in self.jobs), "the jobs' processes to end")
        left = [path for host in self.hosts for top in ("/tmp", TMPDIR) for path in host.path(top).glob("*ray*")]
        left += [path for host in self.hosts for path in host.path("/tmp").glob("gptnt-*")]
        confirm(f"no process is left, and no temporary folder: {left}", not left)


def main(work: Path) -> None:
    trial = Trial(work)
    try:
        trial.time_limit()
        trial.preemption()
        trial.two_jobs_on_the_same_nodes()
        trial.one_node()
        trial.served_model()
        trial.nothing_is_left()
    finally:
        for job in trial.jobs:
            print(f"--- slurm-{job.id}.out\n{job.log}")


if __name__ == "__main__":
    run_trial(main)
