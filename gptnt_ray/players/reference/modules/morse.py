import re
from itertools import groupby, pairwise

from gptnt_ray.players.reference.desk import Desk, instruction
from gptnt_ray.players.reference.hands import Hands, Turns
from gptnt_ray.simulator.modules.morse import UNIT_MS, MorseLook

# Frames are a quarter of a second apart, so each length is only known to within that.
_DASH_MS, _LETTER_GAP_MS, _WORD_GAP_MS = 2 * UNIT_MS, 3 * UNIT_MS, 7 * UNIT_MS
_PAUSE = "long pause"
_SIGNS = {".": "short", "-": "long"}


def work(hands: Hands) -> Turns[None]:
    reported: list[str] = []
    while True:
        if (yield from hands.reserve(1 + hands.answer_turns)):
            reported = []
        look: MorseLook = hands.close_up.look
        groups = _groups(hands.film)
        if len(groups) < len(reported) + 2:
            yield from hands.wait("I am watching the lamp.")
            continue
        reported = groups
        yield from hands.consult(f"A dial reads 3.{look.frequency}. Its lamp has blinked: {'; '.join(groups)}.")


def advise(message: str, desk: Desk) -> str | None:
    if not (report := re.search(r"A dial reads 3\.(\d{3})\. Its lamp has blinked: (.+?)\.", message)):
        return None
    rules = desk.rules.morse
    letters = {" ".join(_SIGNS[sign] for sign in code): letter for letter, code in rules.alphabet.items()}
    heard = "".join(" " if group == _PAUSE else letters[group] for group in report[2].split("; "))
    word, *others = (word for word in rules.frequency if heard in f"{word} " * len(heard) + word)
    if others:
        return "Keep watching the lamp."
    steps = rules.stops.index(rules.frequency[word]) - rules.stops.index(int(report[1]))
    return instruction("Press", [*["right arrow" if steps > 0 else "left arrow"] * abs(steps), "TX key"])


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
                signs.append("long" if end - start >= _DASH_MS else "short")
        elif end - start >= _LETTER_GAP_MS:
            groups += [" ".join(signs)] if signs else []
            groups += [_PAUSE] if end - start >= _WORD_GAP_MS else []
            signs = []
    return groups
