"""A run folder. A finished game has a file of its own, and an unfinished one a journal.

Forks lie under `forks/`, where neither the tables nor `run` look, so they enter no score and no resume.
"""

import gzip
import hashlib
import json
import logging
import shutil
from collections.abc import Container, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from pydantic import ValidationError

from gptnt_ray.config.errors import InputError
from gptnt_ray.config.reading import decode_text, read_json
from gptnt_ray.config.secrets import remembered, with_masked_settings
from gptnt_ray.config.validation import validated
from gptnt_ray.results.blocks import BlockStore
from gptnt_ray.results.game_files import (
    GAME_SUFFIX,
    TORN_ERRORS,
    files_by_id,
    game_files,
    gzipped,
    inflate,
    is_whole,
    version_of,
)
from gptnt_ray.results.journals import JOURNAL_SUFFIX, journal_files, read_journal
from gptnt_ray.results.lock import WriterLock
from gptnt_ray.results.records import FORK_VERSION, FORMAT_VERSION, RunRecord, StoredFork, StoredGame
from gptnt_ray.results.storage.remote import remote_of, shown_name
from gptnt_ray.system.writing import sync_names, write_atomically, write_each_atomically

DAMAGE_ERRORS = (*TORN_ERRORS, ValidationError)
_log = logging.getLogger(__name__)


def read_game(path: Path, kind: type[StoredGame] = StoredGame) -> StoredGame:
    """Read a game's file or journal. A damaged one raises one of `DAMAGE_ERRORS`, and one too large an InputError."""
    return read_journal(path, kind) if path.suffix == JOURNAL_SUFFIX else kind.model_validate_json(inflate(path))


def write_game(path: Path, game: StoredGame) -> None:
    """Write a game as gzipped JSON."""
    write_atomically(path, gzipped(game))


class RunFolder:
    """A run's folder: `run.json`, games, journals, forks, blocks and the writer's lock. Format 1 also has `errors/`."""

    def __init__(self, path: Path) -> None:
        self.path, self.name, self.remote = path, shown_name(path), remote_of(path)
        self._record_path = path / "run.json"
        self._lock = WriterLock(path)
        self._games, self._errors = path / "games", path / "errors"
        self.unfinished, self.forks = path / "unfinished", path / "forks"
        self.blocks = self.remote.blocks() if self.remote else BlockStore(path / "blocks")

    @property
    def exists(self) -> bool:
        return self._record_path.is_file()

    @property
    def record_version(self) -> tuple[int, ...]:
        """A value that changes whenever `run.json` is written."""
        return version_of(self._record_path)

    @property
    def inner_runs(self) -> list[str]:
        """The run folders that lie directly in this one."""
        return sorted(str(path.parent) for path in self.path.glob("*/run.json"))

    def record(self) -> RunRecord:
        """Read `run.json`, with any secrets that the first release stored masked."""
        if not self.exists:
            hint = f" Did you mean {' or '.join(inner)}?" if (inner := self.inner_runs) else ""
            raise InputError(f"{self.name} is not a run folder: it has no run.json.{hint}")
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
            json.loads(decode_text(content := self._record_path.read_bytes(), self._record_path))
        except (FileNotFoundError, NotADirectoryError):
            return None
        except ValueError:
            is_torn = b"\0" in content or not content.rstrip().endswith(b"}")  # a slip in editing it can be mended
            if is_torn and (self.files(finished=True) or self._lock.was_ever_held):
                return None
        return self.record()  # raises, and says what is wrong

    def write_record(self, record: RunRecord) -> None:
        """Write `run.json`, keeping what the earlier one knew about setups and rule sets."""
        if before := self.earlier_record():
            record.rule_sets = before.rule_sets | record.rule_sets
            record.served = before.served | record.served
            record.swept = before.swept | record.swept
            record.texts = before.texts | record.texts
            record.played_again |= before.played_again
            current = {each.setup.setup_id for each in record.plan}
            record.earlier_setups = {key: value for key, value in before.ingredients.items() if key not in current}
        elif self.exists and b'"format_version": 1' not in self._record_path.read_bytes()[:40]:  # that held secrets
            self.keep_damaged(self._record_path)
        record.manifest = with_masked_settings(record.manifest)
        record.is_free_of_secrets = True
        write_atomically(self._record_path, record.model_dump_json(indent=1) + "\n")

    def keep_damaged(self, path: Path) -> None:
        """Copy a file that cannot be read, and is about to be overwritten, to `damaged/`. Some of it may be saved."""
        if (content := path.read_bytes()).strip(b"\0"):
            copy = self.path / "damaged" / f"{path.name}.{hashlib.sha256(content).hexdigest()[:8]}"
            write_atomically(copy, content)
            _log.warning("%s is damaged, and is written anew. What it held is kept as %s.", path.name, copy)

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Hold the lock of the folder's only writer."""
        with (self.remote or self._lock).held():
            self._clear_drafts()
            yield

    @property
    def is_being_written(self) -> bool:
        """Whether a run holds its lock."""
        return self._lock.is_held or bool(self.remote and self.remote.has_writer_elsewhere)

    def store(self, game: StoredGame) -> None:
        """Write a game or a fork."""
        self.store_files({self._path_of(game): gzipped(game)})

    def store_files(self, files: Mapping[Path, bytes]) -> None:
        """Write the files of games or forks. Plays from an earlier failure of a game are kept in front of the new."""
        files, failed = dict(files), game_files(self._errors)
        retried = {path: failed[key] for path in files if (key := path.name.removesuffix(GAME_SUFFIX)) in failed}
        for path, earlier_path in retried.items():
            for earlier in self.read([earlier_path]):
                game = StoredGame.model_validate_json(gzip.decompress(files[path]))
                files[path] = gzipped(game.model_copy(update={"plays": [*earlier.plays, *game.plays]}))
        self._keep_any_damaged(files)
        write_each_atomically(files)
        for directory in {path.parent for path in files}:
            sync_names(directory)  # before anything that they replace is deleted
        for path in retried:
            if path.parent == self._games:
                (self._errors / path.name).unlink(missing_ok=True)

    def finished_path(self, game: StoredGame) -> Path:
        """Give the file that a game or a fork has once it is finished."""
        return (self.forks if isinstance(game, StoredFork) else self._games) / f"{game.game_id}{GAME_SUFFIX}"

    def replace(self, game: StoredGame) -> None:
        """Write a game as it is, in place of any file of its name."""
        self._keep_any_damaged([path := self._path_of(game)])
        write_game(path, game)

    def files(self, *, finished: bool) -> dict[str, Path]:
        """List one file for each of the games that are stored whole, or for each of the others, by game id."""
        return game_files(self._games) if finished else game_files(self._errors) | journal_files(self.unfinished)

    def finished_files_without(self, ids: Container[str]) -> dict[str, Path]:
        """List one file for each of the other games that are stored whole. Leaving games out saves most of the time."""
        return game_files(self._games, without=ids)

    def journals_of(self, game: StoredGame) -> Path:
        """Give the directory that a game's journal is in."""
        return self.forks if isinstance(game, StoredFork) else self.unfinished

    def kind_of(self, path: Path) -> type[StoredGame]:
        """Say whether a file holds a game or a fork."""
        return StoredFork if path.parent == self.forks else StoredGame

    def read(
        self, paths: Iterable[Path], *, is_only_record: bool = False, kind: type[StoredGame] | None = None
    ) -> Iterator[StoredGame]:
        """Read games, skipping any file that is gone or damaged. `is_only_record` says that no table holds them."""
        for path in paths:
            try:
                yield read_game(path, kind or self.kind_of(path))
            except FileNotFoundError:  # a run in progress has just finished this game
                continue
            except DAMAGE_ERRORS:
                _log.warning("%s is damaged%s.", path, ", so its game is owed" if is_only_record else "")

    def remove_stored_journals(self) -> None:
        """Delete the journals, and any copies of them, of the games and forks that are stored whole."""
        for unfinished, finished in ((self.unfinished, self._games), (self.forks, self.forks)):
            if journals := files_by_id(unfinished, JOURNAL_SUFFIX):
                for game_id in journals.keys() & (stored := game_files(finished)).keys():
                    for path in journals[game_id] if is_whole(stored[game_id]) else ():
                        path.unlink(missing_ok=True)

    def _keep_any_damaged(self, paths: Iterable[Path]) -> None:
        for path in filter(Path.exists, paths):
            try:
                read_game(path, self.kind_of(path))
            except DAMAGE_ERRORS:
                self.keep_damaged(path)

    def _path_of(self, game: StoredGame) -> Path:
        path = self.finished_path(game)
        return path if isinstance(game, StoredFork) or game.is_finished else self._errors / path.name

    def _clear_drafts(self) -> None:
        """Delete what a killed run was in the middle of writing, and the journals of games that it had stored."""
        for pattern in (".*.tmp", "games/.*.tmp", "forks/.*.tmp", ".reserve"):
            for draft in self.path.glob(pattern):
                draft.unlink()
        for scratch in self.path.glob(".tables-*"):
            shutil.rmtree(scratch)
        self.remove_stored_journals()


