"""A judge for the blame scorer that reads only its request. It knows the scripted players' wording, and no other."""

import json
import re

from mocks.provider import Text

ORDINALS = ["first", "second", "third", "fourth", "fifth", "sixth"]
CORNERS = ["top left", "top right", "bottom left", "bottom right"]
PLACES = [f"{row} {side}" for row in ("top", "middle", "bottom") for side in ("left", "right")]
MOMENTS = {
    r"any digit of the timer is a (\d)": lambda n: {"test": "timer_contains", "digit": n[0]},
    r"the seconds end in (\d(?: or \d)*)": lambda n: {"test": "seconds_end_in", "digits": n},
    r"at least (\d+) and at most (\d+)": lambda n: {"test": "seconds_between", "low": n[0], "high": n[1]},
    r"add up to (\d+(?: or \d+)*)": lambda n: {"test": "seconds_digit_sum", "sums": n},
    r"the seconds are the same": lambda n: {"test": "seconds_match"},
}


def judge(request):
    """Answers as a model would: with a sentence, and then the object in a code block."""
    talk = Talk(request.newest.split("<talk>\n")[1].split("\n</talk>")[0].splitlines())
    module = re.search(r"^Fill in the form for the (.*) module only", request.newest, re.MULTILINE)
    answer = READERS[module[1]](talk) if module else {"claims": claims(talk)}
    return Text(f"I have read the talk.\n```json\n{json.dumps(answer)}\n```")


class Talk:
    """`whole` has every message, `visit` those since the zoom, and `now` those since the module last changed."""

    def __init__(self, lines):
        self.whole, self.visit, self.now = [], [], []
        self.is_elsewhere = False
        for line in lines:
            if found := re.match(r"(\d+)\. (Defuser|Expert)[^:]*: (.*)", line):
                message = (int(found[1]), found[2], json.loads(found[3]))
                for each in [self.whole] if self.is_elsewhere else [self.whole, self.visit, self.now]:
                    each.append(message)
            elif "zooms" in line:
                self.is_elsewhere = "another" in line
                self.visit, self.now = (self.visit, self.now) if self.is_elsewhere else ([], [])
            else:
                self.now = []


def every(pattern, messages, role):
    return [(n, found) for n, who, text in messages if who == role and (found := re.search(pattern, text))]


def said(pattern, messages):
    """The Defuser's last match."""
    return next((found for _, found in reversed(every(pattern, messages, "Defuser"))), None)


def form(description, pattern, messages, read):
    """`read` turns the Expert's last match into the form's own fields."""
    for line, found in reversed(every(pattern, messages, "Expert")):
        return {"description": description, "advice": "given", "advice_line": line, **read(found)}
    return {"description": description, "advice": "none"}


def numbers(text):
    return [int(number) for number in re.findall(r"\d+", text)]


def ordinals(text):
    return [ORDINALS.index(word) + 1 for word in re.findall("|".join(ORDINALS), text)]


def edges(talk):
    found = said(
        r"serial number is (\w+)\. Batteries: (\d+)\. Lit indicators: (.*?)\. Port plates: (.*?)\.", talk.whole
    )
    if not found:
        return {}
    return {
        "serial": found[1],
        "batteries_at_least": int(found[2]),
        "batteries_at_most": int(found[2]),
        "lit_indicators": dict.fromkeys(re.findall("[A-Z]{3}", found[3]), True),
        "no_other_lit_indicators": True,
        "ports": dict.fromkeys(re.findall("Serial|Parallel|DVI-D|PS/2|RJ-45|Stereo RCA", found[4]), True),
        "no_other_ports": True,
        "has_empty_port_plate": "empty" in found[4],
    }


def wires(talk):
    found = said(r"From the top they are (.*?)\.", talk.now)
    description = {"colours": found and found[1].split(", "), "edges": edges(talk)}
    return form(description, r"^Cut the (\w+) wire", talk.now, lambda told: {"cut_number": ordinals(told[1])[0]})


def moment(text):
    return next((read(numbers(found[0])) for p, read in MOMENTS.items() if (found := re.search(p, text))), None)


def button(talk):
    look, strip = said(r"big (\w+) button says (\w+)", talk.visit), said(r"the strip is (\w+)", talk.now)
    description = {"colour": look and look[1], "word": look and look[2], "strip": strip and strip[1]}

    def read(told):
        if told[1] == "Let go":
            return {"release": [{"when": moment(told[0])}]}
        return {"action": told[1].lower(), "tap_when": moment(told[0])}

    return form(description | {"edges": edges(talk)}, r"^(Tap|Hold|Let go) .*", talk.now, read)


def keypad(talk):
    found = said(r"keypad with four symbols.*", talk.now)
    keys = dict(re.findall(rf"({'|'.join(CORNERS)}): (\S+) \(", found[0] if found else ""))
    corners = {symbol: corner for corner, symbol in keys.items()}

    def read(told):
        named = re.findall(rf"{'|'.join(CORNERS)}|\S+(?= \()", told[0])
        return {"order": [corners.get(each, each).replace(" ", "_") for each in named]}

    return form({corner.replace(" ", "_"): [symbol] for corner, symbol in keys.items()}, "^Press .*", talk.now, read)


