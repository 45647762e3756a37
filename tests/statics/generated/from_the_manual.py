"""Answer the Expert's items again, from their words and the text of the pages that they show."""

import re
from itertools import product

from gptnt_ray.rules.tables import ORDINALS

VALUE = r'\[.+?\]|"[^"]+"|no text at all|row \d, column \d|. \(.+?\)|[\w-]+'
EITHER = re.compile(f"either ({VALUE}) or ({VALUE})")
STEPS = {(-1, 0): "up", (1, 0): "down", (0, -1): "left", (0, 1): "right"}


def rows(text):
    return [[cell.strip() for cell in line.split("|")[1:-1]] for line in text.splitlines() if line.startswith("|")]


def find(pattern, text):
    return re.search(pattern, text)[1]


def is_true(clause, report):
    colours = re.findall(r"the \w+ is (\w+)[;.]", report)
    serial = find(r"serial number is (\w+)", report)
    readings = {
        r"the module has no (\w+) wires": lambda colour: colour not in colours,
        r"the module has exactly 1 (\w+) wire": lambda colour: colours.count(colour) == 1,
        r"the module has 2 or more (\w+) wires": lambda colour: colours.count(colour) > 1,
        r"the lowest wire is (\w+)": lambda colour: colours[-1] == colour,
        r"the serial number ends in an (\w+) digit": lambda parity: int(serial[-1]) % 2 == (parity == "odd"),
        r"the serial number begins with a letter": lambda: serial[0].isalpha(),
        r"the bomb has any (.+) port": lambda port: port in find(r"Port plates: (.+?)\.", report),
        r"the bomb has a port plate with no ports on it": lambda: "one with no ports" in report,
        r"the bomb has (\d) or more batteries": lambda least: int(find(r"Batteries: (\d+)", report)) >= int(least),
        r"the (\w+) indicator is lit": lambda label: label in find(r"indicators: (.+?)\.", report),
        r"the button's colour is (\w+)": lambda colour: f"Button is {colour}," in report,
        r"the word on it is (\w+)": lambda word: f"word is {word}." in report,
    }
    [result] = [read(*found.groups()) for pattern, read in readings.items() if (found := re.fullmatch(pattern, clause))]
    return result


def first_that_fits(text, report):
    lines = re.findall(r"^\d\. (?:When (.+)|In any other case): (.+)\.$", text, re.MULTILINE)
    return next(then for when, then in lines if all(is_true(each, report) for each in when.split(" and ") if each))


def wires(report, text, rules):
    colours = re.findall(r"the \w+ is (\w+)[;.]", report)
    which, *colour = first_that_fits(text.split(f"With {len(colours)} wires")[1], report).split()[2:-1]
    fitting = [ORDINALS[n] for n, each in enumerate(colours) if each in (colour or colours)]
    ends = {"highest": fitting[0], "lowest": fitting[-1]}
    return f"the {ends.get(which, which)} wire"


def bigbutton(report, text, rules):
    action = first_that_fits(text, report)
    if action == "hold it":
        return "hold it, and let go when " + dict(rows(text))[find(r"light up in (\w+)", report)]
    return "tap it at any moment" if action == "tap it" else action.replace(" at a moment", "")


def keypad(report, text, rules):
    keys = {symbol: corner for corner, symbol in re.findall(r"(\w+ (?:left|right)): (.)", report)}
    columns = [column for column in zip(*rows(text), strict=True) if keys.keys() <= set(column)]
    return next((f"the {keys[symbol]} key" for column in columns for symbol in column if symbol in keys), None)


def maze(report, text, rules):
    """Walls are only in the picture, which the manual's own tests compare with these tables."""
    *rings, square, goal = [(int(r) - 1, int(c) - 1) for r, c in re.findall(r"row (\d), column (\d)", report)]
    for layout in (layout for layout in rules.maze.mazes if sorted(layout.markers) == sorted(rings)):
        walls = {}
        for r, c in product(range(6), range(5)):
            walls[(r, c), (r, c + 1)] = walls[(r, c + 1), (r, c)] = layout.wall_right[r][c]
            walls[(c, r), (c + 1, r)] = walls[(c + 1, r), (c, r)] = layout.wall_below[c][r]
        reached = [goal]
        for cell in reached:
            if walls.get((cell, square)) == "0":
                return f"the {STEPS[cell[0] - square[0], cell[1] - square[1]]} arrow"
            reached += [
                to for (start, to), wall in walls.items() if start == cell and wall == "0" and to not in reached
            ]
    return None


