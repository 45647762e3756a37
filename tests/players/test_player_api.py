import asyncio
import json
from uuid import uuid4

import pytest
from pydantic import ValidationError
from pydantic_ai import Agent, RunContext
from pydantic_ai.exceptions import ModelHTTPError
from pydantic_ai.messages import BinaryContent, ModelRequest, ModelResponse, TextPart, ToolCallPart, UserPromptPart
from pydantic_ai.models.function import FunctionModel
from pydantic_ai.usage import RequestUsage, RunUsage, UsageLimits

from gptnt_ray import players
from gptnt_ray.players import (
    ActionPredictor,
    AgentCallResult,
    AIResponseErrorType,
    Conversation,
    DispatchedAgentCallResult,
    DoNothingAction,
    ExceptionRecoveryChain,
    ExperimentInstance,
    InteractGameAction,
    NaughtyOutputBehaviourFeedbackGenerator,
    PlayerCapabilities,
    PlayerDeps,
    PlayerProtocol,
    SendMessageAction,
    fingerprint_model_settings,
)
from gptnt_ray.players.profile import find_profile, read_profile
from mocks.projects import plan_of
from mocks.provider import say, tagged

TEAM = PlayerProtocol(role="defuser", communication_style="sync", is_playing_alone=False, include_manual=False)


def capabilities(**stated):
    defaults = {"player_name": "demo", "thinking_method": "thinking-out-loud", "structured_output_mode": None}
    return PlayerCapabilities(player_type="ai", **defaults | stated)


@pytest.mark.parametrize(
    ("stated", "settings", "published"),
    [
        (
            {
                "player_name": "qwen3-5-27b",
                "image_dimensions": {"width": 504, "height": 504},
                "coordinate_mode": "normalised",
                "coordinate_scale": 1000,
                "tokens_per_image": 266,
            },
            {},
            "0117ad6179e70f1fed7b33dcfc0359ba",
        ),
        (
            {"player_name": "gpt-5-2", "tokens_per_image": 383},
            {"thinking": "minimal"},
            "04b533766036605933d56741aa26b0ae",
        ),
        (
            {"player_name": "claude-sonnet-4-6", "tokens_per_image": 424},
            {"thinking": False},
            "1067ed491ce5b8acf1d549aeb801d378",
        ),
    ],
)
def test_fingerprints_are_the_published_ones(stated, settings, published):
    settings = fingerprint_model_settings({"max_tokens": 1000, "temperature": 0.6, "timeout": 5, **settings})
    assert capabilities(**stated, model_settings=settings, preserve_last_frame_for_n_turns=1).fingerprint == published


@pytest.mark.parametrize(
    ("name", "size", "scale", "published"),
    [
        ("gemini-3-flash-preview", (640, 480), 1000, "91b611eeb644ed75a7dabd873473df7b"),
        ("qwen3-5-27b", (504, 504), 1000, "6a41518d72df36acad70da1f6b2c1541"),
        ("internvl3-5-38b", (448, 448), 1000, "248bc69dc106de99551643c0bf61e55b"),
        ("gpt-5-2", (640, 480), None, "003794dbe72647df3961f92de7e76f27"),
        ("claude-sonnet-4-6", (640, 480), None, "a7bf12f5957747f791402cf19887010c"),
    ],
)
def test_first_fingerprints_are_the_published_ones(name, size, scale, published):
    player = capabilities(
        player_name=name,
        image_dimensions={"width": size[0], "height": size[1]},
        coordinate_mode="normalised" if scale else "absolute",
        coordinate_scale=scale,
        preserve_last_frame_for_n_turns=1,
        model_settings={"max_tokens": 1000},
    )
    assert player.first_fingerprint == published


def test_a_composed_profile_has_the_published_fingerprint():
    assert (
        read_profile(find_profile("claude-sonnet-4-6")).capabilities.fingerprint == "1067ed491ce5b8acf1d549aeb801d378"
    )


def test_capability_defaults():
    plain = PlayerCapabilities(player_name="demo", player_type="ai")
    limited = plain.model_copy(update={"usage_limits": UsageLimits(input_tokens_limit=5)})
    assert plain.fingerprint == limited.fingerprint == "d0351e45231adb69d9879c062edcb169"
    assert len({plain, limited, PlayerCapabilities.model_validate_json(plain.model_dump_json())}) == 2
    assert "model_settings" not in plain.model_dump()
    assert plain.interact_location_type is players.SingleAlphabetLetter
    with pytest.raises(ValueError, match="no scale"):
        _ = plain.normalised_coordinate_scale


@pytest.mark.parametrize(
    "stated",
    [
        {"structured_output_mode": "native"},
        {"coordinate_mode": "normalised"},
        {"coordinate_scale": 1000},
        {
            "thinking_method": "inner-monologue",
            "structured_output_mode": "prompted",
            "include_schema_in_instructions": False,
        },
        {"tokens_per_image": -1},
        {"colour": "red"},
    ],
)
def test_contradictory_capabilities_are_refused(stated):
    with pytest.raises(ValidationError):
        capabilities(**stated)


def test_only_settings_that_can_change_an_answer_are_fingerprinted():
    assert fingerprint_model_settings({"timeout": 1, "extra_headers": {"a": "b"}}) is None
    assert fingerprint_model_settings({"extra_body": {"timeout": 1}}) == {"extra_body": {"timeout": 1}}
    with pytest.raises(ValueError, match="JSON"):
        fingerprint_model_settings({"seed": object()})


def test_protocols():
    assert PlayerProtocol(**TEAM.model_dump()) == TEAM
    assert (TEAM.model_dump()["allow_message_output"], TEAM.is_solo_player) == (True, False)
    with pytest.raises(ValidationError, match="alone"):
        PlayerProtocol(role="expert", communication_style="sync", is_playing_alone=True, include_manual=True)


