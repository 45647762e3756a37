import json
from collections import Counter
from datetime import UTC, datetime, timedelta
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest

import gptnt_ray
from gptnt_ray.config.errors import InputError
from gptnt_ray.plan.pilot import pilot_of, pilot_size
from gptnt_ray.results.folder import RunFolder
from gptnt_ray.runner.batch import pool_spec
from gptnt_ray.runner.forecast.guess import Use
from gptnt_ray.runner.forecast.pooling import Owed, Place, Played, draws_of, likely_shares, range_of
from gptnt_ray.runner.forecast.published import PUBLISHED
from gptnt_ray.runner.forecast.samples import fair_samples
from mocks.campaign import MockCampaign
from mocks.projects import WIRES_234, cli, games_in, plan_of, stored_run, write, write_manifest, write_player
from mocks.provider import Fault, Text, cuts_wires_234, tagged
from scripts.check_forecast import holds
from scripts.published_games import figures_of, left_out, read_seats
from tests.support.games import SMALL
from tests.support.shared import DATA, needs_shared_data

PRICES = {"mock": {"input_per_million": 2, "output_per_million": 10}}
SOLO = ["single-parametric-sync@1"]
ONE = Use(1, 1, 1, 1, 1)


def dry_run(manifest, *arguments):
    return json.loads(cli("run", manifest, *arguments, "--dry-run", "--json").stdout)


@pytest.mark.slow
@pytest.mark.usefixtures("without_ray")
def test_a_pilot_counts_towards_the_run_and_its_forecast_holds_the_bill(provider):
    campaign = MockCampaign(provider)
    manifest = campaign.write(
        seeds=1, models=["terse"], modules=["Wires", "Keypad", "Venn"], conditions=["plain", "thinking"], pace=4
    )
    small = cli("run", manifest, "--pilot", "3")
    first = set(games_in()["game_id"])
    assert (small.exit_code, len(first), "Solved" in small.stdout) == (0, 3, False)
    assert sum(row["owed"] for row in json.loads(cli("results", "output/batch", "--json").stdout)) == 11
    assert cli("status", "output/batch").exit_code == 1

    forecast = json.loads(cli("run", manifest, "--pilot", "50%", "--json").stdout)
    assert first < set(games_in()["game_id"])
    assert (forecast["games"], forecast["by_player_and_suite"][0]["measured_games"]) == (7, 7)
    rows = [part["likely"]["cost_usd"] for part in forecast["by_player_and_suite"]]
    assert (len(rows) > 1, sum(rows)) == (True, pytest.approx(forecast["likely"]["cost_usd"]))
    before = campaign.usd
    assert "7 of 14 games to play" in cli("run", manifest).stderr
    assert forecast["cost_usd"][0] < campaign.usd - before < forecast["cost_usd"][1]
    assert games_in()["cost_usd"].sum() == pytest.approx(campaign.usd)


def test_a_pilot_is_spread_over_every_kind_of_game_and_grows_without_losing_any():
    suites = ["single-self-sync@1", "single-solo-player-sync@1", "multi-self-sync@1"]
    plan = plan_of(
        players=["reference"], suites=suites, only=None, attempts_per_mission=2, conditions=dict.fromkeys("abc")
    )
    pilot = pilot_of(plan, pilot_size("5%"))
    assert (len(plan.games), len(pilot.games)) == (1380, 69)
    assert pilot_of(plan, 20).games.keys() < pilot.games.keys() == pilot_of(plan, 69).games.keys()
    assert pilot_of(plan, 5000).games == plan.games
    planned, chosen = (Counter(game.setup.setup_id for game in each.games.values()) for each in (plan, pilot))
    assert all(abs(chosen[key] - count / 20) <= 1 for key, count in planned.items())
    singles = Counter(game.mission.components[0] for game in pilot.games.values() if len(game.mission.components) == 1)
    assert (len(singles), min(singles.values()) >= 4, max(singles.values()) <= 8) == (11, True, True)


@pytest.mark.parametrize("size", ["0", "0%", "101%", "0.05", "-3", "five", ""])
def test_a_pilot_of_no_clear_size_is_refused(size):
    result = cli("run", "--pilot", size)
    assert (result.exit_code, "--pilot: expected a share" in result.stderr) == (2, True)
    assert (pilot_size("2.5%"), pilot_size("48")) == (Fraction(1, 40), 48)


