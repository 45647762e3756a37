"""Read a player's YAML, composed by Hydra over the base file and an optional provider file."""

import copy
import dataclasses
import inspect
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from omegaconf import DictConfig, ListConfig, OmegaConf
from pydantic_ai import Agent
from pydantic_ai.usage import UsageLimits

from gptnt_ray.compat.targets import as_data, with_our_targets
from gptnt_ray.compat.wiring import WIRING_KEYS, wiring_notes
from gptnt_ray.config.composing import composed, literal, naming, resolved, section, without_targets
from gptnt_ray.config.default_provider import default_provider
from gptnt_ray.config.errors import InputError, unknown
from gptnt_ray.config.lookup import SHIPPED, find_config
from gptnt_ray.config.secrets import (
    HIDDEN,
    is_secret_name,
    referenced_secrets,
    remember,
    remember_settings,
    variable_for,
    without_secrets,
)
from gptnt_ray.config.validation import validated
from gptnt_ray.experiments.overrides import Overrides
from gptnt_ray.game.observation import ImageDimensions
from gptnt_ray.models.config import PlayerRecipe
from gptnt_ray.models.settings import check_settings, unquoted, with_text_keys
from gptnt_ray.players.capabilities import PlayerCapabilities, PlayerIdentity, fingerprint_model_settings
from gptnt_ray.usercode.code import Code
from gptnt_ray.usercode.objects import UserObject
from gptnt_ray.usercode.targets import Targets

HUMAN_MODEL = "human"
"""What the tables give as a person's model."""

_AGENT = "player.action_predictor.agent"
_KNOWN_KEYS = {
    "player": ("identity", "capabilities", "action_predictor", "script", *WIRING_KEYS),
    "player.capabilities": tuple(PlayerCapabilities.model_fields),
    "player.action_predictor": ("agent", "capabilities"),
    _AGENT: tuple(inspect.signature(Agent.__init__).parameters),
    "player.capabilities.usage_limits": tuple(field.name for field in dataclasses.fields(UsageLimits)),
    "player.capabilities.image_dimensions": tuple(field.name for field in dataclasses.fields(ImageDimensions)),
}
_REQUIRED = ("player", "player.capabilities", "player.action_predictor", _AGENT)
# They decide where and how a request travels, so they are no part of a game's identity.
_TRANSPORT_KEYS = (
    *("provider", "base_url", "extra_headers", "timeout"),
    *("model_settings", "retries", "end_strategy", "defer_model_check", "_convert_"),
)
CHAT_MODEL = "pydantic_ai.models.openai.OpenAIChatModel"
_OPENAI, _VLLM = "pydantic_ai.providers.openai.OpenAIProvider", "pydantic_ai.providers.vllm.VLLMProvider"
_HUMAN_DEFAULTS = {
    "thinking_method": "inner-monologue",
    "structured_output_mode": None,
    "interaction_location_method": "coordinates",
    "max_observations_per_request": 12,  # one step's, or a click could be aimed at a frame from before the zoom
    "usage_limits.input_tokens_limit": None,
    "usage_limits.output_tokens_limit": None,
}
_FORM_OF_REPLIES = (
    *("thinking_method", "structured_output_mode"),
    *("interaction_location_method", "coordinate_mode", "coordinate_scale"),
)
_FIRST_SCALE = 1000  # GPTNT 1.x had no other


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
    notes: tuple[str, ...] = ()
    """Settings in the files that have no effect here."""
    own_model: UserObject | None = None
    targets: Targets = dataclasses.field(default_factory=Targets)
    is_changed: bool = False

    @property
    def is_human(self) -> bool:
        return self.capabilities.player_type == "human"

    @property
    def is_model(self) -> bool:
        return not (self.is_scripted or self.is_human)

    def recipe(self, served_as: str | None = None) -> PlayerRecipe:
        """What an actor builds the player from. Unlike the rest of the profile, it needs the keys.

        A model that the run serves needs none, and is asked for by the name `served_as`.
        """
        if served_as is not None and self.own_model:
            raise InputError(f"{self.source}: a served model is given by name, not as a Python object.")
        config = self._config if served_as is None else _served(self._config, served_as, self.source)
        settings = resolved(config, "player.script" if self.is_scripted else _AGENT, self.source)
        if stated := settings.get("model_settings"):
            settings["model_settings"] = {key: unquoted(key, value) for key, value in stated.items()}
        is_served = served_as is not None
        return PlayerRecipe(
            self.source,
            self.capabilities,
            self.is_scripted,
            settings,
            is_served,
            self.own_model,
            self.targets,
            referenced_secrets(self.as_written()),
        )

    def as_written(self) -> Any:
        """Its files as composed, with no reference resolved. It may hold keys."""
        return OmegaConf.to_container(self._config)

    def changed(self, changes: Sequence[Overrides], name: str | None = None) -> "PlayerProfile":
        """With their capabilities and model settings. A script keeps the form of its replies."""
        updates: list[tuple[str, Any]] = [("player.capabilities.player_name", name)] if name else []
        for each in changes:
            kept = {k: v for k, v in each.capabilities.items() if not (self.is_scripted and k in _FORM_OF_REPLIES)}
            updates += [("player.capabilities", kept)] if kept else []
            updates += [(f"{_AGENT}.model_settings", each.model_settings)] * bool(each.model_settings and self.is_model)
        if not updates:
            return self
        config = copy.deepcopy(self._config)
        with naming(self.source):
            for place, value in updates:
                OmegaConf.update(
                    config,
                    place,
                    _with_variables(literal(value), name or self.capabilities.player_name),
                    force_add=True,
                )
        profile = _profile_in(config, self.source, is_shipped=True)
        return dataclasses.replace(
            profile, notes=self.notes, own_model=self.own_model, targets=self.targets, is_changed=True
        )