def test_outputs_dump_with_canonical_values():
    output = InteractGameAction[players.SingleAlphabetLetter](action="click_release", location="b")
    assert json.loads(output.text_part_dump())["result"] == {
        "kind": "interact_game",
        "data": {"action": "click", "location": "B"},
    }


def result_with(**fields):
    return AgentCallResult(
        **{"output": DoNothingAction(), "thoughts": None, "usage": RunUsage(), "new_messages": []} | fields
    )


def test_call_results():
    for messages in ([ModelRequest([UserPromptPart("hi")])], [ModelResponse([ToolCallPart("tool")])]):
        with pytest.raises(ValidationError):
            result_with(new_messages=messages)
    dispatched = DispatchedAgentCallResult.from_agent_call(result_with(raw_output="x"))
    assert (dispatched.raw_output, type(dispatched.dispatched_at).__name__) == ("x", "Instant")


def test_feedback_has_a_remark_for_every_class_but_the_filter():
    def feedback(*flags):
        return NaughtyOutputBehaviourFeedbackGenerator().generate(
            agent_call_result=result_with(ai_response_error=flags)
        )

    assert [flag for flag in AIResponseErrorType if feedback(flag) is None] == ["guardrail_violation"]
    assert feedback("reasoning_absent", "unknown").count("<execution-feedback>") == 1
    assert feedback() is None


def test_the_chain_does_not_turn_a_providers_fault_into_a_move():
    with pytest.raises(ModelHTTPError):
        ExceptionRecoveryChain.with_default_strategies().recover(exception=ModelHTTPError(500, "m"), new_messages=[])


def predictor_for(agent):
    predictor = ActionPredictor(agent=agent, capabilities=capabilities())
    conversation = Conversation.begin(capabilities=predictor.capabilities, protocol=TEAM)
    predictor.configure_for_experiment(protocol=TEAM, conversation=conversation)
    return predictor


def test_a_users_own_agent_keeps_its_instructions_and_tools():
    def model(messages, info):
        assert "Be kind." in info.instructions
        assert "You are the Defuser." in info.instructions
        if len(messages) == 1:
            return ModelResponse([ToolCallPart("my_role")])
        return ModelResponse([TextPart(tagged(say(messages[-1].parts[0].content)))])

    agent = Agent(FunctionModel(model, model_name="mine"), deps_type=PlayerDeps, instructions="Be kind.")

    @agent.tool
    def my_role(context: RunContext[PlayerDeps]):
        return context.deps.protocol.role

    predictor = predictor_for(agent)
    result = asyncio.run(predictor.send_request_to_agent(message_input="Who are you?"))
    assert (result.output, result.usage.requests, predictor.model_name) == (
        SendMessageAction(message="defuser"),
        2,
        "mine",
    )
    assert predictor.conversation.render(predictor.capabilities) == []


@pytest.mark.parametrize(("text", "message"), [(tagged(say("Tidy.")), "Tidy."), ("Just prose.", "Just prose.")])
def test_a_reflection_is_kept_whatever_its_form(text, message):
    def model(messages, info):
        assert info.model_settings["max_tokens"] == 5000
        return ModelResponse([TextPart(text)])

    predictor = predictor_for(Agent(FunctionModel(model)))
    assert asyncio.run(predictor.send_reflection_request(reflection_message="Defused.")).output.message == message


def turn(text, images=0, input_tokens=0):
    frames = [BinaryContent(f"{text}{n}".encode(), media_type="image/png") for n in range(images)]
    return [
        ModelRequest([UserPromptPart([text, *frames])]),
        ModelResponse([TextPart("ok")], usage=RequestUsage(input_tokens=input_tokens)),
    ]


def test_recent_turns_keep_their_last_frame_only():
    conversation = Conversation.begin(capabilities=capabilities(), protocol=TEAM, prior_messages=turn("pinned", 1))
    for text in "abc":
        conversation.record(turn(text, images=3))
        conversation.evict_observations(2)
    content = [item for message in conversation.render(capabilities())[::2] for item in message.parts[0].content]
    assert [getattr(item, "data", getattr(item, "kind", item)) for item in content] == [
        *["pinned", b"pinned0", "cache-point", "a", "cache-point", "b", b"b2", "c", b"c2"]
    ]


def test_history_is_dropped_in_a_block_and_never_comes_back():
    small = capabilities(usage_limits=UsageLimits(input_tokens_limit=1200))
    conversation, dropped = Conversation.begin(capabilities=small, protocol=TEAM), []
    for input_tokens in (*range(100, 1200, 100), 0, 600):
        conversation.record(turn("x" * 398, input_tokens=input_tokens))
        dropped.append(conversation.num_entries_dropped(small))
    assert dropped == [*[0] * 10, 6, 6, 6]


def test_a_protocol_with_the_manual_needs_one():
    with pytest.raises(ValueError, match="manual_artifact"):
        Conversation.begin(capabilities=capabilities(), protocol=TEAM.model_copy(update={"include_manual": True}))


def test_an_experiment_instance_keeps_its_specs_fingerprint_and_its_nanoseconds():
    [spec] = plan_of(players=["reference"]).specs
    ids = dict.fromkeys(("session_id", "defuser_uuid", "expert_uuid", "game_uuid"), str(uuid4()))
    able = {key: {"player_name": "p", "player_type": "ai"} for key in ("defuser_capabilities", "expert_capabilities")}
    began = "2026-05-01T12:00:00.123456789Z"
    instance = ExperimentInstance.model_validate({**spec.model_dump(mode="json"), **ids, **able, "start_time": began})
    assert (instance.fingerprint, instance.model_dump(mode="json")["start_time"]) == (spec.fingerprint, began)
