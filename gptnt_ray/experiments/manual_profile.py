"""Which documents make up a suite's manual. A profile holds no rule text."""

from pathlib import Path
from typing import Literal

from pydantic import Field

from gptnt_ray.project.closed import Closed


class KtaneContentDocument(Closed):
    source: Literal["ktanecontent"]
    id: str
    language: str
    document: str | None = None


class KtaneContentAppendix(Closed):
    source: Literal["ktanecontent"]
    language: str
    document: str


class OfficialDocument(Closed):
    source: Literal["official"]
    id: str
    language: str


class LocalDocument(Closed):
    source: Literal["local"]
    path: Path
    language: str
    id: str | None = None


class ManualProfile(Closed):
    include_frontmatter: bool
    documents: tuple[KtaneContentDocument | KtaneContentAppendix | OfficialDocument | LocalDocument, ...] = Field(
        min_length=1
    )
