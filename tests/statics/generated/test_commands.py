"""The sets through `statics` and `questions`."""

import io
import json
import re
from pathlib import Path

import datasets
import pytest
from PIL import Image

from gptnt_ray.statics.tasks import STATE_RECOGNITION
from mocks.projects import cli
from mocks.provider import Text
from tests.statics.generated.sets import COUNT, EVERY_SET, IS_THOROUGH, RULE_NAME, options_of, rows_of

pytestmark = pytest.mark.slow
LETTERED = [each for each in EVERY_SET if re.search("mcq|expert-vqa|element", each[0])]
SHOWN = {"defuser-grounding-coordinates": "frames", "defuser-grounding-som": "som_image", "expert-vqa-no-manual": None}


def pixels(pictures):
    listed = pictures if isinstance(pictures, list) else [pictures]
    return hash(tuple(picture.convert("RGB").tobytes() for picture in listed))


def true_reply(row):
    truth = row["ground_truth"]
    if "options" in row:
        return "ABCDE"[options_of(row)[1]]
    if isinstance(truth, list):
        return truth[0]
    if truth[0] in "01":
        y, x = divmod(truth.index("1"), 640)
        return json.dumps({"x": x, "y": y})
    return truth


def knowing(task, rows):
    """A player that knows an item only by the question and the pictures that reach it."""
    column = SHOWN.get(task, next((name for name in ("input_images", "images", "image") if name in rows[0]), None))
    by_pictures = {}
    for row in rows:
        by_pictures.setdefault(pixels(row[column] if column else []), []).append(row)

    def answer(request):
        shown = by_pictures[pixels([Image.open(io.BytesIO(png)) for png in request.images])]
        asked = [row for row in shown if (row.get("model_input") or row["question"]) in request.texts[-1]]
        return Text(true_reply(max(asked, key=lambda row: len(row.get("model_input", "")))))

    return answer


def overall(task, split, count, folder):
    options = ["--count", count, "--rule-seed", RULE_NAME, *["--state-split", split] * (task == STATE_RECOGNITION)]
    result = cli("statics", f"sim-{task}", "--player", "mock", "--output", folder, "--json", *options)
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout)["overall"]


@pytest.mark.parametrize(("task", "split"), EVERY_SET)
def test_a_player_that_knows_the_truth_scores_all(model, task, split):
    count = COUNT if IS_THOROUGH else 2
    model.answer = knowing(task, rows_of(task, split)[:count])
    assert overall(task, split, count, "out")["right"] == count


@pytest.mark.parametrize(("task", "split"), LETTERED if IS_THOROUGH else [LETTERED[0], LETTERED[-1]])
def test_always_answering_a_scores_chance(model, task, split):
    model.answer = lambda request: Text("A")
    options = 4 if task == STATE_RECOGNITION else 5
    score = overall(task, split, COUNT // options * options if IS_THOROUGH else options, "out")
    assert score["accuracy"] == pytest.approx(score["chance"]) == 1 / options


def test_a_higher_count_asks_only_the_new_items(model):
    model.answer = knowing("expert-vqa-no-manual", rows_of("expert-vqa-no-manual"))
    assert [overall("expert-vqa-no-manual", None, count, "out")["right"] for count in (2, 5)] == [2, 5]
    assert len(model.requests) == 5


@pytest.mark.parametrize("task", ["defuser-grounding-coordinates", "expert-vqa"])
def test_datasets_loads_the_file_with_its_pictures(task):
    result = cli("questions", f"sim-{task}", "--count", 2, "--rule-seed", RULE_NAME)
    [path] = Path("output", "questions").iterdir()
    assert str(path) in result.stdout
    for loaded, row in zip(datasets.Dataset.from_parquet(str(path)), rows_of(task)[:2], strict=True):
        assert loaded.keys() == row.keys()
        for name, value in loaded.items():
            is_pictures = name in ("frames", "som_image", "segmentation_mask", "images")
            assert pixels(value) == pixels(row[name]) if is_pictures else value == row[name]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("expert-ocr -o set.csv", "must end in .parquet"),
        ("expert-ocr --state-split solved", "--state-split is only for"),
        ("how-do-you", "unknown task"),
    ],
)
def test_bad_input_writes_nothing(arguments, message):
    result = cli("questions", *arguments.split())
    assert (result.exit_code, list(Path().rglob("*.*"))) == (2, [])
    assert message in result.stderr
