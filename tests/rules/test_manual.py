"""The manual is read here as a person would read it, by its words and pictures, and checked on the game."""

import re
from pathlib import Path

import numpy as np
import pytest

from gptnt_ray import InputError
from gptnt_ray.drawing.canvas import Canvas, rendered
from gptnt_ray.drawing.palette import WHITE
from gptnt_ray.players import built_in_manual
from gptnt_ray.rules.manual.manual import BuiltInManual
from gptnt_ray.rules.manual.module_pages import maze_figure
from gptnt_ray.rules.manual.own_manual import read_manual
from gptnt_ray.rules.manual.typesetting import Layout, fitted_layout, page_picture
from gptnt_ray.rules.rule_file import rules_named
from gptnt_ray.rules.rule_set import RULE_SEEDS, rule_set
from gptnt_ray.rules.tables import ORDINALS
from gptnt_ray.simulator.modules import keypad, memory, whos_on_first
from mocks.projects import cli
from tests.support.bench import FRESH, Bench, pixels


@pytest.fixture(params=[*(f"seed-{seed}" for seed in RULE_SEEDS), *FRESH])
def rules(request):
    return rules_named(request.param)


def page(rules, title):
    return "\n".join(text for text in BuiltInManual(rules).texts if text.startswith(f"# {title}"))


def rows(text):
    return [[cell.strip() for cell in line.split("|")[1:-1]] for line in text.splitlines() if line.startswith("|")]


def benches(name, rules, count=25):
    return (Bench.zoomed(name, seed=seed, rules=rules, optional_widgets=5) for seed in range(count))


def is_true(clause, bench):
    widgets, module = bench.state["widgets"], bench.module
    serial, plates = widgets[0]["serialNumber"], [w["portType"] for w in widgets if w["name"] == "Port"]
    colours = [wire["color"] for wire in module.get("wires", []) if wire]
    readings = {
        r"the module has no (\w+) wires": lambda colour: colour not in colours,
        r"the module has exactly 1 (\w+) wire": lambda colour: colours.count(colour) == 1,
        r"the module has 2 or more (\w+) wires": lambda colour: colours.count(colour) > 1,
        r"the lowest wire is (\w+)": lambda colour: colours[-1] == colour,
        r"the serial number ends in an (\w+) digit": lambda parity: int(serial[-1]) % 2 == (parity == "odd"),
        r"the serial number begins with a letter": lambda: not serial[0].isdigit(),
        r"the bomb has any (.+) port": lambda port: any(port in plate for plate in plates),
        r"the bomb has a port plate with no ports on it": lambda: [] in plates,
        r"the bomb has (\d) or more batteries": lambda n: sum(w.get("batteriesCount", 0) for w in widgets) >= int(n),
        r"the (\w+) indicator is lit": lambda label: any(
            w.get("label") == label and w["lightActivated"] for w in widgets
        ),
        r"the button's colour is (\w+)": lambda colour: module["buttonColor"] == colour,
        r"the word on it is (\w+)": lambda word: module["buttonWord"].upper() == word,
    }
    [verdict] = [
        read(*found.groups()) for pattern, read in readings.items() if (found := re.fullmatch(pattern, clause))
    ]
    return verdict


def first_that_fits(text, bench):
    for condition, then in re.findall(r"^\d\. (?:When (.+)|In any other case): (.+)\.$", text, re.MULTILINE):
        if not condition or all(is_true(clause, bench) for clause in condition.split(" and ")):
            return then
    raise AssertionError("no line fits")


def assert_solved_cleanly(bench):
    assert (bench.state["isSolved"], bench.strikes) == (True, 0), bench.state


