"""What reaches a provider, through its real client: the shipped profiles, OpenRouter, timeouts and users' clients."""

import asyncio
import json
from itertools import permutations

import httpx2
import pytest
from pydantic_ai import Agent
from pydantic_ai.models.anthropic import AnthropicModel
from pydantic_ai.models.fallback import FallbackModel
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider

from gptnt_ray import InputError, Player, play
from gptnt_ray.experiments.limits import CallLimits
from gptnt_ray.game.seat import SeatError
from gptnt_ray.models.client import ModelClient
from gptnt_ray.models.config import ModelConfig
from gptnt_ray.models.request import Request
from gptnt_ray.players.profile import find_profile, read_profile
from gptnt_ray.runner.packing import draft
from mocks.projects import CLIENTS, KEY, cli, client, plan_of, play_here, write, write_manifest, write_player
from mocks.provider import Fault, Text, cuts_wires_234
from tests.models.test_fast_path import silent_server, was_fast

GPTNTS_CLIENT = "gptnt_ray.models.httpx_internals.http_client"
OPENROUTER = "pydantic_ai.providers.openrouter.OpenRouterProvider"


def model_client(model, deadline_s=600, **settings):
    agent = {"_target_": "pydantic_ai.Agent", "model": model, "model_settings": {"max_tokens": 9, **settings}}
    return ModelClient(ModelConfig("mock", agent, CallLimits(deadline_s=deadline_s, retries=0)))


def call(model, **keys):
    return asyncio.run(model_client(model, **keys).complete(Request("Go.")))


def with_http_client(model, target="httpx2.AsyncClient", **keys):
    return model | {"provider": model["provider"] | {"http_client": {"_target_": target, **keys}}}


def play_shipped(provider, player, wire_format):
    write("configs/player/provider/local.yaml", {"provider": client(wire_format, provider)["provider"]})
    [record] = play_here(players=[{"player": player, "provider": "local"}])
    assert record.outcome == "solved"
    return record


@pytest.mark.slow
@pytest.mark.parametrize("player", ["claude-sonnet-5-5", "claude-haiku-5-5"])
def test_claude_5_5_thinks_in_its_own_channel(provider, player):
    moves = cuts_wires_234()
    provider.answer = lambda request: Text(json.dumps(moves(request)), thinking="Four wires.")
    record = play_shipped(provider, player, "anthropic")
    assert {step.thoughts for step in record.steps} == {"Four wires."}
    for request in provider.requests:
        assert "<thought>" not in request.text
        assert request.body["thinking"].items() >= {"type": "adaptive", "display": "summarized"}.items()
        assert (request.body["output_config"], request.body["max_tokens"]) == ({"effort": "medium"}, 16000)
        assert "temperature" not in request.body


def test_gemini_is_sent_no_temperature_and_records_none(provider):
    provider.answer = cuts_wires_234()
    play_shipped(provider, "gemini-3-8-flash", "google")
    assert ["temperature" in request.body["generationConfig"] for request in provider.requests] == [False] * 5
    assert read_profile(find_profile("gemini-3-8-flash")).capabilities.model_settings["temperature"] is None


@pytest.fixture
def openrouter(provider, monkeypatch):
    """The mock, with the fields that OpenRouter adds to a reply."""
    reply_to = provider.reply_to

    def as_openrouter(request):
        status, headers, body = reply_to(request)
        return status, headers, body | {"provider": "Anthropic", "usage": body["usage"] | {"cost": 0.125}}

    monkeypatch.setattr(provider, "reply_to", as_openrouter)
    monkeypatch.setenv("OPENROUTER_API_KEY", KEY)
    provider.answer = cuts_wires_234()
    return provider


def test_claude_at_openrouter_has_the_manual_cached_and_its_cost_read(openrouter):
    write_player(openrouter, model={"model_name": "anthropic/claude-sonnet-4.6"})  # the provider keeps its base_url
    [record] = play_here(players=[{"player": "mock", "provider": "openrouter"}])
    assert (record.outcome, {step.cost_usd for step in record.steps}) == ("solved", {0.125})
    expert = next(request for request in openrouter.requests if request.is_expert)
    parts = [part for message in expert.messages[1:] for part in message["content"] if isinstance(part, dict)]
    last_page = max(n for n, part in enumerate(parts) if part["type"] == "image_url")
    assert [n for n, part in enumerate(parts) if "cache_control" in part] == [last_page]


