"""Questions on Who's on First."""

from collections.abc import Iterator
from itertools import chain

from gptnt_ray.rules.rule_set import RuleSet
from gptnt_ray.simulator.modules.whos_on_first import KEY_NAMES, WhosOnFirstLook
from gptnt_ray.statics.generated.answers import NUMBER, TEXT, one_of
from gptnt_ray.statics.generated.plays import Play
from gptnt_ray.statics.generated.topic import Facts, Puzzle, Question, Target, Topic, stage_changes

_PLACES = [name.removesuffix(" key") for name in KEY_NAMES]


def _reading(look: WhosOnFirstLook, word: str) -> list[int]:
    return [index for index, label in enumerate(look.labels) if label == word]


def _questions(rules: RuleSet) -> Iterator[Question[WhosOnFirstLook]]:
    yield Question("reading", "What text is on its display?", TEXT, lambda look: filter(None, [look.display]))
    yield Question(
        "counting",
        "How many lights are lit in the small column at its right?",
        NUMBER,
        lambda look: [look.stages_done],
    )
    yield from map(_text_on, range(len(KEY_NAMES)))
    yield from map(_place_of, chain(*rules.whos_on_first.label_groups))


def _text_on(index: int) -> Question[WhosOnFirstLook]:
    return Question("reading", f"What text is on its {KEY_NAMES[index]}?", TEXT, lambda look: [look.labels[index]])


def _place_of(word: str) -> Question[WhosOnFirstLook]:
    text = f'Which key reads exactly "{word}"?'
    return Question("coordinates", text, one_of(*_PLACES), lambda look: [_PLACES[n] for n in _reading(look, word)])


def _targets(rules: RuleSet) -> Iterator[Target[WhosOnFirstLook]]:
    words = list(chain(*rules.whos_on_first.label_groups))
    yield from chain.from_iterable(map(_with_word, words))
    yield from map(_with_initial, dict.fromkeys(word[0] for word in words))


def _with_word(word: str) -> Iterator[Target[WhosOnFirstLook]]:
    key = f'the key that reads exactly "{word}"'
    yield Target("reading", key, lambda look: [KEY_NAMES[n] for n in _reading(look, word)])
    yield Target(
        "position",
        f"the key just below {key}",
        lambda look: [name for n in _reading(look, word) for name in KEY_NAMES[n + 2 : n + 3]],
    )


def _with_initial(letter: str) -> Target[WhosOnFirstLook]:
    return Target(
        "reading",
        f"the key whose text begins with {letter}",
        lambda look: [name for name, label in zip(KEY_NAMES, look.labels, strict=True) if label[0] == letter],
    )


def _changes(before: WhosOnFirstLook, after: WhosOnFirstLook) -> list[str]:
    return stage_changes(before.stages_done, after.stages_done, "words", is_same=before == after)


def _puzzle(play: Play) -> Puzzle:
    rules, look = play.bomb.rules.whos_on_first, play.module.look()
    displays = {f'"{text}"' if text else "no text at all": text for text in rules.read_position}
    keys = {place: f'"{label}"' for place, label in zip(_PLACES, look.labels, strict=True)}

    def solve(facts: Facts) -> str | None:
        if facts["display"] not in displays:
            return None
        labels = [facts[place][1:-1] for place in _PLACES]
        return f"the {KEY_NAMES[rules.key_to_press(displays[facts['display']], labels)]}"

    group = next(group for group in rules.label_groups if look.labels[0] in group)
    spare = [f'"{word}"' for word in group if word not in look.labels]
    labels = "; ".join(f"{place}: {{{place}}}" for place in _PLACES)
    return Puzzle(
        f"The display of a Who's on First module shows {{display}}. Its keys read, at {labels}. "
        "Which key must be pressed?",
        keys | {"display": next(shown for shown, text in displays.items() if text == look.display)},
        solve,
        dict.fromkeys(_PLACES, spare) | {"display": list(displays)},
        {"display": [f'"{word}"' for word in chain(*rules.label_groups) if word not in rules.read_position]},
    )


TOPIC = Topic("the module with a display above six word keys", 2, _questions, _targets, _changes, _puzzle)
