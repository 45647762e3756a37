"""Seat a pairing in a suite, and give the result its identity.

Identity is content: the hash covers all that can move a score, and nothing else. A setting that a later
release adds must enter it only when it is not at its default, or stored games would be played again.
"""

from dataclasses import dataclass
from typing import Any

from gptnt_ray.cluster.orders import SeatOrder
from gptnt_ray.experiments.manifest import RunManifest
from gptnt_ray.experiments.spec import ExperimentSpec
from gptnt_ray.game.observation import Sight
from gptnt_ray.game.protocol import PlayerProtocol, PlayerRole
from gptnt_ray.ktane.settings import REAL_GAME_VERSION
from gptnt_ray.match.latency import Latency
from gptnt_ray.match.loops import ClockName
from gptnt_ray.players.call_result import PlayerDeps
from gptnt_ray.players.host import PLAYER_VERSION
from gptnt_ray.players.profile import PlayerProfile
from gptnt_ray.players.prompts import Prompts
from gptnt_ray.project.digest import digest
from gptnt_ray.project.errors import InputError
from gptnt_ray.results.stored import Setup
from gptnt_ray.rules.manual.manual import Manual
from gptnt_ray.rules.rule_set import rule_set
from gptnt_ray.simulator.simulator import SIMULATOR_VERSION
from gptnt_ray.workflows.briefing import check_room
from gptnt_ray.workflows.roster import Roster

_IDENTITY_SCHEME = 1


@dataclass(frozen=True)
class Cast:
    setup: Setup
    ingredients: dict[str, Any]
    seats: dict[PlayerRole, SeatOrder]
    clock: ClockName
    latency: Latency | None

    def game_id(self, spec: ExperimentSpec) -> str:
        return digest([self.setup.setup_id, spec.mission_spec.digest, spec.attempt])


def cast_for(
    spec: ExperimentSpec, manifest: RunManifest, roster: Roster, prompts: Prompts, manual: Manual | None
) -> Cast:
    rule_seed = spec.mission_spec.rule_seed
    backend = manifest.game.label
    has_human = any(roster[name].profile.is_human for name in (spec.defuser_name, spec.expert_name) if name)
    real_time = manifest.clock.kind if backend == "simulator" and not has_human else "wall"
    clock: ClockName = "step" if spec.communication_style == "sync" else real_time
    declared = manifest.clock
    latency = Latency(declared.fixed_s, declared.input_token_s, declared.output_token_s) if clock == "tokens" else None
    seats, players = dict[PlayerRole, SeatOrder](), dict[str, Any]()
    for name, protocol in ((spec.defuser_name, spec.defuser_protocol), (spec.expert_name, spec.expert_protocol)):
        if name is not None and protocol is not None:
            entry, profile = roster[name], roster[name].profile
            read = manual if protocol.include_manual and not profile.is_scripted else None
            sight, read_digest = _sight(profile, clock), read.digest if read else None
            seats[protocol.role] = SeatOrder(
                name, protocol, sight, rule_seed, read_digest, entry.limits.retries, profile.is_human
            )
            players[protocol.role] = _player_ingredients(profile, protocol, prompts, read)
            players[protocol.role] |= entry.serving.ingredients(profile.model_name) if entry.serving else {}
    ingredients = {
        "scheme": _IDENTITY_SCHEME,
        "suite": [spec.suite_name, spec.suite_revision, spec.suite_digest],
        "rules": rule_seed if backend == "ktane" else rule_set(rule_seed).digest,
        "backend": [backend, REAL_GAME_VERSION if backend == "ktane" else SIMULATOR_VERSION],
        "clock": clock,
        **({"latency": vars(latency)} if latency else {}),
        **players,
    }
    defuser, expert = roster[spec.defuser_name].profile, roster[spec.expert_name].profile if spec.expert_name else None
    setup = Setup(
        setup_id=digest(ingredients),
        suite=spec.suite_name,
        suite_revision=spec.suite_revision,
        suite_digest=spec.suite_digest,
        style=spec.communication_style,
        defuser=spec.defuser_name,
        expert=spec.expert_name,
        defuser_model=defuser.model_name,
        expert_model=expert.model_name if expert else None,
        defuser_fingerprint=defuser.capabilities.fingerprint,
        expert_fingerprint=expert.capabilities.fingerprint if expert else None,
        privileged=any(roster[s.player].profile.is_scripted or s.protocol.allow_magic_actions for s in seats.values()),
        backend=backend,
        clock=clock,
    )
    return Cast(setup, ingredients, seats, clock, latency)


def _sight(profile: PlayerProfile, clock: ClockName) -> Sight:
    capabilities = profile.capabilities
    return Sight(
        capabilities.image_dimensions,
        1 if profile.is_human and clock == "wall" else capabilities.max_observations_per_request,  # they watch it live
        with_marks=capabilities.interaction_location_method == "set-of-marks",
        with_view=profile.is_scripted,
    )


def _player_ingredients(
    profile: PlayerProfile, protocol: PlayerProtocol, prompts: Prompts, manual: Manual | None
) -> dict[str, Any]:
    capabilities = profile.capabilities
    ingredients = {"version": PLAYER_VERSION, "fingerprint": capabilities.fingerprint, "model": profile.model_identity}
    if profile.is_scripted:
        return ingredients
    if profile.is_human:
        return {**ingredients, "manual": manual.digest if manual else None}
    deps = PlayerDeps(capabilities, protocol)
    instructions = prompts.instructions(deps)
    try:
        check_room(capabilities, instructions, manual)
    except InputError as error:
        raise InputError(f"{profile.source}: {error}") from None
    return {
        **ingredients,
        "input_tokens_limit": capabilities.usage_limits.input_tokens_limit,
        "prompts": digest([instructions, prompts.reflection(deps)]),
        "manual": manual.digest if manual else None,
    }
