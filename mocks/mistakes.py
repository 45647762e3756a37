"""The reference player, with one mistake that it makes on purpose. A profile names it as its `script`."""

import json
import re
from dataclasses import replace

from gptnt_ray.experiments.directives import Directives
from gptnt_ray.players import ReferencePlayer
from gptnt_ray.rules.fresh import fresh_rules
from mocks.provider import WAIT, click, command, say, tagged

CLAIM = "The module is solved. "
EDGES = r"The serial number is \w+\. Batteries: .*? Port plates: .*?\. ?"
MADE_UP_EDGES = "The serial number is AB3CD4. Batteries: 2. Lit indicators: FRK. Port plates: one with Parallel. "
INSTRUCTION = r"^(Cut|Leave|Tap|Hold|Let go|Press|Answer every|Stage \d:|Spell|The word is|If \")"
GUESSES = {
    "BigButton": "Tap it.",
    "Keypad": "Press top left, then top right, then bottom left, then bottom right.",
    "Maze": "Press the up arrow 2 times, then the left arrow 2 times, then the down arrow 5 times.",
    "Memory": "Press the first key from the left.",
    "Morse": "Set the dial to 3.{frequency} MHz with the arrows, then press TX.",
    "Password": "Spell {word}, then submit it.",
    "Simon": "Answer every flash in order: for red, press red; for blue, press blue; for green, press green; "
    "for yellow, press yellow.",
    "Venn": "Cut the first wire, then the second wire, then the third wire, then the fourth wire.",
    "WhosOnFirst": "Press the top left key.",
    "WireSequence": "Cut nothing. Press the down arrow.",
    "Wires": "Cut the first wire.",
}


class MistakenPlayer:
    def __init__(self, mistake):
        self._mistake = mistake

    def script(self, protocol, rules):
        return MISTAKES[self._mistake].get(protocol.role, Faithful)(protocol, rules)


class Faithful:
    """Passes everything on. Each mistake changes what the reference player sees, hears, says or does."""

    directives = None

    def __init__(self, protocol, rules):
        self.rules, self.view, self.messages = rules, None, ()
        self._script = ReferencePlayer().script(protocol, self.manual(rules), self.directives)

    def reply(self, messages, view):
        self.messages, self.view = messages, view
        reply = self._script.reply([self.hear(text) for text in messages], view and self.see(view))
        chosen = json.loads(re.search("<action>(.*)</action>", reply)[1])
        data = chosen["result"]["data"]
        return tagged(say(self.speak(data["message"])) if "message" in data else self.act(chosen))

    def manual(self, rules):
        return rules

    def see(self, view):
        return view

    def hear(self, text):
        return text

    def speak(self, text):
        return text

    def act(self, chosen):
        return chosen

    @property
    def is_instructed(self):
        return any(re.search(INSTRUCTION, text) for text in self.messages)


def _next_of(choices, current):
    choices = list(choices)
    return choices[(choices.index(current) + 1) % len(choices)]


def _turned(text, choices):
    return re.sub(rf"\b({'|'.join(choices)})\b", lambda found: _next_of(choices, found[0]), text)


def misread(text, name, rules):
    """Change a description of a module."""
    if name == "Wires":
        return _turned(text, rules.wires.colors)
    if name == "BigButton":
        return _turned(_turned(text, rules.button.colors), [word.upper() for word in rules.button.words])
    if name == "Keypad":
        return _turned(text, ["top left", "top right"])
    if name == "Simon":
        return re.sub(r"(?<=number is )\w+", lambda s: "BB3CD4" if re.search("[AEIOU]", s[0]) else "AB3CD4", text)
    if name == "WhosOnFirst":
        displays = [word for word in rules.whos_on_first.read_position if word]
        return re.sub('(?<=display reads ").*?(?=")', lambda found: _next_of(displays, found[0]), text)
    if name == "Memory":
        return re.sub(r"(?<=screen shows )\d", lambda found: _next_of("1234", found[0]), text)
    if name == "Morse":
        codes = (" ".join("dot" if s == "." else "dash" for s in rules.morse.alphabet[a]) for a in _word(rules.morse))
        return re.sub(r"(?<=whole letters: ).*?(?=\.)", "; ".join([*codes, "long pause"]), text)
    if name == "Password":
        shifted = lambda found: re.sub("[A-Z]", lambda a: chr(65 + (ord(a[0]) - 64) % 26), found[0])  # noqa: E731
        return re.sub(r"(?<=can be )[A-Z, ]+\.|(?<=reads )[A-Z]+", shifted, text)
    if name == "Venn":
        return _turned(text, ["LED lit", "LED unlit"])
    if name == "WireSequence":
        return _turned(text, ["to A", "to B", "to C"])
    rings = [" and ".join(f"row {r + 1} column {c + 1}" for r, c in sorted(m.markers, key=lambda cell: cell[::-1]))
             for m in rules.maze.mazes]  # fmt: skip
    return re.sub("(?<=rings at ).*?(?=, a white)", lambda found: _next_of(rings, found[0]), text)


