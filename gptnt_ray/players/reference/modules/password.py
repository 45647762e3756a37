"""Password."""

import re
from functools import partial
from typing import NamedTuple

from gptnt_ray.players.reference.desk import Notes
from gptnt_ray.players.reference.edges import UnclearError
from gptnt_ray.players.reference.hands import Hands, Turns
from gptnt_ray.players.reference.orders import CAUTION, is_question, order_in, scan
from gptnt_ray.players.reference.words import Message, every, find, find_all, is_only, listed, without
from gptnt_ray.rules.tables import ORDINALS
from gptnt_ray.simulator.modules.password import SUBMIT, WHEEL_SIZE, turn_name

_PLACES = ORDINALS[:5]
_WHEEL = "letters?|column|slots?|positions?|places?|wheels?|spots?|dials?"
_BEFORE_WORD = "spells?|word|password|try|enter|type|to|it's|its|is|be|make|make it|say|in|submit|with"
_AFTER_WORD = r"[\"']?(?: *[.,!?]| and| then| please|$)"
_TALK = "hello|sorry|ready|cycle|enter|wheel|check|which|first|third|fifth|three|right|there|other|again|great"


class Spelling(NamedTuple):
    """An instruction: places to cycle, a word to spell and submit, or parts to click."""

    places: tuple[int, ...] = ()
    word: str = ""
    parts: tuple[str, ...] = ()


def work(hands: Hands) -> Turns[None]:
    """Cycle the letters that are asked for, and spell the word that is given."""
    wheels: dict[int, list[str]] = {}
    while True:
        known = "".join(f" The {_PLACES[n]} can be {listed(letters)}." for n, letters in wheels.items())
        description = f"A password of five letters reads {_showing(hands)}."
        description += known or " Each can be one of six. Which shall I cycle?"
        form = 'Which letter do I cycle, or which word do I spell? Like "cycle the first letter" or "spell HOUSE".'
        order = yield from hands.ask_for(description, partial(read, wheels), form)
        if order is None:
            return
        for place in (place for place in order.places if place not in wheels):
            wheels[place] = [_showing(hands)[place]]
            while len(wheels[place]) < WHEEL_SIZE:
                yield from hands.click(turn_name(place, "down"))
                wheels[place].append(_showing(hands)[place])
        for place, letter in enumerate(order.word):
            yield from _turn_to(letter, place, wheels, hands)
            if _showing(hands)[place] != letter:
                hands.news = f"I cannot spell {order.word}."
                break
        else:
            yield from hands.click_all([SUBMIT] if order.word else order.parts)


def _showing(hands: Hands) -> str:
    return str(hands.close_up.look.letters)


def _turn_to(letter: str, place: int, wheels: dict[int, list[str]], hands: Hands) -> Turns[None]:
    """Turn a wheel to a letter, by the shorter way if it is known. One that lacks the letter is known afterwards."""
    wheel, seen = wheels.get(place, []), []
    while (showing := _showing(hands)[place]) != letter:
        seen.append(showing)
        if len(seen) == WHEEL_SIZE or (wheel and letter not in wheel):
            wheels[place] = wheel or seen
            return
        downward = (wheel.index(letter) - wheel.index(showing)) % WHEEL_SIZE if wheel else 0
        yield from hands.click(turn_name(place, "up" if downward > WHEEL_SIZE / 2 else "down"))


def read(wheels: dict[int, list[str]], message: Message) -> Spelling | None:
    """Read an instruction, given the letters of the places that have been cycled."""
    words, order = message.words, order_in(message.words)
    if presses := scan(r"([1-5])th (up|down) arrow|submit", order, "press|key|button"):
        return Spelling(parts=tuple(f"{_PLACES[int(p[1]) - 1]} {p[2]} arrow" if p[1] else SUBMIT for p in presses))
    if (word := _word_in(message, wheels)) and not find(CAUTION, without("never|after", words)):
        return Spelling(word=word)
    if find("not|never", words):
        return None
    words = without(r"(?:all )?6(?: letters)?|5 (?:times|letters)|1 by 1", words)
    if leading := find("1th ([2-5])", words):
        return Spelling(tuple(range(int(leading[1]))))
    places = [4 if n == "last" else int(n[0]) - 1 for n in every(r"[1-5](?:th)?|last", words)]
    if not places and find("next|another", words):
        places = [place for place in range(len(_PLACES)) if place not in wheels][:1]
    elif not places and find(rf"(?:all|every|each)(?: the| of the| 5)? (?:{_WHEEL})|cycle (?:them )?all", words):
        places = list(range(len(_PLACES)))
    return Spelling(tuple(places)) if places else None


