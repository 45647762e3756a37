import re
from itertools import groupby

from gptnt_ray.players.reference.desk import Desk
from gptnt_ray.players.reference.hands import Hands, Turns
from gptnt_ray.simulator.modules.simon import pad_name


def work(hands: Hands) -> Turns[None]:
    length, last_press = 1, min(hands.film) - 1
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


def advise(message: str, desk: Desk) -> str | None:
    if not (report := re.search(r"Four coloured pads flash in a diamond\. Strikes: (\d)\.", message)):
        return None
    presses = desk.rules.simon_presses(desk.edgework, int(report[1]))
    table = "; ".join(f"for {flash}, press {press}" for flash, press in presses.items())
    return f"Answer every flash in order: {table}. Each round is one flash longer."


def _flashes_after(time: int, hands: Hands) -> list[str]:
    return [lit for lit, _ in groupby(look.lit for at, look in sorted(hands.film.items()) if at > time) if lit]
