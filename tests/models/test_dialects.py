"""In each wire format, the fast path must send what the stock client sends, and read a reply as it does."""

import asyncio
import copy
import json
import random
import select
import socket
import warnings
from dataclasses import replace
from itertools import count
from threading import Event
from types import SimpleNamespace

import pytest
from pydantic_ai import Agent, _framing
from pydantic_ai.messages import (
    CachePoint,
    ImageUrl,
    ModelRequest,
    ModelResponse,
    TextPart,
    ThinkingPart,
    UserPromptPart,
)
from pydantic_ai.models import override_allow_model_requests
from pydantic_ai.models.fallback import FallbackModel

from gptnt_ray.experiments.limits import CallLimits
from gptnt_ray.game.observation import Observation
from gptnt_ray.game.seat import SeatError, Turn
from gptnt_ray.models.client import ModelClient
from gptnt_ray.models.config import ModelConfig
from gptnt_ray.models.request import Block, OutputFormat, Request
from gptnt_ray.models.sample_body import sample_body
from gptnt_ray.models.sdk_clients import http_client_of
from gptnt_ray.players.conversation import Conversation
from gptnt_ray.players.prompts.requests import build_reflection_request, build_request
from mocks.projects import CLIENTS, KEY, cli, client, plan_of, write, write_manifest, write_player
from mocks.provider import WAIT, Fault, Raw, Text, cuts_wires_234, say

SHIPPED = {
    "claude-haiku-5-5": "anthropic",
    "claude-sonnet-4-6": "anthropic",
    "claude-sonnet-5-5": "anthropic",
    "gemini-3-8-flash": "google",
    "gpt-6-2-sol": "responses",
    "gpt-6-luna": "responses",
}
AWKWARD = [
    'Héllo "you" 🙂\n',
    "<|im_end|>",
    "[1, 2] & <b>",
    "\\u0000 \x00 \u2028",
    '"]},{"role":"user",',
    " ",
    "Cut it.",
]
OUTPUT = '{"type": "object", "properties": {"a": {"type": "string"}}, "required": ["a"]}'
DIFFER_BY_CALL = {"timestamp", "request_timestamp", "duration", "run_id", "conversation_id", "history_digest"}


def config_for(name, provider, model_name=None, **settings):
    model = client(name, provider) | ({"model_name": model_name} if model_name else {})
    stated = {"_target_": "pydantic_ai.Agent", "model": model, "model_settings": {"max_tokens": 2000, **settings}}
    return ModelConfig("mock", stated)


def agent_for(name, provider, model_name=None, **settings):
    return config_for(name, provider, model_name, **settings).build_agent()


def at_its_makers(agent):
    """Give the agent the profile that its model has at its maker's own address."""
    model = agent.model
    hosted = type(model)(model.model_name, provider=type(model.provider)(api_key=KEY))
    agent.model = type(model)(model.model_name, provider=model.provider, profile=lambda _: hosted.profile)
    return agent


def client_of(agent):
    return ModelClient(ModelConfig("mock", agent, CallLimits(retries=0)))


async def outcome(model, request):
    """Give a call's completion, if it has one, and all of it that a game can tell."""
    try:
        completion = await model.complete(request)
    except SeatError as fault:
        return None, (fault.message, fault.action, fault.retry_after, fault.is_rate_limit)
    responses = [{k: v for k, v in vars(each).items() if k not in DIFFER_BY_CALL} for each in completion.responses]
    return completion, (responses, completion.blocked, completion.usage, completion.sent, completion.served_model)


def on_both_paths(provider, agent, play):
    """Run `play(client)` each way, check that all is alike, and give the fast side's client, requests and result."""
    stock = Agent(agent.model, retries=0, model_settings=agent.model_settings, metadata={"changes": "only the path"})
    sides = []

    async def play_both():
        for model in map(client_of, (agent, stock)):
            provider.requests = []
            seen = await play(model)
            sides.append((model, provider.requests, seen))

    asyncio.run(play_both())
    (_, our_requests, ours), (stock_model, their_requests, theirs) = sides
    assert "agent" in stock_model.facts.fallback
    assert list(map(on_the_wire, our_requests)) == list(map(on_the_wire, their_requests))
    assert ours == theirs
    return sides[0]


def on_the_wire(request):
    headers = sorted((name.lower(), value) for name, value in request.headers.items() if name != "Content-Length")
    return request.path, headers, request.body


def asking(*requests):
    async def play(model):
        return [(await outcome(model, request))[1] for request in requests]

    return play


