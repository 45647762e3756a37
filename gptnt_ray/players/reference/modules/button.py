import re

from gptnt_ray.game.inputs import GameActionType
from gptnt_ray.players.reference.desk import Desk
from gptnt_ray.players.reference.hands import Hands, Turns
from gptnt_ray.rules.moments import Moment, SecondsBetween, SecondsDigitSum, SecondsEndIn, SecondsMatch, TimerContains
from gptnt_ray.simulator.modules.button import ButtonLook


def work(hands: Hands) -> Turns[None]:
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


def advise(message: str, desk: Desk) -> str | None:
    if report := re.search(r"I am holding the button, and the strip is (\w+)\.", message):
        return f"Let go when {desk.rules.button.release_when[report[1]].phrase()}."
    if not (report := re.search(r"One big (\w+) button says (\w+)\.", message)):
        return None
    action = desk.rules.button.action_for(report[1], report[2], desk.edgework)
    if action == "hold":
        return "Hold it down, and tell me the colour of the strip."
    moment = desk.rules.button.tap_moment(action)
    return f"Tap it when {moment.phrase()}." if moment else "Tap it."


def _moment_in(advice: str) -> Moment | None:
    numbers = tuple(int(number) for number in re.findall(r"\b[0-9]{1,2}\b", advice))
    guesses: list[Moment] = [SecondsMatch()]
    if numbers:
        guesses += [
            TimerContains(digit=numbers[0]),
            SecondsEndIn(digits=numbers),
            SecondsBetween(low=numbers[0], high=numbers[-1]),
            SecondsDigitSum(sums=numbers),
        ]
    return next((moment for moment in guesses if moment.phrase() in advice), None)


def _wait_for(moment: Moment, hands: Hands) -> Turns[None]:
    while not (hands.view.timer and moment.holds(hands.view.timer)):
        yield from hands.wait(f"The timer reads {hands.view.timer}, which does not fit.")
