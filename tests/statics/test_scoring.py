import numpy as np
import pytest
from pydantic_ai.messages import ModelResponse, TextPart
from scipy.stats import binomtest

from gptnt_ray.models.request import Completion
from gptnt_ray.players.reference.modules.symbols import CHARACTERS, described
from gptnt_ray.rules.manual.manual import built_in_manual
from gptnt_ray.statics.figures import ScoredItem, accuracy, metrics
from gptnt_ray.statics.items import ABSENT, AMBIGUOUS, Item
from gptnt_ray.statics.keypad_names import names_symbol
from gptnt_ray.statics.module_names import TITLES, module_ids, pages_by_module
from gptnt_ray.statics.predictions import read_prediction
from gptnt_ray.statics.scorers import Score, score_point, score_text

SIZE = (40, 30)


def item(*answers, tags="", **others):
    return Item("?", answers, tags=tuple(tuple(tag.split("=")) for tag in tags.split()), **others)


def square():
    """The target covers x 20 to 39 and y 0 to 9 at SIZE, and is stored at half that size."""
    mask = np.zeros((15, 20), bool)
    mask[:5, 10:] = True
    return item(target=lambda: mask)


@pytest.mark.parametrize(
    ("reply", "answer", "thoughts"),
    [
        (" B\n", "B", None),
        ("<thought>Not A.</thought>\n<action> B </action> or C", "B", "Not A."),
        ("<thought><action>A</action></thought><action></action><action>B", "B", "<action>A</action>"),
        ("<THINK>Hm.</THINK><B>", "B", "Hm."),
        ("Hm, A.</think>B", "B", "Hm, A."),
        ("<thought>Hm.<action>B</action>", "B", "Hm."),
        ("B <thought>or A", "B", "or A"),
        ("<thought>It is B", "", "It is B"),
        ("```json\n{}\n```", "{}", None),
        ("```B```", "B", None),
        ("Answer: A is wrong.\nFinal answer - B", "B", None),
        ("Answer: B\nor not", "Answer: B\nor not", None),
    ],
)
def test_the_answer_in_a_reply(reply, answer, thoughts):
    prediction = read_prediction(0, "m", Completion([ModelResponse([TextPart(reply)])]))
    assert (prediction.output, prediction.thoughts, prediction.raw_output) == (answer, thoughts, reply)


@pytest.mark.parametrize(
    ("kind", "asked", "right", "wrong"),
    [
        ("letter", item("B"), ["b", " B "], ["B.", "A", "B or C", ""]),
        ("mark", item(ABSENT), ["none"], [AMBIGUOUS, "N"]),
        ("phrase", item("3", "three"), ["Three", "3"], ["3.", "33"]),
        ("phrase", item("3.505", tags="module=morse"), ["3.505 MHz"], ["3505"]),
        ("phrase", item("3.505 MHz", tags="module=morse"), ["3.505", "3.505 MHz"], ["MHz"]),
        ("phrase", item("3.505", tags="module=wires"), ["3.505"], ["3.505 MHz"]),
        ("phrase", item("star", tags="module=keypad"), ["star", "★", "A filled star"], ["☆", "hollow star"]),
        ("phrase", item("hollow-star", tags="module=keypad"), ["☆", "white star"], ["star", "★ or ☆"]),
        ("phrase", item("Ω", tags="module=keypad"), ["Omega", "horseshoe"], ["psi", "omega or psi", ""]),
        ("phrase", item("little-yus", tags="module=keypad"), ["ѧ", "Cyrillic capital letter Little Yus"], ["A"]),
        ("phrase", item("4", tags="module=keypad"), ["4"], ["omega"]),
        ("transcript", item("Cut it,<br>now."), ["cut  it\nnow", "Cut it - now"], ["cut it", "cutit now"]),
        ("transcript", item("WHAT?"), ["what?"], ["what"]),
        ("transcript", item("3.505 ★"), ["3.505 ★"], ["3505 ★", "3.505"]),
        ("transcript", item("Ϙ Ѧ ★"), ["Ϙ, Ѧ, ★"], ["Ω Ψ ★", "★"]),
        ("transcript", item("--."), ["--."], ["", "..-"]),
    ],
)
def test_text_is_scored(kind, asked, right, wrong):
    assert [each for each in right + wrong if score_text(kind, asked, each).is_right] == right


def test_each_symbol_is_named_by_its_character_and_its_description_and_no_other_is():
    for symbol in CHARACTERS:
        for answer in (symbol, described(symbol)[3:-1]):
            assert [each for each in CHARACTERS if names_symbol(answer, each)] == [symbol], answer