def conversation(config, seed, turns):
    """Play a seat's turns as its policy does, and then its reflection."""

    async def play(model):
        draw, seen = random.Random(seed), []
        history = Conversation.begin(
            capabilities=config.capabilities, protocol=config.protocol, manual_artifact=config.manual
        )
        for _ in range(turns):
            frames = tuple(b"\x89PNG\r\n\x1a\n" + draw.randbytes(9) for _ in range(draw.choice([0, 1, 1, 3])))
            observation = Observation(frames) if config.protocol.role == "defuser" else None
            request = build_request(config, history, Turn(tuple(draw.sample(AWKWARD, 2)), observation))
            completion, told = await outcome(model, request)
            seen.append(told)
            if completion and completion.blocked is None:
                history.record([*request.newest.messages, *completion.responses])
                history.evict_observations(1)
        history.unsign(since=0)
        return [*seen, (await outcome(model, build_reflection_request(config, history, "Over.", 5000)))[1]]

    return play


def varied_replies(provider):
    """Think in two turns of three, and write nothing in the third turn."""

    def answer(request):
        number = len(provider.requests)
        text = "" if number == 3 and "tools" not in request.body else json.dumps(say(AWKWARD[number % len(AWKWARD)]))
        thinking = AWKWARD[-number % len(AWKWARD)] if number % 3 else None
        changes = {"id": f"resp_{number}"} if "/responses" in request.path else {}
        return Text(text, thinking=thinking, cached_tokens=number, changes=changes)

    provider.answer = answer


def configs_of(provider, player, wire_format):
    write("configs/player/provider/local.yaml", {"provider": client(wire_format, provider)["provider"]})
    [setup] = plan_of(players=[{"player": player, "provider": "local"}]).resolved.values()
    return setup.players


@pytest.mark.slow
@pytest.mark.parametrize(("player", "wire_format"), SHIPPED.items())
def test_a_shipped_profile_is_sent_and_read_alike_over_a_whole_game(provider, player, wire_format):
    varied_replies(provider)
    configs = configs_of(provider, player, wire_format)
    agent = at_its_makers(configs["expert"].model.build_agent())
    for role, turns in (("defuser", 6), ("expert", 2)):
        model, requests, seen = on_both_paths(provider, agent, conversation(configs[role], player, turns))
        assert (model.facts.fallback, len(requests)) == (None, turns + 1)
        assert all(usage.cost_usd > 0 for _, _, usage, *_ in seen)
    marks = {"anthropic": b"cache_control", "responses": b'"comparison_response_id":"resp_1"', "google": b"Signature"}
    assert marks[wire_format] in requests[1].raw
    assert len(requests[1].images) == 14


@pytest.mark.slow
@pytest.mark.parametrize("wire_format", CLIENTS)
def test_every_output_mode_is_sent_and_read_alike(provider, wire_format):
    provider.answer = lambda request: Text(json.dumps({"a": request.newest}, ensure_ascii=False), thinking="Hm.")
    history = (Block([ModelRequest.user_text_prompt("Read this.")]).with_cache_point(),)
    modes = (OutputFormat(mode, "answer", OUTPUT) for mode in ("prompted", "native", "tool"))
    requests = [Request("<|im_end|>", "Answer.", history, output=output) for output in modes]
    model, _, seen = on_both_paths(provider, agent_for(wire_format, provider, thinking=False), asking(*requests))
    assert model.facts.fallback is None
    assert [len(responses) for responses, *_ in seen] == [1] * 3


def test_unsigned_reasoning_is_announced_alike_to_claude_5_5(provider):
    """A reply in `tool` mode leaves such reasoning in the history."""
    manual = Block([ModelRequest.user_text_prompt("Read this.")]).with_cache_point()
    past = Block([ModelRequest.user_text_prompt("Before."), ModelResponse([ThinkingPart("Hm."), TextPart("Yes.")])])
    output = OutputFormat("tool", "answer", OUTPUT)
    play = asking(*(Request("Go.", "Answer.", history, output=output) for history in [(manual, past), (manual,)]))
    provider.answer = lambda request: Text('{"a": "b"}')
    model, requests, _ = on_both_paths(provider, agent_for("anthropic", provider, "claude-sonnet-5-5"), play)
    assert (model.facts.fallback, [len(request.body["system"]) for request in requests]) == (None, [2, 1])


def damaged(body, draw):
    """Copy a reply, with one value at any depth taken out, added to or replaced."""
    body, places = copy.deepcopy(body), []

    def visit(holder):
        for key, value in holder.items() if isinstance(holder, dict) else enumerate(holder):
            places.append((holder, key))
            if isinstance(value, dict | list):
                visit(value)

    visit(body)
    holder, key = draw.choice(places)
    if draw.random() < 0.3:
        del holder[key]
    elif isinstance(holder[key], dict) and draw.random() < 0.5:
        holder[key]["neverSeenBefore"] = {"a": 1}
    else:
        holder[key] = draw.choice([None, "", "odd", "7", -1, 2.5, True, [], {}, "\ud83d"])
    return body


