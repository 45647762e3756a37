"""Give a submission bundle the tables of a run folder. What a bundle does not record is null."""

import json
import os
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

import polars as pl

from gptnt_ray.analysis.labels import Row
from gptnt_ray.analysis.source import Source
from gptnt_ray.config.digest import digest
from gptnt_ray.config.errors import InputError
from gptnt_ray.experiments.suite import SuiteIdentity
from gptnt_ray.results.records import PlannedSetup, Setup
from gptnt_ray.results.rows import SCHEMAS
from gptnt_ray.submissions import manifest as bundle_format
from gptnt_ray.submissions.checking import disagreements, find_bundles, player_problems
from gptnt_ray.submissions.manifest import GAMES, MANIFEST, BundleManifest, RunnerDetails, SubmittedPlayer
from gptnt_ray.submissions.rows import VALID_OUTCOMES, BundleRow, read_records, row_of
from gptnt_ray.submissions.suites import FrozenSuite, bundled_suite, find_suite


def read_bundles(path: Path) -> list[Source]:
    """Read the bundles at or below `path` for analysis, which needs no final states."""
    return [replace(each, games=each.games.drop("final_state")) for each in read_whole_bundles(path)]


def read_whole_bundles(path: Path) -> list[Source]:
    """Read the bundles at or below `path`, with every column. A statics bundle has no games, and is skipped."""
    # A folder of runs may hold bundles too. To read only those would pass the runs over in silence.
    if runs := _runs_below(path):
        raise InputError(f"{path} is not a run folder: it has no run.json. Did you mean {' or '.join(runs)}?")
    try:
        folders = find_bundles(path)
    except InputError as error:
        raise InputError(f"{path} is not a run folder: it has no run.json. Nor is it a bundle: {error}") from None
    sources = []
    for folder in folders:
        manifest = bundle_format.read_bundle_manifest(folder / MANIFEST)
        if isinstance(manifest.measured, SuiteIdentity):
            try:
                sources.append(_read(folder, manifest, manifest.measured))
            except InputError as error:
                raise InputError(f"{folder}: {error}") from None
    if not sources:
        raise InputError(f"{path} holds only statics bundles, which have no games.")
    return sources


def frozen_suite(setup: Row) -> FrozenSuite | None:
    """Find a setup's suite, by its digest in GPTNT 1.x or 2.x, if it is shipped or frozen in this project."""
    wanted = SuiteIdentity(
        suite_name=setup["suite"], suite_revision=setup["suite_revision"], suite_digest=setup["suite_digest"]
    )
    try:
        return find_suite(wanted)
    except InputError:
        return None


def _runs_below(directory: Path) -> list[str]:
    """Find the run folders in the places where `find_bundles` looks."""
    found, seen = [], {directory.resolve()}
    for parent, folders, files in os.walk(directory, followlinks=True):
        if "run.json" in files:
            found.append(parent)
            folders.clear()
        inner = {Path(parent, name).resolve(): name for name in folders if not name.startswith(".")}
        folders[:] = [name for real, name in inner.items() if real not in seen]
        seen.update(inner)
    return sorted(found)


def _read(folder: Path, manifest: BundleManifest, suite: SuiteIdentity) -> Source:
    records = read_records(folder / GAMES)
    rows = [row_of(each, manifest.schema_version, f"{GAMES}, row {number}") for number, each in enumerate(records, 1)]
    _check_rows_belong(rows, manifest, suite)
    experts: list[SubmittedPlayer | None] = [*manifest.experts] or [None]
    plan = {each.fingerprint if each else "": _planned(manifest, suite, each, rows[0]) for each in experts}
    if any(row.expert_capability_fingerprint not in plan for row in rows):
        raise InputError(f"{GAMES} has a game with no expert, but {MANIFEST} lists some.")

    release = manifest.gptnt_ray.version if manifest.gptnt_ray else None
    games = [
        _game(row, plan[row.expert_capability_fingerprint].setup, record["final_bomb_state"]) | {"release": release}
        for row, record in zip(rows, records, strict=True)
    ]
    wanted = _mission_keys(folder, manifest, suite)
    plan = {key: _with_games(each, games, wanted) for key, each in plan.items()}
    played = {game["game_id"]: row for game, row in zip(games, rows, strict=True) if game["status"] == "finished"}
    modules = [{"game_id": game_id, **module} for game_id, row in played.items() for module in _modules(row)]
    return Source(
        pl.DataFrame(games, SCHEMAS.games),
        pl.DataFrame(modules, SCHEMAS.modules),
        list(plan.values()),
        {each.setup.setup_id: each.ingredients for each in plan.values()},
    )


def _with_games(planned: PlannedSetup, games: Sequence[Row], wanted: set[str]) -> PlannedSetup:
    """Plan a setup's games in the bundle, and one for each wanted mission that has none."""
    own = [game for game in games if game["setup_id"] == planned.setup.setup_id]
    missing = sorted(wanted - {game["mission_key"] for game in own})
    game_ids = [*(game["game_id"] for game in own), *(_game_id(planned.setup, key, 1) for key in missing)]
    mission_keys = [*(game["mission_key"] for game in own), *missing]
    return planned.model_copy(update={"game_ids": game_ids, "mission_keys": mission_keys})