@pytest.mark.slow
def test_wires(rules):
    text = page(rules, "Wires")
    for bench in benches("Wires", rules, 120):
        colours = [wire["color"] for wire in bench.module["wires"] if wire]
        section = text.split(f"## With {len(colours)} wires")[1]
        which, *colour = first_that_fits(section, bench).split()[2:-1]
        fitting = [n for n, each in enumerate(colours) if each in (colour or colours)]
        index = {"highest": fitting[0], "lowest": fitting[-1]}.get(which)
        bench.press(f"{which if index is None else ORDINALS[index]} wire")
        assert_solved_cleanly(bench)


def test_button(rules):
    def has_come(moment, timer):
        numbers, seconds = re.findall(r"\d+", moment), timer[-2:]
        if "are the same" in moment:
            return seconds[0] == seconds[1]
        if "add up to" in moment:
            return str(int(seconds[0]) + int(seconds[1])) in numbers
        if "at least" in moment:
            return int(numbers[0]) <= int(seconds) <= int(numbers[1])
        return seconds[1] in numbers if "end in" in moment else numbers[0] in timer

    text = page(rules, "The Button")
    for bench in benches("BigButton", rules, 60):
        action, _, moment = first_that_fits(text, bench).partition(" at a moment when ")
        if action == "hold it":
            bench.touch("button", "hold")
            bench.wait(1)
            moment = dict(rows(text))[bench.module["stripColor"]]
        while moment and not has_come(moment, bench.scene.timer.text):
            bench.wait(1)
        bench.act("release") if action == "hold it" else bench.touch("button")
        assert_solved_cleanly(bench)


def test_keypad(rules):
    columns = list(zip(*rows(page(rules, "Keypad")), strict=True))
    for bench in benches("Keypad", rules):
        keys = dict(zip((key.character for key in bench.scene.focus.look), keypad.KEY_NAMES, strict=True))
        [column] = [column for column in columns if keys.keys() <= set(column)]
        bench.press(*(keys[symbol] for symbol in column if symbol in keys))
        assert_solved_cleanly(bench)


def test_simon(rules):
    _, with_vowel, without = page(rules, "Simon Says").split("## ")
    for bench in benches("Simon", rules):
        has_vowel = set(bench.state["widgets"][0]["serialNumber"]) & set("AEIOU")
        header, _, no_strikes, *_ = rows(with_vowel if has_vowel else without)
        presses = [no_strikes[header.index(f"{flash} flashes")].split()[1] for flash in bench.module["beepSequence"]]
        for stage in range(1, len(presses) + 1):
            bench.press(*(f"{colour} pad" for colour in presses[:stage]))
        assert_solved_cleanly(bench)


def test_whos_on_first(rules):
    places = {row[n]: row[n + 1] for row in rows(page(rules, "Who's on First, step 1")) for n in (0, 2)}
    lists = dict(rows(page(rules, "Who's on First, step 2")))
    for bench in benches("WhosOnFirst", rules):
        for _ in range(3):
            words = dict(zip(whos_on_first.KEY_NAMES, bench.module["buttonWords"], strict=True))
            order = lists[words[places[bench.module["displayWord"] or "(no text at all)"] + " key"]].split(", ")
            bench.press(next(key for word in order for key in words if words[key] == word))
        assert_solved_cleanly(bench)


def test_memory(rules):
    table = {(stage, shown): what for stage, shown, what in rows(page(rules, "Memory"))}
    for bench in benches("Memory", rules):
        notes = {}
        for stage in "12345":
            what, labels = table[stage, bench.module["displayNumber"]], bench.module["buttonNumbers"]
            kind, number = what.split()[0], what[-1]
            value = notes[number][kind] if "stage" in what else number
            index = int(value) - 1 if kind == "position" else labels.index(value)
            notes[stage] = {"position": index + 1, "digit": labels[index]}
            bench.press(memory.KEY_NAMES[index])
        assert_solved_cleanly(bench)


def test_morse_and_password(rules):
    for bench in benches("Morse", rules):
        module = bench.module
        assert f"| {module['sequence']} | 3.{module['correctFrequency']:.0f} MHz |" in page(rules, "Morse")
    assert "| B | — • • • |" in page(rules, "Morse")
    for bench in benches("Password", rules):
        assert f"| {bench.module['goalWord']} |" in page(rules, "Password")