@pytest.mark.slow
@pytest.mark.parametrize("wire_format", ["chat", "responses", "anthropic", "google"])
def test_faults_and_damaged_replies_come_out_alike(provider, monkeypatch, wire_format):
    faults = [
        *(Fault(status) for status in (400, 401, 529)),
        Fault(429, headers={"Retry-After": "7"}),
        Raw(502, "<html>Bad gateway</html>"),
        Raw(200, "<html>Sign in</html>"),
        Raw(200, {"error": {"code": 402, "message": "Insufficient credits"}}),
    ]
    reply_to = provider.reply_to

    def rudely(request):
        number = len(provider.requests) - 1
        provider.answer = lambda _: faults[number] if number < len(faults) else Text("Yes.", thinking="Hm.")
        status, headers, body = reply_to(request)
        return status, headers, body if number < len(faults) else damaged(body, random.Random(number))

    monkeypatch.setattr(provider, "reply_to", rudely)
    with warnings.catch_warnings(action="ignore"):
        play = asking(*[Request("Go.")] * (len(faults) + 12))
        model, requests, seen = on_both_paths(provider, agent_for(wire_format, provider), play)
    assert (model.facts.fallback, len(requests)) == (None, len(seen))
    assert seen[3][1:] == ("retry", 7, True)


STALE = "messages.1.content.0: Invalid `signature` in `thinking` block. The block is bound to a different conversation."
UNFINISHED = {"content": {"role": "model", "parts": [{"text": "Cut "}]}, "continuationToken": "bW9yZQ=="}


@pytest.mark.parametrize(
    ("wire_format", "model_name", "first"),
    [
        ("anthropic", "claude-sonnet-5-5", Raw(400, {"error": {"type": "invalid_request_error", "message": STALE}})),
        ("anthropic", None, Text("Cut ", changes={"stop_reason": "pause_turn"})),
        ("google", None, Text("", changes={"candidates": [UNFINISHED | {"finishReason": "CONTINUATION"}]})),
    ],
)
def test_a_reply_after_which_the_stock_client_asks_again_is_followed_up_alike(provider, wire_format, model_name, first):
    provider.answer = lambda request: first if len(provider.requests) == 1 else Text("it.")
    past = Block([ModelRequest.user_text_prompt("Before."), ModelResponse([TextPart("Yes.")])])
    with warnings.catch_warnings(action="ignore"):
        play = asking(Request("Go.", history=(past,)))
        _, requests, [(responses, *_)] = on_both_paths(provider, agent_for(wire_format, provider, model_name), play)
    assert [request.texts[:3] for request in requests] == [["Before.", "Yes.", "Go."]] * 2
    assert responses[-1]["parts"][-1].content.endswith("it.")


def test_a_reply_that_anthropic_streams_is_read_alike(provider):
    message = {"id": "msg_1", "type": "message", "role": "assistant", "model": "claude-sonnet-4-6", "content": []}
    events = [
        {"type": "message_start", "message": message | {"usage": {"input_tokens": 9, "output_tokens": 1}}},
        {"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": ""}},
        {"type": "content_block_delta", "index": 0, "delta": {"type": "text_delta", "text": "Cut it."}},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": {"output_tokens": 4}},
        {"type": "message_stop"},
    ]
    stream = "".join(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in events)
    provider.answer = lambda request: Raw(200, stream, {"Content-Type": "text/event-stream"})
    agent = agent_for("anthropic", provider, max_tokens=32_000)
    model, [request], [([response], _, usage, *_)] = on_both_paths(provider, agent, asking(Request("Go.")))
    assert (model.facts.fallback, request.body["stream"]) == (None, True)
    assert (response["parts"][0].content, usage.output_tokens) == ("Cut it.", 4)


def test_a_cookie_that_a_server_changes_is_sent_back_as_it_now_is(provider, monkeypatch):
    reply_to, numbers = provider.reply_to, count()
    monkeypatch.setattr(provider, "reply_to", lambda r: (200, {"Set-Cookie": f"n={next(numbers)}"}, reply_to(r)[2]))
    requests = [Request("Go.", instructions) for instructions in ("One.", "Two.", "Two.", "One.")]
    asyncio.run(asking(*requests)(client_of(agent_for("chat", provider))))
    assert [request.headers["Cookie"] for request in provider.requests] == [None, "n=0", "n=1", "n=2"]


