"""GPTNT's files name its own classes as `_target_`. They are known here by name, and never imported."""

from collections.abc import Collection
from typing import Any

from gptnt_ray.project.composing import without_targets
from gptnt_ray.project.errors import InputError

_LIBRARY_DATA = ("pydantic_ai.usage.UsageLimits", "pydantic_ai.UsageLimits")
_DATA = (
    *("PlayerCapabilities", "PlayerIdentity", "PlayerProtocol", "ImageDimensions"),
    *("Suite", "SuiteMatchup", "MissionGenerator", "MissionGeneratorConfig", "ManualProfile"),
    *("KtaneContentDocument", "KtaneContentAppendix", "OfficialDocument", "LocalDocument"),
)


def is_one_of(target: object, names: Collection[str]) -> bool:
    """The module is not compared, since classes have moved between GPTNT's releases."""
    return str(target).startswith(("gptnt.", "gptnt_ray.")) and str(target).rpartition(".")[2] in names


def as_data(value: Any, source: object, under: str = "") -> Any:
    """`value` as plain settings. A class of the user's own would not be run, so it is refused."""
    if isinstance(value, dict):
        target = value.get("_target_")
        if target is not None and target not in _LIBRARY_DATA and not is_one_of(target, _DATA):
            field = f"{under}._target_".lstrip(".")
            raise InputError(f"{source}: {field}: {target} cannot be used: these settings are read as plain data.")
    if isinstance(value, dict | list):
        for key, inner in value.items() if isinstance(value, dict) else enumerate(value):
            as_data(inner, source, f"{under}.{key}")
    return without_targets(value)
