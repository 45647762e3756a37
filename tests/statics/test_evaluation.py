"""What is owed, what is scored, and what a resume keeps apart."""

import json
import os
import signal
from pathlib import Path

import pytest

from gptnt_ray.results.lock import WriterLock
from gptnt_ray.results.statics import find_statics, read_summary
from mocks.projects import KEY, cli, write, write_player
from mocks.provider import Fault, Text
from tests.statics.support import PRICES, choice, knows, number_of, saved, statics, stored

pytestmark = pytest.mark.slow
OUT = Path("out")


@pytest.fixture(autouse=True)
def four_items(model):
    tags = [["module=wires"], ["module=wires", "question_type=color"], ["module=bigbutton-maze"], ["detect=change"]]
    saved([choice(number, *each) for number, each in enumerate(tags)])
    model.answer = knows


def test_the_files_and_the_table(model):
    model.answer = lambda request: Text("D") if number_of(request) == 1 else knows(request)
    result = statics()
    assert result.exit_code == 0
    assert result.stdout.splitlines()[-1].split() == ["all", "3/4", "0", "75.0%", "30.1%", "to", "95.4%", "25.0%"]
    summary = find_statics(Path())[OUT]
    counts = {name: (each.right, each.answered) for name, each in summary.modules.items()}
    assert counts == {"Wires": (1, 2), "BigButton": (1, 1), "Maze": (1, 1)}
    assert stored("metrics.json")["module"] == {"total": 0.75, "wires": 0.5, "bigbutton-maze": 1}
    prediction = stored("prediction_2.json")
    assert [prediction[key] for key in ("index", "model", "output", "thoughts")] == [2, "mock", "C", "Easy."]
    assert prediction["usage"]["output_tokens"] == 20
    assert stored("run_meta.json")["statics"]["hf_repo_id"] == "local"
    lines = (OUT / "items.jsonl").read_text().splitlines()
    assert [json.loads(line)["is_right"] for line in lines] == [True, False, True, True]
    assert not any(KEY.encode() in path.read_bytes() for path in OUT.iterdir())


def test_a_providers_fault_leaves_an_item_owed_and_only_it_is_asked_again(model):
    model.answer = lambda request: Fault(500) if number_of(request) == 1 else knows(request)
    result = statics("limits.retries=0")
    summary = read_summary(OUT)
    assert (result.exit_code, summary.owed, summary.overall.accuracy) == (1, 1, None)
    assert (summary.modules["Wires"].accuracy, summary.modules["Maze"].accuracy) == (None, 1)
    assert not (OUT / "metrics.json").exists()
    model.requests.clear()
    model.answer = knows
    assert statics().exit_code == statics().exit_code == 0
    assert ([*map(number_of, model.requests)], read_summary(OUT).overall.accuracy) == ([1], 1)


def test_the_models_own_faults_are_scored_wrong(model):
    replies = [Text("A", finish="length"), Text("", finish="content_filter"), Text("I won't say."), Text("D")]
    model.answer = lambda request: replies[number_of(request)]
    result = statics()
    summary = read_summary(OUT)
    assert (result.exit_code, summary.overall.accuracy) == (0, 0.25)
    assert summary.errors == {"max_output_tokens_exceeded": 1, "guardrail_violation": 1, "invalid_format": 1}


def test_a_limit_is_recorded_and_can_be_lifted(model):
    assert "only the first 2 of 4" in statics("--limit-instances", 2).stdout
    assert stored("metrics.json")["items"] == {"dataset": 4, "planned": 2}
    model.answer = lambda request: Fault(401)
    assert statics().exit_code == 1
    assert not (OUT / "metrics.json").exists()
    model.requests.clear()
    model.answer = knows
    statics()
    assert (sorted(map(number_of, model.requests)), read_summary(OUT).answered) == ([2, 3], 4)
    assert "Ask for at least 4" in statics("--limit-instances", 2).stderr
    assert stored("metrics.json")["items"] == {"dataset": 4, "planned": 4}


