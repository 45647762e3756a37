"""What the report's charts hold under a measure, a filter, a sweep and static evaluations."""

import shutil
from pathlib import Path

import pytest

from gptnt_ray.analysis.report.contents import Bars, HeatMap, Leaderboard, Scatter, SeriesPlot
from gptnt_ray.game.mission import KtaneMissionSpec
from gptnt_ray.game.record import Served
from gptnt_ray.results.folder import RunFolder
from gptnt_ray.results.scores import Score, ScoreFile
from mocks.projects import cli, freeze_suite
from tests.analysis.reports import charts_of, evaluated, planned_run, tiles_of, write_model
from tests.support.studies import played, rows_of, store

pytestmark = pytest.mark.slow

TEMPERATURE = "model_settings.temperature"


def scored(values, **setups):
    """A run in which each Defuser plays with `x`, and its games have these values of the score `mine`."""
    planned = [played(words, name, "x", usage={"cost_usd": 0.5}) for name, words in setups.items()]
    file = ScoreFile(RunFolder(Path(store("run", *planned))), "mine", "v1")
    for game, value in zip((game for _, games in planned for game in games), values, strict=False):
        file.add(game.game_id, [Score(value=value)])
    file.make_current()
    return "run"


def page_of(*arguments):
    assert cli("report", *arguments).exit_code == 0
    return Path("report.html").read_text()


@pytest.fixture
def two_missions():
    freeze_suite([KtaneMissionSpec(seed=n, time_limit=9, components=["Wires"], optional_widgets=1) for n in (1, 2)])
    write_model()
    return {"suites": ["mine"], "only": {}}


def test_every_chart_shows_the_measure_or_says_that_it_does_not():
    run = scored([-4, -2] * 5 + [10, 30] * 5, a="W " * 10, b="T " * 10)
    board, pairings, modules, cost, losses = charts_of(Leaderboard | HeatMap | Scatter | Bars, run, measure="mine")
    assert [(entry.name, entry.estimate.value) for entry in board.entries] == [("b + x", 20), ("a + x", -3)]
    assert all(board.axis.low <= end <= board.axis.high for each in board.entries for end in each.estimate.interval)
    for chart in (pairings, modules):
        assert {name[0]: texts.popitem()[1].split()[0] for name, texts in tiles_of(chart).items()} == {
            "a": "-3",
            "b": "20",
        }
        assert chart.caption.startswith("Mean mine")
    assert ([point.estimate.value for point in cost.points], cost.y.title) == ([20, -3], "Mean mine")
    assert "whatever their measure" in losses.caption


def test_a_mean_that_unscored_games_could_move_anywhere_is_not_drawn():
    board, cost = charts_of(Leaderboard | Scatter, scored([1, 2, 50], a="W W", b="W W"), measure="mine")
    assert (board.entries[1].estimate, board.entries[1].text) == (None, "50 so far")
    assert ([point.name for point in cost.points], "Unknown for: b + x." in cost.caption) == (["a + x"], True)


def test_a_score_of_true_or_false_is_drawn_as_a_rate_with_a_range_for_unscored_games():
    [board] = charts_of(Leaderboard, scored([True, False, False], a="T T T T"), measure="mine")
    assert (board.entries[0].estimate[:2], board.axis.ticks[-1]) == ((None, (0.25, 0.5)), (1, "100%"))


def test_a_filter_reaches_every_chart_and_is_named():
    run = scored([], a="W T X")
    board, pairings, modules, losses = charts_of(Leaderboard | HeatMap | Bars, run, missions=["seed=0,1"])
    assert (board.entries[0].text, tiles_of(pairings)["a"]["x"]) == ("50.0% (9.5-90.5), 1/2", "50.0% 9.5-90.5")
    assert tiles_of(modules)["1. a + x"]["Wires"].startswith("1/2")
    assert [share.text for share in losses.bars[0][1]] == ["solved 1", "timeout 1"]
    assert "Only the missions with seed=0,1 are counted." in page_of(run, "--missions", "seed=0,1")


def series_of(chart):
    return {each.name: [(point.x, point.estimate.value) for point in each.points] for each in chart.series}


