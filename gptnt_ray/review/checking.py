import asyncio
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from gptnt_ray.project.errors import InputError
from gptnt_ray.results.stored import StoredGame
from gptnt_ray.review.archive import Archive
from gptnt_ray.review.replay import Replay, can_replay, replay


@dataclass(frozen=True)
class Verdict:
    game_id: str
    status: Literal["matches", "differs", "unreadable", "skipped"]
    states: int = 0
    """How many were found to match."""
    problem: str | None = None


def verdict_on(game: StoredGame, replayed: Replay) -> Verdict:
    return Verdict(game.game_id, "differs" if replayed.mismatch else "matches", len(replayed.films), replayed.mismatch)


def check_all(archive: Archive) -> Iterator[Verdict]:
    """Replay every finished game."""
    with asyncio.Runner() as runner:
        for game_id, path in archive.folder.files(finished=True).items():
            try:
                game = archive.read(path)
                if can_replay(game):
                    yield verdict_on(game, runner.run(replay(game, archive.record)))
                else:
                    yield Verdict(game_id, "skipped", problem=f"played on {game.setup.backend}.")
            except InputError as error:
                yield Verdict(game_id, "unreadable", problem=str(error))