@pytest.mark.slow
def test_venn(rules):
    table = {tuple(row[:3]): row[3] for row in rows(page(rules, "Complicated Wires"))}
    for bench in benches("Venn", rules):
        for number, wire in enumerate(filter(None, bench.module["wires"])):
            colour = wire["color"].replace(", white", "").replace(", ", " and ")
            what = table[colour, "star" if wire["hasStar"] else "none", "lit" if wire["isLedOn"] else "unlit"]
            if what == "cut it" or (what != "leave it" and is_true(what.removeprefix("cut it if "), bench)):
                assert not bench.state["isSolved"]
                bench.press(f"{ORDINALS[number]} wire")
        assert_solved_cleanly(bench)


@pytest.mark.slow
def test_wire_sequence(rules):
    header, _, *table = rows(page(rules, "Wire Sequence"))
    for bench in benches("WireSequence", rules):
        seen = []
        for terminal, wire in enumerate(bench.module["wires"], 1):
            if wire:
                cell = table[seen.count(wire["color"])][header.index(f"{wire['color']}: cut if to")]
                seen.append(wire["color"])
                bench.press(*[f"wire from {terminal}"] * (wire["endPositionLetter"] in cell))
            bench.press(*["down arrow"] * (terminal % 3 == 0))
        assert_solved_cleanly(bench)


def test_a_maze_picture_has_ink_just_where_the_walls_are(rules):
    for maze in rules.maze.mazes:
        grey = np.asarray(rendered(maze_figure(maze), (144, 144)).convert("L"))
        middles, borders = [14 + 23 * n for n in range(6)], [26 + 23 * n for n in range(5)]
        assert ["".join(str(int(grey[y, x] < 99)) for x in borders) for y in middles] == list(maze.wall_right)
        assert ["".join(str(int(grey[y, x] < 99)) for x in middles) for y in borders] == list(maze.wall_below)


@pytest.mark.parametrize("size", [(480, 640), (301, 417)])
def test_pages_painted_in_greys_have_the_pixels_of_pages_painted_in_colour(size):
    for page in BuiltInManual(rule_set(1), ("Wires", "Keypad")).pages:
        picture, layout = page_picture(page, size), fitted_layout(page)
        canvas = Canvas(layout.extent, size, WHITE)
        for stroke in layout.strokes:
            _, (name, *arguments) = stroke.__reduce__()
            ink = 1 if name == "fill" else 3
            arguments[ink] = (arguments[ink],) * 3
            getattr(canvas, name)(*arguments)
        assert picture.tobytes() == canvas.picture().tobytes()


@pytest.mark.slow
@pytest.mark.parametrize("rule_seed", RULE_SEEDS)
def test_every_page_fits_and_is_printed_at_the_size_asked(rule_seed):
    manual = built_in_manual(rule_seed)
    assert not any(Layout(each).overflows for each in manual.pages)
    assert {pixels(each.png).shape for each in manual.printed((300, 400))} == {(400, 300, 3)}


@pytest.mark.slow
@pytest.mark.parametrize("rule_seed", RULE_SEEDS)
def test_the_manual_command_writes_what_a_manifest_can_read_back(rule_seed):
    assert cli("manual", "--rule-seed", rule_seed, "--output", "book").exit_code == 0
    folder, pdf = read_manual("book"), read_manual("book/manual.pdf")
    assert (folder.texts, folder.rule_seed) == (built_in_manual(rule_seed).texts, rule_seed)
    assert len(pdf.texts) == Path("book/index.html").read_text(encoding="utf-8").count("<img") == 14
    Path("book/pages/0003.png").unlink()
    with pytest.raises(InputError, match=r"0003\.png is missing"):
        read_manual("book")
