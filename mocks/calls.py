"""Stands in for the actors that make single calls."""

from contextlib import asynccontextmanager, contextmanager

from gptnt_ray.cluster.limits.endpoint import endpoints_of
from gptnt_ray.models.client import ModelClient
from gptnt_ray.models.facts import EndpointFacts
from gptnt_ray.models.limiter import RateLimiter


class ModelHere:
    """Calls the batch's model from this process, with its real client and the cap."""

    def __init__(self, batch, budget):
        (spec,) = batch.players.values()
        (config,) = spec.configs.values()
        self.endpoint, self._budget, self._before = endpoints_of(batch.players, 1)[spec.name], budget, budget.spent
        self._limiter = RateLimiter.unlimited(usd=budget.left)
        self._client = ModelClient(config.model, self._limiter, spec.needs_tokens_for, EndpointFacts(spec.served))

    @property
    def served(self):
        return self._client.facts.served

    @asynccontextmanager
    async def started(self):
        yield

    async def complete(self, request):
        try:
            return await self._client.complete(request)
        finally:
            self._budget.spent = self._before + self._limiter.unreported_usd

    def check(self):
        pass

    def stop(self):
        pass


@contextmanager
def connected_here(batch, budget, note, address):
    yield ModelHere(batch, budget)
