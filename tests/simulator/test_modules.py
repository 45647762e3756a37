"""Each module on seed 234, whose serial number 1F5CM4 is even and has no vowel. Answers are worked from the tables."""

import pytest

from tests.support.bench import Bench


def test_a_wrong_wire_stays_cut_and_the_answer_still_solves():
    bench = Bench.zoomed("Wires")
    bench.press("first wire", "first wire")
    assert (bench.strikes, bench.module["wires"][0]["isCut"], bench.module["isSolved"]) == (1, True, False)
    bench.press("fourth wire")
    assert bench.state["isSolved"]


def test_rule_seed_1764_wants_another_wire():
    bench = Bench.zoomed("Wires", rule_seed=1764)
    bench.press("sixth wire")  # the lowest of six wires is blue
    assert bench.state["isSolved"]


def test_a_wrong_cut_on_a_solved_module_still_strikes():
    bench = Bench.zoomed("Wires", "Keypad")
    while not bench.module["isSolved"]:
        bench.turn("magic")
    is_first_cut = next(filter(None, bench.module["wires"]))["isCut"]
    bench.press("second wire" if is_first_cut else "first wire")
    assert bench.state["strikes"] == ["Wires"]


def test_a_button_that_wants_a_tap_strikes_on_a_hold():
    bench = Bench.zoomed("BigButton", optional_widgets=3)  # blue, DETONATE, six batteries
    bench.touch("button", "hold")
    bench.wait(0.4)
    assert (bench.module["isHeld"], bench.module["stripColor"]) == (False, None)
    bench.wait(0.1)
    assert bench.module["isHeld"]
    assert bench.module["stripColor"] in ("red", "blue", "yellow", "white")
    bench.act("release")
    assert (bench.strikes, bench.module["stripColor"]) == (1, None)
    bench.touch("button")
    assert bench.state["isSolved"]


@pytest.mark.parametrize("is_in_time", [True, False])
def test_a_held_button_is_judged_by_the_timer_at_release(is_in_time):
    bench = Bench.zoomed("BigButton", time_limit=203)  # yellow, PRESS: hold
    bench.touch("button", "hold")
    bench.wait(1)
    digit = {"blue": 4, "yellow": 5}.get(bench.module["stripColor"], 1)
    bench.wait(bench.state["timerModule"]["secondsRemaining"] - (180 + digit if is_in_time else 182))
    bench.act("release")
    assert (bench.state["isSolved"], bench.strikes) == (is_in_time, int(not is_in_time))


def test_a_tap_when_a_hold_is_due_strikes():
    bench = Bench.zoomed("BigButton")
    bench.touch("button")
    assert bench.strikes == 1


@pytest.mark.parametrize(("seconds", "is_right"), [(93, True), (96, False), (44.5, True), (45.44, False)])
def test_a_timed_tap_needs_matching_seconds(seconds, is_right):
    bench = Bench.zoomed("BigButton", optional_widgets=3, rule_seed=1764)
    bench.wait(297 - seconds)
    bench.touch("button")
    assert bench.state["isSolved"] == is_right


def test_keypad_keeps_its_progress_through_a_mistake():
    bench = Bench.zoomed("Keypad")  # ϗ ¿ Ͽ Ӭ, and column 2 orders them Ӭ Ͽ ϗ ¿
    bench.press("bottom right key", "bottom right key")
    bench.touch("top right key")
    assert (bench.strikes, bench.module["bottomRight"]["color"], bench.module["topRight"]["color"]) == (
        1,
        "green",
        "red",
    )
    bench.press("bottom left key", "top left key", "top right key")
    assert (bench.state["isSolved"], bench.strikes, bench.module["topLeft"]["color"]) == (True, 1, None)


def test_simon_follows_the_strike_count():
    bench = Bench.zoomed("Simon", optional_widgets=5)  # blue green yellow red yellow
    bench.press("yellow pad", "yellow pad", "green pad")
    assert (bench.module["solveProgress"], bench.strikes) == (2, 0)
    bench.press("yellow pad", "blue pad")
    assert (bench.module["solveProgress"], bench.strikes) == (2, 1)
    bench.press("blue pad", "yellow pad", "green pad")
    assert (bench.module["solveProgress"], bench.strikes) == (3, 1)


def test_simons_playback_wipes_a_half_given_answer():
    bench = Bench.zoomed("Simon", optional_widgets=5)
    bench.press("yellow pad", "yellow pad")
    bench.step()
    bench.press("green pad")
    assert bench.strikes == 1