def _check_rows_belong(rows: Sequence[BundleRow], manifest: BundleManifest, suite: SuiteIdentity) -> None:
    """Refuse a row of another suite or player, which would be pooled with the bundle's own."""
    expected = {"suite_name": suite.suite_name, "suite_revision": suite.suite_revision}
    if manifest.schema_version != 1:
        expected["suite_digest"] = suite.suite_digest
    for number, row in enumerate(rows, 1):
        problems = chain(disagreements(row, expected, "the manifest"), player_problems(row, manifest))
        if problem := next(problems, None):
            raise InputError(f"{GAMES}, row {number}: {problem}")


def _planned(
    manifest: BundleManifest, suite: SuiteIdentity, expert: SubmittedPlayer | None, sample: BundleRow
) -> PlannedSetup:
    fingerprint = expert.fingerprint if expert else None
    if isinstance(ours := manifest.gptnt_ray, RunnerDetails):
        stated = next((each for each in ours.setups if each.expert_fingerprint == fingerprint), None)
        if stated is None:
            raise InputError(f"{MANIFEST}: gptnt_ray.setups has no entry for {(expert or manifest.defuser).name}.")
        ingredients: dict[str, Any] = stated.ingredients
        setup_id, privileged, backend, clock = stated.setup_id, stated.privileged, ours.backend, ours.clock
    elif manifest.provenance.gptnt_version.endswith(bundle_format.VERSION_SUFFIX):
        raise InputError(f"{MANIFEST} lacks provenance.gptnt_ray, which says what its games were played on.")
    else:
        privileged = sample.defuser_protocol.allow_magic_actions
        backend = "ktane"
        clock = "step" if sample.communication_style == "sync" else "wall"
        release = manifest.provenance.gptnt_version
        ingredients = {
            "suite": [suite.suite_name, suite.suite_revision, suite.suite_digest],
            "backend": [backend, "GPTNT"],
            "clock": clock,
            # A fingerprint leaves out the model's name, and in schema 1 its settings: two bundles may be unlike.
            "defuser": {"version": release, "fingerprint": manifest.defuser.fingerprint, "bundle": manifest.run_date},
            **({"expert": {"version": release, "fingerprint": fingerprint}} if expert else {}),
        }
        setup_id = digest(ingredients)
    setup = Setup(
        setup_id=setup_id,
        suite=suite.suite_name,
        suite_revision=suite.suite_revision,
        suite_digest=suite.suite_digest,
        style=sample.communication_style,
        defuser=manifest.defuser.name,
        expert=expert.name if expert else None,
        defuser_model=manifest.defuser.name,
        expert_model=expert.name if expert else None,
        defuser_fingerprint=manifest.defuser.fingerprint,
        expert_fingerprint=fingerprint,
        privileged=privileged,
        condition=condition if isinstance(condition := ingredients.get("condition"), str) else None,
        backend=backend,
        clock=clock,
    )
    return PlannedSetup(setup=setup, ingredients=ingredients, game_ids=[])


def _mission_keys(folder: Path, manifest: BundleManifest, suite: SuiteIdentity) -> set[str]:
    """Return the missions that the bundle must have, or none if its suite cannot be found."""
    try:
        frozen = find_suite(suite) if manifest.schema_version == 1 else bundled_suite(folder, suite)
    except InputError:
        return set()
    return {mission.mission_key for mission in frozen.missions}


def _game_id(setup: Setup, mission_key: str, attempt: int) -> str:
    return digest([setup.setup_id, mission_key, attempt])


def _game(row: BundleRow, setup: Setup, final_state: object) -> dict[str, Any]:
    mission, state = row.mission_spec, row.final_bomb_state
    game = {
        **dict(setup),
        "game_id": str(row.column("game_id") or _game_id(setup, mission.mission_key, row.attempt)),
        "mission_key": mission.mission_key,
        "seed": mission.seed,
        "rule_seed": mission.rule_seed,
        "modules": mission.components,
        "attempt": row.attempt,
        **{name: count for name in ("retries", "replays") if isinstance(count := row.column(name), int)},
        "started_at": bundle_format.parse_time(row.start_time) if row.start_time else None,
    }
    if row.is_hard_crash or state.outcome not in VALID_OUTCOMES:
        return {**game, "status": "error", "error": f"It ended as {'a crash' if row.is_hard_crash else state.outcome}."}
    usages = [usage for usage in (row.defuser_usage, row.expert_usage) if usage]
    tokens = {name: sum(getattr(usage, name) for usage in usages) for name in ("input_tokens", "output_tokens")}
    # GPTNT writes 0 where it has lost a model's usage.
    is_counted = setup.privileged or all(usage.input_tokens for usage in usages)
    return {
        **game,
        "status": "finished",
        "outcome": state.outcome,
        "strikes": len(state.strikes or ()),
        "seconds_remaining": max(0.0, state.timer_module.seconds_remaining),
        "final_state": final_state if isinstance(final_state, str) else json.dumps(final_state),
        "modules_solved": sum(module.is_solved for module in state.modules),
        **(tokens if is_counted else {}),
    }


def _modules(row: BundleRow) -> Iterator[dict[str, Any]]:
    """Yield the game's module rows. A strike names only a type, so the first module of that type gets them all."""
    strikes = Counter(row.final_bomb_state.strikes or ())
    for module in row.final_bomb_state.modules:
        yield {"module": module.name, "solved": module.is_solved, "strikes": strikes.pop(module.name, 0)}
