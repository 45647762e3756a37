"""Run the GPTNT benchmark on Ray, against a built-in simulator, with results in Polars."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from gptnt_ray._version import __version__

if TYPE_CHECKING:
    from gptnt_ray.config.errors import InputError
    from gptnt_ray.experiments.directives import Directives
    from gptnt_ray.players.player import Player
    from gptnt_ray.results.tables import RunTables, load
    from gptnt_ray.sdk import arena, check_player, freeze_partner, play, run

__all__ = [
    "Directives",
    "InputError",
    "Player",
    "RunTables",
    "__version__",
    "arena",
    "check_player",
    "freeze_partner",
    "load",
    "play",
    "run",
]

# Loaded on first use: every actor imports this package, and most never need Polars.
_HOMES = {
    "Directives": "gptnt_ray.experiments.directives",
    "InputError": "gptnt_ray.config.errors",
    "Player": "gptnt_ray.players.player",
    **dict.fromkeys(("RunTables", "load"), "gptnt_ray.results.tables"),
    **dict.fromkeys(("arena", "check_player", "freeze_partner", "play", "run"), "gptnt_ray.sdk"),
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return __all__
