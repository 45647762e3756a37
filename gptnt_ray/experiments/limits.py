from pydantic import Field

from gptnt_ray.experiments.numbers import Count, Positive, Whole
from gptnt_ray.project.closed import Closed


class CallLimits(Closed):
    concurrency: Count | None = None
    requests_per_minute: Positive | None = None
    tokens_per_minute: Positive | None = None
    deadline_s: Positive = 600
    retries: Whole = 10


class Limits(CallLimits):
    """They hold for each endpoint, across the whole cluster."""

    players: dict[str, CallLimits] = Field(default_factory=dict)

    def overridden_by(self, own: CallLimits | None) -> CallLimits:
        stated = own.model_dump(exclude_unset=True) if own else {}
        return CallLimits(**self.model_dump(exclude={"players"}) | stated)
