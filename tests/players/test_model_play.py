"""Whole games between real clients and a mock provider."""

import json
import re
from itertools import pairwise

import pytest

from gptnt_ray.game.mission import MODULE_IDS
from gptnt_ray.players import built_in_manual
from mocks.projects import CLIENTS, KEY, client, freeze_suite, play_here, turns_of, write, write_player
from mocks.provider import WAIT, Drip, Fault, Text, click, command, cuts_wires_234, say, tagged
from tests.support.bench import Bench, mission, pixels

SOLO = ["single-parametric-sync@1"]
PLAIN = {"thinking": False, "temperature": None}
MODES = [("thinking-out-loud", None), *(("inner-monologue", mode) for mode in (None, "prompted", "native", "tool"))]
AIMS = {
    "marks": ({}, "A", "D"),
    "absolute": (
        {"interaction_location_method": "coordinates", "image_dimensions": {"width": 320, "height": 480}},
        {"x": 226, "y": 180},
        {"x": 160, "y": 251},
    ),
    "normalised": (
        {"interaction_location_method": "coordinates", "coordinate_mode": "normalised", "coordinate_scale": 100},
        {"x": 70, "y": 37},
        {"x": 50, "y": 52},
    ),
}


def assert_won_cleanly(record):
    assert record.outcome == "solved", record.failure
    assert [step.errors for step in record.steps] == [()] * 5
    assert [step.message for step in record.steps[-2:]] == ["It went well."] * 2


@pytest.mark.slow
@pytest.mark.parametrize("aim", AIMS)
@pytest.mark.parametrize(("thinking", "mode"), MODES)
def test_every_valid_combination_wins_a_game(provider, thinking, mode, aim):
    stated, zoom, wire = AIMS[aim]
    write_player(provider, capabilities={"thinking_method": thinking, "structured_output_mode": mode, **stated})
    provider.answer = cuts_wires_234(zoom, wire)
    assert_won_cleanly(*play_here())

    first, _, second, *_ = provider.requests
    assert ("<thought>" in first.text, "<action>" in first.text) == (thinking == "thinking-out-loud",) * 2
    assert ("tools" in first.body) == (mode == "tool")
    assert (first.body.get("response_format", {}).get("type") == "json_schema") == (mode == "native")
    assert first.text.count('"anyOf"') == 2  # the schema, once
    assert ("run from 0 to 100," in first.text) == (aim == "normalised")
    assert "tool_calls" not in json.dumps(second.messages)
    assert pixels(first.images[-1]).shape[1] == (320 if aim == "absolute" else 640)


@pytest.mark.slow
@pytest.mark.parametrize(("thinking", "mode"), MODES)
@pytest.mark.parametrize("name", CLIENTS)
def test_every_client_wins_a_game_in_its_own_wire_format(provider, name, thinking, mode):
    stated = {"thinking_method": thinking, "structured_output_mode": mode}
    write_player(provider, capabilities=stated, model=client(name, provider), settings=PLAIN)
    provider.answer = cuts_wires_234()
    [record] = play_here()
    assert_won_cleanly(record)
    assert [len(request.images) for request in provider.requests[:3]] == [1, 14, 2]
    assert all(step.cost_usd > 0 and step.output_tokens == 20 for step in record.steps)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("player", "wire_format"),
    [
        *((name, "anthropic") for name in ("claude-haiku-5-5", "claude-sonnet-4-6", "claude-sonnet-5-5")),
        *((name, "responses") for name in ("gpt-6-luna", "gpt-6-2-sol")),
        *((name, "chat") for name in ("qwen3-5-27b", "qwen3-8-27b")),
        ("gemini-3-8-flash", "google"),
    ],
)
def test_every_shipped_profile_wins_a_game_without_a_warning(provider, player, wire_format, recwarn):
    write("configs/player/provider/local.yaml", {"provider": client(wire_format, provider)["provider"]})
    provider.answer = cuts_wires_234()
    assert_won_cleanly(*play_here(players=[{"player": player, "provider": "local"}]))
    assert (provider.requests[0].raw.count(b"BLOCK_NONE") == 4) == (wire_format == "google")
    assert [str(each.message) for each in recwarn if issubclass(each.category, UserWarning)] == []


