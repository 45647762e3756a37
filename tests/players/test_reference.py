import asyncio
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

import gptnt_ray
from gptnt_ray.game.observation import ObservationConfig
from gptnt_ray.players import ReferencePlayer
from gptnt_ray.rules.rule_set import rule_set
from gptnt_ray.simulator.simulator import Simulator
from mocks.episodes import play_seats, reference_seat
from mocks.projects import cli, games_in, play_here, stored_run, turns_of
from tests.players.talk import protocol
from tests.support.bench import Bench, mission, missions


def played(spec, clock, rule_seeds):
    participants = {}
    for role, rule_seed in zip(("defuser", "expert"), rule_seeds, strict=True):
        participants[role] = (
            reference_seat(protocol(role), rule_set(rule_seed)),
            protocol(role),
            ObservationConfig(with_view=True),
        )
    return asyncio.run(play_seats(Simulator(spec), participants, clock))


@pytest.mark.slow
@given(missions(max_modules=3, time_limit=1200), st.sampled_from(["step", "model"]))
def test_every_dealt_bomb_can_be_solved_from_what_is_visible(spec, clock):
    record = played(spec, clock, (spec.rule_seed, spec.rule_seed))
    assert (record.outcome, record.final_state["strikes"]) == ("solved", [])
    assert not any(step.errors for step in record.steps)


def test_only_the_experts_rules_matter():
    spec = mission("Wires", rule_seed=1764)
    assert played(spec, "step", (1, 1764)).outcome == "solved"
    assert played(spec, "step", (1764, 1)).outcome == "timeout"


@pytest.mark.slow
@given(missions(max_modules=2, rule_seed=1764, time_limit=90))
def test_a_wrong_manual_crashes_nothing(spec):
    assert played(spec, "step", (1, 1)).outcome is not None


@given(st.text())
def test_the_expert_answers_words_that_it_does_not_know(text):
    expert = ReferencePlayer().script(protocol("expert"), rule_set(1))
    openings = ("", "A grid of dots has rings ", "Plain wires run across. From the top they are ", "A display reads ")
    assert all("send_message" in expert.reply([f"{opening}{text}."], None) for opening in openings)


@pytest.mark.parametrize(
    ("name", "secret"),
    [("Password", "SOUND"), ("Morse", "beats"), ("Wires", "1F5CM4"), ("WireSequence", "terminal=5")],
)
def test_the_view_holds_nothing_that_is_out_of_sight(name, secret):
    bench = Bench.zoomed(name, optional_widgets=1 if name == "Morse" else 2)
    assert secret.replace("terminal=", "'startPositionNumber': ") in str(bench.state)
    assert secret not in repr(bench.observe(with_view=True).view)
    assert bench.observe().view is None


@pytest.mark.slow
@pytest.mark.parametrize("suite", ["single-solo-player-sync", "single-parametric-sync", "single-self-async"])
def test_reference_plays_alone_and_in_real_time(suite):
    records = play_here(suites=[suite], players=["reference"], only={"seeds": [561]})
    assert [record.outcome for record in records] == ["solved"] * 11
    assert any(step.message for record in records for step in turns_of(record)) == ("async" in suite)


@pytest.mark.slow
@pytest.mark.parametrize("seconds", [0.4, 1.3])
def test_simon_is_won_when_replies_take_time(seconds):
    clock = {"kind": "tokens", "fixed_s": seconds}
    games = [gptnt_ray.play(f"Simon-{seed}", style="async", clock=clock) for seed in range(6)]
    assert [(game.outcome, game.strikes) for game in games] == [("solved", 0)] * 6


@pytest.mark.slow
def test_reference_solves_every_official_mission_under_both_rule_seeds():
    suites = [f"{name}@{revision}" for name in ("single-self-sync", "multi-self-sync") for revision in (1, 2)]
    stored_run("output/batch", suites=suites, players=["reference"], only=None)
    result = cli("run", "batch.yaml", "--json")  # nothing is owed, so it only reports
    assert result.exit_code == 0
    assert [(row["solved"], row["games"]) for row in json.loads(result.stdout)] == [
        (10, 10),
        (10, 10),
        (110, 110),
        (110, 110),
    ]
    assert games_in()["strikes"].sum() == 0
