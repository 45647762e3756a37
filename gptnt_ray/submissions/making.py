"""Make bundles from run folders. Games that are left out are accounted for."""

import json
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Any
from uuid import UUID

import polars as pl

from gptnt_ray.config.digest import digest
from gptnt_ray.config.errors import InputError, unknown
from gptnt_ray.config.secrets import HIDDEN, without_secrets
from gptnt_ray.config.validation import validated
from gptnt_ray.experiments.spec import ExperimentSpec
from gptnt_ray.experiments.suite import Suite, SuiteIdentity
from gptnt_ray.game.mission import KtaneMissionSpec
from gptnt_ray.game.seat import PlayerRole
from gptnt_ray.results.folder import RunFolder
from gptnt_ray.results.records import RunRecord, Setup
from gptnt_ray.results.tables import load, reporting_damage
from gptnt_ray.submissions import manifest as bundle_format
from gptnt_ray.submissions.manifest import GAMES, LOCK, BundleManifest, SubmittedPlayer, fingerprint_of
from gptnt_ray.submissions.rows import FinalState
from gptnt_ray.submissions.suites import FrozenSuite, find_suite
from gptnt_ray.submissions.writing import BundleResult, split_limits, write_bundle

_Row = dict[str, Any]
_IS_COUNTED = (pl.col("input_tokens") + pl.col("output_tokens")).null_count() == 0
"""GPTNT's schema has no null here. 0 is read as unknown, and a part of the sum would pass for all of it."""
_USAGE = {
    "input_tokens": pl.col("input_tokens").sum() * _IS_COUNTED,
    "output_tokens": pl.col("output_tokens").sum() * _IS_COUNTED,
    "cache_read_tokens": pl.col("cached_input_tokens").sum() * _IS_COUNTED,
    "cache_write_tokens": pl.col("cache_write_tokens").sum() * _IS_COUNTED,
    "requests": pl.len(),
}


@dataclass
class _SetupGames:
    """The games of one setup, from every folder that has some."""

    setup: Setup
    ingredients: dict[str, Any] = field(default_factory=dict)
    planned: set[str] = field(default_factory=set)
    """By the latest `run` in each folder. It is empty for a setup that only earlier ones asked for."""
    records: dict[Path, RunRecord] = field(default_factory=dict)
    games: list[_Row] = field(default_factory=list)
    """The finished ones: rows of the games table, each with `usage` by role."""
    left_open: list[_Row] = field(default_factory=list)
    """The rows of those that are unfinished or failed."""

    @property
    def target(self) -> str:
        return f"{self.setup.suite}@{self.setup.suite_revision}"


def make_bundles(
    directories: Sequence[Path],
    output: Path,
    suites: Sequence[str],
    models: Sequence[str],
    submitter: Mapping[str, str | None],
) -> list[BundleResult]:
    """Make a bundle for each Defuser and suite."""
    return [_make(setups, output, submitter) for setups in _gather(directories, suites, models)]


def _make(setups: list[_SetupGames], output: Path, submitter: Mapping[str, str | None]) -> BundleResult:
    made = BundleResult(setups[0].target, setups[0].setup.defuser)
    if current := [entry for entry in setups if entry.planned]:
        earlier = {entry.setup.setup_id: len(entry.games) for entry in setups if not entry.planned}
        for key, count in earlier.items():
            made.notes.append(f"left out: {count} games of the setup {key[:8]}, from before the latest run.")
    try:
        manifest, frozen, rows = _draft(_without_conditions(current or setups, made.notes))
        report = write_bundle(output, manifest, submitter, lambda folder: _write_payload(folder, frozen, rows))
    except ValueError as error:
        made.error = str(error)
    else:
        made.bundle, made.games = report.bundle, report.games
        if restarted := sum(row["replays"] > 0 for row in rows):
            made.notes.append(f"{restarted} games were started over. The bundle's `replays` column says which.")
        made.notes += [finding.message for finding in (*report.warnings, *report.failures)]
    return made


def _without_conditions(setups: list[_SetupGames], notes: list[str]) -> list[_SetupGames]:
    """Leave out games under a condition or other rules than the suite's, since a bundle has no way to say so."""
    varied = [entry for entry in setups if entry.setup.condition or entry.setup.rules]
    if len(varied) == len(setups):
        raise InputError("games that were played under `conditions` or `rules` cannot be submitted.")
    notes += [f"left out: {len(b.games)} games under {b.setup.condition or b.setup.rules}." for b in varied]
    return [entry for entry in setups if entry not in varied]


def _write_payload(folder: Path, frozen: FrozenSuite, rows: list[_Row]) -> None:
    frozen.as_lock().dump_to_path(folder / LOCK)
    # Columns that are all null get a type, so that the files of several bundles concatenate.
    table = pl.DataFrame(rows, infer_schema_length=None).cast({"protected_content_modified": pl.Boolean})
    table.cast({pl.Null: pl.String}).write_parquet(folder / GAMES)


