"""Content hashes, and the names under which Python objects enter them."""

import hashlib
import json
import tomllib
from functools import cache
from importlib.resources import files
from types import ModuleType


def digest(value: object) -> str:
    """Hash JSON data as GPTNT does. Published digests depend on every detail of it."""
    return hashlib.blake2b(json.dumps(value, sort_keys=True).encode(), digest_size=16).hexdigest()


def name_of(value: object) -> str:
    """Name an object for hashes, records and messages. The name of one of ours does not depend on its file."""
    if isinstance(value, str):
        return value
    if isinstance(value, ModuleType):
        package, _, name = value.__name__.rpartition(".")
        return f"{_label(package, name)}.{name}" if package else name
    named = value if hasattr(value, "__qualname__") else type(value)
    name = getattr(named, "__qualname__", "")
    return f"{_label(named.__module__, name.partition('.')[0])}:{name}"


def _label(module: str, name: str) -> str:
    return _labels().get(name, "gptnt_ray") if str(module).startswith("gptnt_ray.") else module


@cache
def _labels() -> dict[str, str]:
    table = tomllib.loads(files(__package__).joinpath("labels.toml").read_text("ascii"))
    return {name: label for label, names in table.items() for name in names}
