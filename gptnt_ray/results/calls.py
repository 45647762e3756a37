"""What a model was sent at a step of a stored game, and what it answered."""

import json
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any, get_args

from gptnt_ray.config.errors import InputError, unknown
from gptnt_ray.game.chat import SentMessage
from gptnt_ray.game.record import PER_TOKEN, CallRecord, Entry, name_of_block
from gptnt_ray.game.seat import PlayerRole
from gptnt_ray.results.folder import Archive
from gptnt_ray.results.records import StoredGame
from gptnt_ray.results.replay import replay
from gptnt_ray.simulator.pictures import observation
from gptnt_ray.system.blocking import run_to_end

Json = dict[str, Any]


class GameCalls:
    """Reads the calls of one game or fork."""

    def __init__(self, game: StoredGame, archive: Archive) -> None:
        self.game, self._archive = game, archive

    def messages(self, role: str, step: int) -> list[Json]:
        """Give the messages of a step's request. The `content` of each lists texts, and pictures by name."""
        entries: list[str | Json] = []
        for call in self._calls_up_to(role, step):
            entries = _edited(entries, call.request)
        return self._whole(entries)

    def request(self, role: str, step: int) -> list[Json]:
        """Give the messages of a step's request, in the shape of OpenAI's chat API."""
        return [self._as_sent(message).as_chat() for message in self.messages(role, step)]

    def calls(self, role: PlayerRole) -> Iterator[tuple[int, list[SentMessage], CallRecord]]:
        """Give the step, the request and the record of each of a role's calls, in order."""
        sent: list[Any] = []
        for each in self.game.plays[-1].records:
            if each.role == role and each.record and (call := each.record.call):
                entries = _edited(sent, call.request)
                sent = [m if isinstance(m, SentMessage) else self._as_sent(*self._whole([m])) for m in entries]
                yield each.step, sent, call

    def responses(self, role: str, step: int) -> list[Json]:
        """Give a step's whole responses, as pydantic-ai writes them."""
        *_, call = self._calls_up_to(role, step)
        return [self._with_blocks_read(response) for response in call.responses]

    def blocks(self, names: Iterable[str]) -> dict[str, bytes]:
        """Read blocks. The simulator's frames that are not stored are drawn again, and known by their names."""
        wanted, folder = set(names), self._archive.folder
        found = folder.blocks.read(wanted)
        if wanted - found.keys() and self.game.setup.backend == "simulator":
            found = self._redrawn | found
        if lost := wanted - found.keys():
            problem = f"{len(lost)} of this step's pictures and prompts are not in {folder.path / 'blocks'}"
            raise InputError(f"game {self.game.game_id}: {problem}, and cannot be made again as they were.")
        return found

    def _whole(self, entries: list[str | Json]) -> list[Json]:
        blocks = self.blocks(entry for entry in entries if isinstance(entry, str))
        return [json.loads(blocks[entry]) if isinstance(entry, str) else entry for entry in entries]

    def _as_sent(self, message: Json) -> SentMessage:
        pictures = self.blocks(item["picture"] for item in message["content"] if isinstance(item, dict))
        content = (item if isinstance(item, str) else pictures[item["picture"]] for item in message["content"])
        return SentMessage(message["role"], tuple(content), message.get("reasoning"))

    @cached_property
    def _redrawn(self) -> dict[str, bytes]:
        replayed = run_to_end(replay(self.game, self._archive.record))
        frames = (frame for film in replayed.films for frame in observation(film, replayed.observation).frames)
        return {name_of_block(frame): frame for frame in frames}

    def _with_blocks_read(self, value: Any) -> Any:
        if isinstance(value, list):
            return [*map(self._with_blocks_read, value)]
        if not isinstance(value, dict):
            return value
        whole = {key: self._with_blocks_read(inner) for key, inner in value.items()}
        for key in PER_TOKEN:
            if name := whole.pop(f"{key}_block", None):
                whole[key] = json.loads(self.blocks([name])[name])
        return whole

    def _calls_up_to(self, role: str, step: int) -> Iterator[CallRecord]:
        if role not in get_args(PlayerRole):
            raise InputError(unknown("role", role, get_args(PlayerRole)))
        result, who = (
            self.game.plays[-1],
            f"the {role.title()} of game {self.game.game_id or self.game.mission.mission_key}",
        )
        if step not in (steps := [each.step for each in result.steps if each.role == role]):
            raise InputError(f"{who} has {len(steps)} steps, counted from 1, and no step {step!r}.")
        calls = {each.step: each.record.call for each in result.records if each.role == role and each.record}
        if not ((call := calls.get(step)) and call.request):
            causes = "no model answered at that step, or the game's file was rebuilt from the tables"
            if self.game.format_version == 1:
                causes = "it was stored in run folder format 1, which kept none"
            raise InputError(f"no request is kept for step {step} of {who}: {causes}.")
        yield from (call for number, call in calls.items() if call and number <= step)


class UnstoredCalls(GameCalls):
    """Reads the calls of a game that has no run folder."""

    def __init__(self, game: StoredGame, blocks: Mapping[str, bytes]) -> None:
        self.game, self._blocks = game, blocks

    def blocks(self, names: Iterable[str]) -> dict[str, bytes]:
        return {name: self._blocks[name] for name in names}


class StoredCalls:
    """Finds the calls of a run folder's games and forks."""

    def __init__(self, directory: Path) -> None:
        self._archive = Archive(directory)
        self._latest: GameCalls | None = None

    def of(self, game_id: str) -> GameCalls:
        """Give a game's calls. The latest game is kept, unless it may still change."""
        calls = self._latest
        if not (calls and calls.game.game_id == game_id and calls.game.is_finished and not calls.game.is_reflecting):
            calls = self._latest = GameCalls(self._archive.find(game_id), self._archive)
        return calls


def _edited(last: list[Any], entries: list[Entry]) -> list[Any]:
    """Make a request from the one before it."""
    return [message for each in entries for message in (last[slice(*each)] if isinstance(each, tuple) else [each])]