def _gather(directories: Sequence[Path], suites: Sequence[str], models: Sequence[str]) -> list[list[_SetupGames]]:
    """Group the chosen setups into candidates for bundles: one for each Defuser and suite revision."""
    found: dict[str, _SetupGames] = {}
    for directory in directories:
        _add_folder(found, directory)
    setups = [entry for entry in found.values() if entry.records]
    setups = _chosen(setups, "suite", suites, lambda entry: {entry.setup.suite, entry.target})
    setups = _chosen(setups, "defuser", models, lambda entry: {entry.setup.defuser})
    if not setups:
        raise InputError("these runs have no games.")
    groups = defaultdict(list)
    for entry in sorted(setups, key=lambda each: (each.target, each.setup.defuser, each.setup.expert or "")):
        groups[entry.target, entry.setup.defuser_fingerprint].append(entry)
    return list(groups.values())


def _chosen(
    setups: list[_SetupGames], kind: str, wanted: Sequence[str], names: Callable[[_SetupGames], set[str]]
) -> list[_SetupGames]:
    valid = {name for entry in setups for name in names(entry)}
    if missing := [name for name in wanted if name not in valid]:
        raise InputError(f"in these runs, {unknown(kind, missing[0], valid)}")
    return [entry for entry in setups if not wanted or names(entry) & set(wanted)]


def _add_folder(found: dict[str, _SetupGames], directory: Path) -> None:
    record = RunFolder(directory).record()
    with reporting_damage(directory):
        tables = load(directory)
        games = tables.games.collect()
        totals = tables.steps.group_by("game_id", "role").agg(**_USAGE).collect()
    usage = totals.rows_by_key(["game_id", "role"], named=True, unique=True)
    for planned in record.plan:
        entry = found.setdefault(planned.setup.setup_id, _SetupGames(planned.setup))
        entry.ingredients = planned.ingredients
        entry.planned.update(planned.game_ids)
        entry.records[directory] = record
    for game in games.iter_rows(named=True):
        entry = found.setdefault(game["setup_id"], _SetupGames(Setup.model_validate(game)))
        if game["status"] != "finished":
            entry.left_open.append({**game, "folder": directory})
            continue
        entry.ingredients = entry.ingredients or record.earlier_setups.get(game["setup_id"], {})
        entry.records[directory] = record
        by_role = {role: usage.get((game["game_id"], role), dict.fromkeys(_USAGE, 0)) for role in ("defuser", "expert")}
        entry.games.append({**game, "usage": by_role})


def _draft(setups: Sequence[_SetupGames]) -> tuple[BundleManifest, FrozenSuite, list[_Row]]:
    """Turn the games of one Defuser in one suite into a bundle's contents, or raise InputError to say why not."""
    _refuse_unlike(setups)
    setup = setups[0].setup
    wanted = SuiteIdentity(suite_name=setup.suite, suite_revision=setup.suite_revision, suite_digest=setup.suite_digest)
    frozen = find_suite(wanted)
    missions = {mission.mission_key: mission for mission in frozen.missions}
    games = [_whole_suite(entry, missions) for entry in setups]
    manifest = _manifest(setups, frozen)
    rows = []
    for each, expert in zip(games, manifest.experts or [None] * len(games), strict=True):
        rows += [_row(each[key], missions[key], expert, manifest, frozen.suite) for key in sorted(missions)]
    return manifest, frozen, rows


def _refuse_unlike(setups: Sequence[_SetupGames]) -> None:
    """Refuse setups that differ in anything but who the Expert is."""
    for index, one in enumerate(setups):
        for other in setups[:index]:
            same_expert = one.setup.expert_fingerprint == other.setup.expert_fingerprint
            first, second = (_settings(entry, with_expert=same_expert) for entry in (one, other))
            unlike = sorted(key for key in first.keys() | second.keys() if first.get(key) != second.get(key))
            manuals = {(entry.ingredients.get("expert") or {}).get("manual") for entry in (one, other)} - {None}
            if not unlike and len(manuals) > 1:
                unlike = ["manual"]
            if unlike:
                folders = " and ".join(dict.fromkeys(str(path) for each in (other, one) for path in each.records))
                raise InputError(
                    f"the setups {other.setup.setup_id[:8]} and {one.setup.setup_id[:8]}, in {folders}, differ in "
                    f"{', '.join(unlike)}, and unlike games are never pooled. Bundle each from a run folder of its own."
                )


def _settings(entry: _SetupGames, *, with_expert: bool) -> dict[str, Any]:
    settings = {"backend": entry.setup.backend, "clock": entry.setup.clock, "condition": entry.setup.condition}
    return settings | {key: value for key, value in entry.ingredients.items() if with_expert or key != "expert"}