def _with_variables(value: Any, player: str, key: str = "") -> Any:
    """A stored manifest has no secrets, so a fork or a folder of specs takes them from the environment."""
    if isinstance(value, dict):
        return {name: _with_variables(inner, player, name) for name, inner in value.items()}
    return f"${{oc.env:{variable_for(player, key)}}}" if HIDDEN in str(value) else value


def _served(config: DictConfig, model_name: str, source: str) -> DictConfig:
    """The provider's class is kept, since it shapes requests. Its address and key are those of a replica."""
    config, place = copy.deepcopy(config), f"{_AGENT}.model"
    with naming(source):
        model = OmegaConf.select(config, place)
        model = model if isinstance(model, DictConfig) else OmegaConf.create({"_target_": CHAT_MODEL})
        if not str(model.get("_target_")).startswith("pydantic_ai.models.openai."):
            raise InputError(f"{source}: action_predictor.agent.model: a served model needs _target_: {CHAT_MODEL}.")
        stated = model.get("provider")
        kind = stated.get("_target_") if isinstance(stated, DictConfig) else None
        provider = {"_target_": kind if kind == _OPENAI else _VLLM, "base_url": "http://127.0.0.1:9/v1", "api_key": "-"}
        rest = OmegaConf.to_container(model)
        assert isinstance(rest, dict)
        replacement = {**rest, "model_name": model_name, "provider": provider}
        OmegaConf.update(config, place, replacement, merge=False, force_add=True)
    return config


def find_profile(player: str, provider: str | None = None) -> dict[str, Path]:
    files = {"player": find_config("player", player, "player")}
    if provider is not None:
        files["player/provider"] = find_config("player/provider", provider, "provider")
    elif (usual := default_provider(files["player"])) is not None:
        try:
            files["player/provider"] = find_config("player/provider", usual, "provider")
        except InputError as error:
            raise InputError(f"{files['player']}: defaults: {error}") from None
    return files


def read_profile(
    files: dict[str, Path], config: DictConfig | None = None, bundled: Code | None = None
) -> PlayerProfile:
    """`config` is the files as composed, for a caller that has done so already. `bundled` is a bundle's code."""
    source = " + ".join(map(str, files.values()))
    config = with_our_targets(composed("player", files) if config is None else config, source)
    profile = _profile_in(config, source, is_shipped=files["player"].is_relative_to(SHIPPED))
    built = section(config, "player.script" if profile.is_scripted else _AGENT, source)
    return dataclasses.replace(profile, targets=Targets.of(OmegaConf.to_container(built), bundled))


def _profile_in(config: DictConfig, source: str, *, is_shipped: bool) -> PlayerProfile:
    _check_sections(config, source)
    variables = referenced_secrets(written := OmegaConf.to_container(config))
    remember_settings(written, source=source)
    for name, value in variables.items():
        remember(value, name)
    is_scripted = section(config, "player.script", source) is not None
    if is_human := resolved(config, "player.capabilities.player_type", source) == "human":
        _settle_human(config, source, is_scripted=is_scripted)
    model = (
        {"model": HUMAN_MODEL}
        if is_human
        else _less_transport(config, "player.script" if is_scripted else _AGENT, source)
    )
    settings = {} if is_scripted or is_human else _model_settings(config, source)
    if "pydantic_ai." in str(model.get("model")) or isinstance(model.get("model"), str):  # not a class of the user's
        check_settings(settings, source)
    capabilities = _capabilities(config, without_secrets(settings, variables.values()), source, is_scripted=is_scripted)
    notes = wiring_notes(config, capabilities, source, is_shipped=is_shipped)
    notes += [
        f"the value of {name} is taken for a secret, so games with other values of it count as the same player's."
        for name, value in variables.items()
        if not is_secret_name(name) and value in str(without_secrets([model, fingerprint_model_settings(settings)]))
    ]
    notes += _fill_identity(config, capabilities.player_name, source)
    identity = as_data(resolved(config, "player.identity", source), source, "identity")
    return PlayerProfile(
        source=source,
        capabilities=capabilities,
        identity=validated(PlayerIdentity, identity, source, under="identity"),
        model_name="script" if is_scripted else _model_name(model.get("model"), source),
        model_identity=without_secrets(model, variables.values()),
        is_scripted=is_scripted,
        _config=config,
        notes=tuple(f"{source}: {note}" for note in (*notes, *_limit_notes(capabilities.usage_limits))),
    )


