"""On the model clock, a server's queue may not be charged to the bomb, and a server with none may not be held back."""

import time
from collections.abc import Iterator
from contextlib import chdir
from statistics import fmean

import polars as pl

from gptnt_ray.game.mission import KtaneMissionSpec
from mocks.projects import freeze_suite
from scripts.benchmark.finding import Finding, Options
from scripts.benchmark.mock import mock_model
from scripts.benchmark.project import new_project

_ROOMS, _SLOTS = 32, 4
_FIRST_TURNS = 5
"""Of each role, so ten of a game."""
_ROUNDS = 40
_GAME_S = 6  # at four calls at a time, 32 games of the usual length would take half an hour
_ASYNC = {"communication_style": "async"}


def four_slots(options: Options) -> Iterator[Finding]:
    latency, games = options.latency or 0.25, 8 if options.small else _ROOMS
    alone, crowded = (_charged(options, latency, rooms) for rooms in (1, games))
    first = crowded.filter(pl.col("step") < _FIRST_TURNS)
    usual = fmean(alone["model_seconds"])
    for name, turns in (("All", crowded), ("First ten", first)):
        seconds = turns["model_seconds"]
        detail = (
            f"{fmean(seconds):.3f} s in {len(turns)} turns, most {max(seconds):.2f}, "
            f"{fmean(turns['calls_in_flight']):.1f} at a time; {usual:.3f} s in {len(alone)}"
        )
        yield Finding(f"{name} turns' charge, {games} rooms over 1", fmean(seconds) / usual, "<=", 1.3, detail)


def no_slowdown(options: Options) -> Iterator[Finding]:
    latency, rounds = options.latency or 2, 10 if options.small else _ROUNDS
    timed, free = (_arrivals(options, latency, rounds, clock) for clock in ("model", "tokens"))
    half = rounds * latency / 2
    late, late_free = (sum(half < moment <= 2 * half for moment in each) for each in (timed, free))
    lost = (sum(moment <= half for moment in free) - sum(moment <= half for moment in timed)) / _ROOMS
    detail = f"{late / half:.1f} and {late_free / half:.1f} calls/s; finding the limit cost {lost:.1f} calls a room"
    yield Finding("Calls a second, model clock over tokens", late / late_free, ">=", 0.95, detail)


def _charged(options: Options, latency: float, rooms: int) -> pl.DataFrame:
    with new_project(options, is_sampled=False) as project, mock_model("--latency", latency, "--slots", _SLOTS) as mock:
        project.add_player(mock)
        terms = {"time_limit": _GAME_S, "components": ["Keypad"], "optional_widgets": 2}
        missions = [KtaneMissionSpec(seed=seed, **terms) for seed in range(max(2, rooms))]
        with chdir(project.folder):
            freeze_suite(missions, name="short", defuser=_ASYNC, expert=_ASYNC)
        project.run(suites=["short"], rooms=rooms)
        return project.turns()


def _arrivals(options: Options, latency: float, rounds: int, clock: str) -> list[float]:
    """Give the time of each call since the first."""
    moments = list[float]()
    with new_project(options, is_sampled=False) as project, mock_model("--latency", latency, "--patient") as mock:

        def has_measured() -> bool:
            moments.extend(call.arrived_at for call in mock.new_calls())
            return bool(moments) and time.monotonic() > moments[0] + rounds * latency + 1

        project.add_player(mock)
        project.run(suites=["single-self-async"], rooms=_ROOMS, clock=clock, until=has_measured)
    return [moment - moments[0] for moment in moments]
