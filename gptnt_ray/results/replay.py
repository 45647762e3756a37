"""Play a stored game's moves again on a fresh bomb, and check that it goes as recorded. No player is asked."""

import asyncio
import json
from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from gptnt_ray.config.errors import InputError
from gptnt_ray.episode.episode import run_episode
from gptnt_ray.episode.events import Answer, RecallMode, Step
from gptnt_ray.episode.journal import Journal
from gptnt_ray.episode.spec import EpisodeSpec, Seat, SeatSpec
from gptnt_ray.game.game import Outcome, outcome_of
from gptnt_ray.game.observation import ObservationConfig
from gptnt_ray.game.seat import PlayerProtocol, PlayerRole, Reply, SeatError, Turn
from gptnt_ray.results.folder import Archive
from gptnt_ray.results.records import RunRecord, StoredFork, StoredGame
from gptnt_ray.rules.rule_set import RuleSet
from gptnt_ray.simulator.pictures import Still
from gptnt_ray.simulator.simulator import SIMULATOR_VERSION, Simulator

Film = list[Still]
_ALONE = PlayerProtocol(role="defuser", communication_style="sync", is_playing_alone=True, include_manual=False)


@dataclass
class Replay:
    """A stored game played again: what its Defuser saw, and where it first differs from the record."""

    observation: ObservationConfig
    films: list[Film] = field(default_factory=list)
    """What was in view at each Defuser turn and then at the end, for as long as the game went as recorded."""
    mismatch: str | None = None

    def differs(self, place: str, recorded: Any, replayed: Any, films_kept: int) -> bool:
        """Note the first difference between two values, if there is one, and drop the films from there on."""
        if difference := next(_differences("", recorded, replayed), None):
            self.mismatch, self.films = f"{place}: {difference}", self.films[:films_kept]
        return difference is not None


def defuser_turns(game: StoredGame) -> list[Step]:
    """List the Defuser's steps, without its reflection."""
    return [step for step in game.plays[-1].steps if step.role == "defuser" and not step.is_reflection]


def steps_before(game: StoredGame, from_step: int) -> list[Step]:
    """List either player's turns that began before the Defuser's `from_step`, which are those that a fork repeats."""
    steps = [step for step in game.plays[-1].steps if not step.is_reflection]
    if (first := next((turn for turn in defuser_turns(game) if turn.step == from_step), None)) is None:
        return steps
    if game.setup.clock == "step":
        return steps[: steps.index(first)]
    return [step for step in steps if step.observed_at < first.observed_at]


async def replay(game: StoredGame, record: RunRecord) -> Replay:
    """Run an episode in which the Defuser repeats its recorded turns, and compare it with the record."""
    if game.setup.backend != "simulator":
        raise InputError(f"game {game.game_id} was played on {game.setup.backend}. Only the simulator repeats itself.")
    stored, turns = game.plays[-1], defuser_turns(game)
    simulator = Simulator(game.mission, rules_of(game, record))
    result = Replay(replace(stored.sight or ObservationConfig(), with_frames=True))
    seat = _FilmingSeat(simulator, result, is_sync=game.setup.clock == "step")
    spec = EpisodeSpec(
        game.mission,
        {"defuser": SeatSpec(_ALONE, ObservationConfig(max_frames=1, with_marks=False, with_frames=False))},
        "step" if seat.is_sync else "model",
        defuser_starts=tuple(turn.observed_at for turn in turns),
    )
    replies = (replace(turn.as_reply(), model_seconds=turn.game_time - turn.observed_at) for turn in turns)
    journal = Journal(Answer(role="defuser", step=number, reply=reply) for number, reply in enumerate(replies, 1))
    again = await run_episode(spec, seat.open, nullcontext(simulator), journal)

    repeated, end = [step for step in again.steps if not step.is_reflection], await simulator.state()
    for number, turn in enumerate(turns):
        step = repeated[number] if number < len(repeated) else None
        if result.differs(f"step {turn.step}", turn.state, step.state if step else end, films_kept=number):
            return result
        grades = {"grade": turn.grade}, {"grade": step and step.grade}
        if turn.grade and result.differs(f"step {turn.step}", *grades, films_kept=number + 1):
            return result
    if game.is_finished:
        recorded = {**(stored.final_state or {}), "outcome": stored.outcome}
        if not result.differs("the end", recorded, {**end, "outcome": outcome_of(end)}, films_kept=len(turns)):
            result.films.append(simulator.film(1))
    return result


