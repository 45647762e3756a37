"""How many turns a second the driver can record on one core, and whether its memory stays level."""

import asyncio
import math
import os
import pickle
import sys
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import chdir, suppress
from pathlib import Path
from subprocess import TimeoutExpired
from tempfile import TemporaryFile
from typing import Any

import polars as pl
import psutil

import gptnt_ray
from gptnt_ray.episode.episode import run_episode
from gptnt_ray.episode.journal import Journal
from gptnt_ray.experiments.manifest_file import read_manifest
from gptnt_ray.plan.plan import make_plan
from gptnt_ray.players.seat import SeatFactory
from scripts.benchmark.finding import Finding, Options
from scripts.benchmark.mock import ROOT, mock_model
from scripts.benchmark.process_tree import Usage
from scripts.benchmark.project import Project, new_project
from scripts.benchmark.synthetic_games import BEGUN, RECORDINGS, Recording

_SAMPLING_S = 0.1


def million_turns(options: Options) -> Iterator[Finding]:
    turns, rooms = (10_000, 100) if options.small else (1_000_000, 3_000)
    manifest = {"players": ["mock"], "suites": ["single-self-sync"], "rooms": rooms}
    manifest["only"] = {"seeds": [234]} if options.small else None
    with new_project(options) as project, mock_model() as mock:
        project.add_player(mock)
        yield from measure(project, manifest, record_games(project, manifest), turns)


def record_games(project: Project, manifest: dict[str, Any]) -> dict[str, Recording]:
    """Really play each mission once, in this process."""
    project.write("benchmark.yaml", manifest)
    with chdir(project.folder):
        plan, factory = make_plan(read_manifest("benchmark.yaml")), SeatFactory()
    recordings = {game.mission.mission_key: Recording() for game in plan.games.values()}

    async def play_all() -> None:
        for game in plan.games.values():
            opener = factory.opener(plan.resolved[game.setup.setup_id].players)
            journal = Journal(sink=recordings[game.mission.mission_key])
            if failure := (await run_episode(plan.episode(game), opener, journal=journal)).failure:
                raise RuntimeError(failure.message)

    asyncio.run(play_all())
    games_with = Counter(name for recording in recordings.values() for name in recording.names)
    for recording in recordings.values():
        recording.shared = {name for name in recording.names if games_with[name] > 1}
    return recordings


def measure(
    project: Project, manifest: dict[str, Any], recordings: dict[str, Recording], at_least: int
) -> Iterator[Finding]:
    """Have synthetic actors hand over the recorded games, as often as it takes to make this many turns."""
    once = sum(len(recording.turns) for recording in recordings.values())
    attempts, run = math.ceil(at_least / once), project.folder / "run"
    turns, games = attempts * once, attempts * len(recordings)
    usage, began, ended = watch_driver(project, {**manifest, "attempts_per_mission": attempts}, recordings)
    _check_is_whole(run, games, turns)
    disk = sum(path.stat().st_size for path in run.rglob("*")) / turns
    detail = f"{turns:,} turns of {games:,} games in {ended - began:.0f} s; {disk / 1000:.1f} KB of disk a turn"
    detail += f"; the tables then took {1e6 * usage.cpu_between(ended) / turns:.0f} µs of CPU a turn"
    yield Finding("Turns a second of the driver's CPU", turns / usage.cpu_between(began, ended), ">=", 5000, detail)
    middle = (began + ended) / 2
    early, late = usage.peak_between(began, middle), usage.peak_between(middle, ended)
    yield Finding("Driver's peak RSS, second half / first", late / early, "<=", 1.1, f"GB: {late:.3f} and {early:.3f}")


def watch_driver(
    project: Project, manifest: dict[str, Any], recordings: dict[str, Recording]
) -> tuple[Usage, float, float]:
    """Run a manifest on synthetic actors, and sample the driver's process by the Unix time.

    Also give the times just before its first game began, and just after its last was stored.
    """
    folder = project.folder
    (folder / RECORDINGS).write_bytes(pickle.dumps(recordings))
    project.write("benchmark.yaml", manifest)
    command = [sys.executable, "-m", "scripts.benchmark.synthetic_run", "run", "benchmark.yaml", "--output", "run"]
    usage, began, variables = Usage(time.time()), 0.0, {**os.environ, "PYTHONPATH": str(ROOT)}
    with (
        TemporaryFile("w+") as output,
        psutil.Popen(command, cwd=folder, env=variables, stdout=output, stderr=output) as driver,
    ):
        while driver.poll() is None:
            now, cpu = time.time(), driver.cpu_times()
            usage.cpu.append((now, cpu.user + cpu.system))
            usage.memory.append((now, driver.memory_info().rss / 1e9))
            if not (folder / BEGUN).exists():
                began = now
            with suppress(psutil.TimeoutExpired, TimeoutExpired):
                driver.wait(_SAMPLING_S)
        if driver.returncode:
            output.seek(0)
            raise RuntimeError(f"the run ended with status {driver.returncode}:\n{output.read()[-3000:]}")
    return usage, began, max(path.stat().st_ctime for path in folder.glob("run/games/*")) + _SAMPLING_S


def _check_is_whole(run: Path, games: int, turns: int) -> None:
    tables = gptnt_ray.load(run)
    finished = tables.games.filter(status="finished", is_reflecting=False, resumes=0).select("game_id").collect()
    if (found := (len(finished), tables.steps.select(pl.len()).collect().item())) != (games, turns):
        raise RuntimeError(f"the folder has {found} games and turns, in place of {games, turns}.")
    for game_id in finished["game_id"].gather_every(max(1, games // 20)):
        tables.request(game_id, "defuser", 2)  # raises if a block is missing
