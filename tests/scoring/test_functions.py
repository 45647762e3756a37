"""Scorers that are Python functions."""

import importlib
import json
import sys
from pathlib import Path

import polars as pl
import pytest

import gptnt_ray
from gptnt_ray.results.folder import RunFolder
from mocks.projects import cli, stored_run, write

SCORERS = """
import json
import numpy as np
from gptnt_ray.results.scores import Score

def talk(game):
    open("calls", "a").write(game.id + "\\n")
    return sum(step.message is not None for step in game.steps if not step.is_reflection)

def several(game):
    return {"won": np.bool_(game.won), "serial": np.int64(len(game.final_state["widgets"])), "needy": None}

def wires_seen(game, step):
    if step.role == "defuser":
        return Score(value=len(step.state["modules"][0]["wires"]), explanation="=1+1")

async def generated(game):
    yield Score(value=game.rules.rule_seed, name="seed")

def weighed(game):
    return json.load(open("weights.json"))[game.id]

def late_fault(game):
    return 1 / (game.id != open("bad").read())
"""


@pytest.fixture
def games():
    write("mine.py", SCORERS)
    return stored_run(players=["reference"], only={"modules": ["Wires"], "limit": 3})


def scores():
    return gptnt_ray.load("run").scores.collect()


def calls():
    return len(Path("calls").read_text().split())


def test_scores_are_kept_and_only_what_is_new_is_added(games):
    assert scores().columns == ["game_id", "scorer", "value", "role", "step", "explanation", "version"]
    newest = RunFolder(Path("run")).files(finished=True)[games[0].game_id]
    newest.rename("aside")
    assert cli("score", "run", "--scorer", "mine:talk").exit_code == 0
    Path("aside").rename(newest)
    result = cli("score", "run", "--scorer", "mine.py:talk", "--json")
    assert (calls(), "3 of 3 finished games, 1 just now" in result.stderr) == (2 + 3, True)
    assert len(next(Path("run/scores").iterdir()).read_text().splitlines()) == 3
    said = gptnt_ray.load("run").steps.filter(~pl.col("is_reflection")).group_by("game_id").agg(pl.count("message"))
    assert {row["game_id"]: row["value"] for row in json.loads(result.stdout)} == dict(said.collect().rows())


def test_a_changed_scorer_is_a_new_version_and_the_old_one_is_kept(games):
    cli("score", "run", "--scorer", "mine:talk")
    first = scores()
    write("mine.py", SCORERS.replace("return sum(", "return 100 + sum("))
    del sys.modules["mine"]
    cli("score", "run", "--scorer", "mine:talk")
    assert scores()["value"].to_list() == (first["value"] + 100).to_list()
    assert set(scores()["version"]).isdisjoint(first["version"])
    write("mine.py", SCORERS)
    del sys.modules["mine"]
    cli("score", "run", "--scorer", "mine:talk")
    assert (scores().equals(first), len([*Path("run/scores").iterdir()])) == (True, 2)


def test_a_torn_line_costs_only_its_own_game(games):
    cli("score", "run", "--scorer", "mine:talk")
    whole, (path,) = scores(), Path("run/scores").iterdir()
    path.write_bytes(path.read_bytes()[:-5])
    assert len(scores()) == 2
    cli("score", "run", "--scorer", "mine:talk")
    assert (scores().equals(whole), len(path.read_text().splitlines())) == (True, 4)


def test_scores_follow_a_file_that_their_function_reads_and_old_and_new_are_never_mixed(games):
    first, second, third = sorted(game.game_id for game in games)

    def scored(*weights):
        write("weights.json", json.dumps(dict(zip((first, second, third), weights, strict=False))))
        result = cli("score", "run", "--scorer", "mine:weighed")
        return result.exit_code, "has changed" in result.stderr, scores().sort("game_id")["value"].to_list()

    assert scored(1, 1, 1) == scored(1, 1, 1) == (0, False, [1, 1, 1])
    assert scored(1, 2, 2) == (0, True, [1, 2, 2])
    assert scored(1, 3)[::2] == (2, [1, 3])


def test_a_scorer_may_give_named_scores_or_score_steps(games):
    for name in ("several", "wires_seen", "generated"):
        assert cli("score", "run", "--scorer", f"mine:{name}").exit_code == 0
    game, own = games[0].plays[-1], scores().filter(game_id=games[0].game_id)
    by_name = {"several.won": 1, "several.serial": len(game.final_state["widgets"]), "several.needy": None}
    assert dict(own.filter(pl.col("step").is_null())["scorer", "value"].rows()) == by_name | {"generated.seed": 1}
    turns = [step.step for step in game.steps if step.role == "defuser" and not step.is_reflection]
    wires = len(game.final_state["modules"][0]["wires"])
    expected = [("defuser", step, wires, "=1+1") for step in turns]
    assert own.filter(scorer="wires_seen")["role", "step", "value", "explanation"].rows() == expected


def test_a_fault_in_a_scorer_names_its_game_and_loses_nothing(games):
    last = max(game.game_id for game in games)
    write("bad", last)
    result = cli("score", "run", "--scorer", "mine:late_fault")
    assert (result.exit_code, len(scores())) == (2, 2)
    assert f"late_fault failed on game {last[:8]}" in result.stderr
    assert "ZeroDivisionError" in result.stderr


@pytest.mark.parametrize(
    ("source", "arguments", "message"),
    [
        ("def f(game): return 'good'", ["odd:f"], "expected a number"),
        ("def f(game): return [1, 2]", ["odd:f"], "a list of Scores"),
        ("def f(game): return float('nan')", ["odd:f"], "must be finite"),
        ("def f(game): return {'a b': 1}", ["odd:f"], "'a b' cannot name a score"),
        ("def strikes(game): return 1", ["odd:strikes"], "is a column of the games table"),
        ("def f(game): return 1", ["odd:f", "--name", "../x"], "cannot name a score"),
        ("def f(game): return 1", ["odd:f", "budget_usd=1"], "there is no --judge"),
        ("from gptnt_ray.scoring import Score\ndef f(game): return Score(value=1, step=2)", ["odd:f"], "its role too"),
        ("f = 3", ["odd:f"], "must be a function"),
        ("async def f(game): return await game.ask_judge('?', None)", ["odd:f"], "Name a model with --judge"),
        ("", ["blam"], "blame"),
        ("", ["gone.md"], "gone.md"),
    ],
)
def test_bad_scorers_are_refused(source, arguments, message):
    stored_run(players=["reference"])
    write("odd.py", source)
    result = cli("score", "run", "--scorer", *arguments)
    assert (result.exit_code, message in result.stderr, len(scores())) == (2, True, 0), result.stderr


def test_from_python_a_function_runs_as_its_version_says(games, monkeypatch):
    monkeypatch.syspath_prepend(".")
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    source = "LEVEL = 1\ndef level(game): return LEVEL\n"
    write("levels.py", source)
    levels = importlib.import_module("levels")
    old = levels.level
    assert gptnt_ray.score("run", old)["value"].to_list() == [1] * 3
    write("levels.py", source.replace("return", "return 200 +"))
    with pytest.raises(gptnt_ray.InputError, match="Reload levels"):
        gptnt_ray.score("run", old)
    importlib.reload(levels)
    assert gptnt_ray.score("run", old)["value"].to_list() == [1] * 3
    assert gptnt_ray.score("run", levels.level)["value"].to_list() == [201] * 3
    levels.LEVEL = 7
    with pytest.raises(gptnt_ray.InputError, match=r"levels\.LEVEL is not what"):
        gptnt_ray.score("run", levels.level)
