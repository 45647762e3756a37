"""Six rules and a hold. Every moment to tap or let go is within reach of sync steps, whatever the strikes."""

from collections.abc import Callable
from functools import partial
from typing import Any

from gptnt_ray.rules.fresh.dice import Dice, redrawn
from gptnt_ray.rules.moments import Moment, SecondsBetween, SecondsEndIn, TimerContains, is_in_reach
from gptnt_ray.rules.rule_set import RuleSet

_ACTIONS = ("hold", "hold", "tap", "tap", "timed_tap", "timed_tap")
_STRIKES = range(5)
# No digit sums: at two strikes a step is 4.5 s, which keeps returning to the same two sums.
_MOMENTS: tuple[Callable[[Dice], Moment], ...] = (
    lambda dice: TimerContains(digit=1 + dice.below(9)),  # the minutes nearly always show a 0
    lambda dice: SecondsEndIn(digits=tuple(sorted(dice.sample(range(10), 2)))),
    lambda dice: SecondsBetween(low=(low := dice.below(46)), high=low + 14),
)


def draw(dice: Dice, standard: RuleSet) -> dict[str, Any]:
    kinds, taken = dice.deck(_MOMENTS), list[Moment]()

    def moment(*shunned: Moment) -> dict[str, Any]:
        def will_do(drawn: Moment) -> bool:
            return drawn not in (*taken, *shunned) and all(is_in_reach(drawn, strikes) for strikes in _STRIKES)

        taken.append(redrawn(partial(next(kinds), dice), until=will_do))
        return taken[-1].model_dump()

    return {
        "rules": _rules(dice, standard),
        "release_when": {strip: moment(usual) for strip, usual in standard.button.release_when.items()},
        "tap_when": moment(),
    }


def _rules(dice: Dice, standard: RuleSet) -> list[dict[str, Any]]:
    ports = [{"test": "has_port", "port": port} for port in dice.shuffled(standard.edgework.ports)]
    # One colour and one battery count stay out, or a rule could hide all that follow it.
    firsts: list[dict[str, Any]] = [
        *({"test": "button_color", "color": colour} for colour in dice.sample(standard.button.colors, 3)),
        {"test": "battery_count", "op": "ge", "n": dice.pick((2, 3))},
        *ports[:3],
        {"test": "empty_port_plate"},
    ]
    seconds = dice.deck(
        [
            *({"test": "button_word", "word": word} for word in standard.button.words),
            *({"test": "lit_indicator", "label": text} for text in dice.sample(standard.edgework.indicator_labels, 3)),
            *ports[3:],
            {"test": "serial_starts_with_letter"},
            {"test": "serial_last_digit", "parity": dice.pick(("odd", "even"))},
        ]
    )
    actions = redrawn(lambda: dice.shuffled(_ACTIONS), until=lambda drawn: drawn[-1] != "hold")
    rules = [
        {"all": _button_first(first, next(seconds)) if dice.chance(50) else [first], "action": action}
        for first, action in zip(dice.sample(firsts, len(actions)), actions, strict=True)
    ]
    return [*rules, {"all": [], "action": "hold"}]


def _button_first(*tests: dict[str, Any]) -> list[dict[str, Any]]:
    """After a port plate, "the word on it" would seem to be on the plate."""
    return sorted(tests, key=lambda test: not test["test"].startswith("button"))
