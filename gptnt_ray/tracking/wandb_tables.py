"""The rows that W&B is given. They are read from the run folder, as `results` reads them."""

from collections.abc import Iterator
from contextlib import suppress
from math import ceil
from pathlib import Path
from typing import Any

import polars as pl

from gptnt_ray.analysis.study import read_study
from gptnt_ray.analysis.summary import flat_rows, scores
from gptnt_ray.config.errors import InputError
from gptnt_ray.results.folder import Archive
from gptnt_ray.results.records import StoredGame
from gptnt_ray.results.replay import defuser_turns, replay
from gptnt_ray.simulator.pictures import observation
from gptnt_ray.system.blocking import run_to_end

Row = dict[str, Any]
_MOST_GAMES = 10_000  # W&B shows no more
_SAMPLE_GAMES, _PICTURES_PER_GAME = 4, 12
_SETUP = (
    *("suite", "suite_revision", "defuser", "expert", "condition"),
    *("rules", "ablation", "privileged", "backend", "clock"),
)
_SCORE = (
    *("games", "solved", "unfinished", "errors", "restarted"),
    *("rate", "rate_low", "rate_high", "ci_low", "ci_high", "mean_strikes", "mean_turns"),
)
_GAME = (
    *("mission_key", "attempt", "status", "outcome", "loss_reason", "strikes", "modules_solved", "seconds_remaining"),
    *("turns", "input_tokens", "output_tokens", "cost_usd", "error"),
)
_STEP = ("role", "step", "game_time", "is_reflection", "message", "action", "location", "grade", "thoughts")


class FolderTables:
    """A run folder's results as they stand now."""

    def __init__(self, folder: Path) -> None:
        self._archive, self._study = Archive(folder), read_study([folder])
        self.results = flat_rows(scores(self._study))

    def tables(self) -> Iterator[tuple[str, list[Row]]]:
        """Give the name and the rows of each table."""
        setup = dict.fromkeys((*_SETUP, *self._study.swept_keys))  # `rules` may be both
        by_module = flat_rows(scores(self._study, ["module"]))
        yield "results", [_only(row, *setup, *_SCORE, "owed", "cost_usd", "setup_id") for row in self.results]
        yield "by_module", [_only(row, *setup, "module", *_SCORE, "setup_owed", "setup_id") for row in by_module]
        yield "games", self._study.games.select("game_id", *setup, *_GAME, "setup_id").head(_MOST_GAMES).to_dicts()

    def samples(self) -> Iterator[Row]:
        """Give the steps of a few finished games, with as many outcomes and setups as can be. `picture` is a PNG."""
        games = self._study.games.filter(status="finished").sort("game_id")
        games = games.sort(pl.int_range(pl.len()).over("setup_id", "outcome"), maintain_order=True)
        games = games.sort(pl.int_range(pl.len()).over("outcome"), maintain_order=True)
        for row in games.head(_SAMPLE_GAMES).iter_rows(named=True):
            game = self._archive.find(row["game_id"])
            pictures = self._pictures(game)
            for step in game.plays[-1].steps:
                picture = pictures.get(step.step) if step.role == "defuser" else None
                facts = _only(row, "game_id", "defuser", "expert", "condition", "mission_key", "outcome")
                yield {**facts, **_only(dict(step), *_STEP), "picture": picture}

    def _pictures(self, game: StoredGame) -> dict[int, bytes]:
        """Give the Defuser's newest frame at some of its steps, among them the last. It is drawn if not stored."""
        turns = defuser_turns(game)
        steps = [turn.step for turn in turns[:: -max(1, ceil(len(turns) / _PICTURES_PER_GAME))]]
        frames = {each.step: each.frames[-1] for each in game.plays[-1].records if each.frames and each.step in steps}
        stored = self._archive.folder.blocks.read(frames.values())
        pictures = {step: stored[name] for step, name in frames.items() if name in stored}
        if len(pictures) < len(steps):
            with suppress(InputError):  # the real game cannot be replayed
                again = run_to_end(replay(game, self._archive.record))
                for turn, film in zip(turns, again.films, strict=False):
                    if turn.step in steps and turn.step not in pictures:
                        pictures[turn.step] = observation(film[-1:], again.observation).frames[-1]
        return pictures


def _only(row: Row, *columns: str) -> Row:
    return {column: row[column] for column in columns}
