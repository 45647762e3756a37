"""Choose the run folder of a manifest, and plan its games there."""

from collections.abc import Mapping
from pathlib import Path

from gptnt_ray.cluster.startup import persistent_folder
from gptnt_ray.config.errors import InputError
from gptnt_ray.experiments.manifest_file import ManifestFile
from gptnt_ray.plan.plan import Plan, make_plan
from gptnt_ray.players.player import Player
from gptnt_ray.results.folder import RunFolder
from gptnt_ray.results.records import RunRecord
from gptnt_ray.results.storage.remote import locate


def planned_in(
    output: str | Path, file: ManifestFile, given: Mapping[str, Player] = {}, *, may_ask: bool
) -> tuple[Path, Plan]:
    """Give the folder to play into, and the plan."""
    directory = persistent_folder(wanted := locate(output))
    if directory != wanted and (earlier := RunFolder(directory).earlier_record()):
        _check_is_the_same_run(earlier, make_plan(file, given, directory), directory)
    return directory, make_plan(file, given, directory, may_ask=may_ask)


def _check_is_the_same_run(earlier: RunRecord, plan: Plan, directory: Path) -> None:
    """Refuse a job's folder under the head's home if it may be another project's. Ray does not say whose a job is."""
    ids = {game_id for each in earlier.plan for game_id in each.game_ids}
    if ids != plan.games.keys() or earlier.manifest.get("budget_usd") != plan.file.manifest.budget_usd:
        raise InputError(
            f"{directory} holds a run with other games or another budget_usd, and a job cannot tell whether that is "
            f"this project's. If it is, name it in full: --output {directory}. If not, give another folder, or "
            "s3://BUCKET/NAME."
        )
