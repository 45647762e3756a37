"""From the arguments of a Python call to the manifest that says the same."""

import os
import warnings
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from gptnt_ray.config.secrets import load_env_file
from gptnt_ray.config.validation import validated
from gptnt_ray.experiments.manifest import PlayerSpec, RunManifest
from gptnt_ray.experiments.manifest_file import ManifestFile
from gptnt_ray.players.player import Player

Entry = Player | PlayerSpec | str | Path | Mapping[str, Any]
"""A player, or anything that a manifest's roster takes."""


class Arguments:
    def __init__(self, source: str) -> None:
        os.environ.setdefault("PYDANTIC_AI_NO_BANNER", "1")
        load_env_file()
        self._source = source
        self.given: dict[str, Player] = {}

    def named(self, entry: Any) -> Any:
        """A `Player` gets a name that stands for it in the manifest. A bundle's path becomes text."""
        if not isinstance(entry, Player):
            return str(entry) if isinstance(entry, Path) else entry
        name = next((key for key, each in self.given.items() if each is entry), f"<Player {len(self.given) + 1}>")
        self.given[name] = entry
        return name

    def file(self, settings: Mapping[str, Any]) -> ManifestFile:
        return ManifestFile(validated(RunManifest, dict(settings), self._source), Path("run"), self._source)


def warn_of(notes: Iterable[str], depth: int = 3) -> None:
    for note in notes:
        warnings.warn(note, stacklevel=depth)
