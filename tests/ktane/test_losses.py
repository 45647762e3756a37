"""A real game that was lost is scored as lost. To play it again would raise the score."""

import asyncio
from contextlib import nullcontext

import pytest
from PIL import Image

from gptnt_ray.drawing.canvas import FRAME
from gptnt_ray.episode.episode import run_episode
from gptnt_ray.episode.events import GameEnd
from gptnt_ray.episode.spec import EpisodeSpec, SeatSpec
from gptnt_ray.game.game import GameError, outcome_of
from gptnt_ray.game.observation import ObservationConfig
from gptnt_ray.game.seat import SeatError
from gptnt_ray.ktane import client, real_game
from gptnt_ray.ktane.client import pack_buffer
from gptnt_ray.ktane.launcher import real_game as launched
from gptnt_ray.ktane.settings import GameSettings
from gptnt_ray.simulator.mod_api import ModResponse
from gptnt_ray.simulator.simulator import Simulator
from gptnt_ray.submissions.rows import FinalState
from mocks.episodes import play_seats
from tests.episode.test_episode import MockSeat
from tests.ktane.test_real_game import SOLO, STEP_TIMED_OUT, played
from tests.support.bench import mission

# The vent wakes after a second, and strikes 40 s later. That is in the sixth step.
VENT = mission("Wires", "NeedyVentGas", needy_time=1, num_strikes_allowed=1, time_step_size=8000)


async def steps(mod, count):
    for _ in range(count):
        await mod.truly("/timestep")


@pytest.mark.parametrize("build", ["first", "third"])
def test_a_strike_out_by_a_needy_module_is_a_loss(mod, build):
    mod.build = build
    record = played(mod, "", VENT)
    assert (record.outcome, record.final_state["strikes"]) == ("strikeout", ["NeedyVentGas"])
    assert FinalState.model_validate(record.final_state).outcome == "strikeout"  # as GPTNT reads it


def test_a_blast_from_outside_is_no_loss_where_every_strike_is_listed(mod):
    mod.build, mod.faults["/timestep"] = "third", [lambda: mod.truly("/detonate")]
    assert "fewer strikes than its limit" in played(mod, "", VENT).failure.message


@pytest.mark.parametrize(("earlier", "outcome"), [(5, "strikeout"), (0, None)])
def test_a_strike_out_in_a_step_that_fails_stands_if_it_came_in_that_step(mod, earlier, outcome):
    async def run_on():
        await steps(mod, 10)
        return STEP_TIMED_OUT

    mod.build, mod.faults["/timestep"] = "second", [*[None] * earlier, run_on]
    assert played(mod, "", VENT).outcome == outcome


def test_the_last_strike_stands_if_the_mod_fails_over_it(mod):
    async def press_and_fail():
        await mod.truly("/action", **mod.requests[-1][1])
        return ModResponse("Error: Object reference not set")

    mod.faults["/action"] = [None, press_and_fail]
    assert played(mod, "AA", mission("Wires", num_strikes_allowed=1)).outcome == "strikeout"


def test_a_module_with_no_mask_does_not_void_the_game(mod):
    bare = ModResponse(pack_buffer([Image.new("RGB", FRAME)], None))
    mod.faults["/buffer"] = [None, None, *[bare] * 4]
    assert played(mod, ["A", None, "D"]).outcome == "solved"


@pytest.mark.parametrize(("time_limit", "outcome"), [(3, "timeout"), (14, None)])
def test_slow_answers_void_a_running_bomb_only_before_its_end(mod, monkeypatch, time_limit, outcome):
    """The players think for 10 s, and the state then comes 2 s later than it may."""
    now = [0]
    for module in (client, real_game):
        monkeypatch.setattr(module, "monotonic", lambda: now[0])

    async def slowly():
        now[0] += 4
        await steps(mod, 5)
        return await mod.truly("/state")

    async def play():
        settings = GameSettings(backend="ktane", address=mod.address, stand_in=True)
        async with launched(settings, mission("Wires", time_limit=time_limit), None) as game:
            await game.run_until(0)
            await game.state()
            now[0], mod.faults["/state"] = 10, [slowly]
            return outcome_of(await game.state()), round(game.seconds)

    with nullcontext() if outcome else pytest.raises(GameError, match="slow answers cost the players 2 s"):
        assert asyncio.run(play()) == (outcome, time_limit)


def test_a_slow_mask_on_a_live_bomb_is_noticed_before_the_players_are_asked(mod, monkeypatch):
    now, seat = [0], MockSeat()
    monkeypatch.setattr(client, "monotonic", lambda: now[0])

    async def slowly():
        now[0] += 2
        return ModResponse("", 408)

    async def play():
        settings = GameSettings(backend="ktane", address=mod.address, stand_in=True)
        async with launched(settings, mission("Wires"), None) as game:
            mod.faults["/buffer"] = [slowly]
            return await play_seats(game, {"defuser": (seat, SOLO, ObservationConfig())}, "wall", is_restorable=False)

    assert ("slow answers" in asyncio.run(play()).failure.message, seat.turns) == (True, [])


def test_a_hook_that_fails_at_the_end_does_not_undo_it():
    class Hooked(MockSeat):
        async def notify(self, events):
            if any(isinstance(event, GameEnd) for event in events):
                raise SeatError("the hook raised", "fail")

    async def open_seat(role):
        return Hooked()

    seats = {"defuser": SeatSpec(SOLO, ObservationConfig(with_frames=False), has_hooks=True)}
    spec = EpisodeSpec(mission("Wires", time_limit=3), seats, is_restorable=False)
    result = asyncio.run(run_episode(spec, open_seat, nullcontext(Simulator(spec.mission))))
    assert (result.outcome, result.failure.message) == ("timeout", "the hook raised")
