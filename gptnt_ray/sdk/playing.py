"""Play one game in this process."""

import inspect
from collections.abc import Coroutine, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, get_args

from gptnt_ray.config.errors import InputError, unknown
from gptnt_ray.config.validation import validated
from gptnt_ray.episode.episode import run_episode
from gptnt_ray.episode.events import Event, Step
from gptnt_ray.episode.journal import Journal
from gptnt_ray.experiments.manifest import PlaySettings
from gptnt_ray.experiments.mission_files import find_mission
from gptnt_ray.experiments.overrides import Ablation
from gptnt_ray.game.game import Outcome
from gptnt_ray.game.mission import KtaneMissionSpec
from gptnt_ray.game.seat import CommunicationStyle, PlayerRole
from gptnt_ray.plan.roster import with_limits
from gptnt_ray.plan.setup import ResolvedSetup, SetupResolver, lone_spec
from gptnt_ray.players.seat import SeatFactory
from gptnt_ray.results.calls import GameCalls, UnstoredCalls
from gptnt_ray.results.records import StoredGame
from gptnt_ray.results.rows import game_row
from gptnt_ray.results.transcript import transcript
from gptnt_ray.sdk.running import Arguments, Entry, warn_of
from gptnt_ray.system.blocking import run_to_end
from gptnt_ray.usercode.constants import called_by_script


@dataclass(frozen=True)
class PlayedGame:
    """A finished game, as `play` returns it."""

    mission: KtaneMissionSpec = field(repr=False)
    outcome: Outcome
    strikes: int
    seconds_remaining: float
    turns: int
    cost_usd: float | None
    """None if it is not known."""
    privileged: bool
    steps: list[Step] = field(repr=False)
    _calls: GameCalls = field(repr=False, compare=False)

    def request(self, role: str, step: int) -> list[dict[str, Any]]:
        """Give what a model was sent at a step, as chat messages."""
        return self._calls.request(role, step)

    def responses(self, role: str, step: int) -> list[dict[str, Any]]:
        """Give all that a model answered at a step, with any logprobs."""
        return self._calls.responses(role, step)

    def transcript(self) -> str:
        """Write one line for each message and each move."""
        return transcript(self.steps, self.outcome, self.strikes)


class GameFailedError(RuntimeError):
    """A game that a fault cut short: in a user's part, at a provider, or of ours. It has no outcome."""

    def __init__(self, message: str, steps: list[Step]) -> None:
        super().__init__(message)
        self.steps = steps


@called_by_script()
def play(
    mission: KtaneMissionSpec | str | Path = "Wires-234",
    defuser: Entry | None = None,
    expert: Entry | None = None,
    *,
    style: CommunicationStyle = "sync",
    rules: str | None = None,
    ablation: Ablation | Sequence[Ablation] = (),
    clock: str | dict[str, Any] = "model",
    limits: dict[str, Any] | None = None,
    directives_model: str | None = None,
    reflections: bool = True,
) -> PlayedGame:
    """Play one game on the simulator, with no Ray, and store nothing. A seat that is left out is `reference`'s.

    `mission` may be a mission file, or modules and a seed as in "Wires-234". Raises GameFailedError after a fault.
    """
    stated = {"rules": rules, "clock": clock, "limits": limits, "directives_model": directives_model}
    game = _resolved(mission, defuser, expert, style=style, ablation=ablation, reflections=reflections, **stated)
    return run_to_end(_played(*game))


@called_by_script()
def play_async(
    mission: KtaneMissionSpec | str | Path = "Wires-234",
    defuser: Entry | None = None,
    expert: Entry | None = None,
    **options: Any,
) -> Coroutine[Any, Any, PlayedGame]:
    """Do as `play` does, with its options, in the caller's event loop. Await many together to play them at once."""
    return _played(*_resolved(mission, defuser, expert, **inspect.signature(play).bind(**options).kwargs))


def _resolved(
    mission: KtaneMissionSpec | str | Path,
    defuser: Entry | None,
    expert: Entry | None,
    *,
    style: Any = "sync",
    ablation: Any = (),
    **stated: Any,
) -> tuple[ResolvedSetup, KtaneMissionSpec]:
    source = "gptnt_ray.play"
    settings = play_settings(source, ablation, **stated)
    if style not in get_args(CommunicationStyle):
        raise InputError(f"{source}: style: {unknown('value', style, get_args(CommunicationStyle))}")
    entries: dict[PlayerRole, Entry | None] = {"defuser": defuser, "expert": expert}
    arguments = Arguments()
    profiles = {
        role: with_limits(arguments.profile("reference" if entry is None else entry, source, role), settings)
        for role, entry in entries.items()
    }
    resolver, spec = SetupResolver(settings, source, may_ask=True), lone_spec(find_mission(mission), style)
    setup, bomb = resolver.resolve_game(spec, profiles), spec.mission_spec
    warn_of(dict.fromkeys([*resolver.directives.notes, *setup.notes([bomb])]), depth=5)
    return setup, bomb


def play_settings(source: str, ablation: Any, **stated: Any) -> PlaySettings:
    """Check a call's options as a manifest's keys. Any ablation is their only condition."""
    conditions = {"ablation": {"ablation": ablation}} if ablation else {}
    return validated(PlaySettings, {**stated, "conditions": conditions}, source)


async def _played(setup: ResolvedSetup, bomb: KtaneMissionSpec) -> PlayedGame:
    journal = Journal(sink=(blocks := _Blocks()))
    result = await run_episode(setup.episode(bomb), SeatFactory().opener(setup.players), journal=journal)
    if result.failure:
        raise GameFailedError(result.failure.message, result.steps)
    row = game_row(game := StoredGame(game_id="", setup=setup.record, mission=bomb, attempt=1, plays=[result]))
    figures = {key: row[key] for key in ("outcome", "strikes", "seconds_remaining", "turns", "cost_usd", "privileged")}
    return PlayedGame(bomb, steps=result.steps, _calls=UnstoredCalls(game, blocks.by_name), **figures)


@dataclass
class _Blocks:
    """Keeps a journal's pictures and long messages in memory."""

    by_name: dict[str, bytes] = field(default_factory=dict)

    def append(self, event: Event) -> None:
        pass

    def keep(self, blocks: Mapping[str, bytes]) -> None:
        self.by_name.update(blocks)