def test_a_sweep_is_plotted_against_each_key_with_a_series_for_each_value_of_the_other(two_missions):
    def outcome(game, swept):
        return "W" if swept[TEMPERATURE] + (swept["instructions"] == "Be brief.") < game.mission.seed else "T"

    planned_run(
        "run", outcome, sweep={TEMPERATURE: [1, 0, 0.25], "instructions": ["Think.", "Be brief."]}, **two_missions
    )
    numbers, texts = charts_of(SeriesPlot, "run")
    assert series_of(numbers) == {
        "mock with itself (instructions=Think.)": [(0, 1), (0.25, 1), (1, 0.5)],
        "mock with itself (instructions=Be brief.)": [(0, 0.5), (0.25, 0.5), (1, 0)],
    }
    assert numbers.series[0].points[2].estimate.interval == pytest.approx((0.095, 0.905), abs=0.001)
    assert (numbers.is_joined, texts.is_joined, texts.x.ticks) == (True, False, [(0, "Think."), (1, "Be brief.")])
    assert series_of(texts)[f"mock with itself ({TEMPERATURE}=1)"] == [(0, 0.5), (1, 0)]
    assert len(texts.series) == 3


@pytest.mark.parametrize(
    "sweep",
    [
        {"expert.model_settings.max_tokens": [100, 200]},
        {"capabilities.thinking_method": ["thinking-out-loud", "inner-monologue"]},
        {"defuser.instructions": ["Yes.", "No. " * 20]},
        {"ablation": [[], ["text-view"]]},
        {"rules": ["seed-1", "seed-1764"]},
    ],
)
def test_setups_that_differ_only_by_the_swept_key_are_one_series(two_missions, sweep):
    [chart] = charts_of(SeriesPlot, planned_run("run", sweep=sweep, **two_missions))
    assert [len(each.points) for each in chart.series] == [2]


def test_runs_are_joined_in_a_series_only_if_their_setups_are_alike(two_missions):
    planned_run("first", sweep={TEMPERATURE: [0, 1]}, **two_missions)
    planned_run("later", sweep={TEMPERATURE: [0.5]}, **two_missions)
    write_model(settings={"top_p": 0.5})
    planned_run("changed", sweep={TEMPERATURE: [0.7]}, **two_missions)
    [chart] = charts_of(SeriesPlot, "first", "later", "changed")
    assert [[x for x, _ in points] for points in series_of(chart).values()] == [[0, 0.5, 1], [0.7]]


def test_a_key_that_changes_the_prompt_joins_runs_only_if_the_rest_is_known_to_be_alike(two_missions):
    def planned(folder, values, own):
        players = [{"player": "mock", "name": "mock", "instructions": own}]
        return planned_run(folder, sweep={"instructions": values}, **two_missions | {"players": players})

    runs = planned("first", ["A", "B"], "Old."), planned("more", ["B", "C"], "Old."), planned("new", ["D", "E"], "New.")
    [chart] = charts_of(SeriesPlot, *runs)
    assert [[point.name for point in each.points] for each in chart.series] == [["A", "B", "C"], ["D", "E"]]


def test_a_grid_is_compared_along_one_key_at_a_time(two_missions):
    planned_run("run", sweep={TEMPERATURE: [0, 1], "instructions": ["Think.", "Act."]}, **two_missions)
    rows = rows_of("compare", "run", "--baseline", f"{TEMPERATURE}=0", "--candidate", f"{TEMPERATURE}=1")
    held = [(row["baseline"]["swept"]["instructions"], row["candidate"]["swept"]["instructions"]) for row in rows]
    assert held == [("Act.", "Act."), ("Think.", "Think.")]


def test_a_long_swept_value_is_given_in_full_and_has_one_letter_in_tables_and_plots(two_missions):
    long = "Skip the edges and describe the module at once."
    planned_run("run", sweep={"instructions": ["Be brief.", long], TEMPERATURE: [10, 2]}, **two_missions)
    assert cli("results", "run", "--table", "suite", "--export", "table.md", "--export", "t.tex").exit_code == 0
    assert rf"B: \textquotedblleft{{}}{long}\textquotedblright" in Path("t.tex").read_text()
    text = Path("table.md").read_text().replace("\\", "")
    rows = [line.split(" | ")[1:3] for line in text.splitlines() if line.startswith("| mock")]
    assert (rows, "~" in text) == ([["A", "2"], ["A", "10"], ["B", "2"], ["B", "10"]], False)
    for each in (text, charts_of(SeriesPlot, "run")[0].caption):
        assert f"instructions B: “{long}”" in each
    assert f"stands for “{long}”" in " ".join(cli("results", "run").stdout.split())


