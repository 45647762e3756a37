"""Read a player's YAML, composed by Hydra over the base file and an optional provider file."""

import dataclasses
import unicodedata
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from omegaconf import DictConfig, OmegaConf
from pydantic_ai.settings import ModelSettings
from pydantic_ai.usage import UsageLimits

from gptnt_ray.game.observation import ImageDimensions
from gptnt_ray.players.capabilities import PlayerCapabilities, PlayerIdentity, fingerprint_model_settings
from gptnt_ray.players.recipe import PlayerRecipe
from gptnt_ray.project.composing import composed, resolved, without_targets
from gptnt_ray.project.errors import InputError, unknown
from gptnt_ray.project.lookup import find_config
from gptnt_ray.project.validation import validated

_AGENT = "player.action_predictor.agent"
_KNOWN_KEYS = {
    "player": ("identity", "capabilities", "action_predictor", "script"),
    "player.action_predictor": ("agent",),
    "player.capabilities.usage_limits": tuple(field.name for field in dataclasses.fields(UsageLimits)),
    "player.capabilities.image_dimensions": tuple(field.name for field in dataclasses.fields(ImageDimensions)),
}
# They decide where and how a request travels, so they are no part of a game's identity.
_TRANSPORT_KEYS = ("provider", "model_settings", "retries", "end_strategy", "defer_model_check")

OmegaConf.register_new_resolver("gptnt.eq", lambda one, other: one == other, replace=True)
OmegaConf.register_new_resolver("gptnt.floor_mul", lambda number, factor: int(number * factor // 1), replace=True)


@dataclass(frozen=True)
class PlayerProfile:
    source: str
    capabilities: PlayerCapabilities
    identity: PlayerIdentity
    model_name: str
    model_identity: Any
    """All that the profile says about its model, less settings, keys and addresses."""
    is_scripted: bool
    _config: DictConfig = dataclasses.field(repr=False)

    def recipe(self) -> PlayerRecipe:
        """What an actor builds the player from. Unlike the rest of the profile, it needs the keys."""
        settings = resolved(self._config, "player.script" if self.is_scripted else _AGENT, self.source)
        return PlayerRecipe(self.source, self.capabilities, self.is_scripted, settings)


def find_profile(player: str, provider: str | None = None) -> dict[str, Path]:
    files = {"player": find_config("player", player, "player")}
    if provider is not None:
        files["player/provider"] = find_config("player/provider", provider, "provider")
    return files


def read_profile(files: dict[str, Path]) -> PlayerProfile:
    config, source = composed("player", files), " + ".join(map(str, files.values()))
    _check_keys(config, source)
    is_scripted = OmegaConf.select(config, "player.script") is not None
    settings = None if is_scripted else without_targets(resolved(config, f"{_AGENT}.model_settings", source))
    stated = without_targets(resolved(config, "player.capabilities", source))
    if not isinstance(stated, dict) or not isinstance(settings, dict | None):
        raise InputError(f"{source}: capabilities and model_settings must hold keys and values.")
    if "model_settings" in stated:
        raise InputError(f"{source}: capabilities.model_settings: put these under action_predictor.agent.")
    _check_settings(settings or {}, source)
    if isinstance(name := stated.get("player_name"), str):  # editors differ in how they store an accent
        stated["player_name"] = unicodedata.normalize("NFC", name)
    stated["model_settings"] = fingerprint_model_settings(settings)
    capabilities = validated(PlayerCapabilities, stated, source, under="capabilities")
    if capabilities.player_type != "ai":
        raise InputError(f"{source}: capabilities.player_type: only ai players can be run.")
    manner = (capabilities.thinking_method, capabilities.interaction_location_method)
    if is_scripted and manner != ("thinking-out-loud", "set-of-marks"):
        raise InputError(f"{source}: capabilities: a script plays with thinking-out-loud and set-of-marks.")
    identity = without_targets(resolved(config, "player.identity", source))
    model = _less_transport(config, "player.script" if is_scripted else _AGENT, source)
    return PlayerProfile(
        source=source,
        capabilities=capabilities,
        identity=validated(PlayerIdentity, identity, source, under="identity"),
        model_name="script" if is_scripted else _model_name(model.get("model"), source),
        model_identity=model,
        is_scripted=is_scripted,
        _config=config,
    )


def _check_keys(config: DictConfig, source: str) -> None:
    for place, known in _KNOWN_KEYS.items():
        section = OmegaConf.select(config, place)
        for key in section if isinstance(section, DictConfig) else ():
            if key not in known and not str(key).startswith("_"):
                field = f"{place}.{key!s}".removeprefix("player.")
                raise InputError(f"{source}: {field}: {unknown('key', key, known)}")


def _check_settings(settings: dict[str, Any], source: str) -> None:
    """pydantic-ai ignores a setting that it does not know, so a slip would silently change the experiment."""
    general = ModelSettings.__annotations__
    for key in map(str, settings):
        if key not in general and ("_" not in key or get_close_matches(key, general, cutoff=0.85)):
            hint = "A server's own options go under extra_body."
            raise InputError(f"{source}: model_settings.{key}: {unknown('setting', key, general)} {hint}")


def _less_transport(config: DictConfig, place: str, source: str) -> Any:
    section = OmegaConf.select(config, place)
    if not isinstance(section, DictConfig):
        return resolved(config, place, source)
    keys = (key for key in map(str, section) if key not in (*_TRANSPORT_KEYS, "_convert_"))
    return {key: _less_transport(config, f"{place}.{key}", source) for key in keys}


def _model_name(model: Any, source: str) -> str:
    match model:
        case str():
            return model.partition(":")[2] or model
        case {"_target_": str(target)}:
            return str(model.get("model_name", target.rpartition(".")[2]))
        case _:
            raise InputError(
                f"{source}: action_predictor.agent.model: give `provider:model`, or `_target_` and `model_name`. "
                "A provider file needs the second form."
            )
