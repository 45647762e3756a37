"""Classes of the user's own that a profile names by `_target_`."""

from collections.abc import Iterator
from importlib import import_module
from typing import Any

from gptnt_ray.players.own.code import Code
from gptnt_ray.players.own.portable import blaming
from gptnt_ray.players.own.sources import gather


def target_code(config: dict[str, Any], within: Code | None = None) -> Code:
    """GPTNT's own are known by name, and never imported."""
    return gather((name for name in _modules(config) if name.partition(".")[0] != "gptnt"), within=within)


def import_targets(config: dict[str, Any], code: Code) -> None:
    """A stand-in may take their place, and a fault in their modules must show all the same."""
    for module in _modules(config):
        if {module.replace(".", "/") + ending for ending in (".py", "/__init__.py")} & code.files.keys():
            with blaming(f"{module} cannot be imported"), code.active():
                import_module(module)


def _modules(value: Any) -> Iterator[str]:
    if isinstance(value, dict) and isinstance(target := value.get("_target_"), str):
        yield target.rpartition(".")[0]
    if isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from _modules(inner)
