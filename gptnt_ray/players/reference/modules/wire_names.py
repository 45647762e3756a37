"""The ways of saying which wires to cut, on the three modules that have wires."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from gptnt_ray.players.reference.orders import order_in, scan
from gptnt_ray.players.reference.words import COLOUR, every, find, is_only, without

_FAR_END = r"from (?:the )?(?:bottom|right|last|end)(?: up)?|bottom (?:up|to top)|right to left"
_NEAR_END = r"from (?:the )?(?:top|left)(?: down)?|top to bottom|left to right|(?<=th )down|(?<=wire )down"
_NAME = rf"(?P<place>\d+th|top|bottom|last|middle|left|right)(?: (?P<among>{COLOUR}))?|\d\d?|{COLOUR}|to [abc]|[bc]"
_FILLER = r"cut|wires?|number|counting|count|position|striped|going|goes|leading|connected|both|(?:stage|panel) \d"
_LEAVE = "do not cut|no cut|leave|skip|keep|no"


class NamedWire(NamedTuple):
    """What a wire can be called by."""

    number: int
    colours: Sequence[str]
    letter: str = ""


def wire_named(order: str, wires: Sequence[NamedWire]) -> int | None:
    """Return the index of the one wire that fits all that is said of it."""
    if find(rf"\d (?:(?:{COLOUR}) )?wires", order):
        return None  # a count
    is_reversed = find(_FAR_END, order)
    names = scan(_NAME, without(f"{_FAR_END}|{_NEAR_END}", order), _FILLER)
    fitting = set(range(len(wires))) if names else set()
    for name in names:
        among = [n for n, wire in enumerate(wires) if name["among"] in (None, *wire.colours)]
        among = among[::-1] if is_reversed else among
        if name["place"]:
            fitting &= set(_at(name["place"], among))
        elif is_reversed and name[0].isdigit():
            fitting &= set(_at(f"{name[0]}th", among))
        else:
            word = name[0].removeprefix("to ")
            fitting &= {n for n in among if word in (str(wires[n].number), *wires[n].colours, wires[n].letter.lower())}
    return fitting.pop() if len(fitting) == 1 else None


def _at(place: str, indexes: list[int]) -> list[int]:
    if place == "middle":
        return [indexes[len(indexes) // 2]] if len(indexes) % 2 else []
    if place in ("top", "left"):
        return sorted(indexes)[:1]
    if place in ("bottom", "right", "last"):
        return sorted(indexes)[-1:]
    return [index for number, index in enumerate(indexes, 1) if f"{number}th" == place]


def wires_to_cut(words: str, wires: Sequence[NamedWire]) -> list[int] | None:
    """Return the indexes of the wires that an instruction says to cut, or None if it is not clear."""
    verdicts = every(f"{_LEAVE}|cut|yes", words)
    if len(verdicts) == len(wires) and is_only(f"{_LEAVE}|cut|{_NEAR_END}", words) and find("cut|no", words):
        return [index for index, verdict in enumerate(verdicts) if verdict in ("cut", "yes")]
    last = rf"((?:the )?(?:wire )?(?:\d+(?:th)?|last|{COLOUR})(?: wire)?)[ :,=-]+(?:is )?({_LEAVE}|cut|yes)\b(?: it)?"
    if re.match(last, words):  # as in "1 cut, 2 leave"
        words = re.sub(last, lambda said: f". {'cut' if said[2] in ('cut', 'yes') else 'leave'} {said[1]}.", words)
    nothing = r"(?:cut |do )?(?:nothing|none|neither|no wires?)(?: to cut)?|no cuts?"
    order = order_in(re.sub(r"\bkeep\b", "leave", words))
    if not re.search(r"\w", order) or find(nothing, order):
        only_leaves = rf"{nothing}|(?:leave|skip|keep|do not cut)(?:(?!cut|if|unless)[^.;?])*|here|them|these|there is"
        return [] if is_only(f"{only_leaves}|{_FILLER}", words) and find(f"{nothing}|{_LEAVE}", words) else None
    if everything := find(r"(?:all|every|everything|both)(?: of)?(?: the| them)?(?: \d(?! and))?(?: wires?)?", order):
        kept, exception, rest = re.sub(r"\b(?:but|except|apart from)\b", "|", order).partition("|")
        if is_only(f"{re.escape(everything[0])}|them|{_FILLER}", kept):
            if order != order_in(words.replace(" not ", " ")) or find("leave|skip|keep", words):
                return None  # a prohibition would be an exception, and has been dropped
            spared = _each_named(rest, wires) if exception else []
            return None if spared is None else [index for index in range(len(wires)) if index not in spared]
    return _each_named(order, wires)


def _each_named(order: str, wires: Sequence[NamedWire]) -> list[int] | None:
    end = " from the right" if find(_FAR_END, order) else ""
    order = re.sub(rf"\b({COLOUR}) and (?=(?:{COLOUR})\b)", r"\1 " if not wires[0].letter else r"\1, ", order)
    pieces = re.split(r"[,;.!]|\b(?:and|then)\b|(?<=\d) (?=\d)|(?<=\dth) (?=\d)", without(_FAR_END, order))
    pieces = [piece for piece in pieces if not is_only(f"{_FILLER}|{_NEAR_END}|over|that is", piece)]
    indexes = [wire_named(piece + end, wires) for piece in pieces]
    return None if None in indexes or not indexes else list(dict.fromkeys(n for n in indexes if n is not None))
