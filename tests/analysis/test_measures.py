"""Scores and columns as the measure, swept values and the filter on missions, through the commands."""

from pathlib import Path

import pytest

from gptnt_ray.analysis.labels import headline
from gptnt_ray.results.folder import RunFolder
from gptnt_ray.results.scores import Score, ScoreFile
from mocks.projects import cli
from tests.support.studies import picked, played, rows_of, store

RATE = ("rate", "rate_low", "rate_high", "ci_low", "ci_high")
MEAN = ("mean", "mean_low", "mean_high", "mean_ci_low", "mean_ci_high")


def scored(path, *setups_and_values, version="v1", range=None):
    """Store setups, and give each game a score called `s`. `...` leaves a game unscored."""
    store(path, *(setup for setup, _ in setups_and_values))
    file = ScoreFile(RunFolder(Path(path)), "s", version)
    for (_, games), values in setups_and_values:
        for game, value in zip(games, values, strict=True):
            if value is not ...:
                file.add(game.game_id, [Score(value=value, **({"range": range} if range else {}))])
    file.make_current()
    return path


def of(values, condition=None):
    return played("W " * len(values), condition=condition), values


def with_wins(setup):
    return setup, [game.plays[-1].outcome == "solved" if game.is_finished else ... for game in setup[1]]


def printed(*arguments):
    result = cli(*arguments)
    assert result.exit_code == 0, result.output
    return " ".join(result.stdout.split())


def refusal(*arguments):
    result = cli(*arguments)
    assert result.exit_code == 2, result.output
    return result.stderr


@pytest.mark.parametrize("missions", ["WT WW TTT W T WW TW", "WU Ww tTT W E WW TW"])
def test_a_score_that_equals_the_win_gives_the_solve_rates_figures(missions):
    scored("run", with_wins(played("TT TW TT T T TT WT", condition="old")), with_wins(played(missions, condition="x")))
    wins, rows = (rows_of("results", "run", "--pass-at", 2, *more) for more in ((), ("--measure", "s")))
    assert picked(rows, *MEAN, "pass_at_2_ci_low") == picked(wins, *RATE, "pass_at_2_ci_low")
    assert [(str(headline(row)), headline(row).counts) for row in rows] == [
        (str(headline(row)), headline(row).counts) for row in wins
    ]
    same = (
        "difference",
        "difference_low",
        "ci_low",
        "ci_high",
        "p_value",
        "p_lowest",
        "uncertain_games",
        "games_needed",
    )
    assert picked(rows_of("compare", "run", "--measure", "s"), *same, "candidate_total", "missions_higher") == picked(
        rows_of("compare", "run"), *same, "candidate_solved", "missions_better"
    )


def test_a_score_shows_what_the_solve_rate_hides_and_is_not_called_better():
    scored("run", of([1] * 9 + [0] * 11, "old"), of([1] * 16 + [0] * 4, "plain"))
    assert "No difference is shown" in printed("compare", "run")
    text = printed("compare", "run", "--measure", "s")
    for words in ("9/20 45.0%", "16/20 80.0%", "The candidate is higher in s: +35.0 points", "exact p = 0.0156"):
        assert words in text
    assert not {"better", "worse"} & set(
        text.split() + "_".join(rows_of("compare", "run", "--measure", "s")[0]).split("_")
    )


def test_unscored_games_leave_a_range_and_games_that_it_does_not_apply_to_are_counted():
    scored("run", of([0.5, 0.25, None, ..., 0.75]), range=(0, 1))
    [row] = rows_of("results", "run", "--measure", "s")
    expected = {"mean": None, "mean_so_far": 0.5, "mean_low": 1.5 / 4, "mean_high": 2.5 / 4}
    assert row.items() >= {**expected, "measured": 3, "unscored": 1, "unknown": 0, "not_applicable": 1}.items()
    assert row["mean_ci_low"] < 1.5 / 4 < 2.5 / 4 < row["mean_ci_high"]
    assert "3 of 4 0.375 to 0.625" in printed("results", "run", "--measure", "s")


@pytest.mark.parametrize(
    ("last", "value", "mean"), [("W", ..., None), ("U", ..., None), ("E", ..., None), ("w", 31, 25.5)]
)
def test_one_uncertain_game_keeps_an_unbounded_measure_open(last, value, mean):
    scored("run", of(list(range(12)), "a"), (played("W " * 11 + last, condition="b"), [*range(20, 31), value]))
    settled, open_row = rows_of("results", "run", "--measure", "s")
    assert settled["mean_ci_low"] < settled["mean"] == 5.5 < settled["mean_ci_high"]
    assert picked([open_row], *MEAN) == [(mean, None, None, None, None)]
    assert ("11 of 12 25 so far" in printed("results", "run", "--measure", "s")) == (mean is None)
    assert "Undecided: s has no bounds" in printed("compare", "run", "--measure", "s")
    [row] = rows_of("compare", "run", "--measure", "s", "--missions", "seed!=11")
    assert (row["verdict"], row["difference"], row["p_value"]) == ("higher", 20, pytest.approx(2 / 2**11))


