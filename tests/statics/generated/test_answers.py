"""Each answer is found again by a route that shares no code with the one that wrote it."""

import asyncio
import json
import re
from functools import cache
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image, ImageDraw

from gptnt_ray.drawing import palette
from gptnt_ray.drawing.canvas import FRAME, font, text_width
from gptnt_ray.drawing.marks import Overlay
from gptnt_ray.experiments.official import is_official
from gptnt_ray.game.actions import RelativeCoordinate
from gptnt_ray.rules.manual.manual import BuiltInManual
from gptnt_ray.rules.manual.typesetting import PAGE, fitted_layout, page_picture
from gptnt_ray.simulator.pictures import picture
from gptnt_ray.simulator.targets import targets_in
from gptnt_ray.statics.generated import STATE_SPLITS
from gptnt_ray.statics.generated.modules import maze
from gptnt_ray.statics.tasks import STATE_RECOGNITION
from tests.statics.generated import from_the_manual, from_the_state
from tests.statics.generated.sets import COUNT, IS_THOROUGH, RULES, options_of, rows_of, tag

pytestmark = pytest.mark.slow
REFUSALS = {"More information needed": "type_a", "None": "type_b"}
PAGES = BuiltInManual(RULES).pages


def replayed(row, column):
    """Replay an item of a bomb that is not official. Drawing is slow, so a quick run draws only what it must read."""
    game, shots = from_the_state.replay(row, RULES)
    pictures = [None] * len(shots)
    if IS_THOROUGH or tag(row, "module") in ("morse", "simon") or "given a strike" in row["model_input"]:
        pictures = row[column]
        assert [each.tobytes() for each in pictures] == [picture(scene, FRAME).tobytes() for _, scene in shots]
    assert not is_official(game.bomb.mission)
    if "from numbers to letters" in row["model_input"]:  # a solved one is shut, and shows neither
        assert not any(each["isSolved"] for each in shots[-1][0]["modules"] if each["name"] == "WireSequence")
    return game, (shots, pictures, RULES)


@pytest.mark.parametrize("task", ["defuser-vqa-mcq", "defuser-vqa-oe"])
def test_the_state_gives_the_same_answers(task):
    for row in rows_of(task):
        found = from_the_state.answer_question(row["model_input"], *replayed(row, "input_images")[1])
        truth = row["ground_truth"] if "options" in row else row["ground_truth"][0]
        assert found == re.sub(r"(?<=^.) \(.+\)", "", truth), row["model_input"]  # a symbol comes with a description
        assert tag(row, "hallucination_type") == REFUSALS.get(found)


@pytest.mark.parametrize("split", STATE_SPLITS)
def test_just_one_option_is_true_of_the_state(split):
    for row in rows_of(STATE_RECOGNITION, split):
        assert from_the_state.true_options(row, *replayed(row, "input_images")[1]) == [row["ground_truth"]]


