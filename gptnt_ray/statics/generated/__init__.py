"""Seeded question sets with exact answers, one for each of GPTNT's dataset tasks, in the columns of its datasets."""

from collections.abc import Iterator, Sequence

from pydantic import Field

from gptnt_ray.config.digest import digest
from gptnt_ray.config.errors import InputError, blamed, unknown
from gptnt_ray.config.validation import Count, StrictModel, Whole, validated
from gptnt_ray.rules.manual.manual import BuiltInManual
from gptnt_ray.rules.rule_file import rules_named
from gptnt_ray.rules.rule_set import RuleSet, rule_set
from gptnt_ray.simulator.simulator import SIMULATOR_VERSION
from gptnt_ray.statics.generated import (
    defuser_vqa,
    expert_vqa,
    grounding,
    manual_grounding,
    manual_ocr,
    state_recognition,
)
from gptnt_ray.statics.generated.items import Item, Maker, Row, draw_items
from gptnt_ray.statics.tasks import STATE_RECOGNITION, STATE_SPLITS

__all__ = ["DEFAULT_COUNT", "STATE_SPLITS", "TASKS", "QuestionSet", "question_set"]

QUESTIONS_VERSION = 1
"""Part of every set's digest. Raise it with any change to the items that a set holds."""
DEFAULT_COUNT = 550
MOST_ITEMS = 22_000

# Tasks that name one dataset ask the same questions, as GPTNT's do.
_DATASETS: dict[str, tuple[str, Maker]] = {
    "defuser-grounding-coordinates": ("grounding", grounding.with_coordinates),
    "defuser-grounding-som": ("grounding", grounding.with_marks),
    "defuser-vqa-oe": ("open", defuser_vqa.open_ended),
    "defuser-vqa-mcq": ("options", defuser_vqa.with_options),
    "expert-vqa": ("rules", expert_vqa.item),
    "expert-vqa-no-manual": ("rules", expert_vqa.item),
    "expert-ocr": ("ocr", manual_ocr.item),
    "expert-ocr-with-text": ("ocr", manual_ocr.item),
    "expert-element-grounding": ("elements", manual_grounding.item),
}
TASKS = tuple(sorted((*_DATASETS, STATE_RECOGNITION)))


class QuestionSet:
    """The rows of a task's dataset, and a digest of all that decides them but their number."""

    def __init__(self, items: Sequence[Item], digest: str) -> None:
        self._items = items
        self.digest = digest

    def __len__(self) -> int:
        return len(self._items)

    def __getitem__(self, index: int) -> Row:
        return Row(self._items[index])

    def __iter__(self) -> Iterator[Row]:
        return map(self.__getitem__, range(len(self)))


class _Arguments(StrictModel):
    count: Count = Field(le=MOST_ITEMS)
    seed: Whole


def question_set(
    task: str, count: int = DEFAULT_COUNT, seed: int = 0, rule_seed: int | str = 1, state_split: str = "state-change"
) -> QuestionSet:
    """Draw a task's questions. `rule_seed` is a shipped rule seed, or any name that a manifest's `rules` takes.

    The same arguments give the same set on any machine, and a longer set begins with a shorter one.
    """
    if task not in TASKS:
        raise InputError(unknown("task", task, TASKS))
    if state_split not in STATE_SPLITS:
        raise InputError(unknown("state split", state_split, STATE_SPLITS))
    given = validated(_Arguments, {"count": count, "seed": seed}, f"sim-{task}")
    with blamed(f"sim-{task}"):
        rules = _rules(str(rule_seed))
        dataset, make = _DATASETS.get(task) or (state_split, state_recognition.SPLITS[state_split])
        items = draw_items(make, dataset, given.count, given.seed, rules)
    versions = [QUESTIONS_VERSION, SIMULATOR_VERSION, BuiltInManual(rules).digest]
    return QuestionSet(items, digest([*versions, task, dataset, given.seed]))


def _rules(name: str) -> RuleSet:
    return rule_set(int(name)) if name.isdecimal() else rules_named(name)
