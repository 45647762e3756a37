"""Forecasts, prices and the budget's arithmetic. No Ray, and no call to a model unless a game is played."""

import asyncio
import copy
import json
from dataclasses import replace
from pathlib import Path
from uuid import uuid4

import polars as pl
import pytest

from gptnt_ray.cluster.limits.budget import Budget
from gptnt_ray.experiments.limits import Prices
from gptnt_ray.game.record import Usage
from gptnt_ray.models.limiter import Quota, RateLimiter, UsageReport
from gptnt_ray.players.seat import SeatFactory
from gptnt_ray.runner.batch import pool_spec
from mocks.projects import cli, client, games_in, plan_of, play_here, stored_run, write, write_manifest, write_player
from mocks.provider import WAIT, Fault, Text, click, cuts_wires_234, say, tagged
from tests.support.games import SMALL

PRICES = {"input_per_million": 2, "output_per_million": 10}
SOLO = ["single-parametric-sync@1"]


def priced(play):
    for step in play.steps:
        step.cost_usd = Prices(**PRICES).cost(Usage(step.input_tokens, step.output_tokens))
    return play


def cost(play):
    return sum(step.cost_usd for step in play.steps)


def started_with(budget, spec, most=50, keep=False):
    """Starts games until the budget refuses one. Unless they are kept, the budget is left as it was."""
    budget, games = budget if keep else copy.deepcopy(budget), []
    while len(games) < most and budget.can_start(game := replace(spec, game_id=uuid4().hex)):
        budget.open(game.game_id, game)
        games.append(game)
    return games


def test_cached_tokens_are_part_of_the_input():
    usage = Usage(input_tokens=1000, output_tokens=100, cached_input_tokens=800)
    assert Prices(input_per_million=1.25, cached_input_per_million=0.125, output_per_million=10).cost(usage) == 0.00135
    assert Prices(input_per_million=1.25, output_per_million=10).cost(usage) == 0.00225


@pytest.mark.slow
def test_listed_prices_are_those_that_a_call_is_billed_at(provider):
    write_player(provider, model=client("anthropic", provider), settings={"temperature": None})
    provider.answer = lambda request: Text(tagged(say("Hello.")), cached_tokens=500)
    prices = pool_spec(plan_of(suites=SOLO), "mock").client.prices
    step = play_here(suites=SOLO)[0].steps[0]
    assert prices.cost(Usage(step.input_tokens, step.output_tokens, 500)) == pytest.approx(step.cost_usd)


@pytest.mark.slow
def test_the_forecast_calls_no_model_and_spans_quick_and_long_games(provider):
    write_player(provider, capabilities={"image_dimensions": {"width": 160, "height": 120}})
    manifest = write_manifest(prices={"mock": PRICES})
    forecast = json.loads(cli("run", manifest, "--dry-run", "--json").stdout)
    assert "Cost: $" in cli("run", manifest, "--dry-run").stdout
    paced = json.loads(cli("run", manifest, "limits.requests_per_minute=1", "--dry-run", "--json").stdout)
    assert paced["seconds"] == [60 * calls for calls in forecast["model_calls"]]
    assert (forecast["games"], provider.requests) == (1, [])
    for provider.answer in (cuts_wires_234(), lambda request: Text(f"<thought>{'Hm. ' * 700}</thought>")):
        play = priced(*play_here())
        assert forecast["cost_usd"][0] < cost(play) < forecast["cost_usd"][1]
        assert forecast["input_tokens"][0] < sum(s.input_tokens for s in play.steps) < forecast["input_tokens"][1]


def test_an_unpriced_model_has_no_cost_forecast_and_no_budget(provider):
    write_player(provider)
    assert json.loads(cli("run", write_manifest(), "--dry-run", "--json").stdout)["cost_usd"] is None
    result = cli("run", write_manifest(budget_usd=5))
    assert (result.exit_code, "mock has no known price" in result.stderr) == (2, True)


def test_a_quick_win_reserves_enough_for_a_game_that_runs_out_its_timer(provider):
    write_player(provider)
    plan = plan_of(suites=SOLO)
    spec = plan.episode(*plan.games.values())
    provider.answer = cuts_wires_234()
    quick = priced(*play_here(suites=SOLO))
    provider.answer = lambda request: WAIT
    long = priced(*play_here(suites=SOLO))

    budget = Budget(30 * cost(long), 0, guess=lambda _: (0, 100 * cost(long)))
    for number in range(5):
        assert not started_with(budget, spec, most=2)[1:]
        budget.learn(f"earlier {number}", spec.setup_id, spec.mission, quick)
    assert 5 <= len(started_with(budget, spec)) <= 30


