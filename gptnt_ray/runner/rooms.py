"""Turn a manifest's `rooms` into what the scheduler is given."""

from gptnt_ray.cluster.batch import Rooms
from gptnt_ray.experiments.manifest import RunManifest
from gptnt_ray.ktane.settings import GameSettings


def rooms_of(manifest: RunManifest, game: GameSettings, owed: int) -> Rooms:
    """Describe the rooms for this many owed games."""
    # A real game that is short of CPU or GPU answers late and is lost, so only the user can say that more will fit.
    stated = 1 if manifest.rooms == "auto" and game.backend != "simulator" else manifest.rooms
    count = owed if stated == "auto" else min(stated, owed)
    return Rooms(max(1, count), manifest.rooms_per_actor, game, manifest.displays, is_auto=stated == "auto")
