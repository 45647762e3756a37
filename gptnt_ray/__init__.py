"""Run the GPTNT benchmark on Ray, against a built-in simulator, with results in Polars."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from gptnt_ray._version import __version__

if TYPE_CHECKING:
    from gptnt_ray.project.errors import InputError
    from gptnt_ray.results.tables import RunTables, load

__all__ = ["InputError", "RunTables", "__version__", "load"]

# Loaded on first use: every actor imports this package, and most never need Polars.
_HOMES = {
    "InputError": "gptnt_ray.project.errors",
    "RunTables": "gptnt_ray.results.tables",
    "load": "gptnt_ray.results.tables",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
