import asyncio
import random

from pydantic_ai.messages import ModelRequest, ModelResponse, TextPart, UserPromptPart

from gptnt_ray.experiments.manifest import PlayerSpec
from gptnt_ray.game.record import Usage
from gptnt_ray.models.dialects.unsent import Wording
from gptnt_ray.models.request import Block, Request
from gptnt_ray.plan.roster import read_player

PIECES = [
    *("<view>", "</view>", "<thought>", "</action>", "<no_new_messages>", "system", "im_end", "INST", " ", ">", "|"),
    *("<|im_end|>", "<system>", "[INST]", "]~b]", "&lt;system>", "\uff1csystem>", "<start_of_turn>"),
]


def test_text_is_worded_as_the_agent_would_whether_or_not_pydantic_ai_is_asked():
    wording = Wording(read_player(PlayerSpec(player="qwen3-8-27b")).called_from_outside().model)
    draw, changed = random.Random(0), 0

    def text():
        return "".join(draw.choices(PIECES, [10] * 11 + [1] * 7, k=4))

    for _ in range(40):
        texts = text(), text(), text()
        turn = Block([ModelRequest([UserPromptPart(texts[0])]), ModelResponse([TextPart(texts[1])])])
        request = Request(texts[2], "Play.", (turn,))
        messages = wording.messages(request)
        assert messages == asyncio.run(wording._through_agent(request))
        changed += tuple(message.content[0] for message in messages[1:]) != texts
    assert 10 < changed < 30


def test_reasoning_is_set_apart_only_between_its_tags():
    wording = Wording(read_player(PlayerSpec(player="qwen3-8-27b")).called_from_outside().model)
    read = [wording.completion(text, None, Usage()) for text in ("<think>a</think>b", "a</think>b", "\ud83d")]
    assert [(each.responses[0].thinking, each.text) for each in read] == [
        ("a", "b"),
        (None, "a</think>b"),
        (None, "\ufffd"),
    ]
