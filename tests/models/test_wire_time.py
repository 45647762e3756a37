"""What a call is charged. The clock is the test's, and moves only where the test says that time passes."""

import asyncio
import sys
import threading
from datetime import timedelta
from types import SimpleNamespace

import pytest
from pydantic_ai import Agent
from pydantic_ai.messages import ModelResponse, TextPart
from pydantic_ai.models.function import FunctionModel
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider

from gptnt_ray.experiments.limits import CallLimits
from gptnt_ray.models import wire_time
from gptnt_ray.models.client import ModelClient
from gptnt_ray.models.config import ModelConfig
from gptnt_ray.models.dialects.choice import send
from gptnt_ray.models.request import Request
from gptnt_ray.models.sdk_clients import prepare_http_clients
from mocks.projects import CLIENTS, KEY, client
from mocks.provider import Fault, Text

HOUR = 3600
"""Time passes in hours here, so that real delays are lost in the rounding."""


@pytest.fixture
def clock(monkeypatch, provider):
    """The provider takes two hours."""
    clock = SimpleNamespace(now=HOUR)
    monkeypatch.setattr(wire_time, "perf_counter", lambda: clock.now)

    def answer(request):
        clock.now += 2 * HOUR
        return Text("Done.")

    provider.answer = answer
    return clock


def charged_hours(agent):
    model = ModelClient(ModelConfig("mock", agent, CallLimits(retries=0)))
    return asyncio.run(model.complete(Request("Go."))).model_seconds / HOUR


def agent_for(wire_format, provider, **keys):
    agent = {
        "_target_": "pydantic_ai.Agent",
        "model": client(wire_format, provider),
        "model_settings": {"max_tokens": 9},
    }
    return ModelConfig("mock", agent | keys).build_agent()


@pytest.fixture(autouse=True)
def sent_before_the_answer(monkeypatch, provider):
    """The provider is in another thread, and must not move the clock before the sender has read it."""
    sent, trace, reply_to = threading.Semaphore(0), wire_time._Trace.__call__, provider.reply_to

    async def traced(self, event, details):
        await trace(self, event, details)
        if event.endswith("send_request_body.complete"):
            sent.release()

    monkeypatch.setattr(wire_time._Trace, "__call__", traced)
    monkeypatch.setattr(provider, "reply_to", lambda request: sent.acquire(timeout=30) and reply_to(request))


@pytest.mark.parametrize(
    ("wire_format", "keys"), [*((name, {}) for name in CLIENTS), ("chat", {"metadata": {"path": "stock"}})]
)
def test_only_the_time_on_the_wire_is_charged(provider, clock, monkeypatch, wire_format, keys):
    def slow(method):
        async def slowed(*arguments, **named):
            clock.now += 5 * HOUR
            result = await method(*arguments, **named)
            clock.now += 7 * HOUR
            return result

        return slowed

    agent = agent_for(wire_format, provider, **keys)
    monkeypatch.setattr("gptnt_ray.models.client.send", slow(send))
    assert charged_hours(agent) == pytest.approx(2, abs=0.01)
    assert clock.now == 15 * HOUR


def test_the_time_that_a_reply_lay_unread_is_not_charged(provider, clock, monkeypatch):
    monkeypatch.setattr(wire_time, "_idle_seconds", lambda stream: (2 * HOUR, 1.5 * HOUR))
    assert charged_hours(agent_for("chat", provider)) == 0.5


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux says when data arrived")
def test_the_kernel_tells_what_was_sent_from_what_was_received():
    fields = [0] * 13
    fields[9], fields[11] = 900, 40  # after eight single bytes, as in linux/tcp.h
    info = bytes(8) + b"".join(field.to_bytes(4, sys.byteorder) for field in fields)
    connection = SimpleNamespace(getsockopt=lambda level, name, size: info[:size])
    assert wire_time._idle_seconds(SimpleNamespace(get_extra_info=lambda name: connection)) == (0.9, 0.04)


def test_a_refused_request_inside_a_call_is_free_and_requests_side_by_side_count_once(provider, clock):
    answer, model = provider.answer, agent_for("chat", provider).model
    provider.answer = lambda request: answer(request) if len(provider.requests) > 1 else answer(request) and Fault(500)

    async def call():
        prepare_http_clients(model)
        with wire_time.wire_time() as wire:
            await model.client.with_options(max_retries=1).chat.completions.create(
                model="mock", messages=[{"role": "user", "content": "Go."}]
            )
        return wire.seconds / HOUR

    assert (asyncio.run(call()), len(provider.requests)) == (pytest.approx(2, abs=0.01), 2)
    assert wire_time.WireTime([(1, 4), (2, 3), (3, 5), (7, 8)]).seconds == 5


def test_a_users_own_model_is_charged_for_its_own_work_too(provider, clock, monkeypatch):
    class Thoughtful(OpenAIChatModel):
        pass

    def think(messages, info):
        return ModelResponse([TextPart("Done.")])

    monkeypatch.setattr(ModelResponse, "duration", property(lambda _: timedelta(hours=3), lambda *_: None))
    own = Thoughtful("mock", provider=OpenAIProvider(base_url=f"{provider.url}/v1", api_key=KEY))
    assert [charged_hours(Agent(model)) for model in (own, FunctionModel(think))] == pytest.approx([3, 3], abs=0.01)
