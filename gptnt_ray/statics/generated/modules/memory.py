"""Questions on Memory."""

from collections.abc import Iterator
from itertools import chain

from gptnt_ray.rules.rule_set import RuleSet
from gptnt_ray.rules.tables import ORDINALS, MemoryPress
from gptnt_ray.simulator.modules.memory import KEY_NAMES, MemoryLook
from gptnt_ray.statics.generated.answers import DIGITS, NUMBER, ORDINAL
from gptnt_ray.statics.generated.plays import Play
from gptnt_ray.statics.generated.topic import Facts, Puzzle, Question, Target, Topic, Trait, stage_changes

_DIGITS = (1, 2, 3, 4)


def _questions(rules: RuleSet) -> Iterator[Question[MemoryLook]]:
    yield Question("reading", "Which digit is on its screen?", NUMBER, lambda look: [look.display])
    yield Question(
        "counting", "How many lights are lit in the column at its right?", NUMBER, lambda look: [look.stages_done]
    )
    yield Question(
        "description",
        "Which digits are on its keys, from left to right?",
        DIGITS,
        lambda look: [" ".join(map(str, look.labels))],
    )
    yield from chain.from_iterable(map(_about, _DIGITS))


def _about(digit: int) -> Iterator[Question[MemoryLook]]:
    text = f"Which digit is on its {KEY_NAMES[digit - 1]} from the left?"
    yield Question("reading", text, NUMBER, lambda look: [look.labels[digit - 1]])
    text = f"Counting its keys from the left, which one has a {digit}?"
    yield Question("coordinates", text, ORDINAL, lambda look: [ORDINALS[look.labels.index(digit)]])


def _targets(rules: RuleSet) -> Iterator[Target[MemoryLook] | Trait[MemoryLook]]:
    yield Target(
        "recognition",
        "the key with a higher digit than the screen's",
        lambda look: [name for name, label in zip(KEY_NAMES, look.labels, strict=True) if label > (look.display or 0)],
    )
    yield from chain.from_iterable(map(_with_digit, _DIGITS))


def _with_digit(digit: int) -> Iterator[Target[MemoryLook] | Trait[MemoryLook]]:
    yield Target("reading", f"the key with a {digit}", lambda look: [KEY_NAMES[look.labels.index(digit)]])
    yield Target(
        "position",
        f"the key just to the right of the key with a {digit}",
        lambda look: KEY_NAMES[look.labels.index(digit) + 1 :][:1],
    )
    yield Target("counting", f"the {KEY_NAMES[digit - 1]} from the left", lambda look: [KEY_NAMES[digit - 1]])
    yield Trait("reading", f"whose screen shows {digit}", lambda look: look.display == digit)


def _changes(before: MemoryLook, after: MemoryLook) -> list[str]:
    return stage_changes(before.stages_done, after.stages_done, "digits", is_same=before == after)


def _puzzle(play: Play) -> Puzzle:
    rules = play.bomb.rules.memory
    presses: list[MemoryPress] = []
    stage = 1 + play.random.below(len(rules.stages))
    for _ in range(1, stage):
        index = KEY_NAMES.index(play.module.right_moves()[0].part)
        presses.append(MemoryPress(index + 1, play.module.look().labels[index]))
        play.press(KEY_NAMES[index])
    look = play.module.look()
    history = "".join(
        f"Stage {earlier}'s key was in position {press.position}, with the digit {press.label}. "
        for earlier, press in enumerate(presses, 1)
    )

    def solve(facts: Facts) -> str:
        return f"the {KEY_NAMES[rules.press(int(facts['screen']), look.labels, presses).position - 1]}"

    return Puzzle(
        f"A Memory module is at stage {stage}. {history}Now the screen shows {{screen}}, and from the left the keys "
        f"read {', '.join(map(str, look.labels))}. Counting from the left, which key must be pressed?",
        {"screen": str(look.display)},
        solve,
        {"screen": tuple(map(str, _DIGITS))},
    )


TOPIC = Topic("the module with one large digit above four digit keys", 4, _questions, _targets, _changes, _puzzle)
