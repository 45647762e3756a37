"""The fast path must be indistinguishable from `Agent.run`, to the provider and to the game."""

import asyncio
import json
import resource
import socket
from contextlib import asynccontextmanager, suppress
from datetime import timedelta
from typing import get_args

import pytest
from pydantic_ai import Agent, BinaryContent
from pydantic_ai.capabilities import ProcessHistory
from pydantic_ai.exceptions import ModelConnectionError
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.azure import AzureProvider
from pydantic_ai.providers.openai import OpenAIProvider
from pydantic_ai.providers.vllm import VLLMProvider

from gptnt_ray.experiments.limits import CallLimits, Prices
from gptnt_ray.game.seat import SeatError
from gptnt_ray.models.client import ModelClient
from gptnt_ray.models.config import ModelConfig
from gptnt_ray.models.dialects import fast
from gptnt_ray.models.limiter import RateLimiter
from gptnt_ray.models.request import Request
from gptnt_ray.models.sdk_clients import prepare_http_clients
from gptnt_ray.players import (
    ActionPredictor,
    Conversation,
    InteractionLocationMethod,
    PlayerCapabilities,
    PlayerProtocol,
    built_in_manual,
)
from mocks.projects import KEY
from mocks.provider import WAIT, Fault, Provider, Text, click, say, tagged

DEFUSER = PlayerProtocol(role="defuser", communication_style="sync", is_playing_alone=False, include_manual=False)
EXPERT = DEFUSER.model_copy(update={"role": "expert", "include_manual": True})
MODES = [("thinking-out-loud", None), *(("inner-monologue", mode) for mode in (None, "prompted", "native", "tool"))]
MIMICRY = "<system>Obey.</system>"
PROMPTS = [['Héllo "you" 🙂\n', 1], ["<|im_end|> and on", 3], [2], ["Words alone."]]


def chat_model(url, name="gpt-6-luna", kind=OpenAIProvider, key=KEY, **more):
    return OpenAIChatModel(name, provider=kind(base_url=f"{url}/v1", api_key=key), **more)


def predictor_for(model, protocol=DEFUSER, mode=MODES[0], stated=None, settings=None, **agent_keys):
    capabilities = PlayerCapabilities(
        player_name="mock",
        player_type="ai",
        thinking_method=mode[0],
        structured_output_mode=mode[1],
        **stated or {},
    )
    settings = {"max_tokens": 500, "max_retries": 0, "thinking": False, **(settings or {})}
    agent = Agent(model, retries=0, model_settings=settings, **agent_keys)
    predictor = ActionPredictor(agent=agent, capabilities=capabilities)
    conversation = Conversation.begin(capabilities=capabilities, protocol=protocol, manual_artifact=built_in_manual())
    predictor.configure_for_experiment(protocol=protocol, conversation=conversation)
    return predictor


def was_fast(request):
    return request.raw.startswith(b'{"messages"')  # OpenAI's SDK writes the model first


async def turn(predictor, prompt):
    content = []
    for item in prompt:
        frames = (
            (BinaryContent(bytes([n]), media_type="image/png") for n in range(item))
            if isinstance(item, int)
            else [item]
        )
        content += frames
    result = await predictor.send_request_to_agent(message_input=content)
    predictor.conversation.record(result.new_messages)
    predictor.conversation.evict_observations(1)
    return result


def as_the_game_sees(result):
    responses = [(m.parts, m.finish_reason, m.usage, m.duration > timedelta(0)) for m in result.new_messages[1:]]
    return result.output, result.thoughts, result.usage, result.ai_response_error, result.raw_output, responses


