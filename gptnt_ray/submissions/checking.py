"""Check bundles. They are data: nothing in one is run, and whatever is wrong with one is a finding."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from gptnt_ray.compat.v1 import v1_mission_key
from gptnt_ray.config.digest import digest
from gptnt_ray.config.errors import InputError
from gptnt_ray.config.reading import read_json
from gptnt_ray.config.validation import validated
from gptnt_ray.experiments.spec import ExperimentSpec
from gptnt_ray.experiments.suite import SuiteIdentity
from gptnt_ray.game.mission import MODULE_IDS, KtaneMissionSpec
from gptnt_ray.results.statics import METRICS
from gptnt_ray.submissions import manifest as bundle_format
from gptnt_ray.submissions.manifest import (
    GAMES,
    LOCK,
    MANIFEST,
    BundleManifest,
    RunnerDetails,
    StaticsDetails,
    fingerprint_of,
)
from gptnt_ray.submissions.provenance import provenance_problems, provenance_warnings
from gptnt_ray.submissions.rows import VALID_OUTCOMES, BundleRow, read_records, row_of
from gptnt_ray.submissions.suites import FrozenSuite, bundled_suite, differs_from_shipped, find_suite

_Check = Literal["manifest", "payload", "naming", "submitter", "suite", "rows", "coverage", "outcomes", "provenance"]
# Published games of schema 1 differ from their suites in these, and GPTNT 1.x accepts them.
_LOOSE_IN_SCHEMA_1 = ("optional_widgets", "time_limit")


@dataclass(frozen=True)
class BundleProblem:
    """A failure or a warning, and the check that found it."""

    check: _Check
    message: str


@dataclass
class BundleReport:
    """All that the checks found in one bundle."""

    bundle: Path
    games: int = 0
    is_statics: bool = False
    failures: list[BundleProblem] = field(default_factory=list)
    warnings: list[BundleProblem] = field(default_factory=list)

    @property
    def is_valid(self) -> bool:
        return not self.failures

    def fail(self, check: _Check, problems: Iterable[str], prefix: str = "") -> None:
        """Record each problem as a failure of `check`."""
        with self.reading(check, prefix):
            for problem in problems:
                self.failures.append(BundleProblem(check, prefix + problem))

    @contextmanager
    def reading(self, check: _Check, prefix: str = "") -> Iterator[None]:
        """Record what cannot be read as a failure of `check`, so that the other checks go on."""
        try:
            yield
        except (ValueError, OSError) as error:
            lines = str(error).splitlines() or [repr(error)]
            self.failures.extend(BundleProblem(check, prefix + line) for line in lines)


def find_bundles(path: Path) -> list[Path]:
    """Find the bundles at or below `path`. Any of a bundle's files marks it, so one without a manifest fails."""
    root = path.parent if path.name in (MANIFEST, GAMES, LOCK) and path.is_file() else path
    if not root.is_dir():
        raise InputError(f"{path} is not a folder. Give a bundle, or a folder that holds bundles.")

    def refuse(error: OSError) -> None:
        raise InputError(f"{error.filename}: {error.strerror}.")

    found, seen = [], {root.resolve()}
    for parent, folders, files in os.walk(root, onerror=refuse, followlinks=True):
        if not {MANIFEST, GAMES, LOCK}.isdisjoint(files):
            found.append(Path(parent))
        inner = {Path(parent, name).resolve(): name for name in folders if not name.startswith(".")}
        folders[:] = [name for real, name in inner.items() if real not in seen]
        seen.update(inner)
    if not found:
        raise InputError(f"{path} holds no bundle: there is no {MANIFEST} in it or below it.")
    return sorted(found)


def check_bundle(folder: Path) -> BundleReport:
    """Run every check on one bundle."""
    report = BundleReport(folder)
    manifest = None
    with report.reading("manifest"):
        manifest = bundle_format.read_bundle_manifest(folder / MANIFEST)
    if manifest is None:
        return report
    report.fail("manifest", fingerprint_problems(manifest))
    report.fail("naming", _naming_problems(folder, manifest))
    blank = [key for key in ("name", "contact") if not getattr(manifest.submitter, key).strip()]
    report.fail("submitter", (f"submitter.{key} is blank. Fill it in, in {MANIFEST}." for key in blank))
    report.fail("provenance", provenance_problems(manifest))
    report.warnings.extend(BundleProblem("provenance", each) for each in provenance_warnings(manifest))
    foreign = METRICS if isinstance(manifest.measured, SuiteIdentity) else GAMES
    if os.path.lexists(folder / foreign):
        report.fail("payload", [f"{foreign} belongs to the other kind of bundle."])
    if isinstance(manifest.measured, SuiteIdentity):
        _check_games(report, manifest, _suite(report, manifest, manifest.measured), _rows(report, manifest))
    else:
        report.is_statics = True
        report.fail("payload", _metrics_problems(folder / METRICS, manifest))
    return report


def fingerprint_problems(manifest: BundleManifest) -> Iterator[str]:
    """Yield a problem for each player whose fingerprint does not follow from its capabilities."""
    for index, player in enumerate(manifest.players):
        actual = fingerprint_of(player.capabilities, manifest.schema_version, f"players.{index}.capabilities")
        if actual != player.fingerprint:
            yield f"players.{index}.fingerprint is {player.fingerprint}, but its capabilities give {actual}."


def _naming_problems(folder: Path, manifest: BundleManifest) -> Iterator[str]:
    if folder.resolve().name != manifest.folder_name:
        yield f"the folder must be named {manifest.folder_name}."
    if manifest.submission_id != manifest.derived_id:
        yield f"submission_id must be {manifest.derived_id}."