def test_the_first_games_to_finish_do_not_say_what_games_cost(provider):
    write_player(provider)
    plan, provider.answer = plan_of(suites=SOLO), cuts_wires_234()
    spec, quick = plan.episode(*plan.games.values()), priced(*play_here(suites=SOLO))
    budget = Budget(1000, 0, guess=lambda _: (0, 100))
    first, *others = games = started_with(budget, spec, keep=True)
    for game in others:
        budget.close(game.game_id, game, cost(quick), quick)
    assert (len(games), len(started_with(budget, spec))) == (10, 8)
    budget.close(first.game_id, first, cost(quick), quick)
    assert len(started_with(budget, spec)) == 50


def test_a_play_is_counted_once_whether_its_record_or_its_reports_come_first(provider):
    write_player(provider)
    plan, provider.answer = plan_of(suites=SOLO), cuts_wires_234()
    spec, play = plan.episode(*plan.games.values()), priced(*play_here(suites=SOLO))
    budget, half = Budget(10, 1, guess=lambda _: (0, 0)), UsageReport(usd_by_episode={"play": cost(play) / 2})
    budget.open("play", spec)
    budget.note_report("actor", half)
    budget.close("play", spec, cost(play), play)
    assert budget.spent == pytest.approx(1 + cost(play))
    assert budget.left == pytest.approx(9 - cost(play) / 2)  # it will take off the rest itself
    budget.note_report("actor", half)
    assert (budget.spent, budget.left) == pytest.approx((1 + cost(play), 9 - cost(play)))
    budget.note_report("actor", half)  # a call whose game actor did not live to record it
    assert budget.spent == pytest.approx(1 + 1.5 * cost(play))


def test_games_that_were_played_with_no_price_are_forecast_at_todays(provider):
    write_player(provider)
    provider.answer = cuts_wires_234()
    [game, *_] = stored_run("output/batch", suites=SOLO, attempts_per_mission=5)
    manifest = write_manifest(suites=SOLO, attempts_per_mission=15, prices={"mock": PRICES})
    forecast = json.loads(cli("run", manifest, "--dry-run", "--json").stdout)
    assert forecast["cost_usd"] == pytest.approx([10 * cost(priced(game.plays[0]))] * 2)


def test_a_seats_first_call_is_expected_to_be_as_long_as_its_instructions_and_manual(provider):
    write_player(provider, capabilities={"image_dimensions": {"width": 160, "height": 120}})
    plan, limiter = plan_of(), RateLimiter()
    [setup], factory = plan.resolved.values(), SeatFactory(limiter)

    async def admitted():
        limiter.exchange(Quota(tokens_per_second=1))
        return [await factory.seat(setup.players["expert"]).admit(wait=False) for _ in range(3)]

    assert asyncio.run(admitted()) == [True, False, False]


def spent(folder="output/batch"):
    return json.loads(Path(folder, "spending.json").read_text())["usd"]


@pytest.mark.slow
@pytest.mark.usefixtures("without_ray")
def test_games_played_before_a_price_was_known_are_priced_from_their_tokens_once(provider):
    write_player(provider, capabilities=SMALL)
    wins = cuts_wires_234()
    odd = {2: Text("", changes={"choices": []}), 6: Fault(400), 7: Fault(400), 8: Fault(400)}
    provider.answer = lambda request: odd.get(len(provider.requests)) or wins(request)
    manifest = write_manifest(suites=SOLO, attempts_per_mission=2)
    assert (cli("run", manifest).exit_code, games_in()["cost_usd"].to_list()) == (1, [None, None])

    def billed():
        answered = (request for number, request in enumerate(provider.requests, 1) if number not in (6, 7, 8))
        return sum(Prices(**PRICES).cost(Usage(request.tokens, 20)) for request in answered)

    write_manifest(suites=SOLO, attempts_per_mission=2, prices={"mock": PRICES}, budget_usd=5)
    assert f"of which ${billed():.2g} is spent" in cli("run", manifest, "--dry-run").stdout
    provider.answer, before = lambda request: Fault(401), billed()
    for _ in range(2):
        assert cli("run", manifest).exit_code == 1
        in_tables = games_in()["cost_usd"].sum() + games_in()["abandoned_cost_usd"].sum()
        assert (spent(), in_tables) == pytest.approx((before, before))
    assert pl.read_parquet("output/batch/steps.parquet")["cost_usd"].null_count() == 0


