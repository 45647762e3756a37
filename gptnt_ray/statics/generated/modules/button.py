"""Questions on the Button."""

from collections.abc import Iterator
from itertools import chain

from gptnt_ray.rules.rule_set import RuleSet
from gptnt_ray.simulator.modules.button import ButtonLook
from gptnt_ray.statics.generated.answers import COLOUR, TEXT
from gptnt_ray.statics.generated.plays import Play
from gptnt_ray.statics.generated.topic import (
    EDGES,
    Facts,
    Puzzle,
    Question,
    Target,
    Topic,
    Trait,
    edge_doubts,
    edge_facts,
    edgework_of,
)


def _questions(rules: RuleSet) -> Iterator[Question[ButtonLook]]:
    yield Question("color", "What colour is the button?", COLOUR, lambda look: [look.color])
    yield Question(
        "color", "In what colour is the strip beside it lit?", COLOUR, lambda look: filter(None, [look.strip])
    )
    yield Question("reading", "Which word is on the button?", TEXT, lambda look: [look.word])
    yield Question(
        "description", "What is the button like?", None, lambda look: [f"{look.color}, with {look.word} on it"]
    )


def _targets(rules: RuleSet) -> Iterator[Target[ButtonLook] | Trait[ButtonLook]]:
    yield from chain.from_iterable(map(_coloured, rules.button.colors))
    yield from chain.from_iterable(_worded(word.upper()) for word in rules.button.words)


def _coloured(colour: str) -> Iterator[Target[ButtonLook] | Trait[ButtonLook]]:
    yield Target("color", f"the {colour} button", lambda look: ["button"] if look.color == colour else [])
    yield Trait("color", f"whose button is {colour}", lambda look: look.color == colour)
    yield Trait("color", f"whose strip is lit in {colour}", lambda look: look.strip == colour)


def _worded(word: str) -> Iterator[Target[ButtonLook] | Trait[ButtonLook]]:
    yield Target("reading", f"the button that reads {word}", lambda look: ["button"] if look.word == word else [])
    yield Trait("reading", f"whose button reads {word}", lambda look: look.word == word)


def _changes(before: ButtonLook, after: ButtonLook) -> list[str]:
    if before.strip == after.strip:
        return []
    return [f"The strip lit up in {after.strip}" if after.strip else "The strip went dark"]


def _puzzle(play: Play) -> Puzzle:
    rules, look = play.bomb.rules.button, play.module.look()

    def solve(facts: Facts) -> str:
        action = rules.action_for(facts["colour"], facts["word"], edgework_of(play, facts))
        if action == "hold":
            return f"hold it, and let go when {rules.release_when[facts['strip']].phrase()}"
        moment = rules.tap_moment(action)
        return f"tap it when {moment.phrase()}" if moment else "tap it at any moment"

    words = [word.upper() for word in rules.words]
    return Puzzle(
        "The Button is {colour}, and its word is {word}. If it is held, its strip will light up in {strip}. "
        f"{EDGES} What must be done with it?",
        {"colour": look.color, "word": look.word, "strip": play.random.pick(rules.colors)} | edge_facts(play),
        solve,
        {"colour": rules.colors, "word": words, "strip": rules.colors, "batteries": edge_doubts(play)["batteries"]},
    )


TOPIC = Topic("the module with one large round button", 1, _questions, _targets, _changes, _puzzle)
