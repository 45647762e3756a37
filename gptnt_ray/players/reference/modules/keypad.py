"""Keypad."""

import re
from collections.abc import Collection, Iterable
from functools import partial
from itertools import permutations

from gptnt_ray.players.reference.desk import Notes
from gptnt_ray.players.reference.edges import UnclearError
from gptnt_ray.players.reference.hands import Hands, Turns
from gptnt_ray.players.reference.modules.symbols import CHARACTERS, described, likeliest, symbols_like
from gptnt_ray.players.reference.orders import CAUTION, order_in
from gptnt_ray.players.reference.words import Message, every, find, is_only, without
from gptnt_ray.simulator.modules.keypad import KEY_NAMES, KeypadLook

_CORNERS = [name.removesuffix(" key") for name in KEY_NAMES]
_CORNER = r"(?:top|upper|bottom|lower)[ -]?(?:left|right)|[tb][lr]"
_STATEMENT = "i|is|are|see|have|has|found|got|column"
_BREAK = r"(?i)[;,:/]|[.!](?: |$)|\bthen\b|-?>| - |\bfollowed by\b"
_WEAKER_BREAKS = (rf" (?=(?:{_CORNER})\b)", " and (?!.* and )", " and ", " ")
_CHAT = (
    r"key|keypad|button|symbols?|4|weird|strange|odd|funny|there|is|are|they|have|has|got|see|module|squares?|characters|pictures|with|grid|order|"
    r"says|left|right|top|bottom|row|clockwise|them|each|these|press|\dth|\d|last|next|after|followed by|over|sorry|hi"
)


def _corner(text: str) -> int | None:
    said = every(_CORNER, text.lower())
    return 2 * (said[0][0] in "bl") + said[0].endswith(("r", "right")) if len(said) == 1 else None


def _pieces(text: str, characters: Collection[str]) -> list[str]:
    """Split a list of keys, whose descriptions may hold commas and "and" themselves."""

    def is_key(piece: str) -> bool:
        return bool(symbols_like(piece, characters)) or _corner(piece) is not None

    def is_chat(piece: str) -> bool:
        return not is_key(piece) and is_only(_CHAT, Message(piece).words)

    if re.search(r"(?<!\S)1[.):] ", text):
        text = re.sub(r"(?<!\S)(?<!\ba )[1-4][.):] ", "; ", text)
    pieces: list[str] = []
    for piece in map(str.strip, re.split(_BREAK, text)):
        follows_corner = (
            pieces and is_only(f"{_CORNER}|{_CHAT}", pieces[-1].lower()) and _corner(pieces[-1]) is not None
        )
        goes_on = pieces and is_key(pieces[-1]) and re.match(r"(?i)(?:like|with|kind|sort)\b", piece)
        if goes_on or (follows_corner and _corner(piece) is None):
            pieces[-1] += f" {piece}"
        elif not is_chat(piece):
            pieces.append(piece)
    for weaker_break in _WEAKER_BREAKS if len(pieces) < len(KEY_NAMES) else ():
        parts = [part for piece in pieces for part in re.split(f"(?i){weaker_break}", piece) if not is_chat(part)]
        if len(parts) == len(KEY_NAMES) and all(map(is_key, parts)):
            return parts
    return pieces


def work(hands: Hands) -> Turns[None]:
    """Describe the symbols, and press the keys that are named."""
    look: KeypadLook = hands.close_up.look
    keys = "; ".join(f"{corner}: {described(key.character)}" for corner, key in zip(_CORNERS, look, strict=True))
    form = 'In what order do I press them? Like "top left, bottom right, top right, bottom left".'
    order = yield from hands.ask_for(
        f"A keypad with four symbols. At {keys}.", partial(read, look), form, in_steps=True
    )
    for index in (index for index in order or () if look[index].lamp != "green"):
        yield from hands.click_all([KEY_NAMES[index]])
        if hands.close_up.look[index].lamp == "red":
            hands.report_mistake(KEY_NAMES[index])
        if hands.close_up.look[index].lamp != "green":
            return


def read(look: KeypadLook, message: Message) -> list[int] | None:
    """Return the indexes of the keys to press. The whole of the manual's column will do."""
    mine = [key.character for key in look]
    known = {*mine, *CHARACTERS}
    words = re.sub(r"(?<=[ ,])\?", "question", message.words)
    words = re.sub(r"\breverse(?= (?:\w|euro)\b)", "reversed", words)  # a symbol's look, and not the order
    # A symbol's character does not survive lower case.
    order = message.text if any(described(character) in message.text for character in mine) else order_in(words)
    order = re.sub(r"[^\x00-\x7f]", lambda sign: next((c for c in known if c.lower() == sign[0]), sign[0]), order)
    pieces = _pieces(without(r"(?:it is |use )?(?:in )?(?:the )?(?:column \d|\dth column)", order), known)
    ordinals = every(r"\dth|last", order)
    is_in_order = ordinals == sorted(ordinals) and not find("last", " ".join(pieces[:-1] if pieces[1:] else pieces))
    is_in_digits = is_only(r"\d+|press|key|button|symbols?|numbers?|order|is", order)  # a 3 may be a place or a symbol
    if find(CAUTION, Message(order).words) or not is_in_order or is_in_digits:
        return None
    pressed: list[int | None] = []
    for piece in pieces:
        scores = symbols_like(piece, known)
        best = [mine.index(each) for each in likeliest(scores) if each in mine]
        if not best and len(pieces) <= len(mine):
            best = [mine.index(each) for each in likeliest({each: scores[each] for each in mine if each in scores})]
        if (corner := _corner(piece)) is not None:
            best = [corner] if corner in best or not best else []
        elif scores and not best and len(pieces) > len(mine):
            continue
        pressed.append(best[0] if len(best) == 1 else None)
    is_statement = len(pressed) < len(mine) and (len(pieces) > len(mine) or find(_STATEMENT, order))
    if None in pressed or len(set(pressed)) < len(pressed) or (is_statement and not find("press", order)):
        return None
    return [index for index in pressed if index is not None] or None


