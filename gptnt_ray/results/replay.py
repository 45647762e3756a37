"""Play a stored game's moves again on a fresh bomb, and check that it goes as recorded. No player is asked."""

import asyncio
import json
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from gptnt_ray.config.errors import InputError
from gptnt_ray.episode.journal import Step
from gptnt_ray.game.game import graded_move
from gptnt_ray.game.inputs import KtaneGameplayInput, RelativeCoordinate
from gptnt_ray.game.observation import ImageDimensions, ObservationConfig
from gptnt_ray.game.state import outcome_of
from gptnt_ray.results.archive import Archive, StoredFork
from gptnt_ray.results.records import RunRecord, StoredGame
from gptnt_ray.rules.rule_set import RuleSet
from gptnt_ray.simulator.observing import Still
from gptnt_ray.simulator.simulator import SIMULATOR_VERSION, Simulator

Film = list[Still]


@dataclass
class Replay:
    sight: ObservationConfig
    films: list[Film] = field(default_factory=list)
    """What was in view at each Defuser turn and then at the end, for as long as the game went as recorded."""
    mismatch: str | None = None


def can_replay(game: StoredGame) -> bool:
    return game.setup.backend == "simulator"


def defuser_turns(game: StoredGame) -> list[Step]:
    return [step for step in game.plays[-1].steps if step.role == "defuser" and not step.is_reflection]


def move_of(step: Step) -> KtaneGameplayInput | None:
    if step.action is None:
        return None
    point = None if step.x is None or step.y is None else RelativeCoordinate(x_pos=step.x, y_pos=step.y)
    return KtaneGameplayInput.model_validate({"action": step.action, "location": point})


async def replay(game: StoredGame, record: RunRecord) -> Replay:
    if not can_replay(game):
        raise InputError(f"game {game.game_id} was played on {game.setup.backend}. Only the simulator repeats itself.")
    play, simulator = game.plays[-1], Simulator(game.mission, rules_of(game, record))
    sight = replace(play.sight or _sight_in(record, game), with_frames=True)
    result, is_sync = Replay(sight), game.setup.clock == "step"

    def matches(place: str, recorded: Any, replayed: Any) -> bool:
        if difference := next(_differences("", recorded, replayed), None):
            result.mismatch = f"{place}: {difference}"
        return difference is None

    for step in defuser_turns(game):
        place = f"step {step.step}"
        if not is_sync:
            await simulator.run_until(step.observed_at)
        if not matches(place, step.state, await simulator.state()):
            return result
        result.films.append(simulator.film(result.sight.max_frames))
        if not is_sync:
            await simulator.run_until(step.game_time)
        grade = await graded_move(simulator, move_of(step))
        if step.grade and not matches(place, {"grade": step.grade}, {"grade": grade}):
            return result
        if is_sync:
            await simulator.step()
    if game.is_finished:
        if not is_sync:
            await simulator.run_until(game.mission.time_limit)  # no countdown lasts longer
        state = await simulator.state()
        if matches("the end", {**(play.final_state or {}), "outcome": play.outcome}, _with_outcome(state)):
            result.films.append(simulator.film(1))
    return result


def ingredients_of(game: StoredGame, record: RunRecord) -> dict[str, Any]:
    """What the game's `setup_id` is the hash of. Empty if the run folder does not say."""
    return game.ingredients if isinstance(game, StoredFork) else record.ingredients.get(game.setup.setup_id, {})


def rules_of(game: StoredGame, record: RunRecord) -> RuleSet | None:
    """None if they are those of the mission's rule seed."""
    if game.setup.rules is None:
        return None
    if (rules := record.rules_in(ingredients_of(game, record))) is None:
        raise InputError(f"game {game.game_id} was played by the rules {game.setup.rules}, which run.json has lost.")
    return rules


def redrawing_caveat(game: StoredGame, record: RunRecord) -> str | None:
    """Why frames drawn now may not be those that the Defuser saw, even where every state matches."""
    defuser = ingredients_of(game, record).get("defuser", {})
    if "observer" in defuser.get("parts", ()):
        return "The Defuser had an observer of its own. These are the pictures before it changed them."
    if "text_view" in defuser:
        return "The Defuser was given the text view, and not these pictures."
    _, version = ingredients_of(game, record).get("backend", (None, SIMULATOR_VERSION))
    if version != SIMULATOR_VERSION:
        return f"Played on simulator version {version} and drawn by {SIMULATOR_VERSION}, so pictures may differ."
    if game.plays[-1].sight is None:
        return "This game does not record the size and marks of its frames, so they follow run.json."
    return None


def _with_outcome(state: dict[str, Any]) -> dict[str, Any]:
    return {**state, "outcome": outcome_of(state)}


def _sight_in(record: RunRecord, game: StoredGame) -> ObservationConfig:
    """For a game that was stored without its own."""
    capabilities = record.players.get(game.setup.defuser, {}).get("capabilities")
    if not capabilities:
        return ObservationConfig()
    return ObservationConfig(
        ImageDimensions(**capabilities["image_dimensions"]),
        capabilities["max_observations_per_request"],
        with_marks=capabilities["interaction_location_method"] == "set-of-marks",
    )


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