@pytest.mark.slow
def test_anthropic_gets_cache_points_and_cached_tokens_are_recorded(provider):
    write_player(provider, model=client("anthropic", provider), settings=PLAIN)
    provider.answer = lambda request: Text(tagged(WAIT), cached_tokens=1000 if request.turn else 0)
    freeze_suite([mission("Wires", time_limit=12)], pairing="no_expert", defuser={"include_manual": True})
    [record] = play_here(suites=["mine"])
    blocks = [block for message in provider.requests[3].messages for block in message["content"]]
    cached = [n for n, block in enumerate(blocks) if "cache_control" in block]
    images = [n for n, block in enumerate(blocks) if block["type"] == "image"]
    assert cached == [images[13], images[14] - 2]  # the manual's end, and the last turn that has lost its frame
    first, second, *_ = record.steps
    assert (first.cached_input_tokens, second.cached_input_tokens) == (0, 1000)
    assert second.cost_usd < first.cost_usd


@pytest.mark.slow
def test_what_each_role_is_sent(provider):
    write_player(provider)
    replies = {False: [Text(f"Hm. {tagged(say('Six wires.'))}"), WAIT], True: [WAIT, say("Look again.")]}
    provider.answer = lambda request: (replies[request.is_expert] or [WAIT]).pop(0)
    freeze_suite([mission("Wires", time_limit=9)])
    play_here(suites=["mine"])
    defuser, expert = ([r for r in provider.requests[:5] if r.is_expert == role] for role in (False, True))
    assert [request.newest for request in expert] == ["Six wires.", "<no_new_messages>"]
    assert [re.sub(r"(?<=feedback>).+(?=</)", "", request.newest) for request in defuser] == [
        "<no_new_messages>",
        "<execution-feedback></execution-feedback>\n<no_new_messages>",
        "Look again.",
    ]
    manual = built_in_manual(1).printed((480, 640))
    assert all(request.images == [page.png for page in manual] for request in expert)
    assert all(page.text in expert[0].text and page.text not in defuser[0].text for page in manual)


@pytest.mark.slow
@pytest.mark.parametrize("name", MODULE_IDS)
def test_no_request_holds_hidden_state(provider, name):
    """Whatever the bomb, the words sent are the same, and the pictures are just those of the camera."""
    write_player(provider, capabilities={"preserve_last_frame_for_n_turns": 0})
    provider.answer = lambda request: say("Noted.") if request.is_expert or request.turn else click("A")
    bombs = [mission(name, seed=seed, time_limit=6, optional_widgets=5) for seed in (7, 8)]
    freeze_suite(bombs)
    play_here(suites=["mine"], only=None)
    games = [provider.requests[:5], provider.requests[5:]]
    assert sorted(request.text for request in games[0]) == sorted(request.text for request in games[1])
    for requests, bomb in zip(games, bombs, strict=True):
        bench = Bench(bomb)
        assert requests[0].images == list(bench.observe().frames)
        bench.zoom()
        assert requests[2].images == list(bench.observe().frames)
    assert games[0][1].images == games[1][1].images


@pytest.mark.slow
@pytest.mark.parametrize(("kept", "counts"), [(0, [1, 8, 8, 8]), (1, [1, 9, 9, 9]), (2, [1, 9, 10, 10])])
def test_frames_sent_for_a_blinking_module(provider, kept, counts):
    stated = {"preserve_last_frame_for_n_turns": kept, "max_observations_per_request": 8}
    write_player(provider, capabilities=stated | {"image_dimensions": {"width": 448, "height": 448}})
    provider.answer = lambda request: WAIT if request.turn else click("A")
    freeze_suite([mission("Morse", time_limit=12)], pairing="no_expert")
    play_here(suites=["mine"], only=None)
    assert [len(request.images) for request in provider.requests[:4]] == counts
    assert {pixels(image).shape for image in provider.requests[3].images} == {(448, 448, 3)}


