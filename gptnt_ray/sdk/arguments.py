"""Read the arguments of a Python call as a manifest would have them."""

import os
import warnings
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from gptnt_ray.config.secrets import load_env_file
from gptnt_ray.config.validation import validated
from gptnt_ray.experiments.manifest import PlayerSpec
from gptnt_ray.players.player import Player

Entry = Player | PlayerSpec | str | Path | Mapping[str, Any]
"""A player, or anything that a manifest's roster takes."""


class Arguments:
    """The players that one call was given. `given` has the `Player` objects, by the name that stands for each."""

    def __init__(self) -> None:
        os.environ.setdefault("PYDANTIC_AI_NO_BANNER", "1")
        load_env_file()
        self.given: dict[str, Player] = {}

    def named(self, entry: Any) -> Any:
        """Give a `Player` a name, and turn a package's path into text."""
        if not isinstance(entry, Player):
            return str(entry) if isinstance(entry, Path) else entry
        name = next((key for key, each in self.given.items() if each is entry), f"<Player {len(self.given) + 1}>")
        self.given[name] = entry
        return name

    def spec(self, entry: Entry, source: str, argument: str) -> PlayerSpec:
        """Read one argument as an entry of a roster."""
        named = self.named(entry)
        return validated(PlayerSpec, {"player": named} if isinstance(named, str) else named, source, argument)


def warn_of(notes: Iterable[str], depth: int = 3) -> None:
    """Give notes as Python warnings, from the user's own line."""
    for note in notes:
        warnings.warn(note, stacklevel=depth)
