"""A game that cannot be restored moves its seat when the replica dies. Two limiters stand for two actors."""

import asyncio
from contextlib import nullcontext
from dataclasses import replace

import pytest

from gptnt_ray.cluster.actors.replaceable_seat import ReplaceableSeat
from gptnt_ray.episode.episode import run_episode
from gptnt_ray.models.limiter import REPLICA_GONE, Quota, RateLimiter, Replica
from gptnt_ray.players.seat import SeatFactory
from gptnt_ray.simulator.simulator import Simulator
from mocks.projects import freeze_suite, plan_of, write, write_player
from mocks.provider import Fault, Text, cuts_wires_234
from tests.support.bench import mission
from tests.support.games import SMALL

SECOND_OPINION = """\
from gptnt_ray.sdk import ask_model

async def act(command, situation):
    await ask_model("Is that wise?")
    return command
"""


class WatchedGame(Simulator):
    is_paused = False

    async def pause(self):
        self.is_paused = True
        await super().pause()

    async def run_until(self, seconds):
        self.is_paused = False
        await super().run_until(seconds)


@pytest.mark.slow
@pytest.mark.parametrize("clock", ["step", "wall"])
@pytest.mark.parametrize("dies_at", [3, 4], ids=["in a turn's own call", "in a part's call after it"])
def test_it_moves_while_the_bomb_stands_still_and_no_reply_is_bought_twice(provider, clock, dies_at):
    write_player(provider, capabilities=SMALL)
    write("mine.py", SECOND_OPINION)
    freeze_suite([mission("Wires")], pairing="no_expert")
    entry = {"player": "mock", "parts": {"actor": "mine:act"}}
    plan = plan_of(suites=["mine"], only=None, players=[entry], serving={"mock": "m"}, limits={"retries": 0})
    spec = replace(plan.episode(*plan.games.values()), is_restorable=False, clock=clock)
    game, answered, was_paused = WatchedGame(spec.mission), [], []
    limiters = {key: RateLimiter() for key in ("first", "second")}

    def seat(key):
        limiters[key].exchange(Quota(replica=Replica(f"{provider.url}/v1", key)))
        return SeatFactory(limiters[key]).seat(*plan.configs)

    async def replacement():
        was_paused.append(game.is_paused)
        return seat("second")

    async def open_seat(role):
        loop = asyncio.get_running_loop()

        def answer(request):
            key = request.headers["Authorization"].removeprefix("Bearer ")
            if key == "first" and len(provider.requests) >= dies_at:
                if len(provider.requests) > dies_at:  # the driver takes a moment to learn of it
                    loop.call_soon_threadsafe(limiters[key].exchange, Quota(calls=0, refusal=REPLICA_GONE))
                return Fault(500, "EngineCore encountered an issue.")
            answered.append((key, "part" if "wise" in request.newest else request.turn))
            return Text("Yes.") if "wise" in request.newest else cuts_wires_234()(request)

        provider.answer = answer
        return ReplaceableSeat(seat("first"), replacement)

    result = asyncio.run(run_episode(spec, open_seat, nullcontext(game)))
    assert (result.outcome, result.failure, result.restarts) == ("solved", None, 0)
    assert [what for _, what in answered] == [0, "part", 1, "part", 2]
    assert [key for key, _ in answered] == ["first"] * (dies_at - 1) + ["second"] * (6 - dies_at)
    assert was_paused == [clock == "wall"]