@pytest.mark.slow
def test_a_shipped_profile_plays_at_openrouter(openrouter):
    endpoint = {"_target_": OPENROUTER, "base_url": f"{openrouter.url}/v1", "api_key": KEY}
    write("configs/player/provider/local.yaml", {"provider": endpoint})
    [record] = play_here(players=[{"player": "qwen3-5-27b", "provider": "local"}])
    assert (record.outcome, {step.cost_usd for step in record.steps}) == ("solved", {0.125})


@pytest.mark.parametrize(("model", "endpoint"), list(permutations(["chat", "anthropic", "google"], 2)))
def test_a_class_that_does_not_fit_its_provider_is_refused_with_the_one_that_does(provider, model, endpoint):
    fitting = client(endpoint, provider)
    with pytest.raises(InputError, match=f"cannot be used with .* _target_: {fitting['_target_']} "):
        model_client(client(model, provider) | {"provider": fitting["provider"]})


@pytest.mark.parametrize(
    ("player", "name"),
    [("claude-sonnet-5-5", "vllm"), ("claude-sonnet-5-5", "azure"), ("gemini-3-8-flash", "openrouter")],
)
def test_doctor_and_run_refuse_such_a_class_before_any_request(provider, monkeypatch, player, name):
    for variable in ("VLLM_BASE_URL", "AZURE_OPENAI_ENDPOINT"):
        monkeypatch.setenv(variable, f"{provider.url}/v1")
    for variable in ("OPENROUTER_API_KEY", "AZURE_OPENAI_API_KEY"):
        monkeypatch.setenv(variable, KEY)
    manifest = write_manifest(players=[{"player": player, "provider": name}])
    doctor, run = cli("doctor", manifest, "--config-only", "--json"), cli("run", manifest)
    assert (doctor.exit_code, run.exit_code, provider.requests) == (1, 2, [])
    assert "OpenAIChatModel" in json.loads(doctor.stdout)["players"][0]["note"]
    assert "OpenAIChatModel" in run.stderr


def test_such_a_class_is_found_by_a_providers_name_and_inside_a_model_from_python(provider):
    with pytest.raises(InputError, match="AnthropicModel cannot be used with VLLMProvider"):
        model_client(client("anthropic", provider) | {"provider": "vllm"})
    endpoint = OpenAIProvider(base_url=provider.url, api_key=KEY)
    model = FallbackModel(OpenAIChatModel("mock", provider=endpoint), AnthropicModel("mock", provider=endpoint))
    with pytest.raises(InputError, match="AnthropicModel cannot be used with OpenAIProvider"):
        play("Wires-234", Player.create(model))


def test_a_name_that_openrouter_cannot_know_is_refused(openrouter):
    with pytest.raises(InputError, match="'openai/gpt-6-luna', not 'gpt-6-luna'"):
        read_profile(find_profile("gpt-6-luna", "openrouter")).model.build_agent()


def test_a_users_own_class_may_take_any_provider(provider):
    write("adapter.py", "from pydantic_ai.models.anthropic import AnthropicModel\nclass Adapter(AnthropicModel): ...\n")
    write_player(provider, model={"_target_": "adapter.Adapter"})
    assert type(plan_of().roster["mock"].model.build_agent().model).__name__ == "Adapter"


@pytest.fixture
def timeouts(monkeypatch):
    """Those of each request, as the transport gets them."""
    seen, handle = [], httpx2.AsyncHTTPTransport.handle_async_request

    async def noting(self, request):
        seen.append(request.extensions["timeout"])
        return await handle(self, request)

    monkeypatch.setattr(httpx2.AsyncHTTPTransport, "handle_async_request", noting)
    return seen


@pytest.mark.filterwarnings("ignore:The `http_client` passed to the Google provider")
@pytest.mark.parametrize("target", [None, GPTNTS_CLIENT, "httpx2.AsyncClient"])
@pytest.mark.parametrize("wire_format", CLIENTS)
def test_the_deadline_is_the_only_limit_on_a_reply(provider, timeouts, wire_format, target):
    model = client(wire_format, provider)
    call(with_http_client(model, target) if target else model, deadline_s=3000)
    assert [each["read"] for each in timeouts] == [3000]
    assert timeouts[0]["connect"] == 5 or target == "httpx2.AsyncClient"
    assert provider.requests[0].headers["X-Server-Timeout"] == ("3000" if wire_format == "google" else None)


