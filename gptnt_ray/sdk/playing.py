"""Play one game in this process."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from gptnt_ray.config.errors import InputError
from gptnt_ray.config.lookup import SHIPPED
from gptnt_ray.config.validation import validated
from gptnt_ray.episode.journal import Step
from gptnt_ray.experiments.mission_files import read_mission
from gptnt_ray.experiments.overrides import Ablation
from gptnt_ray.experiments.spec import ExperimentSpec
from gptnt_ray.game.mission import KtaneMissionSpec, standard_id
from gptnt_ray.game.seat import CommunicationStyle, PlayerProtocol
from gptnt_ray.game.state import Outcome
from gptnt_ray.plan.plan import add_games, empty_plan
from gptnt_ray.plan.roster import roster_entry
from gptnt_ray.results.records import StoredGame
from gptnt_ray.results.rows import game_row
from gptnt_ray.runner.in_process import hosts_of, play_in_process
from gptnt_ray.sdk.arguments import Arguments, Entry, warn_of
from gptnt_ray.system.blocking import run_to_end
from gptnt_ray.system.plain_text import one_line


@dataclass(frozen=True)
class PlayedGame:
    mission: KtaneMissionSpec = field(repr=False)
    outcome: Outcome
    strikes: int
    seconds_remaining: float
    turns: int
    cost_usd: float | None
    """None if it is not known."""
    privileged: bool
    steps: list[Step] = field(repr=False)

    def transcript(self) -> str:
        """One line for each message and each move."""
        lines = [one_line(line) for step in self.steps if (line := _line(step))]
        return "\n".join([*lines, f"Outcome: {self.outcome}. Strikes: {self.strikes}."])


class GameFailedError(RuntimeError):
    """A game that a fault cut short: in a user's part, at a provider, or of ours. It has no outcome."""

    def __init__(self, message: str, steps: list[Step]) -> None:
        super().__init__(message)
        self.steps = steps


def _line(step: Step) -> str | None:
    if step.is_reflection or step.too_late or step.kind == "do_nothing":
        return None
    move = " ".join(filter(None, (step.action, step.location, "(strike)" * (step.grade == "strike"))))
    return f"{step.game_time:6.1f} s  {step.role.title():<8}{move if step.message is None else repr(step.message)}"


_SECONDS_PER_MODULE = 300
_WIDGETS = 5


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
) -> PlayedGame:
    """Play one game on the simulator, with no Ray, and store nothing. A seat that is left out is `reference`'s.

    `mission` may be a mission file, or modules and a seed as in "Wires-234". Raises GameFailedError after a fault.
    """
    request = Arguments("gptnt_ray.play")
    seated = [request.named("reference" if entry is None else entry) for entry in (defuser, expert)]
    settings = {"rules": rules, "clock": clock, "limits": limits, "directives_model": directives_model}
    settings |= {"conditions": {"ablation": {"ablation": ablation}}} if ablation else {}
    file = request.file({"suites": "none", "rooms": 1, "players": seated, **settings})
    roster = {role: roster_entry(file, place, request.given) for place, role in enumerate(("defuser", "expert"))}
    plan = empty_plan(file, roster, may_ask=True)
    add_games(plan, [_spec(_mission(mission), style)], "mission")
    warn_of(plan.notes_on_play())
    [game] = plan.games.values()
    record = run_to_end(play_in_process(plan.order(game), hosts_of(plan)))
    if record.failure:
        raise GameFailedError(record.failure.message, record.steps)
    row = game_row(StoredGame(**dict(game), plays=[record]))
    figures = {key: row[key] for key in ("outcome", "strikes", "seconds_remaining", "turns", "cost_usd", "privileged")}
    return PlayedGame(game.mission, steps=record.steps, **figures)


def _mission(given: KtaneMissionSpec | str | Path) -> KtaneMissionSpec:
    """A name is first looked for in the mission sets, so that an official mission keeps its time limit."""
    if isinstance(given, KtaneMissionSpec):
        return given
    if str(given).endswith(".json"):
        return read_mission(Path(given))
    if not (found := re.fullmatch(r"((?:\w+-)+)([0-9]+)", str(given).strip())):
        raise InputError(f"mission: expected a mission file, or modules and a seed as in 'Wires-234', found {given!r}.")
    modules, seed = [standard_id(name) for name in found[1].split("-")[:-1]], int(found[2])
    for folder in (Path("missions"), SHIPPED / "missions"):
        for path in sorted(folder.glob(f"*/{'-'.join(sorted(modules))}-{seed}.json"), reverse=True):
            return read_mission(path)
    limit = _SECONDS_PER_MODULE * len(modules)
    return KtaneMissionSpec(seed=seed, components=modules, time_limit=limit, optional_widgets=_WIDGETS)


def _spec(mission: KtaneMissionSpec, style: str) -> ExperimentSpec:
    def protocol(role: str) -> PlayerProtocol:
        terms = {"communication_style": style, "is_playing_alone": False, "include_manual": role == "expert"}
        return validated(PlayerProtocol, {"role": role, **terms}, "gptnt_ray.play")

    return ExperimentSpec(
        mission_spec=mission,
        mission_set="none",
        suite_name="none",
        suite_revision=1,
        suite_digest="none",
        defuser_protocol=protocol("defuser"),
        defuser_name="defuser",
        expert_protocol=protocol("expert"),
        expert_name="expert",
    )
