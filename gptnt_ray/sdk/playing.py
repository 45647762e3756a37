"""One game, in this process."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from gptnt_ray.experiments.changes import Ablation
from gptnt_ray.experiments.mission_files import read_mission
from gptnt_ray.experiments.spec import ExperimentSpec
from gptnt_ray.game.mission import KtaneMissionSpec, standard_id
from gptnt_ray.game.protocol import CommunicationStyle, PlayerProtocol
from gptnt_ray.project.blocking import run_to_end
from gptnt_ray.project.errors import InputError
from gptnt_ray.project.lookup import SHIPPED
from gptnt_ray.project.validation import validated
from gptnt_ray.results.rows import game_row
from gptnt_ray.results.stored import StoredGame
from gptnt_ray.sdk.played_game import GameFailedError, PlayedGame
from gptnt_ray.sdk.requests import Entry, Request, warn_of
from gptnt_ray.workflows.in_process import hosts_of, play_in_process
from gptnt_ray.workflows.plan import add_games, empty_plan
from gptnt_ray.workflows.roster import roster_entry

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
    request = Request("gptnt_ray.play")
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
