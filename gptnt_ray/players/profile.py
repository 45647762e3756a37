"""Read a player's YAML, composed by Hydra over the base file and an optional provider file."""

import copy
import inspect
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from omegaconf import DictConfig, OmegaConf
from pydantic_ai import Agent
from pydantic_ai.usage import UsageLimits

from gptnt_ray.compat.targets import as_data, with_our_targets
from gptnt_ray.compat.wiring import WIRING_KEYS, wiring_notes
from gptnt_ray.config.composing import (
    composed,
    lineage,
    literal,
    naming,
    resolved,
    section,
)
from gptnt_ray.config.default_provider import default_provider
from gptnt_ray.config.errors import InputError, unknown
from gptnt_ray.config.lookup import SHIPPED, find_config
from gptnt_ray.config.secrets import (
    HIDDEN,
    guessed_secrets,
    is_unknown_header,
    referenced_secrets,
    remember,
    remember_settings,
    variable_for,
    without_secrets,
)
from gptnt_ray.config.validation import validated
from gptnt_ray.experiments.directives import Directives
from gptnt_ray.experiments.limits import CallLimits, Prices
from gptnt_ray.experiments.overrides import Instructions, Overrides
from gptnt_ray.experiments.partner_profile import PartnerProfile, read_partner_profile
from gptnt_ray.experiments.serving import Serving
from gptnt_ray.game.observation import ImageDimensions
from gptnt_ray.game.seat import PlayerKind, PlayerRole
from gptnt_ray.models.config import ModelConfig
from gptnt_ray.models.settings import check_settings, unquoted
from gptnt_ray.players.capabilities import PlayerCapabilities, PlayerIdentity, fingerprint_model_settings
from gptnt_ray.players.model_description import AGENT, header_places, less_transport, stated_settings, whole_settings
from gptnt_ray.players.parts import LoadedParts, load_parts
from gptnt_ray.usercode.code import Code
from gptnt_ray.usercode.objects import Origin, UserObject
from gptnt_ray.usercode.targets import Targets

HUMAN_MODEL = "human"
"""What the tables give as a person's model."""

SHIPPED_PLAYERS = SHIPPED / "configs/player"
_SCRIPT = "player.script"
_KNOWN_KEYS = {
    "player": ("identity", "capabilities", "action_predictor", "script", *WIRING_KEYS),
    "player.capabilities": tuple(PlayerCapabilities.model_fields),
    "player.action_predictor": ("agent", "capabilities"),
    AGENT: tuple(inspect.signature(Agent.__init__).parameters),
    "player.capabilities.usage_limits": tuple(each.name for each in fields(UsageLimits)),
    "player.capabilities.image_dimensions": tuple(each.name for each in fields(ImageDimensions)),
}
_REQUIRED = ("player", "player.capabilities", "player.action_predictor", AGENT)
CHAT_MODEL = "pydantic_ai.models.openai.OpenAIChatModel"
_OPENAI, _VLLM = "pydantic_ai.providers.openai.OpenAIProvider", "pydantic_ai.providers.vllm.VLLMProvider"
_DIRECT_CLIENT = {"_target_": "gptnt_ray.models.httpx_internals.direct_client"}
_HUMAN_DEFAULTS = {
    "thinking_method": "inner-monologue",
    "structured_output_mode": None,
    "interaction_location_method": "coordinates",
    "max_observations_per_request": 12,  # one step's, or a click could be aimed at a frame from before the zoom
    "usage_limits.input_tokens_limit": None,
    "usage_limits.output_tokens_limit": None,
}
IS_GUESSED = "is taken for a secret, so games that differ only in it count as the same player's."
_FORM_OF_REPLIES = (
    *("thinking_method", "structured_output_mode"),
    *("interaction_location_method", "coordinate_mode", "coordinate_scale"),
)
_V1_SCALE = 1000  # GPTNT 1.x had no other


