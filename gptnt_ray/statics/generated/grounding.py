"""Orders to click a described thing, answered with a point or with the letter of a mark."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial
from string import ascii_uppercase
from typing import Any

import numpy as np
from PIL import Image

from gptnt_ray.drawing.canvas import FRAME
from gptnt_ray.drawing.marks import Overlay
from gptnt_ray.simulator.pictures import picture
from gptnt_ray.simulator.scene import FaceScene
from gptnt_ray.simulator.targets import targets_in
from gptnt_ray.statics.generated.answers import REFUSAL_TYPES
from gptnt_ray.statics.generated.choices import Case, by_answer, values_of
from gptnt_ray.statics.generated.items import Columns, Item, Order, Pool, random_for
from gptnt_ray.statics.generated.modules import TOPICS
from gptnt_ray.statics.generated.plays import Recording, frames
from gptnt_ray.statics.generated.topic import Target, Trait
from gptnt_ray.statics.generated.views import ITEMS_TO_A_POOL, views

_ONE_WHOLE_MODULE_IN = 8


@dataclass
class _Sought:
    """A description, looked for in every view of a pool."""

    target: Target[Any] | Trait[Any]
    pool: Pool

    @property
    def phrase(self) -> str:
        noun = TOPICS[self.pool.module].noun
        if isinstance(self.target, Target):
            return f"{self.target.phrase}, on {noun}"
        return f"{noun}, the one {self.target.clause}" if self.target.clause else noun

    @cached_property
    def groups(self) -> dict[str, list[Case[Recording]]]:
        return by_answer(self._cases())

    def _cases(self) -> Iterator[Case[Recording]]:
        """Only a zoomed view has marks on parts, and only a view of the whole face has marks on modules."""
        for shown in (view.last(1) for view in views(self.pool)):
            looks = {slot: film[0] for slot, film in shown.films(self.pool.module).items()}
            is_zoomed = shown.scenes[0].focus is not None
            if isinstance(self.target, Target):
                parts = [part for look in looks.values() for part in self.target.find(look)]
                if is_zoomed or len(parts) != 1:
                    yield Case(shown, parts)
            elif not is_zoomed and (len(looks) == 2 or not self.target.clause):
                yield Case(shown, [str(slot) for slot, look in looks.items() if self.target.holds(look)])


@lru_cache(maxsize=32)
def _descriptions(pool: Pool) -> list[_Sought]:
    """List the descriptions, of which the first is that of the module itself."""
    targets = [Trait("recognition", "", lambda look: True), *TOPICS[pool.module].targets(pool.rules)]
    return [_Sought(target, pool) for target in targets]


def with_marks(order: Order) -> Item | None:
    """Try to make an item whose answer is a mark's letter."""
    return _item(order, by_point=False)


def with_coordinates(order: Order) -> Item | None:
    """Try to make an item whose answer is any point of a mask."""
    return _item(order, by_point=True)


def _item(order: Order, *, by_point: bool) -> Item | None:
    whole, *others = _descriptions(order.pool(ITEMS_TO_A_POOL))
    descriptions = [whole] if order.tries == 0 and order.random.below(_ONE_WHOLE_MODULE_IN) == 0 else others
    kind = order.question_type([each.target.type for each in descriptions])
    sought = order.random.pick([each for each in descriptions if each.target.type == kind])
    values = values_of(sought.groups)
    if not values or not REFUSAL_TYPES.keys() <= sought.groups.keys():  # or its wording would give the answer away
        return None
    answer = order.refusal or order.random.pick(values)
    shown = order.random.pick(sought.groups[answer]).about
    [scene] = shown.scenes
    letters = _letters(order, scene, answer)
    columns: Columns = {
        "model_input": sought.phrase,
        "hallucination": REFUSAL_TYPES.get(answer),
        "categories": order.tags(answer, question_type=kind),
        "metadata": shown.metadata(),
    }
    drawn: dict[str, Callable[[], object]] = {
        "frames": partial(frames, [scene]),
        "som_image": partial(_marked, scene, letters),
        "segmentation_mask": partial(_mask, scene),
    }
    if by_point and answer in letters:
        drawn["ground_truth"] = partial(_pixels_of, scene, answer)
    else:
        columns["ground_truth"] = letters.get(answer, answer)
    if not by_point:
        columns["option_count"] = len(letters)
    return Item(columns, drawn, (sought.phrase, scene), (order.module, len(letters)) if answer in letters else None)


def _letters(order: Order, scene: FaceScene, answer: str) -> dict[str, str]:
    """Letter the marks in a random order. In reading order, a part's name would often tell its letter."""
    names = order.random.shuffled([part.name for part in targets_in(scene).parts])
    if answer in names:
        group = (order.module, len(names))
        lap, step = divmod(order.earlier[group], len(names))
        names.remove(answer)
        names.insert(random_for("marks", order.seed, group, lap).shuffled(range(group[1]))[step], answer)
    return dict(zip(names, ascii_uppercase, strict=False))


def _mask(scene: FaceScene) -> Image.Image:
    return targets_in(scene).mask(FRAME)


def _marked(scene: FaceScene, letters: dict[str, str]) -> Image.Image:
    marks = [mark._replace(letter=letters[name]) for name, mark in targets_in(scene).marks().items()]
    return Overlay(marks, np.asarray(_mask(scene))).drawn_on(picture(scene, FRAME))


def _pixels_of(scene: FaceScene, name: str) -> str:
    """Write a 1 for each pixel of a part and a 0 for every other, row by row."""
    is_inside = np.asarray(_mask(scene)) == targets_in(scene).marks()[name].region.number
    return bytes(is_inside.astype(np.uint8) + ord("0")).decode()
