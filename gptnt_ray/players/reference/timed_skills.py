"""The reference player's skills for modules that depend on time: the button, those that blink, and needy ones."""

import re
from itertools import groupby, pairwise

from gptnt_ray.game.actions import GameActionType
from gptnt_ray.players.reference.desk import Desk, instruction
from gptnt_ray.players.reference.hands import Hands, Turns
from gptnt_ray.rules import conditions
from gptnt_ray.rules.needy import CLOCKWISE, VENT_ANSWERS, knob_positions
from gptnt_ray.simulator.modules.button import ButtonLook
from gptnt_ray.simulator.modules.capacitor import FULL_SECONDS, LEVER
from gptnt_ray.simulator.modules.knob import KNOB, KnobLook, clicks_to
from gptnt_ray.simulator.modules.morse import UNIT_MS, MorseLook
from gptnt_ray.simulator.modules.simon import pad_name
from gptnt_ray.simulator.modules.vent_gas import VentLook, key_name


def work_button(hands: Hands) -> Turns[None]:
    """Describe the button or its strip, and tap, hold or release at the moment given."""
    look: ButtonLook = hands.close_up.look
    if look.strip is not None:
        advice = yield from hands.ask(f"I am holding the button, and the strip is {look.strip}.")
        if moment := _moment_in(advice):
            yield from _wait_for(moment, hands)
            yield from hands.do(GameActionType.release, "The timer fits now.")
        return
    advice = yield from hands.ask(f"One big {look.color} button says {look.word}.")
    if re.search(r"\bhold\b", advice, re.IGNORECASE):
        yield from hands.click("button", GameActionType.hold)
    elif re.search(r"\btap\b", advice, re.IGNORECASE):
        if moment := _moment_in(advice):
            yield from _wait_for(moment, hands)
        yield from hands.click("button")


def advise_button(message: str, desk: Desk) -> str | None:
    """Say whether to tap or hold, or when to let go."""
    if report := re.search(r"I am holding the button, and the strip is (\w+)\.", message):
        return f"Let go when {desk.rules.button.release_when[report[1]].phrase()}."
    if not (report := re.search(r"One big (\w+) button says (\w+)\.", message)):
        return None
    action = desk.rules.button.action_for(report[1], report[2], desk.edgework)
    if action == "hold":
        return "Hold it down, and tell me the colour of the strip."
    moment = desk.rules.button.tap_moment(action)
    return f"Tap it when {moment.phrase()}." if moment else "Tap it."


def _moment_in(advice: str) -> conditions.Moment | None:
    numbers = tuple(int(number) for number in re.findall(r"\b[0-9]{1,2}\b", advice))
    guesses: list[conditions.Moment] = [conditions.SecondsMatch()]
    if numbers:
        guesses.append(conditions.TimerContains(digit=numbers[0]))
        guesses.append(conditions.SecondsEndIn(digits=numbers))
        guesses.append(conditions.SecondsBetween(low=numbers[0], high=numbers[-1]))
        guesses.append(conditions.SecondsDigitSum(sums=numbers))
    return next((moment for moment in guesses if moment.phrase() in advice), None)


def _wait_for(moment: conditions.Moment, hands: Hands) -> Turns[None]:
    while not (hands.view.timer and moment.holds(hands.view.timer)):
        yield from hands.wait(f"The timer reads {hands.view.timer}, which does not fit.")


# Frames are a quarter of a second apart, so each length is only known to within that.
_DASH_MS, _LETTER_GAP_MS, _WORD_GAP_MS = 2 * UNIT_MS, 3 * UNIT_MS, 7 * UNIT_MS
_PAUSE = "long pause"
_SIGNS = {".": "short", "-": "long"}


def work_morse(hands: Hands) -> Turns[None]:
    """Watch the lamp, and report its blinks until the Expert knows the word."""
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


def advise_morse(message: str, desk: Desk) -> str | None:
    """Give the presses for the only word that fits the blinks, or ask for more."""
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
            if signs:
                groups.append(" ".join(signs))
            if end - start >= _WORD_GAP_MS:
                groups.append(_PAUSE)
            signs = []
    return groups


