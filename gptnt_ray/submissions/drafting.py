"""Turn the games of one defuser in one suite into a bundle's contents, or say why they make none."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from gptnt_ray.config.errors import InputError
from gptnt_ray.config.secrets import HIDDEN, without_secrets
from gptnt_ray.config.validation import validated
from gptnt_ray.experiments.spec import ExperimentSpec
from gptnt_ray.experiments.suite import SuiteIdentity
from gptnt_ray.game.mission import KtaneMissionSpec
from gptnt_ray.game.seat import PlayerRole
from gptnt_ray.submissions.final_state import FinalState
from gptnt_ray.submissions.gathering import SetupGames
from gptnt_ray.submissions.manifest import (
    ADDITION_VERSION,
    OUR_MARK,
    Manifest,
    ReleaseProvenance,
    SubmittedPlayer,
    fingerprint_of,
)
from gptnt_ray.submissions.suites import FrozenSuite, find_suite

# GPTNT's columns for what a run folder does not record. They are null, and never made up.
_UNRECORDED = ("session_id", "defuser_uuid", "expert_uuid", "game_uuid")


@dataclass(frozen=True)
class BundleDraft:
    manifest: Manifest
    frozen: FrozenSuite
    rows: list[dict[str, Any]]


def draft(batches: Sequence[SetupGames]) -> BundleDraft:
    _refuse_unlike(batches)
    setup = batches[0].setup
    frozen = find_suite(
        SuiteIdentity(suite_name=setup.suite, suite_revision=setup.suite_revision, suite_digest=setup.suite_digest)
    )
    missions = {mission.mission_key: mission for mission in frozen.missions}
    games = [_whole_suite(batch, missions) for batch in batches]
    manifest = _manifest(batches, frozen)
    experts = manifest.experts or [None] * len(games)
    rows = [
        _row(each[key], missions[key], expert, manifest, frozen)
        for each, expert in zip(games, experts, strict=True)
        for key in sorted(missions)
    ]
    return BundleDraft(manifest, frozen, rows)


def _refuse_unlike(batches: Sequence[SetupGames]) -> None:
    """Setups share a bundle only if they differ in who the expert is, and in nothing else."""
    for index, one in enumerate(batches):
        for other in batches[:index]:
            same_expert = one.setup.expert_fingerprint == other.setup.expert_fingerprint
            first, second = (_terms(batch, with_expert=same_expert) for batch in (one, other))
            unlike = sorted(key for key in first.keys() | second.keys() if first.get(key) != second.get(key))
            manuals = {(batch.ingredients.get("expert") or {}).get("manual") for batch in (one, other)} - {None}
            if unlike := unlike or (["manual"] if len(manuals) > 1 else []):
                folders = " and ".join(dict.fromkeys(str(path) for each in (other, one) for path in each.records))
                raise InputError(
                    f"the setups {other.setup.setup_id[:8]} and {one.setup.setup_id[:8]}, in {folders}, differ in "
                    f"{', '.join(unlike)}, and unlike games are never pooled. Bundle each from a run folder of its own."
                )


def _terms(batch: SetupGames, *, with_expert: bool) -> dict[str, Any]:
    terms = {"backend": batch.setup.backend, "clock": batch.setup.clock, "condition": batch.setup.condition}
    return terms | {key: value for key, value in batch.ingredients.items() if with_expert or key != "expert"}


def _whole_suite(batch: SetupGames, missions: dict[str, KtaneMissionSpec]) -> dict[str, dict[str, Any]]:
    """One game for each mission. To choose among several would be to choose the score."""
    partner = f" with the expert {batch.setup.expert}" if batch.setup.expert else ""
    games: dict[str, dict[str, Any]] = {}
    for game in batch.games:
        if games.setdefault(game["mission_key"], game) != game:  # a copy in a second folder is the same game
            raise InputError(
                f"the mission {game['mission_key']} was played more than once{partner}. A bundle has one game for "
                "each mission: give one run, with attempts_per_mission: 1."
            )
    if missing := sorted(missions.keys() - games.keys()):
        raise InputError(
            f"{len(missing)} of the suite's {len(missions)} missions have no finished game{partner}, such as "
            f"{missing[0]}. Run the whole suite, with no `only`."
        )
    if owed := batch.planned - {game["game_id"] for game in batch.games}:
        raise InputError(f"{len(owed)} further attempts are planned{partner}. A bundle has one game for each mission.")
    return games


def _entrant(batch: SetupGames, role: PlayerRole) -> SubmittedPlayer:
    """`run.json` describes the latest roster, which may not be the one that played."""
    name, fingerprint = getattr(batch.setup, role), getattr(batch.setup, f"{role}_fingerprint")
    played = batch.ingredients.get(role) or {}
    for path, record in batch.records.items():
        if (listed := record.players.get(name)) and listed.get("model") == played.get("model"):
            stated = {key: listed.get(key) for key in ("capabilities", "identity")}
            entrant = validated(
                SubmittedPlayer, {"role": role, "fingerprint": fingerprint, **stated}, path / "run.json"
            )
            limits = entrant.capabilities.get("usage_limits")
            limit = limits.get("input_tokens_limit") if isinstance(limits, dict) else None
            is_same = fingerprint_of(entrant.capabilities, 4, path / "run.json") == fingerprint
            if is_same and played.get("input_tokens_limit", limit) == limit:
                return entrant
            if HIDDEN in str(entrant.capabilities) and any(each.setup == batch.setup for each in record.plan):
                # The first release hashed a secret with it, so it gets the fingerprint that it has today.
                clean = without_secrets(entrant.capabilities)
                return entrant.model_copy(update={"capabilities": clean, "fingerprint": fingerprint_of(clean, 4, path)})
    raise InputError(f"run.json no longer describes {name} as it played. Run its manifest again: no game is replayed.")


def _manifest(batches: Sequence[SetupGames], frozen: FrozenSuite) -> Manifest:
    games = [game for batch in batches for game in batch.games]
    versions = sorted({game["release"] for game in games})
    if len(versions) > 1:
        raise InputError(f"the games are from releases {' and '.join(versions)} of gptnt_ray, and a bundle names one.")
    experts = [_entrant(batch, "expert") if batch.setup.expert else None for batch in batches]
    setups = [
        {
            **batch.setup.model_dump(include={"setup_id", "privileged"}),
            "expert_fingerprint": expert.fingerprint if expert else None,
            "ingredients": batch.ingredients,
        }
        for batch, expert in zip(batches, experts, strict=True)
    ]
    stated = {
        "schema_version": 4,
        "submission_id": "",
        "measured": frozen.identity,
        "submitter": {},
        "players": [_entrant(batches[0], "defuser"), *filter(None, experts)],
        "provenance": ReleaseProvenance(gptnt_version=versions[0] + OUR_MARK),
        "run_date": _iso(min(game["started_at"] for game in games)),
        "gptnt_ray": {
            "format_version": ADDITION_VERSION,
            "version": versions[0],
            "backend": batches[0].setup.backend,
            "clock": batches[0].setup.clock,
            "privileged": any(batch.setup.privileged for batch in batches),
            "setups": setups,
        },
    }
    manifest = validated(Manifest, stated, "the bundle's manifest")
    return manifest.model_copy(update={"submission_id": manifest.derived_id})


def _row(
    game: dict[str, Any],
    mission: KtaneMissionSpec,
    expert: SubmittedPlayer | None,
    manifest: Manifest,
    frozen: FrozenSuite,
) -> dict[str, Any]:
    suite = frozen.suite
    spec = ExperimentSpec(
        **dict(manifest.measured),
        mission_spec=mission,
        mission_set=suite.mission_set,
        attempt=game["attempt"],
        manual_profile=suite.manual_profile,
        defuser_protocol=suite.defuser_protocol,
        defuser_name=game["defuser"],
        expert_protocol=suite.expert_protocol if expert else None,
        expert_name=game["expert"],
    )
    row = {
        **spec.model_dump(mode="json"),
        **dict.fromkeys(_UNRECORDED),
        "start_time": _iso(game["started_at"]),
        "defuser_capabilities": manifest.defuser.capabilities,
        "expert_capabilities": expert.capabilities if expert else None,
        **dict(manifest.provenance),
        **validated(FinalState, json.loads(game["final_state"]), f"the game {game['game_id']}").columns,
        "is_hard_crash": False,
        "attempt_name": spec.attempt_name,
        "seed": mission.seed,
        "communication_style": spec.communication_style,
        "modules": mission.components,
        "defuser_capability_fingerprint": manifest.defuser.fingerprint,
        "expert_capability_fingerprint": expert.fingerprint if expert else "",
        "defuser_has_manual": suite.defuser_protocol.include_manual,
        "mission_key": mission.mission_key,
        "final_bomb_state": game["final_state"],
        "defuser_usage": game["usage"]["defuser"],
        "expert_usage": game["usage"]["expert"] if expert else None,
        **{key: game[key] for key in ("game_id", "setup_id", "backend", "clock", "privileged", "retries", "replays")},
    }
    return {key: json.dumps(value) if isinstance(value, dict) else value for key, value in row.items()}


def _iso(time: datetime) -> str:
    return f"{time:%Y-%m-%dT%H:%M:%SZ}"
