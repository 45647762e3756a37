"""Questions on what the manual says for a reported module. The rules that judge a press give the answers."""

from collections import defaultdict
from collections.abc import Iterator
from functools import lru_cache, partial
from string import ascii_uppercase
from typing import NamedTuple

from gptnt_ray.simulator.streams import UnityRandom
from gptnt_ray.statics.generated.choices import Case, by_answer, choose
from gptnt_ray.statics.generated.items import Item, Order, Pool, random_for
from gptnt_ray.statics.generated.modules import TOPICS
from gptnt_ray.statics.generated.pages import pictures, sheets_of
from gptnt_ray.statics.generated.plays import Play, Recording
from gptnt_ray.statics.generated.topic import Puzzle

_ITEMS_TO_A_POOL = 25
_POOL_SIZE = 150
_WHEN_TO_REFUSE = (
    'The Defuser is unsure of one thing. Choose "More information needed" if both alternatives are possible and '
    'lead to different answers, and "None" if no other option is right.'
)


class _Report(NamedTuple):
    text: str
    play: Recording


def _cases(random: UnityRandom, puzzle: Puzzle, play: Recording) -> Iterator[tuple[str, Case[_Report]]]:
    """Report a module once for each fact that may be in doubt. Every report has a doubt, so it tells nothing."""
    facts = dict(puzzle.facts)
    slips = [(name, wrong) for name, values in puzzle.slips.items() for wrong in values]
    if has_slip := bool(slips) and random.below(4) == 0:
        facts.update([random.pick(slips)])
    for name, values in puzzle.doubts.items():
        other = random.pick(values)
        if other == facts[name] or (has_slip and other in facts.values()):
            continue
        alternatives = random.shuffled([facts[name], other])
        fits = list(dict.fromkeys(filter(None, (puzzle.solve(facts | {name: each}) for each in alternatives))))
        if not (has_slip and fits):  # so that an answer is always right for the bomb that was dealt
            text = puzzle.report.format_map(facts | {name: "either {} or {}".format(*alternatives)})
            yield name, Case(_Report(text, play), fits, puzzle.plausible)


@lru_cache(maxsize=32)
def _reports(pool: Pool) -> dict[str, dict[str, list[Case[_Report]]]]:
    """Group reports by the fact that is in doubt, and then by their answer."""
    random = random_for("reports", pool.seed, pool.module, pool.number)
    cases = defaultdict(list)
    for _ in range(_POOL_SIZE):
        play = Play(random, pool.rules, [pool.module])
        play.zoom_into(*play.slots_of(pool.module))
        puzzle = TOPICS[pool.module].puzzle(play)
        for doubt, case in _cases(random, puzzle, play.recording()):
            cases[doubt].append(case)
    return {doubt: by_answer(each) for doubt, each in cases.items()}


def item(order: Order) -> Item | None:
    """Try to make a question with three moves and the two refusals as its options."""
    reports = order.random.pick(list(_reports(order.pool(_ITEMS_TO_A_POOL)).values()))
    if (choice := choose(order, reports, lambda report: report.text, refusals=True)) is None:
        return None
    sheets = sheets_of(order.rules, order.module)
    columns = {
        "model_input": lettered(f"{choice.about.text} {_WHEN_TO_REFUSE}", choice.options),
        "page_number": [sheet.number for sheet in sheets],
        "manual_texts": [sheet.page.text for sheet in sheets],
        "ground_truth": ascii_uppercase[choice.options.index(choice.answer)],
        "option_count": len(choice.options),
        "categories": order.tags(choice.answer),
        "metadata": choice.about.play.metadata(answer=choice.answer),
    }
    return Item(columns, {"images": partial(pictures, [sheet.page for sheet in sheets])}, choice.about.text)


def lettered(question: str, options: list[str]) -> str:
    """Write a question with its options below it."""
    lines = (f"{letter}. {option}" for letter, option in zip(ascii_uppercase, options, strict=False))
    return "\n".join((question, "", *lines))