def test_a_verdict_on_fractions_stands_only_if_no_missing_score_can_overturn_it():
    scored("run", of([0.1] * 12, "a"), of([0.9] * 11 + [...], "b"), range=(0, 1))
    rows = rows_of("compare", "run", "--measure", "s", "--baseline", "condition=a")
    assert picked(rows, "verdict", "difference", "depends_on_uncertain_games") == [("higher", None, False)]
    scored("close", of([0.8] * 12, "a"), of([0.85] * 11 + [...], "b"), range=(0, 1))
    [row] = rows_of("compare", "close", "--measure", "s")
    assert (row["verdict"], row["depends_on_uncertain_games"]) == ("undecided", True)


def test_a_count_that_is_0_or_1_so_far_gives_no_verdict_while_a_game_is_unscored():
    scored("run", of([0] * 11 + [...], "a"), of([1] * 12, "b"))  # the last game of a could count 60
    text = printed("compare", "run", "--measure", "s")
    assert ("Undecided: s has no bounds" in text, "return True or False" in text, "holds" in text) == (
        True,
        True,
        False,
    )
    assert "return True or False" in refusal("results", "run", "--measure", "s", "--pass-at", 1)
    assert "0/11 0.0%" in printed("compare", "run", "--measure", "s", "--missions", "seed!=11")


def test_small_values_are_not_taken_for_shares_of_1():
    rows = rows_of("results", scored("run", of([8e-6, 1e-5])), "--measure", "s")
    assert picked(rows, "measure_kind", "mean_ci_high") == [("number", None)]


def test_a_range_of_1_to_5_gives_the_figures_of_0_to_1_stretched():
    values = {"a": [0, 0.25] * 5 + [...], "b": [1, 0.75] * 5 + [1]}
    scored("shares", *(of(own, name) for name, own in values.items()), range=(0, 1))
    grades = {name: [each if each is ... else 1 + 4 * each for each in own] for name, own in values.items()}
    scored("grades", *(of(own, name) for name, own in grades.items()), range=(1, 5))
    for command, start, keys in (("results", 1, MEAN[1:]), ("compare", 0, ("difference_low", "ci_low", "ci_high"))):
        share, grade = (rows_of(command, run, "--measure", "s")[0] for run in ("shares", "grades"))
        assert [grade[key] for key in keys] == pytest.approx([start + 4 * share[key] for key in keys])
    assert grade["verdict"] == "higher"


def test_a_range_that_only_some_games_state_bounds_nothing():
    scored("run", of([False, 1, ...]))  # as from `game.won and count`
    assert picked(rows_of("results", "run", "--measure", "s"), "measure_kind", "mean_high") == [("number", None)]


def test_an_unknown_cost_is_not_left_out_and_a_small_one_is_not_a_fraction():
    priced, free = (played("W T", name, usage={"cost_usd": cost}) for name, cost in (("a", 0.25), ("b", None)))
    rows = rows_of("results", store("run", priced, free), "--measure", "cost_usd")
    assert picked(rows, "mean", "mean_high", "unknown", "measure_kind") == [
        (0.25, 0.25, 0, "number"),
        (None, None, 2, "number"),
    ]


@pytest.mark.parametrize("values", [[7] * 12, [1, 2, 30]])
def test_too_few_or_constant_values_get_no_interval_rather_than_a_narrow_one(values):
    assert picked(rows_of("results", scored("run", of(values)), "--measure", "s"), "mean_ci_low") == [(None,)]
    assert "A mean has an interval only on 10 missions" in printed("results", "run", "--measure", "s")


def test_by_module_each_type_has_its_own_strikes():
    store("run", played("X W", modules=("Maze", "Wires")))
    rows = rows_of("results", "run", "--by", "module", "--measure", "strikes")
    assert picked(rows, "module", "mean") == [("Maze", 0), ("Wires", 1.5)]


def test_sides_with_no_value_in_common_are_not_compared():
    scored("run", of([2, None], "a"), of([None, 3], "b"))
    assert "no mission on which s applies to both sides" in printed("compare", "run", "--measure", "s")


def test_versions_are_never_mixed_and_a_copys_scores_count():
    setup = played("W T")
    store("bare", setup)
    scored("one", (setup, [1, 0]))
    assert picked(rows_of("results", "bare", "one", "--measure", "s"), "mean", "measured") == [(0.5, 2)]
    scored("two", of([1, 1], "other"), version="v2")
    for command in ("results", "compare"):
        assert "has version v1 and " in refusal(command, "one", "two", "--measure", "s")
    assert picked(rows_of("results", "bare", "two", "--measure", "s"), "unscored") == [(2,), (0,)]


