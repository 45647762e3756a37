"""Put our classes in the place of GPTNT's, in the part of a profile that is really built."""

from typing import Any

from omegaconf import DictConfig, OmegaConf

from gptnt_ray.project.errors import InputError, unknown
from gptnt_ray.project.targets import is_one_of

_OFFLINE_MODELS = ("DummyDefuserModel", "DummyExpertModel", "MagicDefuserModel", "LotteryDefuserModel")
_OURS = {
    **{name: f"gptnt_ray.players.{name}" for name in _OFFLINE_MODELS},
    "cached_retrying_async_http_client": "gptnt_ray.players.http_client.http_client",
}


def with_our_targets(config: DictConfig, source: str) -> DictConfig:
    """Nothing is resolved on the way, so no key is needed yet."""
    plain: Any = OmegaConf.to_container(config)
    match plain:
        case {"player": {"action_predictor": {"agent": agent}}}:
            _replace_targets(agent, source, "action_predictor.agent")
    match plain:
        # GPTNT 2's base file asks for what we derive from the agent's settings anyway.
        case {"player": {"capabilities": {"model_settings": {"_target_": target}} as capabilities}}:
            if is_one_of(target, ["fingerprint_model_settings"]):
                del capabilities["model_settings"]
    return DictConfig(plain)


def _rename_route(gateway: dict[str, Any]) -> None:
    """GPTNT's provider file has pydantic-ai's former name for this route. The address is the same."""
    match gateway:
        case {"_args_": ["google-vertex", *rest]}:
            gateway["_args_"] = ["google-cloud", *rest]


def _replace_targets(value: Any, source: str, place: str) -> None:
    if isinstance(value, dict) and str(target := value.get("_target_")).startswith("gptnt."):
        name = str(target).rpartition(".")[2]
        if name not in _OURS:
            raise InputError(f"{source}: {place}._target_: {target}: {unknown('GPTNT class', name, _OURS)}")
        value["_target_"] = _OURS[name]
    if isinstance(value, dict) and str(value.get("_target_")).endswith(".gateway_provider"):
        _rename_route(value)
    if isinstance(value, dict | list):
        for key, inner in value.items() if isinstance(value, dict) else enumerate(value):
            _replace_targets(inner, source, f"{place}.{key}")
