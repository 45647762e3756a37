"""One copy of a player, which can sit in any number of games at once."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any

from pydantic_ai import Agent

from gptnt_ray.experiments.directives import Directives
from gptnt_ray.experiments.limits import Prices
from gptnt_ray.game.seat import PlayerProtocol, Usage
from gptnt_ray.models.config import PlayerRecipe
from gptnt_ray.players.call_result import PlayerDeps
from gptnt_ray.players.config import Manner
from gptnt_ray.players.conversation import Conversation, estimated_tokens, manual_message
from gptnt_ray.players.policy import Charge, ModelPolicy, Route, Script, ScriptPolicy
from gptnt_ray.players.predictor import ActionPredictor
from gptnt_ray.players.prompts.instructions import Prompts
from gptnt_ray.players.seat import PlayerSeat, Policy
from gptnt_ray.players.seat_parts import OwnSeat
from gptnt_ray.rules.manual.manual import Manual
from gptnt_ray.rules.rule_set import RuleSet, rule_set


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
    manner: Manner = field(default_factory=Manner)
    variants: Mapping[str, "PlayerKit"] = field(default_factory=dict)
    """The same player as instructions, parts and conditions make it for some seats."""

    def variant(self, key: str | None) -> "PlayerKit":
        return self if key is None else self.variants[key]

    def priced(self, usage: Usage) -> Usage:
        is_settled = not usage.input_tokens or (usage.cost_usd is not None and not self.prices_are_own)
        return usage if is_settled or self.prices is None else replace(usage, cost_usd=self.prices.cost(usage))

    def opening_tokens(self, protocol: PlayerProtocol, manual_digest: str | None) -> int:
        """About how long the instructions and the manual are."""
        capabilities, pages = self.recipe.capabilities, self.manuals[manual_digest].texts if manual_digest else []
        instructions = self.prompts.instructions(PlayerDeps(capabilities, protocol))
        return estimated_tokens([instructions, *pages], len(pages), capabilities)


class PlayerHost:
    def __init__(self, kit: PlayerKit) -> None:
        self.kit = kit
        self.opening_tokens = cache(kit.opening_tokens)
        self._built = kit.recipe.build()
        self._agents: dict[tuple[str, str], Agent[Any, Any]] = {}
        for manual in kit.manuals.values():  # now, so that printing delays no request in flight
            manual_message(manual, kit.recipe.capabilities)
        self._variants = {key: PlayerHost(each) for key, each in kit.variants.items()}

    def variant(self, key: str | None) -> "PlayerHost":
        return self if key is None else self._variants[key]

    def agent_at(self, url: str, key: str) -> Agent[Any, Any]:
        if (url, key) not in self._agents:
            self._agents[url, key] = self.kit.recipe.at(url, key).build()
        return self._agents[url, key]

    def seat(
        self,
        protocol: PlayerProtocol,
        rules: RuleSet | int,
        manual_digest: str | None,
        route: Route | None = None,
        charge: Charge | None = None,
    ) -> PlayerSeat:
        """`rules` may be given by their rule seed. Raises SeatError if one of the user's own parts cannot be made."""
        kit, deps = self.kit, PlayerDeps(self.kit.recipe.capabilities, protocol)
        voice: Policy
        if kit.recipe.is_scripted:
            voice = ScriptPolicy(self._script(protocol, rule_set(rules) if isinstance(rules, int) else rules), deps)
        else:
            voice = ModelPolicy(self._predictor(deps, manual_digest), kit.deadline_s, route, charge)
        if kit.manner.fitted.pieces or kit.manner.reads_words:
            return OwnSeat(deps, voice, kit.manner, kit.deadline_s, charge)
        return PlayerSeat(deps, voice)

    def _script(self, protocol: PlayerProtocol, rules: RuleSet) -> Script:
        directives = self.kit.manner.directives
        script: Script = self._built.script(protocol, rules, *[directives] * (directives != Directives()))
        return script

    def _predictor(self, deps: PlayerDeps, manual_digest: str | None) -> ActionPredictor:
        manual = self.kit.manuals[manual_digest] if manual_digest else None
        predictor = ActionPredictor(agent=self._built, capabilities=deps.capabilities, prompts=self.kit.prompts)
        conversation = Conversation.begin(
            capabilities=deps.capabilities, protocol=deps.protocol, manual_artifact=manual
        )
        predictor.configure_for_experiment(protocol=deps.protocol, conversation=conversation)
        return predictor