@pytest.mark.parametrize("wire_format", CLIENTS)
def test_a_timeout_that_the_user_states_is_kept(provider, timeouts, wire_format):
    model = client(wire_format, provider)
    call(model, timeout=71)
    call(model | {"settings": {"timeout": 72}})
    call(with_http_client(model, GPTNTS_CLIENT, timeout=73))
    call(with_http_client(model, timeout=74))
    assert [each["read"] for each in timeouts] == [71, 72, 73, 74]


def test_a_reply_that_anthropic_wants_streamed_is_still_streamed(provider, timeouts):
    model = client("anthropic", provider)
    call(model, deadline_s=3000, max_tokens=21_333)
    provider.answer = lambda request: Fault(401)  # the mock cannot stream
    with pytest.raises(SeatError, match="the key was refused"):
        call(model, deadline_s=3000, max_tokens=21_334)
    assert ([request.body["stream"] for request in provider.requests], timeouts[0]["read"]) == ([False, True], 3000)


@pytest.mark.parametrize(("limit", "calls", "connected"), [(2, 3, 2), (None, 101, 101)])
def test_a_users_client_keeps_a_connection_limit_only_if_it_states_one(limit, calls, connected):
    limits = {"limits": {"_target_": "httpx2.Limits", "max_connections": limit}} if limit else {}

    async def flood():
        async with silent_server() as (url, arrivals, _):
            endpoint = {"_target_": "pydantic_ai.providers.openai.OpenAIProvider", "base_url": url, "api_key": KEY}
            chat = {"_target_": "pydantic_ai.models.openai.OpenAIChatModel", "model_name": "mock", "provider": endpoint}
            model = model_client(with_http_client(chat, **limits))
            tasks = [asyncio.create_task(model.complete(Request("Go."))) for _ in range(calls)]
            for _ in range(connected):
                await arrivals.get()
            if limit:  # one more call may not wait for a connection
                with pytest.raises(httpx2.PoolTimeout):
                    await model.model.client._client.post(url, timeout=httpx2.Timeout(1, pool=0))
            assert not any(task.done() for task in tasks)
            for task in tasks:
                task.cancel()

    asyncio.run(flood())


@pytest.mark.parametrize("reader", ["request hook", "response hook", "auth", "transport"])
def test_a_users_code_can_read_the_body_on_the_fast_path(provider, reader):
    bodies = []

    def read(request):
        bodies.append(request.content)
        return request

    async def hook(message):
        read(getattr(message, "request", message))

    class Reading(httpx2.AsyncHTTPTransport):
        async def handle_async_request(self, request):
            return await super().handle_async_request(read(request))

    keys = {
        "request hook": {"event_hooks": {"request": [hook]}},
        "response hook": {"event_hooks": {"response": [hook]}},
        "auth": {"auth": read},
        "transport": {"transport": Reading()},
    }
    endpoint = OpenAIProvider(
        base_url=f"{provider.url}/v1", api_key=KEY, http_client=httpx2.AsyncClient(**keys[reader])
    )
    model = ModelClient(ModelConfig("mock", Agent(OpenAIChatModel("mock", provider=endpoint)), CallLimits(retries=0)))
    asyncio.run(model.complete(Request("Go.")))
    assert [(request.raw, was_fast(request)) for request in provider.requests] == [(*bodies, True)]


def test_the_fast_path_reaches_an_address_with_no_path(provider):
    model = client("chat", provider)
    call(model | {"provider": model["provider"] | {"base_url": provider.url}})
    assert [(request.path, was_fast(request)) for request in provider.requests] == [("/chat/completions", True)]


def test_the_body_stays_in_pieces_for_a_client_with_no_code_of_the_users(provider, monkeypatch):
    streams, handle = [], httpx2.AsyncHTTPTransport.handle_async_request

    async def noting(self, request):
        streams.append(request.stream)
        return await handle(self, request)

    monkeypatch.setattr(httpx2.AsyncHTTPTransport, "handle_async_request", noting)
    call(client("chat", provider))
    assert [isinstance(stream, httpx2.ByteStream) for stream in streams] == [False]


def test_a_stock_model_from_a_users_file_is_sent_no_sample_conversation(provider):
    source = f"""\
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider
from gptnt_ray import Player

def model():
    return OpenAIChatModel("mock", provider=OpenAIProvider(base_url="{provider.url}/v1", api_key="none"))

player = Player.create(model, name="mine")
"""
    write("mine.py", source)
    provider.answer = cuts_wires_234()
    write("it.zip", "").write_bytes(draft("mine:player").package.zipped())
    [record] = play_here(players=["it.zip"])
    assert [was_fast(request) for request in provider.requests] == [True] * len(record.steps)