class Archive:
    """A run folder's games and forks, looked up by id."""

    def __init__(self, directory: Path) -> None:
        self.folder = RunFolder(directory)
        self._read_at, self._record = self.folder.record_version, self.folder.record()

    @property
    def record(self) -> RunRecord:
        """The folder's `run.json`, which is read again if a later run has added to it."""
        if (version := self.folder.record_version) != self._read_at:
            self._read_at, self._record = version, self.folder.record()
        return self._record

    def files(self) -> dict[str, Path]:
        """List the file of every game and fork, by id."""
        folder = self.folder
        games = folder.files(finished=False) | folder.files(finished=True)
        return games | journal_files(folder.forks) | game_files(folder.forks)

    def find(self, start: str) -> StoredGame:
        """Read the one game or fork whose id begins with `start`."""
        return self.read(self.path_of(start))

    def path_of(self, start: str) -> Path:
        """Give the file of the one game or fork whose id begins with `start`."""
        found = {key: path for key, path in self.files().items() if key.startswith(start.strip().lower())}
        if not found:
            raise InputError(f"{self.folder.name} has no game {start!r}. Ids are in games.parquet and in `view`.")
        if len(found) > 1:
            raise InputError(f"{len(found)} games' ids begin with {start!r}, such as {' and '.join([*found][:2])}.")
        return found.popitem()[1]

    def read(self, path: Path) -> StoredGame:
        """Read a game or a fork, or raise InputError if it cannot be read."""
        try:
            return read_game(path, self.folder.kind_of(path))
        except (OSError, *DAMAGE_ERRORS) as error:
            for problem in error.errors() if isinstance(error, ValidationError) else ():
                version = problem["input"]
                if problem["loc"] == ("fork_version",) and isinstance(version, int) and version > FORK_VERSION:
                    raise InputError(f"{path} has fork version {version}, from a newer release. Upgrade.") from None
            if isinstance(error, TORN_ERRORS) and path.parent.name == "games":
                remedy = "rebuilds it if the tables hold its game, and otherwise plays it again"
                raise InputError(f"{path} is damaged. `gptnt-ray run` with its manifest {remedy}.") from None
            raise InputError(f"{path} is damaged or gone.") from None
