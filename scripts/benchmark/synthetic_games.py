"""Game actors that play nothing, and hand over the journals of earlier games."""

import asyncio
import pickle
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from gptnt_ray.cluster.actors.game import GameActor, News
from gptnt_ray.episode.events import Event, Step
from gptnt_ray.episode.journal import Journal, event_of, line_of
from gptnt_ray.episode.spec import EpisodeSpec
from gptnt_ray.game.record import name_of_block
from gptnt_ray.results.finished import FinishedGame
from gptnt_ray.results.records import StoredGame

RECORDINGS = "recordings.pickle"
"""In the working directory, a Recording for each mission key."""
BEGUN = "begun"
"""A file that appears there when the first game begins."""
_NAME = re.compile(rb'(?<=")([0-9a-f]{32})(?=")')


@dataclass
class Recording:
    """A journal's Sink, which keeps the lines and blocks of each turn."""

    turns: list[tuple[list[bytes], dict[str, bytes]]] = field(default_factory=list)
    """The lines are split around the names in them."""
    shared: set[str] = field(default_factory=set)
    """The names of those of its blocks that other games have too."""
    turn_s: float = 0.5
    _lines: bytes = b""
    _blocks: dict[str, bytes] = field(default_factory=dict)

    def append(self, event: Event) -> None:
        self._lines += line_of(event)
        if isinstance(event, Step):
            self.turns.append((_NAME.split(self._lines), self._blocks))
            self._lines, self._blocks = b"", {}

    def keep(self, blocks: Mapping[str, bytes]) -> None:
        self._blocks |= blocks

    @property
    def names(self) -> set[str]:
        return {name for _, blocks in self.turns for name in blocks}

    def again(self, mark: bytes) -> Iterator[tuple[bytes, dict[str, bytes]]]:
        """Give each turn's lines and new blocks. A block that no other game has is made new by adding `mark`."""
        renamed: dict[bytes, bytes] = {}
        for pieces, blocks in self.turns:
            new = {}
            for name, block in blocks.items():
                if name.encode() not in renamed:
                    content = block if name in self.shared else block + mark
                    new[new_name := name if name in self.shared else name_of_block(content)] = content
                    renamed[name.encode()] = new_name.encode()
            yield b"".join(renamed.get(piece, piece) for piece in pieces), new


class SyntheticGameActor(GameActor):
    """Each of its games makes a turn every `turn_s`, but not before the driver has collected the last."""

    def __init__(self, *arguments: Any) -> None:
        self._recordings: dict[str, Recording] = pickle.loads(Path(RECORDINGS).read_bytes())
        self._given, self._collected = set[str](), asyncio.Event()
        super().__init__(*arguments)

    async def play(self, spec: EpisodeSpec, episode_id: str, players: Any, past: Any, game: StoredGame) -> None:
        recording, written = self._recordings[spec.mission.mission_key], []
        Path(BEGUN).touch()
        for lines, blocks in recording.again(spec.game_id.encode()):
            await asyncio.sleep(recording.turn_s)
            if episode_id in self.news.lines:
                await self._collected.wait()
            self.news.lines[episode_id] += lines
            written += lines.splitlines()
            self.news.blocks |= {name: block for name, block in blocks.items() if name not in self._given}
            self._given |= recording.shared.intersection(blocks)
        self.news.ended.append(episode_id)
        self.news.finished[episode_id] = FinishedGame.of(game, Journal(map(event_of, written)))

    async def collect(self) -> News:
        self._collected.set()
        self._collected = asyncio.Event()
        return await super().collect()
