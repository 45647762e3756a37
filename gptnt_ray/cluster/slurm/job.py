"""Run a command of ours on a Slurm allocation, and requeue the job if the time limit stops it."""

import asyncio
import os
import secrets
import signal
import subprocess
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from time import monotonic
from typing import Any

import click

from gptnt_ray.cluster import ray_internals
from gptnt_ray.cluster.slurm.nodes import POLL_S, PYTHON, RayNode, running_head, running_workers
from gptnt_ray.cluster.startup import connect_ray

_WARNING, _END = signal.SIGUSR1, signal.SIGTERM
"""Slurm sends the first when the time limit is near, and the second when it cancels or preempts the job."""
_INTERRUPTED = 130
_STARTING_S = 600
_STOPPING_S = 120
"""Less than the warning that slurm.sh asks for, so that there is always time to requeue."""


def run_job(command: Sequence[str], requeues: int) -> int:
    """Run `gptnt-ray COMMAND`, and give its exit status. Slurm's two signals must be blocked."""
    restarts = int(os.environ.get("SLURM_RESTART_COUNT", 0))
    _say(f"Job {_job_id()}, start {restarts + 1} of at most {requeues + 1}, on {os.environ['SLURM_JOB_NODELIST']}.")
    if restarts >= requeues:  # or Slurm would still requeue it whenever it is preempted
        subprocess.run(["scontrol", "update", f"JobId={_job_id()}", "Requeue=0"])
    os.environ.update(ray_internals.FOR_ANY_RAY, RAY_AUTH_MODE="token", RAY_AUTH_TOKEN=secrets.token_hex(32))
    status = asyncio.run(_run_on_ray(command))
    if status == _INTERRUPTED and _signals() == {_WARNING}:
        if restarts < requeues:
            _say("The time limit is near, and games are owed. Requeueing the job.")
            subprocess.run(["scontrol", "requeue", _job_id()])
        else:
            _say("The time limit is near, and the job has no requeue left. Submit it again to go on.")
    return status


async def _run_on_ray(command: Sequence[str]) -> int:
    nodes = int(os.environ["SLURM_JOB_NUM_NODES"])
    async with running_head() as head:
        await _wait_for("Ray's head", lambda: head.address, head)
        with ExitStack() as stack:
            srun = stack.enter_context(running_workers(head.address, nodes)) if nodes > 1 else None
            await _wait_for_nodes(nodes, head, srun)
            run = subprocess.Popen([*PYTHON, "gptnt_ray", *command, "--address", head.address])
            while run.poll() is None and not _signals():
                await asyncio.sleep(POLL_S)
            return _stop(run)


def _stop(run: subprocess.Popen[bytes]) -> int:
    """Interrupt a run if it has not ended, and give its exit status."""
    run.send_signal(signal.SIGINT)  # only once, since after a second one it would not wait for its calls
    try:
        status = run.wait(_STOPPING_S)
    except subprocess.TimeoutExpired:  # it may be waiting for object storage
        _say(f"The run did not stop within {_STOPPING_S} s, so it is killed. What it has written is kept.")
        run.kill()
        run.wait()
        return _INTERRUPTED
    return status if status >= 0 else 128 - status


async def _wait_for_nodes(count: int, head: RayNode, srun: subprocess.Popen[bytes] | None) -> None:
    """Wait until all have joined, since a run plans for the GPUs that are there when it starts."""
    with connect_ray(head.address):
        import ray

        records: Callable[[], list[dict[str, Any]]] = ray.nodes

        def have_joined() -> bool:
            if srun and srun.poll() is not None and not _signals():
                raise click.ClickException(f"srun ended with status {srun.returncode} before the nodes had joined.")
            return sum(bool(node["Alive"]) for node in records()) >= count

        await _wait_for(f"Ray on {count} nodes", have_joined, head)
        cpus, gpus = (sum(node["Resources"].get(name, 0) for node in records()) for name in ("CPU", "GPU"))
    _say(f"Ray is ready. Nodes: {count}. CPUs: {cpus:g}. GPUs: {gpus:g}.")


async def _wait_for(what: str, has_started: Callable[[], object], head: RayNode) -> None:
    deadline = monotonic() + _STARTING_S
    while not has_started():
        head.check()
        if _END in _signals():
            raise click.exceptions.Exit(_INTERRUPTED)
        if _WARNING in _signals():
            raise click.ClickException(f"the time limit was near before {what} had started. Raise --time.")
        if monotonic() > deadline:
            raise click.ClickException(f"{what} did not start within {_STARTING_S} s.")
        await asyncio.sleep(POLL_S)


def _signals() -> set[signal.Signals]:
    """Give the signals that Slurm has sent so far."""
    return {_WARNING, _END}.intersection(signal.sigpending())


def _job_id() -> str:
    """Name this job alone. One task of an array has the same number as the whole array."""
    task = os.environ.get("SLURM_ARRAY_TASK_ID")
    return f"{os.environ['SLURM_ARRAY_JOB_ID']}_{task}" if task else os.environ["SLURM_JOB_ID"]


def _say(text: str) -> None:
    click.echo(text, err=True)
