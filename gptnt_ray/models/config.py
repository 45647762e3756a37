"""Build a player from plain values. What stands in the way is named with the one line that mends it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from hydra.utils import instantiate
from pydantic_ai import Agent
from pydantic_ai.models import Model

from gptnt_ray.config.errors import InputError
from gptnt_ray.config.secrets import hide, remember, remember_attributes, remember_settings
from gptnt_ray.players.capabilities import PlayerCapabilities
from gptnt_ray.usercode.code import Code
from gptnt_ray.usercode.objects import UserObject, blaming
from gptnt_ray.usercode.targets import Targets

_EXTRA = re.compile(r"pydantic-ai-slim\[[\w,-]+\]")
_VARIABLE = re.compile(r"`([A-Z][A-Z0-9_]*_(?:KEY|URL|ENDPOINT|TOKEN|VERSION))`")


@dataclass(frozen=True)
class PlayerRecipe:
    source: str
    capabilities: PlayerCapabilities
    is_scripted: bool
    settings: dict[str, Any] = field(repr=False)
    is_served: bool = False
    own_model: UserObject | None = None
    """In place of the one that the settings name."""
    targets: Targets = field(default_factory=Targets)
    secret_variables: dict[str, str] = field(default_factory=dict, repr=False)

    def at(self, url: str, key: str) -> "PlayerRecipe":
        """A served player, wired to one replica."""
        model = self.settings["model"]
        provider = {**model["provider"], "base_url": url, "api_key": key}
        return replace(self, settings={**self.settings, "model": {**model, "provider": provider}})

    def build(self) -> Any:
        """The script's factory, or else the agent."""
        remember_settings(self.settings)
        for name, value in self.secret_variables.items():
            remember(value, name)
        settings, code = dict(self.settings), self.targets.as_found_here()
        if not self.is_scripted:
            # The settings classes are plain dictionaries, and null unsets a value of the base file.
            stated = (settings.get("model_settings") or {}).items()
            kept = {key: value for key, value in stated if value is not None and not key.startswith("_")}
            settings["model_settings"] = {**kept, "max_retries": 0}  # retries are ours alone, so they are counted
        if self.own_model:
            settings["model"] = None
        try:
            with code.active():
                built = instantiate(_literally(settings), _convert_="all")
        except Exception as error:
            raise InputError(f"{self.source}: {hide(_remedy(error))}") from None
        if not self.is_scripted and not isinstance(built, Agent):
            raise InputError(f"{self.source}: action_predictor.agent must be a pydantic_ai.Agent.")
        if self.own_model:
            with blaming(f"{self.own_model.name} failed"), self.own_model.imports():
                model = self.own_model.new()
                built.model = model() if callable(model) else model
        if not self.is_scripted:
            _ask_within(self.own_model.shipped if self.own_model else code, built.model)
            if self.own_model or self.targets.names:
                remember_attributes(built.model)
        return built


def _ask_within(code: Code, model: object) -> None:
    """The user's model may import more of their modules as it answers. A plain one keeps its fast path."""
    if code.files and isinstance(model, Model) and type(model).__module__ != "pydantic_ai.models.openai":
        model.request = partial(code.call, model.request)  # type: ignore[method-assign]


def _literally(value: Any) -> Any:
    """The values are already resolved, so a `${` in a key or a chat template must not be read again."""
    if isinstance(value, dict):
        return {key: _literally(_tidied(key, inner)) for key, inner in value.items()}
    if isinstance(value, list):
        return [_literally(inner) for inner in value]
    if isinstance(value, str) and "${" in value:  # Hydra resolves twice, so escaping would not do
        return {"_target_": "builtins.str", "_args_": [value.encode(), "utf-8"]}
    return value


def _tidied(key: object, value: Any) -> Any:
    """A pasted key often ends in a space or a line end, which no HTTP header can carry."""
    return value.strip() if key == "api_key" and isinstance(value, str) else value


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error is not None:
        yield error
        error = error.__cause__


def _remedy(error: Exception) -> str:
    causes = list(_causes(error))
    for cause in causes:
        if extra := _EXTRA.search(str(cause)):
            return f"this model's SDK is missing. Run: pip install '{extra[0]}'"
    for cause in reversed(causes):
        if variable := _VARIABLE.search(str(cause)):
            return f"{variable[1]} is not set. Put {variable[1]}=... in a .env file here, or export it."
    lines = (line for line in str(error).splitlines() if not line.startswith("full_key"))
    return f"the player cannot be built: {' '.join(lines)}"
