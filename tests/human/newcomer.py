"""A newcomer beside `reference`, in either role, who picks each wording at random.

Each is a generator of commands, which is sent the messages that have come since. As Defuser it knows how the bomb
looks and nothing of the rules. As Expert it knows the rules and nothing of the bomb. It shares no code with
`reference`'s reading.
"""

import re
from itertools import groupby
from random import Random
from typing import NamedTuple

from gptnt_ray.game.label_places import click_point
from gptnt_ray.game.observation import ObservationConfig
from gptnt_ray.rules.conditions import Edgework, Facts
from gptnt_ray.rules.tables import ORDINALS
from gptnt_ray.simulator.modules import keypad, whos_on_first
from gptnt_ray.simulator.targets import targets_in
from mocks.episodes import reference_seat
from tests.players.talk import protocol
from tests.players.wordings import SYMBOLS

NUMBERS = ("no", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten")


class Command(NamedTuple):
    action: str
    """A move, "say" or "wait"."""
    subject: str = ""
    """The message, or the name of the part."""


class Typist:
    def __init__(self, random):
        self.pick = lambda *options: random.choice(options)

    def listing(self, items):
        *most, last = map(str, items)
        return self.pick(", ".join([*most, last]), f"{', '.join(most)} and {last}") if most else last

    def typed(self, text):
        return Command("say", self.pick(text, text.lower(), f"{text}."))


class NewDefuser(Typist):
    def __init__(self, game, random):
        super().__init__(random)
        [(self._slot, self._module)] = game.bomb.modules.items()
        self._bomb = game.bomb

    def play(self):
        yield Command("click", str(self._slot.number))
        while True:
            yield from getattr(self, f"_{self._module.name.lower()}")(self._module.look())

    def _tell(self, text):
        """Answers the Expert's questions about the bomb as a whole, and returns its first other reply."""
        while True:
            [reply] = yield self.typed(text)
            if not (text := self._answer(reply)):
                return reply

    def _answer(self, question):
        edges = self._bomb.edgework
        yes_or_no = {True: self.pick("yes", "Yes there is", "yep"), False: self.pick("no", "Nope", "no there isn't")}
        if "serial number?" in question:
            return self.pick(edges.serial, f"It says {edges.serial}", " ".join(edges.serial))
        if "How many batteries" in question:
            return self.pick(str(edges.batteries), f"I count {NUMBERS[edges.batteries]} batteries")
        if asked := re.search(r"marked (\w+) whose", question):
            return yes_or_no[asked[1] in edges.lit_indicators]
        if asked := re.search(r"any (.+) port \(", question):
            return yes_or_no[any(asked[1] in plate for plate in edges.port_plates)]
        if "plate with no ports" in question:
            return yes_or_no[() in edges.port_plates]
        if "How many strikes" in question:
            return self.pick("none", "0", "no strikes yet")
        return "yes" if re.search(r"Is that (right|every wire)", question) else None

    def _wires(self, look):
        colours, count = [wire.color for wire in look], self.pick(len(look), NUMBERS[len(look)])
        reply = yield from self._tell(
            self.pick(
                f"I see {count} wires: {self.listing(colours)} from the top",
                f"There are {count} wires going across. {' '.join(colours).title()}",
                f"Wires, from the bottom up: {self.listing(colours[::-1])}",
            )
        )
        yield Command("click", re.fullmatch(r"Cut the (\w+ wire)\.", reply)[1])

    def _bigbutton(self, look):
        reply = yield from self._tell(
            self.pick(
                f"A big {look.color} button that says {look.word}",
                f'The button is {look.color}, with "{look.word}" on it',
            )
        )
        if reply.startswith("Hold"):
            yield Command("hold", "button")
            strip = self._module.look().strip
            reply = yield from self._tell(self.pick(strip, f"OK, the strip has turned {strip}", f"It's {strip}"))
        while not self._fits(reply, self._bomb.countdown.text):
            yield Command("wait")
        yield Command("release") if reply.startswith("Let go") else Command("click", "button")

    def _fits(self, advice, timer):
        numbers, seconds = [int(n) for n in re.findall(r"\d+", advice)], timer[-2:] if ":" in timer else timer[:2]
        if "add up" in advice:
            return sum(map(int, seconds)) in numbers
        if "end in" in advice:
            return int(seconds[-1]) in numbers
        if "the same" in advice:
            return seconds[0] == seconds[1]
        return not numbers or str(numbers[0]) in timer

    def _keypad(self, look):
        names = [self.pick(*SYMBOLS[key.character]) for key in look]
        placed = ". ".join(
            f"{key.removesuffix(' key')} is {name}" for key, name in zip(keypad.KEY_NAMES, names, strict=True)
        )
        reply = yield from self._tell(self.pick(f"Four symbols: {', '.join(names)}", f"It's a keypad. {placed}"))
        while asked := re.match(r'Which is ".*": (.*)\?', reply):
            offered = re.findall(r"(\S) \((.*?)\)", asked[1])
            meant = next(
                key.character
                for key, name in zip(look, names, strict=True)
                if name.lower() in reply.lower().split('"')[1]
            )
            reply = yield from self._tell(f"the {dict(offered)[meant]}")
        for character in re.findall(r"(\S) \(", reply):
            yield Command("click", keypad.KEY_NAMES[[key.character for key in look].index(character)])

    def _maze(self, look):
        form = self.pick("row {0} column {1}", "column {1}, row {0}", "r{0}c{1}", "{0} down {1} across")
        one, other, square, goal = (form.format(r + 1, c + 1) for r, c in (*look.rings, look.square, look.triangle))
        if self.pick(True, False):
            reply = yield from self._tell(
                f"A maze. Circles at {one} and {other}. I'm at {square}, the triangle is at {goal}"
            )
        else:
            reply = yield from self._tell(f"A grid of dots with green circles at {one} and {other}")
            while asked := re.match("Where is the (white square|red triangle)", reply):
                reply = yield from self._tell(square if asked[1] == "white square" else goal)
        for arrow, times in re.findall(r"(\w+ arrow)(?: (\d) times)?", reply):
            for _ in range(int(times or 1)):
                yield Command("click", arrow)

    def _memory(self, look):
        keys = self.pick(" ".join(map(str, look.labels)), self.listing(NUMBERS[label] for label in look.labels))
        reply = yield from self._tell(
            self.pick(
                f"The screen shows {look.display} and the buttons are {keys}",
                f"Big number {look.display}, below it {keys}",
            )
        )
        yield Command("click", re.search(r"the (\w+ key)", reply)[1])

    def _morse(self, look):
        """The word and the alphabet stand in for watching the lamp, from some letter on."""
        codes = [self._bomb.rules.morse.alphabet[letter] for letter in self._module.fields()["sequence"]]
        dot, dash, gap = self.pick(("short ", "long ", ", "), ("dot ", "dash ", " / "), (".", "-", " "))
        blinks = [*(code.replace(".", dot).replace("-", dash).strip() for code in codes), "long pause"] * 4
        start, reply = self.pick(0, 1, 2), ""
        for end in range(start + 3, len(blinks)):
            yield Command("wait")
            reply = yield from self._tell(f"{'' if reply else 'A light is blinking: '}{gap.join(blinks[start:end])}")
            if goal := re.search(r"3\.(\d+) MHz", reply):
                break
        while self._module.look().frequency < int(goal[1]):
            yield Command("click", "right arrow")
        yield Command("click", "TX key")

    def _password(self, look):
        reply = yield from self._tell(
            self.pick(f"Five letters with arrows, now {look.letters}", "Some letters and a submit button")
        )
        while asked := re.match(r"Cycle the (\w+) letter", reply):
            place, letters = ORDINALS.index(asked[1]), []
            while len(letters := [*letters, self._module.look().letters[place]]) < 6:
                yield Command("click", f"{asked[1]} down arrow")
            reply = yield from self._tell(
                self.pick("".join(letters), " ".join(letters), f"It can be {self.listing(letters)}")
            )
        for place, letter in enumerate(re.match(r"Spell (\w+)", reply)[1]):
            while self._module.look().letters[place] != letter:
                yield Command("click", f"{ORDINALS[place]} down arrow")
        yield Command("click", "SUBMIT key")

    def _simon(self, look):
        state = self._module.fields()
        first, *rest = state["beepSequence"][: state["solveProgress"] + 1]
        opening = self.pick(f"Four coloured squares, and {first} is flashing", f"Looks like Simon, it blinks {first}")
        later = self.pick(f"Now {' then '.join([first, *rest])}", self.listing([first, *rest]))
        reply = yield from self._tell(later if rest else opening)
        for colour in re.findall("red|blue|green|yellow", reply):
            yield Command("click", f"{colour} pad")

    def _venn(self, look):
        colours = [self.pick(" and ", "/", "-").join(wire.colours) for wire in look]
        if self.pick(True, False):
            lit, star = (
                self.pick(("light off", "light on"), ("not lit", "lit")),
                ("no star", self.pick("star", "has a star")),
            )
            each = (
                f"{colour}, {lit[w.is_led_on]}, {star[w.has_star]}" for colour, w in zip(colours, look, strict=True)
            )
            reply = yield from self._tell(
                f"{len(look)} wires with lights and stars. {self.pick('; ', '. ').join(each)}"
            )
        else:
            reply = yield from self._tell(f"The wires go up and down: {', '.join(colours)}")
            while asked := re.match("Which wires have a (lit|star)", reply):
                numbers = [n for n, w in enumerate(look, 1) if (w.is_led_on if asked[1] == "lit" else w.has_star)]
                reply = yield from self._tell(self.listing(numbers) if numbers else "none of them")
        for wire in re.findall(r"the (\w+ wire)\b", reply):
            yield Command("click", wire)

    def _whosonfirst(self, look):
        display = self.pick(f'says "{look.display}"', f"has the word {look.display}") if look.display else "is empty"
        rows = ". ".join(
            f"{row} row: {', '.join(look.labels[n : n + 2])}" for row, n in (("Top", 0), ("Middle", 2), ("Bottom", 4))
        )
        reply = yield from self._tell(
            f"The screen {display}. {self.pick(rows, 'The buttons are ' + ', '.join(look.labels))}"
        )
        yield Command("click", whos_on_first.KEY_NAMES[look.labels.index(re.search(r'says "(.*)"', reply)[1])])

    def _wiresequence(self, look):
        form = self.pick("{0} is {1} and goes to {2}", "a {1} wire from {0} to {2}", "{1} {0} to {2}")
        wires = [form.format(wire.terminal + 1, wire.color, wire.letter) for wire in look.wires]
        reply = yield from self._tell(self.listing(wires) if wires else "This panel is empty")
        for part in re.findall(r"wire from \d+|down arrow", reply):
            yield Command("click", part)


class NewExpert(Typist):
    def __init__(self, rules, random):
        super().__init__(random)
        self._rules, self._presses, self._colours = rules, [], []

    def play(self):
        heard = yield Command("wait")
        while True:
            while not heard:
                heard = yield Command("wait")
            [message] = heard
            if report := re.search(
                r"number is (\w+)\. Batteries: (\d+)\. Lit indicators: (.*?)\. Port plates: (.*?)\.", message
            ):
                plates = [() if "empty" in plate else plate for plate in report[4].split("; ")]
                self._edges = Edgework(report[1], int(report[2]), tuple(report[3].split(", ")), tuple(plates))
                message = message[report.end() :]
                if self.pick(True, False):
                    [answer] = yield self.typed(self.pick("How many batteries did you say?", "any batteries"))
                    assert answer == f"Batteries: {report[2]}."
            topic = re.search(
                "(?i)plain|strip|button|keypad|maze|memory|morse|password|simon|complicated|who|sequence", message
            )
            heard = yield self.typed(getattr(self, f"_{topic[0].lower()}")(message))

    def _plain(self, message):
        wires = re.findall("red|blue|yellow|white|black", message)
        rule = next(r for r in self._rules.wires.rules_by_count[len(wires)] if r.holds(Facts(self._edges, wires)))
        index = rule.cut.index_in(wires)
        return self.pick(
            f"Cut {rule.cut.phrase()}", f"OK, snip wire number {index + 1}", f"It's the {ORDINALS[index]} one"
        )

    def _button(self, message):
        if "strip" in message:
            moment = self._rules.button.release_when[re.search(r"strip is (\w+)", message)[1]]
            shown = f"release it when you see a {moment.digit} on the timer" if moment.test == "timer_contains" else ""
            return self.pick(f"Let go when {moment.phrase()}", shown or f"Release when {moment.phrase()}")
        action = self._rules.button.action_for(
            *re.search(r"big (\w+) button says (\w+)", message).groups(), self._edges
        )
        if moment := self._rules.button.tap_moment(action):
            return f"Tap it at a moment when {moment.phrase()}"
        if action == "hold":
            return self.pick("Press and hold it", "Hold it down. What colour is the strip?")
        return self.pick("Just press it and let go", "Don't hold it, tap it")

    def _keypad(self, message):
        shown, symbols = re.findall(r"(\S) \(", message), self._rules.keypad.symbols
        column = next(
            c for c in ([symbols[name] for name in c] for c in self._rules.keypad.columns) if set(shown) <= set(c)
        )
        order = [character for character in column if character in shown]
        places = [keypad.KEY_NAMES[shown.index(character)].removesuffix(" key") for character in order]
        names = [re.search(rf"{character} \((.*?)\)", message)[1] for character in order]
        return self.pick(self.listing(places), f"Press the {', then the '.join(names)}")

    def _maze(self, message):
        ring, _, square, goal = ((int(r) - 1, int(c) - 1) for r, c in re.findall(r"row (\d) column (\d)", message))
        route = self._rules.maze.with_marker(ring).route(square, goal)
        runs = [(way, len(list(steps))) for way, steps in groupby(route)]
        return self.pick(
            " ".join(route),
            self.listing(f"{way} {count}" for way, count in runs),
            "Go " + ", then ".join(f"{NUMBERS[count]} {way}" for way, count in runs),
        )

    def _memory(self, message):
        stage, display, *labels = map(int, re.findall(r"\d", message))
        press = self._rules.memory.press(display, labels, self._presses)
        self._presses.append(press)
        manuals = f"Press the key with {self._rules.memory.stages[stage - 1][display].phrase()}"
        return self.pick(manuals, f"the {ORDINALS[press.position - 1]} button", f"Push the one that says {press.label}")

    def _morse(self, message):
        letters = {code: letter for letter, code in self._rules.morse.alphabet.items()} | {"longpause": " "}
        groups = re.search(r"letters: (.*?)\.", message)[1].replace("dot", ".").replace("dash", "-").replace(" ", "")
        heard = "".join(letters[code] for code in groups.split(";"))
        word, *others = (word for word in self._rules.morse.frequency if heard in f"{word} " * 4)
        frequency = self._rules.morse.frequency[word]
        if others:
            return self.pick("Keep going", "I need more letters", "what comes next?")
        return self.pick(f"The word is {word}, so set it to 3.{frequency} and press TX", f"3.{frequency} MHz")

    def _password(self, message):
        wheels = re.findall(r"can be ([A-Z, ]+)\.", message)
        words = [word.upper() for word in self._rules.password.words]
        word, *others = (w for w in words if all(letter in wheel for letter, wheel in zip(w, wheels, strict=False)))
        if others:
            place = ORDINALS[len(wheels)]
            return self.pick(f"What can the {place} letter be?", f"Read me the options in column {len(wheels) + 1}")
        return self.pick(f"The word is {word}", f"Spell {word} and hit submit")

    def _simon(self, message):
        presses = self._rules.simon_presses(self._edges, 0)
        flashes = re.findall("red|blue|green|yellow", message.partition("It flashes")[2])
        table = ", ".join(f"{flash} means {press}" for flash, press in presses.items())
        return self.pick(table, f"Press {self.listing(presses[flash] for flash in flashes)}")

    def _complicated(self, message):
        wires = re.findall(r"\d: ([a-z ]+), LED (\w+), (star|no star)", message)
        due = [self._rules.venn.is_due(c.split(), star == "star", led == "lit", self._edges) for c, led, star in wires]
        numbers = [number for number, is_due in enumerate(due, 1) if is_due]
        return self.pick(
            f"Cut {self.listing(numbers)}",
            f"Cut the {self.listing(ORDINALS[number - 1] for number in numbers)} wires, and leave the rest",
            ", ".join("cut" if is_due else "don't cut" for is_due in due),
        )

    def _who(self, message):
        words = re.findall(r'"(.*?)"', message)
        index = self._rules.whos_on_first.key_to_press(words[0] if len(words) > 6 else "", words[-6:])
        word = words[-6:][index]
        return self.pick(
            f"Press {word}", f'Click the one that says "{word}"', f"hit the {whos_on_first.KEY_NAMES[index]}"
        )

    def _sequence(self, message):
        due = []
        for colour, number, letter in re.findall(r"(\w+) from (\d+) to (\w)", message):
            due += [number] * self._rules.wire_sequence.is_due(colour, letter, self._colours)
            self._colours.append(colour)
        cuts = f"Cut {self.listing(due)}" if due else self.pick("Nothing to cut", "Leave them all")
        return f"{cuts}, then {self.pick('next panel', 'press the down key', 'move on')}"


def commands_of(role, game, seed):
    random = Random(seed)
    return (NewDefuser(game, random) if role == "defuser" else NewExpert(game.bomb.rules, random)).play()


def point_of(part, game):
    return click_point(targets_in(game.handling.scene()).marks()[part])


def seats_with_reference(role, seat, game, *, with_frames):
    """The argument of `play_seats`, with `seat(protocol, sight)` in this role."""
    seats = {}
    for each in ("defuser", "expert"):
        terms = protocol(each)
        sight = ObservationConfig(
            with_view=each != role, with_marks=each != role, with_frames=with_frames and each == role
        )
        seats[each] = (seat(terms, sight) if each == role else reference_seat(terms, game.bomb.rules), terms, sight)
    return seats