def test_the_cap_holds_across_resumes(model):
    saved([choice(number) for number in range(20)], "more")
    command = ("rooms=1", "budget_usd=3", *PRICES)
    assert statics(*command, dataset="more").exit_code == 1
    asked = len(model.requests)
    for path in OUT.glob("prediction_*"):
        path.unlink()
    assert statics(*command, dataset="more").exit_code == 1
    assert 0 < asked == len(model.requests)
    assert read_summary(OUT).spent_usd == pytest.approx(sum(each.tokens for each in model.requests) / 1000)


def test_an_interrupt_keeps_the_reply_in_flight(model):
    def answer(request):
        if len(model.requests) == 2:
            os.kill(os.getpid(), signal.SIGINT)
        return knows(request)

    model.answer = answer
    saved([choice(number) for number in range(40)], "more")
    assert statics("rooms=1", dataset="more").exit_code == 130
    assert 2 <= read_summary(OUT).answered == len(model.requests) < 40


def test_a_resume_mixes_nothing_in(model):
    statics("--limit-instances", 1)
    write_player(model, "other")
    saved([choice(0), choice(1)], "changed")
    before = {path: path.read_bytes() for path in OUT.iterdir()}
    for result, unlike in (
        (statics("--player", "other"), "player, model"),
        (statics("model_settings.temperature=0"), "settings"),
        (statics("--no-thinking"), "prompt"),
        (statics(task="defuser-vqa-oe"), "task, prompt"),
        (statics(dataset="changed"), "dataset"),
    ):
        assert result.exit_code == 2
        assert f"{unlike}. Unlike answers are never mixed" in result.stderr
    assert ({path: path.read_bytes() for path in OUT.iterdir()}, len(model.requests)) == (before, 1)
    model.answer = lambda request: Text("B", changes={"model": "mock-2"})
    assert "has changed from mock to mock-2" in statics().stderr
    assert read_summary(OUT).answered == 1


def test_a_folder_that_is_anothers_or_damaged_is_left_alone(model):
    write("theirs/prediction_0.json", "{}")
    assert "no run_meta.json says whose" in statics(output="theirs").stderr
    write("theirs/run_meta.json", '{"model_name": "mock"}')
    assert "was not written by gptnt_ray" in statics(output="theirs").stderr
    statics("--limit-instances", 1)
    with WriterLock(OUT).held():
        assert "another run is writing" in statics().stderr
    write("out/prediction_0.json", "{")
    assert "Delete the file to ask that item again" in statics().stderr
    assert len(model.requests) == 1


def test_a_dry_run_and_a_download_call_no_model(model):
    forecast = json.loads(statics("--dry-run", "--json", *PRICES).stdout)
    assert "Question 0?" in statics("--dry-run").stdout
    assert "has 4 items" in cli("statics", "defuser-vqa-mcq", "--dataset", "data", "--download").stdout
    assert (forecast["items"], model.everything, OUT.exists()) == (4, [], False)
    statics("--download", "--throw", *PRICES)
    assert forecast["cost_usd"][0] == pytest.approx(read_summary(OUT).spent_usd, rel=0.2)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("defuser-vqa --player mock", "Did you mean 'defuser-vqa-oe'?"),
        ("expert-vqa", "with --player"),
        ("expert-vqa --player reference", "only a model can be asked"),
        ("expert-vqa --player mock --upload", "not supported"),
        ("expert-vqa --player mock --seed 0", "--seed is only for a sim- task"),
        ("expert-vqa --player mock --state-split solved", "only for state recognition"),
        ("expert-vqa --player mock --dataset data --dataset-revision main", "only for a dataset on the hub"),
        ("expert-vqa --player mock --dataset nowhere", "nowhere does not exist"),
        ("expert-vqa --player mock --dataset configs/player/mock.yaml", "Give a Parquet file"),
        ("expert-vqa --player mock", "Give a local copy with --dataset"),
    ],
)
def test_bad_input(model, arguments, message):
    result = cli("statics", *arguments.split())
    assert (result.exit_code, model.everything) == (2, [])
    assert message in result.stderr
