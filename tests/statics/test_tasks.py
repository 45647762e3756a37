"""Each task's dataset, from its files to the wire and to its score."""

import io
import json
from pathlib import Path

import datasets
import pytest
from PIL import Image

from gptnt_ray.results.statics import find_statics
from gptnt_ray.statics.item_sets import dataset_items
from gptnt_ray.statics.tasks import find_task
from mocks.projects import cli, write, write_player
from mocks.provider import Text
from tests.statics.support import choice, knows, picture, saved, statics, stored

pytestmark = pytest.mark.slow
POINTS = "defuser-grounding-coordinates"
GROUNDING = {
    "model_input": "blue wire",
    "frames": [picture("red"), picture("lime")],
    "som_image": picture("blue"),
    "segmentation_mask": picture(size=(4, 2)),
    "hallucination": "None",
}
RULES = {
    "model_input": "Which?\nA. One\nB. Two\nC. Three",
    "ground_truth": "C",
    "page_number": [10, 9],
    "images": [picture("red"), picture("blue")],
    "manual_texts": ["Ten", "Nine"],
}
OCR = {"question": "Read it.", "image": picture("blue"), "ground_truth": "Cut the wire.", "module": "Venn"}
RED, LIME, BLUE = (255, 0, 0), (0, 255, 0), (0, 0, 255)


def shown_in(request):
    """Each text, and each picture's size and colour."""
    pictures = (Image.open(io.BytesIO(each)).convert("RGB") for each in request.images)
    content = request.messages[-1]["content"]
    parts = [{"text": content}] if isinstance(content, str) else content
    return [part.get("text") or ((sent := next(pictures)).size, sent.getpixel((0, 0))) for part in parts]


def wide(colour):
    return (640, 480), colour


def tall(colour):
    return (480, 640), colour


@pytest.mark.parametrize(
    ("task", "row", "answer", "shown", "chance"),
    [
        (POINTS, GROUNDING | {"ground_truth": "00010000"}, '{"x": 480, "y": 239}', [wide(LIME)], None),
        (POINTS, GROUNDING | {"ground_truth": [0] * 7 + [1]}, '{"x": 480, "y": 240}', [wide(LIME)], None),
        (POINTS, GROUNDING | {"ground_truth": "None", "hallucination": "type_b"}, "None", [wide(LIME)], None),
        ("defuser-grounding-som", GROUNDING | {"ground_truth": "D"}, "d", [wide(BLUE)], None),
        ("defuser-grounding-som", GROUNDING | {"ground_truth": "D", "option_count": 6}, "<D>", [wide(BLUE)], 1 / 8),
        ("defuser-vqa-oe", choice(0, input_images=[picture("blue"), picture()]), "Red", [wide(BLUE), wide(RED)], None),
        ("defuser-state-recognition-vqa-mcq", choice(1), "B", [wide(RED)], 1 / 4),
        ("expert-vqa", RULES, "C", ["Nine", tall(BLUE), "Ten", tall(RED)], 1 / 3),
        ("expert-vqa-no-manual", RULES, "C", [], 1 / 3),
        ("expert-ocr", OCR, "cut the wire", [tall(BLUE)], None),
        ("expert-ocr-with-text", OCR | {"manual_texts": ["Page"]}, "cut the wire", ["Page", tall(BLUE)], None),
        (
            "expert-element-grounding",
            OCR | {"question": "Where?\nA) Up\nB) Down", "ground_truth": "A"},
            "A",
            [tall(BLUE)],
            1 / 2,
        ),
    ],
)
def test_a_task(model, task, row, answer, shown, chance):
    model.answer = lambda request: Text(answer)
    assert statics(task=task, dataset=saved([row])).exit_code == 0
    [request], [summary] = model.requests, find_statics(Path()).values()
    *before, question = shown_in(request)
    assert before == shown
    assert row.get("model_input", row.get("question")) in question
    assert (summary.overall.accuracy, summary.overall.chance) == (1, chance)
    assert summary.task == task.replace("defuser-state-recognition-vqa-mcq", "defuser-vqa-mcq-state-state-change")


def test_normalised_coordinates_are_asked_and_scored_on_their_scale(model):
    write_player(model, capabilities={"coordinate_mode": "normalised", "coordinate_scale": 100})
    model.answer = lambda request: Text('<thought>Not {"x": 0, "y": 0}.</thought><action>{"x": 80, "y": 40}</action>')
    statics(task=POINTS, dataset=saved([GROUNDING | {"ground_truth": "00010000"}]))
    assert "0 to 100" in model.requests[0].text
    assert "pixels" not in model.requests[0].text
    assert stored("metrics.json")["module"] == {"total": 1}


@pytest.mark.parametrize("mode", ["prompted", "native", "tool"])
def test_a_structured_player_gives_a_point_or_a_refusal(model, mode):
    write_player(model, capabilities={"thinking_method": "inner-monologue", "structured_output_mode": mode})
    point, refusal = {"x": 600, "y": 0, "answer": None}, {"x": None, "y": None, "answer": "None"}
    model.answer = lambda request: refusal if "ghost" in request.newest else point
    absent = {"model_input": "ghost", "ground_truth": "None", "hallucination": "type_b"}
    statics(
        task=POINTS,
        dataset=saved([GROUNDING | {"ground_truth": "00010000"}, GROUNDING | absent]),
    )
    assert stored("summary.json")["overall"]["right"] == 2
    assert b"additionalProperties" in model.requests[0].raw
    assert "<thought>" not in model.requests[0].text


