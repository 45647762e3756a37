"""A user's rule set is played as written, or refused with the field that is at fault."""

import json
import unicodedata
from functools import reduce
from operator import getitem
from pathlib import Path

import pytest
import yaml

from gptnt_ray import InputError
from gptnt_ray.rules.rule_file import rules_named
from gptnt_ray.rules.rule_set import RuleSet
from mocks.projects import cli, write
from scripts.fresh_rules import is_clean_win, missions_of, played

GONE = object()


def edited(changes, path="mine.json", base="seed-1"):
    tables = rules_named(base).as_tables()
    for field, value in changes.items():
        *steps, last = field.split(".")
        owner = reduce(lambda data, step: getitem(data, int(step) if isinstance(data, list) else step), steps, tables)
        key = int(last) if isinstance(owner, list) else last
        if value is GONE:
            del owner[key]
        else:
            owner[key] = value
    return str(write(path, json.dumps(tables)))


def refusal(name):
    with pytest.raises(InputError) as caught:
        rules_named(name)
    return str(caught.value)


@pytest.mark.parametrize("name", ["fresh-7", "seed-1764"])
def test_a_written_set_reads_back_the_same_under_its_own_name(name):
    assert cli("rules", name, "--output", "é d/mine.json").exit_code == 0
    rules = rules_named("é d/mine.json")
    assert (rules.name, rules.digest) == ("mine", rules_named(name).digest)
    assert RuleSet.model_validate_json(rules.as_json()) == rules
    assert cli("rules", name).stdout_bytes == Path("é d/mine.json").read_bytes()


def test_edits_are_never_written_over():
    before = Path(edited({"Password.words.0": "zebra"})).read_text()
    assert "may hold your edits" in cli("rules", "seed-1", "--output", "mine.json").stderr
    assert Path("mine.json").read_text() == before


def test_a_file_as_typed_has_the_digest_of_a_clean_one():
    rules = rules_named("fresh-7")
    tables = rules.model_dump(mode="json", by_alias=True) | {"name": "My rules", "format_version": "1"}
    tables["Password"]["words"] = [word.upper() for word in rules.password.words]
    text = yaml.safe_dump(tables, sort_keys=True, allow_unicode=True)  # with every null spelt out
    Path("typed.YML").write_bytes(unicodedata.normalize("NFD", text).replace("\n", "\r\n").encode("utf-16"))
    typed = rules_named("typed.YML")
    assert (typed.name, typed.digest) == ("My rules", rules.digest)
    write("bare.yaml", yaml.safe_dump(tables).replace("'YES'", "YES"))
    assert "put quotes around YES" in refusal("bare.yaml")


def test_an_edited_file_is_played_as_written():
    changes = {
        "Wires.rules_by_count": {count: [{"all": [], "cut": {"first": "any"}}] for count in "3456"},
        "Keypad.symbols": {sign: sign for sign in "♠♣♥♦"},
        "Keypad.columns": [list("♠♣♥♦")],
        "Morse.frequency": {"Zebra": 600, "ox": 500},
    }
    rules = rules_named(edited(changes))
    assert rules.morse.frequency == {"ox": 500, "zebra": 600}
    records = [played(missions_of(module)[0], rules, rules) for module in ("Wires", "Keypad", "Morse")]
    assert all(map(is_clean_win, records))
    assert next(filter(None, records[0].final_state["modules"][0]["wires"]))["isCut"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("path", "claim"),
    [
        ("fresh-7.json", {}),
        ("seed-1.yaml", {}),
        ("1764.json", {}),
        ("mine.json", {"name": "seed-1"}),
        ("mine.json", {"name": "Fresh 7"}),
        ("mine.json", {"name": "rule seed 2"}),
    ],
)
def test_a_file_cannot_pass_for_another_set(path, claim):
    assert "would pass for" in refusal(edited({"Password.words.0": "zebra", **claim}, path))


def test_symbols_that_differ_only_in_size_are_refused():
    assert "looks the same" in refusal(edited({"Keypad.symbols.star": "o", "Keypad.symbols.omega": "O"}))


def test_a_file_may_claim_only_what_it_is():
    assert rules_named(edited({}, "fresh-7.json", "fresh-7")).name == "fresh-7"
    assert rules_named(edited({"rule_seed": 1})).rule_seed == 1
    assert "rule_seed: these are not" in refusal(edited({"rule_seed": 1764}))
    assert "rule_seed: these are not" in refusal(edited({"rule_seed": 1, "Password.words.0": "zebra"}))


