"""A request is a value, and the same arguments always build the same one."""

import asyncio
import pickle

from pydantic_ai.messages import ModelResponse, TextPart

from gptnt_ray.game.seat import Turn
from gptnt_ray.models.client import ModelClient
from gptnt_ray.players import Conversation
from gptnt_ray.players.prompts.requests import build_request
from mocks.projects import plan_of, write_player
from tests.support.games import SMALL


def expert_and_history(provider):
    write_player(provider, capabilities=SMALL)
    (setup,) = plan_of().resolved.values()
    config = setup.players["expert"]
    terms = {"capabilities": config.capabilities, "protocol": config.protocol, "manual_artifact": config.manual}
    return config, Conversation.begin(**terms)


def test_a_request_is_named_by_its_content_and_building_it_changes_nothing(provider):
    config, history = expert_and_history(provider)
    first, other, again = (build_request(config, history, Turn((text,))) for text in ("Red.", "Blue.", "Red."))
    assert first == again
    assert [ours == theirs for ours, theirs in zip(first.digests, other.digests, strict=True)] == [True, True, False]

    history.record([first.message, ModelResponse([TextPart("Cut it.")])])
    later = build_request(config, history, Turn(("Red.",)))
    assert [*later.digests[:2], later.digests[3]] == first.digests  # the past turn stands between them
    assert first == again


def test_a_config_from_another_process_builds_a_request_that_a_client_sends_with_no_seat(provider):
    config, history = expert_and_history(provider)
    config = pickle.loads(pickle.dumps(config))
    request = build_request(config, history, Turn(("Three wires.",)))
    completion = asyncio.run(ModelClient(config.model).complete(request))
    (sent,) = provider.requests
    assert (sent.texts[0], sent.newest) == (request.instructions, "Three wires.")
    assert sent.images == [image.data for image in request.history[0].images]
    assert (completion.usage.input_tokens, "do_nothing" in completion.text) == (sent.tokens, True)
