import asyncio
from itertools import count

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import BaseModel, ValidationError

from gptnt_ray.game.game import WAIT
from gptnt_ray.game.mission import MODULE_IDS
from gptnt_ray.game.seat import PlayerProtocol
from gptnt_ray.rules.fresh import fresh_rules
from gptnt_ray.rules.rule_set import rule_set
from gptnt_ray.scoring.manual import (
    BigButton,
    Cell,
    Edges,
    Keypad,
    Maze,
    Memory,
    MemoryPress,
    Morse,
    Password,
    SequenceWire,
    Simon,
    Venn,
    VennWire,
    WhosOnFirst,
    Wires,
    WireSequence,
    manual_says,
    true_description,
)
from gptnt_ray.simulator.simulator import Simulator
from mocks.episodes import play_seats
from tests.scoring.staging import UNSEEN
from tests.simulator.test_grading import Follower
from tests.support.bench import Bench, mission

STANDARD = rule_set(1)
RULES = {"seed-1": STANDARD, "seed-1764": rule_set(1764), "fresh-1": fresh_rules(1)}
SOLO = PlayerProtocol(role="defuser", communication_style="sync", is_playing_alone=True, include_manual=False)


def due(step, moves, made):
    """Put the manual's moves for a whole stage into the referee's terms, which are of the next press alone."""
    module = step.state["modules"][0]
    match module["name"]:
        case "Morse":
            return f"transmit on 3.{module['currentFrequency']:.0f} MHz" in moves
        case "Password":
            return f"submit {module['currentWord']}" in moves
        case "Venn" | "WireSequence":
            cuts = tuple(move for move in moves if move.startswith("cut") and move not in made)
            return cuts or moves[-1:]
        case "Keypad" | "Simon":
            return moves[len(made) :][:1]
    return moves[:1]


def by_referee(step):
    match step.state["modules"][0]["name"], step.correct_moves:
        case (("Morse" | "Password"), moves):
            return moves in (("press the TX key",), ("press the SUBMIT key",))
        case "BigButton", (move,):
            return (move.removeprefix(f"{WAIT}, and "),)
    return step.correct_moves


@pytest.mark.slow
@pytest.mark.parametrize("rules", RULES)
@pytest.mark.parametrize("name", MODULE_IDS)
def test_the_manual_for_the_true_description_agrees_with_the_referee_at_every_step(name, rules):
    rules = RULES[rules]
    for seed in range(3):
        game = Simulator(mission(name, seed=seed, optional_widgets=5), rules)
        result = asyncio.run(play_seats(game, {"defuser": (Follower(game, ["right"] * 99), SOLO, UNSEEN)}))
        assert result.outcome == "solved"
        steps, made, last = [step for step in result.steps if step.state], [], None
        for index, step in enumerate(steps[1:], 1):
            truth = true_description(step.state, rules, earlier_steps=steps[:index])
            made, last = made if truth == last else [], truth
            advice, expected = manual_says(truth, rules), by_referee(step)
            moves = advice.moves
            if name == "BigButton" and " when " not in expected[0]:
                moves = advice.steps[0].names  # the moment has come, so the referee does not name it
            assert (advice.status, due(step, moves, made)) == ("settled", expected)
            assert truth.mistakes(truth, rules) == []
            made.append(step.correct_moves[0])


def partly(value, keep):
    """Leave out some of a true description."""
    if isinstance(value, BaseModel):
        fields = type(value).model_fields
        kept = {name: partly(inner, keep) for name, inner in value if fields[name].is_required() or next(keep)}
        if isinstance(value, Edges):  # "no others" is true only beside the whole list
            kept["no_other_ports"] = "ports" in kept and kept.get("no_other_ports")
            kept["no_other_lit_indicators"] = "lit_indicators" in kept and kept.get("no_other_lit_indicators")
        return type(value)(**kept)
    return [partly(each, keep) for each in value] if isinstance(value, list) else value


@settings(max_examples=150)
@given(
    st.sampled_from(MODULE_IDS), st.sampled_from(list(RULES)), st.integers(0, 999), st.randoms(use_true_random=False)
)
def test_part_of_the_truth_is_never_wrong_and_settles_only_the_true_answer(name, rules, seed, random):
    rules = RULES[rules]
    truth = true_description(Bench(mission(name, seed=seed, optional_widgets=5), rules).state, rules, 0)
    said = partly(truth, (random.random() < 0.8 for _ in count()))
    advice = manual_says(said, rules)
    assert (said.mistakes(truth, rules), advice.status != "impossible") == ([], True)
    assert all(map(manual_says(truth, rules).allows, advice.steps))


