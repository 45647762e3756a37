"""Turn a manifest's `rooms` into what the scheduler is given."""

from gptnt_ray.cluster.batch import Rooms
from gptnt_ray.experiments.manifest import RunManifest
from gptnt_ray.ktane.settings import GameSettings


def rooms_of(manifest: RunManifest, game: GameSettings, owed: int) -> Rooms:
    """Describe the rooms for this many owed games."""
    return Rooms(max(1, min(manifest.rooms, owed)), manifest.rooms_per_actor, game, manifest.displays)
