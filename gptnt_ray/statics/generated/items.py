"""Items, and drawing a set of them in which modules, right letters and refusals are spread evenly."""

from collections import Counter
from collections.abc import Callable, Container, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from gptnt_ray.config.digest import digest
from gptnt_ray.config.errors import InputError
from gptnt_ray.game.mission import MODULE_IDS
from gptnt_ray.rules.rule_set import RuleSet
from gptnt_ray.simulator.streams import UnityRandom
from gptnt_ray.statics.generated.answers import REFUSAL_TYPES
from gptnt_ray.statics.items import ABSENT, AMBIGUOUS

Columns = dict[str, Any]

_MOST_TRIES = 2000
_TRIES_FOR_A_TYPE = 40
_TRIES_FOR_A_POOL = 200
_REFUSALS = (None, None, AMBIGUOUS, None, ABSENT)


def random_for(*key: object) -> UnityRandom:
    """Return a generator that depends on the key alone, on any machine."""
    return UnityRandom(int(digest(key), 16))


class Item(NamedTuple):
    """A question. `drawn` makes the columns that need drawing, and two items with one `key` show the same."""

    columns: Columns
    drawn: dict[str, Callable[[], Any]]
    key: Hashable
    group: Hashable = None
    """The items among which its letter is balanced, if they are not all those of its module."""


class Row(Mapping[str, Any]):
    """An item's columns. Pictures are drawn each time that their column is read."""

    def __init__(self, item: Item) -> None:
        self._item = item

    def __getitem__(self, column: str) -> Any:
        return self._item.drawn[column]() if column in self._item.drawn else self._item.columns[column]

    def __contains__(self, column: object) -> bool:
        return column in self._item.drawn or column in self._item.columns

    def __iter__(self) -> Iterator[str]:
        return iter(self._item.columns | self._item.drawn)

    def __len__(self) -> int:
        return len(self._item.columns) + len(self._item.drawn)


class Pool(NamedTuple):
    """Names the bombs from which a stretch of a module's items is chosen."""

    seed: int
    rules: RuleSet
    module: str
    number: tuple[int, int]

    def __hash__(self) -> int:
        return hash((self.seed, self.rules.digest, self.module, self.number))


@dataclass
class Order:
    """What the item at one place of a set must be."""

    dataset: str
    seed: int
    rules: RuleSet
    index: int
    taken: Container[Hashable]
    """The keys of the items that came before."""
    earlier: Mapping[Hashable, int]
    """How many items of each group came before."""
    tries: int = 0
    random: UnityRandom = field(init=False)

    def __post_init__(self) -> None:
        self.random = random_for(self.dataset, self.seed, self.index)

    @property
    def module(self) -> str:
        return MODULE_IDS[self.index % len(MODULE_IDS)]

    def pool(self, stretch: int) -> Pool:
        """Name the pool that this `stretch` of the module's items shares or, after many tries, a spare one."""
        number = (self.index // len(MODULE_IDS) // stretch, self.tries // _TRIES_FOR_A_POOL)
        return Pool(self.seed, self.rules, self.module, number)

    @property
    def refusal(self) -> str | None:
        """The refusal that must be right, if any. In 275 items, each module has each refusal once at each letter."""
        size = len(_REFUSALS)
        shift = self.index % len(MODULE_IDS) + self.index // (size * len(MODULE_IDS))
        return _REFUSALS[(self.index + shift) % size]

    def right_place(self, options: int) -> int:
        """Return the place of the right option. There are 11 modules, so each one meets every place in turn."""
        block = self.index // (options * options * len(MODULE_IDS))
        return random_for(self.dataset, self.seed, "letters", block).shuffled(range(options))[self.index % options]

    def question_type(self, types: Sequence[str]) -> str:
        """Draw a type. It is kept for many tries, so that a type whose tries often fail is no rarer for it."""
        stretch = self.tries // _TRIES_FOR_A_TYPE
        return random_for(self.dataset, self.seed, "type", self.index, stretch).pick(sorted(set(types)))

    def tags(self, answer: str, **others: str) -> list[str]:
        """Write the item's `categories`."""
        refusal = {"hallucination_type": REFUSAL_TYPES[answer]} if answer in REFUSAL_TYPES else {}
        return [f"{key}={value}" for key, value in ({"module": self.module.lower()} | others | refusal).items()]


Maker = Callable[[Order], Item | None]
"""Makes one try at an item."""


def draw_items(make: Maker, dataset: str, count: int, seed: int, rules: RuleSet) -> list[Item]:
    """Draw distinct items. None depends on the count, so a longer list begins with a shorter one."""
    items: dict[Hashable, Item] = {}
    groups: Counter[Hashable] = Counter()
    for index in range(count):
        order = Order(dataset, seed, rules, index, items, groups)
        while (item := make(order)) is None or item.key in items:
            order.tries += 1
            if order.tries == _MOST_TRIES:
                raise InputError(
                    f"count: {count:,} items cannot be reached. Under the rules {rules.name}, this task runs out of "
                    f"distinct questions on {order.module} after {index:,} items."
                )
        items[item.key] = item
        groups[item.group] += 1
    return list(items.values())
