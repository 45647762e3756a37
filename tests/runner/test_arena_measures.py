"""An arena that compares a score or a column."""

import json
from pathlib import Path

import pytest

import gptnt_ray
from mocks.projects import cli, write_manifest, write_player
from mocks.provider import Text

pytestmark = pytest.mark.usefixtures("without_ray")
ARENA = {"only": {"modules": "Wires", "limit": 2}, "conditions": {"stock": {}, "twin": {}}}
SCORERS = """
def half(game):
    return 0.5

def both(game):
    return {"one": 1, "two": 2}
"""


@pytest.fixture
def manifest():
    Path("arena_scorers.py").write_text(SCORERS)
    Path("rubric.md").write_text("Give 1 if the Defuser was brief, and otherwise 0.")
    return write_manifest(players=["reference"], **ARENA)


@pytest.mark.slow
def test_a_scorers_only_score_is_the_default_measure(manifest):
    def compared(*options):
        result = cli("arena", manifest, "--json", *options)
        assert result.exit_code == 0, result.output
        [row] = json.loads(result.stdout)
        return row.get("measure"), row.get("candidate_mean"), result.stderr

    assert compared("--scorer", "arena_scorers:half")[:2] == ("half", 0.5)
    assert compared("--scorer", "arena_scorers:both", "--measure", "both.two")[:2] == ("both.two", 2)
    measure, _, said = compared("--scorer", "arena_scorers:both")
    assert (measure, "both.one, both.two" in said) == (None, True)


@pytest.mark.slow
def test_the_python_arena_takes_a_function():
    def three(game):
        return 3

    table = gptnt_ray.arena("reference", scorer=three, **ARENA)
    assert table.select("measure", "baseline_mean", "difference", "unscored").rows() == [("three", 3, 0, 0)]


@pytest.mark.slow
def test_games_that_the_judge_failed_on_are_owed_and_keep_the_verdict_open(manifest, provider):
    write_player(provider, "judge")
    provider.answer = lambda request: Text(
        '{"explanation": "Brief.", "score": 1}' if len(provider.requests) < 2 else "?"
    )
    result = cli("arena", manifest, "--scorer", "rubric.md", "--judge", "judge", "--json")
    [row] = json.loads(result.stdout)
    unscored = row["baseline"]["unscored"] + row["candidate"]["unscored"]
    assert (result.exit_code, row["measure"], row["difference"], 0 < unscored == row["uncertain_games"]) == (
        1,
        "rubric",
        None,
        True,
    )


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--measure", "turn"], "Did you mean 'turns'"),
        (["--scorer", "arena_scorers:half", "--measure", "other"], "unknown measure 'other'"),
        (["--scorer", "rubric.md"], "needs a model as its judge"),
        (["--judge", "reference"], "none is given"),
    ],
)
def test_a_bad_measure_or_scorer_is_refused_before_any_game(manifest, options, words):
    result = cli("arena", manifest, *options)
    assert (result.exit_code, words in result.stderr, Path("output").exists()) == (2, True, False)


def test_a_forecast_says_that_it_leaves_the_judge_out(manifest, provider):
    write_player(provider, "judge")
    command = ("arena", manifest, "--dry-run", "--scorer", "rubric.md", "--judge", "judge")
    assert "These figures are for the games alone. The calls of the judge, judge, come on top" in cli(*command).stdout
    assert json.loads(cli(*command, "--json").stdout)["unforecast_judge"] == "judge"