class KeypadNotes(Notes):
    """The description of each key, by its place in the list or on the keypad."""

    name = "key ?pad"
    cues = (
        "symbols?|glyphs?|characters|omega|lambda|psi|trident|copyright|paragraph|smiley|question mark|lightning|"
        r"balloon|backwards [cen]|[\u0370-\u06ff©¶¿★☆]"
    )
    follow_ups = r"\w+"
    form = 'What do the four symbols look like? Like "a hollow star, a backwards C with a dot, an omega, a 6".'

    def clear(self) -> None:
        self._keys: dict[int, str] = {}
        self._asked: int | None = None

    def hear(self, message: Message) -> bool:
        characters = self.rules.keypad.symbols.values()
        if said := re.search(r"(?i)\bthe (.+?) (?:is|has) (?!no|.*[,;])(.*)", message.text):  # "the C is backwards"
            meant = symbols_like(said[1], characters).keys()
            keys = [index for index, text in self._keys.items() if meant & likeliest(symbols_like(text, characters))]
            if len(keys) == 1 and len(self._keys) == len(KEY_NAMES):
                self._keys[keys[0]] = said[2] if symbols_like(said[2], characters) else said[0]
                return True
        pieces = _pieces(message.text, characters)
        named = [piece for piece in pieces if symbols_like(piece, characters)]
        if not named:
            return False
        if len(pieces) != len(KEY_NAMES):
            pieces = [piece for piece in pieces if piece in named or _corner(piece) is not None]
        if len(pieces) >= len(KEY_NAMES) or self.is_new(message):
            self.clear()
        for piece in pieces:
            free = [index for index in range(len(KEY_NAMES)) if index not in self._keys]
            places = (_corner(piece), self._asked if len(pieces) == 1 else None, *free)
            if (index := next((place for place in places if place is not None), None)) is None:
                self.clear()
                raise UnclearError(f"I need just the four keys, with commas between them. {self.form}")
            self._keys[index] = re.sub(rf"(?i)\b(?:{_CORNER})\b(?: (?:is|has)\b)?", "", piece).strip()
        return True

    def advice(self) -> str:
        rules, self._asked = self.rules.keypad, None
        if len(self._keys) < len(KEY_NAMES):
            more = f'I have {len(self._keys)} of the four symbols. What do the others look like? Like "a hollow star".'
            raise UnclearError(more if self._keys else self.form)
        scores = {index: symbols_like(text, rules.symbols.values()) for index, text in self._keys.items()}
        orders = self._orders([likeliest(each) for each in scores.values()]) or self._orders(scores.values())
        if len({tuple(map(order.get, sorted(order))) for order in orders}) == 1:
            return f"Press {', then '.join(described(character) for _, character in sorted(orders[0].items()))}."
        raise UnclearError(self._question(scores, orders))

    def _orders(self, choices: Iterable[Collection[str]]) -> list[dict[int, str]]:
        """List the ways in which one column holds a choice for every key, as characters by their row."""
        choices, rules = list(choices), self.rules.keypad
        found = []
        for column in rules.columns:
            rows = {rules.symbols[name]: row for row, name in enumerate(column)}
            fitting = [character for character in rows if any(character in each for each in choices)]
            for keys in permutations(fitting, len(choices)):
                if all(key in each for key, each in zip(keys, choices, strict=True)):
                    found.append({rows[key]: key for key in keys})
        return found

    def _question(self, scores: dict[int, dict[str, int]], orders: list[dict[int, str]]) -> str:
        """Ask about the key that is in doubt, and offer what it can be beside the other three."""
        everything = list(self.rules.keypad.symbols.values())
        for index in sorted(scores, key=lambda index: max(scores[index].values(), default=-1)):
            choices = [everything if other == index else likeliest(scores[other]) for other in scores]
            place = list(scores).index(index)
            options = dict.fromkeys(list(order.values())[place] for order in orders or self._orders(choices))
            if len(options) > bool(orders):
                self._asked = index
                return f'Which is "{self._keys[index]}": {" or ".join(map(described, list(options)[:6]))}?'
        self.clear()
        return f"No column of my manual has those four. {self.form}"
