"""Find what a model's client would put on the wire, with nothing sent. A client drops settings that a model lacks."""

import json
import warnings
from contextlib import suppress
from typing import Any, NoReturn

import httpx2

from gptnt_ray.config.errors import InputError
from gptnt_ray.config.secrets import is_feature_header
from gptnt_ray.models.classes import is_stock
from gptnt_ray.models.config import ModelConfig
from gptnt_ray.models.dialects.agent import send_through_agent
from gptnt_ray.models.google_internals import genai_http_client
from gptnt_ray.models.openai_internals import sdk_http_client
from gptnt_ray.models.request import OutputFormat, Request
from gptnt_ray.system.blocking import run_to_end


class _NotSentError(Exception):
    """Stops a request before it leaves."""


def sample_body(config: ModelConfig, output: OutputFormat | None) -> Any:
    """Give the body and the feature headers of a sample request, or None if they cannot be had without a call."""
    if config.own_model or config.targets.names or not isinstance(config.agent, dict):
        return None
    try:
        agent = config.build_agent()
    except InputError:  # such as a missing key, which a run reports
        return None
    if (client := _http_client(agent.model)) is None:
        return None
    seen = []

    async def stop(request: httpx2.Request) -> NoReturn:
        features = {name: value for name, value in request.headers.items() if is_feature_header(name)}
        seen.append([json.loads(await request.aread()), features])
        raise _NotSentError

    client.event_hooks["request"].insert(0, stop)
    with suppress(Exception), warnings.catch_warnings(action="ignore"):  # each SDK wraps the error in its own
        run_to_end(send_through_agent(agent, Request("Hello.", "Answer.", output=output), []))
    client.event_hooks["request"].remove(stop)
    return seen[0] if seen else None


def _http_client(model: Any) -> httpx2.AsyncClient | None:
    """Give the HTTP client of a model that uses a plain key. Others may first call elsewhere, for credentials."""
    sdk = getattr(getattr(model, "provider", None), "client", None) if is_stock(type(model)) else None
    if type(sdk).__name__ in ("AsyncOpenAI", "AsyncAnthropic") and getattr(sdk, "api_key", None):
        client = sdk_http_client(sdk)
    else:
        client = None if getattr(sdk, "vertexai", True) else genai_http_client(sdk)
    return client if isinstance(client, httpx2.AsyncClient) else None
