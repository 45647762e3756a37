import shutil

import pytest

from mocks.projects import cli
from tests.support.studies import HOSTILE, picked, played, rows_of, store


def sides(rows, *keys):
    return [tuple(row[side][key] for side in ("baseline", "candidate") for key in keys) for row in rows]


def test_eight_discordant_pairs_to_none():
    store("run", played("T " * 8 + "W T W . ."), played("W " * 8 + "W T . W W", "b", "b"))
    [row] = rows_of("compare", "run", "--baseline", "a")
    assert picked([row], "p_value", "difference", "pairs", "verdict") == [(pytest.approx(1 / 128), 0.8, 10, "better")]
    assert (row["baseline_only"], row["candidate_only"]) == (["10|1|Wires"], ["11|1|Wires", "12|1|Wires"])
    assert (row["uncertain_games"], row["differs_in"]) == (0, ["defuser", "expert"])
    assert (row["baseline"]["owed"], row["candidate"]["owed"]) == (2, 1)
    text = cli("compare", "run", "--candidate", "a", "--detect", 0.3).stdout
    assert "The candidate is worse: -80.0 points (95% CI -100.0 to -31.4), exact p = 0.0078." in text
    assert ("11|1|Wires  12|1|Wires" in text, "difference of 30 points" in text) == (True, True)


def test_two_runs_are_compared_setup_by_setup():
    store("one", played("W W"), played("T T", "b", "b"), played("W", "c", "c"))
    store("two", played("W T"), played("W W", "b", "b", prompts="new"))
    rows = rows_of("compare", "one", "two")
    assert sides(rows, "defuser") == [("a", "a"), ("b", "b")]
    assert picked(rows, "difference", "differs_in") == [(-0.5, []), (1, ["defuser.prompts", "expert.prompts"])]
    assert "counterpart: mine@1  c  c" in cli("compare", "one", "two").stderr


def test_a_setup_that_is_left_out_is_told_from_a_compared_one_of_the_same_name():
    store("one", played("W W"), played("T T", prompts="new"))
    store("two", played("W T"))
    assert "no counterpart: mine@1 [" in cli("compare", "one", "two").stderr


def test_conditions_are_compared_within_each_pairing_and_corrected():
    wins = {"stock": "T " * 7, "careful": "W " * 7, "brief": "T " * 7}
    store("run", *(played(words, name, name, condition=key) for key, words in wins.items() for name in "ab"))
    rows = rows_of("compare", "run", "--baseline", "stock")
    assert sides(rows, "defuser", "condition") == [(n, "stock", n, key) for n in "ab" for key in ("brief", "careful")]
    assert picked(rows[:2], "verdict", "p_adjusted") == [("undecided", 1), ("undecided", pytest.approx(4 / 64))]
    for narrowing in (["--uncorrected"], ["--only", "player=a"]):
        assert rows_of("compare", "run", "--baseline", "stock", *narrowing)[1]["verdict"] == "better"
    assert len(rows_of("compare", "run")) == 15


def test_defusers_are_compared_with_the_same_expert():
    store("run", *(played("W T", defuser, expert) for defuser in "ab" for expert in "ab"))
    rows = rows_of("compare", "run", "--baseline", "defuser=a")
    assert sides(rows, "defuser", "expert") == [("a", "a", "b", "a"), ("a", "b", "b", "b")]


def test_ratings_are_the_rates_in_each_role_when_every_pairing_has_played():
    wins = {
        "aa": "W W W T W",
        "ab": "W T T T W",
        "ba": "W T T T .",
        "bb": "T T T T W",
        "ca": "T T T T T",
        "cb": "T " * 5,
    }
    store("run", *(played(words, *pair) for pair, words in wins.items()))
    rows = rows_of("compare", "run", "--ratings")
    assert picked(rows, "role", "player", "missions", "owed") == [
        ("defuser", "a", 4, 0),
        ("defuser", "b", 4, 1),
        ("defuser", "c", 4, 0),
        ("expert", "a", 4, 1),
        ("expert", "b", 4, 0),
    ]
    assert [row["rating"] for row in rows] == pytest.approx([4 / 8, 1 / 8, 0, 4 / 12, 1 / 12], abs=1e-4)
    assert (rows[2]["ci_low"], rows[2]["ci_high"]) == pytest.approx((0, 0.49), abs=0.01)


def test_names_stay_text_in_comparisons():
    store("run", *(played("W T", one, other) for one in HOSTILE[:2] for other in HOSTILE[:2]))
    for arguments in ([], ["--ratings"], ["--baseline", "nobody"]):
        output = cli("compare", "run", *arguments).output
        assert ("\x1b" in output, r"\x1b[2Jwiped" in output) == (False, True)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["run", "--baseline", "alpa"], "Did you mean 'alpha'"),
        (["run", "--baseline", "defuzer=alpha"], "Did you mean 'defuser'"),
        (["run", "--baseline", "beta"], "Write player=beta or condition=beta"),
        (["run", "--baseline", "suite=mine"], "the candidate has no games"),
        (["run", "copy"], "the candidate has no games"),
        (["run", "maze"], "no mission in common"),
        (["maze"], "no two setups"),
        (["run", "--detect", "nan"], "must be a fraction"),
        (["run", "--ratings"], "ratings need cross-play"),
    ],
)
def test_what_cannot_be_compared_is_named(arguments, message):
    store("run", played("W", "alpha", "alpha", condition="beta"), played("T", "beta", "beta", condition="beta"))
    store("maze", played("W", modules=("Maze",)))
    shutil.copytree("run", "copy")
    result = cli("compare", *arguments)
    assert (result.exit_code, message in result.stderr) == (2, True), result.output