def _whole_suite(entry: _SetupGames, missions: dict[str, KtaneMissionSpec]) -> dict[str, _Row]:
    """Return the one game for each mission. To choose among several would be to choose the score."""
    partner = f" with the expert {entry.setup.expert}" if entry.setup.expert else ""
    games: dict[str, _Row] = {}
    for game in entry.games:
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
    if owed := entry.planned - {game["game_id"] for game in entry.games}:
        raise InputError(f"{len(owed)} further attempts are planned{partner}. A bundle has one game for each mission.")
    for other in entry.left_open:
        # An earlier copy of the chosen episode is no other episode, nor is one that failed before its first turn.
        chosen = games.get(other["mission_key"], other)
        if other["started_at"] != chosen["started_at"] and other["turns"] != 0:
            raise InputError(
                f"the mission {other['mission_key']} was also begun{partner} in {other['folder']}, and not finished "
                "there. To keep only the games that finished would favour wins: finish one run, and give only that."
            )
    return games


def _submitted_player(entry: _SetupGames, role: PlayerRole) -> SubmittedPlayer:
    """Describe the player as it played. `run.json` describes the latest roster, which may be another."""
    name, fingerprint = getattr(entry.setup, role), getattr(entry.setup, f"{role}_fingerprint")
    played = entry.ingredients.get(role) or {}
    for path, record in entry.records.items():
        if (listed := record.players.get(name)) and listed.get("model") == played.get("model"):
            stated = {key: listed.get(key) for key in ("capabilities", "identity")}
            stated |= {"role": role, "fingerprint": fingerprint}
            player = validated(SubmittedPlayer, stated, path / "run.json")
            limits = player.capabilities.get("usage_limits")
            limit = limits.get("input_tokens_limit") if isinstance(limits, dict) else None
            is_same = fingerprint_of(player.capabilities, 4, path / "run.json") == fingerprint
            if is_same and played.get("input_tokens_limit", limit) == limit:
                return player
            if HIDDEN in str(player.capabilities) and any(each.setup == entry.setup for each in record.plan):
                # The first release hashed a secret with it, so it gets the fingerprint that it has today.
                clean = without_secrets(player.capabilities)
                return player.model_copy(update={"capabilities": clean, "fingerprint": fingerprint_of(clean, 4, path)})
    raise InputError(f"run.json no longer describes {name} as it played. Run its manifest again: no game is repeated.")


def _manifest(setups: Sequence[_SetupGames], frozen: FrozenSuite) -> BundleManifest:
    games = [game for entry in setups for game in entry.games]
    versions = sorted({game["release"] for game in games})
    if len(versions) > 1:
        raise InputError(f"the games are from releases {' and '.join(versions)} of gptnt_ray, and a bundle names one.")
    defuser, defusers_limits = split_limits(_submitted_player(setups[0], "defuser"))
    players, stated_setups = [defuser], []
    for entry in setups:
        expert, limits = None, {"defuser": defusers_limits}
        if entry.setup.expert:
            expert, limits["expert"] = split_limits(_submitted_player(entry, "expert"))
            players.append(expert)
        details = {
            "expert_fingerprint": expert.fingerprint if expert else None,
            "ingredients": entry.ingredients,
            "other_usage_limits": {role: others for role, others in limits.items() if others},
        }
        stated_setups.append(entry.setup.model_dump(include={"setup_id", "privileged"}) | details)
    stated = {
        "schema_version": 4,
        "submission_id": "",
        "measured": frozen.identity,
        "submitter": {},
        "players": players,
        "provenance": bundle_format.ReleaseProvenance(gptnt_version=versions[0] + bundle_format.VERSION_SUFFIX),
        "run_date": _iso(min(game["started_at"] for game in games)),
        "gptnt_ray": {
            "format_version": bundle_format.DETAILS_VERSION,
            "version": versions[0],
            "backend": setups[0].setup.backend,
            "clock": setups[0].setup.clock,
            "privileged": any(entry.setup.privileged for entry in setups),
            "setups": stated_setups,
        },
    }
    manifest = validated(BundleManifest, stated, "the bundle's manifest")
    return manifest.model_copy(update={"submission_id": manifest.derived_id})


def _row(
    game: _Row, mission: KtaneMissionSpec, expert: SubmittedPlayer | None, manifest: BundleManifest, suite: Suite
) -> _Row:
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
        **{column: _uuid(game, column) for column in ("session_id", "defuser_uuid", "game_uuid")},
        "expert_uuid": _uuid(game, "expert_uuid") if expert else None,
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


def _uuid(game: _Row, column: str) -> str:
    """Derive a UUID of version 4, as GPTNT needs. Its start tells a game from the same one in another run."""
    return str(UUID(digest([game["game_id"], game["started_at"].isoformat(), column]), version=4))


def _iso(time: datetime) -> str:
    return f"{time:%Y-%m-%dT%H:%M:%SZ}"
