"""Take the SDKs' own retries, timeouts and pools out of the way, so that only the stated limits hold."""

import math
import os
from typing import Any

import anyio.to_thread
import httpx2
from pydantic_ai import Agent
from pydantic_ai.models import Model

from gptnt_ray.models.classes import called_models
from gptnt_ray.models.google_internals import genai_http_client
from gptnt_ray.models.httpx_internals import lift_default_limit, proxy_for
from gptnt_ray.models.openai_internals import sdk_http_client
from gptnt_ray.models.pydantic_ai_internals import own_http_client, refresh_http_client
from gptnt_ray.models.wire_time import time_requests

_DEFAULT_TIMEOUTS = (httpx2.Timeout(5), httpx2.Timeout(600, connect=5))  # httpx's, and the SDKs'
_BOTO_READ_TIMEOUTS_S = (60, 300)  # botocore's default, and pydantic-ai's
_GOOGLE_SERVER_TIMEOUT_S = 1200  # what pydantic-ai asks for
_LONGEST_UNSTREAMED_CLAUDE_REPLY = 21_333


def leave_limits_to_us(agent: Agent[Any, Any], deadline_s: float) -> None:
    """Replace the SDK's default timeout with the deadline, and switch off retries that no setting reaches."""
    models = list(called_models(agent.model))
    for model in filter(_uses_boto, models):
        _configure_boto(_sdk(model), deadline_s)
    if not models or callable(agent.model_settings):
        return
    settings: Any = dict(agent.model_settings or {})
    if all("max_retries" in model.unsupported_settings for model in models):
        settings.pop("max_retries", None)  # or each call would warn of a setting that is not the user's
    if all(_needs_timeout(model, {**(model.settings or {}), **settings}) for model in models):
        settings["timeout"] = deadline_s
        if deadline_s > _GOOGLE_SERVER_TIMEOUT_S and any(genai_http_client(_sdk(model)) for model in models):
            stated = settings.get("extra_headers") or {}
            settings["extra_headers"] = {"X-Server-Timeout": str(math.ceil(deadline_s)), **stated}
    agent.model_settings = settings


def prepare_http_clients(model: object) -> None:
    """Let no request wait for a connection or a thread, and time it. It is called before each one."""
    for each in called_models(model):
        refresh_http_client(each)  # as `Agent.run` would, but too late for us
        if isinstance(client := http_client_of(each), httpx2.AsyncClient):
            lift_default_limit(client)
            time_requests(client)
        elif _uses_boto(each):  # each call takes one of the event loop's 40 threads
            anyio.to_thread.current_default_thread_limiter().total_tokens = math.inf


def proxy_note(model: object) -> str | None:
    """Say which proxy a model's calls go through, and how to go past it. None if they take none."""
    for each in called_models(model):
        client, url = http_client_of(each), each.base_url
        if url and isinstance(client, httpx2.AsyncClient) and (proxy := proxy_for(client, url)):
            address = httpx2.URL(url)
            usual = (f"{address.scheme}_proxy", f"{address.scheme.upper()}_PROXY", "all_proxy", "ALL_PROXY")
            variable = next((name for name in usual if proxy.rpartition(":")[0] in os.getenv(name, "").lower()), None)
            if variable is None:
                return f"The call went through the proxy {proxy}."
            advice = f"To call {address.host} directly, add it to no_proxy."
            return f"The call went through the proxy {proxy}, which {variable} names. {advice}"
    return None


def http_client_of(model: Model) -> object:
    """Give the HTTP client through which a model calls its provider, or None if we know of none."""
    return own_http_client(model) or sdk_http_client(_sdk(model)) or genai_http_client(_sdk(model))


def _sdk(model: Model) -> Any:
    return getattr(model.provider, "client", None)


def _needs_timeout(model: Model, settings: dict[str, Any]) -> bool:
    """Say whether a model takes a timeout, and its user has stated none."""
    if "timeout" in settings or "timeout" in model.unsupported_settings:
        return False
    # Anthropic's SDK has a longer reply streamed, which keeps its connection alive, but only if it is given no timeout.
    if model.system == "anthropic" and settings.get("max_tokens", 0) > _LONGEST_UNSTREAMED_CLAUDE_REPLY:
        return False
    if own_http_client(model):
        return True
    timeout = getattr(_sdk(model), "timeout", None) or getattr(http_client_of(model), "timeout", None)
    return isinstance(timeout, httpx2.Timeout) and (timeout.read is None or timeout in _DEFAULT_TIMEOUTS)


def _uses_boto(model: Model) -> bool:
    return type(_sdk(model)).__module__ == "botocore.client"


def _configure_boto(client: Any, deadline_s: float) -> None:
    """Use botocore's events, since a client's config cannot change once it is made."""
    events = client.meta.events
    events.register_first("needs-retry.bedrock-runtime", lambda **_: False, unique_id="gptnt-ray-retries")
    if client.meta.config.read_timeout in _BOTO_READ_TIMEOUTS_S:
        event, name = "before-call.bedrock-runtime", "gptnt-ray-timeout"
        events.unregister(event, unique_id=name)  # a user's client may be given another deadline
        events.register(event, lambda context, **_: context.update(read_timeout=deadline_s), unique_id=name)
