"""How far a run has come."""

from collections.abc import Iterable
from typing import Any

from gptnt_ray.results.folder import RunFolder
from gptnt_ray.results.records import PlannedSetup
from gptnt_ray.results.tables import lost_ids, stored_tables


def status_rows(planned: Iterable[PlannedSetup], folder: RunFolder) -> list[dict[str, Any]]:
    """Count each setup's games that are done, unfinished, failed and not attempted, and list the failures."""
    stored = stored_tables(folder).games.select("game_id", "status", "error").collect().rows()
    done = {game_id for game_id, status, _ in stored if status == "finished"} - lost_ids(folder)
    errors = {game_id: error for game_id, status, error in stored if status == "error"}
    unfinished = {game_id for game_id, status, _ in stored if status == "unfinished"}
    is_running = folder.is_being_written
    rows = []
    for each in planned:
        ids = set(each.game_ids)
        failed = sorted(ids & errors.keys())
        row = {
            **dict(each.setup),
            "planned": len(ids),
            "done": len(ids & done),
            "unfinished": len(ids & unfinished),
            "failed": len(failed),
            "not_attempted": len(ids - done - unfinished) - len(failed),
            "owed": len(ids - done),
            "running": is_running,
            "causes": list(dict.fromkeys(errors[game_id] for game_id in failed)),
        }
        rows.append(row)
    return rows
