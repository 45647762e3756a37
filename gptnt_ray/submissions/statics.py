"""Make bundles from the folders of static evaluations."""

import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from gptnt_ray.config.digest import digest
from gptnt_ray.config.errors import InputError, unknown
from gptnt_ray.config.reading import read_json
from gptnt_ray.config.validation import validated
from gptnt_ray.results.run_meta import read_run_meta
from gptnt_ray.results.statics import METRICS, RUN_META, SUMMARY, read_summary
from gptnt_ray.submissions.manifest import (
    DETAILS_VERSION,
    VERSION_SUFFIX,
    BundleManifest,
    ReleaseProvenance,
    StaticsDetails,
    SubmittedPlayer,
    fingerprint_of,
)
from gptnt_ray.submissions.writing import BundleResult, split_limits, write_bundle


def find_evaluations(directory: Path, tasks: Sequence[str], models: Sequence[str]) -> dict[Path, BundleResult]:
    """Find the evaluations of these tasks in or below a folder. With no `models`, those of every player."""
    found = {path.parent: _named(read_json(path)) for path in sorted(directory.rglob(RUN_META))}
    if not found:
        raise InputError(f"{directory} holds no static evaluation. Give its folder with --statics-output-dir.")
    chosen = {path: each for path, each in found.items() if each.suite in tasks}
    for task in tasks:
        if not (players := {each.defuser for each in chosen.values() if each.suite == task}):
            raise InputError(f"in {directory}, {unknown('task', task, (each.suite for each in found.values()))}")
        if models and players.isdisjoint(models):
            raise InputError(f"in {directory}, for {task}, {unknown('player', models[0], players)}")
    return {path: each for path, each in chosen.items() if not models or each.defuser in models}


def make_statics_bundles(
    evaluations: Mapping[Path, BundleResult], output: Path, submitter: Mapping[str, str | None]
) -> list[BundleResult]:
    """Make a bundle of each evaluation, and fill in its result."""
    for folder, made in evaluations.items():
        try:
            _make(folder, made, output, submitter)
        except ValueError as error:
            made.error = str(error)
    return list(evaluations.values())


def _named(meta: Any) -> BundleResult:
    """Name a folder by the keys that GPTNT's own folders have too, since those may lie beside ours."""
    match meta:
        case {"statics": {"task_name": str(task)}, "capabilities": {"player_name": str(player)}}:
            return BundleResult(task, player)
        case _:
            return BundleResult("", "")


def _make(folder: Path, made: BundleResult, output: Path, submitter: Mapping[str, str | None]) -> None:
    meta = read_run_meta(folder)
    summary = read_summary(folder) if (folder / SUMMARY).exists() else None
    if summary is None or summary.owed:
        raise InputError(f"{folder} is not finished and scored. Run its `statics` command again.")
    if summary.planned < summary.dataset_items:
        share = f"{summary.planned} of {summary.dataset_items} items"
        raise InputError(f"{folder} has only the first {share}. Run it again without --limit-instances.")
    fingerprint = fingerprint_of(meta.capabilities, 4, folder / RUN_META)
    player, other_limits = split_limits(
        SubmittedPlayer(role="defuser", capabilities=meta.capabilities, identity=meta.identity, fingerprint=fingerprint)
    )
    provenance = validated(ReleaseProvenance, meta.provenance, folder / RUN_META, under="provenance")
    details = StaticsDetails(
        format_version=DETAILS_VERSION,
        version=provenance.gptnt_version.removesuffix(VERSION_SUFFIX),
        items=summary.planned,
        metrics_digest=digest(read_json(folder / METRICS)),
        ingredients=meta.ingredients,
        other_usage_limits=other_limits,
    )
    stated = {"schema_version": 4, "submission_id": "", "submitter": {}, "players": [player], "gptnt_ray": details}
    stated |= {"measured": meta.statics, "provenance": provenance, "run_date": meta.run_date}
    manifest = validated(BundleManifest, stated, folder / RUN_META)
    manifest = manifest.model_copy(update={"submission_id": manifest.derived_id})
    report = write_bundle(output, manifest, submitter, lambda trial: shutil.copy(folder / METRICS, trial))
    made.bundle, made.items = report.bundle, summary.planned
    made.notes += [finding.message for finding in (*report.warnings, *report.failures)]
