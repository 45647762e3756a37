"""Which documents make up a suite's manual. A profile holds no rule text."""

from pathlib import Path
from typing import Literal

from pydantic import Field

from gptnt_ray.config.validation import StrictModel


class KtaneContentDocument(StrictModel):
    source: Literal["ktanecontent"]
    id: str
    language: str
    document: str | None = None


class KtaneContentAppendix(StrictModel):
    source: Literal["ktanecontent"]
    language: str
    document: str


class OfficialDocument(StrictModel):
    source: Literal["official"]
    id: str
    language: str


class LocalDocument(StrictModel):
    source: Literal["local"]
    path: Path
    language: str
    id: str | None = None


class ManualProfile(StrictModel):
    include_frontmatter: bool
    documents: tuple[KtaneContentDocument | KtaneContentAppendix | OfficialDocument | LocalDocument, ...] = Field(
        min_length=1
    )


VANILLA = ManualProfile(
    include_frontmatter=False,
    documents=tuple(
        KtaneContentDocument(source="ktanecontent", id=name, language="en")
        for name in (
            *("Wires", "BigButton", "Keypad", "Simon", "WhosOnFirst", "Memory", "Morse", "Venn", "WireSequence"),
            *("Maze", "Password", "IndicatorWidget", "BatteryWidget", "PortWidget"),
        )
    ),
)
"""The official suites' profile. It stands for the one manual of GPTNT 1.x, whose files name none."""
