"""Recognise the classes that GPTNT's files name as `_target_`, by name and without importing them."""

from collections.abc import Collection
from typing import Any

from omegaconf import DictConfig, OmegaConf

from gptnt_ray.config.composing import mappings_in, without_targets
from gptnt_ray.config.errors import InputError, unknown

_LIBRARY_DATA = ("pydantic_ai.usage.UsageLimits", "pydantic_ai.UsageLimits")
_DATA = (
    *("PlayerCapabilities", "PlayerIdentity", "PlayerProtocol", "ImageDimensions"),
    *("Suite", "SuiteMatchup", "MissionGenerator", "MissionGeneratorConfig", "ManualProfile"),
    *("KtaneContentDocument", "KtaneContentAppendix", "OfficialDocument", "LocalDocument"),
)
_OFFLINE_MODELS = ("DummyDefuserModel", "DummyExpertModel", "MagicDefuserModel", "LotteryDefuserModel")
_HTTP_CLIENT = "gptnt_ray.models.httpx_internals.http_client"
_OURS = {name: f"gptnt_ray.players.{name}" for name in _OFFLINE_MODELS}
_OURS["cached_retrying_async_http_client"] = _HTTP_CLIENT


def is_one_of(target: object, names: Collection[str]) -> bool:
    """Say whether a target of GPTNT's or ours has one of these names. Its module may differ between releases."""
    return str(target).startswith(("gptnt.", "gptnt_ray.")) and str(target).rpartition(".")[2] in names


def as_data(value: Any, source: object, under: str = "") -> Any:
    """Return `value` as plain settings. A class of the user's own would not be run, so it is refused."""
    for place, settings in mappings_in(value, under):
        target = settings.get("_target_")
        if target is not None and target not in _LIBRARY_DATA and not is_one_of(target, _DATA):
            field = f"{place}._target_".lstrip(".")
            raise InputError(f"{source}: {field}: {target} cannot be used: these settings are read as plain data.")
    return without_targets(value)


def with_our_targets(config: DictConfig, source: str) -> DictConfig:
    """Copy a player's config, with our targets in place of GPTNT's. Nothing is resolved, so no key is needed yet."""
    plain: Any = OmegaConf.to_container(config)
    match plain:
        case {"player": {"action_predictor": {"agent": agent}}}:
            for place, settings in mappings_in(agent, "action_predictor.agent"):
                _replace_target(settings, source, place)
    match plain:
        # GPTNT 2's base file asks for what we derive from the agent's settings anyway.
        case {"player": {"capabilities": {"model_settings": {"_target_": target}} as capabilities}}:
            if is_one_of(target, ["fingerprint_model_settings"]):
                del capabilities["model_settings"]
    return DictConfig(plain)


def _replace_target(value: dict[str, Any], source: str, place: str) -> None:
    match value:
        # A player package holds the path that this function had in the release that wrote it.
        case {"_target_": target} if is_one_of(target, ["http_client"]):
            value["_target_"] = _HTTP_CLIENT
        case {"_target_": str(target)} if target.startswith("gptnt."):
            name = target.rpartition(".")[2]
            if name not in _OURS:
                raise InputError(f"{source}: {place}._target_: {target}: {unknown('GPTNT class', name, _OURS)}")
            value["_target_"] = _OURS[name]
        # GPTNT's provider file has pydantic-ai's former name for this route. The address is the same.
        case {"_target_": str(target), "_args_": ["google-vertex", *rest]} if target.endswith(".gateway_provider"):
            value["_args_"] = ["google-cloud", *rest]
