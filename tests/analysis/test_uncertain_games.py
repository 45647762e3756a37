"""Unfinished, failed and restarted games: every figure and verdict holds however they end."""

import json
import random
import shutil
from dataclasses import replace
from itertools import product
from pathlib import Path

import polars as pl
import pytest

from gptnt_ray.analysis.intervals import interval
from gptnt_ray.analysis.paired import compare
from gptnt_ray.analysis.study import read_study
from gptnt_ray.analysis.summary import scores
from gptnt_ray.episode.journal import EpisodeResult
from gptnt_ray.results.folder import RunFolder
from gptnt_ray.results.records import StoredGame
from gptnt_ray.runner.arena import verdict_table, verdicts
from mocks.projects import cli, plan_of
from tests.support.studies import games_of, picked, played, rows_of, store

_UNCERTAIN = "UEwt"


def every_ending(words):
    return ["".join(each) for each in product(*("WT" if letter in _UNCERTAIN else letter for letter in words))]


def random_words(draw, missions, most_attempts, rate):
    sizes = [draw.randint(1, most_attempts) for _ in range(missions)]
    return " ".join("".join(draw.choices("WT", (rate, 1 - rate), k=size)) for size in sizes)


def with_uncertain(draw, words, count):
    places = draw.sample([n for n, letter in enumerate(words) if letter != " "], count)
    return "".join(draw.choice(_UNCERTAIN) if n in places else letter for n, letter in enumerate(words))


def flat(text):
    return " ".join(text.split())


def test_fourteen_quick_wins_do_not_exclude_half():
    store("run", played("W " * 14 + "U " * 15 + "E " + ". " * 10))
    [row] = rows_of("results", "run", "--export", "scores.parquet", "--export", "scores.md")
    assert picked([row], "games", "solved", "unfinished", "errors", "restarted", "owed") == [(14, 14, 15, 1, 0, 26)]
    assert picked([row], "rate", "rate_low", "rate_high", "ci_high") == [(None, 14 / 30, 1, 1)]
    assert row["ci_low"] == pytest.approx(0.3023, abs=1e-4)
    assert row.pop("swept") == {}
    assert pl.read_parquet("scores.parquet").to_dicts() == [{**row, "format_version": 2}]
    assert "| 14-30/30 | 46.7-100.0% | 30.2-100.0 | 15 | 1 | 26 |" in Path("scores.md").read_text()
    for command in (["results"], ["results", "--by", "module"], ["results", "--matrix"], ["why"]):
        text = flat(cli(*command, "run").stdout)
        assert ("14-30/30 46.7-100.0%" in text, "every way in which they could end" in text) == (True, True)
    assert "14-30 of 30 solved, unfinished 15, errors 1, owed 26" in cli("why", "run").stdout


def test_restarts_widen_the_interval_and_leave_the_rate():
    store("run", played("W w t T"))
    [row] = rows_of("results", "run", "--pass-at", 1)
    assert picked([row], "restarted", "rate", "rate_low", "rate_high", "pass_at_1") == [(2, 0.5, 0.25, 0.75, 0.5)]
    assert (row["ci_low"], row["ci_high"]) == pytest.approx((0.0456, 0.9544), abs=1e-4)
    assert "2/4 50.0% 4.6-95.4 2" in flat(cli("results", "run").stdout)


def test_only_the_splits_with_an_unfinished_game_lose_their_rate():
    store("run", played("WT Wu"))
    assert picked(rows_of("results", "run", "--by", "attempt"), "rate", "unfinished", "restarted") == [
        (1, 0, 0),
        (None, 1, 1),
    ]


def test_an_unfinished_game_holds_each_of_its_modules_but_no_needy_one():
    store("run", played("U", modules=("Maze", "Wires", "NeedyKnob", "Wires")))
    store("more", played(". T", modules=("Maze", "Wires", "Wires")))
    assert picked(rows_of("results", "run", "more"), "module_rate_low", "module_rate_high") == [(2 / 6, 5 / 6)]
    rows = rows_of("results", "run", "more", "--by", "module")
    assert picked(rows, "module", "unfinished", "rate_high", "module_rate_high") == [
        ("Maze", 1, 1, 1),
        ("Wires", 1, 0.5, 0.75),
    ]


