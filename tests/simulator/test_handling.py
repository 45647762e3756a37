import pytest
from hypothesis import given
from hypothesis import strategies as st

from gptnt_ray.game.actions import GameActionType, RelativeCoordinate
from gptnt_ray.game.game import outcome_of
from gptnt_ray.simulator.scene import camera_for, slot_box
from tests.support.bench import Bench, mission, missions


@pytest.mark.parametrize(
    ("actions", "side", "edge_seen"),
    [
        ("right", "right", "right"),
        ("left", "left", "left"),
        ("right right", "back", None),
        ("flip flip", "front", None),
        ("up", "top", "bottom"),
        ("up up", "top", "bottom"),
        ("down", "bottom", "top"),
        ("up flip", "bottom", "top"),
        ("up right", "top", "bottom"),
        ("up right down", "right", "right"),
        ("up flip up", "front", None),
    ],
)
def test_orientation(actions, side, edge_seen):
    bench = Bench(mission("Wires"))
    for action in actions.split():
        bench.act(action)
    assert (bench.state["bombSide"], getattr(bench.scene, "edge", None)) == (side, edge_seen)


def test_zooming_waits_for_time_and_operates_nothing():
    bench = Bench(mission("Wires"))
    bench.touch("2")
    assert not bench.module["inFocus"]
    bench.step()
    assert bench.module["inFocus"]
    assert not any(wire["isCut"] for wire in bench.module["wires"])


def test_turning_while_zoomed_zooms_out_first():
    bench = Bench.zoomed("Wires")
    bench.act("right")
    bench.wait(0.4)
    assert (bench.module["inFocus"], bench.state["bombSide"]) == (False, "front")
    bench.wait(0.1)
    assert bench.state["bombSide"] == "right"


def test_a_click_on_a_neighbour_moves_the_zoom():
    bench = Bench.zoomed("Wires", "Maze", force_modules_to_front=True)
    box = camera_for(bench.scene).box(slot_box(bench.state["modules"][1]["index"]))
    bench.act("click", RelativeCoordinate(x_pos=box.centre[0] / 640, y_pos=box.centre[1] / 480))
    bench.step()
    assert bench.module["name"] == "Maze"


def test_misses_and_pointless_actions_cost_nothing():
    bench = Bench(mission("Wires"))
    before = bench.state
    for action in ("out", "release"):
        bench.act(action)
    for corner in (0, 1):
        bench.act("click", RelativeCoordinate(x_pos=corner, y_pos=corner))
    bench.step()
    assert bench.state == before | {"timerModule": before["timerModule"] | {"secondsRemaining": 297}}


def test_any_click_ends_a_hold():
    bench = Bench.zoomed("BigButton")
    bench.touch("button", "hold")
    bench.step()
    bench.act("click", RelativeCoordinate(x_pos=0, y_pos=0))
    assert not bench.module["isHeld"]


def test_strikes_speed_the_timer_up_and_the_last_one_ends_the_game():
    bench, costs = Bench.zoomed("Morse", num_strikes_allowed=5), []
    for _ in range(5):
        before = bench.state["timerModule"]["secondsRemaining"]
        bench.press("TX key")
        costs.append(before - bench.state["timerModule"]["secondsRemaining"])
    assert costs == [3.75, 4.5, 5.25, 6, 0]
    assert (outcome_of(bench.state), bench.strikes) == ("strikeout", 5)


def test_the_timer_shows_hundredths_in_the_last_minute_and_stops_at_zero():
    bench, texts = Bench(mission("Wires", time_limit=61)), []
    for seconds in (0, 0.5, 0.5, 0.01, 100):
        bench.wait(seconds)
        texts.append(bench.scene.timer.text)
    assert texts == ["01:01", "01:00", "01:00", "59.99", "00.00"]
    assert (outcome_of(bench.state), bench.game.seconds) == ("timeout", 61)
    ended = bench.state
    bench.turn("flip")
    assert bench.state == ended


def test_the_lamp_is_red_for_a_second_after_a_strike():
    bench = Bench.zoomed("Wires")
    bench.touch("first wire")
    bench.wait(0.9)
    assert bench.scene.focus.lamp == "red"
    bench.wait(0.1)
    assert bench.scene.focus.lamp == "off"


@pytest.mark.slow
@given(missions(max_modules=11, time_limit=3000), st.sampled_from(["up", "left", "flip"]))
def test_magic_solves_any_bomb_without_a_strike(spec, first_move):
    bench = Bench(spec)
    bench.turn(first_move)
    while not outcome_of(bench.state):
        bench.turn("magic")
    assert (outcome_of(bench.state), bench.strikes) == ("solved", 0)


def test_the_lottery_wins_some_and_loses_some():
    outcomes = set()
    for seed in range(20):
        bench = Bench(mission("Wires", seed=seed, time_limit=3000))
        while not outcome_of(bench.state):
            bench.turn("lottery")
        outcomes.add(outcome_of(bench.state))
    assert outcomes >= {"solved", "strikeout"}


moves = st.tuples(
    st.sampled_from([*GameActionType, "click", "click", "magic", "magic", "lottery"]),
    st.builds(RelativeCoordinate, x_pos=st.floats(0.3, 0.7), y_pos=st.floats(0.3, 0.7)),
    st.sampled_from([0, 0.1, 0.5, 3]),
)


@pytest.mark.slow
@given(missions(), st.lists(moves, min_size=8, max_size=20))
def test_the_same_actions_give_the_same_states_and_pixels(spec, script):
    def history():
        bench = Bench(spec)
        for action, point, seconds in script:
            bench.act(action, point)
            bench.wait(seconds)
            yield bench.state, bench.observe().frames

    assert list(history()) == list(history())
