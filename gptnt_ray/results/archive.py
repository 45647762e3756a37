"""The games of a run folder, by id, and the forks made from them.

Forks lie under `forks/`, where neither the tables nor `run` look, so they enter no score and no resume.
"""

import gzip
import json
import zlib
from pathlib import Path
from typing import Any, Literal

from pydantic import ValidationError

from gptnt_ray.config.errors import InputError
from gptnt_ray.results.folder import RunFolder
from gptnt_ray.results.records import StoredGame
from gptnt_ray.system.writing import write_atomically

FORK_VERSION = 1
_SUFFIX = ".json.gz"


class StoredFork(StoredGame):
    """A game that took its first turns from another. Fields may be added, with defaults, but never changed."""

    fork_version: Literal[1] = 1
    parent_id: str
    from_step: int
    """The Defuser's first turn that was played anew."""
    ingredients: dict[str, Any]


class Archive:
    def __init__(self, directory: Path) -> None:
        self.folder = RunFolder(directory)
        self.record = self.folder.record()
        self._forks = directory / "forks"

    def files(self) -> dict[str, Path]:
        """Every game and fork, by id."""
        forks = {path.name.removesuffix(_SUFFIX): path for path in sorted(self._forks.glob(f"[!.]*{_SUFFIX}"))}
        return self.folder.files(finished=False) | self.folder.files(finished=True) | forks

    def is_fork(self, path: Path) -> bool:
        return path.parent == self._forks

    def find(self, start: str) -> StoredGame:
        """The game or fork whose id begins so."""
        found = {key: path for key, path in self.files().items() if key.startswith(start.strip().lower())}
        if not found:
            raise InputError(f"{self.folder.path} has no game {start!r}. Ids are in games.parquet and in `view`.")
        if len(found) > 1:
            raise InputError(f"{len(found)} games' ids begin with {start!r}, such as {' and '.join([*found][:2])}.")
        return self.read(*found.values())

    def read(self, path: Path) -> StoredGame:
        if not self.is_fork(path):
            for game in self.folder.read([path]):
                return game
            raise InputError(f"{path} is damaged or gone.")
        try:
            data = json.loads(gzip.decompress(path.read_bytes()))
            if data["fork_version"] > FORK_VERSION:
                raise InputError(f"{path} has fork version {data['fork_version']}, from a newer release. Upgrade.")
            return StoredFork.model_validate(data)
        except (OSError, EOFError, zlib.error, json.JSONDecodeError, LookupError, TypeError, ValidationError):
            raise InputError(f"{path} is damaged or gone.") from None

    def store(self, fork: StoredFork) -> Path:
        path = self._forks / f"{fork.game_id}{_SUFFIX}"
        write_atomically(path, gzip.compress(fork.model_dump_json().encode()))
        return path
