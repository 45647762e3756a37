"""Write bundles. Each is checked before it is put in place, and all games left out are accounted for."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl
import yaml

from gptnt_ray.config.errors import InputError
from gptnt_ray.submissions.checking import BundleReport, check_bundle
from gptnt_ray.submissions.drafting import BundleDraft, SetupGames, draft, gather
from gptnt_ray.submissions.manifest import GAMES, LOCK, MANIFEST, BundleManifest, Submitter, read_bundle_manifest
from gptnt_ray.system.writing import write_atomically


@dataclass
class BundleResult:
    """The bundle that was made for one Defuser and suite, or the reason that none was."""

    suite: str
    defuser: str
    bundle: Path | None = None
    games: int = 0
    error: str | None = None
    """Why there is no bundle."""
    notes: list[str] = field(default_factory=list)


def make_bundles(
    directories: Sequence[Path],
    output: Path,
    *,
    suites: Sequence[str] = (),
    models: Sequence[str] = (),
    submitter: Mapping[str, str | None],
) -> list[BundleResult]:
    """Make a bundle for each Defuser and suite. In a rebuilt one, a submitter's detail that is None stays as it is."""
    if any(path.exists() and not path.is_dir() for path in (output, *output.parents)):
        raise InputError(f"{output} cannot be used as the output folder: a file is in the way.")
    given = {key: value for key, value in submitter.items() if value is not None}
    return [_make(setups, output, given) for setups in gather(directories, suites, models)]


def _make(setups: list[SetupGames], output: Path, submitter: dict[str, str]) -> BundleResult:
    made = BundleResult(setups[0].target, setups[0].setup.defuser)
    if current := [entry for entry in setups if entry.planned]:
        made.notes = [
            f"left out: {len(entry.games)} games of the setup {entry.setup.setup_id[:8]}, from before the latest run."
            for entry in setups
            if not entry.planned
        ]
    try:
        drafted = draft(_without_conditions(current or setups, made.notes))
        folder = output / drafted.manifest.folder_name
        report = _write(drafted, folder, _earlier_submitter(folder, drafted.manifest).model_copy(update=submitter))
    except ValueError as error:
        made.error = str(error)
    else:
        made.bundle, made.games = folder, report.games
        made.notes += [finding.message for finding in (*report.warnings, *report.failures)]
    return made


def _without_conditions(setups: list[SetupGames], notes: list[str]) -> list[SetupGames]:
    """Leave out games under a condition or other rules than the suite's, since a bundle has no way to say so."""
    varied = [entry for entry in setups if entry.setup.condition or entry.setup.rules]
    if len(varied) == len(setups):
        raise InputError("games that were played under `conditions` or `rules` cannot be submitted.")
    notes += [f"left out: {len(b.games)} games under {b.setup.condition or b.setup.rules}." for b in varied]
    return [entry for entry in setups if entry not in varied]


def _earlier_submitter(folder: Path, manifest: BundleManifest) -> Submitter:
    """Return the submitter of the bundle being rebuilt. Refuse another bundle that has the same folder name.

    The name leaves out the back end, the clock and the prompts.
    """
    if not (folder / MANIFEST).exists():
        return Submitter()
    earlier = read_bundle_manifest(folder / MANIFEST)
    before, now = ({s.setup_id for s in m.gptnt_ray.setups} if m.gptnt_ray else set() for m in (earlier, manifest))
    if not before or not before <= now:
        raise InputError(f"{folder} holds a bundle of other setups. Move it, or pass another --output-dir.")
    return earlier.submitter


def _write(drafted: BundleDraft, folder: Path, submitter: Submitter) -> BundleReport:
    manifest = drafted.manifest.model_copy(update={"submitter": submitter}).model_dump(mode="json")
    # Columns that are all null get a type, so that the files of several bundles concatenate.
    table = pl.DataFrame(drafted.rows, infer_schema_length=None).cast({"protected_content_modified": pl.Boolean})
    with TemporaryDirectory() as scratch:
        trial = Path(scratch, folder.name)
        drafted.frozen.as_lock().dump_to_path(trial / LOCK)
        table.cast({pl.Null: pl.String}).write_parquet(trial / GAMES)
        write_atomically(trial / MANIFEST, yaml.safe_dump(manifest, sort_keys=False, allow_unicode=True))
        report = check_bundle(trial)
        if failures := [each.message for each in report.failures if each.check != "submitter"]:
            raise InputError(f"it would fail {len(failures)} checks, first: {failures[0]}")
        for name in (LOCK, GAMES, MANIFEST):
            write_atomically(folder / name, (trial / name).read_bytes())
    return report
