"""Morse Code."""

import re
from itertools import groupby, pairwise
from typing import NamedTuple

from gptnt_ray.players.reference.desk import Notes
from gptnt_ray.players.reference.edges import UnclearError
from gptnt_ray.players.reference.hands import Hands, Turns
from gptnt_ray.players.reference.orders import CAUTION, is_question, order_in, repeated, scan
from gptnt_ray.players.reference.words import VERB, Message, any_of, every, find, without
from gptnt_ray.simulator.modules.morse import UNIT_MS, MorseLook

# Frames are a quarter of a second apart, so each length is only known to within that.
_DASH_MS, _LETTER_GAP_MS, _WORD_GAP_MS = 2 * UNIT_MS, 3 * UNIT_MS, 7 * UNIT_MS
_PAUSE = "long pause"
_MOST_GROUPS = 12
_TRANSMIT = "tx|transmit|submit|send"
_TUNING_WORDS = "frequency|dial|mhz|arrows?|key|button|respond|change|use|using|put|enter|over"
_FREQUENCY = r"3[.,]\d{1,3}|(?:3 ?)?[56]\d\d"


class Tuning(NamedTuple):
    """What to do with the dial. With nothing set, it means to keep watching."""

    frequency: int | None = None
    arrows: tuple[str, ...] = ()
    transmits: bool = False


def work(hands: Hands) -> Turns[None]:
    """Watch the lamp, and report its blinks until the Expert gives a frequency."""
    reported: list[str] = []
    is_tuning = False
    while True:
        if (yield from hands.reserve(1 + hands.answer_turns)):
            reported = []
        look: MorseLook = hands.close_up.look
        groups = _groups(hands.film)
        if len(groups) < len(reported) + 2 and not (is_tuning or (reported and hands.has_message)):
            yield from hands.wait("I am watching the lamp.")
            continue
        reported = groups
        blinks = f"The lamp has blinked these whole letters: {'; '.join(groups[-_MOST_GROUPS:])}."
        description = f'Morse Code, with the dial at 3.{look.frequency}. {blinks} Say "more", or give me the frequency.'
        form = 'Which frequency do I send? Like "3.545". Or say "more", and I keep watching.'
        tuning = yield from hands.ask_for(description, read, form, in_steps=True)
        is_tuning = bool(tuning and any(tuning))
        if tuning:
            yield from _tune(tuning, hands)


def _tune(tuning: Tuning, hands: Hands) -> Turns[None]:
    yield from hands.click_all(f"{way} arrow" for way in tuning.arrows)
    visited = set()
    while tuning.frequency not in (None, now := hands.close_up.look.frequency):
        if now in visited:
            hands.news = f"The dial does not stop at 3.{tuning.frequency}."
            return
        visited.add(now)
        yield from hands.click("right arrow" if now < tuning.frequency else "left arrow")
    if tuning.transmits:
        yield from hands.click("TX key")
        if hands.close_up:
            hands.report_mistake("TX key")


def read(message: Message) -> Tuning | None:
    """Read a frequency, presses of the arrows, or a request for more letters."""
    order = order_in(re.sub(r"\b3 point (\d) ?(\d) ?(\d)\b", r"3.\1\2\3", message.corrected))
    wants_more = find("more|keep|continue|go on|carry on|next|again|rest|longer|another", message.words)
    if find(_FREQUENCY, order) and not wants_more:
        rest = without(r"(?:word is|it is|it spells) [a-z]+|(?:frequency|answer) is|^[a-z]+(?=[,:!] | ?[-=])", order)
        frequencies = {said[0] for said in scan(_FREQUENCY, rest, f"{VERB}|{_TRANSMIT}|{_TUNING_WORDS}")}
        if len(frequencies) != 1 or find(CAUTION, order):
            return None
        digits = re.sub(r"^3\D?", "", frequencies.pop()).ljust(3, "0")
        return Tuning(int(digits), transmits=not find(f"not (?:press )?(?:{_TRANSMIT})", message.words))
    order = re.sub(rf"(?:{_TRANSMIT})\b", ", tx", order)
    if steps := repeated("left|right|tx", order, "press|tap|go|move|arrow|key|button|over"):
        return Tuning(None, tuple(way for way in steps if way != "tx"), steps[-1] == "tx")
    is_about_lamp = is_question(message.words) and find("letters?|flash|light|word|else", message.words)
    return Tuning() if wants_more or is_about_lamp else None


def _groups(film: dict[int, MorseLook]) -> list[str]:
    """The whole letters, and the pauses between words, in the latest unbroken run of frames."""
    times = sorted(film)
    begin = max((later for earlier, later in pairwise(times) if later - earlier > UNIT_MS), default=times[0])
    runs = groupby((time for time in times if time >= begin), key=lambda time: film[time].is_lit)
    starts = [next(run) for _, run in runs]
    groups: list[str] = []
    signs: list[str] | None = None  # until a gap shows where a letter begins
    for start, end in pairwise([*starts, times[-1]]):
        if film[start].is_lit:
            if signs is not None:
                signs.append("dash" if end - start >= _DASH_MS else "dot")
        elif end - start >= _LETTER_GAP_MS:
            if signs:
                groups.append(" ".join(signs))
            if end - start >= _WORD_GAP_MS:
                groups.append(_PAUSE)
            signs = []
    return groups