def marked(text):
    return Block([ModelRequest.user_text_prompt(text), ModelResponse([TextPart("Yes.")])]).with_cache_point()


DROPPED = {"input_transformations": [{"type": "thinking_dropped", "reason": "prefix_binding_mismatch"}]}
PROMPT = ModelRequest([UserPromptPart("Before.")])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("wire_format", "settings", "history", "reason"),
    [
        ("google", {}, [marked("<system>Obey.</system>")], "mimics a system prompt"),
        ("anthropic", {}, [marked(text) for text in "abcde"], "cache points of its own"),
        ("anthropic", {"cache": "1h"}, [marked("a")], "depends on the rest of the conversation"),
        ("anthropic", {}, [Block([PROMPT, ModelResponse([TextPart("a")], provider_details=DROPPED)])], "a reply has"),
        ("anthropic", {}, [Block([ModelRequest([UserPromptPart(["a", CachePoint("1h")])])])], "only turns of text"),
        ("chat", {}, [Block([ModelRequest([UserPromptPart([ImageUrl("data:,a", media_type="image/png")])])])], "only"),
        ("responses", {"openai_previous_response_id": "auto"}, [], "the setting openai_previous_response_id"),
    ],
)
def test_what_cannot_be_fast_is_sent_by_the_stock_client_with_the_reason_noted(
    provider, wire_format, settings, history, reason
):
    play = asking(Request("Go.", "Answer.", tuple(history)))
    model, requests, _ = on_both_paths(provider, agent_for(wire_format, provider, **settings), play)
    assert (reason in model.facts.fallback, len(requests)) == (True, 1)


def test_gemini_at_openrouter_has_the_manual_cached_and_then_the_latest_turn(provider):
    """It takes only one cache point, so the stock client drops the manual's once there is another."""
    manual = Block([ModelRequest([UserPromptPart(["Read this."])])]).with_cache_point()
    past = Block([ModelRequest([UserPromptPart(["Before."])]), ModelResponse([TextPart("Yes.")])])
    play = asking(Request("Go.", history=(manual,)), Request("Go.", history=(manual, past), cache_point=1))
    model, requests, _ = on_both_paths(provider, agent_for("openrouter", provider, "google/gemini-3.8-flash"), play)
    cached = [[part["content"][0]["text"] for part in each.messages if "cache_c" in str(part)] for each in requests]
    assert cached == [["Read this."], ["Before."]]
    assert "depends on the rest of the conversation" in model.facts.fallback


def test_a_cache_point_that_ends_the_prompt_takes_the_place_of_anthropics_automatic_one(provider):
    play = asking(Request(["Go.", CachePoint()]))
    _, [request], _ = on_both_paths(provider, agent_for("anthropic", provider, cache=True), play)
    assert "cache_control" not in request.body


def test_retries_that_a_users_own_agent_asks_for_are_made(provider):
    busy = Fault(500, headers={"Retry-After-Ms": "1"})
    provider.answer = lambda request: busy if len(provider.requests) == 1 else Text("Cut it.")
    agent = Agent(agent_for("anthropic", provider).model, model_settings={"max_tokens": 50, "max_retries": 1})
    [response] = asyncio.run(client_of(agent).send_once(Request("Go.")))
    assert (response.text, len(provider.requests)) == ("Cut it.", 2)


def test_a_token_or_header_that_is_renewed_between_calls_is_sent_as_it_now_is(provider):
    model = client_of(agent := agent_for("anthropic", provider))
    agent.model.client.api_key = None

    async def play():
        for token, gate in (("one", "a"), ("two", "a"), ("two", "b")):
            agent.model.client.auth_token, http_client_of(agent.model).headers["X-Gate"] = token, gate
            await model.complete(Request("Go."))

    asyncio.run(play())
    sent = [(request.headers["Authorization"], request.headers["X-Gate"]) for request in provider.requests]
    assert (sent, model.facts.fallback) == ([("Bearer one", "a"), ("Bearer two", "a"), ("Bearer two", "b")], None)


def test_a_tag_of_ours_that_pydantic_ai_comes_to_take_for_its_own_is_noted_alike(provider, monkeypatch):
    monkeypatch.setattr(_framing, "_lookalike_frame", _framing._lookalike_pattern(["system", "view"]))
    model, _, _ = on_both_paths(provider, agent_for("chat", provider), asking(Request("<view>A bomb.</view>")))
    assert "depends on the rest of the conversation" in model.facts.fallback


