"""All the items of one task: from GPTNT's dataset, from a local copy, or generated."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Protocol

from gptnt_ray.config.digest import digest
from gptnt_ray.config.errors import InputError, blamed
from gptnt_ray.results.statics import StaticsIdentity
from gptnt_ray.rules.manual.own_manual import read_manual
from gptnt_ray.statics.items import Item, Row, read_item
from gptnt_ray.statics.module_names import TITLES, pages_by_module
from gptnt_ray.statics.tasks import Task

_OWNER = "GPTNT"


class _Rows(Protocol):
    def __len__(self) -> int: ...

    def __getitem__(self, index: int, /) -> Row: ...

    @property
    def digest(self) -> str: ...


@dataclass(frozen=True)
class ItemSet:
    """A task's items, which are read one at a time."""

    task: Task
    source: str
    """Where they come from, in words."""
    identity: StaticsIdentity
    digest: str
    size: int
    planned: int
    """How many are asked, from the first."""
    read: Callable[[int], Item]

    def limited_to(self, limit: int | None) -> "ItemSet":
        """Plan only the first items."""
        return replace(self, planned=min(self.size, limit or self.size))

    @contextmanager
    def item(self, index: int) -> Iterator[Item]:
        """Give an item. What is wrong with it inside the block is reported with its row."""
        with blamed(self.source, f"row {index}"):
            yield self.read(index)

    def checked(self) -> "ItemSet":
        """Give the set, or raise InputError for the first planned item that cannot be asked or scored."""
        for index in range(self.planned):
            with self.item(index) as item:
                item.shown()
                if item.target:
                    item.target()
        return self


def dataset_items(task: Task, path: Path | None, revision: str | None, manual: Path | None) -> ItemSet:
    """Load a task's dataset from a local copy, or else from the hub."""
    from gptnt_ray.statics.dataset_rows import hub_rows, local_rows

    pages = pages_by_module(read_manual(manual).texts) if manual else None
    if path:
        return _from_rows(task, local_rows(path, task.split), str(path), _identity(task, "local"), pages)
    rows, commit = hub_rows(name := f"{_OWNER}/{task.dataset}", task.split, revision)
    source = f"{name} at {commit[:8] if commit else 'an unknown revision'}"
    return _from_rows(task, rows, source, _identity(task, name, revision, commit), pages)


def generated_items(task: Task, count: int | None, seed: int, rule_seed: str) -> ItemSet:
    """Draw a task's twin."""
    from gptnt_ray.statics.generated import question_set

    stated: dict[str, Any] = {"count": count, "state_split": task.state_split}
    rows = question_set(task.command, seed=seed, rule_seed=rule_seed, **{k: v for k, v in stated.items() if v})
    source = f"generated with seed {seed} and rules {rule_seed}"
    return _from_rows(task, rows, source, _identity(task, "generated", commit=rows.digest))


def how_do_you_items(task: Task, attempts: int) -> ItemSet:
    """Ask how each module is solved. Each attempt follows the last, so that more can be added."""
    questions = [
        f"Explain how to solve the {title} module in Keep Talking and Nobody Explodes." for title in TITLES.values()
    ]
    items = [Item(question, tags=(("module", name),)) for name, question in zip(TITLES, questions, strict=True)]
    size, identity = attempts * len(items), _identity(task, "generated")
    return ItemSet(task, "the modules", identity, digest(questions), size, size, lambda n: items[n % len(items)])


def _from_rows(
    task: Task, rows: _Rows, source: str, identity: StaticsIdentity, pages: dict[str, list[str]] | None = None
) -> ItemSet:
    if not (size := len(rows)):
        raise InputError(f"{source} has no rows.")
    content = rows.digest if pages is None else digest([rows.digest, pages])
    return ItemSet(task, source, identity, content, size, size, lambda index: read_item(task, rows[index], pages))


def _identity(task: Task, name: str, revision: str | None = None, commit: str | None = None) -> StaticsIdentity:
    return StaticsIdentity(
        task_name=task.name,
        hf_repo_id=name,
        dataset_split=task.split,
        requested_revision=revision,
        resolved_revision=commit,
    )