def test_a_click_on_the_mask_or_the_mark_hits_what_is_described():
    for row, marked in zip(rows_of("defuser-grounding-coordinates"), rows_of("defuser-grounding-som"), strict=True):
        game, seen = replayed(row, "frames")
        found, truth = from_the_state.answer_order(row["model_input"], *seen), row["ground_truth"]
        assert row["hallucination"] == tag(row, "hallucination_type") == REFUSALS.get(found)
        if found in REFUSALS:
            assert truth == marked["ground_truth"] == found
            continue
        ys, xs = np.nonzero(np.frombuffer(truth.encode(), np.uint8).reshape(480, 640) == ord("1"))
        for x, y in [*zip(xs, ys, strict=True)][:: len(xs) // 10]:
            assert game.referee.hit_by(RelativeCoordinate(x_pos=(x + 0.5) / 640, y_pos=(y + 0.5) / 480)) == found
        mark = targets_in(game.handling.scene()).marks()[found.removeprefix("slot:")]
        alone = Overlay([mark._replace(letter=marked["ground_truth"])], np.zeros((480, 640), np.uint8))
        assert alone.drawn_on(marked["som_image"]).tobytes() == marked["som_image"].tobytes()


def test_no_arrow_fits_the_words_if_the_triangle_is_straight_above_the_square():
    [target] = [each for each in maze.TOPIC.targets(RULES) if each.type == "recognition"]
    assert target.phrase.startswith("the sideways arrow")
    looks = (SimpleNamespace(square=(4, 2), triangle=(1, column)) for column in (1, 2, 3))
    assert [*map(target.find, looks)] == [["left arrow"], [], ["right arrow"]]


def test_the_pages_shown_give_the_same_answers():
    for row in rows_of("expert-vqa", count=max(COUNT, 110)):
        options, place = options_of(row)
        assert from_the_manual.answer(row, RULES) == options[place], row["model_input"]
        assert tag(row, "hallucination_type") == REFUSALS.get(options[place])
        assert row["manual_texts"] == [PAGES[number - 1].text for number in row["page_number"]]


def test_the_referee_wants_the_move_that_is_the_answer():
    judged = set()
    for row in rows_of("expert-vqa", count=max(COUNT, 110)):
        answer = json.loads(row["metadata"])["answer"]
        if re.fullmatch(r"the \w+ (wire|pad|arrow)|the .+ key", answer):
            game, _ = from_the_state.replay(row, RULES)
            asyncio.run(game.step())
            [move] = game.referee.correct_moves()
            assert move.endswith(answer), row["model_input"]
            judged.add(tag(row, "module"))
    assert judged == {"keypad", "maze", "memory", "simon", "whosonfirst", "wires"}


class Crop:
    """An item's picture, and where it is on its page."""

    def __init__(self, row):
        page = PAGES[json.loads(row["metadata"])["page_number"] - 1]
        self.text, self.layout, self.pixels = page.text, layout_of(page), np.asarray(row["image"])
        whole = np.asarray(printed(page))[:, 20:240:4, 0] < 100
        ink = self.pixels[:, 20:240:4, 0] < 100
        rows = np.flatnonzero(ink.any(axis=1))
        ink = ink[rows[0] : rows[-1] + 1]
        top = min(range(PAGE[1] - len(ink) + 1), key=lambda y: (whole[y : y + len(ink)] != ink).sum())
        self.shift = top - rows[0]

    def on_page(self, x, y):
        return x * self.layout.enlargement, (y + self.shift) * self.layout.enlargement

    def line_at(self, x, y):
        x, y = self.on_page(x, y)
        [line] = [ln for ln in self.layout.lines if ln.box.top <= y < ln.box.bottom and ln.box.left <= x < ln.box.right]
        return line

    def cell_at(self, x, y):
        x, y = self.on_page(x, y)
        [cell] = [c for c in self.layout.cells if c[2].top <= y < c[2].bottom and c[2].left <= x < c[2].right]
        return cell

    def table_text(self, row, column, y):
        """Read the table at this height from the page's text."""
        y = self.on_page(0, y)[1]
        block = next(n for n, band in enumerate(self.layout.bands) if band.top <= y < band.bottom)
        return from_the_manual.rows(self.text.split("\n\n")[1 + block])[1 + row][column - 1]


layout_of = cache(fitted_layout)


@cache
def printed(page):
    return page_picture(page, PAGE).convert("RGB")


def test_the_text_to_copy_is_under_the_highlight_or_in_the_cell():
    for row in rows_of("expert-ocr"):
        crop, truth = Crop(row), row["ground_truth"][0]
        if place := re.search(r"row (\d+) .+ column (\d+)", row["question"]):
            assert crop.table_text(*map(int, place.groups()), y=40) == truth
            continue
        ys, xs = np.nonzero((crop.pixels == (255, 240, 90)).all(axis=2))
        line = crop.line_at(xs.mean(), ys.mean())
        starts = [found.start() for found in re.finditer(f"(?={re.escape(truth)})", line.text)]
        spans = [
            [line.box.left + text_width(line.text[:end], line.weight, line.size) for end in (at, at + len(truth))]
            for at in starts
        ]
        lit = [crop.on_page(x, 0)[0] for x in (xs.min(), xs.max())]
        assert any(np.allclose(lit, span, rtol=0.025, atol=4) for span in spans), truth


def label_centre(pixels, letter):
    label = Image.new("RGB", (15, 14), palette.NAMED["red"])
    ImageDraw.Draw(label).text((7, 7), letter, palette.WHITE, font("bold", 14), "mm")
    wanted, is_red = np.asarray(label), (pixels == palette.NAMED["red"]).all(axis=2)
    ys, xs = np.nonzero(is_red[:-13, :-14] & is_red[13:, 14:] & is_red[:-13, 14:] & is_red[13:, :-14])
    [centre] = [(x + 7, y + 7) for x, y in zip(xs, ys, strict=True) if (pixels[y : y + 14, x : x + 15] == wanted).all()]
    return centre


def holds(crop, x, y, question):
    """Say whether the box whose label is at this point holds what is asked for."""
    if found := re.search(r'the words "(.+)"', question):
        return found[1].lower() in crop.line_at(x + 32, y).text.lower()
    if found := re.search(r"ring in row (\d), column (\d)", question):
        return "r{}c{}".format(*found.groups()) in crop.line_at(x - 100, y).text
    row, column, _ = crop.cell_at(x, y)
    if found := re.search(r"row (\d+) .+ column (\d+)", question):
        return (row, column + 1) == tuple(map(int, found.groups()))
    return crop.table_text(row, column + 1, y) in re.search(r'the symbol (.)|the text "(.+)"', question).groups()


def test_just_the_right_box_holds_what_is_described():
    for row in rows_of("expert-element-grounding"):
        crop = Crop(row)
        holding = [letter for letter in "ABCDE" if holds(crop, *label_centre(crop.pixels, letter), row["question"])]
        assert holding == [row["ground_truth"]], row["question"]