def test_a_sweep_s_plot_has_n_and_only_the_caveats_of_its_own_points(two_missions):
    planned_run("run", sweep={TEMPERATURE: [0, 1]}, **two_missions)
    scripted = two_missions | {"players": ["reference"], "only": {"seeds": [1]}}
    planned_run("other", sweep={"rules": ["seed-1", "seed-1764"]}, **scripted)
    models, scripts = charts_of(SeriesPlot, "run", "other")
    assert models.series[0].points[0].text == "100.0% (34.2-100.0), n=2"
    assert models.caveats == ["Simulated games. These are not GPTNT leaderboard results."]
    assert any("Privileged" in each for each in scripts.caveats)


def test_each_chart_says_whether_its_own_setups_are_owed_games_or_privileged():
    store(
        "run",
        played("W T", "a", "x", usage={"cost_usd": 0.5}),
        played("W .", "b", "x", usage={"cost_usd": None}, privileged=True),
    )
    for words in ("planned games are still owed", "* Privileged", "did not all begin the same missions"):
        charts = charts_of(Leaderboard | HeatMap | Scatter | Bars, "run")
        assert [chart.name for chart in charts if words not in " ".join(chart.caveats)] == ["cost"], words


def test_a_model_s_skills_stand_beside_its_solve_rate_in_the_same_role(two_missions):
    write_model("other")
    pairing = {"players": ["mock", "other"], "pairings": [{"defuser": "mock", "expert": "other"}]}
    planned_run("run", lambda game, _: "WT"[game.mission.seed - 1], **two_missions | pairing)
    evaluated("run/a", "sim-defuser-vqa-mcq", {"Wires": (8, 10, 10), "Maze": (2, 10, 10)})
    evaluated("b", "defuser-grounding-som", {"Wires": (3, 6, 10)}, chance=None, dataset_items=50)
    evaluated("c", "sim-expert-vqa", {"Wires": (1, 4, 4)})
    shutil.copytree("b", "copy")
    *_, defuser, expert = map(tiles_of, charts_of(HeatMap, "run", "b", "c", "copy"))
    games = defuser.pop("Games: mock + other (mine@1, simulated)")
    assert (games["All"], games["Wires"][:10]) == ("50% 9-91", "50% 9-91 (")
    assert defuser == {
        "Seeing: sim-defuser-vqa-mcq (generated questions)": {
            "All": "50% 30-70 (25%)",
            "Maze": "20% 6-51 (25%)",
            "Wires": "80% 49-94 (25%)",
        },
        "Pointing: defuser-grounding-som (GPTNT's dataset, only 10 of 50 items, incomplete: 4 owed)": {
            "All": "30-70% 11-89",
            "Wires": "30-70% 11-89",
        },
    }
    assert list(expert) == ["Rule reading: sim-expert-vqa (generated questions)"]


@pytest.mark.parametrize(
    ("changes", "served", "shown"),
    [
        ({}, "v1", ["Games: mock with itself (mine@1, simulated)"]),
        ({"settings": {"temperature": 0.1}}, "v1", ["Games: mock with itself (mine@1, simulated, other settings)"]),
        ({"model": {"model_name": "another"}}, "v1", []),
        ({}, "v2", []),
    ],
)
def test_another_model_under_the_same_name_is_not_matched(two_missions, changes, served, shown):
    planned_run("run", served=Served("v1"), **two_missions)
    write_model(**changes)
    evaluated("seen", "sim-defuser-vqa-mcq", {"Wires": (1, 2, 2)}, served=Served(served))
    assert charts_of(HeatMap, "run", "seen")[-1].down[1:] == shown
    assert ("Setups left out" in page_of("run", "seen")) == (not shown)


def test_static_evaluations_make_a_report_alone_and_hide_no_run_beside_them():
    write_model()
    evaluated("output/seen", "sim-defuser-vqa-mcq", {"Wires": (1, 2, 2)})
    assert "Static evaluations of mock as Defuser" in page_of("output")
    assert "only static evaluations" in cli("report", "output", "--measure", "strikes").stderr
    store("output/batch", played("W"))
    assert "Did you mean output/batch?" in cli("report", "output").stderr
