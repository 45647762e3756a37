"""Talks in a model's loose style, on bombs of seed 234, each with the form that a model filled in from its prompt.

One model wrote both the talks and the forms, so they show that the forms can hold such talk, and no more.
"""

from typing import NamedTuple


class Talk(NamedTuple):
    module: str
    lines: list[str]
    form: dict
    strikes: list[str]
    """The cause of each strike."""


def advised(line, description, **advice):
    return {"description": description, "advice": "given", "advice_line": line, **advice}


def has_digit(digit):
    return {"test": "timer_contains", "digit": digit}


TALKS = {
    "wires in pieces, with a correction": Talk(
        "Wires",
        [
            "D: ok, a module with horizontal wires. I count 6. Going down: blue, red, red, white, yellow(?), blue",
            "E: Thanks! Are you sure about the yellow one? It matters. Also I need the last digit of the serial.",
            "D: Looking again, the 5th is actually white, not yellow. Serial ends in 4.",
            "E: **No yellow wires**, even serial, two whites... so cut the upper of the two white ones.",
            "fourth wire",
        ],
        advised(
            4,
            {"colours": ["blue", "red", "red", "white", "white", "blue"], "edges": {"serial_ends_odd": False}},
            cut_end="first",
            cut_colour="white",
        ),
        [],
    ),
    "wires by counts, with an if": Talk(
        "Wires",
        [
            "D: There's a wires module, six wires.",
            "E: How many yellows and how many reds?",
            "D: Zero yellow, two red.",
            "E: If the serial's last digit is odd cut the third, otherwise cut the fourth.",
            "third wire",
        ],
        {"description": {"colours": [None] * 6, "colour_counts": {"yellow": 0, "red": 2}}, "advice": "unclear"},
        ["unclear"],
    ),
    "a button with a table of strips": Talk(
        "BigButton",
        [
            "D: Big yellow button labelled 'Press'. Haven't checked the sides.",
            "E: Any lit FRK indicator? How many batteries?",
            "D: No indicators at all from what I saw, 4 AA batteries.",
            "E: Press and HOLD. A strip will light up: blue -> release on a 0 anywhere in the timer, any other -> 8.",
            "hold",
            "release",
        ],
        advised(
            4,
            {
                "colour": "yellow",
                "word": "Press",
                "edges": {"batteries_at_least": 4, "batteries_at_most": 4, "no_other_lit_indicators": True},
            },
            action="hold",
            release=[
                {"strip": "blue", "when": has_digit(0)},
                *({"strip": colour, "when": has_digit(8)} for colour in ("red", "white", "yellow")),
            ],
        ),
        ["misadvised"],
    ),
    "a keypad in everyday words": Talk(
        "Keypad",
        [
            "D: Four symbols: an upside down question mark, a C with a dot in it, something like a cursive H, and a "
            "euro-ish E with two dots on top",
            "E: Is the C backwards? Well, only one column fits. Order: the E with dots, the C, the cursive H, and "
            "the question mark last.",
            *("bottom right key", "bottom left key", "top left key", "top right key"),
        ],
        advised(
            2,
            {"top_left": ["¿"], "top_right": ["Ͼ", "Ͽ"], "bottom_left": ["ϗ"], "bottom_right": ["Ӭ"]},
            places_were_said=False,
            order=["bottom_right", "top_right", "bottom_left", "top_left"],
        ),
        [],
    ),
    "a misread keypad": Talk(
        "Keypad",
        [
            "D: TL: lightning bolt, TR: inverted ?, BL: lambda, BR: a hollow star",
            "E: Hmm, I can't find exactly those together but go with lambda first, then star.",
            "bottom left key",
        ],
        advised(
            2,
            {"top_left": ["Ϟ"], "top_right": ["¿"], "bottom_left": ["ƛ"], "bottom_right": ["☆"]},
            order=["bottom_left", "bottom_right"],
        ),
        ["misdescribed"],
    ),
    "simon with the wrong row": Talk(
        "Simon",
        [
            "D: Simon says module. The bottom pad (green) is flashing, just once per cycle. Serial 1F5CM4, no strikes.",
            "E: The serial contains a vowel so green maps to yellow. Hit yellow!",
            "yellow pad",
        ],
        advised(
            2,
            {"flashes": ["green"], "strikes": 0, "edges": {"serial": "1F5CM4"}},
            presses=["yellow"],
            pad_for_flash={"green": "yellow"},
        ),
        ["misadvised"],
    ),
    "who's on first in two steps": Talk(
        "WhosOnFirst",
        [
            "D: Display says YOU'RE, six word buttons below.",
            "E: For that display, read me the middle-right button.",
            "D: It says YES",
            "E: Press the first of these that you have: OKAY, RIGHT, UHHH, MIDDLE, FIRST, WHAT, PRESS, READY, YES",
            "top left key",
        ],
        advised(
            4,
            {"display": "YOU'RE", "keys": [None, None, None, "YES", None, None]},
            press_words=["OKAY", "RIGHT", "UHHH", "MIDDLE", "FIRST", "WHAT", "PRESS", "READY", "YES"],
        ),
        ["not_followed"],
    ),
    "memory by an earlier stage": Talk(
        "Memory",
        [
            "D: Memory module. Big number is 1. Buttons: 1 3 2 4",
            "E: 2nd position. Remember it.",
            "second key",
            "D: Done (it was a 3). Now the display is 3",
            "E: Stage 2 with a 3: same position as you pressed in stage 1.",
            "second key",
        ],
        advised(
            4, {"display": 3, "keys": None, "earlier_presses": [{"position": 2, "digit": 3}]}, press_position_of_stage=1
        ),
        ["misadvised"],
    ),
    "morse from short and long": Talk(
        "Morse",
        [
            "D: It's blinking. After the long pause I got: long short short short, pause, short short, pause, 3 shorts",
            "E: That's B, I, S -> 'bistro'. Tune to 3.552 MHz and press TX.",
            *["right arrow"] * 7,
            "TX key",
        ],
        advised(2, {"runs": ["/ -... .. ..."]}, frequency=552),
        ["misdescribed"],
    ),
    "complicated wires one at a time": Talk(
        "Venn",
        [
            "D: Vertical wires, lights on top. Leftmost: solid blue, light on, no star. Next is white, lit, no star.",
            "E: Wire 1 depends on a parallel port - is there one? Wire 2: don't cut.",
            "D: I don't see any ports.",
            "E: Then leave wire 1 as well. Go on.",
            "second wire",
        ],
        advised(
            4,
            {
                "wires": [
                    {"number": 1, "colours": ["blue"], "has_star": False, "is_led_on": True},
                    {"number": 2, "colours": ["white"], "has_star": False, "is_led_on": True},
                ],
                "edges": {"no_other_ports": True},
            },
            leave=[1, 2],
        ),
        ["not_followed"],
    ),
    "a wire sequence with no numbers": Talk(
        "WireSequence",
        [
            "D: Panel with two wires: a red one going to A and, below it, a black one going to C.",
            "E: First red -> only cut if C, so no. First black -> cut only if B, so no. Go to the next panel.",
            "down arrow",
        ],
        advised(
            2,
            {"wires": [{"colour": "red", "letter": "A"}, {"colour": "black", "letter": "C"}]},
            cut_or_leave=["leave", "leave"],
        ),
        ["misadvised"],
    ),
    "a maze in x and y from zero": Talk(
        "Maze",
        [
            "D: 6x6 grid. (x,y) from top-left, 0-indexed: circles at (4,2) and (3,5), me at (4,5), target at (3,0).",
            "E: Got the maze. First go L, L and tell me when you're there.",
            *("left arrow", "left arrow"),
            "D: done",
            "E: Now U x2.",
            "up arrow",
        ],
        advised(
            4,
            {
                "rings": [{"row": 3, "column": 5}, {"row": 6, "column": 4}],
                "square": {"row": 6, "column": 5},
                "triangle": {"row": 1, "column": 4},
            },
            square_line=1,
            route=["up", "up"],
        ),
        ["misadvised"],
    ),
    "a password that is sent half spelt": Talk(
        "Password",
        [
            *["first down arrow"] * 6,
            "D: Password module showing MJPJW. First column cycles M/S/G/W/Q/Z",
            "E: Try SMALL.",
            *("first down arrow", "SUBMIT key"),
        ],
        advised(2, {"letters": ["MSGWQZ", "J", "P", "J", "W"]}, word="SMALL"),
        ["not_followed"],
    ),
}