def _metrics_problems(path: Path, manifest: BundleManifest) -> Iterator[str]:
    if not path.is_file():
        yield f"{METRICS} is missing."
    elif not isinstance(metrics := read_json(path), dict) or not metrics:
        yield f"{METRICS} holds no metrics."
    elif isinstance(ours := manifest.gptnt_ray, StaticsDetails) and digest(metrics) != ours.metrics_digest:
        yield f"{METRICS} has changed since the bundle was made."


def _suite(report: BundleReport, manifest: BundleManifest, wanted: SuiteIdentity) -> FrozenSuite | None:
    frozen = None
    with report.reading("suite"):
        if manifest.schema_version == 1:
            return find_suite(wanted, schema_1_only=True)
        frozen = bundled_suite(report.bundle, wanted)
        if differs_from_shipped(wanted):
            warning = f"the bundle's {wanted.target} differs from the official one."
            report.warnings.append(BundleProblem("suite", warning))
    return frozen


def _rows(report: BundleReport, manifest: BundleManifest) -> dict[int, BundleRow]:
    """Return the rows that can be read, by their number, from 1."""
    rows = {}
    with report.reading("payload"):
        records = read_records(report.bundle / GAMES)
        report.games = len(records)
        for number, record in enumerate(records, 1):
            with report.reading("payload"):
                rows[number] = row_of(record, manifest.schema_version, f"row {number}")
    return rows


def _check_games(
    report: BundleReport, manifest: BundleManifest, frozen: FrozenSuite | None, rows: dict[int, BundleRow]
) -> None:
    schema = manifest.schema_version
    shared = _suite_columns(frozen, schema) if frozen else {}
    missions = _missions_by_key(frozen, schema) if frozen else {}
    for number, row in rows.items():
        prefix = f"row {number} ({row.mission_key}): "
        report.fail("rows", disagreements(row, shared, "the suite"), prefix)
        report.fail("rows", _mission_problems(row, missions, schema), prefix)
        report.fail("rows", player_problems(row, manifest), prefix)
        report.fail("outcomes", _outcome_problems(row, schema), prefix)
        report.fail("provenance", _row_provenance_problems(row, manifest), prefix)
    if schema == 1:
        loose = _loose_mission_warnings(rows.values(), missions)
        report.warnings.extend(BundleProblem("rows", each) for each in loose)
    if not rows or len(rows) < report.games:  # a row that cannot be read has failed already, and is not missing
        return
    if frozen:
        report.fail("coverage", _coverage_problems(list(rows.values()), manifest, frozen))
    starts = [bundle_format.parse_time(row.start_time) for row in rows.values() if row.start_time]
    if len(starts) < len(rows) or min(starts) != bundle_format.parse_time(manifest.run_date):
        report.fail("naming", ["every row needs a start_time, and run_date must be the earliest."])


def _row_provenance_problems(row: BundleRow, manifest: BundleManifest) -> Iterator[str]:
    if manifest.schema_version == 1:  # a bundle of then could gather games from several commits
        return
    expected = dict(manifest.provenance)
    if isinstance(ours := manifest.gptnt_ray, RunnerDetails):
        own = (s for s in ours.setups if (s.expert_fingerprint or "") == row.expert_capability_fingerprint)
        setup = next(own, None)
        expected |= {"backend": ours.backend, "clock": ours.clock}
        expected |= {"setup_id": setup and setup.setup_id, "privileged": setup and setup.privileged}
    elif row.column("setup_id") is not None:
        yield "it was made by gptnt_ray, but the manifest does not say so."
    yield from disagreements(row, expected, "the manifest")


def disagreements(row: BundleRow, expected: Mapping[str, Any], authority: str) -> Iterator[str]:
    """Yield a problem for each column that differs from `expected`, whose source `authority` names."""
    for name, value in expected.items():
        if (found := row.column(name)) == value:
            continue
        if all(isinstance(each, str | int | float | None) for each in (found, value)):
            yield f"{name} is {found!r}, but {authority} gives {value!r}."
        else:
            yield f"{name} is not what {authority} gives."


def _missions_by_key(frozen: FrozenSuite, schema: int) -> dict[str, KtaneMissionSpec]:
    """Return a suite's missions, by the key that this schema gives them."""
    return {v1_mission_key(each) if schema == 1 else each.mission_key: each for each in frozen.missions}


def _suite_columns(frozen: FrozenSuite, schema: int) -> dict[str, Any]:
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


def _mission_problems(row: BundleRow, missions: Mapping[str, KtaneMissionSpec], schema: int) -> Iterator[str]:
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


def _loose_mission_warnings(rows: Iterable[BundleRow], missions: Mapping[str, KtaneMissionSpec]) -> Iterator[str]:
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


def _outcome_problems(row: BundleRow, schema: int) -> Iterator[str]:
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


def _coverage_problems(rows: Sequence[BundleRow], manifest: BundleManifest, frozen: FrozenSuite) -> Iterator[str]:
    """Yield what keeps the rows from holding exactly one game for each mission and Expert."""
    names = {each.fingerprint: each.name for each in manifest.experts}
    pairing = frozen.suite.matchup.pairing_type
    has_other_expert = pairing == "with_self" and {*names} != {manifest.defuser.fingerprint}
    if bool(names) == (pairing == "no_expert") or has_other_expert:
        yield f"the manifest's experts do not fit a {pairing} suite."
    wanted = {(key, expert) for key in _missions_by_key(frozen, manifest.schema_version) for expert in names or [""]}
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
