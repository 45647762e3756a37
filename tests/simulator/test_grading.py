import asyncio
import json
import re
import shutil
from pathlib import Path

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import gptnt_ray
from gptnt_ray.game.actions import KtaneGameplayInput
from gptnt_ray.game.game import graded_move
from gptnt_ray.game.label_places import click_point
from gptnt_ray.game.observation import ImageDimensions, ObservationConfig
from gptnt_ray.game.seat import PlayerProtocol, Reply
from gptnt_ray.results.diagnosis import diagnose
from gptnt_ray.results.folder import RunFolder
from gptnt_ray.results.tables import update_tables
from gptnt_ray.rules.conditions import Edgework
from gptnt_ray.simulator.blind_play import chance_rates
from gptnt_ray.simulator.bomb import Bomb
from gptnt_ray.simulator.simulator import Simulator
from gptnt_ray.simulator.targets import targets_in
from mocks.episodes import play_seats
from mocks.projects import cli, freeze_suite, stored_run
from tests.support.bench import Bench, done, mission, missions
from tests.support.games import STRIKE_THEN_WIN, follows, short_run
from tests.support.shared import ROOT

PLACES = [f"{row} {column}" for row in ("top", "bottom") for column in ("left", "middle", "right")]
SOLO = PlayerProtocol(role="defuser", communication_style="sync", is_playing_alone=True, include_manual=False)
TOUR = ["roll the bomb up", "flip the bomb", "roll the bomb up", "rotate the bomb left", "flip the bomb"]
TOUR += ["rotate the bomb left"]


def move_in(words, game):
    """Read a correct move as a person would."""
    if words.startswith("wait"):
        return None
    if found := re.fullmatch(r"(press|cut|tap|hold) the (.+)|zoom into the \w+ module at the (.+)", words):
        point = click_point(targets_in(game.handling.scene()).marks()[found[2] or str(PLACES.index(found[3]))])
        return KtaneGameplayInput(action="hold" if found[1] == "hold" else "click", location=point)
    first, *_, last = words.split()
    return KtaneGameplayInput(action=first if first in ("flip", "release") else last)


class Follower:
    """Takes a list of moves in words, `right` for a correct one, or whole replies, and then waits."""

    def __init__(self, game, script):
        self.game, self.script = game, list(script)

    async def take_turn(self, turn):
        item = self.script.pop(0) if self.script else "wait"
        if isinstance(item, Reply):
            return item
        move = move_in(self.game.referee.correct_moves()[0] if item == "right" else item, self.game)
        return Reply("interact_game" if move else "do_nothing", move)

    async def reflect(self, outcome):
        return Reply("send_message", message="", errors=("reasoning_absent",))


def played(spec, *script):
    game = Simulator(spec)
    seat = (Follower(game, script), SOLO, ObservationConfig(ImageDimensions(32, 24), 1, with_marks=False))
    return asyncio.run(play_seats(game, {"defuser": seat}))


def wires(*, needs_edgework, **terms):
    """A mission, its answer and its wrong cuts."""
    for seed in range(100):
        bench = Bench.zoomed("Wires", seed=seed, **terms)
        cuts = [f"cut the {part.name}" for part in targets_in(bench.scene).parts]
        if len(cuts) > 3 and (bench.game.referee.edgework_seen() == [False]) == needs_edgework:
            (answer,) = bench.game.referee.correct_moves()
            return bench.game.bomb.mission, answer, [cut for cut in cuts if cut != answer]
    raise AssertionError("no such bomb")


@settings(max_examples=25)
@given(missions(max_modules=3, time_limit=1200), st.randoms(use_true_random=False), st.integers(0, 4))
def test_following_any_correct_moves_wins_without_a_strike(spec, random, turns):
    bench = Bench(spec)
    bench.turn(*random.choices(["left", "up", "down", "flip"], k=turns))
    while moves := bench.game.referee.correct_moves():
        words = random.choice(moves)
        grade = done(graded_move(bench.game, move_in(words, bench.game)))
        assert grade == ("progress" if re.match("press|cut|tap|hold|release", words) else "neutral"), words
        bench.wait(1)
    assert (bench.state["isSolved"], bench.strikes) == (True, 0)