@dataclass(frozen=True)
class LoadedOverrides:
    """Overrides, with the parts and the partner profile that they name."""

    stated: Overrides
    parts: LoadedParts
    partner: PartnerProfile | None
    readings: Mapping[PlayerRole, Directives] = field(default_factory=dict)
    """What a package's author had its instructions read as."""
    is_from_python: bool = False
    """Whether they are a `Player`'s own, and not the roster's."""

    @property
    def is_empty(self) -> bool:
        """Whether they change nothing."""
        stated, has_text = self.stated, self.stated.instructions != Instructions()
        has_directives = stated.directives and stated.directives.model_fields_set
        is_stated = has_text or has_directives or stated.capabilities or stated.model_settings
        return not (is_stated or self.parts.objects or self.partner)


def load_overrides(stated: Overrides, origin: Origin) -> LoadedOverrides:
    """Import the parts, and read the partner profile, that overrides name."""
    partner = stated.partner_profile
    if not isinstance(partner, PartnerProfile | str | Path | None):
        raise InputError(f"partner_profile: expected a frozen profile's name, found {partner!r}.")
    parts = load_parts(stated.parts, origin)
    return LoadedOverrides(stated, parts, read_partner_profile(partner) if isinstance(partner, str | Path) else partner)


@dataclass(frozen=True, eq=False)
class PlayerProfile:
    """A player before it has a role: its composed files, and what the roster says of it."""

    source: str
    kind: PlayerKind
    capabilities: PlayerCapabilities
    identity: PlayerIdentity
    model_name: str
    model_identity: Any
    """All that its files say about its model or script, less settings, keys and addresses."""
    model_settings: dict[str, Any]
    """All of them, less secrets and the headers that choose no feature."""
    _config: DictConfig = field(repr=False)
    notes: tuple[str, ...] = ()
    """Settings in the files that have no effect here."""
    builds_on_shipped: bool = False
    """Whether a shipped profile is among its files, so that a release can change it."""
    own_model: UserObject | None = None
    targets: Targets = field(default_factory=Targets)
    overrides: tuple[LoadedOverrides, ...] = field(default=(), repr=False)
    """Their capabilities and model settings are already applied. The rest depends on the role."""

    stem: str = ""
    """What the roster names: a file's name, an import path or a package."""
    count: int = 1
    limits: CallLimits = field(default_factory=CallLimits)
    prices: Prices | None = None
    serving: Serving | None = field(default=None, repr=False)
    served_as: str | None = None
    """What requests call its model, if the run serves that."""

    @property
    def name(self) -> str:
        """Its name in results."""
        return self.capabilities.player_name

    @property
    def user_objects(self) -> list[UserObject]:
        """Its parts, its hooks and any model of the user's making."""
        objects = [part for each in self.overrides for part in each.parts.objects]
        return [*objects, self.own_model] if self.own_model else objects

    @cached_property
    def model(self) -> ModelConfig | None:
        """How to reach its model, or None for a script or a person."""
        if self.kind != "model":
            return None
        agent: dict[str, Any] | InputError
        try:
            agent = self._agent_settings()
        except InputError as error:
            agent = error
        is_served, variables = self.served_as is not None, referenced_secrets(self.as_written())
        return ModelConfig(
            self.source, agent, self.limits, self.prices, is_served, self.own_model, self.targets, variables
        )

    @property
    def script(self) -> dict[str, Any] | None:
        """The settings of its script, or None for a model or a person."""
        return resolved(self._config, _SCRIPT, self.source) if self.kind == "script" else None

    def as_written(self) -> Any:
        """Give its files as composed, with no reference resolved. They may hold keys."""
        return OmegaConf.to_container(self._config)

    def with_settings(self, overrides: Sequence[Overrides], name: str | None = None) -> "PlayerProfile":
        """Apply the capabilities and model settings of these overrides. A script keeps the form of its replies."""
        updates: list[tuple[str, Any]] = [("player.capabilities.player_name", name)] if name else []
        fixed = _FORM_OF_REPLIES if self.kind == "script" else ()
        for each in overrides:
            if capabilities := {key: value for key, value in each.capabilities.items() if key not in fixed}:
                is_plain_text = capabilities.get("thinking_method") == "thinking-out-loud"
                implied = {"structured_output_mode": None} if is_plain_text else {}
                updates.append(("player.capabilities", implied | capabilities))
            if each.model_settings and self.kind == "model":
                updates.append((f"{AGENT}.model_settings", each.model_settings))
        if not updates:
            return self
        config = copy.deepcopy(self._config)
        with naming(self.source):
            for place, value in updates:
                OmegaConf.update(config, place, _with_variables(literal(value), name or self.name), force_add=True)
        new = _profile_in(config, self.source, is_shipped=True)
        changed = ("capabilities", "identity", "model_name", "model_identity", "model_settings", "_config")
        notes = dict.fromkeys([*self.notes, *(note for note in new.notes if note.endswith(IS_GUESSED))])
        return replace(self, notes=tuple(notes), **{key: getattr(new, key) for key in changed})

    def called_from_outside(self) -> "PlayerProfile":
        """Copy a model's profile for a caller of its own. It needs no key, and its requests are Chat Completions."""
        if self.kind != "model":
            raise InputError(f"{self.name} is a {self.kind}, and only a model is sent requests.")
        config, place = copy.deepcopy(self._config), f"{AGENT}.model"
        with naming(self.source):
            if OmegaConf.select(config, f"{place}._target_", throw_on_resolution_failure=False) != CHAT_MODEL:
                chat = {"_target_": CHAT_MODEL, "model_name": literal(self.model_name)}
                OmegaConf.update(config, place, chat, merge=False, force_add=True)
        return replace(self, _config=config, own_model=None, served_as=self.model_name)

    def _agent_settings(self) -> dict[str, Any]:
        config = self._config
        if self.served_as is not None:
            if self.own_model:
                raise InputError(f"{self.source}: a served model is given by name, not as a Python object.")
            config = _served(config, self.served_as, self.source)
        settings: dict[str, Any] = resolved(config, AGENT, self.source)
        if stated := settings.get("model_settings"):
            settings["model_settings"] = {key: unquoted(key, value) for key, value in stated.items()}
        return settings


