"""On the tokens clock, neither the number of rooms nor the model's real latency may move a result."""

import random
import time
from collections import deque
from collections.abc import Iterator
from contextlib import chdir, closing

import polars as pl

import gptnt_ray
from mocks.models import fixed_reply
from mocks.projects import write_manifest, write_player
from mocks.provider import Provider
from scripts.benchmark.finding import Finding, Options
from scripts.benchmark.project import new_project

_SUITES = ("single-self-async@1", "single-self-async@2")
_JITTER_S = 0.02
_GAMES = ("game_id", "status", "outcome", "strikes", "seconds_remaining", "modules_solved", "turns", "final_state")
_STEPS = ("game_id", "role", "step", "game_time", "kind", "action", "location", "message", "input_tokens", "state")


def any_number_of_rooms(options: Options) -> Iterator[Finding]:
    rooms = 16 if options.small else 256
    with new_project(options) as project, chdir(project.folder), closing(Provider()) as provider:
        provider.requests = deque(maxlen=0)
        provider.answer = lambda request: time.sleep(random.uniform(0, _JITTER_S)) or fixed_reply(request)
        write_player(provider, capabilities={"image_dimensions": {"width": 160, "height": 120}})
        manifest = write_manifest(
            suites=list(_SUITES),
            players=[{"player": "mock", "count": 2}],
            only={"limit": rooms // 4},
            attempts_per_mission=2,
            clock={"kind": "tokens", "fixed_s": 10},
        )
        for count in (1, rooms):
            project.command("run", manifest, "--rooms", str(count), "--output", str(count))
        (games, steps), (other_games, other_steps) = _outcomes("1"), _outcomes(str(rooms))
    unlike = len({*games.rows(), *steps.rows()} ^ {*other_games.rows(), *other_steps.rows()})
    detail = f"{len(games)} games, {len(steps)} turns: {dict(games['outcome'].value_counts().rows())}"
    yield Finding(f"Games and turns that differ, 1 room and {rooms}", unlike, "<=", 0, detail)


def _outcomes(folder: str) -> tuple[pl.DataFrame, pl.DataFrame]:
    tables = gptnt_ray.load(folder)
    steps = tables.steps.filter(is_reflection=False).select(_STEPS).sort("game_id", "role", "step")
    return tables.games.select(_GAMES).sort("game_id").collect(), steps.collect()
