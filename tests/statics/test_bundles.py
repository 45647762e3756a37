import json
from pathlib import Path

import pytest
import yaml

from mocks.projects import KEY, cli, write
from mocks.provider import Fault
from tests.statics.support import choice, knows, saved, statics

pytestmark = pytest.mark.slow
SIGNED = ("--submitter.name", "Tests", "--submitter.contact", "tests@example.org")


def new(*arguments):
    return cli("submission", "new", "--static", "defuser-vqa-mcq", *arguments)


@pytest.fixture(autouse=True)
def two_items(model):
    saved([choice(0), choice(1)])
    model.answer = knows


def test_a_bundle_is_made_checked_and_rebuilt():
    statics(output="output/a")
    write("output/theirs/run_meta.json", '{"statics": {"task_name": "expert-vqa"}}')
    [made] = json.loads(new(*SIGNED, "--json").stdout)
    bundle = Path(made["bundle"])
    assert bundle.match("output/submissions/*_mock_*_defuser-vqa-mcq_unpinned")
    assert (bundle / "metrics.json").read_bytes() == Path("output/a/metrics.json").read_bytes()
    assert sorted(path.name for path in bundle.iterdir()) == ["metrics.json", "submission.yaml"]
    assert new().exit_code == 0
    text = (bundle / "submission.yaml").read_text()
    manifest = yaml.safe_load(text)
    assert (manifest["submitter"]["name"], manifest["measured"]["hf_repo_id"]) == ("Tests", "local")
    assert [player["role"] for player in manifest["players"]] == ["defuser"]
    assert KEY not in text
    checked = cli("submission", "validate")
    assert checked.exit_code == 0
    assert "not upstream-release results" in checked.stdout

    statics("--no-thinking", output="b")
    assert "holds a bundle of another evaluation" in new("--statics-output-dir", "b").stdout
    write(bundle / "metrics.json", '{"module": {"total": 0.5}}')
    assert "has changed since the bundle was made" in cli("submission", "validate").stdout


def test_part_of_a_dataset_makes_no_bundle(model):
    assert "holds no static evaluation" in new().stderr
    statics("--limit-instances", 1, output="output/a")
    assert "only the first 1 of 2 items" in new().stdout
    model.answer = lambda request: Fault(401)
    statics(output="output/a")
    result = new()
    assert (result.exit_code, Path("output/submissions").exists()) == (1, False)
    assert "is not finished" in result.stdout
    assert "unknown player 'other'" in new("--model", "other").stderr
    assert "unknown task 'expert-vqa'" in new("--static", "expert-vqa").stderr
