"""Choose examples from stored games. An example is a request and its reply, or a whole conversation."""

import math
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, get_args

from gptnt_ray.config.errors import InputError
from gptnt_ray.episode.events import Step
from gptnt_ray.episode.oracle import ORACLE
from gptnt_ray.experiments.official import is_official
from gptnt_ray.game.chat import SentMessage
from gptnt_ray.game.game import Grade, Outcome
from gptnt_ray.game.record import CallRecord
from gptnt_ray.game.seat import PlayerRole
from gptnt_ray.results.calls import GameCalls
from gptnt_ray.results.folder import Archive
from gptnt_ray.results.measures import find_measure
from gptnt_ray.results.records import StoredGame
from gptnt_ray.training.measured import FolderValues, where_causes
from gptnt_ray.training.rewriting import Exchange, Rewriter, UnusableGameError

_COLUMNS: dict[str, type] = {
    **dict.fromkeys(("game_id", "role", "player", "mission_key", "outcome", "grade"), str),
    "step": int,
}
_NO_CALL = "turns with no stored request, such as a script's or a person's (see --as)"


@dataclass(frozen=True)
class Example:
    """Messages that end in the assistant's reply, and the columns that say where they come from."""

    messages: list[SentMessage]
    columns: dict[str, Any]
    is_conversation: bool
    """Whether all of its replies are to be learnt, and not only the last."""


@dataclass(frozen=True)
class Selection:
    """Which turns to take. An empty collection lets all pass."""

    roles: Collection[PlayerRole] = ()
    outcomes: Collection[Outcome] = ()
    grades: Collection[Grade] = ()
    where: str | None = None
    """An SQL condition on the games table and the games' scores."""
    measure: str | None = None
    """A score or a column. Only examples that have a value of it, from `least` to `most`, are taken."""
    least: float = -math.inf
    most: float = math.inf
    with_official: bool = False
    with_errors: bool = False
    whole_conversations: bool = False

    def __post_init__(self) -> None:
        if self.grades and self.whole_conversations:
            raise InputError("--grade chooses turns, and --conversations keeps every turn of a game. Give only one.")
        if self.grades and self.roles and "defuser" not in self.roles:
            raise InputError("--grade: only the Defuser's turns have a grade.")
        if not self.least <= self.most:
            raise InputError(f"no value is at least --min {self.least:g} and at most --max {self.most:g}.")
        if self.measure is None and (self.least, self.most) != (-math.inf, math.inf):
            raise InputError("--min and --max need --measure NAME.")

    @property
    def columns(self) -> dict[str, type]:
        """What is written beside an example's messages."""
        return _COLUMNS if self.measure is None else _COLUMNS | {"measure": str, "value": float}


