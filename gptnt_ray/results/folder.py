"""A run folder. A game is stored whole, in a file of its own, or it is owed.

Forks lie under `forks/`, where neither the tables nor `run` look, so they enter no score and no resume.
"""

import gzip
import json
import logging
import shutil
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Literal

from filelock import FileLock, Timeout
from pydantic import ValidationError

from gptnt_ray.config.errors import InputError
from gptnt_ray.config.reading import decode_text, read_json
from gptnt_ray.config.secrets import remembered, with_masked_settings
from gptnt_ray.config.validation import validated
from gptnt_ray.results.records import FORMAT_VERSION, RunRecord, StoredGame
from gptnt_ray.system.writing import write_atomically

DAMAGE_ERRORS = (gzip.BadGzipFile, EOFError, zlib.error, ValidationError)
_SUFFIX = ".json.gz"
_log = logging.getLogger(__name__)


def game_files(directory: Path) -> dict[str, Path]:
    """List the game files in a directory, by game id."""
    return {path.name.removesuffix(_SUFFIX): path for path in sorted(directory.glob(f"[!.]*{_SUFFIX}"))}


def read_game(path: Path, kind: type[StoredGame] = StoredGame) -> StoredGame:
    """Read a game file. A damaged one raises one of `DAMAGE_ERRORS`."""
    return kind.model_validate_json(gzip.decompress(path.read_bytes()))


def write_game(directory: Path, game: StoredGame) -> None:
    """Write a game into a directory as gzipped JSON, named by its id."""
    content = gzip.compress(game.model_dump_json().encode(), compresslevel=3)
    write_atomically(directory / f"{game.game_id}{_SUFFIX}", content)


class RunFolder:
    """A run's folder: `run.json`, finished games in `games/`, failed ones in `errors/`, and the writer's lock."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._record_path = path / "run.json"
        self._lock_path = path / ".lock"
        self._games, self._errors = path / "games", path / "errors"

    @property
    def exists(self) -> bool:
        return self._record_path.is_file()

    def record(self) -> RunRecord:
        """Read `run.json`, with any secrets that the first release stored masked."""
        if not self.exists:
            inner = sorted(str(path.parent) for path in self.path.glob("*/run.json"))
            hint = f" Did you mean {' or '.join(inner)}?" if inner else ""
            raise InputError(f"{self.path} is not a run folder: it has no run.json.{hint}")
        data = read_json(self._record_path)
        version = data.get("format_version") if isinstance(data, dict) else None
        if isinstance(version, int) and version > FORMAT_VERSION:
            raise InputError(f"{self._record_path} has format version {version}, from a newer release. Upgrade.")
        if isinstance(data, dict) and not data.get("is_free_of_secrets"):
            data = with_masked_settings(data, remembered())
        return validated(RunRecord, data, self._record_path)

    def earlier_record(self) -> RunRecord | None:
        """Read `run.json` for a run that will write a new one. Return None if it is missing or a disk has torn it."""
        with suppress(InputError):
            return self.record()
        try:  # not `parse_json`, which also refuses whole files, such as one with a repeated key
            json.loads(decode_text(self._record_path.read_bytes(), self._record_path))
        except FileNotFoundError:
            return None
        except ValueError:
            if self.files(finished=True) or self._lock_path.exists():
                return None
        return self.record()  # raises, and says what is wrong

    def write_record(self, record: RunRecord) -> None:
        """Write `run.json`, keeping what the earlier one knew about setups and rule sets."""
        if before := self.earlier_record():
            record.rule_sets = before.rule_sets | record.rule_sets
            record.revisions = before.revisions | record.revisions
            record.played_again |= before.played_again
            current = {each.setup.setup_id for each in record.plan}
            record.earlier_setups = {key: value for key, value in before.ingredients.items() if key not in current}
        record.manifest = with_masked_settings(record.manifest)
        record.is_free_of_secrets = True
        write_atomically(self._record_path, record.model_dump_json(indent=1) + "\n")

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Hold the lock of the folder's only writer. The system frees it however the process ends."""
        lock = FileLock(self._lock_path)
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            lock.acquire(timeout=1)
        except Timeout:
            raise InputError(f"another run is writing to {self.path}. Wait for it, or pass --output.") from None
        except OSError as error:
            raise InputError(f"{self.path} cannot be used as the run folder: {error.strerror}.") from None
        try:
            self._clear_drafts()
            yield
        finally:
            lock.release()

    @property
    def is_being_written(self) -> bool:
        """Whether a run holds its lock."""
        if not self._lock_path.exists():
            return False
        try:
            with FileLock(self._lock_path, blocking=False):
                return False
        except OSError as error:  # anything but a timeout means a folder that we may only read
            return isinstance(error, Timeout)

    def store(self, game: StoredGame) -> None:
        """Write a game. Plays from an earlier failure of the same game are kept in front of the new ones."""
        failed = self._errors / f"{game.game_id}{_SUFFIX}"
        for earlier in self.read([failed]):
            game = game.model_copy(update={"plays": [*earlier.plays, *game.plays]})
        write_game(self._games if game.is_finished else self._errors, game)
        if game.is_finished:
            failed.unlink(missing_ok=True)

    def files(self, *, finished: bool) -> dict[str, Path]:
        """List the files of the finished or of the failed games, by game id."""
        return game_files(self._games if finished else self._errors)

    def read(self, paths: Iterable[Path]) -> Iterator[StoredGame]:
        """Read games, skipping any file that is gone or damaged."""
        for path in paths:
            try:
                yield read_game(path)
            except FileNotFoundError:  # a run in progress has just finished this game
                continue
            except DAMAGE_ERRORS:
                _log.warning("%s is damaged, so its game is owed.", path)

    def _clear_drafts(self) -> None:
        """Delete what a killed run was in the middle of writing."""
        for pattern in (".*.tmp", "games/.*.tmp", "errors/.*.tmp"):
            for draft in self.path.glob(pattern):
                draft.unlink()
        for scratch in self.path.glob(".tables-*"):
            shutil.rmtree(scratch)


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
