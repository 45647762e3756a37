"""Check that the chosen game and the players can play a run, as far as can be told without starting them."""

import os
import shutil
import sys
from collections.abc import Collection
from pathlib import Path

from gptnt_ray.config.errors import InputError
from gptnt_ray.experiments.manifest_file import ManifestFile
from gptnt_ray.game.mission import MODULE_IDS, KtaneMissionSpec
from gptnt_ray.ktane.install import check_mod, find_executable
from gptnt_ray.ktane.settings import GameSettings
from gptnt_ray.plan.roster import Roster
from gptnt_ray.players.config import PlayerConfig
from gptnt_ray.players.conversation import token_budget
from gptnt_ray.simulator.bomb import check_playable, check_solvable

_LONGEST_STEP_MS = 8000


def check_game_settings(file: ManifestFile, roster: Roster) -> None:
    """Raise InputError for settings or players that the real game cannot have."""
    manifest = file.manifest
    if manifest.game.backend == "simulator":
        return
    if "clock" in manifest.model_fields_set and manifest.clock.kind != "wall":
        raise file.error("clock", "the real game keeps wall time only.")
    if (manifest.rooms_per_actor or 1) > 1:
        raise file.error("rooms_per_actor", "each real game has an actor of its own.")
    if manifest.game.address and manifest.rooms not in (1, "auto"):
        raise file.error("rooms", "a game at one address is one room. Set rooms to 1.")
    if scripts := [name for name, profile in roster.items() if profile.kind == "script"]:
        raise file.error("players", f"{scripts[0]} is told what is in view, which only `game: simulator` can do.")


def located_game(file: ManifestFile) -> GameSettings:
    """Give the game's settings with whole paths, once it is sure to be there."""
    stated = file.manifest.game
    paths = {key: _whole(path) for key in ("path", "settings_folder") if (path := getattr(stated, key))}
    game = stated.model_copy(update=paths)
    if game.path is not None:
        with file.blamed("game.path"):
            if not game.command:
                find_executable(game.path)
            check_mod(game.path)
    if game.command:
        program = game.command[0]
        if not shutil.which(Path(game.path or "", program).absolute() if os.sep in program else program):
            raise file.error("game.command", f"{program!r} cannot be run.")
    is_shown = file.manifest.displays or os.getenv("DISPLAY")
    if sys.platform == "linux" and game.label == "ktane" and game.path and not game.command and not is_shown:
        raise file.error("displays", "the real game needs an X display. List some, or set DISPLAY.")
    return game


def check_missions(game: GameSettings, missions: Collection[KtaneMissionSpec], *, with_built_in_manual: bool) -> None:
    """Raise InputError for a mission that this game cannot deal, or that the built-in manual does not describe."""
    for mission in missions:
        try:
            check_solvable(mission)
            if game.label != "ktane":
                check_playable(mission)
            elif mission.time_step_size > _LONGEST_STEP_MS:
                raise InputError(f"timeStepSize: the mod times out on steps much over {_LONGEST_STEP_MS} ms.")
            elif with_built_in_manual and (mission.rule_seed != 1 or not set(mission.components) <= set(MODULE_IDS)):
                raise InputError(
                    "the built-in manual is known to match the real game only for the 11 standard modules under "
                    "rule seed 1. Give your own with `manual`, or play revision 1 of the suite."
                )
        except InputError as error:
            raise InputError(f"mission {mission.mission_key}: {error}") from None


def check_context(config: PlayerConfig) -> None:
    """Refuse a model's limit that cannot hold what is never dropped, and one turn that is always kept."""
    if config.model is None:
        return
    capabilities = config.capabilities
    needed, budget = config.opening_tokens + (capabilities.max_tokens or 0), token_budget(capabilities)
    if needed > budget:
        raise InputError(
            f"{config.source}: capabilities.usage_limits.input_tokens_limit: "
            f"{capabilities.usage_limits.input_tokens_limit} is too small. The instructions"
            f"{', the manual' if config.manual else ''} and one reply take about {needed} tokens, "
            f"and after room for frames it leaves {max(0, int(budget))}."
        )


def _whole(path: Path) -> Path:
    return Path(os.path.expanduser(path)).absolute()  # noqa: PTH111 (it leaves an unknown ~user alone)
