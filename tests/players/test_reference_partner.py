"""Whole games between `reference` and a newcomer, through real seats and with the official time limits."""

import asyncio

import pytest

from gptnt_ray.episode.spec import Seat
from gptnt_ray.game.actions import KtaneGameplayInput
from gptnt_ray.game.mission import MODULE_IDS
from gptnt_ray.game.seat import Reply
from gptnt_ray.rules.rule_set import rule_set
from gptnt_ray.simulator.simulator import Simulator
from mocks.episodes import play_seats
from tests.human.newcomer import commands_of, point_of, seats_with_reference
from tests.players.talk import official


class NewcomerSeat(Seat):
    def __init__(self, role, game, seed):
        self._game, self._commands, self._is_begun = game, commands_of(role, game, seed), False

    async def take_turn(self, turn):
        action, subject = self._commands.send(turn.messages if self._is_begun else None)
        self._is_begun = True
        if action in ("say", "wait"):
            return Reply("send_message", message=subject) if subject else Reply("do_nothing")
        location = point_of(subject, self._game) if subject else None
        return Reply("interact_game", KtaneGameplayInput(action=action, location=location))

    async def reflect(self, outcome):
        return Reply("do_nothing")


def played(role, module, seed, rule_seed, wording):
    game = Simulator(official(module, seed), rule_set(rule_seed))
    seats = seats_with_reference(role, lambda *_: NewcomerSeat(role, game, wording), game, with_frames=False)
    return asyncio.run(play_seats(game, seats))


@pytest.mark.slow
@pytest.mark.parametrize("role", ["defuser", "expert"])
@pytest.mark.parametrize("module", MODULE_IDS)
def test_a_newcomer_wins_beside_reference(role, module):
    for wording, (seed, rule_seed) in enumerate([(286, 1), (337, 1764), (561, 1), (798, 1764)]):
        record = played(role, module, seed, rule_seed, f"{module}{wording}")
        talk = [step.message for step in record.steps if step.message]
        assert (record.outcome, record.final_state["strikes"]) == ("solved", []), talk


class SilentSeat(Seat):
    async def take_turn(self, turn):
        return Reply("do_nothing")

    async def reflect(self, outcome):
        return Reply("do_nothing")


def test_in_real_time_a_silent_expert_is_told_simons_first_flash_and_then_left_in_peace():
    game = Simulator(official("Simon").model_copy(update={"time_limit": 55}))
    seats = seats_with_reference("expert", lambda *_: SilentSeat(), game, with_frames=False)
    steps = asyncio.run(play_seats(game, seats, "model")).steps
    said = [step.message for step in steps if step.message and not step.is_reflection]
    assert ["It flashes blue." in message for message in said] == [False, True]
