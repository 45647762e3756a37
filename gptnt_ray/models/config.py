"""How to build and reach one model. Unlike a player's identity, this holds keys and addresses."""

from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from pydantic_ai import Agent
from pydantic_ai.models import Model

from gptnt_ray.config.errors import InputError
from gptnt_ray.config.secrets import remember, remember_attributes
from gptnt_ray.experiments.limits import CallLimits, Prices
from gptnt_ray.models.classes import check_classes, check_stated_classes, with_openrouter_class
from gptnt_ray.models.dialects.diversion import divertible_client
from gptnt_ray.models.dialects.formats import format_of
from gptnt_ray.models.httpx_internals import runs_user_code
from gptnt_ray.models.limiter import Replica
from gptnt_ray.models.sdk_clients import leave_limits_to_us
from gptnt_ray.models.vendor_keys import without_vendors_keys
from gptnt_ray.usercode.objects import UserObject, blaming
from gptnt_ray.usercode.targets import Targets


@dataclass(frozen=True, eq=False)
class ModelConfig:
    """What a ModelClient is made from."""

    source: str
    agent: dict[str, Any] | Agent[Any, Any] | InputError = field(repr=False)
    """Settings for Hydra, or a user's own agent. A missing key is an error only once the model is needed."""
    limits: CallLimits = field(default_factory=CallLimits)
    prices: Prices | None = None
    is_served: bool = False
    own_model: UserObject | None = None
    """In place of the one that the settings name."""
    targets: Targets = field(default_factory=Targets)
    secret_variables: dict[str, str] = field(default_factory=dict, repr=False)

    def at(self, replica: Replica) -> "ModelConfig":
        """Copy a served model's config, with the address and key of one replica."""
        assert isinstance(self.agent, dict)
        provider = {**self.agent["model"]["provider"], "base_url": replica.url, "api_key": replica.key}
        return replace(self, agent={**self.agent, "model": {**self.agent["model"], "provider": provider}})

    def with_one_attempt(self, deadline_s: float) -> "ModelConfig":
        """Copy it for a command that someone is waiting for, which should fail and not retry."""
        return replace(self, limits=CallLimits(deadline_s=deadline_s, retries=0))

    def build_agent(self) -> Agent[Any, Any]:
        """Make the pydantic-ai agent, or raise InputError with what stands in the way."""
        if isinstance(self.agent, InputError):
            raise self.agent
        if not isinstance(self.agent, dict):
            return self.agent
        for name, value in self.secret_variables.items():
            remember(value, name)
        # The settings classes are plain dictionaries, and null unsets a value of the base file.
        stated = (self.agent.get("model_settings") or {}).items()
        kept = {key: value for key, value in stated if value is not None and not key.startswith("_")}
        settings = {**self.agent, "model_settings": {**kept, "max_retries": 0}}  # we retry, so that it is counted
        settings.pop("defer_model_check", None)  # the model is needed here
        if self.own_model:
            settings["model"] = None
        check_stated_classes(settings, self.source)
        agent = self.targets.instantiate(without_vendors_keys(settings), self.source)
        if not isinstance(agent, Agent):
            raise InputError(f"{self.source}: action_predictor.agent must be a pydantic_ai.Agent.")
        if self.own_model:
            with blaming(f"{self.own_model.name} failed"), self.own_model.imports():
                made = self.own_model.new()
                agent.model = made() if callable(made) else made
        agent.model = with_openrouter_class(agent.model)
        check_classes(agent.model, self.source)
        if self.own_model or self.targets.names:
            self._adopt(agent.model)
        leave_limits_to_us(agent, self.limits.deadline_s)
        return agent

    def _adopt(self, model: object) -> None:
        """Remember the keys in a user's model, and let it import their modules while it answers."""
        remember_attributes(model)
        code = self.own_model.shipped if self.own_model else self.targets.as_found_here()
        has_fast_path = format_of(model) is not None and not runs_user_code(divertible_client(model))
        if code.files and isinstance(model, Model) and not has_fast_path:
            model.request = partial(code.call, model.request)  # type: ignore[method-assign]
