"""How many calls an endpoint may be sent, and what they cost."""

from pydantic import Field

from gptnt_ray.config.validation import Amount, Count, Positive, StrictModel, Whole
from gptnt_ray.game.record import Usage


class CallLimits(StrictModel):
    """The limits on one player's calls."""

    concurrency: Count | None = None
    """The most calls in flight to one endpoint."""
    requests_per_minute: Positive | None = None
    """The most requests a minute to one endpoint. They are spaced evenly."""
    tokens_per_minute: Positive | None = None
    """The most tokens a minute at one endpoint: input, cached or not, plus output."""
    deadline_s: Positive = 600
    """The longest that a whole call may take, in seconds. It replaces the SDK's own timeout."""
    retries: Whole = 10
    """How often a failed call is made again before its game is paused. The SDK's own retries are off."""


class Limits(CallLimits):
    """The limits of a run. They hold for each endpoint, across the whole cluster."""

    players: dict[str, CallLimits] = Field(default_factory=dict)
    """By player, any of the other keys. Where players share an endpoint, the strictest value applies."""

    def overridden_by(self, own: CallLimits | None) -> CallLimits:
        """Give these limits, with a player's own in their place where it states any."""
        stated = own.model_dump(exclude_unset=True) if own else {}
        return CallLimits(**self.model_dump(exclude={"players"}) | stated)


class Prices(StrictModel):
    """A model's prices in US dollars. Cached input costs what other input does, unless it is given."""

    input_per_million: Amount
    """US dollars for a million input tokens."""
    output_per_million: Amount
    """US dollars for a million output tokens, reasoning included."""
    cached_input_per_million: Amount | None = None
    """The price of input that is read from the cache. By default that of other input."""
    cache_write_per_million: Amount | None = None
    """The price of input that is written to the cache. By default that of other input."""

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