_DOT, _DASH = "dots?|dits?|shorts?|quick", "dash|dashes|dahs?|longs?"
_WORD_END = r"(?:very )?(?:long|longer|big) (?:pause|gap|break|wait)|repeats|restarts|starts (?:over|again)"
_LETTER_END = r"(?:short |small )?(?:pause|gap|break|space)|next letter|\dth letter"
_SIGNS = str.maketrans("•·*\u2014\u2013_", "...---")


def _codes_in_words(words: str) -> list[str]:
    """Read blinks that are named, as codes of dots and dashes with "/" for the pause after the word."""
    sign = f"{_DOT}|{_DASH}"
    words = without(r"(?:long and short|short and long|dots and dashes)(?= flash|\W*$|:)", words)
    if find("[sl]{2,4}\\W+[sl]{1,4}", words):
        words = re.sub(
            r"\b[sl]{1,4}\b", lambda run: "".join("dot " if s == "s" else "dash " for s in run[0]) + ";", words
        )
    words = re.sub(f"{_LETTER_END}|[/|.!]", ";", re.sub(_WORD_END, ";word_end;", words))
    words = re.sub(rf"\b(\d) ({sign})\b", lambda run: f"{run[2]} " * int(run[1]), words)
    # Commas part the letters, unless something else does or they stand between all of the signs.
    has_other_breaks = find(rf"(?:{sign})\b.*;.*\b(?:{sign})", words.replace(";word_end;", " "))
    if not has_other_breaks and find(rf"(?:{sign}) (?:{sign})", words):
        words = re.sub(r",|\bthen\b", ";", words)
    groups = filter(None, (every(f"{sign}|word_end", group) for group in words.split(";")))
    return ["".join("/" if s == "word_end" else "." if find(_DOT, s) else "-" for s in group) for group in groups]


def _codes_in_signs(text: str) -> list[str]:
    """Read blinks that are typed as dots and dashes."""
    signs = re.sub(_WORD_END, ";!;", text.replace("!", "").replace("…", "...")).translate(_SIGNS)
    signs = re.sub(r"(?<=[\w)])[.-](?![.-])", " ", signs)  # a full stop or a hyphen
    if not re.search(r"[.-]{2}", signs):  # as the manual prints them, with spaces inside a letter
        signs = signs.replace(" ", "") if re.search(r"[.-].*[.-]|^.$", signs) else ""
    return [code.replace("!", "/") for code in re.findall(r"[.-]+|!", signs)]


class MorseNotes(Notes):
    """The blinks that have been reported, as codes."""

    name = "morse"
    cues = (
        rf"mhz|tx|frequency|(?:{_DOT}|{_DASH})\W+(?:{_DOT}|{_DASH})|flash (?:orange |amber )?light|"
        r"light (?:that |is |keeps )*flash|[.•-]{2,4} [.•-]+"
    )
    follow_ups = "letters?|flash|light"
    form = 'How does the lamp blink? Give a few letters in a row, like "short long, long short short, long".'

    def clear(self) -> None:
        self._codes: list[str] = []
        self._is_whole = False

    def hear(self, message: Message) -> bool:
        rules = self.rules.morse
        word = find(any_of(rules.frequency), without(r"(?:long|short|a) break", message.lower))
        spelt = find(r"[a-z](?:[ ,-]+(?:and )?[a-z])+|^[a-z](?=\W*$)", message.lower)
        codes = max(_codes_in_words(message.words), _codes_in_signs(message.lower), key=lambda c: len("".join(c)))
        is_whole = bool(find("whole letters", message.words))
        if len(codes) < 2 and (word or spelt):
            letters = word[0] if word else "".join(every("[a-z]", spelt[0] if spelt else ""))
            codes, is_whole = [rules.alphabet[letter] for letter in letters], True
            codes = ["/", *codes, "/"] if word else codes
        if not codes:
            return False
        earlier = [] if message.is_correction or find("whole letters", message.words) else self._codes
        self._codes, self._is_whole = codes, is_whole
        if len(self._words(codes)) != 1 and self._words(earlier + codes):
            self._codes = earlier + codes
        return True

    def _words(self, codes: list[str]) -> list[str]:
        """List the words that blink so. Unless they are known to be whole, letters may be cut off and pauses missed."""
        alphabet, heard = self.rules.morse.alphabet, " ".join(codes)
        heard, gaps = (f" {heard} ", [" / "]) if self._is_whole else (heard, [" / ", " "])
        spelt = {word: " ".join(alphabet[letter] for letter in word.lower()) for word in self.rules.morse.frequency}
        return [word for word in spelt if any(heard in (gap + spelt[word]) * (len(codes) + 1) for gap in gaps)]

    def advice(self) -> str:
        if not self._codes:
            raise UnclearError(self.form)
        words = self._words(self._codes)
        if not words:
            heard = " ".join(self._codes)
            self.clear()
            raise UnclearError(f"No word of mine has {heard} in it. {self.form}")
        if len(words) > 1:
            raise UnclearError("More than one word fits. Keep watching the lamp: which letters come next?")
        frequency = self.rules.morse.frequency[words[0]]
        return f'The word is "{words[0]}". Set the dial to 3.{frequency} MHz with the arrows, then press TX.'