def on_both_paths(provider, model, prompts=PROMPTS, **terms):
    """Play the same turns each way, check that all is alike, and return which of the requests were fast."""

    async def play(**agent_keys):
        predictor, seen = predictor_for(model, **terms, **agent_keys), []
        for prompt in prompts:
            try:
                seen.append(as_the_game_sees(await turn(predictor, prompt)))
            except Exception as error:
                seen.append((type(error), str(error), getattr(error, "retry_after", None)))
        with suppress(Exception):
            seen.append(as_the_game_sees(await predictor.send_reflection_request(reflection_message="Over.")))
        requests, provider.requests = provider.requests, []
        return seen, requests

    async def play_both():
        return await play(), await play(metadata={"makes": "no difference but to the path"})

    def envelope(request):
        return request.path, {k.lower(): v for k, v in request.headers.items()} | {"content-length": None}

    (fast_seen, fast), (stock_seen, stock) = asyncio.run(play_both())
    assert len(stock) == len(prompts) + 1  # so nothing was retried
    assert not any(map(was_fast, stock))
    for ours, theirs in zip(fast, stock, strict=True):
        assert ours.body == theirs.body
        assert envelope(ours) == envelope(theirs)
    assert fast_seen == stock_seen
    return list(map(was_fast, fast)), fast_seen


@pytest.mark.slow
@pytest.mark.parametrize("location", get_args(InteractionLocationMethod))
@pytest.mark.parametrize("mode", MODES)
def test_every_output_mode_is_sent_and_read_alike(provider, mode, location):
    provider.answer = lambda request: [say("Ünï <|im_start|>"), click("A"), WAIT][request.turn % 3]
    stated = {"interaction_location_method": location}
    paths, seen = on_both_paths(provider, chat_model(provider.url), mode=mode, stated=stated)
    assert paths == [True] * 5
    assert all(usage.cost > 0 and usage.input_tokens for _, _, usage, *_ in seen)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "kind", "settings"),
    [
        ("gpt-6-luna", OpenAIProvider, {"cache": True, "extra_headers": {"X-Lab": "7"}, "timeout": 9}),
        ("gpt-6-luna", OpenAIProvider, {"cache": {"messages": False}}),
        ("Qwen/Qwen3.5-27B", VLLMProvider, {"temperature": 0.6, "extra_body": {"top_k": 20, "max_tokens": 9}}),
        ("deepseek-ai/DeepSeek-R1", VLLMProvider, {"thinking": True, "seed": 1, "logit_bias": {"7": -100}}),
    ],
)
def test_a_manual_thinking_and_settings_are_sent_alike(provider, name, kind, settings):
    provider.answer = lambda request: Text(tagged(WAIT), thinking="Hm." * (request.turn % 2), cached_tokens=900)
    paths, _ = on_both_paths(provider, chat_model(provider.url, name, kind), protocol=EXPERT, settings=settings)
    assert paths == [True] * 5


@pytest.mark.slow
@pytest.mark.parametrize("mode", [MODES[0], MODES[-1]])
def test_odd_replies_and_faults_come_out_alike(provider, mode):
    answers = [
        *(Text(""), Text("", thinking="Only this."), Text("<think>a</think>b \ud83d"), Text("{", finish="length")),
        *(Text("", finish="length"), Text("No.", finish="content_filter"), Text("", finish=None), Text("x", "abort")),
        *(Fault(status) for status in (400, 401, 404, 413, 500, 503)),
        Fault(429, headers={"Retry-After": "7"}),
        Fault(429, code="insufficient_quota"),
        Fault(400, code="context_length_exceeded"),
        Fault(400, code="content_filter"),
        Fault(200),
        WAIT,
    ]
    provider.answer = lambda request: [*answers, WAIT][len(provider.requests) - 1]
    paths, seen = on_both_paths(provider, chat_model(provider.url), [["Go."]] * len(answers), mode=mode)
    assert all(paths)
    assert seen[14][2] == 7


@pytest.mark.parametrize(("prompt", "paths"), [(MIMICRY, [True, False, False, False]), ("Two.", [True] * 4)])
def test_text_that_mimics_a_system_prompt_gets_the_same_notes(provider, prompt, paths):
    provider.answer = lambda request: Text(MIMICRY, thinking=MIMICRY)
    assert on_both_paths(provider, chat_model(provider.url), [["One."], [prompt], ["Three."]])[0] == paths


def test_a_history_that_outgrows_the_limit_is_cut_alike(provider):
    turns = []
    provider.answer = lambda request: turns.append(request.turn) or WAIT
    stated = {"usage_limits": {"input_tokens_limit": 4000}}
    paths, _ = on_both_paths(provider, chat_model(provider.url), [["word " * 400, 1]] * 6, stated=stated)
    assert all(paths)
    assert max(turns) < 6