def test_ratings_and_the_matrix_follow_the_measure():
    cells = [(played("W W", d, e), [float(d == "a"), float(e == "a")]) for d in "ab" for e in "ab"]
    scored("run", *cells)
    rows = rows_of("compare", "run", "--ratings", "--measure", "s")
    assert (
        picked(rows, "player", "rating")
        == [("a", pytest.approx(0.75, abs=1e-4)), ("b", pytest.approx(0.25, abs=1e-4))] * 2
    )
    assert "measure s Defuser \\ Expert a b a 2/2 100.0%" in printed("results", "run", "--matrix", "--measure", "s")
    for command, *option in (("compare", "--ratings"), ("compare", "--detect", 0.2), ("results", "--pass-at", 1)):
        assert "0 or 1 for each game, and turns is not" in refusal(command, "run", *option, "--measure", "turns")
    assert "Valid: s, retries," in refusal("results", "run", "--measure", "nope")


def swept(path, key, values):
    setups = [played("W T", condition=f"{key}={value}") for value in values]
    folder = RunFolder(Path(store(path, *setups)))
    by_setup = {planned.setup.setup_id: {key: value} for (planned, _), value in zip(setups, values, strict=True)}
    folder.write_record(folder.record().model_copy(update={"swept": by_setup}))
    return path


def test_folders_with_unlike_sweeps_are_read_together_and_ordered_by_value():
    folders = swept("a", "t", [10, 0.6, 2]), swept("b", "t", ["auto"]), swept("c", "u", [True]), store("d", played("W"))
    rows = rows_of("results", *folders, "--by", "t")
    assert [row["swept"] for row in rows] == [{}, {"u": True}, {"t": 0.6}, {"t": 2}, {"t": 10}, {"t": "auto"}]
    assert "Condition t Solved" in printed("results", "a", "--by", "t")
    assert "unknown key 'u'" in refusal("results", "a", "--by", "u")


def on_two_modules(*, with_missions=True):
    """Wires and a bomb of two modules, each with the seeds 0 to 2. The games on seed 2 are not begun."""
    setups = [played("W T W", modules=modules, suite=modules[0]) for modules in (("Wires",), ("Maze", "Venn"))]
    for planned, games in setups:
        planned.mission_keys = [game.mission.mission_key for game in games if with_missions]
        games.pop()
    return store("run", *setups)


@pytest.mark.parametrize(
    ("filters", "expected"),
    [
        (["module=wires"], [("Wires", 2, 1)]),
        (["module!=Wires", "seed=0, 1"], [("Maze", 2, 0)]),
        (["seed=2"], [("Maze", 0, 1), ("Wires", 0, 1)]),
        (["mission_key=0|1|Maze,Venn,2|1|Wires"], [("Maze", 1, 0), ("Wires", 0, 1)]),
    ],
)
def test_a_filter_applies_to_games_and_to_what_is_owed(filters, expected):
    arguments = ["results", on_two_modules(), *(word for each in filters for word in ("--missions", each))]
    assert picked(rows_of(*arguments), "suite", "games", "owed") == expected
    assert f"Filtered: these are only the missions with {' and '.join(filters)}." in printed(*arguments)


def test_figures_by_module_and_for_print_say_that_planned_games_are_owed():
    store("part", played("W T ."))
    store("whole", played("W T"))
    assert picked(rows_of("results", "part", "--by", "module"), "games", "setup_owed") == [(2, 1)]
    for options in (("--by", "module"), ("--table", "module"), ("--table", "suite")):
        said = ["planned games are still owed" in printed("results", run, *options) for run in ("part", "whole")]
        assert said == [True, False], options


def test_an_older_folder_says_that_its_owed_games_are_not_filtered():
    assert "Owed may include" in printed("results", on_two_modules(with_missions=False), "--missions", "seed=0")


def test_a_bad_filter_is_refused():
    on_two_modules()
    problems = {
        "module=Wirez": "Did you mean 'Wires'",
        "seed!=9": "unknown seed '9'",
        "modul=Wires": "Did you mean 'module'",
        "Wires": "write KEY=A,B",
        "seed!=0,1,2": "no mission here fits",
    }
    for text, words in problems.items():
        assert words in refusal("results", "run", "--missions", text)


def test_only_a_few_left_out_missions_are_named():
    store("run", played("W " * 9, "a"), played("W", "b"))
    assert "began them (8): 1|1|Wires 2|1|Wires 3|1|Wires and 5 more" in printed("compare", "run")
    assert "Filtered: " in printed("compare", "run", "--missions", "seed=0")


def test_a_setup_with_no_game_yet_has_no_figures():
    scored("run", of([2]), (played(". .", condition="later"), []))
    store("empty", played(".", condition="none"))
    rows = rows_of("results", "run", "empty", "--measure", "s")
    assert picked(rows, "mean", "measured", "owed") == [(2, 1, 0), (None, 0, 2), (None, 0, 1)]
    assert "Mean s" in printed("results", "run", "empty", "--measure", "s")