def pooled(played, owed):
    """Ranges by condition and in all, from (condition, cost) for each played game and a count for each condition."""
    seats = [Played(str(n), place(name), ONE, Use(*[usd] * 5)) for n, (name, usd) in enumerate(played)]
    draws = draws_of(seats, [Owed(place(name), ONE, count) for name, count in owed.items()], range(len(owed)))
    return [[use.usd for use in range_of(each)] for each in (*draws, draws.sum(axis=0))]


def place(condition):
    return Place("mock", "defuser", "suite", None, condition, "Wires")


def test_five_percent_of_heavy_tailed_games_hold_the_cost_and_show_a_dear_condition():
    random = np.random.default_rng(0)
    costs = {name: scale * random.lognormal(0, 0.7, 660) for name, scale in (("a", 1), ("b", 0.7), ("dear", 10))}
    played = [(name, usd) for name, each in costs.items() for usd in each[:33]]
    *parts, whole = pooled(played, dict.fromkeys(costs, 627))
    assert holds([end / sum(each[33:].sum() for each in costs.values()) for end in whole])
    for (low, likely, high), each in zip(parts, costs.values(), strict=True):
        assert low < each[33:].sum() < high
        assert likely == pytest.approx(each[33:].sum(), rel=0.3)


def test_a_condition_that_has_not_been_played_gets_a_wide_range():
    played = [("seen", usd) for usd in np.random.default_rng(0).lognormal(0, 0.3, 60)]
    seen, new, _ = pooled(played, {"seen": 100, "new": 100})
    assert seen[2] / seen[0] < 1.5
    assert new[0] < seen[1] / 4 < seen[1] * 4 < new[2]


def test_likely_figures_add_up_and_the_surest_part_moves_least():
    spreads = np.array([0.01, 1, 1, 1]).reshape(4, 1, 1)
    draws = np.random.default_rng(0).lognormal(0, spreads, (4, len(ONE), 400))
    draws[:, Use._fields.index("usd")] = 0  # a free model
    shares = likely_shares(draws)
    assert np.sum(shares, axis=0) == pytest.approx(range_of(draws.sum(axis=0))[1])
    assert shares[0].calls == pytest.approx(1, abs=0.01)


@pytest.mark.usefixtures("without_ray")
def test_an_arena_scores_no_pilot_until_nothing_is_left(provider):
    write_player(provider, capabilities=SMALL)
    provider.answer = cuts_wires_234()
    write("pilot_scorer.py", "def one(game):\n    return 1\n")
    manifest = write_manifest(suites=SOLO, conditions={"a": None, "b": {"instructions": "Be brief."}})
    command = ("arena", manifest, "--pilot", "1", "--scorer", "pilot_scorer:one")
    pilot = cli(*command)
    assert (pilot.exit_code, gptnt_ray.load("output/batch").scores.collect().height) == (0, 0)
    assert "fewer than 5 games to go by for mock." in pilot.stdout
    cli("run", manifest)
    finished = cli("run", manifest, "--pilot", "1")
    assert (finished.exit_code, "Solved" in finished.stdout, "plays the rest" in finished.stdout) == (0, True, False)


@pytest.mark.usefixtures("without_ray")
def test_a_pilot_that_stops_short_says_so(provider):
    write_player(provider, capabilities=SMALL)
    provider.answer = lambda request: Fault(401)
    result = cli("run", write_manifest(suites=SOLO, attempts_per_mission=3), "--pilot", "1")
    assert (result.exit_code, "1 of the pilot's games are still owed" in result.stderr) == (1, True)
    assert ("The pilot is not finished" in result.stdout, "plays the rest" in result.stdout) == (True, False)


@pytest.mark.usefixtures("without_ray")
def test_python_plays_a_pilot_and_leaves_the_rest_owed(provider):
    write_player(provider, capabilities=SMALL)
    provider.answer = cuts_wires_234()
    keys = {"suites": SOLO, "only": WIRES_234, "attempts_per_mission": 4}
    with pytest.raises(InputError, match=r"gptnt_ray\.run: pilot: expected a share"):
        gptnt_ray.run("mock", pilot=0.05, **keys)
    with pytest.warns(UserWarning, match="The pilot is 1 of the 4 planned games") as warned:
        assert gptnt_ray.run("mock", pilot="25%", **keys).games.collect().height == 1
    assert warned[-1].filename == __file__
    assert [row["owed"] for row in json.loads(cli("results", "output/run", "--json").stdout)] == [3]


