"""A manual is printed once for each size, and can then travel to any number of actors."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Protocol

from gptnt_ray.config.digest import digest
from gptnt_ray.config.errors import InputError, unknown
from gptnt_ray.drawing.png import png
from gptnt_ray.drawing.shapes import Size
from gptnt_ray.rules.manual import module_pages, needy_pages, widget_pages
from gptnt_ray.rules.manual.blocks import Page, PageBlock
from gptnt_ray.rules.manual.typesetting import page_picture
from gptnt_ray.rules.rule_set import RuleSet, rule_set

_PICTURES_VERSION = 1
"""Raise it with any change to how pages look: their text is hashed, but their pixels are not."""

_MODULE_PAGES: dict[str, Callable[[RuleSet], list[Page]]] = {
    "Wires": module_pages.wires,
    "BigButton": module_pages.button,
    "Keypad": module_pages.keypad,
    "Simon": module_pages.simon,
    "WhosOnFirst": module_pages.whos_on_first,
    "Memory": module_pages.memory,
    "Morse": module_pages.morse,
    "Venn": module_pages.venn,
    "WireSequence": module_pages.wire_sequence,
    "Maze": module_pages.maze,
    "Password": module_pages.password,
}
_WIDGET_SECTIONS: dict[str, Callable[[RuleSet], list[PageBlock]]] = {
    "IndicatorWidget": widget_pages.indicators,
    "BatteryWidget": widget_pages.batteries,
    "PortWidget": widget_pages.ports,
}
DOCUMENT_IDS = (*_MODULE_PAGES, *_WIDGET_SECTIONS)
EXTRA_PAGES: dict[str, Callable[[RuleSet], list[Page]]] = {
    "NeedyVentGas": needy_pages.vent_gas,
    "NeedyCapacitor": needy_pages.capacitor,
    "NeedyKnob": needy_pages.knob,
}
"""They are in a manual only where its profile or its missions call for them."""


class PrintedPage(NamedTuple):
    text: str
    png: bytes


class Manual(Protocol):
    @property
    def digest(self) -> str: ...

    @property
    def rule_seed(self) -> int | None:
        """The rules that it describes, where that is known."""

    @property
    def texts(self) -> list[str]: ...

    def printed(self, size: Size) -> list[PrintedPage]: ...


@dataclass(frozen=True)
class BuiltInManual:
    rules: RuleSet
    documents: Sequence[str] = DOCUMENT_IDS

    def __post_init__(self) -> None:
        for name in self.documents:
            if name not in (known := (*DOCUMENT_IDS, *EXTRA_PAGES)):
                raise InputError(unknown("document", name, known))

    def covering(self, modules: Iterable[str]) -> "BuiltInManual":
        """With a page for each of these modules that the standard manual leaves out."""
        missing = EXTRA_PAGES.keys() & set(modules) - set(self.documents)
        return replace(self, documents=(*self.documents, *sorted(missing))) if missing else self

    @property
    def rule_seed(self) -> int | None:
        return self.rules.rule_seed

    @property
    def pages(self) -> list[Page]:
        writers = _MODULE_PAGES | EXTRA_PAGES
        pages = [page for name in self.documents if name in writers for page in writers[name](self.rules)]
        edges = [b for name in self.documents if name in _WIDGET_SECTIONS for b in _WIDGET_SECTIONS[name](self.rules)]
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
    """The standard manual for a rule seed, and the pages of any other `modules`, such as a mission's components."""
    return BuiltInManual(rule_set(rule_seed)).covering(modules)


@dataclass(frozen=True)
class PrintedManual:
    digest: str
    rule_seed: int | None
    texts: list[str]
    size: Size
    pages: list[PrintedPage]

    def printed(self, size: Size) -> list[PrintedPage]:
        assert size == self.size
        return self.pages


_printed: dict[tuple[str, Size], PrintedManual] = {}


def printed_at(manual: Manual, size: Size) -> PrintedManual:
    if (key := (manual.digest, size)) not in _printed:
        _printed[key] = PrintedManual(manual.digest, manual.rule_seed, manual.texts, size, manual.printed(size))
    return _printed[key]