def memory(report, text, rules):
    earlier = re.findall(r"position (\d), with the digit (\d)", report)
    labels = find(r"keys read (.+?)\.", report).split(", ")
    what = {(a, b): c for a, b, c in rows(text)}[find(r"at stage (\d)", report), find(r"shows (\d)", report)]
    value = earlier[int(what[-1]) - 1]["digit" in what] if "stage" in what else what[-1]
    return f"the {ORDINALS[labels.index(value) if 'digit' in what else int(value) - 1]} key"


def morse(report, text, rules):
    table = {row[n]: row[n + 1] for row in rows(text) for n in range(0, len(row), 2)}
    letters = {code.replace(" ", "").replace("•", ".").replace("—", "-"): letter for letter, code in table.items()}
    return table.get("".join(letters[code] for code in find(r"\[(.+)\]", report).split(" / ")).lower())


def password(report, text, rules):
    wheels = [wheel.split("-") for wheel in re.findall(r"(?:[A-Z]-){5}[A-Z]", report)]
    asked = ORDINALS.index(find(r"must the (\w+) place", report))
    spelt = [word for word in re.findall(r"\| ([A-Z]{5})\b", text) if all(map(list.__contains__, wheels, word))]
    assert len(spelt) < 2
    return f"its {ORDINALS[wheels[asked].index(spelt[0][asked])]} letter" if spelt else None


def simon(report, text, rules):
    has_vowel = re.search("[AEIOU]", find(r"serial number is (\w+)", report))
    header, _, *table = rows(text.split("## ")[1 if has_vowel else 2])
    press = table[int(find(r"so far: (\d)", report))][header.index(find(r"flashes (\w+)", report) + " flashes")]
    return f"the {press.split()[1]} pad"


def to_cut(names):
    if len(names) < 2:
        return f"only the {names[0]} wire" if names else "None"
    return f"the {', '.join(names[:-1])} and {names[-1]} wires"


def venn(report, text, rules):
    table, due = {tuple(row[:3]): row[3] for row in rows(text)}, []
    for name, colour, led, tag in re.findall(r"The (\w+) is (\S+), its LED is (\w+), and it has (\w+)", report):
        what = table[colour.replace("-and-white", "").replace("-", " "), "star" if tag == "a" else "none", led]
        if what == "cut it" or (what != "leave it" and is_true(what.removeprefix("cut it if "), report)):
            due.append(name)
    return to_cut(due)


def whosonfirst(report, text, rules):
    places = {row[n]: row[n + 1] for row in rows(text) if len(row) == 4 for n in (0, 2)}
    lists = dict(row for row in rows(text) if len(row) == 2)
    keys = dict(re.findall(r'(\w+ (?:left|right)): "(.+?)"', report))
    place = places.get(find(r"shows (.+?)\. Its", report).strip('"').replace("no text at all", "(no text at all)"))
    return place and next(
        f"the {key} key" for word in lists[keys[place]].split(", ") for key in keys if keys[key] == word
    )


def wiresequence(report, text, rules):
    header, _, *table = rows(text)
    seen, due = re.findall("red|blue|black", report.split(" Its ")[0]), []
    for row, colour, end in re.findall(r"Its (\w+) wire is (\w+), and leads to (\w)", report):
        if end in table[seen.count(colour)][header.index(f"{colour}: cut if to")]:
            due.append(row)
        seen.append(colour)
    return to_cut(due)


SOLVERS = {
    solve.__name__: solve
    for solve in (wires, bigbutton, keypad, maze, memory, morse, password, simon, venn, whosonfirst, wiresequence)
}


def options_in(question):
    return re.findall(r"^[A-E]\. (.+)$", question, re.MULTILINE)


def answer(row, rules):
    """Give the right option's text."""
    report, text = row["model_input"].split(" The Defuser is unsure")[0], "\n".join(row["manual_texts"])
    solve = SOLVERS[row["categories"][0].removeprefix("module=")]
    fits = {solve(EITHER.sub(choice, report), text, rules) for choice in (r"\1", r"\2")} - {None}
    if len(fits) > 1:
        return "More information needed"
    return next(iter(fits & set(options_in(row["model_input"]))), "None")
