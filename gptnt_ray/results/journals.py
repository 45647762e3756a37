"""The journal files of unfinished games: a line that says which game it is, and then a line for each event."""

from contextlib import suppress
from dataclasses import dataclass
from io import BytesIO
from pathlib import Path

from gptnt_ray.episode.events import Event
from gptnt_ray.episode.journal import Journal, event_of
from gptnt_ray.results.game_files import files_by_id
from gptnt_ray.results.records import StoredGame

JOURNAL_SUFFIX = ".jsonl"


@dataclass(frozen=True)
class WrittenJournal:
    """The whole lines at the start of a journal file. All from the first torn line on is left out."""

    header: bytes
    events: list[Event]
    size: int
    """Of those lines."""


def parse_journal(content: bytes) -> WrittenJournal:
    """Read a journal's bytes. The header is not checked beyond its being a whole line."""
    lines = BytesIO(content)
    header, events = lines.readline(), []
    if not (header.startswith(b"{") and header.endswith(b"}\n")):
        return WrittenJournal(b"", [], 0)
    size = len(header)
    with suppress(ValueError):
        for line in lines:
            events.append(event_of(line))
            size += len(line)
    return WrittenJournal(header, events, size)


def header_of(game: StoredGame) -> bytes:
    """Write the first line of a game's journal."""
    return game.model_dump_json().encode() + b"\n"


def read_journal(path: Path, kind: type[StoredGame]) -> StoredGame:
    """Give the game that a journal adds up to. Raises ValidationError if its first line is torn."""
    written = parse_journal(path.read_bytes())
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
        return parse_journal(path.read_bytes()).size
    except FileNotFoundError:
        return 0
