"""Find what a model's client would put on the wire, with nothing sent. A client drops settings that a model lacks."""

import json
import warnings
from contextlib import suppress
from typing import Any

from pydantic_ai import Agent

from gptnt_ray.config.secrets import is_feature_header
from gptnt_ray.models.classes import is_stock
from gptnt_ray.models.config import ModelConfig
from gptnt_ray.models.dialects.agent import unsent_request
from gptnt_ray.models.dialects.diversion import divertible_client
from gptnt_ray.models.pydantic_ai_internals import refresh_http_client
from gptnt_ray.models.request import OutputFormat, Request
from gptnt_ray.system.blocking import run_to_end


def sample_body(config: ModelConfig, output: OutputFormat | None) -> Any:
    """Give the body and the feature headers of a sample request, or None if they cannot be had without a call."""
    if config.own_model or config.targets.names or not isinstance(config.agent, dict):
        return None
    with suppress(Exception), warnings.catch_warnings(action="ignore"):  # such as a missing key, which a run reports
        return run_to_end(_sample(config.build_agent(), Request("Hello.", "Answer.", output=output)))
    return None


async def _sample(agent: Agent[Any, Any], request: Request) -> Any:
    model: Any = agent.model
    refresh_http_client(model)
    if not is_stock(type(model)) or (client := divertible_client(model)) is None:
        return None
    unsent = (await unsent_request(agent, request, client)).request
    features = {name: value for name, value in unsent.headers.items() if is_feature_header(name)}
    return [json.loads(unsent.content), features]
