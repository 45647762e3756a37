"""The private names of libraries that we use. A new version of one that changes any of them fails here.

Those with which the fast path words messages and reads replies are tried in test_dialects.py.
"""

import asyncio

import httpx2
from openai import AsyncAzureOpenAI, AsyncOpenAI
from pydantic_ai import Agent
from pydantic_ai.messages import ModelRequest
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.google import GoogleProvider
from pydantic_ai.providers.openai import OpenAIProvider

from gptnt_ray.models import google_internals, httpx_internals, openai_internals, pydantic_ai_internals
from mocks.projects import KEY


def chat_model(url="http://127.0.0.1:1"):
    return OpenAIChatModel("mock", provider=OpenAIProvider(base_url=f"{url}/v1", api_key=KEY))


def test_pydantic_ai_tells_a_plain_agent_from_any_other(monkeypatch):
    model = chat_model()
    agent = Agent(model, name="mine", retries=0, model_settings={"seed": 1})
    assert pydantic_ai_internals.is_plain(agent)
    assert not pydantic_ai_internals.is_plain(Agent(model, instructions="Be kind."))
    assert not pydantic_ai_internals.is_plain(Agent(model, tools=[lambda: "a tool"]))
    monkeypatch.setattr(Agent, "_instrument_default", True)
    assert not pydantic_ai_internals.is_plain(agent)


def test_pydantic_ai_has_every_field_that_we_pass_over():
    assert {name for name in pydantic_ai_internals._WITHOUT_EFFECT if not hasattr(Agent(), name)} == set()


def test_pydantic_ai_words_messages_and_shows_its_http_client():
    model, messages = chat_model(), [ModelRequest.user_text_prompt("Hello.")]
    copied = pydantic_ai_internals.copy_model(model, type("Subclass", (OpenAIChatModel,), {}))
    worded = asyncio.run(pydantic_ai_internals.chat_messages(copied, messages))
    assert worded == [{"role": "user", "content": "Hello."}]
    first = pydantic_ai_internals.own_http_client(model)
    asyncio.run(first.aclose())
    pydantic_ai_internals.refresh_http_client(model)
    assert not pydantic_ai_internals.own_http_client(model).is_closed


def test_googles_sdk_shows_its_http_client():
    http_client = httpx2.AsyncClient(timeout=60, trust_env=False)
    assert (
        google_internals.genai_http_client(GoogleProvider(api_key=KEY, http_client=http_client).client) is http_client
    )


def test_googles_sdk_tells_whether_it_sends_a_fixed_key_through_httpx(monkeypatch):
    from google.genai import Client, _api_client

    assert google_internals.genai_fixed_key(GoogleProvider(api_key=KEY).client) == KEY
    assert google_internals.genai_fixed_key(Client(vertexai=True, api_key=KEY)) is None
    monkeypatch.setattr(_api_client, "has_aiohttp", True)
    assert google_internals.genai_fixed_key(Client(api_key=KEY)) is None


def test_the_sdks_of_openai_and_anthropic_show_their_http_client_and_what_they_run_for_each_request():
    from anthropic import AsyncAnthropic

    http_client = httpx2.AsyncClient(trust_env=False)
    keys = {"base_url": "http://127.0.0.1:1", "api_key": KEY, "http_client": http_client}
    sdks = [AsyncOpenAI(**keys), AsyncAzureOpenAI(**keys, api_version="2024-10-21"), AsyncAnthropic(**keys)]
    assert [openai_internals.sdk_http_client(sdk) for sdk in sdks] == [http_client] * 3
    assert all(map(openai_internals.has_fixed_key, sdks))
    assert all(any(hasattr(sdk, name) for sdk in sdks) for name in openai_internals._RUN_FOR_EACH_REQUEST)


def test_httpx_keeps_its_connections_where_we_look_for_them():
    client = httpx2.AsyncClient(proxy="http://127.0.0.1:1", trust_env=False)
    assert {"_connections", "_requests", "_max_connections"} <= set(vars(client._transport._pool))
    httpx_internals.lift_default_limit(client)
    kinds = [type(each) for each in (client._transport, *client._mounts.values())]
    assert kinds == [httpx_internals._Pools] * 2
