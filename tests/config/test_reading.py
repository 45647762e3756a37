"""Bytes, JSON, YAML numbers and overrides give the value that was meant, or an error that names the place."""

import codecs
import json

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from gptnt_ray.config.errors import InputError
from gptnt_ray.config.reading import decode_text, parse_json, parse_yaml
from gptnt_ray.experiments.manifest_file import read_manifest
from gptnt_ray.rules.rule_file import rules_named
from mocks.projects import cli, plan_of, write, write_manifest, write_player, write_suite
from tests.support.bench import mission

ENCODINGS = [
    (b"", "utf-8"),
    (codecs.BOM_UTF8, "utf-8"),
    (codecs.BOM_UTF16_LE, "utf-16-le"),
    (codecs.BOM_UTF16_BE, "utf-16-be"),
]
JSON_VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text(),
    lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner),
    max_leaves=20,
)


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(("mark", "encoding"), ENCODINGS)
def test_text_is_the_same_however_it_was_saved(mark, encoding, end):
    assert decode_text(mark + f"é{end}💣{end}".encode(encoding), "a") == "é\n💣\n"
    broken = mark + f"Ċ{end}{end}\udc80x".encode(encoding, "surrogatepass")  # in UTF-16, Ċ has a line feed's byte
    with pytest.raises(InputError, match="a: line 3 is not UTF-8 text"):
        decode_text(broken, "a")


def test_a_legacy_encoding_is_not_guessed_and_binary_data_can_be_searched():
    with pytest.raises(InputError, match="a: line 1 is not UTF-8 text"):
        decode_text("café".encode("cp1252"), "a")
    assert decode_text(b"\x89PNG key", "a", errors="replace") == "\ufffdPNG key"


@given(JSON_VALUES, st.booleans())
def test_plain_json_keeps_every_value(value, is_ascii):
    assert repr(parse_json(json.dumps(value, ensure_ascii=is_ascii), "a")) == repr(value)


@pytest.mark.parametrize("text", ["010", "0x10", "1_0", ".5", "1e999", "'a'", "{a: 1}", "[1 2]", "1 /*", "1\0 2", ""])
def test_json_may_have_comments_and_nothing_else_that_is_not_json(text):
    with pytest.raises(InputError, match=r"a: line 1, column \d+: broken JSON"):
        parse_json(text, "a")


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('/* é\n*/ {"éé": x}', "line 2, column 11: broken JSON"),
        ('{"a": {}, // "a": {\n "a" /* } */ : 2}', "line 2, column 2: broken JSON: the key 'a' is given twice"),
    ],
)
def test_a_json_error_has_its_place_after_comments_and_accents(text, words):
    with pytest.raises(InputError, match=words):
        parse_json(text, "a")


@pytest.mark.parametrize("number", ["010", "-010", "0_10", "00234", "!!int '010'", "1:30", "1:30.5", "1:00:00"])
def test_an_octal_or_base_60_number_is_refused(number):
    with pytest.raises(InputError, match=r"a: line 2, column 5: this value is ambiguous\. YAML reads"):
        parse_yaml(f"a: 1\nb: [{number}]", "a")


def test_other_numbers_and_all_that_we_write_are_read_as_meant():
    assert parse_yaml("[0, 00, 007, 010.5, 0x10, 1_000, '010', 8b:30]", "a") == [
        0,
        0,
        7,
        10.5,
        16,
        1000,
        "010",
        "8b:30",
    ]
    written = ["010", "089", "1:30", "1:30.5", 8, 90, 1e-7]
    assert parse_yaml(yaml.safe_dump(written), "a") == written


def test_an_ambiguous_number_is_refused_in_every_kind_of_file(provider):
    with pytest.raises(InputError, match=r"only\.limit=010: line 1, column 1: .*octal"):
        read_manifest(None, ["only.limit=010"])
    with pytest.raises(InputError, match=r"a\.yaml: line 1, column 8: .*octal"):
        read_manifest(str(write("a.yaml", "rooms: 010")))
    with pytest.raises(InputError, match=r"a\.yaml: line 1, column 12: .*octal"):
        rules_named(str(write("a.yaml", "rule_seed: 01764")))
    player = write_player(provider, settings={"timeout": 90})
    write(player, player.read_text().replace("timeout: 90", "timeout: 1:30"))
    with pytest.raises(InputError, match=r"mock\.yaml: line \d+, .*base 60"):
        plan_of()
    write_suite([mission("Wires")])
    suite = write("configs/suites/mine.yaml", "suite: {revision: 010}")
    assert f"{suite}: line 1, column 19: this value is ambiguous" in cli("suite", "freeze").stderr


@pytest.mark.parametrize("text", ["${oc.env:HOME}", "${", r"\${a} \\${b} \\", "???", r"\???", "a=b"])
def test_an_override_keeps_text_as_it_is(text):
    path = write_manifest(players=[{"player": "mock", "name": text}, "reference"])
    overrides = [f"rules={json.dumps(text)}", "players.0.count=2"]
    manifest = read_manifest(path, overrides).manifest
    assert (manifest.rules, manifest.players[0].name, manifest.players[0].count) == (text, text, 2)


def test_an_override_replaces_its_value_and_no_other():
    shared = {"temperature": 1}  # which is written as a YAML alias
    path = write_manifest(players=[{"player": name, "model_settings": shared} for name in "ab"], clock=None)
    overrides = ["players.0.model_settings.temperature=0", "only={limit: 3}", "clock.kind=wall"]
    manifest = read_manifest(path, overrides).manifest
    assert [player.model_settings for player in manifest.players] == [{"temperature": 0}, {"temperature": 1}]
    assert (manifest.only.model_dump(exclude_none=True), manifest.clock.kind) == ({"limit": 3}, "wall")


@pytest.mark.parametrize(
    ("override", "words"),
    [
        ("players.-1=a", "unknown list position '-1'"),
        ("players[1].count=1", "unknown list position '1'"),
        ("players.0.count=1", "players.0 is 'mock', and has no keys"),
        ("rooms[a]=1", "rooms is 2, and has no keys"),
        ("rooms=2026-01-02", "rooms: expected auto, or a whole number"),
        ("only={null: 1}", "only"),
        ("_content=1", "unknown key '_content'"),
        (".rooms=1", "expected KEY=VALUE"),
    ],
)
def test_a_bad_override_names_its_cause(override, words):
    with pytest.raises(InputError, match=words):
        read_manifest(write_manifest(), [override])
