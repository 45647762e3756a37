"""Questions on what a module shows, with options or open."""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial
from typing import Any

from gptnt_ray.game.observation import MOST_FRAMES
from gptnt_ray.statics.generated.choices import Case, by_answer, choose, values_of
from gptnt_ray.statics.generated.items import Columns, Item, Order, Pool
from gptnt_ray.statics.generated.modules import TOPICS
from gptnt_ray.statics.generated.plays import Recording, frames
from gptnt_ray.statics.generated.topic import Question
from gptnt_ray.statics.generated.views import ITEMS_TO_A_POOL, views

_FEWEST_VALUES = 3
_WHEN_TO_REFUSE = (
    'Choose "More information needed" if the question could mean several things that give different answers, '
    'and "None" if what it asks about is not in view.'
)


@dataclass
class _Asked:
    """A question, put to every view of a pool."""

    question: Question[Any]
    pool: Pool
    is_on_film: bool

    @property
    def text(self) -> str:
        film = "The frames are in order, a quarter of a second apart. " if self.is_on_film else ""
        return f"{film}Look at {TOPICS[self.pool.module].noun}. {self.question.text}"

    @cached_property
    def groups(self) -> dict[str, list[Case[Recording]]]:
        return by_answer(self._cases())

    @cached_property
    def groups_without_zero(self) -> dict[str, list[Case[Recording]]]:
        """A count of 0 could fairly be answered with "None"."""
        return by_answer(case for cases in self.groups.values() for case in cases if "0" not in case.fits)

    def _cases(self) -> Iterator[Case[Recording]]:
        for view in views(self.pool):
            shown = view.last(MOST_FRAMES if self.is_on_film else 1)
            films = shown.films(self.pool.module).values()
            found = [[*map(str, self.question.read(film if self.is_on_film else film[0]))] for film in films]
            answers = [answer for each in found for answer in each]
            fits = list(dict.fromkeys(answers))
            # It is debatable what to say if several things give one answer, or if only one of two modules gives any.
            if not answers or (all(found) and (len(answers) == 1 or len(fits) > 1)):
                yield Case(shown, fits)


@lru_cache(maxsize=32)
def _questions(pool: Pool) -> list[_Asked]:
    topic = TOPICS[pool.module]
    stills = [_Asked(question, pool, is_on_film=False) for question in topic.questions(pool.rules)]
    return stills + [_Asked(question, pool, is_on_film=True) for question in topic.film_questions]


def _pick(order: Order) -> _Asked:
    questions = _questions(order.pool(ITEMS_TO_A_POOL))
    kind = order.question_type([each.question.type for each in questions])
    return order.random.pick([each for each in questions if each.question.type == kind])


def with_options(order: Order) -> Item | None:
    """Try to make a question with three values and the two refusals as its options."""
    asked = _pick(order)
    text = f"{asked.text} {_WHEN_TO_REFUSE}"
    if (choice := choose(order, asked.groups_without_zero, partial(picture_key, text), refusals=True)) is None:
        return None
    columns = {"options": choice.options, "ground_truth": choice.answer}
    tags = order.tags(choice.answer, question_type=asked.question.type)
    return picture_item(text, choice.about, tags, columns)


def open_ended(order: Order) -> Item | None:
    """Try to make a question without options. Each answer that it can have is equally likely."""
    asked = _pick(order)
    form, values = asked.question.form, values_of(asked.groups)
    if form is None or len(values) < _FEWEST_VALUES:
        return None
    answer = order.random.pick(values)
    shown = order.random.pick(asked.groups[answer]).about
    tags = order.tags(answer, question_type=asked.question.type)
    return picture_item(f"{asked.text} {form.request}", shown, tags, {"ground_truth": form.spellings(answer)})


def picture_key(text: str, shown: Recording) -> Hashable:
    """Give what two items must not share."""
    return text, shown.scenes


def picture_item(text: str, shown: Recording, tags: list[str], columns: Columns) -> Item:
    """Build an item that shows a recording's frames."""
    columns = {"model_input": text, **columns, "categories": tags, "metadata": shown.metadata()}
    return Item(columns, {"input_images": partial(frames, shown.scenes)}, picture_key(text, shown))
