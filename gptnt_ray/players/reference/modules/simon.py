"""Simon Says."""

import re
from collections.abc import Sequence
from functools import partial
from itertools import groupby

from gptnt_ray.players.reference.desk import Notes
from gptnt_ray.players.reference.edges import UnclearError
from gptnt_ray.players.reference.hands import Hands, Turns
from gptnt_ray.players.reference.orders import is_question, order_in, repeated, scan
from gptnt_ray.players.reference.words import Message, every, find, is_only, listed, spelt_out, value, without
from gptnt_ray.simulator.modules.simon import pad_name

_PLACES = {"top": "blue", "left": "red", "right": "yellow", "bottom": "green"}
_MOST_FLASHES = 5
_PAUSE_FRAMES = 4
_WAITS_MS = 5000
"""How long the module waits for the next press of a round."""
_PADS = list(_PLACES.values())
_PAD = "|".join(_PADS)
_LOOKS = f"4|colour|key|squares|diamonds?|there|{'|'.join(_PLACES)}"
_PRESS_WORDS = "press|tap|key|button|order|1th|over|again|answer"
_TABLE_WORDS = f"{_PRESS_WORDS}|flash|each|every"
_WHEN = "(?:for|if|when|on) (?:it )?(?:flash |is |you see )?(?:an? |the )?"
_MEANS = " ?(?:-?>|→|=|:|-) ?| (?:means|is|it is|becomes|goes to|maps to|to) | ?,? (?:then |you )?(?=press)"
_PAIR = rf"(?:{_WHEN})?({_PAD})(?: key| flash)*(?:{_MEANS})(?:press )?(?:the )?({_PAD})"
_PAIR_PRESS_FIRST = rf"({_PAD}) {_WHEN}({_PAD})"


def work(hands: Hands) -> Turns[None]:
    """Answer each round of flashes, and ask only about colours whose answer is not yet known."""
    length = 1
    last_press = min(hands.film) - 1
    answers: dict[str, str] = {}
    strikes, pad = hands.strikes, ""
    while hands.close_up:
        flashes, has_ended = _round_after(last_press, hands)
        if pad and has_ended and len(flashes) < length:  # the round has not grown, so the last press was wrong
            length, hands.strikes = len(flashes), max(hands.strikes, strikes + 1)
        if hands.strikes != strikes:
            answers, strikes = {}, hands.strikes
            hands.report_mistake(pad or "last move")
        flashes = flashes[:length]
        if len(flashes) < length and (answers or pad):
            yield from hands.wait(f"I have seen {len(flashes)} of {length} flashes.")
        elif not flashes or not all(flash in answers for flash in flashes):
            seen = f" It flashes {', then '.join(flashes)}." if flashes else ""
            description = f"Simon Says: four coloured pads. Strikes: {strikes}.{seen} What do I press for each colour?"
            form = f'{seen} Which pad do I press for each flash? Like "for red, press blue".'.strip()
            # In real time it asks before the first flash, and says what that is unless the answer has come.
            has_flashed = None if flashes else partial(_has_flashed, hands)
            told = yield from hands.ask_for(description, partial(read, flashes), form, is_outdated=has_flashed)
            if told is None:
                return
            answers |= told
        else:
            yield from hands.reserve(length)  # zooming back in would restart the round
            for number, flash in enumerate(flashes, 1):
                looked_at, pad = max(hands.film), pad_name(answers[flash])
                yield from hands.click(pad)
                last_press = hands.time_of_last_move(looked_at)
                if number < length and _round_after(last_press, hands)[0] and hands.view.time < looked_at + _WAITS_MS:
                    hands.strikes = max(hands.strikes, strikes + 1)  # only a mistake makes it play again so soon
                if hands.strikes != strikes:
                    break
            else:
                length += 1


def _has_flashed(hands: Hands) -> bool:
    return any(look.lit for look in hands.film.values())


def _round_after(time: int, hands: Hands) -> tuple[list[str], bool]:
    """Return the flashes of the first round since a time, and whether the pause after it has been seen."""
    flashes: list[str] = []
    for lit, frames in groupby(look.lit for at, look in sorted(hands.film.items()) if at > time):
        if lit:
            flashes.append(lit)
        elif flashes and len(list(frames)) >= _PAUSE_FRAMES:
            return flashes, True
    return flashes, False