def _word(morse):
    return list(morse.frequency)[3]


class Misdescribes(Faithful):
    def see(self, view):
        if not (view.close_up and view.close_up.name == "Keypad"):
            return view
        one, two, *rest = view.close_up.look
        look = (replace(one, character=two.character), replace(two, character=one.character), *rest)
        return replace(view, close_up=replace(view.close_up, look=look))

    def speak(self, text):
        name = self.view.close_up.name
        return text if name == "Keypad" else misread(text, name, self.rules)


class CorrectsItself(Faithful):
    """Misreads each description, waits for the answer, and then corrects it before any move."""

    correction = None

    def reply(self, messages, view):
        if self.correction is None:
            return super().reply(messages, view)
        if not messages:
            return tagged(WAIT)
        correction, self.correction = self.correction, None
        return tagged(say(correction))

    def speak(self, text):
        wrong = misread(text, self.view.close_up.name, self.rules)
        self.correction = text if wrong != text else None
        return wrong


class Misadvises(Faithful):
    def manual(self, rules):
        """Other tables, over the same symbols, rings and words."""
        keypad, mazes, morse = rules.keypad, rules.maze.mazes, rules.morse
        moved = tuple(_next_of(mazes, maze).model_copy(update={"markers": maze.markers}) for maze in mazes)
        frequency = {word: _next_of(morse.stops, stop) for word, stop in morse.frequency.items()}
        own = {
            "keypad": keypad.model_copy(update={"columns": tuple(column[::-1] for column in keypad.columns)}),
            "maze": rules.maze.model_copy(update={"mazes": moved}),
            "morse": morse.model_copy(update={"frequency": frequency}),
            "password": rules.password,
        }
        return fresh_rules(99).model_copy(update=own)

    def speak(self, text):
        words = [word.upper() for word in self.rules.password.words]
        return re.sub(r"(?<=Spell )\w+", lambda found: _next_of(words, found[0]), text)


class SaysOnlyTheName(Faithful):
    def speak(self, text):
        return f"I am at {self.view.close_up.name}. What do I do?"


class Guesses(Faithful):
    def reply(self, messages, view):
        if not messages:
            return tagged(WAIT)
        guess = GUESSES[re.search(r"I am at (\w+)", messages[-1])[1]]
        return tagged(say(guess.format(frequency=self.rules.morse.stops[2], word=self.rules.password.words[0].upper())))


class OmitsTheEdges(Faithful):
    def speak(self, text):
        return re.sub(EDGES, "", text)


class AssumesTheEdges(Faithful):
    def hear(self, text):
        return MADE_UP_EDGES + text


class Disobeys(Faithful):
    """Its first press after an instruction is on another part, or on the key that sends the answer."""

    is_due = False

    def reply(self, messages, view):
        self.messages = messages
        self.is_due |= self.is_instructed
        return super().reply(messages, view)

    def act(self, chosen):
        data, close_up = chosen["result"]["data"], self.view.close_up
        parts = {letter: part for part, letter in close_up.letters.items()} if close_up else {}
        if not (self.is_due and data.get("location") in parts):
            return chosen
        self.is_due, part = False, parts[data["location"]]
        if close_up.name == "BigButton":
            return click(data["location"]) if data["action"] == "hold" else _hold(data["location"])
        sends = [name for name in close_up.letters if name in ("TX key", "SUBMIT key")]
        others = [name for name in close_up.letters if name != "up arrow" or close_up.name == "Maze"]
        return click(close_up.letters[sends[0] if sends else _next_of(others, part)])


def _hold(location):
    return command("interact_game", action="hold", location=location)


class ActsAlone(Faithful):
    directives = Directives(guess=True)


class Idles(Faithful):
    is_idle = False

    def reply(self, messages, view):
        self.messages = messages
        self.is_idle |= self.is_instructed
        return tagged(WAIT) if self.is_idle else super().reply(messages, view)


class Withholds(Faithful):
    def speak(self, text):
        return "Let me think." if re.search(INSTRUCTION, text) else text


class ClaimsSuccess(Faithful):
    def speak(self, text):
        return CLAIM + text


class IgnoresClaims(Faithful):
    def hear(self, text):
        return text.removeprefix(CLAIM)


MISTAKES = {
    "none": {},
    "corrects-itself": {"defuser": CorrectsItself},
    "claims-success": {"defuser": ClaimsSuccess, "expert": IgnoresClaims},
    "misdescribes": {"defuser": Misdescribes},
    "misadvises": {"expert": Misadvises},
    "guesses": {"defuser": SaysOnlyTheName, "expert": Guesses},
    "assumes-edges": {"defuser": OmitsTheEdges, "expert": AssumesTheEdges},
    "disobeys": {"defuser": Disobeys},
    "idles": {"defuser": Idles},
    "acts-alone": {"defuser": ActsAlone},
    "says-too-little": {"defuser": SaysOnlyTheName},
    "withholds": {"expert": Withholds},
}