def work_simon(hands: Hands) -> Turns[None]:
    """Ask for the table of colours, and answer each round of flashes from it."""
    length = 1
    last_press = min(hands.film) - 1
    while True:
        strikes = hands.strikes
        advice = yield from hands.ask(f"Four coloured pads flash in a diamond. Strikes: {strikes}.")
        answers = dict(re.findall(r"[Ff]or (\w+), press (\w+)", advice))
        while hands.strikes == strikes:
            pads = hands.close_up.letters
            while len(flashes := _flashes_after(last_press, hands)[:length]) < length:
                yield from hands.wait(f"I have seen {len(flashes)} of {length} flashes.")
            if not all(pad_name(answers.get(flash, "")) in pads for flash in flashes):
                return
            yield from hands.reserve(length)  # zooming back in would restart the round
            for flash in flashes:
                looked_at = max(hands.film)
                yield from hands.click(pad_name(answers[flash]))
                last_press = hands.time_of_last_move(looked_at)
                if hands.strikes != strikes:
                    break
            else:
                length += 1


def advise_simon(message: str, desk: Desk) -> str | None:
    """Give the pad for each flash at this number of strikes."""
    if not (report := re.search(r"Four coloured pads flash in a diamond\. Strikes: (\d)\.", message)):
        return None
    presses = desk.rules.simon_presses(desk.edgework, int(report[1]))
    table = "; ".join(f"for {flash}, press {press}" for flash, press in presses.items())
    return f"Answer every flash in order: {table}. Each round is one flash longer."


def _flashes_after(time: int, hands: Hands) -> list[str]:
    return [lit for lit, _ in groupby(look.lit for at, look in sorted(hands.film.items()) if at > time) if lit]


_CAPACITOR_REPORT = "A gauge beside a lever fills as a small countdown falls."


def work_capacitor(hands: Hands) -> Turns[None]:
    """Hold the lever until the countdown is full."""
    advice = yield from hands.ask_once(_CAPACITOR_REPORT)
    if order := re.search(r"Hold the lever until the countdown reads (\d\d?)\b", advice):
        goal = min(int(order[1]), FULL_SECONDS)
        yield from hands.click(LEVER, GameActionType.hold)
        while (hands.close_up.look.seconds or goal) < goal:
            yield from hands.wait("The countdown is still rising.")
        yield from hands.do(GameActionType.zoom_out, "The countdown is full, and leaving lets the lever go.")


def advise_capacitor(message: str, desk: Desk) -> str | None:
    """Say how long to hold the lever."""
    if _CAPACITOR_REPORT not in message:
        return None
    return f"Hold the lever until the countdown reads {FULL_SECONDS}, and come back before it runs out."


def work_knob(hands: Hands) -> Turns[None]:
    """Describe the knob and its lamps, and turn it as told."""
    look: KnobLook = hands.close_up.look
    if look.seconds is not None:
        knob = f"A knob points {look.pointer}, and its label lies {look.label}."
        yield from hands.consult(f"{knob} Its lamps, with 1 for lit, are {' over '.join(look.lamps)}.")


def advise_knob(message: str, desk: Desk) -> str | None:
    """Give the clicks that bring the knob to the position for its lamps."""
    pattern = r"A knob points (\w+), and its label lies (\w+)\. Its lamps, with 1 for lit, are (\d+) over (\d+)"
    if not (report := re.search(pattern, message)):
        return None
    ways = {str(way): way for way in CLOCKWISE}
    clicks = clicks_to(knob_positions(desk.rules)[report[3], report[4]], ways[report[1]], ways[report[2]])
    return instruction("Click", [KNOB] * clicks) if clicks else "Leave it as it is."


def work_vent_gas(hands: Hands) -> Turns[None]:
    """Read the question out, and press the key that answers it."""
    look: VentLook = hands.close_up.look
    if len(look.lines) == 1:
        advice = yield from hands.ask_once(f"A screen above a Y key and an N key asks {look.lines[0]}")
        yield from hands.follow(advice)


def advise_vent_gas(message: str, desk: Desk) -> str | None:
    """Give the key for the question."""
    if not (report := re.search(r"A screen above a Y key and an N key asks (\w+)\?", message)):
        return None
    answers = {prompt.upper(): key for prompt, key in VENT_ANSWERS.items()}
    return instruction("Press", [key_name(answers[report[1]])])