def cells(*places):
    return [Cell(row=row, column=column) for row, column in places]


SIX = ["blue", "red", "red", "white", "white", "blue"]
MAZE = dict(zip(("square", "triangle"), cells((6, 5), (6, 3)), strict=True))


@pytest.mark.parametrize(
    ("description", "answer"),
    [
        (Wires(colours=["Blue", "white", "blue"]), ["cut the second wire"]),
        (Wires(colours=[None] * 3, colour_counts={"red": 0}), ["cut the second wire"]),
        (Wires(colours=SIX), "unsettled"),
        (Wires(colours=SIX, edges=Edges(serial_ends_odd=True)), ["cut the third wire"]),
        (Wires(colours=["red"] * 7), "impossible"),
        (Wires(colours=SIX, colour_counts={"red": 1}), "impossible"),
        (BigButton(colour="blue", word="abort"), ["hold the button"]),
        (BigButton(word="DETONATE", edges=Edges(batteries_at_least=2)), ["tap the button"]),
        (BigButton(colour="red", word="PRESS", edges=Edges(batteries_at_most=2)), ["hold the button"]),
        (BigButton(colour="red", word="PRESS", edges=Edges(batteries_at_least=3)), "unsettled"),
        (BigButton(strip="blue"), ["release the button when any digit of the timer is a 4"]),
        (BigButton(strip="green"), "impossible"),
        (Keypad(top_left=["©"], top_right=["Ω"]), "impossible"),
        (Keypad(top_left=["©"]), "unsettled"),
        (Simon(flashes=["red"], strikes=0, edges=Edges(serial_has_vowel=True)), ["press the blue pad"]),
        (Simon(flashes=["green"], strikes=0), "unsettled"),
        (WhosOnFirst(display="yes", keys=["OKAY", None, "YES", None, None, None]), ["press the top left key"]),
        (WhosOnFirst(display="YES", keys=["FIRST", None, "YES", None, None, None]), "unsettled"),
        (WhosOnFirst(display="MAYBE"), "impossible"),
        (Memory(stage=2, display=1), ["press the key that says 4"]),
        (Memory(stage=2, display=2), ["press the position of stage 1"]),
        (Memory(display=2, earlier_presses=[MemoryPress(position=3)]), ["press the third key"]),
        (Memory(stage=6, display=1), "impossible"),
        (Morse(runs=["... / -..."]), "unsettled"),
        (Morse(runs=["e s / b"]), ["transmit on 3.535 MHz"]),
        (Morse(runs=["-..-"]), "unsettled"),
        (Morse(runs=["z z"]), "impossible"),
        (Venn(wires=[VennWire(number=2, colours=["white"], is_led_on=False)]), ["cut the second wire"]),
        (Venn(wires=[VennWire(number=1, colours=["blue"], has_star=False, is_led_on=True)]), "unsettled"),
        (WireSequence(wires=[SequenceWire(colour="red", letter="B")]), "unsettled"),
        (
            WireSequence(earlier_colours=["red"], wires=[SequenceWire(number=5, colour="red", letter="B")]),
            ["cut the wire from 5", "press the down arrow"],
        ),
        (Maze(rings=cells((6, 4)), **MAZE), ["press the left arrow"] * 2),
        (Maze(rings=cells((6, 4), (2, 1)), **MAZE), "impossible"),
        (Password(letters=["MSGWQZ", "", "", "", ""]), "unsettled"),
        (Password(letters=["MSGWQZ", "JZOKMR", "PUKTEC", "JIHMNW", ""]), ["submit SOUND"]),
        (Password(letters=["QZXJKV", "", "", "", ""]), "impossible"),
    ],
)
def test_what_the_standard_manual_says(description, answer):
    advice = manual_says(description, STANDARD)
    assert (list(advice.moves) or advice.status) == answer


def test_a_misspelt_field_is_refused_and_not_taken_as_unsaid():
    with pytest.raises(ValidationError, match="colors"):
        Wires(colors=SIX)


def test_a_module_of_your_own_has_no_true_description_whatever_its_fields_are_called():
    assert true_description({"modules": [{"name": "Loom", "inFocus": True, "wires": 3}]}, rule_set(1)) is None