def _with_variables(value: Any, player: str, key: str = "") -> Any:
    """Put a variable in place of each hidden secret, for a fork or a spec folder to take from the environment."""
    if isinstance(value, dict):
        return {name: _with_variables(inner, player, name) for name, inner in value.items()}
    return f"${{oc.env:{variable_for(player, key)}}}" if HIDDEN in str(value) else value


def _served(config: DictConfig, model_name: str, source: str) -> DictConfig:
    """Point a config at a served model, past any proxy. The provider's class is kept, since it shapes requests."""
    config, place = copy.deepcopy(config), f"{AGENT}.model"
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
        replacement = {**rest, "model_name": model_name, "provider": {**provider, "http_client": _DIRECT_CLIENT}}
        OmegaConf.update(config, place, replacement, merge=False, force_add=True)
    return config


def find_profile(player: str, provider: str | None = None) -> dict[str, Path]:
    """Find a player's file, and that of the named provider or else of its usual one."""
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
    files: dict[str, Path], config: DictConfig | None = None, packaged: Code | None = None
) -> PlayerProfile:
    """Compose and check a player's files, unless `config` has them composed. `packaged` is a package's code."""
    source = " + ".join(map(str, files.values()))
    builds_on_shipped = config is None and any(
        path.is_relative_to(SHIPPED_PLAYERS) for path in lineage(files["player"])
    )
    config = with_our_targets(composed("player", files) if config is None else config, source)
    profile = _profile_in(config, source, is_shipped=files["player"].is_relative_to(SHIPPED))
    built = section(config, _SCRIPT if profile.kind == "script" else AGENT, source)
    targets = Targets.of(OmegaConf.to_container(built), packaged)
    return replace(profile, targets=targets, builds_on_shipped=builds_on_shipped)