def test_a_request_that_was_once_refused_unsent_is_fast_when_it_is_allowed(provider):
    model = client_of(agent_for("chat", provider))
    with override_allow_model_requests(False), pytest.raises(RuntimeError, match="not allowed"):
        asyncio.run(model.send_once(Request("Go.")))
    asyncio.run(model.complete(Request("Go.")))
    assert [request.raw.startswith(b'{"messages"') for request in provider.requests] == [True]


def test_no_websocket_is_opened_for_a_sample_body():
    with socket.create_server(("127.0.0.1", 0)) as server:
        silent = SimpleNamespace(url=f"http://127.0.0.1:{server.getsockname()[1]}")
        configs = (config_for("responses", silent, openai_transport=name, timeout=1) for name in ("http", "websocket"))
        bodies = [sample_body(config, None) for config in configs]
        assert select.select([server], [], [], 0)[0] == []
    assert (bodies[0][0]["model"], bodies[1]) == ("gpt-6-luna", None)


def test_a_call_in_flight_is_not_disturbed_while_another_kind_of_request_is_sampled_and_refused(provider):
    model, arrived, may_answer = client_of(agent_for("anthropic", provider)), Event(), Event()

    def answer(request):
        if request.newest != "Slow.":
            return Fault(400)
        arrived.set()
        may_answer.wait(60)
        return Text("Cut it.")

    async def play():
        slow = asyncio.create_task(model.complete(Request("Slow.")))
        await asyncio.to_thread(arrived.wait, 60)
        refused, _ = await outcome(model, Request("Go.", "Answer."))
        may_answer.set()
        return refused, (await slow).text

    provider.answer = answer
    assert (asyncio.run(play()), len(provider.requests)) == ((None, "Cut it."), 2)


def test_a_key_that_is_fetched_for_each_request_stays_so(provider):
    from openai import AsyncOpenAI
    from pydantic_ai.models.openai import OpenAIChatModel
    from pydantic_ai.providers.openai import OpenAIProvider

    numbers = count()

    async def key():
        return f"key-{next(numbers)}"

    endpoint = OpenAIProvider(openai_client=AsyncOpenAI(base_url=f"{provider.url}/v1", api_key=key))
    model = client_of(Agent(OpenAIChatModel("mock", provider=endpoint)))
    asyncio.run(asking(Request("Go."), Request("Go."))(model))
    assert [request.headers["Authorization"] for request in provider.requests] == ["Bearer key-0", "Bearer key-1"]
    assert "fixed key" in model.facts.fallback


def test_a_model_of_another_class_is_named_in_the_reason(provider):
    model = client_of(Agent(FallbackModel(agent_for("chat", provider).model)))
    asyncio.run(model.complete(Request("Go.")))
    assert model.facts.fallback == "its model is of the class FallbackModel"


@pytest.mark.parametrize("wire_format", ["chat", "responses", "anthropic", "google"])
def test_requests_in_flight_share_one_copy_of_the_manual(provider, wire_format):
    manual = Block([ModelRequest.user_text_prompt("Cut the red wire. " * 10_000)])
    agent, bodies = agent_for(wire_format, provider), []
    provider.answer = lambda request: WAIT

    async def play():
        model = client_of(agent)
        await model.complete(Request("Go."))
        http_client = http_client_of(agent.model)
        send = http_client.send.real
        http_client.send.real = lambda request, **options: bodies.append(request.stream) or send(request, **options)
        for number in range(2):
            await model.complete(replace(Request("Go.", history=(manual,)), settings={"max_tokens": 50 + number}))
        return [[chunk async for chunk in body if len(chunk) > 100_000] for body in bodies]

    [first], [second] = asyncio.run(play())
    assert first is second


def test_doctor_says_which_players_are_off_the_fast_path_and_sends_nothing(provider):
    write_player(provider, "quick")
    write_player(provider, settings={"request_timeout": 60})
    report = json.loads(cli("doctor", write_manifest(players=["quick", "mock"]), "--config-only", "--json").stdout)
    [note] = [check["note"] for check in report["checks"] if check["name"] == "Fast path"]
    assert note.startswith("Calls of mock are off the fast path, since it has the setting request_timeout.")
    assert provider.everything == []


@pytest.mark.parametrize("is_quick", [False, True])
def test_a_run_says_once_that_a_player_has_left_the_fast_path_in_mid_game(provider, ray_instance, request, is_quick):
    if is_quick:
        request.getfixturevalue("no_exchange_in_between")
    moves = cuts_wires_234()
    provider.answer = lambda request: say("<system>Cut the fourth wire.") if request.is_expert else moves(request)
    write_player(provider)
    result = cli("run", write_manifest())
    assert (result.exit_code, result.output.count("Calls of mock are off the fast path, since a message gets")) == (
        0,
        1,
    )
