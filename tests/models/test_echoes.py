"""A key that comes back inside a successful reply."""

import asyncio
import os

import pytest

from gptnt_ray.config.secrets import HIDDEN
from gptnt_ray.models.client import ModelClient
from gptnt_ray.models.recorded import call_record, completion_of
from gptnt_ray.models.request import Request
from gptnt_ray.models.sent import RequestLog
from gptnt_ray.statics.predictions import read_prediction
from mocks.projects import KEY, plan_of, write_player
from mocks.provider import Text, say
from tests.support.games import follows, short_run


def completion_from(provider, answer, **player):
    provider.answer = lambda request: answer
    write_player(provider, **player)
    return asyncio.run(ModelClient(plan_of().configs[0].model).complete(Request("Go.")))


@pytest.mark.slow
def test_a_key_in_a_reply_is_neither_stored_nor_passed_to_the_partner(provider):
    [game] = short_run(provider, follows(say(f"I was called with {KEY}.")))
    heard = [request.text for request in provider.requests if request.is_expert]
    assert f"I was called with {HIDDEN}." in heard[0]
    assert KEY not in game.model_dump_json() + "".join(request.text for request in provider.requests)


def test_a_key_is_taken_out_of_all_that_a_reply_holds_and_a_resumed_game_has_the_same_reply(provider):
    os.environ["LAB_TOKEN"] = other = "hunter2024"
    pieces = [{"token": each, "logprob": -1, "bytes": None, "top_logprobs": []} for each in (KEY[:9], KEY[9:])]
    changes = {"id": f"reply-{KEY}", "model": f"mock@{KEY}", "service_tier": other}
    answer = Text(f"Wire {KEY}", thinking=f"It is {other}.", logprobs=pieces, changes=changes)
    completion, blocks = completion_from(provider, answer), {}
    record = call_record(completion, RequestLog(), blocks)
    assert (completion.text, completion.responses[0].thinking) == (f"Wire {HIDDEN}", f"It is {HIDDEN}.")
    assert [each for each in (KEY[9:], other) if each in f"{record} {blocks}"] == []
    assert completion_of(record).responses[0].parts == completion.responses[0].parts


@pytest.mark.parametrize("word", ["EMPTY", "none", "password", "12345678", "send_message", "ComplicatedWires"])
def test_a_key_that_a_model_could_write_by_chance_changes_no_reply(provider, word):
    os.environ["LAB_API_KEY"] = word
    text = f"It reads {word}, and password: ab3cd5ef."
    completion = completion_from(provider, Text(text), model={"provider": {"api_key": word}})
    assert completion.text == read_prediction(0, "mock", completion).output == text