def _profile_in(config: DictConfig, source: str, *, is_shipped: bool) -> PlayerProfile:
    _check_sections(config, source)
    variables = referenced_secrets(written := OmegaConf.to_container(config))
    remember_settings(written, source=source)
    for name, value in variables.items():
        remember(value, name)

    kind: PlayerKind
    settings: dict[str, Any] = {}
    whole: dict[str, Any] = {}
    if resolved(config, "player.capabilities.player_type", source) == "human":
        _fill_in_person(config, source)
        kind, model, model_name = "person", {"model": HUMAN_MODEL}, HUMAN_MODEL
    elif section(config, _SCRIPT, source) is not None:
        kind, model, model_name = "script", less_transport(config, _SCRIPT, source), "script"
    else:
        model = less_transport(config, AGENT, source)
        settings = stated_settings(config, f"{AGENT}.model_settings", source)
        kind, model_name = "model", _model_name(model.get("model"), source)
        if "pydantic_ai." in str(model["model"]) or isinstance(model["model"], str):  # not a class of the user's
            check_settings(settings, source)
        whole = whole_settings(config, model["model"], settings, source)

    capabilities = _capabilities(config, without_secrets(settings, variables.values()), source)
    size, method = capabilities.image_dimensions, capabilities.interaction_location_method
    if kind == "script" and (capabilities.thinking_method, method) != ("thinking-out-loud", "set-of-marks"):
        raise InputError(f"{source}: capabilities: a script plays with thinking-out-loud and set-of-marks.")
    notes = wiring_notes(config, source, image_dimensions=size, location_method=method, is_shipped=is_shipped)
    hashed = {"agent": model, "model_settings": fingerprint_model_settings(whole)}
    notes += [f"{place} {IS_GUESSED}" for place in guessed_secrets(hashed, variables.values())]
    notes += [f"the header {name} {IS_GUESSED}" for _, name in header_places(config, source) if is_unknown_header(name)]
    notes += _fill_identity(config, capabilities.player_name, source)
    identity = as_data(resolved(config, "player.identity", source), source, "identity")
    return PlayerProfile(
        source=source,
        kind=kind,
        capabilities=capabilities,
        identity=validated(PlayerIdentity, identity, source, under="identity"),
        model_name=model_name,
        model_identity=without_secrets(model, variables.values()),
        model_settings=without_secrets(whole, variables.values()),
        _config=config,
        notes=tuple(f"{source}: {note}" for note in (*notes, *_limit_notes(capabilities.usage_limits))),
    )


def _fill_in_person(config: DictConfig, source: str) -> None:
    """Fill in the capabilities that the base file leaves for a model to state."""
    with naming(source):
        if section(config, _SCRIPT, source) is not None or OmegaConf.select(config, f"{AGENT}.model") is not None:
            raise InputError(f"{source}: capabilities.player_type: a human player has no model and no script.")
        for key, value in _HUMAN_DEFAULTS.items():
            place = f"player.capabilities.{key}"
            OmegaConf.update(config, place, OmegaConf.select(config, place, default=value), force_add=True)


def _fill_identity(config: DictConfig, name: str, source: str) -> list[str]:
    """Fill in a missing identity. GPTNT 1.x reads it only for a submission, so its players may lack one."""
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
                name = f"{place}.{key!s}".removeprefix("player.")
                raise InputError(f"{source}: {name}: {unknown('key', key, known)}")


def _capabilities(config: DictConfig, settings: dict[str, Any], source: str) -> PlayerCapabilities:
    stated = as_data(resolved(config, "player.capabilities", source), source, "capabilities")
    if "model_settings" in stated:
        raise InputError(f"{source}: capabilities.model_settings: put these under action_predictor.agent.")
    if isinstance(name := stated.get("player_name"), str):  # editors differ in how they store an accent
        stated["player_name"] = unicodedata.normalize("NFC", name)
    if stated.get("coordinate_mode") == "normalised" and stated.get("coordinate_scale") is None:
        stated["coordinate_scale"] = _V1_SCALE
    stated["model_settings"] = fingerprint_model_settings(settings)
    return validated(PlayerCapabilities, stated, source, under="capabilities")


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
