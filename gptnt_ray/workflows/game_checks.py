"""Whether the chosen game can play a run, as far as can be told without starting it."""

import os
import shutil
import sys
from collections.abc import Sequence
from pathlib import Path

from gptnt_ray.experiments.manifest_file import ManifestFile
from gptnt_ray.game.mission import MODULE_IDS, KtaneMissionSpec
from gptnt_ray.ktane.install import find_executable
from gptnt_ray.ktane.settings import GameSettings
from gptnt_ray.project.errors import InputError
from gptnt_ray.simulator.bomb import check_playable
from gptnt_ray.workflows.roster import Roster


def check_game_settings(file: ManifestFile, roster: Roster) -> None:
    manifest = file.manifest
    if manifest.game.backend == "simulator":
        return
    if "clock" in manifest.model_fields_set and manifest.clock.kind != "wall":
        raise file.error("clock", "the real game keeps wall time only.")
    if (manifest.rooms_per_actor or 1) > 1:
        raise file.error("rooms_per_actor", "each real game has an actor of its own.")
    if manifest.game.address and manifest.rooms > 1:
        raise file.error("rooms", "a game at one address is one room. Set rooms to 1.")
    for name in (name for name, entry in roster.items() if entry.profile.is_scripted):
        raise file.error("players", f"{name} is told what is in view, which only `game: simulator` can do.")


def located_game(file: ManifestFile) -> GameSettings:
    """The game's settings with whole paths, once it is sure to be there."""
    game = file.manifest.game
    if game.command and not game.path and not shutil.which(game.command[0]):
        raise file.error("game.command", f"{game.command[0]!r} cannot be run.")
    if game.path is None:
        return game
    paths = {key: _whole(path) for key in ("path", "settings_folder") if (path := getattr(game, key))}
    if not game.command:
        with file.blamed("game.path"):
            find_executable(paths["path"])
        if sys.platform == "linux" and game.label == "ktane" and not (file.manifest.displays or os.getenv("DISPLAY")):
            raise file.error("displays", "the real game needs an X display. List some, or set DISPLAY.")
    return game.model_copy(update=paths)


def check_missions(game: GameSettings, missions: Sequence[KtaneMissionSpec], *, with_built_in_manual: bool) -> None:
    for mission in missions:
        try:
            if game.label != "ktane":
                check_playable(mission)
            elif with_built_in_manual and (mission.rule_seed != 1 or not set(mission.components) <= set(MODULE_IDS)):
                raise InputError(
                    "the built-in manual is known to match the real game only for the 11 standard modules under "
                    "rule seed 1. Give your own with `manual`, or play revision 1 of the suite."
                )
        except InputError as error:
            raise InputError(f"mission {mission.mission_key}: {error}") from None


def _whole(path: Path) -> Path:
    return Path(os.path.expanduser(path)).absolute()  # noqa: PTH111 (it leaves an unknown ~user alone)
