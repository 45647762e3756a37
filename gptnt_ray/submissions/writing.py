"""Put a bundle of either kind in place. It is checked first, and never takes the place of another."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import yaml

from gptnt_ray.config.errors import InputError
from gptnt_ray.submissions.checking import BundleReport, check_bundle
from gptnt_ray.submissions.manifest import (
    GPTNT_USAGE_LIMITS,
    MANIFEST,
    BundleManifest,
    RunnerDetails,
    StaticsDetails,
    SubmittedPlayer,
    read_bundle_manifest,
)
from gptnt_ray.system.writing import write_atomically


@dataclass
class BundleResult:
    """The bundle that was made for one Defuser and one suite or static task, or the reason that none was."""

    suite: str
    defuser: str
    bundle: Path | None = None
    games: int = 0
    items: int = 0
    error: str | None = None
    notes: list[str] = field(default_factory=list)


def check_output(output: Path) -> None:
    """Refuse an output folder that cannot be made."""
    if any(path.exists() and not path.is_dir() for path in (output, *output.parents)):
        raise InputError(f"{output} cannot be used as the output folder: a file is in the way.")


def split_limits(player: SubmittedPlayer) -> tuple[SubmittedPlayer, dict[str, Any]]:
    """Give the player with only the usage limits that GPTNT knows, and the others that are set. None is hashed."""
    limits = player.capabilities.get("usage_limits")
    if not isinstance(limits, dict):
        return player, {}
    known = {key: limits[key] for key in GPTNT_USAGE_LIMITS if key in limits}
    others = {key: value for key, value in limits.items() if key not in known and value is not None}
    return player.model_copy(update={"capabilities": player.capabilities | {"usage_limits": known}}), others


def write_bundle(
    output: Path, manifest: BundleManifest, submitter: Mapping[str, str | None], write_payload: Callable[[Path], object]
) -> BundleReport:
    """Write a bundle into `output`. In a rebuilt one, a submitter's detail that is None stays as it is."""
    folder = output / manifest.folder_name
    earlier = read_bundle_manifest(folder / MANIFEST) if (folder / MANIFEST).exists() else None
    if earlier and not _is_rebuilt_by(earlier, manifest):
        other = "other setups" if isinstance(manifest.gptnt_ray, RunnerDetails) else "another evaluation"
        raise InputError(f"{folder} holds a bundle of {other}. Move it, or pass another --output-dir.")
    given = {key: value for key, value in submitter.items() if value is not None}
    manifest = manifest.model_copy(update={"submitter": (earlier or manifest).submitter.model_copy(update=given)})
    with TemporaryDirectory() as scratch:
        trial = Path(scratch, folder.name)
        write_atomically(trial / MANIFEST, yaml.safe_dump(manifest.as_written(), sort_keys=False, allow_unicode=True))
        write_payload(trial)
        report = check_bundle(trial)
        if failures := [each.message for each in report.failures if each.check != "submitter"]:
            raise InputError(f"it would fail {len(failures)} checks, first: {failures[0]}")
        for path in sorted(trial.iterdir(), key=lambda path: path.name == MANIFEST):
            write_atomically(folder / path.name, path.read_bytes())
    report.bundle = folder
    return report


def _is_rebuilt_by(earlier: BundleManifest, manifest: BundleManifest) -> bool:
    """Say whether a bundle holds all of an earlier one of its name. That leaves out back end, clock and prompts."""
    match earlier.gptnt_ray, manifest.gptnt_ray:
        case RunnerDetails(setups=before), RunnerDetails(setups=now):
            return {each.setup_id for each in before} <= {each.setup_id for each in now}
        case StaticsDetails() as before, StaticsDetails() as now:
            is_same_run = (before.ingredients, earlier.run_date) == (now.ingredients, manifest.run_date)
            return is_same_run and before.metrics_digest == now.metrics_digest
        case _:
            return False
