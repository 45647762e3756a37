"""Conditions, `arena` and players from Python, on real Ray."""

import asyncio
import json
import os
import signal
from pathlib import Path

import pytest

import gptnt_ray
from gptnt_ray import Player
from mocks.projects import KEY, cli, games_in, write, write_manifest, write_player
from mocks.provider import WAIT, cuts_wires_234

pytestmark = pytest.mark.usefixtures("ray_instance", "no_actor_is_left")


def test_a_careless_variant_is_found_worse_and_an_identical_one_is_not_found_to_differ():
    conditions = {"stock": {}, "twin": None, "careless": {"instructions": {"defuser": "Just guess. Sing."}}}
    manifest = write_manifest(players=["reference"], only={"modules": "Keypad, Memory"}, conditions=conditions)
    result = cli("arena", manifest, "--json")
    twin, careless = json.loads(result.stdout)
    assert (result.exit_code, twin["verdict"], twin["difference"], twin["pairs"]) == (0, "undecided", 0, 20)
    assert (careless["verdict"], careless["confidence"]) == ("worse", 0.975)
    assert careless["p_adjusted"] == 2 * careless["p_value"]
    assert careless["ci_high"] < -0.3
    assert "does not understand 'Sing'" in result.stderr

    early = games_in().sort("started_at").head(30)
    assert early["condition"].value_counts()["count"].min() >= 8
    stored = json.loads(Path("output/batch/run.json").read_text())["plan"]
    assert [each["ingredients"]["defuser"].get("directives") for each in stored] == [None, None, {"guess": True}]

    again = cli("arena", manifest, "only.modules=Memory")
    assert "0 of 30 games to play" in again.stderr
    for words in ("The candidate is worse: -100.0 points (97.5% CI", "Of 10 shared", "Corrected for 2 comparisons."):
        assert words in again.stdout


def test_an_interrupted_arena_keeps_and_shows_what_finished_and_what_did_not(provider):
    write_player(provider)
    signals = []

    def answer(request):
        if len(provider.requests) <= 10:  # two games
            return cuts_wires_234()(request)
        if not signals:
            signals.append(os.kill(os.getpid(), signal.SIGINT))
        return WAIT

    provider.answer = answer
    conditions = {"stock": {}, "cold": {"model_settings": {"temperature": 0}}, "third": {}}
    manifest = write_manifest(rooms=1, attempts_per_mission=2, conditions=conditions)
    result = cli("arena", manifest)
    statuses = dict(games_in().select("condition", "status").rows())
    assert (result.exit_code, statuses) == (130, {"stock": "finished", "cold": "finished", "third": "unfinished"})
    assert "No difference is shown: +0.0 points (97.5% CI" in result.stdout
    assert "No difference is shown: -100.0 to +0.0 points (97.5% CI" in result.stdout
    assert [request.body["temperature"] for request in provider.requests[:10]] == [0.6] * 5 + [0] * 5


def test_players_from_a_notebook_reach_ray_with_their_parts(provider):
    provider.answer = cuts_wires_234()
    ending = " Over."
    radio = Player.create(
        model="mock", base_url=f"{provider.url}/v1", api_key=KEY, speaker=lambda message, situation: message + ending
    )
    settings = {"suites": "single-self-sync@1", "only": {"modules": "Wires", "seeds": 234}}

    async def cell():
        return gptnt_ray.run([radio], **settings)

    with pytest.warns(UserWarning, match="counts pictures as free"):
        tables = asyncio.run(cell())
    assert tables.games.select("outcome").collect().item() == "solved"
    assert "Cut the fourth wire. Over." in tables.steps.collect()["message"].to_list()
    assert KEY not in Path("output/run/run.json").read_text()


FRAGILE = """\
from pathlib import Path
from gptnt_ray import Player

class Fragile:
    def on_start(self, start):
        self.seed = start.mission.seed

    async def on_end(self, end):
        from limits.seeds import refuse
        refuse(self.seed, int(Path(__file__).with_name("unlucky.txt").read_text()))

player = Player.create(name="fragile", hooks=[Fragile], files=["unlucky.txt"])
"""


def test_code_travels_with_its_player_and_what_it_raises_is_an_error_outside_the_score():
    write("fragile_agent.py", FRAGILE)
    write("unlucky.txt", "234")
    write("limits/seeds.py", "def refuse(seed, unlucky):\n    return 1 / (seed - unlucky)\n")
    # Ray was started in another folder, so its actors can only know these files from what they are sent.
    manifest = write_manifest(players=["fragile_agent:player"], only={"modules": "Wires", "seeds": [234, 286]})
    result = cli("run", manifest, "--json")
    [row] = json.loads(result.stdout)
    assert (result.exit_code, row["defuser"], row["games"], row["solved"], row["errors"]) == (1, "fragile", 1, 1, 1)
    failed = games_in().filter(status="error").row(0, named=True)
    assert (failed["seed"], failed["outcome"], failed["replays"]) == (234, None, 0)
    assert 'File "fragile_agent.py", line 10, in on_end' in failed["error"]
    assert 'File "limits/seeds.py", line 2, in refuse\n    return 1 / (seed - unlucky)' in failed["error"]


def test_an_arena_from_python_with_fresh_rules_and_the_oracle():
    conditions = {"usual": {}, "fresh": {"rules": "fresh-5"}, "oracle": {"ablation": "oracle-expert"}}
    table = gptnt_ray.arena(Player.create(), conditions, only={"modules": "Wires", "limit": 2})
    assert table.select("condition", "expert", "pairs", "candidate_solved").rows() == [
        ("fresh", "reference", 2, 2),
        ("oracle", "oracle", 2, 2),
    ]
    fresh = games_in("output/arena").filter(condition="fresh")
    assert fresh.select("rules", "rule_seed").unique().rows() == [("fresh-5", None)]
    assert cli("replay", "output/arena").exit_code == 0
