"""Which documents make up a suite's manual."""

from pathlib import Path
from typing import Literal

from pydantic import Field

from gptnt_ray.config.validation import StrictModel


class KtaneContentDocument(StrictModel):
    """A module's or a widget's page from the KtaneContent repository."""

    source: Literal["ktanecontent"]
    id: str
    language: str
    document: str | None = None


class KtaneContentAppendix(StrictModel):
    """An appendix from the KtaneContent repository."""

    source: Literal["ktanecontent"]
    language: str
    document: str


class OfficialDocument(StrictModel):
    """A module's pages of the official manual."""

    source: Literal["official"]
    id: str
    language: str


class LocalDocument(StrictModel):
    """A page of the user's own."""

    source: Literal["local"]
    path: Path
    language: str
    id: str | None = None


class ManualProfile(StrictModel):
    """The list of documents in a manual. It holds no rule text."""

    include_frontmatter: bool
    documents: tuple[KtaneContentDocument | KtaneContentAppendix | OfficialDocument | LocalDocument, ...] = Field(
        min_length=1
    )


_MODULES = "Wires BigButton Keypad Simon WhosOnFirst Memory Morse Venn WireSequence Maze Password"
_PAGES = (*_MODULES.split(), "IndicatorWidget", "BatteryWidget", "PortWidget")
VANILLA = ManualProfile(
    include_frontmatter=False,
    documents=tuple(KtaneContentDocument(source="ktanecontent", id=name, language="en") for name in _PAGES),
)
"""The official suites' manual profile. It stands for the one manual of GPTNT 1.x, whose files name none."""
