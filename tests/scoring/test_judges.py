"""Scorers that ask a model."""

import json
from pathlib import Path

import pytest

import gptnt_ray
from mocks.projects import KEY, cli, stored_run, write, write_player
from mocks.provider import Fault, Text

pytestmark = pytest.mark.usefixtures("without_ray")
PRICES = {"judge": {"input_per_million": 1000, "output_per_million": 1000}}


def verdict(score, explanation="Fine."):
    return Text(json.dumps({"explanation": explanation, "score": score}))


@pytest.fixture
def games(provider):
    write_player(provider, "judge", settings={"max_tokens": 100})
    write("polite.md", "Are {they} polite?")
    provider.answer = lambda request: verdict(0.5)
    return stored_run(players=["reference"], only={"modules": ["Wires"], "limit": 3})


def score(*arguments, scorer="polite.md"):
    return cli("score", "run", "--scorer", scorer, "--judge", "judge", "rooms=1", *arguments)


def scores():
    return gptnt_ray.load("run").scores.collect()


def test_a_rubric_grades_each_game_once_from_its_transcript(games, provider):
    provider.answer = lambda request: Text(f'Draft: {{"score": 0}}\n```json\n{verdict(0.5, KEY).text}\n```')
    assert (score().exit_code, score().exit_code, len(provider.requests)) == (0, 0, 3)
    assert (scores()["scorer"].to_list(), scores()["value"].to_list()) == (["polite"] * 3, [0.5] * 3)
    first = next(step.message for step in games[0].plays[-1].steps if step.message)
    assert any(first in request.newest and "Are {they} polite?" in request.newest for request in provider.requests)
    assert not any("true state" in request.text for request in provider.requests)
    assert not any(KEY in path.read_text() for path in Path("run/scores").iterdir())


def test_a_rubric_may_grade_turns_and_sees_nothing_after_them(games, provider):
    write("clear.yaml", {"rubric": "Clear?", "each": "expert", "lowest": 1, "highest": 5, "with_state": True})
    provider.answer = lambda request: verdict(4)
    assert score(scorer="clear.yaml").exit_code == 0
    said = [
        (g.game_id, s.step)
        for g in games
        for s in g.plays[-1].steps
        if s.role == "expert" and s.message and not s.is_reflection
    ]
    assert sorted(scores().filter(role="expert", value=4)["game_id", "step"].rows()) == sorted(said) != []
    for request in provider.requests:
        assert "Expert" in request.newest.partition("\n</transcript>")[0].splitlines()[-1]
        assert '"serialNumber"' in request.newest


def test_another_judge_or_rubric_is_another_version(games, provider):
    versions = set()
    for arguments, rubric in (((), "A?"), ((), "B?"), (("model_settings.temperature=0.1",), "B?"), ((), "A?\r\n")):
        write("polite.md", rubric)
        score(*arguments)
        versions |= set(scores()["version"])
    assert (len(versions), len(provider.requests)) == (3, 9)


def test_a_changed_function_pays_for_no_question_again(games, provider):
    source = """
from pydantic import BaseModel
class Verdict(BaseModel):
    score: float
async def mine(game):
    try:
        return FACTOR * (await game.ask_judge(game.transcript(), Verdict)).score
    except Exception:
        return -1
"""
    for factor in (2, 4):
        write(f"times_{factor}.py", source.replace("FACTOR", str(factor)))
        assert score(scorer=f"times_{factor}:mine").exit_code == 0
        assert (scores()["value"].to_list(), len(provider.requests)) == ([factor / 2] * 3, 3)


@pytest.mark.parametrize(
    "bad",
    [
        verdict(7),
        Text("It was fine."),
        Text('{"explanation": "x", "detail": {"explanation": "inner", "score": 1}, "score": '),
    ],
)
def test_an_answer_that_does_not_fit_is_asked_for_again(games, provider, bad):
    provider.answer = lambda request: verdict(0.25) if request.turn else bad
    assert (score().exit_code, scores()["value"].to_list()) == (0, [0.25] * 3)


@pytest.mark.parametrize(
    "fault", [Fault(400, "No."), Text("?"), Text(verdict(1).text, finish="length"), Text("", finish="content_filter")]
)
def test_a_game_that_the_judge_fails_on_is_owed_and_not_scored(games, provider, fault):
    one = next(step.message for step in games[1].plays[-1].steps if step.message)
    provider.answer = lambda request: fault if one in request.text else verdict(1)
    result = score("limits.retries=0")
    assert (result.exit_code, "1 games are still owed" in result.stderr) == (1, True), result.stderr
    assert set(scores()["game_id"]) == {games[0].game_id, games[2].game_id}
    provider.answer = lambda request: verdict(0)
    assert (score().exit_code, sorted(scores()["value"])) == (0, [0, 1, 1])