def _word_in(message: Message, wheels: dict[int, list[str]]) -> str:
    """Find the word to spell. Many of the words are also ordinary talk, so it must be marked out in some way."""
    text = re.sub(r"\b[a-z](?:[ ,-]+[a-z]\b){4}", lambda run: re.sub(r"\W", "", run[0]), message.lower)
    marked = re.findall(rf"\b(?:{_BEFORE_WORD})[ :]+[\"']?([a-z]{{5}}){_AFTER_WORD}", text)
    marked += [] if message.text.isupper() else [word.lower() for word in every("[A-Z]{5}", message.text)]
    marked += re.findall(r"[\"']([a-z]{5})[\"']", text)
    if not marked and (bare := find("[a-z]{5}", text)) and is_only(f"{bare[0]}|submit|press|hit", text):
        fits = wheels and all(bare[0].upper()[place] in letters for place, letters in wheels.items())
        marked = [bare[0]] if fits or not find(_TALK, bare[0]) else []
    is_asked = is_question(message.words) and not find("spell|try|make|enter", message.words)
    return marked[0].upper() if len(set(marked)) == 1 and not is_asked else ""


class PasswordNotes(Notes):
    """The letters that each place can show."""

    name = "password"
    cues = r"submit|5 (?:[a-z]+ )?letters?|letters? (?:[a-z]+ ){0,3}arrows|(?:[a-z][ ,]+){5}[a-z]"
    follow_ups = rf"{_WHEEL}|\d(?:th)?"
    form = 'Cycle the first letter with its arrow, and tell me all six letters, like "first: A, F, K, P, T, W".'

    def clear(self) -> None:
        self._wheels: dict[int, set[str]] = {}
        self._asked = 0

    def hear(self, message: Message) -> bool:
        place = r"(?P<place>[1-5])(?:th)?(?! letters| times)|(?P<last>last)"
        spaced = r"(?P<spaced>[a-z](?:(?:[ ,/]+|,? (?:and|or|then) )[a-z]){2,})"
        capitals = "".join(f"|{word.lower()}" for word in every("[A-Z]{6}", message.text) if not message.text.isupper())
        before = "|".join(f"(?<={each})" for each in (":", ": ", ", ", "is ", "are ", "be ", "has ", r"\d ", "th "))
        joined = f"(?P<joined>(?:^|{before})[a-z]{{6}}{capitals})"
        words = without(f"submit|{_WHEEL}|arrows|cycles|thanks|change", message.words.replace("5 letters", ""))
        told: dict[int, set[str]] = {}
        at = self._asked
        for token in find_all(f"{place}|{spaced}|{joined}", words):
            if token["place"] or token["last"]:
                at = int(token["place"] or 5) - 1
            elif at < len(_PLACES):
                letters = set(token["joined"] or every("[a-z]", token["spaced"]))
                if len(letters) == WHEEL_SIZE:
                    told[at], at = letters, at + 1
                elif token["spaced"] and self._wheels:
                    raise UnclearError(f"I count {len(letters)} letters, and there are six. {self._question(at)}")
        if told and self.is_new(message):
            self.clear()
        self._wheels |= told
        return bool(told)

    def _question(self, place: int) -> str:
        self._asked = place
        return f"Cycle the {_PLACES[place]} letter with its arrow, and tell me all six letters."

    def advice(self) -> str:
        words = [word.lower() for word in self.rules.password.words]
        fitting = [word for word in words if all(word[place] in letters for place, letters in self._wheels.items())]
        if len(fitting) == 1:
            return f"Spell {fitting[0].upper()}, then submit it."
        if not fitting:
            self.clear()
            raise UnclearError(f"No word of mine fits those. {self.form}")
        unknown = (place for place in range(len(_PLACES)) if place not in self._wheels)
        raise UnclearError(self._question(max(unknown, key=lambda place: len({word[place] for word in fitting}))))
