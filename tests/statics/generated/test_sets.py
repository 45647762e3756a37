"""How a set is balanced, what decides it, and what is refused."""

import json
from collections import Counter

import pytest

from gptnt_ray import InputError
from gptnt_ray.config.digest import digest
from gptnt_ray.rules.rule_file import write_rules
from gptnt_ray.statics.generated import question_set
from tests.statics.generated import blind
from tests.statics.generated.sets import EVERY_SET, RULES, options_of, rows_of, tag

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("task", ["defuser-vqa-mcq", "expert-vqa"])
def test_each_module_has_each_kind_of_answer_equally_often_at_each_letter(task):
    rows = rows_of(task, count=275)
    spread = Counter((tag(row, "module"), tag(row, "hallucination_type"), options_of(row)[1]) for row in rows)
    assert len(spread) == 11 * 3 * 5
    assert {(kind, count) for (_, kind, _), count in spread.items()} == {(None, 3), ("type_a", 1), ("type_b", 1)}
    for count in range(5, 275, 5):
        assert set(Counter(options_of(row)[1] for row in rows[:count]).values()) == {count // 5}
    assert all(len({"None", "More information needed", *options_of(row)[0]}) == 5 for row in rows)
    assert len({(row["model_input"].split("\n")[0], row["metadata"]) for row in rows}) == len(rows)


def test_no_blind_rule_does_much_better_than_chance():
    rows = rows_of("defuser-vqa-mcq", count=550)
    scores = blind.scores("defuser-vqa-mcq", rows[:275], rows[275:])
    assert scores.pop("refusals from words") < 0.43
    assert max(scores.values()) < 0.27


def test_the_letters_of_marks_take_turns():
    rows = [row for row in rows_of("defuser-grounding-som", count=275) if not row["hallucination"]]
    spread = Counter((tag(row, "module"), row["option_count"], row["ground_truth"]) for row in rows)
    for module, marks, _ in list(spread):
        counts = [spread[module, marks, letter] for letter in "ABCDEFGHIJK"[:marks]]
        assert max(counts) - min(counts) <= 1


def plain(rows):
    names = ("model_input", "question", "options", "ground_truth", "categories", "metadata")
    return [[row.get(name) for name in names] for row in rows]


def test_a_longer_set_begins_with_a_shorter_one():
    assert plain(rows_of("defuser-vqa-mcq", count=275)) == plain(rows_of("defuser-vqa-mcq", count=550)[:275])


def test_the_sets_are_the_same_on_every_machine():
    """If this changes, raise QUESTIONS_VERSION."""
    sets = [question_set(task, 11, rule_seed="fresh-7", state_split=split) for task, split in EVERY_SET]
    assert digest([plain(each) for each in sets]) == "9097b8e21b97a1c9f681d852aa44d5c7"


def test_the_digest_follows_the_arguments_and_the_content_of_the_rules(project):
    write_rules(RULES, mine := project / "mine.json")
    changes = [{}, {"seed": 1}, {"rule_seed": 1764}, {"rule_seed": str(mine)}, {"task": "expert-ocr"}]
    digests = [question_set(**{"task": "expert-ocr-with-text", "count": 1} | each).digest for each in changes]
    assert len(set(digests)) == len(changes)
    tables = json.loads(mine.read_text(encoding="utf-8"))
    tables["Password"]["words"][0] = "xylem"
    mine.write_text(json.dumps(tables))
    assert question_set("expert-ocr-with-text", 1, rule_seed=str(mine)).digest not in digests
    assert question_set("expert-ocr-with-text", 2, rule_seed="seed-1").digest == digests[0]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"task": "expert-orc"}, "Did you mean 'expert-ocr'"),
        ({"count": 0}, "count"),
        ({"count": 22_001}, "22000"),
        ({"count": 22_000}, "runs out of distinct questions on Keypad"),
        ({"seed": -1}, "seed"),
        ({"rule_seed": 2}, "unknown rule seed 2"),
        ({"rule_seed": "fresh"}, "unknown rules 'fresh'"),
        ({"state_split": "strike"}, "Did you mean 'strikes'"),
    ],
)
def test_bad_input(arguments, message):
    with pytest.raises(InputError, match=message):
        question_set(**{"task": "expert-ocr"} | arguments)