def test_a_judge_is_on_the_runs_bill_and_under_its_cap(games, provider):
    record = json.loads(Path("run/run.json").read_text())
    record["manifest"] |= {"budget_usd": 0.01, "prices": PRICES}
    Path("run/run.json").write_text(json.dumps(record))
    result = score()
    assert (result.exit_code, provider.requests, "budget_usd cannot pay" in result.stderr) == (1, [], True)
    assert score("budget_usd=5").exit_code == 0
    read = sum(request.tokens for request in provider.requests) / 1000
    assert read < json.loads(Path("run/spending.json").read_text())["usd"] < read + 0.3


def test_another_model_under_the_judges_name_is_refused(games, provider):
    provider.answer = lambda request: verdict(1) if len(provider.requests) == 1 else Fault(401)
    assert score("limits.retries=0").exit_code == 1
    provider.answer = lambda request: Text(verdict(0).text, changes={"model": "newer"})
    result = score()
    assert (result.exit_code, "has changed" in result.stderr, scores()["value"].to_list()) == (1, True, [1])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--judge", "reference"], "only a model can be asked"),
        (["--judge", "judge", "budget_usd=1"], "no known price"),
        (["--judge", "judge", "only.limit=1"], "unknown key 'only'"),
        (["--judge", "judge", "serving.jugde=org/model"], "the only player here is judge"),
        ([], "needs a model as its judge"),
    ],
)
def test_bad_judges_are_refused(games, provider, arguments, message):
    result = cli("score", "run", "--scorer", "polite.md", *arguments)
    assert (result.exit_code, message in result.stderr, provider.requests) == (2, True, []), result.stderr


def test_a_larger_max_tokens_pays_only_for_the_answers_that_were_cut_off(games, provider):
    provider.answer = lambda request: Text(
        verdict(1, "</thought>").text, "length" if len(provider.requests) == 1 else "stop"
    )
    assert score().exit_code == 1
    assert (score("model_settings.max_tokens=4000").exit_code, len(scores()), len(provider.requests)) == (0, 3, 4)


def test_a_fault_that_the_scorer_catches_gives_no_score_and_loses_no_other_answer(games, provider):
    source = """
import asyncio
from pydantic import BaseModel
class Verdict(BaseModel):
    score: float
async def both(game):
    try:
        async with asyncio.TaskGroup() as group:
            answers = [group.create_task(game.ask_judge(question, Verdict)) for question in ("First?", "Second?")]
        return sum(each.result().score for each in answers)
    except Exception:
        return -1
"""
    write("pair.py", source)
    # The second takes two calls, so the first has failed before it is answered.
    provider.answer = lambda r: Text("{", "length") if "First?" in r.text else verdict(1) if r.turn else Text("?")
    assert (score(scorer="pair:both").exit_code, len(scores()), len(provider.requests)) == (1, 0, 9)
    provider.answer = lambda request: verdict(0.5)
    assert (score(scorer="pair:both").exit_code, scores()["value"].to_list()) == (0, [1.5] * 3)
    assert len(provider.requests) == 12


def test_a_function_that_words_its_question_by_chance_is_not_paid_for_again(games, provider):
    source = """
import uuid
from pydantic import BaseModel

class Verdict(BaseModel):
    score: float

async def asked(game):
    return (await game.ask_judge(f"Grade {uuid.uuid4()}.", Verdict)).score
"""
    write("chance.py", source)
    assert (score(scorer="chance:asked").exit_code, score(scorer="chance:asked").exit_code) == (0, 0)
    assert (len(scores()), len(provider.requests)) == (3, 3)


def test_a_question_that_is_read_from_a_file_leaves_no_old_score_when_it_changes(games, provider):
    source = """
from pydantic import BaseModel

class Verdict(BaseModel):
    score: float

async def asked(game):
    return (await game.ask_judge(open("polite.md").read(), Verdict)).score
"""
    write("reader.py", source)
    assert (score(scorer="reader:asked").exit_code, score(scorer="reader:asked").exit_code) == (0, 0)
    assert (len(scores()), len(provider.requests)) == (3, 3)
    write("polite.md", "Are they rude?")
    provider.answer = lambda request: verdict(1) if len(provider.requests) == 4 else Text("{", "length")
    assert (score(scorer="reader:asked").exit_code, scores()["value"].to_list()) == (1, [1])