def simon(talk):
    flashes, strikes = said(r"It flashes (.*?)\.", talk.visit), said(r"Strikes: (\d)", talk.whole)
    description = {"flashes": flashes and flashes[1].split(", then "), "strikes": strikes and int(strikes[1])}

    def read(told):
        if table := re.findall(r"for (\w+), press (\w+)", told[0]):
            return {"pad_for_flash": dict(table)}
        return {"presses": re.findall("red|blue|green|yellow", told[0])}

    return form(description | {"edges": edges(talk)}, "^(Answer every|Press) .*", talk.visit, read)


def whos_on_first(talk):
    found = said(r'display (?:reads "(.*?)"|is empty)\. The keys say: (.*)', talk.now)
    description = {"display": found[1] or "", "keys": re.findall('"(.*?)"', found[2])[:6]} if found else {}

    def read(told):
        return {"press_words": [told[1]]} if told[1] else {"press_place": PLACES.index(told[2]) + 1}

    return form(description, r'[Pp]ress the (?:key that says "(.*?)"|(\w+ \w+) key)', talk.now, read)


def memory(talk):
    pattern = r"stage (\d)\. The screen shows (\d), and the keys from the left are ([\d, ]+)"
    description = {}
    if found := said(pattern, talk.now):
        told = every(r"Stage (\d): press the (\w+) key from the left, which says (\d)", talk.visit, "Expert")
        presses = {int(each[1]): {"position": ordinals(each[2])[0], "digit": int(each[3])} for _, each in told}
        earlier = [presses.get(stage, {}) for stage in range(1, int(found[1]))]
        description = {"stage": found[1], "display": found[2], "keys": numbers(found[3]), "earlier_presses": earlier}
    return form(description, r"[Pp]ress the (\w+) key", talk.now, lambda told: {"press_position": ordinals(told[1])[0]})


def morse(talk):
    found = said(r"whole letters: (.*?)\.", talk.now)
    signs = {" ": "", "dot": ".", "dash": "-", "longpause": "/", ";": " "}
    run = found[1] if found else ""
    for word, sign in signs.items():
        run = run.replace(word, sign)
    return form({"runs": [run] if run else []}, r"dial to 3\.(\d+)", talk.now, lambda told: {"frequency": int(told[1])})


def password(talk):
    found = said(r"five letters reads (\w+)\.(.*)", talk.now)
    letters = list(found[1]) if found else [""] * 5
    for place, wheel in re.findall(r"The (\w+) can be (.*?)\.", found[2] if found else ""):
        letters[ordinals(place)[0] - 1] = wheel.replace(", ", "")
    return form({"letters": letters}, r"^Spell (\w+)", talk.now, lambda told: {"word": told[1]})


def venn(talk):
    found = said(r"Complicated wires, from the left.*", talk.now)
    described = [
        {"number": int(n), "colours": colours.split(" and "), "is_led_on": led == "lit", "has_star": star == "star"}
        for n, colours, led, star in re.findall(r"(\d): (.*?), LED (\w+), (no star|star)", found[0] if found else "")
    ]

    def read(told):
        cut = ordinals(told[0])
        return {"cut": cut, "leave": [wire["number"] for wire in described if wire["number"] not in cut]}

    return form({"wires": described, "edges": edges(talk)}, "^(Cut|Leave) .*", talk.now, read)


def wire_sequence(talk):
    pattern = r"Wire Sequence, panel (\d) has (.*)"

    def wires_in(found):
        ends = re.findall(r"(\w+) from (\d+) to (\w)", found[2])
        return [{"colour": colour, "number": int(number), "letter": letter} for colour, number, letter in ends]

    description = {}
    if found := said(pattern, talk.now):
        panels = {each[1]: wires_in(each) for _, each in every(pattern, talk.visit, "Defuser")}
        earlier = [wire["colour"] for panel, on_it in panels.items() if panel < found[1] for wire in on_it]
        description = {"wires": wires_in(found), "earlier_colours": earlier}

    def read(told):
        cut = numbers(told[0])
        return {"cut_or_leave": ["cut" if wire["number"] in cut else "leave" for wire in description.get("wires", [])]}

    return form(description, "^Cut .*", talk.now, read)


def maze(talk):
    description, line = {}, None
    for line, found in every(r"rings at (.*triangle at row \d column \d)", talk.now, "Defuser")[-1:]:  # noqa: B007
        *rings, square, triangle = ({"row": r, "column": c} for r, c in re.findall(r"row (\d) column (\d)", found[1]))
        description = {"rings": rings, "square": square, "triangle": triangle}

    def read(told):
        runs = re.findall(r"(\w+) arrow(?: (\d+) times)?", told[0])
        return {"route": [way for way, times in runs for _ in range(int(times or 1))]}

    return form(description, "^Press .*", talk.now, read) | {"square_line": line}


def claims(talk):
    wordings = {r"(That one|The module) is solved": "the module just worked on", r"[Ww]e defused the bomb": "the bomb"}
    return [
        {"lines": [number], "about": about}
        for number, _, text in talk.whole
        for pattern, about in wordings.items()
        if re.search(pattern, text)
    ]


READERS = {
    "Button": button,
    "Complicated Wires": venn,
    "Keypad": keypad,
    "Maze": maze,
    "Memory": memory,
    "Morse Code": morse,
    "Password": password,
    "Simon Says": simon,
    "Who's on First": whos_on_first,
    "Wire Sequence": wire_sequence,
    "Wires": wires,
}
