"""Answer the Defuser's items again, from their words and the mod's state JSON after a replay in the simulator."""

import asyncio
import json
import re
from itertools import groupby

import numpy as np

from gptnt_ray.drawing import palette
from gptnt_ray.game.actions import KtaneGameplayInput, RelativeCoordinate
from gptnt_ray.game.mission import KtaneMissionSpec
from gptnt_ray.rules.tables import ORDINALS
from gptnt_ray.simulator.scene import camera_for
from gptnt_ray.simulator.simulator import Simulator

SEVERAL, NONE = "More information needed", "None"
NOUNS = {
    "one large round button": "BigButton",
    "four symbol keys": "Keypad",
    "a grid of dots": "Maze",
    "one large digit above four digit keys": "Memory",
    "a radio frequency": "Morse",
    "five letters on a green screen": "Password",
    "a diamond of four coloured pads": "Simon",
    "upright wires": "Venn",
    "a display above six word keys": "WhosOnFirst",
    "wires from numbers to letters": "WireSequence",
    "wires that run from left to right": "Wires",
}
CORNERS = {"top left": "topLeft", "top right": "topRight", "bottom left": "bottomLeft", "bottom right": "bottomRight"}
KEYS = [f"{row} {side}" for row in ("top", "middle", "bottom") for side in ("left", "right")]
SLOTS = [f"{row} {side}" for row in ("top", "bottom") for side in ("left", "middle", "right")]
PADS = {"top": "blue", "left": "red", "right": "yellow", "bottom": "green"}
ROWS = ["top", "middle", "bottom"]
ANYWHERE = RelativeCoordinate(x_pos=0.5, y_pos=0.5)


def replay(row, rules):
    """Give the simulator at the last frame, and its state and scene at each frame."""
    record = json.loads(row["metadata"])
    game = Simulator(KtaneMissionSpec(**record["mission"]), rules)

    async def play():
        shots = []
        events = [(time, 0, ()) for time in record["frame_times"]] + [(t, 1, move) for t, *move in record["moves"]]
        for time, is_move, move in sorted(events, key=lambda event: event[:2]):
            await game.run_until(time / 1000)
            if is_move:
                await game.act(KtaneGameplayInput(action=move[0], location=ANYWHERE), move[1])
            else:
                shots.append((await game.state(), game.handling.scene()))
        return shots

    return game, asyncio.run(play())


def has_colour(picture, scene, slot, colour):
    box = camera_for(scene).slot_box(slot)
    crop = picture.crop(tuple(map(round, (box.left, box.top, box.right, box.bottom))))
    return (np.asarray(crop) == palette.index_of(colour)).sum() > 400


