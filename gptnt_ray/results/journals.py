"""The journal files of unfinished games: a line that says which game it is, and then a line for each event."""

from codecs import BOM_UTF8
from dataclasses import dataclass
from pathlib import Path

from pydantic_core import from_json

from gptnt_ray.config.errors import InputError
from gptnt_ray.episode.events import Event
from gptnt_ray.episode.journal import Journal, event_of
from gptnt_ray.results.game_files import files_by_id
from gptnt_ray.results.records import StoredGame

JOURNAL_SUFFIX = ".jsonl"


@dataclass(frozen=True)
class WrittenJournal:
    """The whole lines of a journal file, without any torn end."""

    header: bytes
    events: list[Event]
    size: int
    """Of those lines."""


def parse_journal(content: bytes, source: Path) -> WrittenJournal:
    """Read a journal's bytes. Raises InputError for a damaged line, if it is no torn end and so hides whole ones."""
    # After a power cut, what was not yet on the disk may read as zeros, with later lines behind them.
    *lines, _ = content.partition(b"\0")[0].split(b"\n")
    header, events, size = b"", [], 0
    for number, line in enumerate(lines, 1):
        try:
            if (text := line.removeprefix(BOM_UTF8).strip()) and header:
                events.append(event_of(text))
            elif text:
                from_json(text)
                header = text
        except ValueError:
            if any(map(bytes.strip, lines[number:])):
                raise InputError(f"{source}: line {number} is damaged. Fix it, or cut the file off there.") from None
            break
        size += len(line) + 1
    return WrittenJournal(header, events, size if header else 0)


def header_of(game: StoredGame) -> bytes:
    """Write the first line of a game's journal."""
    return game.model_dump_json().encode() + b"\n"


def read_journal(path: Path, kind: type[StoredGame]) -> StoredGame:
    """Give the game that a journal adds up to. Raises ValidationError if its first line is torn."""
    written = parse_journal(path.read_bytes(), path)
    game = kind.model_validate_json(written.header)
    game.plays = Journal(written.events).results()
    game.is_reflecting = game.is_finished
    return game


def journal_files(directory: Path, game_id: str = "") -> dict[str, Path]:
    """List one journal for each game in a directory, or for one game. Of several copies, it is the longest."""
    found = files_by_id(directory, JOURNAL_SUFFIX, game_id)
    return {key: paths[0] if len(paths) == 1 else max(paths, key=_size) for key, paths in found.items()}


def _size(path: Path) -> int:
    try:
        return parse_journal(path.read_bytes(), path).size
    except FileNotFoundError:
        return 0
