"""Small requests to a player's model, outside any game."""

import asyncio
from collections.abc import Sequence

from pydantic_ai import Agent
from pydantic_ai.direct import model_request
from pydantic_ai.messages import ModelRequest, ModelResponse, UserContent, UserPromptPart
from pydantic_ai.settings import ModelSettings, merge_model_settings

from gptnt_ray.players.faults import seat_error
from gptnt_ray.players.recipe import PlayerRecipe

QUESTION = "Reply with the single word OK."
_DEADLINE_S = 120
_REPLY_TOKENS = 256  # enough for a model that always reasons first


def probe(recipe: PlayerRecipe, prompts: Sequence[Sequence[UserContent]]) -> list[ModelResponse]:
    """One request for each prompt, with the player's own settings. Raises SeatError."""
    agent: Agent = recipe.build()
    assert agent.model is not None
    assert not callable(agent.model_settings)
    model, settings = agent.model, merge_model_settings(agent.model_settings, ModelSettings(max_tokens=_REPLY_TOKENS))

    async def ask_each() -> list[ModelResponse]:
        async with asyncio.timeout(_DEADLINE_S):
            requests = (ModelRequest([UserPromptPart(prompt)]) for prompt in prompts)
            return [await model_request(model, [request], model_settings=settings) for request in requests]

    try:
        return asyncio.run(ask_each())
    except Exception as error:
        raise seat_error(error) from None