@pytest.mark.parametrize("name", ["Keypad", "Maze", "Memory", "Morse", "Password", "Simon", "Venn", "WireSequence"])
def test_no_other_press_is_progress(name):
    for part in targets_in(Bench.zoomed(name).scene).parts:
        bench = Bench.zoomed(name)
        is_correct = any(words.endswith(f" the {part.name}") for words in bench.game.referee.correct_moves())
        grade = done(graded_move(bench.game, move_in(f"press the {part.name}", bench.game)))
        assert (grade == "progress", grade == "strike") == (is_correct, bench.strikes == 1)


@pytest.mark.parametrize("name", ["Wires", "BigButton", "Venn", "Simon"])
def test_edgework_is_settled_only_if_the_unseen_edges_cannot_change_the_answer(name, monkeypatch):
    def answer(spec, edgework):
        with monkeypatch.context() as patch:
            patch.setattr(Edgework, "of", lambda widgets: edgework)
            return next(iter(Bomb(spec).modules.values())).right_moves()

    others = [[each.widget for each in Bomb(mission(name, seed=n, optional_widgets=n)).widgets] for n in range(8)]
    verdicts = set()
    for seed in range(40):
        bomb = Bomb(mission(name, seed=seed, rule_seed=(1, 1764)[seed % 2], optional_widgets=4))
        (module,) = bomb.modules.values()
        seen = [each.widget for each in bomb.widgets if each.edge in ("top", "left")]
        verdicts.add(is_settled := module.is_settled_by(Edgework.of(seen, is_whole=False)))
        assert module.is_settled_by(bomb.edgework)
        if is_settled:
            assert all(answer(bomb.mission, Edgework.of([*seen, *rest])) == module.right_moves() for rest in others)
    assert verdicts == {True, False}


def test_each_turn_has_its_correct_moves_and_a_grade():
    spec, answer, wrong = wires(needs_edgework=True)
    garbled = Reply("do_nothing", errors=("action_parsing_failed",))
    blocked = Reply("do_nothing", errors=("guardrail_violation",))
    talk = Reply("send_message", message="Hello", errors=("reasoning_absent",))
    record = played(spec, *TOUR, "zoom out", "right", garbled, blocked, talk, wrong[0], wrong[0], "wait", answer)
    *turns, reflection = record.steps
    assert [turn.grade for turn in turns] == [*["neutral"] * 11, "strike", "neutral", "neutral", "progress"]
    assert turns[1].correct_moves == ("roll the bomb down",)
    assert re.fullmatch(r"zoom into the Wires module at the \w+ \w+", turns[0].correct_moves[0])
    assert re.fullmatch(r"cut the \w+ wire", turns[-1].correct_moves[0])
    assert (reflection.grade, reflection.correct_moves) == (None, None)
    assert vars(diagnose(record)) == {
        "seconds_to_first_progress": 42,
        "wasted_turns": 4,
        "recovered_after_strike": True,
        "edgework_seen": True,
        "format_errors": 2,
        "loss_reason": None,
    }


def test_correct_moves_reach_no_prompt(provider):
    (game,) = short_run(provider, follows(*STRIKE_THEN_WIN))
    moves = {words for step in game.plays[-1].steps for words in step.correct_moves or ()}
    assert "cut the fourth wire" in moves
    assert not [words for words in moves for request in provider.requests if words in request.text]


def test_a_solved_button_that_is_held_again_must_still_be_let_go_in_time():
    bench = Bench.zoomed("BigButton", "Maze", seed=next(filter(is_hold_due, range(50))))
    bench.turn("magic")
    bench.touch("button", "hold")
    while moves := bench.game.referee.correct_moves():
        done(graded_move(bench.game, move_in(moves[0], bench.game)))
        bench.wait(1)
    assert (bench.state["isSolved"], bench.strikes) == (True, 0)


def is_hold_due(seed):
    return Bench.zoomed("BigButton", "Maze", seed=seed).game.referee.correct_moves() == ("hold the button",)


def test_a_strikeout_is_put_down_to_edgework_only_if_it_was_needed_and_not_seen():
    spec, _, wrong = wires(needs_edgework=True)
    unseen, seen = diagnose(played(spec, "right", *wrong)), diagnose(played(spec, *TOUR, "right", *wrong))
    spec, _, wrong = wires(needs_edgework=False)
    needless = diagnose(played(spec, "right", *wrong))
    assert [
        (each.loss_reason, each.edgework_seen, each.recovered_after_strike) for each in (unseen, seen, needless)
    ] == [
        ("missed_edgework", False, False),
        ("wrong_moves", True, False),
        ("wrong_moves", None, False),
    ]