@pytest.mark.slow
@pytest.mark.parametrize("is_enabled", [True, False])
def test_a_solo_player_is_told_of_bad_output_and_of_its_actions(provider, is_enabled):
    write_player(provider, capabilities={"enable_nobf_generation": is_enabled})
    replies = [Text(tagged(click("A")), finish="length"), click("A"), click("A")]
    provider.answer = lambda request: replies.pop(0) if replies else WAIT
    freeze_suite(
        [mission("Wires", time_limit=12)], pairing="no_expert", defuser={"receive_feedback_after_action": True}
    )
    [record] = play_here(suites=["mine"])
    assert (record.steps[0].kind, record.steps[0].errors) == ("do_nothing", ("max_output_tokens_exceeded",))
    assert record.steps[0].output_tokens == 1000
    assert ("cut off" in provider.requests[1].newest) == is_enabled
    assert "caused a strike" in provider.requests[3].newest
    assert "no_new_messages" not in provider.requests[3].text


def test_inner_monologue_is_recorded(provider):
    write_player(provider, capabilities={"thinking_method": "inner-monologue"})
    provider.answer = lambda request: Text(json.dumps(click("D" if request.turn else "A")), thinking="Quietly.")
    [record] = play_here(suites=SOLO)
    assert (record.outcome, record.steps[0].thoughts) == ("solved", "Quietly.")


@pytest.mark.slow
def test_magic_and_lottery_are_offered_only_where_allowed(provider):
    write_player(provider)
    provider.answer = lambda request: command("perform_magic", action="magic")
    freeze_suite([mission("Wires", time_limit=30)], pairing="no_expert", defuser={"allow_magic_actions": True})
    assert [record.outcome for record in play_here(suites=["mine"], players=["mock", "test-oracle"])] == ["solved"] * 2
    assert "To have the game make one right move" in provider.requests[0].text
    assert "lottery" not in provider.requests[0].text
    freeze_suite(
        [mission("Wires", time_limit=30)], name="luck", pairing="no_expert", defuser={"allow_lottery_actions": True}
    )
    refused, random = play_here(suites=["luck"], players=["mock", "test-random"])
    assert {step.errors for step in turns_of(refused)} == {("action_parsing_failed",)}
    assert {step.action for step in turns_of(random)} == {"lottery"}


@pytest.mark.slow
def test_the_test_players_play():
    [record] = play_here(suites=["single-pairwise-sync@1"], players=["test-defuser", "test-expert"])[1:2]
    assert [step.message for step in turns_of(record, "expert")[:2]] == ["This is message 1.", "This is message 2."]
    assert (record.outcome, record.final_state["strikes"]) == ("timeout", ["Wires"])


@pytest.mark.slow
@pytest.mark.parametrize(
    "blocked",
    [Fault(400, "Filtered.", "content_filter"), Fault(400, "No.", "invalid_prompt"), Text("", "content_filter")],
)
def test_a_content_filter_costs_the_turn_and_loses_no_message(provider, blocked):
    write_player(provider)
    replies = {False: [say("Alpha."), WAIT, WAIT], True: [blocked, WAIT]}
    provider.answer = lambda request: (replies[request.is_expert] or [WAIT]).pop(0)
    freeze_suite([mission("Wires", time_limit=9)])
    [record] = play_here(suites=["mine"])
    assert (record.outcome, record.steps[1].errors, record.retries) == ("timeout", ("guardrail_violation",), 0)
    assert provider.requests[2].newest.startswith("[Automatic notice")
    assert (provider.requests[3].newest, provider.requests[3].turn) == ("Alpha.", 0)


@pytest.mark.slow
@pytest.mark.parametrize(
    "fault",
    [Fault(429), Fault(500), Fault(503), Text("<thought>I", "abort"), Text("<thought>I", "error"), Text("", None)],
)
def test_a_passing_fault_is_retried_with_the_same_request(provider, fault):
    write_player(provider)
    faults, wins = [fault, fault], cuts_wires_234()
    provider.answer = lambda request: faults.pop() if faults and request.turn else wins(request)
    [record] = play_here(suites=SOLO)
    assert (record.outcome, record.retries, len(turns_of(record))) == ("solved", 2, 2)
    assert len({request.raw for request in provider.requests[1:4]}) == 1