def test_a_pilot_is_suggested_that_reaches_a_rare_player_and_a_small_budget_is_pointed_out(provider):
    write_player(provider)
    teams = [{"defuser": "mock"}, {"defuser": "reference", "expert": "reference"}]
    keys = {"suites": [*SOLO, "single-self-sync@1", "single-self-async@1", "multi-self-sync@1"], "pairings": teams}
    manifest = write_manifest(players=["mock", "reference"], only={"limit": 30}, prices=PRICES, budget_usd=0.01, **keys)
    shown = cli("run", manifest, "--dry-run").stdout
    assert "add --pilot 34 " in shown  # ten games for the player that has 30 of 100
    assert "likely to stop short" in shown
    assert "likely to stop short" not in cli("run", manifest, "budget_usd=1000", "--dry-run").stdout


def test_the_starting_forecast_is_split_by_player_and_suite_and_suggests_a_pilot(provider):
    for name in ("mock", "unpriced"):
        write_player(provider, name)
    suites = ["single-pairwise-sync@1", "multi-self-sync@1"]
    manifest = write_manifest(players=["mock", "unpriced"], suites=suites, only=None, prices=PRICES)
    forecast = dry_run(manifest)
    parts = forecast["by_player_and_suite"]
    assert [(part["player"], part["suite"], part["games"], part["cost_usd"] is None) for part in parts] == [
        (name, suite, games, name == "unpriced")
        for name in ("mock", "unpriced")
        for suite, games in zip(suites[::-1], (10, 330), strict=True)
    ]
    low, high = forecast["input_tokens"]
    assert low < forecast["likely"]["input_tokens"] < high
    assert sum(part["likely"]["input_tokens"] for part in parts) == pytest.approx(forecast["likely"]["input_tokens"])
    assert "add --pilot 40 " in cli("run", manifest, "--dry-run").stdout
    assert provider.everything == []


@pytest.mark.slow
def test_finished_setups_speak_for_a_new_one_but_not_games_that_overtook_an_unfinished_one(provider):
    write_player(provider, capabilities=SMALL)
    provider.answer = cuts_wires_234()
    keys = {"suites": SOLO, "prices": PRICES, "attempts_per_mission": 5}
    games = stored_run("output/batch", conditions={"a": None}, **keys)
    plan = plan_of(conditions=dict.fromkeys("ab"), **keys)
    forecast = dry_run("batch.yaml")
    assert forecast["by_player_and_suite"][0]["measured_games"] == 5
    assert forecast["likely"]["cost_usd"] == pytest.approx(sum(game.plays[0].cost_usd for game in games), rel=0.3)

    folder, start = RunFolder(Path("output/batch")), datetime(2026, 1, 1, tzinfo=UTC)
    for number, game in enumerate(games):
        game.plays[0].started_at = start + timedelta(minutes=number)
        folder.store(game)
    begun = [([*plan.resolved][1], start + timedelta(seconds=90))]
    samples = fair_samples(plan, folder, {"mock": pool_spec(plan, "mock")}, {game.game_id for game in games}, begun)
    assert {game.game_id for each in samples.values() for game in each} == {game.game_id for game in games[:2]}


def test_games_whose_tokens_were_not_counted_do_not_look_free(provider):
    write_player(provider, capabilities=SMALL)
    wins = cuts_wires_234()
    provider.answer = lambda request: Text(tagged(wins(request)), changes={"usage": None})
    stored_run("output/batch", suites=SOLO, attempts_per_mission=5, reflections=False)
    forecast = dry_run(write_manifest(suites=SOLO, attempts_per_mission=9, prices=PRICES))
    assert (forecast["by_player_and_suite"][0]["measured_games"], forecast["cost_usd"][0] > 0) == (0, True)


@needs_shared_data
@pytest.mark.slow
def test_the_starting_figures_are_those_of_the_published_games_and_hold_a_model_that_is_left_out():
    seats = read_seats(DATA / "gptnt" / "v1" / "submissions")
    assert figures_of(seats) == PUBLISHED
    held = [low.input_tokens < used.input_tokens < high.input_tokens for _, used, (low, _, high) in left_out(seats)]
    assert held == [True] * 5