class _FilmingSeat(Seat):
    """Keeps what was in view at each recorded turn, and makes no move of its own."""

    def __init__(self, simulator: Simulator, result: Replay, *, is_sync: bool) -> None:
        self._simulator, self._result, self.is_sync = simulator, result, is_sync

    async def open(self, role: PlayerRole) -> Seat:
        return self

    async def recall(self, turn: Turn, reply: Reply, mode: RecallMode) -> None:
        self._result.films.append(self._simulator.film(self._result.observation.max_frames))

    async def take_turn(self, turn: Turn) -> Reply:
        if self.is_sync:
            raise SeatError("the record ends here.", "fail")
        return Reply("do_nothing", model_seconds=self._simulator.bomb.mission.time_limit)  # no countdown lasts longer

    async def reflect(self, outcome: Outcome) -> Reply:
        return Reply("do_nothing")


def ingredients_of(game: StoredGame, record: RunRecord) -> dict[str, Any]:
    """Give what the game's `setup_id` is the hash of. It is empty if the run folder does not say."""
    return game.ingredients if isinstance(game, StoredFork) else record.ingredients.get(game.setup.setup_id, {})


def rules_of(game: StoredGame, record: RunRecord) -> RuleSet | None:
    """Give the rules that a game was played by, or None if they are those of the mission's rule seed."""
    if game.setup.rules is None:
        return None
    if (rules := record.rules_in(ingredients_of(game, record))) is None:
        raise InputError(f"game {game.game_id} was played by the rules {game.setup.rules}, which run.json has lost.")
    return rules


def redrawing_caveat(game: StoredGame, record: RunRecord) -> str | None:
    """Say why frames drawn now may not be those that the Defuser saw, even where every state matches."""
    defuser = ingredients_of(game, record).get("defuser", {})
    if "observer" in defuser.get("parts", ()):
        return "The Defuser had an observer of its own. These are the pictures before it changed them."
    if "text_view" in defuser:
        return "The Defuser was given the text view, and not these pictures."
    _, version = ingredients_of(game, record).get("backend", (None, SIMULATOR_VERSION))
    if version != SIMULATOR_VERSION:
        return f"Played on simulator version {version} and drawn by {SIMULATOR_VERSION}, so pictures may differ."
    return None


def _differences(path: str, recorded: Any, replayed: Any) -> Iterator[str]:
    if recorded == replayed:
        return
    if isinstance(recorded, dict) and isinstance(replayed, dict) and recorded.keys() == replayed.keys():
        pairs = [(key, recorded[key], replayed[key]) for key in recorded]
    elif isinstance(recorded, list) and isinstance(replayed, list) and len(recorded) == len(replayed):
        pairs = list(zip(range(len(recorded)), recorded, replayed, strict=True))
    else:
        yield f"{path or 'state'} is {json.dumps(recorded)} in the record, and {json.dumps(replayed)} in the replay."
        return
    for key, old, new in pairs:
        yield from _differences(f"{path}.{key}".removeprefix("."), old, new)


@dataclass(frozen=True)
class ReplayCheck:
    """Whether one stored game replays as recorded."""

    game_id: str
    status: Literal["matches", "differs", "unreadable", "skipped"]
    states: int = 0
    """How many were found to match."""
    problem: str | None = None


def verdict_on(game: StoredGame, replayed: Replay) -> ReplayCheck:
    """Say whether a replayed game went as recorded."""
    problem = replayed.mismatch
    return ReplayCheck(game.game_id, "differs" if problem else "matches", len(replayed.films), problem)


def check_all(archive: Archive) -> Iterator[ReplayCheck]:
    """Replay every finished game."""
    with asyncio.Runner() as runner:
        for game_id, path in archive.folder.files(finished=True).items():
            try:
                game = archive.read(path)
                if game.setup.backend == "simulator":
                    yield verdict_on(game, runner.run(replay(game, archive.record)))
                else:
                    yield ReplayCheck(game_id, "skipped", problem=f"played on {game.setup.backend}.")
            except InputError as error:
                yield ReplayCheck(game_id, "unreadable", problem=str(error))