@pytest.mark.slow
@pytest.mark.parametrize(
    ("fault", "remedy", "requests"),
    [
        (Fault(401, f"Bad key {KEY}."), "stop", 1),
        (Fault(404, "No such model.", "model_not_found"), "stop", 1),
        (Fault(429, "Pay up.", "insufficient_quota"), "stop", 1),
        (Fault(400, "Odd."), "resume", 3),
        (Fault(500), "retry", 3),
    ],
)
def test_a_lasting_fault_is_never_a_move(provider, fault, remedy, requests):
    write_player(provider)
    provider.answer = lambda request: fault
    [record] = play_here(suites=SOLO, limits={"retries": 2})
    assert (record.outcome, record.steps, record.failure.remedy, len(provider.requests)) == (None, [], remedy, requests)
    assert KEY not in record.failure.message


def test_an_unfamiliar_word_for_a_normal_stop_is_no_fault(provider):
    write_player(provider)
    provider.answer = lambda request: Text(tagged(click("D" if request.turn else "A")), "eos")
    assert [(record.outcome, record.retries) for record in play_here(suites=SOLO)] == [("solved", 0)]


def test_a_turn_that_the_filter_dislikes_leaves_the_history(provider):
    write_player(provider)

    def answer(request):
        if "Boom" in request.text:
            return Fault(400, "Filtered.", "content_filter")
        return WAIT if len(provider.requests) > 1 else Text(f"Boom. {tagged(WAIT)}")

    provider.answer = answer
    [record] = play_here(suites=SOLO)
    assert [step.step for step in record.steps if "guardrail_violation" in step.errors] == [2, 3]


def test_an_agents_own_system_prompt_is_in_every_request(provider):
    path = write_player(provider)
    write(path, path.read_text().replace("  agent:\n", "  agent:\n    system_prompt: Be kind.\n"))
    provider.answer = cuts_wires_234()
    play_here()
    assert [request.text.count("Be kind.") for request in provider.requests] == [1] * 5


@pytest.mark.slow
@pytest.mark.parametrize(
    "overflow", [Fault(413), Fault(400, "The prompt has 9009 tokens, but the model takes at most 2048")]
)
def test_small_servers_overflows_are_recognised(provider, overflow):
    write_player(provider)
    provider.answer = lambda request: overflow if request.turn > 10 else WAIT
    [record] = play_here(suites=SOLO)
    assert (record.outcome, record.steps[-1].turns_dropped > 0) == ("timeout", True)


def long_game(provider, limit, stated_limit):
    def answer(request):
        if request.tokens > limit:
            return Fault(400, "Too long.", "context_length_exceeded")
        words = "word " * (20 + 7 * len(provider.requests) % 150)
        return say(words) if request.turn or request.is_expert else click("A")

    write_player(provider, capabilities={"usage_limits": {"input_tokens_limit": stated_limit}})
    provider.answer = answer
    freeze_suite([mission("Simon", time_limit=300)])
    [record] = play_here(suites=["mine"], only=None)
    assert (record.outcome, len(turns_of(record))) == ("timeout", 100)
    assert not any(step.errors for step in record.steps)
    return record


@pytest.mark.slow
def test_no_request_of_a_100_turn_game_passes_a_small_limit(provider):
    record = long_game(provider, limit=12_000, stated_limit=12_000)
    assert max(request.tokens for request in provider.requests) <= 12_000
    for role in ("defuser", "expert"):
        dropped = [step.turns_dropped for step in turns_of(record, role)]
        assert dropped == sorted(dropped)
        assert 2 < len(set(dropped)) < 30
    expert = [request for request in provider.requests if request.is_expert]
    assert all(before.texts[:15] == after.texts[:15] for before, after in pairwise(expert))
    assert all(before.images == after.images for before, after in pairwise(expert))


@pytest.mark.slow
def test_an_overflow_trims_the_history_and_asks_again(provider):
    long_game(provider, limit=14_000, stated_limit=200_000)
    assert any(request.tokens > 14_000 for request in provider.requests)


@pytest.mark.slow
def test_a_dripping_reply_misses_its_deadline_and_is_asked_for_again(provider):
    write_player(provider)
    wins, drips = cuts_wires_234(), [Drip()]
    provider.answer = lambda request: drips.pop() if request.turn == 1 and drips else wins(request)
    [record] = play_here(suites=["single-parametric-sync@1"], limits={"players": {"mock": {"deadline_s": 2}}})
    assert (record.outcome, len(turns_of(record))) == ("solved", 2)
    assert record.retries >= 1
    assert turns_of(record)[1].waited_seconds >= 2
