"""Generated rule sets: the same for ever, unlike any other, and won only with their own manual."""

import json
import pickle
from itertools import combinations, cycle
from pathlib import Path

import pytest

from gptnt_ray import InputError
from gptnt_ray.game.game import seconds_remaining
from gptnt_ray.game.mission import MODULE_IDS
from gptnt_ray.rules.checks import check_rules
from gptnt_ray.rules.conditions import SecondsDigitSum, SecondsLastDigit, is_in_reach
from gptnt_ray.rules.manual.manual import BuiltInManual
from gptnt_ray.rules.manual.typesetting import Layout
from gptnt_ray.rules.rule_file import rules_named
from gptnt_ray.rules.rule_set import RuleSet
from gptnt_ray.simulator.module import Countdown
from mocks.projects import cli
from scripts.fresh_rules import is_clean_win, missions_of, played
from tests.support.bench import FRESH, mission


@pytest.fixture(scope="module")
def sets():
    return [rules_named(f"fresh-{number}") for number in range(8)]


@pytest.mark.parametrize(
    ("name", "digest"),
    [
        ("seed-1", "1b3ce59651b7789c4e91065b960dbdc0"),
        ("seed-1764", "e119d37e41016d1c77745cfb71312afc"),
        ("fresh-0", "01c4447487b215adaa5eebcd9713952e"),
        ("fresh-7", "dc8d59685059f26d0bf542df6d9bcccc"),
        ("fresh-123456789012345678901234567890", "c16e9ea94b4c4a6879456ac679eba566"),
    ],
)
def test_a_name_stands_for_the_same_rules_for_ever(name, digest):
    rules = rules_named(name)
    copies = (rules, pickle.loads(pickle.dumps(rules)), RuleSet.model_validate_json(rules.as_json()))
    assert {(copy.name, copy.digest) for copy in copies} == {(name, digest)}


def test_the_shipped_manuals_keep_their_digests():
    digests = [BuiltInManual(rules_named(name)).digest for name in ("seed-1", "seed-1764")]
    assert digests == ["cf83fc070a9a523b01b11fd39d655d71", "6dedad3667fa7b074a962dad7399b899"]


@pytest.mark.parametrize("name", ["7", "1764", "seed-2", "fresh", "fresh--1", "fresh-07", "fresh-1.5", "a.toml", ""])
def test_any_other_name_is_refused_with_the_valid_forms(name):
    with pytest.raises(InputError, match=r"fresh-N .* seed-1, seed-1764, or a file .* \.json, \.yaml, \.yml"):
        rules_named(name)


def test_every_module_differs_between_any_two_sets(sets):
    tables = [rules.as_tables() for rules in (rules_named("seed-1"), rules_named("seed-1764"), *sets)]
    assert not [
        module for one, other in combinations(tables, 2) for module in MODULE_IDS if one[module] == other[module]
    ]


def test_no_word_is_from_a_shipped_set(sets):
    def words(*some):
        return {word for rules in some for word in (*rules.morse.frequency, *rules.password.words)}

    assert not words(*sets) & words(rules_named("seed-1"), rules_named("seed-1764"))


@pytest.mark.slow
def test_a_fresh_set_passes_the_checks_on_files_and_fits_its_pages(sets):
    for rules in sets[:3]:
        check_rules(rules, rules.name)
        assert not any(Layout(page).overflows for page in BuiltInManual(rules).pages)


def test_the_manual_is_read_on_every_kind_of_rule(sets):
    def kinds(value):
        if isinstance(value, list):
            return {kind for each in value for kind in kinds(each)}
        if not isinstance(value, dict):
            return set()
        named = {(key, each) for key, each in value.items() if key in ("test", "op", "action", "parity")}
        steps = {key for key in value if key in ("nth", "first", "last", "position", "label") or "_from_" in key}
        return named | steps | kinds(list(value.values()))

    assert kinds([rules_named(name).as_tables() for name in FRESH]) == kinds([rules.as_tables() for rules in sets])


def comes_on_the_real_timer(moment, strikes, lost_ms):
    countdown = Countdown(600)  # the minutes then show only 0 and 9
    countdown.run(lost_ms, 0)
    end = countdown.seconds - 60
    while not moment.holds(countdown.text[2:]):
        countdown.run(3000, strikes)
    return countdown.seconds > end


def test_every_moment_comes_within_a_minute_of_sync_steps_whatever_the_strikes(sets):
    moments = {moment for rules in sets for moment in (*rules.button.release_when.values(), rules.button.tap_when)}
    starts = [(strikes, lost) for strikes in range(5) for lost in range(0, 60_000, 700)]
    assert all(comes_on_the_real_timer(moment, *start) for moment in moments for start in starts)


def test_the_traps_of_rule_seed_1764_are_known():
    assert not is_in_reach(SecondsDigitSum(sums=(3, 13)), strikes=0)
    assert [is_in_reach(SecondsLastDigit(digit=3), strikes) for strikes in (0, 1)] == [True, False]


@pytest.mark.slow
def test_reference_wins_with_the_right_manual_and_seldom_with_the_standard_one(sets):
    games = [(missions_of(module)[n], sets[n % len(sets)]) for n, module in zip(cycle(range(10)), MODULE_IDS)]
    assert all(is_clean_win(played(spec, rules, rules)) for spec, rules in games)
    outcomes = [played(spec, rules, rules_named("seed-1")).outcome for spec, rules in games]
    assert outcomes.count("solved") <= 2


@pytest.mark.parametrize(
    ("action", "moment", "seconds_left"),
    [
        ("timed_tap", {"test": "seconds_end_in", "digits": [2, 9]}, 102),
        ("hold", {"test": "seconds_between", "low": 20, "high": 34}, 93),
    ],
)
def test_reference_waits_for_the_first_moment_that_fits(action, moment, seconds_left):
    tables = rules_named("seed-1").as_tables()
    strips = dict.fromkeys(tables["BigButton"]["colors"], moment)
    tables["BigButton"] |= {"rules": [{"all": [], "action": action}], "tap_when": moment, "release_when": strips}
    rules = RuleSet.model_validate(tables)
    record = played(mission("BigButton", time_limit=144), rules, rules)
    assert is_clean_win(record)
    assert seconds_remaining(record.final_state) == seconds_left


@pytest.mark.slow
def test_the_manual_command_takes_any_rules(monkeypatch):
    monkeypatch.setattr("gptnt_ray.runner.manual._SHARPNESS", 1)  # a quarter of the pixels
    assert cli("manual", "--rules", "fresh-7").exit_code == 0
    folder, rules = Path("output/manual-fresh-7"), rules_named("fresh-7")
    assert (folder / "manual.md").read_text(encoding="utf-8") == "\n\n".join(BuiltInManual(rules).texts) + "\n"
    assert "seed" not in (folder / "index.html").read_text(encoding="utf-8")
    assert json.loads((folder / "manifest.json").read_text())["rules_digest"] == rules.digest
    assert "only one of" in cli("manual", "--rules", "fresh-7", "--rule-seed", 1).stderr
