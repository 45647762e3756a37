"""One copy of a player, which can sit in any number of games at once."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from pydantic_ai import Agent

from gptnt_ray.experiments.prices import Prices
from gptnt_ray.game.protocol import PlayerProtocol
from gptnt_ray.players.call_result import PlayerDeps
from gptnt_ray.players.conversation import Conversation, manual_message
from gptnt_ray.players.model_voice import ModelVoice, Route
from gptnt_ray.players.predictor import ActionPredictor
from gptnt_ray.players.prompts import Prompts
from gptnt_ray.players.recipe import PlayerRecipe
from gptnt_ray.players.script_voice import ScriptVoice
from gptnt_ray.players.seat import PlayerSeat
from gptnt_ray.rules.manual.manual import Manual
from gptnt_ray.rules.rule_set import rule_set

PLAYER_VERSION = 1
"""Part of every game's identity. Raise it with any change to parsing, feedback, history or the scripted player."""


@dataclass(frozen=True)
class PlayerKit:
    """Everything that a player needs for a run, as values."""

    recipe: PlayerRecipe
    prompts: Prompts
    manuals: Mapping[str, Manual]
    """By digest."""
    deadline_s: float
    prices: Prices | None = None
    prices_are_own: bool = False
    """Whether they replace a cost that the provider or pydantic-ai gives, or only fill in for a missing one."""
    needs_tokens_for: str | None = None
    environment: Mapping[str, str] = field(default_factory=dict, repr=False)


class PlayerHost:
    def __init__(self, kit: PlayerKit) -> None:
        self.kit = kit
        self._built = kit.recipe.build()
        self._secrets = list(kit.recipe.secrets)
        self._agents: dict[tuple[str, str], Agent[Any, Any]] = {}
        for manual in kit.manuals.values():  # now, so that printing delays no request in flight
            manual_message(manual, kit.recipe.capabilities)

    def agent_at(self, url: str, key: str) -> Agent[Any, Any]:
        if (url, key) not in self._agents:
            self._agents[url, key] = self.kit.recipe.at(url, key).build()
            self._secrets.append(key)
        return self._agents[url, key]

    def seat(
        self, protocol: PlayerProtocol, rule_seed: int, manual_digest: str | None, route: Route | None = None
    ) -> PlayerSeat:
        kit, capabilities = self.kit, self.kit.recipe.capabilities
        deps = PlayerDeps(capabilities, protocol)
        if kit.recipe.is_scripted:
            return PlayerSeat(deps, ScriptVoice(self._built.script(protocol, rule_set(rule_seed)), deps))
        manual = kit.manuals[manual_digest] if manual_digest else None
        predictor = ActionPredictor(agent=self._built, capabilities=capabilities, prompts=kit.prompts)
        conversation = Conversation.begin(capabilities=capabilities, protocol=protocol, manual_artifact=manual)
        predictor.configure_for_experiment(protocol=protocol, conversation=conversation)
        return PlayerSeat(deps, ModelVoice(predictor, kit.deadline_s, self._secrets, route))
