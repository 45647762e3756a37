from gptnt_ray.experiments.numbers import Amount
from gptnt_ray.game.seat import Usage
from gptnt_ray.project.closed import Closed


class Prices(Closed):
    """US dollars. Cached input costs what other input does, unless it is given."""

    input_per_million: Amount
    output_per_million: Amount
    cached_input_per_million: Amount | None = None
    cache_write_per_million: Amount | None = None

    def cost(self, usage: Usage) -> float:
        fresh = usage.input_tokens - usage.cached_input_tokens - usage.cache_write_tokens
        bill = (
            (fresh, self.input_per_million),
            (usage.cached_input_tokens, self.cached_input_per_million),
            (usage.cache_write_tokens, self.cache_write_per_million),
            (usage.output_tokens, self.output_per_million),
        )
        return sum(tokens * (self.input_per_million if price is None else price) for tokens, price in bill) / 1e6