def _settle_human(config: DictConfig, source: str, *, is_scripted: bool) -> None:
    """The base file leaves open what only a model needs to state."""
    with naming(source):
        if is_scripted or OmegaConf.select(config, f"{_AGENT}.model") is not None:
            raise InputError(f"{source}: capabilities.player_type: a human player has no model and no script.")
        for key, value in _HUMAN_DEFAULTS.items():
            place = f"player.capabilities.{key}"
            OmegaConf.update(config, place, OmegaConf.select(config, place, default=value), force_add=True)


def _fill_identity(config: DictConfig, name: str, source: str) -> list[str]:
    """GPTNT 1.x reads the identity only for a submission, so a player on its base file may lack one."""
    identity = section(config, "player.identity", source)
    if identity is None or "_target_" not in identity:
        return []
    blank = {"display_name": name, "organisation": "", "is_os_model": False, "url": None}
    missing = [key for key in blank if OmegaConf.is_missing(identity, key)]
    identity.update({key: blank[key] for key in missing})
    return [f"identity lacks {', '.join(missing)}. Fill it in before making a submission."] if missing else []


def _limit_notes(limits: UsageLimits) -> list[str]:
    required, usual = ("input_tokens_limit", "output_tokens_limit"), vars(UsageLimits())
    changed = (key for key, value in vars(limits).items() if key not in required and value != usual[key])
    return [
        f"capabilities.usage_limits.{key} is not used: only input_tokens_limit bounds a request." for key in changed
    ]


def _check_sections(config: DictConfig, source: str) -> None:
    for place, known in _KNOWN_KEYS.items():
        found = section(config, place, source)
        if found is None and place in _REQUIRED:
            raise InputError(f"{source}: {place.removeprefix('player.')}: expected keys and values, found none.")
        for key in found or ():
            if key not in known and not str(key).startswith("_"):
                field = f"{place}.{key!s}".removeprefix("player.")
                raise InputError(f"{source}: {field}: {unknown('key', key, known)}")


def _model_settings(config: DictConfig, source: str) -> dict[str, Any]:
    """Those that can change an answer. Headers are not even resolved, since they may need a key."""
    place = f"{_AGENT}.model_settings"
    keys = (key for key in map(str, section(config, place, source) or ()) if key != "extra_headers")
    stated = {key: unquoted(key, resolved(config, f"{place}.{key}", source)) for key in keys}
    return dict(with_text_keys(without_targets(stated)))


def _capabilities(
    config: DictConfig, settings: dict[str, Any], source: str, *, is_scripted: bool
) -> PlayerCapabilities:
    stated = as_data(resolved(config, "player.capabilities", source), source, "capabilities")
    if "model_settings" in stated:
        raise InputError(f"{source}: capabilities.model_settings: put these under action_predictor.agent.")
    if isinstance(name := stated.get("player_name"), str):  # editors differ in how they store an accent
        stated["player_name"] = unicodedata.normalize("NFC", name)
    if stated.get("coordinate_mode") == "normalised" and stated.get("coordinate_scale") is None:
        stated["coordinate_scale"] = _FIRST_SCALE
    stated["model_settings"] = fingerprint_model_settings(settings)
    capabilities = validated(PlayerCapabilities, stated, source, under="capabilities")
    manner = (capabilities.thinking_method, capabilities.interaction_location_method)
    if is_scripted and manner != ("thinking-out-loud", "set-of-marks"):
        raise InputError(f"{source}: capabilities: a script plays with thinking-out-loud and set-of-marks.")
    return capabilities


def _less_transport(config: DictConfig, place: str, source: str) -> Any:
    """Walked key by key, so that what is left out is never resolved."""
    with naming(source):
        found = OmegaConf.select(config, place, throw_on_missing=True)
    if isinstance(found, ListConfig):
        return [_less_transport(config, f"{place}.{index}", source) for index in range(len(found))]
    if not isinstance(found, DictConfig):
        return found
    keys = (key for key in map(str, found) if key not in _TRANSPORT_KEYS and not is_secret_name(key))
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