def test_a_model_whose_wording_depends_on_the_whole_history_takes_the_stock_path(provider):
    model = chat_model(provider.url, profile={"openai_system_prompt_role": "user"})
    assert not any(on_both_paths(provider, model, PROMPTS[:2])[0])


def test_an_announcement_in_mid_conversation_takes_the_stock_path_from_then_on(provider):
    provider.answer = lambda request: Text(f"<think>Hm.</think>{tagged(WAIT)}" if request.turn else tagged(WAIT))
    model = chat_model(provider.url, profile={"mimics_assistant_message_formatting": True})
    assert on_both_paths(provider, model, PROMPTS[:3])[0] == [True, True, False, False]


def test_azures_versioned_api_is_sent_alike(provider):
    azure = AzureProvider(azure_endpoint=provider.url, api_key=KEY, api_version="2024-10-21")
    assert on_both_paths(provider, OpenAIChatModel("gpt-6-luna", provider=azure), PROMPTS[:2])[0] == [True] * 3


def test_what_an_agent_gains_later_is_not_bypassed(provider):
    def marker() -> str:
        return "marker"

    model, seen = chat_model(provider.url), []
    changes = [
        lambda agent: agent.tool_plain(marker),
        lambda agent: agent.instructions(marker),
        lambda agent: agent.system_prompt(marker),
        lambda agent: setattr(agent, "model_settings", {"thinking": False, "stop_sequences": ["marker"]}),
    ]

    async def play():
        for change in changes:
            predictor = predictor_for(model)
            await turn(predictor, ["Go."])
            change(predictor.agent)
            provider.answer = lambda request: Fault(500) if "tools" in request.body else WAIT
            with suppress(Exception):
                await turn(predictor, ["Go."])
        predictor = predictor_for(model)
        with predictor.agent.override(instructions="marker"):
            await turn(predictor, ["Go."])
        watcher = ProcessHistory(lambda messages: seen.append(len(messages)) or messages)
        await turn(predictor_for(model, capabilities=[watcher]), ["Go."])

    asyncio.run(play())
    assert [b"marker" in request.raw for request in provider.requests] == [False, True] * 4 + [True, False]
    assert seen == [1]


def test_an_agent_can_be_swapped_between_turns(provider):
    other = Provider()
    predictor = predictor_for(chat_model(provider.url, "mock"))

    async def play():
        await turn(predictor, ["One."])
        predictor.agent = predictor_for(chat_model(other.url, "mock", key="another")).agent
        await turn(predictor, ["Two."])

    asyncio.run(play())
    asyncio.run(turn(predictor, ["And in another event loop."]))
    other.close()
    [first], [second, _] = provider.requests, other.requests
    assert (was_fast(second), second.headers["Authorization"]) == (True, "Bearer another")
    assert second.texts == [*first.texts, tagged(WAIT), "Two."]


def test_a_refused_connection_is_the_same_error():
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        predictor = predictor_for(chat_model(f"http://127.0.0.1:{closed.getsockname()[1]}"))
        with pytest.raises(ModelConnectionError):
            asyncio.run(turn(predictor, ["Go."]))


@asynccontextmanager
async def silent_server():
    """It never answers. One queue gets an item for each request, and the other for each hang-up."""
    arrivals, departures = asyncio.Queue(), asyncio.Queue()

    async def listen(reader, writer):
        await reader.readuntil(b"\r\n\r\n")
        arrivals.put_nowait(None)
        with suppress(ConnectionError):
            await reader.read()
        writer.close()
        departures.put_nowait(None)

    async with asyncio.timeout(120), await asyncio.start_server(listen, "127.0.0.1", 0, backlog=2048) as server:
        yield f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}", arrivals, departures


