"""Play the same games twice, once plainly and once under faults and kills, and check that nothing differs.

    .venv/bin/python -m scripts.chaos [--games 500] [--seed 1]

The model is a mock whose reply depends only on what it is sent, so a retry or a restart must give the same game.
It needs no key and no GPU.
"""

import argparse
import contextlib
import random
import signal
import subprocess
import sys
import tempfile
import threading
import zlib
from collections import Counter, deque
from collections.abc import Sequence
from pathlib import Path

import polars as pl
import psutil

import gptnt_ray
from mocks.actors import actor_processes
from mocks.projects import write_manifest, write_player
from mocks.provider import WAIT, Drip, Fault, Provider, Request, click, say

SUITES = (
    *("single-self-sync@1", "single-self-sync@2", "single-self-async@1", "single-self-async@2"),
    "single-parametric-sync@2",
)
FAULTS = {"429": Fault(429), "500": Fault(500), "hang": Drip()}
KILLS = ("PlayerActor", "GameActor", "SIGKILL", "GameActor", "PlayerActor", "SIGINT", "PlayerActor", "SIGTERM")
_GAMES = ("game_id", "status", "outcome", "strikes", "seconds_remaining", "modules_solved", "turns", "final_state")
_STEPS = ("game_id", "role", "step", "game_time", "kind", "action", "location", "message", "input_tokens", "state")


def fixed_reply(request: Request) -> dict[str, object]:
    dice = random.Random(zlib.crc32(request.text.encode() + b"".join(request.images[-1:])))
    if request.is_expert or request.is_reflection:
        return say(f"Try {dice.choice('ABCD')}.")
    return click(dice.choice("ABCD") if request.turn else "A") if dice.random() < 0.9 else WAIT


class Storm:
    """Fails a share of the requests, and kills something after every so many."""

    def __init__(self, seed: int, kill_every: int, kills: Sequence[str]) -> None:
        self.events = Counter[str]()
        self.driver: subprocess.Popen[bytes] | None = None
        self.orphans: list[psutil.Process] = []
        self._dice, self._kill_every, self._kills = random.Random(seed), kill_every, list(kills)
        self._until_kill = kill_every
        self._lock = threading.Lock()

    def answer(self, request: Request) -> object:
        with self._lock:
            self._until_kill -= 1
            if self._until_kill <= 0 and self._kills:
                self._until_kill = round(self._kill_every * self._dice.uniform(0.5, 1.5))
                self._kill(self._kills.pop(0))
            fault = self._dice.choices([*FAULTS, None], weights=[3, 3, 0.3, 94])[0]
            self.events.update([fault] if fault else [])
        return FAULTS[fault] if fault else fixed_reply(request)

    def _kill(self, victim: str) -> None:
        assert self.driver is not None
        with contextlib.suppress(psutil.Error, IndexError):
            if victim.startswith("SIG"):
                self.orphans += psutil.Process(self.driver.pid).children(recursive=True)
                self.driver.send_signal(getattr(signal, victim))
            else:
                self._dice.choice(actor_processes(victim)).kill()
            self.events[victim] += 1


def write_batch(provider: Provider, suites: Sequence[str], missions: int) -> None:
    write_player(provider, capabilities={"image_dimensions": {"width": 160, "height": 120}})
    write_manifest(
        suites=list(suites),
        players=[{"player": "mock", "count": 2}],
        only={"limit": missions},
        rooms=16,
        clock={"kind": "tokens", "fixed_s": 4},
        limits={"deadline_s": 5},
    )


def play_until_done(folder: str, storm: Storm | None = None, arguments: Sequence[str] = ()) -> list[int]:
    """Run the command again for as long as games are owed, as a user would. Gives each exit status."""
    statuses: list[int] = []
    while statuses[-1:] != [0]:
        assert len(statuses) < 50, statuses
        command = [sys.executable, "-m", "gptnt_ray", "run", "batch.yaml", "--output", folder, *arguments]
        with subprocess.Popen(command, stdout=subprocess.DEVNULL) as driver:
            if storm:
                storm.driver = driver
        statuses.append(driver.returncode)
        assert driver.returncode in (0, 1, 130, -signal.SIGKILL), statuses
    for orphan in storm.orphans if storm else ():  # two of a killed Ray's agents would linger for a minute
        with contextlib.suppress(psutil.Error):
            orphan.kill()
    return statuses


def outcomes(folder: str) -> tuple[pl.DataFrame, pl.DataFrame]:
    tables = gptnt_ray.load(folder)
    steps = tables.steps.filter(is_reflection=False).select(_STEPS).sort("game_id", "role", "step")
    return tables.games.select(_GAMES).sort("game_id").collect(), steps.collect()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--games", type=int, default=500)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    with (
        tempfile.TemporaryDirectory() as project,
        contextlib.chdir(project),
        contextlib.closing(Provider()) as provider,
    ):
        provider.requests = deque(maxlen=0)
        write_batch(provider, SUITES, options.games // len(SUITES))
        provider.answer = fixed_reply
        play_until_done("calm")
        games, steps = outcomes("calm")

        storm = Storm(options.seed, kill_every=len(steps) // (3 * len(KILLS)), kills=KILLS * 3)
        provider.answer = storm.answer
        statuses = play_until_done("stormy", storm)
        after = gptnt_ray.load("stormy").games.collect()
        print(f"{len(games)} games, {len(steps)} turns: {dict(games['outcome'].value_counts().rows())}")
        print(f"Injected: {dict(storm.events)}. Exit statuses: {statuses}")
        print(f"Retries: {after['retries'].sum()}. Restarts: {after['replays'].sum()}")
        is_stored_once = len(list(Path("stormy/games").iterdir())) == len(after) == len(games)
        is_same = all(calm.equals(stormy) for calm, stormy in zip((games, steps), outcomes("stormy"), strict=True))
        print(f"Every game is stored once: {is_stored_once}. Every game and turn is the same: {is_same}")
        sys.exit(not (is_stored_once and is_same))


if __name__ == "__main__":
    main()