class Seen:
    """A module's state in one frame. The state does not say which lamp blinks, so that is read from the pixels."""

    def __init__(self, module, picture, scene, rules):
        self.__dict__.update(module)
        self.wires = [wire for wire in module.get("wires", ()) if wire]
        if self.name == "WireSequence":
            self.wires = [wire for wire in self.wires if wire["startPositionNumber"] // 3 == self.panel - 1]
        if self.name == "Keypad":
            self.symbols = {corner: rules.keypad.symbols[module[key]["symbol"]] for corner, key in CORNERS.items()}
            self.green = [corner for corner, key in CORNERS.items() if module[key]["color"] == "green"]
        lamps = {"Simon": palette.GLOWING, "Morse": {"amber": palette.AMBER}}.get(self.name, {})
        self.lit = [name for name, colour in lamps.items() if has_colour(picture, scene, self.index, colour)]

    def where(self, test):
        return [ORDINALS[n] for n, wire in enumerate(self.wires) if test(wire)]

    def having(self, key, value):
        return [wire for wire in self.wires if wire[key] == value]

    def nth(self, ordinal):
        return self.wires[ORDINALS.index(ordinal) :][:1]


def films(name, shots, pictures, rules):
    frames = [
        [Seen(module, picture, scene, rules) for module in state["modules"] if module["name"] == name]
        for (state, scene), picture in zip(shots, pictures, strict=True)
    ]
    return list(zip(*frames, strict=True))


def cell(position):
    return f"row {position['row'] + 1}, column {position['column'] + 1}"


def ways(m):
    down, right = (m.trianglePosition[axis] - m.squarePosition[axis] for axis in ("row", "column"))
    return [
        way for way, is_so in (("up", down < 0), ("down", down > 0), ("left", right < 0), ("right", right > 0)) if is_so
    ]


def feature(words):
    wanted = {"isLedOn": "light" in words, "hasStar": "star" in words, "isCut": "cut" in words}
    return lambda wire: (
        all(wire[key] for key in wanted if wanted[key]) and ("stripes" not in words or "," in wire["color"])
    )


def runs(film):
    return [(lit[0], len(list(run))) for lit, run in groupby(frame.lit for frame in film) if lit]


def from_row(m, row):
    return [wire for wire in m.wires if ROWS[wire["startPositionNumber"] % 3] == row]


FILM_READINGS = {
    "How many separate": lambda film: [len(runs(film))],
    "For how many frames": lambda film: [length for _, length in runs(film)[:1]],
    "the first pad": lambda film: [colour for colour, _ in runs(film)[:1]],
    "the last pad": lambda film: [colour for colour, _ in runs(film)[-1:]],
}
READINGS = {
    r"What colour is the button": lambda m: [m.buttonColor],
    r"is the strip": lambda m: [m.stripColor] * m.isHeld,
    r"Which word is on": lambda m: [m.buttonWord.upper()],
    r"is the button like": lambda m: [f"{m.buttonColor}, with {m.buttonWord.upper()} on it"],
    r"keys have a green": lambda m: [len(m.green)],
    r"key has the green": lambda m: m.green,
    r"symbol is on its (.+) key": lambda m, corner: [m.symbols[corner]],
    r"has the symbol (.)": lambda m, symbol: [corner for corner in CORNERS if m.symbols[corner] == symbol],
    r"Where is the white square": lambda m: [cell(m.squarePosition)],
    r"Where is the red triangle\?": lambda m: [cell(m.trianglePosition)],
    r"green ring": lambda m: [cell(ring) for ring in m.circlePositions if ring["column"] in (0, 1, 2)],
    r"How many rows": lambda m: [m.squarePosition["row"]],
    r"How many columns": lambda m: [m.trianglePosition["column"]],
    r"seen from the white": lambda m: [" and ".join(ways(m) if len(ways(m)) == 2 else [f"straight {ways(m)[0]}"])],
    r"digit is on its screen": lambda m: [m.displayNumber],
    r"How many lights": lambda m: [lights(m)],
    r"Which digits": lambda m: [" ".join(m.buttonNumbers)],
    r"digit is on its (\w+) key": lambda m, nth: [m.buttonNumbers[ORDINALS.index(nth)]],
    r"which one has a (\d)": lambda m, digit: [ORDINALS[m.buttonNumbers.index(digit)]],
    r"Which frequency": lambda m: [f"{3 + m.currentFrequency / 1000:.3f} MHz"],
    r"Which five letters": lambda m: [m.currentWord],
    r"are A, E, I": lambda m: [len(re.findall("[AEIOU]", m.currentWord))],
    r"is the (\w+) letter on": lambda m, nth: [f"letter {m.currentWord[ORDINALS.index(nth)]}"],
    r"which one is the ([A-Z])\?": lambda m, sought: [ORDINALS[n] for n in range(5) if m.currentWord[n] == sought],
    r"colour is the pad": lambda m: m.lit,
    r"Where in the diamond": lambda m: [place for place in PADS if PADS[place] in m.lit],
    r"text is on its display": lambda m: [m.displayWord] if m.displayWord else [],
    r"text is on its (.+) key": lambda m, key: [m.buttonWords[KEYS.index(key)]],
    r'reads exactly "(.+?)"': lambda m, word: [KEYS[n] for n in range(6) if m.buttonWords[n] == word],
    r"How many wires does": lambda m: [len(m.wires)],
    r"its lowest wire": lambda m: [m.wires[-1]["color"]],
    r"colour is the cut wire": lambda m: [wire["color"] for wire in m.having("isCut", True)],
    r"which one is cut": lambda m: m.where(lambda wire: wire["isCut"]),
    r"colours? is its (\w+) wire from": lambda m, nth: [wire["color"].replace(",", " and") for wire in m.nth(nth)],
    r"of its wires are (\w+)": lambda m, colour: [len(m.having("color", colour))],
    r"which one is the (\w+) wire": lambda m, colour: m.where(lambda wire: wire["color"] == colour),
    r"above and below its (\w+)": lambda m, nth: [
        ("an unlit", "a lit")[wire["isLedOn"]] + (" light, and no star", " light, and a star")[wire["hasStar"]]
        for wire in m.nth(nth)
    ],
    r"of its wires have (.+?)\?": lambda m, words: [len(m.where(feature(words)))],
    r"wires from the left, which one has (.+?)\?": lambda m, words: m.where(feature(words)),
    r"does the (\w+) wire start": lambda m, colour: [w["startPositionNumber"] + 1 for w in m.having("color", colour)],
    r"does the (\w+) wire lead": lambda m, colour: [
        f"letter {w['endPositionLetter']}" for w in m.having("color", colour)
    ],
    r"wire that leads to (\w)": lambda m, end: [wire["color"] for wire in m.having("endPositionLetter", end)],
    r"starts at its (\w+) number": lambda m, row: [
        f"{wire['color']}, leading to {wire['endPositionLetter']}" for wire in from_row(m, row)
    ],
}


def applied(table, text, subject):
    [result] = [
        read(subject, *found.groups()) for pattern, read in table.items() if (found := re.search(pattern, text))
    ]
    return result


def named_in(text):
    [name] = [name for noun, name in NOUNS.items() if f"the module with {noun}" in text]
    return name


def verdict(fits):
    return SEVERAL if len(fits) > 1 else fits[0] if fits else NONE


def answer_question(text, shots, pictures, rules):
    asked = text.split("Look at ")[1].split(". ", 1)[1].split(" Choose ")[0]
    answers = [
        applied(FILM_READINGS, asked, film) if len(film) > 1 else applied(READINGS, asked, film[0])
        for film in films(named_in(text), shots, pictures, rules)
    ]
    return verdict([str(answer) for each in answers for answer in each])


def wires(ordinals):
    return [f"{ordinal} wire" for ordinal in ordinals]


def from_terminals(found):
    return [f"wire from {wire['startPositionNumber'] + 1}" for wire in found]


def coloured(m, colour):
    if m.name == "WireSequence":
        return from_terminals(m.having("color", colour))
    return wires(m.where(lambda wire: wire["color"] == colour.replace(" and", ",")))


def word_keys(m, test, rows_down=0):
    return [f"{key} key" for n in range(6) if test(m.buttonWords[n]) for key in KEYS[n + 2 * rows_down :][:1]]


def turns(side, places):
    return [f"{ORDINALS[n]} {'up' if side == 'above' else 'down'} arrow" for n in places]


def opposite(corner):
    return " ".join(
        {"top": "bottom", "bottom": "top", "left": "right", "right": "left"}[word] for word in corner.split()
    )


PARTS = {
    r"^the (\w+) button$": lambda m, colour: ["button"] * (m.buttonColor == colour),
    r"^the button that reads (\w+)": lambda m, word: ["button"] * (m.buttonWord.upper() == word),
    r"with a green light": lambda m: [f"{corner} key" for corner in m.green],
    r"^the key with the symbol (.)": lambda m, symbol: [f"{c} key" for c in CORNERS if m.symbols[c] == symbol],
    r"opposite .+ symbol (.)": lambda m, symbol: [f"{opposite(c)} key" for c in CORNERS if m.symbols[c] == symbol],
    r"^the sideways arrow": lambda m: [f"{way} arrow" for way in ways(m) if way in ("left", "right")],
    r"black arrow that points (\w+)": lambda m, way: [f"{way} arrow"],
    r"higher digit": lambda m: [f"{ORDINALS[n]} key" for n in range(4) if m.buttonNumbers[n] > m.displayNumber],
    r"^the key with a (\d)": lambda m, digit: [f"{ORDINALS[m.buttonNumbers.index(digit)]} key"],
    r"right of the key with a (\d)": lambda m, d: [
        f"{ORDINALS[n + 1]} key" for n in range(3) if m.buttonNumbers[n] == d
    ],
    r"^the (\w+ key) from the left": lambda m, key: [key],
    r"reads TX": lambda m: ["TX key"],
    r"(\w+) of the frequency": lambda m, side: [f"{side} arrow"],
    r"submits": lambda m: ["SUBMIT key"],
    r"just (\w+) the letter (\w)": lambda m, side, sought: turns(
        side, [n for n in range(5) if m.currentWord[n] == sought]
    ),
    r"just (\w+) the (\w+) letter": lambda m, side, nth: turns(side, [ORDINALS.index(nth)]),
    r"pad that is lit": lambda m: [f"{colour} pad" for colour in m.lit],
    r"^the (\w+ pad)$": lambda m, pad: [pad],
    r"pad at the (\w+)": lambda m, place: [f"{PADS[place]} pad"],
    r'^the key that reads exactly "(.+)"': lambda m, word: word_keys(m, word.__eq__),
    r'just below the key that reads exactly "(.+)"': lambda m, word: word_keys(m, word.__eq__, 1),
    r"begins with (.)": lambda m, letter: word_keys(m, lambda word: word.startswith(letter)),
    r"^the wire that has (.+)": lambda m, words: wires(m.where(feature(words))),
    r"^the cut wire": lambda m: wires(m.where(lambda wire: wire["isCut"])),
    r"^the (?:plain )?(?!cut)(\w+|\w+ and \w+)(?<!lowest)(?: striped)? wire$": coloured,
    r"^the lowest (\w+) wire": lambda m, colour: coloured(m, colour)[-1:],
    r"^the (\w+) wire from the": lambda m, nth: wires([nth] * len(m.nth(nth))),
    r"arrow key (\w+) the panel": lambda m, side: ["up arrow" if side == "above" else "down arrow"],
    r"leads to (\w)": lambda m, end: from_terminals(m.having("endPositionLetter", end)),
    r"starts at (\d+)": lambda m, number: from_terminals(m.having("startPositionNumber", int(number) - 1)),
}
TRAITS = {
    r"^$": lambda m: True,
    r"button is (\w+)": lambda m, colour: m.buttonColor == colour,
    r"lit in (\w+)": lambda m, colour: m.stripColor == colour,
    r"reads (\w+)": lambda m, word: m.buttonWord.upper() == word,
    r"in the (\w+) row": lambda m, nth: m.squarePosition["row"] == ORDINALS.index(nth),
    r"screen shows (\d)": lambda m, digit: m.displayNumber == digit,
    r"glowing": lambda m: bool(m.lit),
    r"shows 3\.(\d+)": lambda m, digits: m.currentFrequency == int(digits),
    r"exactly (\d) wires": lambda m, count: len(m.wires) == int(count),
}


def answer_order(text, shots, pictures, rules):
    """Give a refusal, or what a right click hits."""
    modules = [film[0] for film in films(named_in(text), shots, pictures, rules)]
    if text.startswith("the module"):
        return verdict([f"slot:{m.index}" for m in modules if applied(TRAITS, text.partition(", the one ")[2], m)])
    return verdict([part for m in modules for part in applied(PARTS, text.split(", on the module")[0], m)])


def lights(m):
    return vars(m).get("panel", vars(m).get("stage")) - 1


def newly_cut(before, after):
    return [wire for wire in after.wires if wire["isCut"] and wire | {"isCut": False} in before.wires]


def face(m):
    hidden = ("beepSequence", "solveProgress")
    return {key: value for key, value in vars(m).items() if key not in hidden}


def moved(before, after):
    down, right = (after.squarePosition[axis] - before.squarePosition[axis] for axis in ("row", "column"))
    return {(-1, 0): "up", (1, 0): "down", (0, -1): "left", (0, 1): "right"}.get((down, right))


CHANGES = {
    r"Nothing": lambda m: face(m[0]) == face(m[1]),
    r"strip lit up in (\w+)": lambda m, colour: (m[0].stripColor, m[1].stripColor) == (None, colour),
    r"strip went dark": lambda m: m[0].isHeld and not m[1].isHeld,
    r"on the (.+) key turned green": lambda m, corner: corner in set(m[1].green) - set(m[0].green),
    r"square moved (\w+)": lambda m, way: moved(*m) == way,
    r"went from (\d) to (\d)": lambda m, old, new: [*map(lights, m)] == [int(old), int(new)],
    r"column did not": lambda m: lights(m[0]) == lights(m[1]) and face(m[0]) != face(m[1]),
    r"frequency went up": lambda m: m[1].currentFrequency > m[0].currentFrequency,
    r"frequency went down": lambda m: m[1].currentFrequency < m[0].currentFrequency,
    r"(\w+) (?:lamp|pad) lit up": lambda m, lamp: lamp in set(m[1].lit) - set(m[0].lit),
    r"(\w+) (?:lamp|pad) went dark": lambda m, lamp: lamp in set(m[0].lit) - set(m[1].lit),
    r"(\w+) letter changed": lambda m, nth: len({each.currentWord[ORDINALS.index(nth)] for each in m}) == 2,
    r"The (\w+) wire from the \w+ was": lambda m, nth: any(wire in newly_cut(*m) for wire in m[1].nth(nth)),
    r"from the (\w+) number was": lambda m, row: any(wire in newly_cut(*m) for wire in from_row(m[1], row)),
    r"with higher": lambda m: m[1].panel > m[0].panel,
    r"with lower": lambda m: m[1].panel < m[0].panel,
}


def true_options(row, shots, pictures, rules):
    """List the options of a state recognition item that are true."""
    text, (state, scene) = row["model_input"], shots[-1]
    if "How does it differ" in text:
        [film] = films(named_in(text), shots, pictures, rules)
        return [option for option in row["options"] if applied(CHANGES, option, film)]
    solved = [module for module in state["modules"] if module["isSolved"]]
    if "Which is true" in text:
        names = [module["name"] for module in solved]
        own, others = named_in(text) in names, bool(set(names) - {named_in(text)})
        return [o for o in row["options"] if ("not solved" not in o, "at least" in o) == (own, others)]
    if "given a strike" in text:
        return [
            SLOTS[m["index"]]
            for m in state["modules"]
            if m["name"] == state["strikes"][-1] and is_red(pictures[0], scene, m)
        ]
    if "Where" in text:
        return [SLOTS[module["index"]] for module in solved]
    return [str(len(state["strikes"] if "strikes" in text else solved))]


def is_red(picture, scene, module):
    box = camera_for(scene).slot_box(module["index"])
    return picture.getpixel((round(box.right - 10), round(box.top + 10))) == palette.index_of(palette.LAMP_RED)
