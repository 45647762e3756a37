"""The built-in manual. It is printed once for each size, and can then travel to any number of actors."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import NamedTuple, Protocol

from gptnt_ray.config.digest import digest
from gptnt_ray.config.errors import InputError, unknown
from gptnt_ray.drawing.canvas import Size, png
from gptnt_ray.rules.manual.blocks import Page
from gptnt_ray.rules.manual.module_pages import MODULE_PAGES, NEEDY_PAGES, WIDGET_SECTIONS
from gptnt_ray.rules.manual.typesetting import page_picture
from gptnt_ray.rules.rule_set import RuleSet, rule_set
from gptnt_ray.rules.tables import MazeRules

_PICTURES_VERSION = 1
"""Raise it with any change to how pages look: their text is hashed, but their pixels are not."""

DOCUMENT_IDS = (*MODULE_PAGES, *WIDGET_SECTIONS)
EXTRA_PAGES: dict[str, Callable[[RuleSet], list[Page]]] = dict(NEEDY_PAGES)
"""The pages that a manual has only if its manual profile or its missions call for them."""


class PrintedPage(NamedTuple):
    """A page as the Expert gets it: its text and its picture."""

    text: str
    png: bytes


class Manual(Protocol):
    """Pages for the Expert, with a digest that identifies them."""

    @property
    def digest(self) -> str: ...

    @property
    def rule_seed(self) -> int | None:
        """The rules that it describes, where that is known."""

    @property
    def texts(self) -> list[str]: ...

    def printed(self, size: Size) -> list[PrintedPage]:
        """Return the pages with pictures of this size."""


@dataclass(frozen=True)
class BuiltInManual:
    """The manual that is written from a rule set, with the pages of `documents`."""

    rules: RuleSet
    documents: Sequence[str] = DOCUMENT_IDS

    def __post_init__(self) -> None:
        for name in self.documents:
            if name not in (known := (*DOCUMENT_IDS, *EXTRA_PAGES)):
                raise InputError(unknown("document", name, known))

    def covering(self, modules: Iterable[str]) -> "BuiltInManual":
        """Return this manual with a page added for each of these modules that the standard one leaves out."""
        missing = EXTRA_PAGES.keys() & set(modules) - set(self.documents)
        return replace(self, documents=(*self.documents, *sorted(missing))) if missing else self

    @property
    def rule_seed(self) -> int | None:
        return self.rules.rule_seed

    @property
    def pages(self) -> list[Page]:
        """Its modules' pages, and then one for the bomb's edges."""
        writers = MODULE_PAGES | EXTRA_PAGES
        pages = [page for name in self.documents if name in writers for page in writers[name](self.rules)]
        edges = [b for name in self.documents if name in WIDGET_SECTIONS for b in WIDGET_SECTIONS[name](self.rules)]
        return [*pages, Page("On the bomb's edges", tuple(edges))] if edges else pages

    @property
    def texts(self) -> list[str]:
        return [page.text for page in self.pages]

    @cached_property
    def digest(self) -> str:
        return digest([_PICTURES_VERSION, self.rules.digest, self.texts])

    def printed(self, size: Size) -> list[PrintedPage]:
        return [PrintedPage(page.text, png(page_picture(page, size))) for page in self.pages]


def built_in_manual(rule_seed: int = 1, modules: Iterable[str] = ()) -> Manual:
    """Return the standard manual for a rule seed, with pages for any other `modules`, such as a mission's."""
    return BuiltInManual(rule_set(rule_seed)).covering(modules)


@dataclass(frozen=True)
class PrintedManual:
    """A manual that has already been printed at one size."""

    digest: str
    rule_seed: int | None
    texts: list[str]
    size: Size
    pages: list[PrintedPage]

    def printed(self, size: Size) -> list[PrintedPage]:
        assert size == self.size
        return self.pages


_Printing = Callable[[], list[PrintedPage]]
_SHIPPED = (*DOCUMENT_IDS, *NEEDY_PAGES)
_printed: dict[tuple[str, Size], PrintedManual] = {}


def printed_at(manual: Manual, size: Size, elsewhere: Callable[[_Printing], list[PrintedPage]]) -> PrintedManual:
    """Print a manual at a size, once in each process. `elsewhere` may do so in one that has none of the user's code."""
    if (key := (manual.digest, size)) not in _printed:
        is_shipped = isinstance(manual, BuiltInManual) and all(each in _SHIPPED for each in manual.documents)
        pages = elsewhere(partial(manual.printed, size)) if is_shipped else manual.printed(size)
        _printed[key] = PrintedManual(manual.digest, manual.rule_seed, manual.texts, size, pages)
    return _printed[key]


@dataclass(frozen=True)
class TextManual:
    """The built-in manual with no pictures, for players that are shown none."""

    pictured: BuiltInManual

    @property
    def rule_seed(self) -> int | None:
        return self.pictured.rule_seed

    @cached_property
    def texts(self) -> list[str]:
        """The pages' text, with the mazes in words. No other picture holds anything that the text does not."""
        mazes = "\n".join(_maze_lines(self.pictured.rules.maze))
        return [page.text + (mazes if page.title == "Maze" else "") for page in self.pictured.pages]

    @cached_property
    def digest(self) -> str:
        return digest(self.texts)

    def printed(self, size: Size) -> list[PrintedPage]:
        return [PrintedPage(text, b"") for text in self.texts]


def _maze_lines(rules: MazeRules) -> Iterator[str]:
    yield "\n\nIn place of the pictures: the ways that are open from each dot (U up, D down, L left, R right)."
    for maze in rules.mazes:
        rings = " and ".join(f"r{row + 1}c{column + 1}" for row, column in sorted(maze.markers, key=lambda c: c[::-1]))
        yield f"\n## Rings {rings}"
        for row in range(rules.rows):
            ways = ("".join(way[0].upper() for way in maze.exits((row, column))) for column in range(rules.columns))
            yield ", ".join(f"r{row + 1}c{column} {open_ways}" for column, open_ways in enumerate(ways, 1))