class Examples:
    """The examples of some run folders, read one game at a time. `left_out` counts what was passed over, by cause."""

    def __init__(self, directories: Iterable[Path], selection: Selection, rewriter: Rewriter | None = None) -> None:
        self._archives = [Archive(path) for path in dict.fromkeys(each.resolve() for each in directories)]
        self.selection, self._rewriter = selection, rewriter
        folders = [archive.folder for archive in self._archives]
        self._causes = None if selection.where is None else where_causes(folders, selection.where)
        measure = None if selection.measure is None else find_measure(selection.measure, folders)
        self._values = {folder.path: FolderValues(folder, measure) for folder in folders if measure}
        self.left_out = Counter[str]()
        self.games = 0

    def __iter__(self) -> Iterator[Example]:
        self.left_out, self.games = Counter(), 0
        seen = set[tuple[str, object]]()
        for archive in self._archives:
            for game in self._games_in(archive):
                # Another folder's game with the same id is another sample, unless it is a copy.
                if (play := (game.game_id, game.plays[-1].started_at)) in seen:
                    self.left_out["copies of a game"] += 1
                    continue
                seen.add(play)
                try:
                    found = self._examples_of(game, archive)
                except UnusableGameError as error:
                    self.left_out[f"games that {error}"] += 1
                    continue
                self.games += bool(found)
                yield from found

    def _games_in(self, archive: Archive) -> Iterator[StoredGame]:
        finished = archive.folder.files(finished=True)
        planned = {game_id for setup in archive.record.plan for game_id in setup.game_ids}
        owed = (planned | archive.folder.files(finished=False).keys()) - finished.keys()
        self.left_out["games that are not finished, or have no file"] += len(owed)
        values = self._values.get(archive.folder.path)
        for game_id, path in sorted(finished.items()):
            if self._causes is not None and (cause := self._causes[str(archive.folder.path), game_id]):
                self.left_out[cause] += 1
            elif (game := next(archive.folder.read([path]), None)) is None:
                self.left_out["games whose files are damaged"] += 1
            elif self.selection.outcomes and game.plays[-1].outcome not in self.selection.outcomes:
                self.left_out["games with another outcome"] += 1
            elif is_official(game.mission) and not self.selection.with_official:
                self.left_out["games on official missions (see --official)"] += 1
            elif values and (lack := values.lack_in(game_id)):
                self.left_out[lack] += 1
            else:
                yield game

    def _examples_of(self, game: StoredGame, archive: Archive) -> list[Example]:
        selection, setup = self.selection, game.setup
        seated = {"defuser"} if setup.expert_model in (None, ORACLE) else {"defuser", "expert"}
        wanted = {"defuser"} if selection.grades else {*(selection.roles or seated)}
        roles = [role for role in get_args(PlayerRole) if role in seated & wanted]
        if not roles:
            self.left_out["games with no Expert but the oracle, or none at all"] += 1
            return []
        if self._rewriter:
            by_role = self._rewriter.exchanges(game, archive, roles)
        else:
            by_role = {role: self._stored(game, archive, role) for role in roles}
        is_conversation = selection.whole_conversations
        choose = self._conversation if is_conversation else self._turns
        found = [
            Example(messages, _columns(game, step, is_conversation=is_conversation), is_conversation)
            for exchanges in by_role.values()
            for step, messages in choose(exchanges)
        ]
        values = self._values.get(archive.folder.path)
        return list(self._measured(found, values)) if values else found

    def _measured(self, examples: Iterable[Example], values: FolderValues) -> Iterator[Example]:
        for example in examples:
            game_id, role, step = (example.columns[key] for key in ("game_id", "role", "step"))
            kind, step = ("conversations", None) if example.is_conversation else ("turns", step)
            if (value := values.of(game_id, role, step)) is None:
                self.left_out[f"{kind} that have no value of {values.name}"] += 1
            elif not self.selection.least <= value <= self.selection.most:
                self.left_out[f"{kind} whose {values.name} is outside --min and --max"] += 1
            else:
                yield replace(example, columns=example.columns | {"measure": values.name, "value": value})

    def _stored(self, game: StoredGame, archive: Archive, role: PlayerRole) -> list[Exchange]:
        steps = {step.step: step for step in game.plays[-1].steps if step.role == role and not step.is_reflection}
        try:
            calls = [*GameCalls(game, archive).calls(role)]
        except InputError:
            raise UnusableGameError("have lost some of their pictures or prompts") from None
        exchanges = [
            Exchange(step, [*request, _reply(step, call)])
            for number, request, call in calls
            if (step := steps.get(number)) and request and call.blocked is None
        ]
        blocked = sum("guardrail_violation" in step.errors for step in steps.values())
        self.left_out["turns that a content filter blocked"] += blocked
        self.left_out[_NO_CALL] += len(steps) - len(exchanges) - blocked
        return exchanges

    def _turns(self, exchanges: list[Exchange]) -> Iterator[Exchange]:
        for exchange in exchanges:
            if self.selection.grades and exchange.step.grade not in self.selection.grades:
                self.left_out["turns of another grade"] += 1
            elif exchange.step.errors and not self.selection.with_errors:
                self.left_out["turns with a badly formed reply (see --with-errors)"] += 1
            else:
                yield exchange

    def _conversation(self, exchanges: list[Exchange]) -> Iterator[Exchange]:
        """Join turns as each was first shown, with the pictures and the turns that later requests no longer had."""
        if any(step.errors for step, _ in exchanges) and not self.selection.with_errors:
            self.left_out["conversations with a badly formed reply (see --with-errors)"] += 1
        elif exchanges:
            later = (message for _, messages in exchanges[1:] for message in messages[-2:])
            yield Exchange(exchanges[-1].step, [*exchanges[0].messages, *later])


def _reply(step: Step, call: CallRecord) -> SentMessage:
    """Give a reply as it was written. Reasoning that stood between tags in its text is put back there."""
    text, apart = step.raw_output or "", list[str]()
    for part in reversed([part for response in call.responses[-1:] for part in response["parts"]]):
        if part["part_kind"] == "thinking" and part.get("id") == "content":
            text = f"<think>{part['content']}</think>{text}"
        elif part["part_kind"] == "thinking":
            apart.insert(0, part["content"])
    return SentMessage("assistant", (text,), "\n\n".join(apart) or None)


def _columns(game: StoredGame, step: Step, *, is_conversation: bool) -> dict[str, Any]:
    return {
        "game_id": game.game_id,
        "role": step.role,
        "player": getattr(game.setup, step.role),
        "mission_key": game.mission.mission_key,
        "outcome": game.plays[-1].outcome,
        "grade": None if is_conversation else step.grade,
        "step": step.step,
    }