@pytest.mark.parametrize(
    ("script", "reason"),
    [
        ([Reply("do_nothing", errors=("action_not_present",))] * 3, "bad_format"),
        ([Reply("do_nothing", errors=("guardrail_violation",))] * 5, "never_zoomed"),
        (["right"], "no_progress"),
        (["right", "right"], "stalled"),
        (["right"] * 5, "too_slow"),
    ],
)
def test_reasons_for_a_timeout(script, reason):
    assert diagnose(played(mission("Memory", time_limit=15), *script)).loss_reason == reason


def test_watching_a_blinking_module_is_not_a_wasted_turn():
    wasted = [diagnose(played(mission(name, time_limit=12), "right")).wasted_turns for name in ("Morse", "Maze")]
    assert wasted == [0, 3]


def test_turning_a_tilted_bomb_is_not_a_wasted_turn():
    left, up = "rotate the bomb left", "roll the bomb up"
    record = played(mission("Maze", time_limit=12), left, up, up, "rotate the bomb right")
    assert "rotate the bomb right" in record.steps[3].correct_moves
    assert diagnose(record).wasted_turns == 1  # it can roll no further


def test_blind_play_finds_the_right_wire_as_often_as_arithmetic_says():
    spec, _, wrong = wires(needs_edgework=False)
    one_strike = spec.model_copy(update={"num_strikes_allowed": 1})
    assert chance_rates([spec])["Wires"] == pytest.approx(3 / (len(wrong) + 1), abs=0.04)
    assert chance_rates([one_strike])["Wires"] == pytest.approx(1 / (len(wrong) + 1), abs=0.04)


@pytest.mark.slow
def test_why_sets_each_module_beside_chance():
    freeze_suite([mission("Wires", time_limit=30)], expert={"include_manual": False})
    stored_run(suites=["mine"], players=["reference", "test-expert"])
    won, idle = json.loads(cli("why", "run", "--json").stdout)
    assert (won["loss_reasons"], won["games_with_progress"], won["wasted_turns"]) == ({}, 1, 0)
    assert (idle["loss_reasons"], idle["games_with_progress"]) == ({"never_zoomed": 1}, 0)
    assert 0.45 < idle["modules"][0]["chance_rate"] == won["modules"][0]["chance_rate"]
    assert re.search(r"never_zoomed +1 +Timed out(.|\n)+Wires +0/1 +0.0% +\S+ +\d+\.\d%", cli("why", "run").stdout)


@pytest.mark.parametrize("has_games", [True, False])
def test_the_first_release_s_grades_open_with_or_without_the_game_files(has_games):
    shutil.copytree(ROOT / "tests/stored/version-1", "old")
    update_tables(RunFolder(Path("old")))
    if not has_games:
        shutil.rmtree("old/games")
    for _ in range(2):
        run = gptnt_ray.load("old")
        games = run.games.select("outcome", "wasted_turns", "format_errors").collect()
        assert games.rows() == [("solved", 0, 0)]
        grades = run.steps.collect()["grade"]
        assert (len(grades), grades.drop_nulls().to_list()) == (19, ["neutral"] * 8 + ["progress"])
        update_tables(RunFolder(Path("old")))
    assert cli("why", "old").exit_code == 0


def test_tables_that_lack_columns_and_have_no_game_files_open_whole_with_nulls():
    shutil.copytree(ROOT / "tests/stored/version-1", "old")
    update_tables(RunFolder(Path("old")))
    for table, new in (("games", ["wasted_turns", "loss_reason", "format_errors"]), ("steps", ["grade"])):
        pl.read_parquet(f"old/{table}.parquet").drop(new).write_parquet(f"old/{table}.parquet")
    shutil.rmtree("old/games")
    for _ in range(2):
        run = gptnt_ray.load("old")
        assert run.games.select("outcome", "wasted_turns", "format_errors").collect().rows() == [("solved", None, None)]
        assert run.steps.collect()["grade"].to_list() == [None] * 19
        update_tables(RunFolder(Path("old")))
    assert cli("why", "old").exit_code == 0
