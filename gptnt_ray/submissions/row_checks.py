"""The checks of a bundle's rows. Each yields what is wrong with a row, or with the rows as a whole."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from gptnt_ray.compat.v1 import first_mission_key
from gptnt_ray.config.validation import validated
from gptnt_ray.experiments.spec import ExperimentSpec
from gptnt_ray.game.mission import MODULE_IDS, KtaneMissionSpec
from gptnt_ray.submissions.manifest import BundleManifest, fingerprint_of
from gptnt_ray.submissions.rows import VALID_OUTCOMES, BundleRow
from gptnt_ray.submissions.suites import FrozenSuite

# Published games of schema 1 differ from their suites in these, and GPTNT 1.x accepts them.
_LOOSE_IN_SCHEMA_1 = ("optional_widgets", "time_limit")


def disagreements(row: BundleRow, expected: Mapping[str, Any], authority: str) -> Iterator[str]:
    """Yield a problem for each column that differs from `expected`, whose source `authority` names."""
    for name, value in expected.items():
        if (found := row.column(name)) == value:
            continue
        if all(isinstance(each, str | int | float | None) for each in (found, value)):
            yield f"{name} is {found!r}, but {authority} gives {value!r}."
        else:
            yield f"{name} is not what {authority} gives."


def missions_by_key(frozen: FrozenSuite, schema: int) -> dict[str, KtaneMissionSpec]:
    """Return a suite's missions, by the key that this schema gives them."""
    return {first_mission_key(each) if schema == 1 else each.mission_key: each for each in frozen.missions}


def suite_columns(frozen: FrozenSuite, schema: int) -> dict[str, Any]:
    """Return the columns that the suite fixes, which are the same in every row."""
    suite = frozen.suite
    later = {"suite_digest": frozen.identity.suite_digest, "manual_profile": suite.manual_profile}
    return {
        "suite_name": suite.name,
        "suite_revision": suite.revision,
        "mission_set": suite.mission_set,
        "defuser_protocol": suite.defuser_protocol,
        "communication_style": suite.defuser_protocol.communication_style,
        "defuser_has_manual": suite.defuser_protocol.include_manual,
        "expert_protocol": None if suite.matchup.pairing_type == "no_expert" else suite.expert_protocol,
        **(later if schema == 4 else {}),
    }


def mission_problems(row: BundleRow, missions: Mapping[str, KtaneMissionSpec], schema: int) -> Iterator[str]:
    """Yield the ways in which a row differs from the suite's mission, or from its own spec."""
    if mission := missions.get(row.mission_key):  # an unknown one is a matter of coverage
        if unlike := [key for key in _changes(row, mission) if schema == 4 or key not in _LOOSE_IN_SCHEMA_1]:
            yield f"mission_spec differs from the suite's mission in {', '.join(unlike)}."
        yield from disagreements(row, {"seed": mission.seed}, "the suite")
        if sorted(row.modules) != sorted(mission.components):
            yield "modules is not what the suite gives."
    if schema == 4:
        spec = validated(ExperimentSpec, dict(row), "its spec")
        yield from disagreements(row, {"fingerprint": spec.fingerprint}, "its spec")


def loose_mission_warnings(rows: Iterable[BundleRow], missions: Mapping[str, KtaneMissionSpec]) -> Iterator[str]:
    """Yield a warning for each difference from the suite's missions that schema 1 allows."""
    known = (row for row in rows if row.mission_key in missions)
    counts = Counter(key for row in known for key in _changes(row, missions[row.mission_key]))
    for key in _LOOSE_IN_SCHEMA_1:
        if counts[key]:
            yield f"{key} differs from the suite's in {counts[key]} of the games. Schema 1 allows that."


def player_problems(row: BundleRow, manifest: BundleManifest) -> Iterator[str]:
    """Yield the ways in which a row's players differ from the manifest's, or from their own capabilities."""
    expert = next((each for each in manifest.experts if each.fingerprint == row.expert_capability_fingerprint), None)
    expected = {
        "defuser_name": manifest.defuser.name,
        "defuser_capability_fingerprint": manifest.defuser.fingerprint,
        "expert_name": expert.name if expert else None,
    }
    yield from disagreements(row, expected, "the manifest")
    for role, capabilities in (("defuser", row.defuser_capabilities), ("expert", row.expert_capabilities)):
        column = f"{role}_capabilities"
        fingerprint = "" if capabilities is None else fingerprint_of(capabilities, manifest.schema_version, column)
        yield from disagreements(row, {f"{role}_capability_fingerprint": fingerprint}, column)


def outcome_problems(row: BundleRow, schema: int) -> Iterator[str]:
    """Yield what is invalid in a row's final state, or does not follow from it."""
    state, mission = row.final_bomb_state, row.mission_spec
    if row.is_hard_crash or state.outcome not in VALID_OUTCOMES:
        yield f"the game must be played again: it ended as {'a crash' if row.is_hard_crash else state.outcome}."
    expected = state.columns
    if schema == 1 and row.column("outcome") is None:  # the published ones have only the flags
        del expected["outcome"]
    if row.seconds_remaining == 0 and expected["seconds_remaining"] < 0:  # the timer can overshoot
        del expected["seconds_remaining"]
    yield from disagreements(row, expected, "final_bomb_state")
    facts = {
        "seed": state.seed == mission.seed,
        "strike limit": state.max_strikes == mission.num_strikes_allowed,
        "time limit": state.timer_module.seconds_remaining <= mission.time_limit,
        "modules": _standard(module.name for module in state.modules) == _standard(mission.components),
    }
    yield from (f"final_bomb_state does not fit the mission's {name}." for name, holds in facts.items() if not holds)
    if state.is_solved and not all(module.is_solved for module in state.modules):
        yield "final_bomb_state is solved, with a module that is not."
    if state.is_solved and (state.is_detonated or len(state.strikes or ()) >= state.max_strikes):
        yield "final_bomb_state is solved, though it blew up."


def coverage_problems(rows: Sequence[BundleRow], manifest: BundleManifest, frozen: FrozenSuite) -> Iterator[str]:
    """Yield what keeps the rows from holding exactly one game for each mission and Expert."""
    names = {each.fingerprint: each.name for each in manifest.experts}
    pairing = frozen.suite.matchup.pairing_type
    has_other_expert = pairing == "with_self" and {*names} != {manifest.defuser.fingerprint}
    if bool(names) == (pairing == "no_expert") or has_other_expert:
        yield f"the manifest's experts do not fit a {pairing} suite."
    wanted = {(key, expert) for key in missions_by_key(frozen, manifest.schema_version) for expert in names or [""]}
    counts = Counter((row.mission_key, row.expert_capability_fingerprint) for row in rows)
    for key, expert in sorted(wanted | counts.keys()):
        game = f"{key} with the expert {names.get(expert, expert)}" if expert else key
        if (key, expert) not in wanted:
            yield f"unknown row: {game} is no game of this suite and these players."
        elif counts[key, expert] == 0:
            yield f"missing row: {game}."
        elif counts[key, expert] > 1:
            yield f"duplicate row: {game} is there {counts[key, expert]} times."


def _changes(row: BundleRow, mission: KtaneMissionSpec) -> list[str]:
    return [key for key, value in mission if getattr(row.mission_spec, key) != value]


def _standard(names: Iterable[str]) -> list[str]:
    """Keep the standard modules. A state leaves needy ones out, and may have other names for community ones."""
    return sorted(name for name in names if name in MODULE_IDS)
