"""Everyday words for the keypad's symbols."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from gptnt_ray.players.reference.words import Message, find


class _Symbol(NamedTuple):
    description: str
    own_names: str
    """What only it is called, as a pattern."""
    shared_names: str = ""
    """What it and other symbols may be called."""
    traits: str = ""
    """Patterns, between spaces, for what tells it from those others."""

    def score(self, words: str) -> int:
        """Say how well a description fits, with 0 if nothing in it names this symbol."""
        named = [bool(names and find(names, words)) for names in (self.own_names, self.shared_names)]
        return any(named) and 1 + 2 * named[0] + sum(bool(find(trait, words)) for trait in self.traits.split())


_BACKWARDS = "backwards?|reversed?|mirrored|flipped|inverted"
_CURLY = "curly|curvy|curved|cursive|fancy|wavy|squiggly|italic|script"
_TAIL = "tail|hook|comma|descender|cedilla"
_LINE = "line|bar|stroke|stick|slash|dash|cross|crossed|crossbar|through"
_CREATURE = "spider|squid|octopus|alien|creature|triangle|hourglass|yus"
_DOT = "dot|dotted|point"
_LETTER_A = r"(?:^|the |an |letter |capital |big |weird |like )a(?= with| and|$)"
_SYMBOLS = {
    "©": _Symbol("copyright sign", r"copy ?right|[(]c[)]|circled c|c in\w* (?:a )?circle|circle \w+ (?:a )?c"),
    "★": _Symbol("filled star", "", "star", "filled|solid|black|full|dark"),
    "☆": _Symbol("hollow star", "", "star", "hollow|empty|white|outlined?|open|unfilled|clear|not not"),
    "ټ": _Symbol("smiley face", r"smil\w+|face|arabic|boat|bowl|teh"),
    "Җ": _Symbol("two Ks back to back", "zhe?|ks|(?:double|2|mirrored) k|k is", "x|asterisk|snowflake|bug|spider",
                 f"{_LINE}|i vertical|middle {_TAIL}"),
    "Ω": _Symbol("omega", "omega|horse ?shoe|ohms?|headphones", "arch|upside down u"),
    "Ѭ": _Symbol("H joined to a spider", "kitty|cat", f"{_CREATURE}|h|i ?x",
                 f"h|i|ix|bar|line|left joined|attached|connected|next|beside legs|{_CREATURE}"),
    "Ѽ": _Symbol("round W with a mark on top", "w|pumpkin|butt|bum|apple|peach|nose", "omega",
                 "omega comma|apostrophe|accent|mark|hat|eyebrow|squiggle|above|over round|small|lowercase"),
    "ϗ": _Symbol("curly H with a tail", "kai|kappa", "h|n|x|k", f"{_CURLY} h {_TAIL}"),
    "ϫ": _Symbol("X standing on a line", "", "x|hourglass",
                 "base|bottom|under|underneath|underlined?|standing|closed|feet|bold|thick|hourglass"),
    "Ϭ": _Symbol("six with a flat top", "6", "sigma|delta|b"),
    "Ϟ": _Symbol("lightning bolt", "lightning|bolt|zig ?zag", "n|z|s|koppa",
                 "slanted|tilted|sideways|stretched|jagged|squiggly|curvy|rotated"),
    "Ѧ": _Symbol("A with a middle leg", "tripod|^at$", f"{_LETTER_A}|pyramid|tent|tower|triangle|yus", "legs? t"),
    "ӕ": _Symbol("a joined to e", "ae|æ|ash|a (?:and|joined to|next to)(?: an)? e|^a e"),
    "Ԇ": _Symbol("unfinished 3 with a tail", "", "3|r|hook",
                 f"unfinished|melted|melting|broken|half|incomplete|cut|missing|r {_TAIL}"),
    "Ӭ": _Symbol("backwards E with two dots", "euro|э", "e|3", f"{_BACKWARDS} dots|umlaut|diaeresis e"),
    "҈": _Symbol("ring of little arcs", "(?:circle|ring) (?:made )?of|(?:dotted|dashed|broken) (?:circle|ring)",
                 "sun|flower|arcs|arches|bumps|loading|spinner"),
    "Ҋ": _Symbol("backwards N with a hat", "й", "n", f"{_BACKWARDS}|russian hat|accent|breve|curve|u|top {_TAIL}"),
    "ѯ": _Symbol("3 with horns and a tail", "ksi|xi|snake|dragon|worm|caterpillar", "3|alien",
                 f"horns|antenna[es]?|antlers|ears|v|crown {_TAIL}|squiggle"),
    "¿": _Symbol("upside-down question mark", "question(?: ?mark)?"),
    "¶": _Symbol("paragraph mark", "paragraph|pilcrow", "p", _BACKWARDS),
    "Ͼ": _Symbol("C with a dot", "", "c", f"{_DOT} ^(?!.*(?:{_BACKWARDS}|left)).*"),
    "Ͽ": _Symbol("backwards C with a dot", "", "c", f"{_DOT} {_BACKWARDS}|left"),
    "Ψ": _Symbol("trident", r"psi|trident|(?:pitch ?)?fork|candle\w*|candelabra|menorah|cactus", "u|y", _LINE),
    "Ѫ": _Symbol("triangle on three legs", "", _CREATURE, f"legs|{_CREATURE}"),
    "Ҩ": _Symbol("curly Q with a loop", r"loop\w*|swirl\w*|spiral|co|cq|pretzel", "q|o|curl", _CURLY),
    "҂": _Symbol("slanted hash sign", "hash ?(?:tag)?|pound|sharp|not equals?|unequal|puzzle|jigsaw|tracks?|≠",
                 "railroad|railway|stitch(?:es)?|cross|dagger", "double"),
    "Ϙ": _Symbol("balloon on a stick", "balloon|lollipop|lolly|racket|racquet|mirror|magnifying|paddle|qoppa",
                 "q|o|0|circle|oval", f"{_LINE}|{_TAIL}|handle|stem"),
    "ζ": _Symbol("curly Z", "zeta", "z|c|squiggle|7", f"{_CURLY} {_TAIL}"),
    "ƛ": _Symbol("lambda with a bar", "lam[bd]+a|half life|(?:upside down|inverted) y", "", _LINE),
    "Ѣ": _Symbol("b with a cross on top", "bt|tb|yat", "b", f"{_LINE}|t"),
}  # fmt: skip
CHARACTERS = tuple(_SYMBOLS)


def described(character: str) -> str:
    """Give a symbol with its everyday description."""
    return f"{character} ({_SYMBOLS[character].description if character in _SYMBOLS else 'as printed'})"


def symbols_like(text: str, characters: Iterable[str]) -> dict[str, int]:
    """Return the symbols that a description may mean, each with a score for how well it fits."""
    characters = list(characters)
    # A user's rules may have plain letters as symbols, which count only in the form of `described`.
    if shown := [each for each in characters if (f"{each} (" if each.isascii() else each) in text]:
        return dict.fromkeys(shown, 1)
    words = re.sub(r"(?<!\w)\?", "question", Message(text).words.replace("#", " hash ")).strip(" .")
    words = re.sub(r"\b\d (?=dots|legs|lines|prongs|eyes|horns|point)", "", words)
    scores = {character: _SYMBOLS[character].score(words) for character in characters if character in _SYMBOLS}
    return {character: score for character, score in scores.items() if score}


def likeliest(scores: dict[str, int]) -> list[str]:
    """Return the symbols with the best score."""
    return [character for character, score in scores.items() if score == max(scores.values())]
