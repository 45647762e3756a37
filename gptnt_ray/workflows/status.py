"""How far a run has come."""

from collections.abc import Iterable
from typing import Any

from gptnt_ray.results.run_folder import RunFolder
from gptnt_ray.results.stored import PlannedSetup
from gptnt_ray.results.tables import load


def status_rows(planned: Iterable[PlannedSetup], folder: RunFolder) -> list[dict[str, Any]]:
    """For each setup, its games that are done, failed and not attempted, and the causes of the failures."""
    stored = load(folder.path).games.select("game_id", "status", "error").collect().rows() if folder.exists else []
    done = {game_id for game_id, status, _ in stored if status == "finished"}
    errors = {game_id: error for game_id, status, error in stored if status == "error"}
    is_running = folder.is_being_written
    rows = []
    for each in planned:
        ids = set(each.game_ids)
        failed = sorted(ids & errors.keys())
        rows.append(
            {
                **dict(each.setup),
                "planned": len(ids),
                "done": len(ids & done),
                "failed": len(failed),
                "not_attempted": len(ids - done) - len(failed),
                "owed": len(ids - done),
                "running": is_running,
                "causes": list(dict.fromkeys(errors[game_id] for game_id in failed)),
            }
        )
    return rows
