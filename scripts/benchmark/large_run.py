"""The CPU of `report` on 45,000 games, and the memory of reading a killed run of that size."""

import json
import shutil
import subprocess
import sys
from collections.abc import Iterator
from typing import NamedTuple

from scripts.benchmark.finding import Finding, Options
from scripts.benchmark.multiplied_run import GAMES_PER_ATTEMPT, manifest_with, play_each_module, write_killed_run
from scripts.benchmark.project import COMMAND, Project, new_project

_UNFINISHED = 300
_QUERIES = """
import sys, gptnt_ray, polars as pl
run = gptnt_ray.load("run")
games = run.games.group_by("setup_id", "status").len().collect()
steps = run.steps.group_by("role").agg(pl.col("message", "state").str.len_bytes().mean()).collect()
sys.exit(games["len"].sum() != int(sys.argv[1]) or steps.height != 2)
"""
# A child's peak memory starts at its parent's, so a small process starts it.
_MEASURING = """
import json, resource, subprocess, sys, time
began = time.monotonic()
subprocess.run(sys.argv[1:], stdout=sys.stderr, check=True)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(json.dumps([time.monotonic() - began, used.ru_utime + used.ru_stime, used.ru_maxrss * 1024 / 1e6]))
"""


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    megabytes: float

    def __str__(self) -> str:
        return f"{self.megabytes:.0f} MB, {self.cpu_seconds:.1f} s of CPU in {self.seconds:.0f} s"


def report_and_load(options: Options) -> Iterator[Finding]:
    fewer, more = (1, 2) if options.small else (2, 20)
    with new_project(options) as few, new_project(options) as many:
        played = play_each_module(few)
        shutil.copytree(few.folder / "configs", many.folder / "configs")
        write_killed_run(few, played, fewer, _UNFINISHED)
        steps = write_killed_run(many, played, more, _UNFINISHED)
        small, large = _load(few, fewer), _load(many, more)
        sizes = f"{more * GAMES_PER_ATTEMPT:,} / {fewer * GAMES_PER_ATTEMPT:,} games"
        detail = f"{large}; and {small}. {steps:.0f} steps a game"
        yield Finding(f"Peak RSS of load, {sizes}", large.megabytes / small.megabytes, "<=", 1.5, detail)

        # With one attempt fewer than was planned nothing is owed, so `run` only builds the tables.
        many.write("benchmark.yaml", manifest_with(more))
        commands = {"results": ("results", "run"), "run": ("run", "benchmark.yaml", "--output", "run")}
        killed = {name: _cost(many, *COMMAND, *arguments) for name, arguments in commands.items()}
        for name, arguments in commands.items():
            usual = _cost(many, *COMMAND, *arguments)
            ratio, detail = killed[name].megabytes / usual.megabytes, f"{killed[name]}; and {usual}"
            yield Finding(f"Peak RSS of {name}, killed / with tables", ratio, "<=", 1.5, detail)

        paused = _cost(many, *COMMAND, "report", "run")
        shutil.rmtree(many.folder / "run" / "unfinished")
        whole = _cost(many, *COMMAND, "report", "run")
        detail = f"{whole}. With {_UNFINISHED} unfinished games too: {paused}"
        yield Finding(f"CPU seconds of report, {more * GAMES_PER_ATTEMPT:,} games", whole.cpu_seconds, "<=", 5, detail)


def _load(project: Project, attempts: int) -> Cost:
    return _cost(project, sys.executable, "-c", _QUERIES, str(attempts * GAMES_PER_ATTEMPT + _UNFINISHED))


def _cost(project: Project, *command: str) -> Cost:
    measuring = [sys.executable, "-c", _MEASURING, *command]
    done = subprocess.run(measuring, cwd=project.folder, capture_output=True, text=True, check=False)
    if done.returncode:
        raise RuntimeError(f"{' '.join(command)} failed:\n{done.stderr[-3000:]}")
    return Cost(*json.loads(done.stdout))
