from pathlib import Path

import pytest

from gptnt_ray.analysis.time_use import time_use
from gptnt_ray.results.activity import Activity, RoomsActivity, write_activity
from gptnt_ray.results.folder import RunFolder
from mocks.projects import stored_run


@pytest.mark.parametrize(
    ("busy_s", "waited", "harness", "words"),
    [
        (4, 0, 0.04, "model 99%, rate limits 0%, harness 1%. More rooms should help"),
        (4, 4, 0, "model 50%, rate limits 50%, harness 0%. More rooms would not help"),
        (4, 0, 1, "model 80%, rate limits 0%, harness 20%. More rooms would help only with more CPUs"),
        (12, 0, 0, "replies took 3.0 times as long at full load"),
    ],
)
def test_where_the_time_went(busy_s, waited, harness, words):
    [game] = stored_run(players=["reference"])
    assert time_use(Path("run")) is None

    step = game.plays[0].steps[0].model_copy(update={"waited_seconds": waited, "harness_seconds": harness})
    loads = [{"calls_in_flight": 64, "model_seconds": busy_s}, {"calls_in_flight": 8, "model_seconds": 4}]
    game.plays[0].steps = [step.model_copy(update=load) for load in loads * 20]
    RunFolder(Path("run")).store(game)
    assert words in str(time_use(Path("run")))

    chosen = RoomsActivity(name="model", limit=64, reason="", playing=0, most_playing=64)
    write_activity(RunFolder(Path("run")), Activity(rooms=[chosen]))
    assert ("`rooms: auto` chose" in str(time_use(Path("run")))) == ("should help" in words)


@pytest.mark.parametrize(
    ("clock", "calls_that_waited", "words"),
    [
        ("model", 30, "With `clock: tokens` only your limits would hold"),
        ("model", 2, "More rooms should help"),
        ("tokens", 30, "calls already wait for a limit or a retry"),
    ],
)
def test_a_run_that_was_held_to_its_endpoints_capacity_says_so(clock, calls_that_waited, words):
    [game] = stored_run(players=["reference"])
    game.setup = game.setup.model_copy(update={"clock": clock})
    step = game.plays[0].steps[0].model_copy(update={"calls_in_flight": 4, "model_seconds": 4, "harness_seconds": 0})
    waits = [28] * calls_that_waited + [0] * (40 - calls_that_waited)
    game.plays[0].steps = [step.model_copy(update={"waited_seconds": wait}) for wait in waits]
    RunFolder(Path("run")).store(game)
    assert words in str(time_use(Path("run")))
