import re

from gptnt_ray.players.reference.desk import Desk
from gptnt_ray.players.reference.hands import Hands, Turns
from gptnt_ray.rules.tables import ORDINALS
from gptnt_ray.simulator.modules.password import SUBMIT, WHEEL_SIZE, turn_name

_PLACES = ORDINALS[:5]


def work(hands: Hands) -> Turns[None]:
    wheels: dict[int, list[str]] = {}
    while True:
        known = "".join(f" The {_PLACES[n]} can be {', '.join(letters)}." for n, letters in wheels.items())
        advice = yield from hands.ask(f"Five letters on a green screen read {_showing(hands)}.{known}")
        if request := re.search(rf"Cycle the ({'|'.join(_PLACES)}) letter", advice):
            place = _PLACES.index(request[1])
            wheels[place] = [_showing(hands)[place]]
            while len(wheels[place]) < WHEEL_SIZE:
                yield from hands.click(turn_name(place, "down"))
                wheels[place].append(_showing(hands)[place])
        elif request := re.search(r"Spell ([A-Z]{5})\b", advice):
            for place, letter in enumerate(request[1]):
                yield from _turn_to(letter, place, wheels.get(place, []), hands)
            yield from hands.click(SUBMIT)
        else:
            return


def advise(message: str, desk: Desk) -> str | None:
    if "Five letters on a green screen" not in message:
        return None
    known = {_PLACES.index(place): letters for place, letters in re.findall(r"The (\w+) can be (.+?)\.", message)}
    words = [word.upper() for word in desk.rules.password.words]
    fitting = [word for word in words if all(word[place] in letters for place, letters in known.items())]
    if len(fitting) <= 1:
        return f"Spell {fitting[0]}, then submit it."
    unknown = (place for place in range(len(_PLACES)) if place not in known)
    telling = max(unknown, key=lambda place: len({word[place] for word in fitting}))
    return f"Cycle the {_PLACES[telling]} letter, and tell me all that it can be."


def _showing(hands: Hands) -> str:
    return str(hands.close_up.look.letters)


def _turn_to(letter: str, place: int, wheel: list[str], hands: Hands) -> Turns[None]:
    for _ in range(WHEEL_SIZE):
        showing = _showing(hands)[place]
        if showing == letter:
            return
        downward = (wheel.index(letter) - wheel.index(showing)) % WHEEL_SIZE if letter in wheel else 0
        yield from hands.click(turn_name(place, "up" if downward > WHEEL_SIZE / 2 else "down"))