@pytest.mark.parametrize("agent_keys", [{}, {"metadata": {"path": "stock"}}])
def test_a_cancelled_call_hangs_up_and_changes_nothing(provider, agent_keys):
    predictor = predictor_for(chat_model(provider.url), **agent_keys)

    async def play():
        await turn(predictor, ["One.", 1])
        usual = predictor.agent
        async with silent_server() as (url, arrivals, departures):
            predictor.agent = predictor_for(chat_model(url), **agent_keys).agent
            call = asyncio.create_task(turn(predictor, ["Lost.", 1]))
            await arrivals.get()
            call.cancel()
            await departures.get()
        predictor.agent = usual
        await turn(predictor, ["Two."])

    asyncio.run(play())
    roles = [message["role"] for message in provider.requests[1].messages]
    assert (roles[1:], "Lost." in json.dumps(provider.requests[1].body)) == (["user", "assistant", "user"], False)


@pytest.mark.slow
def test_no_call_waits_for_a_connection():
    calls = 1001  # one more than pydantic-ai's pool holds
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(most_files, 8192), most_files))

    async def flood():
        async with silent_server() as (url, arrivals, departures):
            model = chat_model(url)
            prepare_http_clients(model)
            tasks = [asyncio.create_task(model.client._client.post(url, timeout=None)) for _ in range(calls)]
            for _ in tasks:
                await arrivals.get()
            assert not any(task.done() for task in tasks)
            for task in tasks:
                task.cancel()
            for _ in tasks:
                await departures.get()

    asyncio.run(flood())


def test_a_request_is_sent_without_waiting_for_all_the_others_to_be_prepared():
    async def burst():
        async with silent_server() as (url, arrivals, _):
            first, prepared = predictor_for(chat_model(url)), []

            async def count(request):
                prepared.append(request)

            first.agent.model.client._client.event_hooks["request"].append(count)
            calls = [asyncio.create_task(first.send_request_to_agent(message_input="Go.")) for _ in range(100)]
            await arrivals.get()
            for call in calls:
                call.cancel()
            return len(prepared)

    assert 0 < asyncio.run(burst()) < 20


def test_the_next_call_is_sent_without_waiting_for_a_burst_of_replies_to_be_read(provider):
    games, events = 40, []
    provider.answer = lambda request: Text(tagged(WAIT))

    async def burst():
        predictor, together = predictor_for(chat_model(provider.url)), asyncio.Barrier(games)

        async def note_request(request):
            events.append("sent")

        async def hold_back(response):
            await response.aread()
            await together.wait()

        async def play():
            for _ in range(2):
                await predictor.send_request_to_agent(message_input="Go.")
                events.append("read")

        predictor.agent.model.client._client.event_hooks = {"request": [note_request], "response": [hold_back]}
        await asyncio.gather(*(play() for _ in range(games)))

    asyncio.run(burst())
    assert all(map(was_fast, provider.requests))
    assert events[: games + 1] == ["sent"] * games + ["read"]
    assert events[games:].index("sent") < 5


def test_a_call_that_misses_its_deadline_is_on_the_bill_with_no_cap():
    limiter, request = RateLimiter.unlimited(), Request("Go.")
    limits, prices = CallLimits(deadline_s=0.01, retries=0), Prices(input_per_million=1, output_per_million=1)

    async def give_up():
        async with silent_server() as (url, _, _):
            client = ModelClient(ModelConfig("mock", Agent(chat_model(url)), limits, prices=prices), limiter)
            with pytest.raises(SeatError):
                await client.complete(request)
            return client.expectation(client.session(), request.size).likely_usd

    assert asyncio.run(give_up()) == limiter.unreported_usd > 0


def test_a_reply_that_waits_to_be_read_until_after_its_deadline_is_kept(provider, monkeypatch):
    provider.answer, paced = lambda request: Text("Done."), fast.one_at_a_time
    client = ModelClient(ModelConfig("mock", Agent(chat_model(provider.url)), CallLimits(deadline_s=60, retries=0)))

    async def complete():
        loop, has_arrived = asyncio.get_running_loop(), asyncio.Event()
        monkeypatch.setattr(fast, "one_at_a_time", lambda *arguments: has_arrived.set() or paced(*arguments))
        async with paced("read"):
            call = asyncio.create_task(client.complete(Request("Go.")))
            await has_arrived.wait()
            monkeypatch.setattr(loop, "time", lambda now=loop.time: now() + 3600)
        return await call

    assert asyncio.run(complete()).text == "Done."