def test_ocr_with_text_takes_the_modules_pages_from_a_manual(model):
    saved([OCR])
    assert "--manual-artifact" in statics(task="expert-ocr-with-text").stderr
    for number, title in enumerate(["Wires", "Complicated Wires"], 1):
        write(f"manual/pages/{number}.txt", f"# {title}").with_suffix(".png").write_bytes(picture()["bytes"])
    model.answer = lambda request: Text("x")
    statics("--manual-artifact", "manual", task="expert-ocr-with-text")
    assert shown_in(model.requests[0]) == ["# Complicated Wires", tall(BLUE), "Read it."]


def test_every_form_of_a_local_copy_is_the_same_dataset():
    rows = datasets.Dataset.from_list([choice(n) for n in range(3)])
    rows = rows.cast_column("input_images", datasets.List(datasets.Image()))
    other = datasets.Dataset.from_list([choice(9)], features=rows.features)
    rows.save_to_disk("saved")
    datasets.DatasetDict({"train": other, "test": rows}).save_to_disk("splits")
    rows.to_parquet("one.parquet")
    Path("one.parquet").rename("é [1].parquet")
    rows.to_parquet("clone/data/test-00000-of-00001.parquet")
    other.to_parquet("clone/data/train-00000-of-00001.parquet")
    other.to_parquet("other.parquet")
    paths = ("saved", "splits", "é [1].parquet", "clone", "other.parquet")
    *same, unlike = [dataset_items(find_task("defuser-vqa-mcq"), Path(path), None, None) for path in paths]
    assert {(each.size, each.digest) for each in same} == {(3, same[0].digest)}
    assert unlike.digest != same[0].digest


def test_splits_are_chosen_or_joined():
    splits = {"test_solved": [choice(1)], "test_strikes": [choice(2), choice(3)]}
    datasets.DatasetDict({name: datasets.Dataset.from_list(rows) for name, rows in splits.items()}).save_to_disk("data")
    strikes = dataset_items(find_task("defuser-state-recognition-vqa-mcq", "strikes"), Path("data"), None, None)
    joined = dataset_items(find_task("expert-vqa-no-manual"), Path("data"), None, None)
    assert (strikes.size, strikes.task.name) == (2, "defuser-vqa-mcq-state-strikes")
    assert [joined.read(n).question for n in range(joined.size)] == ["Question 1?", "Question 2?", "Question 3?"]
    result = cli("statics", "defuser-vqa-mcq", "--dataset", "data", "--download")
    assert "no split test. There are: test_solved, test_strikes" in result.stderr


@pytest.mark.parametrize(
    ("task", "rows", "message"),
    [
        (
            "defuser-vqa-mcq",
            [choice(0), choice(1, ground_truth="pink")],
            "data: row 1: ground_truth 'pink' is not among",
        ),
        ("defuser-vqa-mcq", [choice(0), choice(1, ground_truth=None)], "row 1: ground_truth is empty"),
        ("defuser-vqa-mcq", [choice(0, input_images=[{"bytes": b"text"}])], "input_images holds something that is not"),
        ("defuser-vqa-mcq", [OCR], "needs the column model_input. There are: question,"),
        (POINTS, [GROUNDING | {"ground_truth": "D"}], "each pixel of the 4x2"),
        ("defuser-grounding-som", [GROUNDING | {"ground_truth": "00010000"}], "the split for coordinates?"),
        ("expert-vqa", [RULES | {"page_number": [1]}], "differ in length"),
    ],
)
def test_a_bad_row_is_refused_before_any_call(model, task, rows, message):
    result = statics(task=task, dataset=saved(rows))
    assert (result.exit_code, model.everything, Path("out").exists()) == (2, [], False)
    assert message in result.stderr


def test_a_generated_task_is_asked_and_a_constant_answer_scores_chance(model):
    model.answer = lambda request: Text("A")
    result = cli("statics", "sim-expert-vqa-no-manual", "--player", "mock", "--count", 5, "--json")
    summary = json.loads(result.stdout)
    assert summary == stored("summary.json", "output/sim-expert-vqa-no-manual_predictions/mock")
    assert (summary["is_generated"], summary["answered"]) == (True, 5)
    assert summary["overall"]["accuracy"] == pytest.approx(summary["overall"]["chance"])
    other_seed = cli("statics", "sim-expert-vqa-no-manual", "--player", "mock", "--count", 5, "--seed", 1)
    assert "differ from this evaluation in: dataset" in other_seed.stderr


def test_how_do_you_keeps_whole_answers_and_adds_attempts(model):
    model.answer = lambda request: Text("Look first.\nAnswer: cut.")
    command = ("statics", "how-do-you", "--player", "mock", "--output-file-prefix", "../x")
    assert cli(*command).exit_code == cli(*command, "--attempts", 2).exit_code == 0
    answers = stored("_._x_mock.json", "output/how_do_you")
    assert (len(model.requests), len(answers), {len(each) for each in answers.values()}) == (22, 11, {2})
    assert "Complicated Wires" in answers["Venn"][1]["prompt"]
    assert answers["Venn"][1]["response"] == "Look first.\nAnswer: cut."
    assert "<thought>" not in model.requests[0].text


def test_the_options_are_lettered_in_their_stored_order(model):
    model.answer = knows
    statics("--no-thinking", dataset=saved([choice(0)]))
    assert shown_in(model.requests[0])[-1] == "Question 0?\n\nA. red\nB. blue\nC. white\nD. black"
    assert "<thought>" not in model.requests[0].text