def read(flashes: Sequence[str], message: Message) -> dict[str, str] | None:
    """Return the pad for each colour that the message covers, from a table or from the presses for these flashes."""
    words = without(
        r"(?:with|at|for) (?:\d|no) strike|(?:with )?(?:a|no) vowel|each [^.]* longer", spelt_out(message.words, _PADS)
    )
    table = [] if words.startswith("press") else scan(_PAIR, words, _TABLE_WORDS)
    pairs = [(pair[1], pair[2]) for pair in table]
    pairs = pairs or [(pair[2], pair[1]) for pair in scan(_PAIR_PRESS_FIRST, words, _TABLE_WORDS)]
    if is_question(words) and not order_in(words):
        return None
    if not pairs or (re.search(r"->|→|>", words) and len(pairs) == 1 and len(flashes) == 2):
        order = re.sub(rf"^(?:for )?{'[ ,]+(?:then |and )?'.join(flashes)}[ ,:]+(?=press)", "", order_in(words))
        presses = [_PLACES.get(pad, pad) for pad in repeated(f"{_PAD}|{'|'.join(_PLACES)}", order, _PRESS_WORDS)]
        if pairs or len(presses) != len(flashes):
            return None
        pairs = list(zip(flashes, presses, strict=True))
    return dict(pairs) if pairs and len(set(pairs)) == len(dict(pairs)) else None


class SimonNotes(Notes):
    """The flashes of the latest round, and the number of strikes."""

    name = "simon"
    cues = (
        rf"diamonds?|4 (?:big )?colour \w+|(?:{_PAD})\b.*\bflash|flash\b.*\b(?:{_PAD})|colour (?:key|squares)|"
        rf"(?:{_PAD}) (?:key |button )?(?:is )?(?:lit|light up)"
    )
    follow_ups = rf"^(?!.*\b(?:wires?|white|black|says|triangle)\b).*\b(?:{_PAD})"
    form = 'Which colours flash, from the start of the round? Like "red, then blue".'

    def clear(self) -> None:
        self._flashes: list[str] = []
        self._strikes: int | None = None
        self._wants_table = False

    @property
    def has_stages_left(self) -> bool:
        return 0 < len(self._flashes) < _MOST_FLASHES

    def note_strike(self, *, is_own: bool) -> None:
        self._strikes, self.is_advised = None, False

    def hear(self, message: Message) -> bool:
        count = r"(\d|no) strike|strike[: ]+(\d|none)"
        words = spelt_out(message.words, _PADS)
        strikes = find(count, words)
        if not strikes and self._strikes is None and is_only(r"\d|none|no|yet|have|far", words):
            strikes = find(r"(\d|none|no)", words)
        if strikes:
            self._strikes = int(value(strikes)) if value(strikes).isdigit() else 0
        wants_table = bool(find("(?:each|every) colour|table", words))
        flashes = self._flashes_in(without(rf"{count}|not (?:{_PAD})|pressed(?:\W+(?:then |and )?(?:{_PAD}))+", words))
        if not flashes:
            self._wants_table |= wants_table
            return bool(strikes) or wants_table
        earlier, self._wants_table = self._flashes, wants_table
        if len(flashes) == 1 and earlier and not (wants_table or message.is_correction):
            if find("then|new|add|adds|added|also|plus|same|followed|after|extra", words):
                flashes = earlier + flashes
            elif flashes != earlier:
                self._flashes = []
                raise UnclearError(self.form)
        elif len(flashes) > len(earlier) + 1 and not wants_table:
            self.doubt = f"So one round is {listed(flashes)}, with no pause between them. Is that right?"
        self._flashes = flashes
        return True

    def _flashes_in(self, words: str) -> list[str]:
        if len(set(every(_PAD, words))) == len(_PADS) and len(self._flashes) < len(_PADS) - 1 and find(_LOOKS, words):
            # All four are how the module looks, and not what it does.
            before = rf"({_PAD})(?: (?:key|button|is|keeps|just))* (?:flash|lit|light)(?!\W+(?:{_PAD}))"
            one = find(rf"{before}|(?:flash|light up)[ :]+(?:is )?({_PAD})\W*$", words)
            return [value(one)] if one else []
        runs = re.findall(rf"(?:\b(\d) )?\b({_PAD})\b(?:(?: flash)? (\d) times)?", words)
        return [colour for before, colour, after in runs for _ in range(int(before or after or 1))]

    def advice(self) -> str:
        if not (self._flashes or self._wants_table):
            raise UnclearError(self.form)
        rows = self.rules.simon.press_for_flash["vowel" if self.edges.need("vowel") else "no_vowel"]
        if self._strikes is None:
            raise UnclearError('How many strikes do you have? They show as Xs by the timer. Say "none", "1" or "2".')
        presses = rows[min(self._strikes, len(rows) - 1)]
        if self._wants_table:
            table = "; ".join(f"for {flash}, press {press}" for flash, press in presses.items())
            return f"Answer every flash in order: {table}."
        answer = ", then ".join(presses[flash] for flash in self._flashes)
        return f"Press {answer}. Then tell me the next round's flashes, or any strike."