def test_simon_shows_each_flash_in_the_frames():
    bench = Bench.zoomed("Simon", optional_widgets=5)
    bench.press("yellow pad")
    film = bench.observe(with_view=True).view.close_up.film
    assert [look.lit for time, look in film if time > 3000] == [
        *[None] * 3,
        *["blue"] * 2,
        None,
        *["green"] * 2,
        *[None] * 4,
    ]


def test_whos_on_first_changes_for_longer_than_a_step():
    bench = Bench.zoomed("WhosOnFirst", optional_widgets=5)  # UR: read WHAT, whose list reaches WHAT itself
    bench.touch("top left key")
    assert (bench.module["stage"], bench.module["displayWord"], bench.module["isEmerged"]) == (2, None, False)
    bench.touch("top left key")
    bench.step()
    assert (bench.game.seconds, bench.module["stage"], bench.strikes) == (6.1, 2, 0)


def test_whos_on_first_keeps_its_stage_after_a_mistake():
    bench = Bench.zoomed("WhosOnFirst", optional_widgets=5)
    words = bench.module["buttonWords"]
    bench.press("top right key")
    assert (bench.strikes, bench.module["stage"]) == (1, 1)
    assert bench.module["buttonWords"] != words


def test_memory_refers_to_earlier_stages():
    bench = Bench.zoomed("Memory", optional_widgets=3)  # displays 4 2 4 2 3
    keys = ["first key", "second key", "third key", "fourth key"]
    bench.press("fourth key", "fourth key")
    bench.press(keys[bench.module["buttonNumbers"].index("4")])
    label = bench.module["buttonNumbers"][0]
    bench.press("first key")
    bench.press(keys[bench.module["buttonNumbers"].index(label)])
    assert (bench.state["isSolved"], bench.strikes, bench.module["stage"]) == (True, 0, 5)


@pytest.mark.parametrize(("strikes_allowed", "stage"), [(3, 1), (1, 2)])
def test_memory_starts_over_unless_the_strike_was_the_last(strikes_allowed, stage):
    bench = Bench.zoomed("Memory", optional_widgets=3, num_strikes_allowed=strikes_allowed)
    bench.press("fourth key", "first key")
    assert (bench.strikes, bench.module["stage"]) == (1, stage)


def test_the_morse_dial_does_not_wrap():
    bench = Bench.zoomed("Morse", optional_widgets=1)  # beats
    bench.press("left arrow", "TX key")
    assert (bench.module["currentFrequency"], bench.strikes) == (505, 1)
    bench.press(*["right arrow"] * 17, "TX key")
    assert (bench.module["currentFrequency"], bench.state["isSolved"]) == (600, True)


def test_the_morse_lamp_spells_the_word():
    bench = Bench.zoomed("Morse", optional_widgets=1)
    beats = "111010101" + "0000" + "1" + "0000" + "10111" + "0000" + "111" + "0000" + "10101" + "0" * 10
    bench.wait(len(beats) * 0.27 - 5 + 0.1)  # to the first unit of the second round; it began at -2 s
    seen = ""
    for _ in beats:
        seen += str(int(bench.scene.focus.look.is_lit))
        bench.wait(0.27)
    assert seen == beats


def test_venn_needs_every_due_wire_in_any_order():
    bench = Bench.zoomed("Venn")
    bench.press("sixth wire", "second wire")
    assert (bench.strikes, bench.module["isSolved"]) == (1, False)
    bench.press("fourth wire")
    assert bench.state["isSolved"]


def test_wire_sequence_counts_over_panels():
    bench = Bench.zoomed("WireSequence")
    bench.press("up arrow", "down arrow")  # the first black wire is always due
    assert (bench.module["panel"], bench.strikes) == (1, 1)
    bench.press("wire from 3", "down arrow", "up arrow")
    assert bench.module["panel"] == 1
    bench.press("down arrow", "wire from 6", "down arrow", "down arrow", "wire from 10", "wire from 12", "down arrow")
    assert (bench.module["panel"], bench.state["isSolved"], bench.strikes) == (5, True, 1)


def test_a_maze_strikes_at_a_wall_but_not_at_the_border():
    bench = Bench.zoomed("Maze")  # maze 5, from row 5, column 4
    bench.press("down arrow")
    assert bench.strikes == 0
    bench.press("up arrow")
    assert (bench.strikes, bench.module["squarePosition"]) == (1, {"row": 5, "column": 4})
    bench.press("left arrow")
    assert bench.module["squarePosition"] == {"row": 5, "column": 3}


def test_password_wheels_wrap():
    bench = Bench.zoomed("Password")
    bench.press("first up arrow", "SUBMIT key")
    assert (bench.module["currentWord"], bench.strikes) == ("ZJPJW", 1)
    bench.press(*["first down arrow"] * 8)
    assert bench.module["currentWord"] == "SJPJW"