LONG_RULE = {"all": [{"test": "empty_port_plate"}] * 4, "cut": {"nth": 1}}
BAD_EDITS = [
    ("wires", {}, "unknown key 'wires'. Did you mean 'Wires'?"),
    ("format_version", 2, "format_version: unknown value 2"),
    ("name", "a\nb", "name: 'a\\nb' is not one line"),
    ("Maze", GONE, "Maze: this key is required"),
    ("Maze.rows", 7, "Maze.rows: this is part of the bomb"),
    ("Wires.rules_by_count.5", GONE, "Wires.rules_by_count: there is no entry for the number of wires 5"),
    ("Wires.rules_by_count.3.3", GONE, "Wires.rules_by_count.3: the last rule must have"),
    ("Wires.rules_by_count.3.0.all", [], "Wires.rules_by_count.3.0.all: it has no test"),
    ("Wires.rules_by_count.3.0.cut", {"nth": 4}, "Wires.rules_by_count.3.0.cut.nth: it must be from 1 to 3"),
    ("Wires.rules_by_count.3.0.cut", {}, "Wires.rules_by_count.3.0.cut: give exactly one"),
    ("Wires.rules_by_count.3.1.cut", {"last": "blue"}, "Wires.rules_by_count.3.1.cut: it can point at no wire"),
    ("Wires.rules_by_count.3.0.all.0.color", "Red", "3.0.all.0.color: unknown colour 'Red'. Did you mean 'red'?"),
    ("Wires.rules_by_count.3", [*[LONG_RULE] * 12, {"all": [], "cut": {"nth": 1}}], "Wires: the manual's page"),
    ("BigButton.rules.0.all.0", {"test": "last_wire", "color": "red"}, "0.test: last_wire can only be asked of Wires"),
    ("BigButton.rules.0.action", "timed_tap", "BigButton.tap_when: this key is required"),
    ("BigButton.release_when.red", GONE, "BigButton.release_when: there is no entry for the strip colour 'red'"),
    ("BigButton.release_when.red.digit", 12, "BigButton.release_when.red.digit: it must be from 0 to 9"),
    ("BigButton.release_when.red", {"test": "seconds_digit_sum", "sums": [3, 13]}, "release_when.red: out of reach"),
    ("Keypad.columns.0.0", "nothing", "Keypad.columns.0: unknown symbol 'nothing'"),
    ("Keypad.columns.0.0", GONE, "Keypad.columns: all must be of one length"),
    ("Keypad.columns.0.1", "qa", "Keypad.columns.1: it shares"),
    ("Keypad.symbols.star", "漢", "Keypad.symbols.star: '漢' cannot be drawn"),
    ("Keypad.symbols.star", " ", "Keypad.symbols.star: ' ' cannot be drawn"),
    ("Keypad.symbols.star", "ab", "Keypad.symbols.star: it must be one character"),
    ("Keypad.symbols.star", "\N{OHM SIGN}", "Keypad.symbols.omega: on a key it looks the same as 'star'"),
    ("Simon.press_for_flash.vowel.1.red", GONE, "Simon.press_for_flash.vowel.1: there is no entry for the flash"),
    ("Simon.press_for_flash.vowel.1.red", "pink", "Simon.press_for_flash.vowel.1: unknown pad 'pink'"),
    ("WhosOnFirst.read_position.YES", 6, "WhosOnFirst.read_position.YES: it must be from 0 to 5"),
    ("WhosOnFirst.read_position.A, B", 0, "WhosOnFirst.read_position: 'A, B' may hold only"),
    ("WhosOnFirst.read_position.INCOMPREHENSIBLE", 0, "read_position: 'INCOMPREHENSIBLE' is too wide"),
    ("WhosOnFirst.priority.YES", ["NO"], "WhosOnFirst.priority.YES: it must hold 'YES' itself"),
    ("WhosOnFirst.priority.YES", GONE, "WhosOnFirst.priority: there is no entry for the label 'YES'"),
    ("Memory.stages.1.2", {"label_from_stage": 2}, "Memory.stages.1.2.label_from_stage: stage 2 does not come before"),
    ("Memory.stages.1.2", GONE, "Memory.stages.1: there is no entry for the display 2"),
    ("Morse.frequency.shell", 515, "Morse.frequency: the frequency 515 is given more than once"),
    ("Morse.frequency", {"über": 505, "ox": 515}, "Morse.frequency: the word 'über' must be"),
    ("Morse.alphabet.a", "-...", "Morse.alphabet: the code '-...' is given more than once"),
    ("Venn.table.3", GONE, "Venn.table: there is no entry for the wire"),
    ("Venn.table.3.code", "X", "Venn.table.3.code: unknown code 'X'"),
    ("Venn.cut_when.C", None, "Venn.cut_when.C: it must be"),
    ("WireSequence.cut_if_connected_to.red.8", GONE, "cut_if_connected_to.red: it must have 9 entries, found 8"),
    ("WireSequence.cut_if_connected_to.red.8", ["D"], "cut_if_connected_to.red.8: unknown letter 'D'"),
    ("Maze.mazes.0.wall_below.2", "111111", "Maze.mazes.0: it is not connected"),
    ("Maze.mazes.0.wall_right.2", "1", "Maze.mazes.0.wall_right: it must be 6 rows of 5 digits"),
    ("Maze.mazes.0.markers.0", [1, 4], "Maze.mazes: the marker (1, 4) is given more than once"),
    ("Maze.mazes.0.markers.0", [6, 0], "Maze.mazes.0.markers: [6, 0] is outside the grid"),
    ("Password.words.0", "AFTER", "Password.words: the word 'after' is given more than once"),
    ("Password.words.0", "four", "Password.words.0: 'four' must be five letters"),
    ("Password.words", [f"{first}ight" for first in "abcdefghijklmnopqrstuv"], "22 different letters in place 1"),
]


@pytest.mark.slow
@pytest.mark.parametrize(("field", "value", "message"), BAD_EDITS, ids=[message for *_, message in BAD_EDITS])
def test_a_bad_edit_is_refused_by_its_field(field, value, message):
    assert message in refusal(edited({field: value}))
