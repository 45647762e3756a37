"""A game that is stepped from outside, with no seats."""

import copy

import pytest

from gptnt_ray.episode.clocks import Latency
from gptnt_ray.episode.env import Env
from gptnt_ray.episode.events import Message, Step, Strike
from gptnt_ray.episode.spec import EpisodeSpec, SeatSpec
from gptnt_ray.game.actions import KtaneGameplayInput
from gptnt_ray.game.observation import ObservationConfig
from gptnt_ray.game.record import Usage
from gptnt_ray.game.seat import PlayerProtocol, Reply
from gptnt_ray.simulator.simulator import Simulator
from tests.support.bench import done, mission

WAIT = Reply("do_nothing")


def wires_234(clock="step", latency=None):
    """A zooms in, and D is its answer."""
    terms = {"communication_style": "sync", "is_playing_alone": False, "include_manual": False}
    roles = ("defuser", "expert")
    seats = {role: SeatSpec(PlayerProtocol(role=role, **terms), ObservationConfig()) for role in roles}
    spec = EpisodeSpec(mission("Wires"), seats, clock, latency)
    return Env(spec, Simulator(spec.mission))


def take_turn(env, answer):
    """A letter is clicked. Gives who was asked, and what they observed."""
    role = done(env.next_role())
    turn = done(env.observe(role))
    if isinstance(answer, str):
        move = KtaneGameplayInput(action="click", location=turn.observation.marks[answer])
        answer = Reply("interact_game", move)
    done(env.step(role, answer))
    return role, turn


def result_of(env):
    done(env.end())
    return env.journal.episode.result()


def test_the_step_clock_takes_the_roles_in_turn_and_only_the_defuser_sees():
    env = wires_234()
    turns = [take_turn(env, answer) for answer in ("A", Reply("send_message", message="The fourth."), "D")]
    assert [(role, turn.messages, turn.observation is not None) for role, turn in turns] == [
        ("defuser", (), True),
        ("expert", (), False),
        ("defuser", ("The fourth.",), True),
    ]
    assert (done(env.next_role()), result_of(env).outcome) == (None, "solved")
    assert [type(event) for event in env.announcements[:4]] == [Step, Step, Message, Step]


def test_a_virtual_clock_asks_whoever_is_free():
    env = wires_234("tokens", Latency(fixed_s=1, input_token_s=0, output_token_s=1))
    slow = Reply("do_nothing", usage=Usage(output_tokens=4))
    roles = [take_turn(env, answer)[0] for answer in (slow, WAIT, WAIT, WAIT, WAIT, WAIT)]
    assert roles == ["defuser", "expert", "expert", "expert", "expert", "defuser"]  # at 0, 0, 1.5, 3, 4.5 and 5.5 s


@pytest.mark.parametrize("clock", ["step", "model"])
def test_a_copy_goes_its_own_way(clock):
    env = wires_234(clock)
    while not any(isinstance(event, Step) and event.action for event in env.journal.events):
        take_turn(env, "A" if done(env.next_role()) == "defuser" else WAIT)
    while done(env.next_role()) != "defuser" or env.game.seconds < 3:
        take_turn(env, WAIT)
    other = copy.deepcopy(env)
    for each, wire in ((env, "D"), (other, "A")):
        take_turn(each, wire)
        while done(each.next_role()) and each.game.seconds < 9:
            take_turn(each, WAIT)
    strikes = [sum(isinstance(event, Strike) for event in each.announcements) for each in (env, other)]
    assert (strikes, result_of(env).outcome, result_of(other).outcome) == ([0, 1], "solved", None)
