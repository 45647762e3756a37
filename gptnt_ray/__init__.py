"""Run the GPTNT benchmark on Ray, against a built-in simulator, with results in Polars."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from gptnt_ray._version import __version__

if TYPE_CHECKING:
    from gptnt_ray.analysis.loading import load
    from gptnt_ray.config.errors import InputError
    from gptnt_ray.experiments.directives import Directives
    from gptnt_ray.experiments.training_missions import training_missions
    from gptnt_ray.game.chat import as_text
    from gptnt_ray.players.outside import Sampled
    from gptnt_ray.players.player import Player
    from gptnt_ray.results.tables import RunTables
    from gptnt_ray.sdk import arena, check_player, freeze_partner, play, play_async, run
    from gptnt_ray.sdk.scoring import score
    from gptnt_ray.training.games import make_env

__all__ = [
    "Directives",
    "InputError",
    "Player",
    "RunTables",
    "Sampled",
    "__version__",
    "arena",
    "as_text",
    "check_player",
    "freeze_partner",
    "load",
    "make_env",
    "play",
    "play_async",
    "run",
    "score",
    "training_missions",
]

# Loaded on first use: every actor imports this package, and most never need Polars.
_HOMES = {
    "Directives": "gptnt_ray.experiments.directives",
    "InputError": "gptnt_ray.config.errors",
    "Player": "gptnt_ray.players.player",
    "RunTables": "gptnt_ray.results.tables",
    "load": "gptnt_ray.analysis.loading",
    **dict.fromkeys(("arena", "check_player", "freeze_partner", "play", "play_async", "run"), "gptnt_ray.sdk"),
    "Sampled": "gptnt_ray.players.outside",
    "score": "gptnt_ray.sdk.scoring",
    "as_text": "gptnt_ray.game.chat",
    "make_env": "gptnt_ray.training.games",
    "training_missions": "gptnt_ray.experiments.training_missions",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return __all__