def test_a_game_that_finished_in_another_folder_counts_once():
    planned, games = played("W U")
    store("early", (planned, games))
    shutil.copytree("early", "late")
    [_, ended] = played("W T")[1]
    ended.plays[0].started_at = games[1].plays[0].started_at
    for path in RunFolder(Path("late")).files(finished=False).values():
        path.unlink()
    store("late", (planned, [ended]))
    store("afresh", played(". W"))
    keys = ("games", "unfinished", "restarted", "rate")
    for folders in (["early", "late"], ["late", "early"]):
        assert picked(rows_of("results", *folders), *keys) == [(2, 0, 0, 0.5)]
    assert picked(rows_of("results", "early", "afresh"), *keys) == [(2, 0, 1, 1)]


def test_a_win_can_lower_the_lower_bound_and_is_still_covered():
    solved, games = [5] * 40 + [45], [10] * 40 + [60]
    lowest = min(interval([*solved[:-1], won], games)[0] for won in range(45, 61))
    assert lowest < interval(solved, games)[0]
    assert interval(solved, games, [*solved[:-1], 60])[0] <= lowest + 1e-12


@pytest.mark.slow
@pytest.mark.parametrize("most_attempts", [1, 3, 8])
def test_an_interval_is_the_union_of_those_of_all_endings(most_attempts):
    draw = random.Random(most_attempts)
    for _ in range(150):
        words = random_words(draw, draw.choice([6, 12, 40]), most_attempts, draw.random())
        missions = with_uncertain(draw, words, draw.randint(1, 6))
        games = [len(word) for word in missions.split()]
        wins = [[word.count("W") for word in ending.split()] for ending in every_ending(missions)]
        lows, highs = zip(*(interval(each, games) for each in wins), strict=True)
        low, high = interval(wins[-1], games, wins[0])
        assert -1e-12 < min(lows) - low < 0.005
        assert -1e-12 < high - max(highs) < 0.005


@pytest.mark.slow
def test_every_figure_of_a_setup_covers_those_of_all_endings():
    draw = random.Random(0)
    study = read_study([Path(store("run", played(" ".join(["TTTTT"] * 5), modules=("Maze", "Wires"))))])
    template = study.games.drop("status", "outcome", "replays", "modules_solved")

    def rows_for(studies):
        frames = (games_of(words).with_columns(setup_id=pl.lit(f"{n:02}")) for n, words in enumerate(studies))
        keys = {"seed": pl.col("mission_key").cast(int), "attempt": pl.col("attempt") + 1}
        games = pl.concat(frames).with_columns(**keys).drop("mission_key", "started_at")
        games = games.join(template.drop("setup_id"), on=list(keys))
        games = games.with_columns(modules_solved=2 * (pl.col("outcome") == "solved"))
        return scores(
            replace(study, games=games.with_columns(game_id=pl.int_range(pl.len()).cast(str)), sources=[]),
            pass_at=[1, 2],
        )

    for _ in range(12):
        missions = with_uncertain(draw, random_words(draw, 5, 5, draw.random()), 4)
        row, *ended = rows_for([missions, *every_ending(missions)])
        for name, prefix in (
            ("rate", ""),
            ("module_rate", "module_"),
            *((f"pass_at_{k}", f"pass_at_{k}_") for k in (1, 2)),
        ):
            rates = [each[name] for each in ended]
            assert (row[f"{name}_low"], row[f"{name}_high"]) == pytest.approx((min(rates), max(rates)))
            assert row[f"{prefix}ci_low"] <= min(each[f"{prefix}ci_low"] for each in ended) + 1e-12
            assert row[f"{prefix}ci_high"] >= max(each[f"{prefix}ci_high"] for each in ended) - 1e-12