@pytest.mark.parametrize(
    ("answer", "scale", "score"),
    [
        ('{"x": 20, "y": 9}', None, Score(True)),
        ("It is at {x: 40, 'y': 0", None, Score(True)),
        ('{"x": 17, "y": 13}', None, Score(False, "valid_format", 5 / 50, 7 / 70)),
        ('{"x": 500, "y": 333}', 1000, Score(True)),
        ('{"x": 499, "y": 333}', 1000, Score(False, "valid_format", 1 / 50, 1 / 70)),
        ('{"x": 20, "y": 9, "answer": null}', None, Score(True)),
        ('{"x": 41, "y": 0}', None, Score(False, "out_of_bounds", 1, 1)),
        ('{"x": 500, "y": -1}', 1000, Score(False, "out_of_bounds", 1, 1)),
        ('{"x": 20.5, "y": 9}', None, Score(False, "invalid_format", 1, 1)),
        ('{"x": 20, "y": 9, "answer": "None"}', None, Score(False, "valid_format", 1, 1)),
        (AMBIGUOUS, None, Score(False, "valid_format", 1, 1)),
        ("20, 9", None, Score(False, "invalid_format", 1, 1)),
    ],
)
def test_a_point_is_scored(answer, scale, score):
    assert score_point(square(), answer, SIZE, scale) == score


def test_a_refusal_in_place_of_a_point():
    answers = ("none", '{"x": null, "y": null, "answer": "None"}', AMBIGUOUS, '{"x": 1, "y": 1}', "No")
    assert [score_point(item(ABSENT), each, SIZE, None) for each in answers] == [
        *[Score(True)] * 2,
        *[Score(False, "valid_format", 1, 1)] * 2,
        Score(False, "invalid_format", 1, 1),
    ]


def test_metrics_have_gptnts_keys_and_every_item_counts():
    found = metrics(
        [
            (item(tags="module=wires question_type=color question_type=counting"), Score(True)),
            (item(tags="module=wires-maze question_type=color"), Score(False)),
            (item(), Score(True)),
            (item(tags="module=wires question_type=color hallucination_type=type_a"), Score(False)),
        ],
        None,
    )
    assert found["module"] == {"total": 2 / 3, "wires": 1, "wires-maze": 0}
    assert found["hallucination_type"] == {"type_a.total": 0, "type_a.module.wires": 0}
    assert found["detect"] == {}
    assert (found["question_type"]["color.total"], found["question_type"]["counting.module.wires"]) == (0.5, 1)
    assert found["count"]["module.total"] == 3
    wilson = binomtest(2, 3).proportion_ci(method="wilson")
    assert (found["ci_low"]["module.total"], found["ci_high"]["module.total"]) == pytest.approx(wilson)


def test_validator_keys_are_shares_and_distances_are_means():
    answers = ['{"x": 20, "y": 0}', '{"x": 10, "y": 0}', '{"x": 99, "y": 0}', "there"]
    found = metrics([(square(), score_point(square(), each, SIZE, None)) for each in answers], SIZE)
    shares = {"total=valid_format": 0.5, "total=invalid_format": 0.25, "total=out_of_bounds": 0.25}
    assert (found["module"], found["module_coordinate_validator"]) == ({"total": 0.25}, shares)
    assert found["module_absolute_distance"]["total"] == pytest.approx((0 + 10 + 70 + 70) / 4)
    assert found["module_normalized_euclidean_distance"]["total"] == pytest.approx((0 + 0.2 + 1 + 1) / 4)


def test_an_accuracy_allows_for_owed_items():
    scores = [Score(True)] * 6 + [Score(False)] * 2 + [None] * 2
    found = accuracy([ScoredItem(item("A", chance=0.25), score) for score in scores])
    assert (found.planned, found.answered, found.right, found.accuracy, found.chance) == (10, 8, 6, None, 0.25)
    least, most = (binomtest(right, 10).proportion_ci(method="wilson") for right in (6, 8))
    assert found.interval == pytest.approx((least.low, most.high))


def test_module_tags_give_the_games_ids():
    tags = ("bigbutton", "button", "whos_on_first", "wire-sequence", "wires-morse", "timer")
    ids = [["BigButton"], ["BigButton"], ["WhosOnFirst"], ["WireSequence"], ["Wires", "Morse"], ["timer"]]
    assert [module_ids(tag) for tag in tags] == ids


def test_a_manuals_pages_are_found_by_heading_or_running_head():
    ours = pages_by_module(built_in_manual(modules=["NeedyKnob", "NeedyVentGas"]).texts)
    assert {name: len(pages) for name, pages in ours.items()} == dict.fromkeys(TITLES, 1) | {"WhosOnFirst": 3}
    pages = ["Manual v. 1   Complicated Wires\nText", "Manual\n\nAbout Keypads \nText", "Manual\nAppendix\nOn wires"]
    assert pages_by_module(pages) == {"Venn": pages[:1], "Keypad": pages[1:2]}
