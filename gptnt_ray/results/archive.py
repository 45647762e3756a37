"""The games of a run folder, by id, and the forks made from them.

Forks lie under `forks/`, where neither the tables nor `run` look, so they enter no score and no resume.
"""

from pathlib import Path
from typing import Any, Literal

from pydantic import ValidationError

from gptnt_ray.config.errors import InputError
from gptnt_ray.results.folder import DAMAGE_ERRORS, RunFolder, game_files, read_game, write_game
from gptnt_ray.results.records import StoredGame

FORK_VERSION = 1


class StoredFork(StoredGame):
    """A game that took its first turns from another. Fields may be added, with defaults, but never changed."""

    fork_version: Literal[1] = 1
    parent_id: str
    from_step: int
    """The Defuser's first turn that was played anew."""
    ingredients: dict[str, Any]


class Archive:
    """A run folder's games and forks, looked up by id."""

    def __init__(self, directory: Path) -> None:
        self.folder = RunFolder(directory)
        self.record = self.folder.record()
        self._forks = directory / "forks"

    def files(self) -> dict[str, Path]:
        """List the file of every game and fork, by id."""
        return self.folder.files(finished=False) | self.folder.files(finished=True) | game_files(self._forks)

    def find(self, start: str) -> StoredGame:
        """Read the one game or fork whose id begins with `start`."""
        found = {key: path for key, path in self.files().items() if key.startswith(start.strip().lower())}
        if not found:
            raise InputError(f"{self.folder.path} has no game {start!r}. Ids are in games.parquet and in `view`.")
        if len(found) > 1:
            raise InputError(f"{len(found)} games' ids begin with {start!r}, such as {' and '.join([*found][:2])}.")
        return self.read(*found.values())

    def read(self, path: Path) -> StoredGame:
        """Read a game or a fork, or raise InputError if it cannot be read."""
        try:
            return read_game(path, StoredFork if path.parent == self._forks else StoredGame)
        except (OSError, *DAMAGE_ERRORS) as error:
            for problem in error.errors() if isinstance(error, ValidationError) else ():
                version = problem["input"]
                if problem["loc"] == ("fork_version",) and isinstance(version, int) and version > FORK_VERSION:
                    raise InputError(f"{path} has fork version {version}, from a newer release. Upgrade.") from None
            raise InputError(f"{path} is damaged or gone.") from None

    def store(self, fork: StoredFork) -> None:
        """Write a fork under `forks/`."""
        write_game(self._forks, fork)
