"""Forecast the tokens and cost of the items that are owed."""

from collections.abc import Sequence
from statistics import fmean
from typing import NamedTuple

from gptnt_ray.game.record import Usage
from gptnt_ray.models.client import ModelClient
from gptnt_ray.statics.evaluation import Evaluation

_SAMPLE = 20
_SHORTEST_REPLY = 2


class ItemForecast(NamedTuple):
    """What the owed items will use. Each range runs from bare answers to replies of `max_tokens`."""

    input_tokens: int
    output_tokens: tuple[int, int]
    cost_usd: tuple[float, float] | None
    """None if the model has no price."""


def forecast(evaluation: Evaluation, owed: Sequence[int]) -> ItemForecast:
    """Scale up from a few requests, which are spread over the owed items."""
    assert evaluation.player.config.model
    client, capabilities = ModelClient(evaluation.player.config.model), evaluation.prompter.capabilities
    predictor = client.session(tokens_per_image=capabilities.tokens_per_image).predictor
    sizes = [evaluation.request(index).size for index in owed[:: max(1, len(owed) // _SAMPLE)]]
    read = round(len(owed) * fmean(map(predictor.input_tokens, sizes)))
    longest = predictor.most(sizes[0], capabilities.max_tokens).output_tokens or 0
    least, most = len(owed) * _SHORTEST_REPLY, len(owed) * longest
    prices = client.prices
    cost = (prices.cost(Usage(read, least)), prices.most(Usage(read, most))) if prices else None
    return ItemForecast(read, (least, most), cost)