@pytest.mark.slow
def test_a_comparison_holds_for_all_endings():
    draw, seen = random.Random(1), set()
    for most_attempts in [1, 3] * 10:
        rates = draw.choice([(0.1, 0.9), (0.9, 0.2), (0.5, 0.5)])
        sides = [
            with_uncertain(draw, random_words(draw, 13, most_attempts, r), n)
            for r, n in zip(rates, (1, 2), strict=True)
        ]
        result = compare(*map(games_of, sides))
        ended = [compare(*map(games_of, ending)) for ending in product(*map(every_ending, sides))]
        found = {each.verdict for each in ended}
        assert result.verdict == (next(iter(found)) if len(found) == 1 else "undecided")
        assert result.depends_on_uncertain_games == (len(found) > 1)
        assert result.p_value == pytest.approx(max(each.p_value for each in ended))
        assert result.ci_low == pytest.approx(min(each.ci_low for each in ended))
        assert result.ci_high == pytest.approx(max(each.ci_high for each in ended))
        seen.add((result.verdict, result.depends_on_uncertain_games))
    assert len(seen) == 4


def test_pairing_does_not_pick_the_quick_wins():
    """Both win half of the missions, but not the same half, and the candidate's losses are still in play."""
    store("run", played("T " * 10 + "W " * 10), played("W " * 10 + "U " * 10, "b", "b"))
    [row] = rows_of("compare", "run", "--baseline", "a")
    assert picked([row], "pairs", "difference", "difference_low", "difference_high") == [(20, None, 0, 0.5)]
    assert picked([row], "verdict", "depends_on_uncertain_games", "p_value") == [("undecided", True, 1)]
    text = flat(cli("compare", "run", "--baseline", "a").stdout)
    assert "Candidate mine@1 b b 10-20/20 50.0-100.0% 10 10 Undecided: +0.0 to +50.0 points" in text
    assert "in these pairs: 10. The verdict depends on how they end." in text


def test_a_verdict_that_no_ending_overturns_is_given():
    store("run", played("T " * 12 + "E"), played("W " * 11 + "w U", "b", "b"))
    text = cli("compare", "run", "--baseline", "a").stdout
    assert "The candidate is better: +76.9 to +100.0 points" in text
    assert "in these pairs: 3. The verdict holds however they end." in text


@pytest.mark.slow
def test_an_arena_gives_no_verdict_that_its_unfinished_games_could_overturn():
    plan = plan_of(players=["reference"], only={"modules": "Wires"}, conditions={"stock": {}, "careful": {}})
    folder = RunFolder(Path(store("run", *((each, []) for each in plan.setups()))))
    [lost] = played("T")[1][0].plays
    for game in plan.games.values():
        folder.store(StoredGame(**dict(game), plays=[lost if game.setup.condition == "stock" else EpisodeResult()]))
    table = verdict_table(verdicts(plan, folder.path).rows)
    keys = ("pairs", "unfinished", "difference", "difference_high", "verdict", "depends_on_uncertain_games")
    assert table.select(keys).rows() == [(10, 10, None, 1, "undecided", True)]


def test_ratings_cover_all_endings_or_are_withheld():
    def rated(folder, **wins):
        store(folder, *(played(words, *pair) for pair, words in wins.items()))
        result = cli("compare", folder, "--ratings", "--json")
        return {(row["role"], row["player"]): row for row in json.loads(result.stdout)}, result.stderr

    others = {"ab": "WT WW TT", "ba": "TT WT TW"}
    rows, _ = rated("open", aa="WU WW Tw", bb="TT TW WT", **others)
    assert picked([rows["defuser", "a"]], "rating", "rating_low", "rating_high") == [(None, 6 / 12, 8 / 12)]
    assert rows["defuser", "b"]["rating"] == 4 / 12
    for number, ending in enumerate(every_ending("WU WW Tw")):
        for player, row in rated(str(number), aa=ending, bb="TT TW WT", **others)[0].items():
            assert rows[player]["ci_low"] - 1e-4 <= row["ci_low"] < row["ci_high"] <= rows[player]["ci_high"] + 1e-4
    rows, note = rated("sparse", aa="WU WW TT", **others)
    assert (set(picked(rows.values(), "rating", "ci_low")), "withheld" in note) == ({(None, None)}, True)
    assert cli("compare", "sparse", "--ratings").exit_code == cli("report", "sparse").exit_code == 0
