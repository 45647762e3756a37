"""How many calls an endpoint may be sent, and what they cost."""

from pydantic import Field

from gptnt_ray.config.validation import Amount, Count, Positive, StrictModel, Whole
from gptnt_ray.game.record import Usage


class CallLimits(StrictModel):
    """The limits on one player's calls."""

    concurrency: Count | None = None
    requests_per_minute: Positive | None = None
    tokens_per_minute: Positive | None = None
    deadline_s: Positive = 600
    retries: Whole = 10


class Limits(CallLimits):
    """The limits of a run. They hold for each endpoint, across the whole cluster."""

    players: dict[str, CallLimits] = Field(default_factory=dict)

    def overridden_by(self, own: CallLimits | None) -> CallLimits:
        """Give these limits, with a player's own in their place where it states any."""
        stated = own.model_dump(exclude_unset=True) if own else {}
        return CallLimits(**self.model_dump(exclude={"players"}) | stated)


class Prices(StrictModel):
    """A model's prices in US dollars. Cached input costs what other input does, unless it is given."""

    input_per_million: Amount
    output_per_million: Amount
    cached_input_per_million: Amount | None = None
    cache_write_per_million: Amount | None = None

    def cost(self, usage: Usage) -> float:
        """Price a call."""
        cached, written = usage.cached_input_tokens or 0, usage.cache_write_tokens or 0
        bill = (
            ((usage.input_tokens or 0) - cached - written, self.input_per_million),
            (cached, self.cached_input_per_million),
            (written, self.cache_write_per_million),
            (usage.output_tokens or 0, self.output_per_million),
        )
        return sum(tokens * (self.input_per_million if price is None else price) for tokens, price in bill) / 1e6

    def most(self, usage: Usage) -> float:
        """Price a call as if the cache did it no good."""
        dearest = max(self.input_per_million, self.cache_write_per_million or 0)
        return ((usage.input_tokens or 0) * dearest + (usage.output_tokens or 0) * self.output_per_million) / 1e6