@pytest.mark.slow
@pytest.mark.usefixtures("without_ray")
def test_reading_directives_and_a_summary_are_on_the_folders_bill(provider):
    write_player(provider)
    provider.answer = lambda request: Text('{"directives": {"brief": true}}')
    players, keys = [{"player": "reference", "name": "us", "instructions": "Few words."}], {"directives_model": "mock"}
    assert "no known price" in cli("run", write_manifest(players=players, budget_usd=1, **keys)).stderr
    manifest = write_manifest(players=players, prices={"mock": PRICES}, **keys)
    assert "budget_usd is used up" in cli("run", manifest, "budget_usd=0.001").stderr
    assert provider.requests == []
    assert cli("run", manifest, "budget_usd=1").exit_code == 0
    assert cli("partners", "freeze", "us", "output/batch", "--summary-by", "mock").exit_code == 0
    first, second = (Prices(**PRICES).cost(Usage(request.tokens, 20)) for request in provider.requests)
    assert spent() == pytest.approx(first + second)


ASKING_PART = """
from gptnt_ray.sdk import ask_model

class Notes:
    def __init__(self):
        self.notes = []

    async def recall(self, past):
        try:
            self.notes.append(await ask_model(f"Note {len(past)}.", max_tokens=50))
        except Exception:
            self.notes.append("It failed.")
        return " ".join(self.notes)
"""


@pytest.mark.slow
@pytest.mark.usefixtures("without_ray")
def test_a_parts_calls_are_the_games_cost_are_not_paid_for_again_and_their_faults_are_no_move(provider):
    write_player(provider, capabilities=SMALL)
    write("agent.py", ASKING_PART)
    moves = iter([click("A"), click("D"), say("Over.")])

    def answer(request):
        if len(provider.requests) == 3:
            return Fault(500)
        return Text(f"Reply {len(provider.requests)}.") if request.max_tokens == 50 else next(moves)

    provider.answer = answer
    players = [{"player": "mock", "name": "mock", "parts": {"memory": "agent:Notes"}}]
    manifest = write_manifest(suites=SOLO, players=players, prices={"mock": PRICES}, limits={"retries": 0})
    assert [cli("run", manifest).exit_code for _ in range(2)] == [1, 0]
    assert [request.newest for request in provider.requests if request.max_tokens == 50] == [
        "Note 0.",
        *["Note 1."] * 2,
    ]
    assert "Reply 1. Reply 4." in provider.requests[4].newest
    del provider.requests[2]
    billed = sum(Prices(**PRICES).cost(Usage(request.tokens, 20)) for request in provider.requests)
    assert games_in().select("outcome", "cost_usd").row(0) == ("solved", pytest.approx(billed))


@pytest.mark.slow
@pytest.mark.usefixtures("without_ray")
def test_a_fork_that_is_priced_late_does_not_pay_again_for_its_games_calls(provider):
    write_player(provider, capabilities=SMALL)
    write("agent.py", ASKING_PART)
    moves = iter([click("A"), WAIT, click("D"), say("Over."), click("D"), say("Over.")])
    provider.answer = lambda request: Text("Noted.") if request.max_tokens == 50 else next(moves)
    keys = {"suites": SOLO, "players": [{"player": "mock", "name": "mock", "parts": {"memory": "agent:Notes"}}]}
    assert cli("run", write_manifest(**keys)).exit_code == 0
    assert cli("replay", "output/batch", games_in()["game_id"][0], "--from-step", 3).exit_code == 0
    assert cli("run", write_manifest(**keys, prices={"mock": PRICES})).exit_code == 0
    assert spent() == pytest.approx(sum(Prices(**PRICES).cost(Usage(each.tokens, 20)) for each in provider.requests))


@pytest.mark.parametrize("cap", [10, None])
def test_a_lost_actors_calls_in_flight_count_at_their_likely_cost(cap):
    budget = Budget(cap, 0, guess=lambda _: (0, 0))
    budget.note_report("actor", UsageReport(usd_in_flight=3, likely_usd_in_flight=0.25))
    assert (budget.spent, budget.in_flight) == (0, 0.25)
    budget.forget("actor")
    assert (budget.spent, budget.in_flight) == (0.25, 0)
