"""When a Slurm job is requeued. `scripts/slurm_hosts.py` tries the whole of it on a real Slurm."""

import os
import subprocess
import sys
from pathlib import Path
from signal import SIGKILL, SIGTERM, SIGUSR1
from unittest.mock import AsyncMock

import pytest

from gptnt_ray.cluster.slurm import job
from mocks.projects import write

NO_MORE = "update JobId=7 Requeue=0"


@pytest.mark.parametrize(
    ("status", "signals", "variables", "commands"),
    [
        pytest.param(130, {SIGUSR1}, {}, ["requeue 7"], id="time limit"),
        pytest.param(130, {SIGUSR1}, {"SLURM_RESTART_COUNT": "1"}, ["requeue 7"], id="last requeue"),
        pytest.param(130, {SIGUSR1}, {"SLURM_RESTART_COUNT": "2"}, [NO_MORE], id="no requeue left"),
        pytest.param(
            130, {SIGUSR1}, {"SLURM_ARRAY_JOB_ID": "7", "SLURM_ARRAY_TASK_ID": "0"}, ["requeue 7_0"], id="array"
        ),
        pytest.param(130, {SIGTERM}, {}, [], id="cancelled"),
        pytest.param(130, {SIGUSR1, SIGTERM}, {}, [], id="cancelled while it stops"),
        pytest.param(130, set(), {}, [], id="interrupted by hand"),
        pytest.param(0, {SIGUSR1}, {}, [], id="finished"),
        pytest.param(1, {SIGUSR1}, {}, [], id="budget"),
        pytest.param(2, {SIGUSR1}, {}, [], id="bad input"),
    ],
)
def test_only_the_time_limit_requeues_a_job(status, signals, variables, commands, monkeypatch, tmp_path):
    write("scontrol", '#!/bin/sh\necho "$@" >> said\n').chmod(0o755)
    Path("said").touch()
    os.environ.update(PATH=str(tmp_path), SLURM_JOB_ID="7", SLURM_JOB_NODELIST="one", **variables)
    monkeypatch.setattr(job, "_run_on_ray", AsyncMock(return_value=status))
    monkeypatch.setattr(job.signal, "sigpending", lambda: signals)
    assert job.run_job(["run"], requeues=2) == status
    assert Path("said").read_text().splitlines() == commands


def test_a_run_that_does_not_stop_is_killed_in_time_to_requeue(monkeypatch):
    monkeypatch.setattr(job, "_STOPPING_S", 0.01)
    with subprocess.Popen(
        ["sh", "-c", "trap '' INT; echo; read _"], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as run:
        run.stdout.readline()
        assert (job._stop(run), run.returncode) == (130, -SIGKILL)


@pytest.mark.slow
def test_slurms_signals_reach_no_thread_of_a_job():
    script = """
import os, signal, sys
from gptnt_ray.cluster.slurm.__main__ import main
main.callback()
from gptnt_ray.cluster.slurm import job
for number in (signal.SIGUSR1, signal.SIGTERM):
    os.kill(os.getpid(), number)
print(len(job._signals()))
"""
    environment = os.environ | {"SLURM_CPUS_ON_NODE": "2", "OPENBLAS_NUM_THREADS": "2"}
    assert subprocess.check_output([sys.executable, "-c", script], env=environment) == b"2\n"
