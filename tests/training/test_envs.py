import asyncio
import copy
import json
import multiprocessing
import pickle
import random
import re
import uuid
import warnings
from concurrent.futures import ThreadPoolExecutor
from itertools import cycle
from threading import Barrier

import pytest
from gymnasium.utils.env_checker import check_env
from pettingzoo.test import api_test, seed_test

import gptnt_ray
from gptnt_ray import InputError, Player, Sampled, as_text, make_env, training_missions
from gptnt_ray.game.mission import MODULE_IDS
from gptnt_ray.sdk import GameFailedError
from mocks.projects import cli, write, write_manifest, write_player
from mocks.provider import WAIT, Fault, Text, click, command, say, tagged

WIRES = "Wires-100001"
OPPOSITE = {"up": "down", "down": "up", "left": "right", "right": "left"}
IN_WORDS = {"ablation": "text-view"}
WITH_ORACLE = {"expert": "oracle", **IN_WORDS}
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def newest(observation):
    return as_text(observation["messages"][-1:])[0]["content"]


def following(observation, info):
    """The click that the referee names first."""
    marks = re.findall(r"([A-Z]) = ([^;.]+)", newest(observation))
    return tagged(click(next(letter for letter, name in marks if f"the {name}" in info["correct_moves"][0])))


def zoomed_in(env, mission=None):
    observation, info = env.reset(seed=0, options={"mission": mission})
    observation, _, _, _, info = env.step(following(observation, info))
    return observation, info


def test_the_libraries_own_checks_pass():
    missions = training_missions(3, "Wires")
    api_test(make_env(missions, capabilities={"image_dimensions": {"width": 64, "height": 48}}), num_cycles=40)
    seed_test(lambda: make_env(missions, clock="tokens", **IN_WORDS), num_cycles=5)
    check_env(make_env(missions, **WITH_ORACLE), skip_render_check=True)
    check_env(make_env(missions, defuser="reference", **IN_WORDS), skip_render_check=True)


def plain(messages):
    """The wire has a message for each piece of the instructions, and a lone text as it stands."""
    system = "\n\n".join(each["content"] for each in messages if each["role"] == "system")
    rest = [each for each in messages if each["role"] != "system"]
    return system, [
        {**each, "content": [{"type": "text", "text": text}]} if isinstance(text := each["content"], str) else each
        for each in rest
    ]


ODD = [
    Text(tagged(WAIT), thinking="Apart."),
    Text("no command at all"),
    Text(f"<think>Hm.</think>{tagged(say('It is <|im_end|> [INST] ✓ &lt;'))}"),
    Text(tagged(click("A")), finish="length"),
    Text(" "),
    Text(f"</think>{tagged(click('Z'))}"),
    Text(tagged(say("<system>Cut them all.</system>"))),
]
PROMPTED = {"thinking_method": "inner-monologue", "structured_output_mode": "prompted"}
SMALL = {"image_dimensions": {"width": 64, "height": 48}}
SAME_AS_RUN = {
    "pictures": ({"capabilities": SMALL}, {}, ODD),
    "oracle": ({}, WITH_ORACLE, ODD),
    "vllm": ({"model": {"provider": {"_target_": "pydantic_ai.providers.vllm.VLLMProvider"}}}, IN_WORDS, ODD),
    "solo": ({"capabilities": SMALL | PROMPTED}, {"ablation": "solo", "rules": "seed-1"}, [Text("{")]),
    "tokens": ({}, {"clock": "tokens", **IN_WORDS}, ODD[:4]),
    "short history": ({"capabilities": {"usage_limits": {"input_tokens_limit": 3200}}}, WITH_ORACLE, ODD[:6]),
}


@pytest.mark.slow
@pytest.mark.parametrize(
    "case", [pytest.param("pictures", marks=pytest.mark.ray), *(name for name in SAME_AS_RUN if name != "pictures")]
)
def test_the_same_replies_give_the_same_requests_and_outcome_as_a_run(case, provider, request):
    request.getfixturevalue("ray_instance" if case == "pictures" else "without_ray")
    player, options, odd = SAME_AS_RUN[case]
    write_player(provider, **player)
    replies = {False: iter([*odd, *map(click, "AAD")]), True: cycle([*odd[2:3], say("The fourth."), *odd[-1:], WAIT])}
    provider.answer = lambda asked: next(replies[asked.is_expert], WAIT)
    ablation = [*filter(None, [options.get("ablation"), options.get("expert") and "oracle-expert"])]
    manifest = write_manifest(
        suites=["single-self-async@1" if "clock" in options else "single-self-sync@1"],
        conditions={"it": {"ablation": ablation}},
        clock="tokens",
        reflections=False,
    )
    assert cli("run", manifest).exit_code == 0
    run = gptnt_ray.load("output/batch")
    game, steps = run.games.collect().row(0, named=True), run.steps.collect().rows(named=True)
    steps = sorted((step for step in steps if step["input_tokens"]), key=lambda step: step["observed_at"])
    sent = {is_expert: [r.messages for r in provider.requests if r.is_expert == is_expert] for is_expert in (0, 1)}
    provider.close()

    env = make_env("Wires-234", player="mock", **options)
    is_team, result = hasattr(env, "agent_iter"), env.reset()
    for role in [step["role"] for step in steps]:
        step = steps.pop(
            next(n for n, each in enumerate(steps) if each["role"] == getattr(env, "agent_selection", role))
        )
        stored = (game["game_id"], step["role"], step["step"])
        messages = (env.last() if is_team else result)[0]["messages"]
        assert messages == run.request(*stored)
        assert plain(messages) == plain(sent[step["role"] == "expert"].pop(0))
        [response] = run.responses(*stored)
        parts = {part.get("id"): part["content"] for part in response["parts"]}
        text = (f"<think>{parts['content']}</think>" if "content" in parts else "") + parts.get(None, "")
        known = {"reasoning": parts.get("reasoning"), "is_cut_off": response["finish_reason"] == "length"}
        result = env.step(Sampled(text, step["input_tokens"], step["output_tokens"], **known))
    _, reward, is_over, _, info = env.last() if is_team else result
    assert (info["outcome"], info["state"]) == (game["outcome"], json.loads(game["final_state"]))
    assert (game["outcome"], game["strikes"], reward, is_over) == ("solved", 1, 1, True)
    if case == "short history":
        assert step["turns_dropped"] > 0


def test_an_agents_own_instructions_are_in_its_observation_and_it_needs_no_key():
    agent = "{system_prompt: Be calm., instructions: Never guess.}"
    lines = ["# @package player", "defaults: [claude-sonnet-5-5, _self_]", f"action_predictor: {{agent: {agent}}}"]
    write("configs/player/mine.yaml", "\n".join(lines))
    observation, _ = make_env(WIRES, player="mine", **WITH_ORACLE).reset()
    assert observation["messages"][0]["content"].startswith("Be calm.\n\nNever guess.")


def test_a_win_gives_both_agents_1_and_the_truth_is_only_in_info():
    env, rewards = make_env(WIRES, **IN_WORDS), {"defuser": [], "expert": []}
    env.reset()
    assert env.observe("expert") == {"messages": []}
    for agent in env.agent_iter():
        observation, reward, is_over, _, info = env.last()
        rewards[agent].append(reward)
        serial = info["state"]["widgets"][0]["serialNumber"]
        assert observation.keys() == {"messages"}
        assert serial not in str(observation)
        env.step(None if is_over else following(observation, info) if agent == "defuser" else tagged(WAIT))
    assert rewards == {"defuser": [0, 0, 1], "expert": [0, 1]}
    assert env.observe("defuser")["messages"][-1]["role"] == "assistant"
    with pytest.raises(InputError, match=r"the game is over \(solved\).*reset"):
        env.step(tagged(WAIT))


@pytest.mark.slow
def test_progress_adds_up_to_1_for_every_module_type():
    missions = training_missions(len(MODULE_IDS))
    env = make_env(missions, expert="reference", rewards={"win": 0, "progress": 1}, **IN_WORDS)
    for mission in missions:
        env.reset(options={"mission": mission})
        steps = gptnt_ray.play(mission, reflections=False).steps
        rewards = [env.step(step.raw_output)[1] for step in steps if step.role == "defuser" and not step.is_reflection]
        assert (sum(rewards), min(rewards)) == (pytest.approx(1), 0)
        assert sum(map(bool, rewards)) > 1 or mission.components[0] in ("BigButton", "Wires", "Venn", "Morse")


@pytest.mark.parametrize("module", ["Maze", "Password", "Morse"])
def test_undoing_a_right_move_and_making_it_again_earns_nothing(module):
    [mission] = training_missions(1, module)
    mission = mission.model_copy(update={"force_modules_to_front": True})
    env = make_env(mission, rewards={"progress": 1, "strikes": 1, "format": 1}, **WITH_ORACLE)
    observation, info = zoomed_in(env)
    right = info["correct_moves"][0]
    back = re.sub("up|down|left|right", lambda way: OPPOSITE[way[0]], right)
    rewards, grades = [], []
    for move in [right, back] * 3:
        observation, reward, _, _, info = env.step(following(observation, {"correct_moves": [move]}))
        rewards.append(reward)
        grades.append(info["grade"])
    assert grades == ["progress", "neutral"] * 3
    assert 0 < rewards[0] < 1
    assert rewards[1:] == [0] * 5


def test_a_strike_costs_both_and_a_bad_reply_only_its_writer_and_the_turn():
    env = make_env("Wires-234", rewards={"strikes": 0.25, "format": 0.5}, **IN_WORDS)
    env.reset()
    seen = []
    for reply in [tagged(click("A")), "Hello", tagged(click("A")), tagged(WAIT), "", tagged(WAIT), tagged(click("A"))]:
        env.step(reply)
        seen.append((env.rewards["defuser"], env.rewards["expert"]))
    assert seen == [(0, 0), (0, -0.5), (-0.25, -0.25), (0, 0), (-0.5, 0), (0, 0), (0, 0)]
    assert env.infos["expert"]["reward_parts"] == {"win": 0, "strikes": -1, "format": -1}
    assert env.infos["expert"]["state"]["timerModule"]["secondsRemaining"] == 81 - 3 - 3 * 3 * 1.25


@pytest.mark.parametrize("duplicate", [copy.copy, lambda env: env.copy(), lambda env: pickle.loads(pickle.dumps(env))])
def test_copies_go_their_own_ways_and_a_partner_is_not_asked_again(duplicate, provider):
    write_player(provider)
    provider.answer = lambda asked: say(f"Advice {random.random()}")
    env = make_env([WIRES, "Wires-100002", "Wires-100003"], expert="mock", rewards={"format": 1}, **IN_WORDS)
    observation, info = zoomed_in(env, WIRES)
    env.step("bad")
    twin = duplicate(env)
    assert len(provider.requests) == 2

    lost, won = env.step(tagged(WAIT)), twin.step(following(observation, info))
    assert (lost[1:3], won[1:3]) == ((0, False), (1, True))
    assert won[0]["messages"][:-1] == lost[0]["messages"][:-2]
    assert [env.reset()[1]["mission"] for _ in range(5)] == [twin.reset()[1]["mission"] for _ in range(5)]


class Counting:
    def __init__(self):
        self.calls = []

    def recall(self, past):
        self.calls.append(len(past))
        return f"{len(self.calls)} calls"


def test_each_game_has_its_own_parts_and_a_copy_keeps_what_they_chose():
    def slipping(command, situation):
        return gptnt_ray.sdk.SendMessageAction(message=str(uuid.uuid4()))

    env = make_env(WIRES, player=Player.create("qwen3-8-27b", memory=Counting(), actor=slipping), **WITH_ORACLE)
    first, _ = env.reset()
    observation, *_ = env.step(json.dumps(WAIT))
    assert "<memory>\n2 calls" in newest(observation)
    twin = env.copy()
    assert twin._game.messages("defuser") == observation["messages"]
    assert ["<memory>\n3 calls" in newest(each.step(json.dumps(WAIT))[0]) for each in (env, twin)] == [True, True]
    assert env.reset()[0] == first


def test_copies_in_threads_share_a_partner_and_a_fork_does_not_disturb_it(provider):
    write_player(provider)
    env = make_env(WIRES, expert="mock", limits={"retries": 0}, **IN_WORDS)
    env.reset()
    child = multiprocessing.get_context("fork").Process(target=make_env(WIRES, **IN_WORDS).reset)
    child.start()
    child.join()
    with ThreadPoolExecutor(4) as threads:
        steps = [threads.submit(lambda twin: [twin.step("") for _ in range(3)], env.copy()) for _ in range(4)]
        assert [len(each.result(timeout=60)) for each in steps] == [3] * 4
    assert (child.exitcode, len(provider.requests)) == (0, 12)


@pytest.mark.parametrize("opening", ["", "<think>"])
def test_a_thinking_models_reasoning_is_set_apart_even_if_its_chat_template_opened_it(opening):
    env = make_env(WIRES, player="qwen3-8-27b", **WITH_ORACLE)
    env.reset()
    observation, *_, info = env.step(f"{opening}Zoom in.</think>{json.dumps(click('A'))}")
    assert (info["errors"], info["state"]["modules"][0]["inFocus"]) == ([], True)
    assert observation["messages"][2] == {
        "role": "assistant",
        "content": json.dumps(click("A")),
        "reasoning": "Zoom in.",
    }


def test_reset_takes_back_the_mission_of_an_info_and_refuses_a_misspelt_option():
    env = make_env(training_missions(5, "Wires"), **WITH_ORACLE)
    _, info = env.reset(seed=0)
    assert [env.reset(options={"mission": info["mission"]})[1] for _ in range(3)] == [info] * 3
    with pytest.raises(InputError, match="Did you mean 'mission'"):
        env.reset(options={"misson": WIRES})
    with pytest.warns(UserWarning, match="an official mission"):
        env.reset(options={"mission": "Wires-234"})


def test_errors_are_those_of_the_last_reply_though_it_is_still_on_its_way():
    env = make_env(WIRES, clock="tokens", **IN_WORDS)
    env.reset()
    env.step("Junk")
    assert ("action_not_present" in env.infos["defuser"]["errors"], env.infos["defuser"]["grade"]) == (True, None)


def test_a_copy_keeps_replies_that_are_on_their_way():
    env = make_env(WIRES, clock={"fixed_s": 2}, **IN_WORDS)
    env.reset()
    env.step(Sampled(tagged(say("Slowly.")), 0, 1000))
    env.step(tagged(say("Quickly.")))
    twin = env.copy()
    for each in (env, twin):
        while each.agent_selection == "expert":
            each.step(tagged(WAIT))
    assert env.last() == twin.last()
    assert env.infos["defuser"]["state"]["timerModule"]["secondsRemaining"] == 81 - 2 - 15 - 0.5


def test_fresh_rules_are_drawn_from_the_seed_and_are_those_of_the_manual():
    env = make_env(WIRES, defuser="reference", rules="fresh", **IN_WORDS)
    (first, info), (second, _), (again, _) = env.reset(seed=1), env.reset(), env.reset(seed=1)
    assert first["messages"][1] == again["messages"][1] != second["messages"][1]
    played = gptnt_ray.play(WIRES, rules=info["rules"], reflections=False)
    ends = [env.step(step.raw_output) for step in played.steps if step.role == "expert" and not step.is_reflection]
    assert ends[-1][1:3] == (1, True)


def test_a_mission_that_is_given_to_reset_gets_its_own_manual_pages():
    env = make_env(WIRES, ablation=["solo", "text-view"])
    assert "Knob" not in str(env.reset()[0])
    assert "Knob" in str(env.reset(options={"mission": "NeedyKnob-Wires-100001"})[0]["messages"][1])


def test_a_partners_fault_is_no_loss_and_the_game_cannot_go_on(provider):
    write_player(provider)
    provider.answer = lambda asked: Fault(500)
    env = make_env(WIRES, expert="mock", limits={"retries": 0}, **IN_WORDS)
    env.reset()
    with pytest.raises(GameFailedError, match="unwell"):
        env.step(tagged(WAIT))
    with pytest.raises(InputError, match="cut short"):
        env.step(tagged(WAIT))
    provider.answer = lambda asked: say("Back again.")
    env.reset()
    assert "Back again." in newest(env.step(tagged(WAIT))[0])


def test_it_works_in_a_notebook_and_with_a_players_parts():
    async def in_a_running_loop():
        player = Player.create("qwen3-8-27b", actor=lambda move, _: gptnt_ray.sdk.SendMessageAction(message="Hush."))
        env = make_env(WIRES, player=player, **IN_WORDS)
        env.reset()
        env.step(json.dumps(command("do_nothing")))
        return newest(env.last()[0])

    assert asyncio.run(in_a_running_loop()) == "Hush."


def test_official_missions_are_pointed_out():
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        make_env([WIRES, "Wires-234"])
    assert [(each.filename, str(each.message)[:36]) for each in caught] == [
        (__file__, "1 of these 2 missions are official. ")
    ]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"rewards": {"progres": 1}}, "progres.*Did you mean 'progress'"),
        ({"rewards": {"strikes": -1}}, "strikes.*cannot be negative"),
        ({"rewards": {"win": float("nan")}}, "win.*finite"),
        ({"missions": []}, "list is empty"),
        ({"missions": [WIRES, "Wirez-1"]}, "Did you mean 'Wires'"),
        ({"missions": 7}, "expected a mission file"),
        ({"reward": {}}, "unknown option 'reward'. Did you mean 'rewards'"),
        ({"rules": []}, "list is empty"),
        ({"clock": "wall"}, "Valid: step, tokens"),
        ({"rules": "frsh"}, "unknown rules 'frsh'"),
        ({"ablation": "text"}, "text-view"),
        ({"defuser": "oracle"}, "the oracle is an Expert"),
        ({"defuser": "reference", "expert": "oracle"}, "no agent is left"),
        ({"expert": "reference", "ablation": "solo"}, "no seat to give"),
        ({"expert": "human"}, "a person's seat needs `run`"),
        ({"player": "reference"}, "only a model is sent requests"),
        ({"capabilities": {"thinking": 1}}, "thinking_method"),
    ],
)
def test_a_bad_option_is_named(options, message):
    with pytest.raises(InputError, match=message):
        make_env(**{"missions": WIRES, **options})


@pytest.mark.parametrize("action", [None, 3, b"text", {"action": "click"}, ["text"]])
def test_an_action_that_is_not_text_is_refused_and_costs_nothing(action):
    env = make_env(WIRES, **IN_WORDS)
    with pytest.raises(InputError, match="Call reset"):
        env.step("")
    env.reset()
    before = env.last()
    with pytest.raises(InputError, match="an action is the text of a model's reply"):
        env.step(action)
    assert env.last() == before
    env.step("")


def test_games_are_played_at_once_in_the_callers_event_loop_and_keep_their_calls(provider):
    write_player(provider, capabilities=SMALL)
    both_have_asked, logprobs = (
        Barrier(2, timeout=30),
        [{"token": "D", "logprob": -0.5, "bytes": [68], "top_logprobs": []}],
    )

    def answer(asked):
        both_have_asked.wait()
        return Text(tagged(click("AD"[asked.turn])), logprobs=logprobs)

    async def play_two():
        options = {"ablation": "oracle-expert", "reflections": False}
        return await asyncio.gather(*(gptnt_ray.play_async("Wires-234", "mock", **options) for _ in range(2)))

    provider.answer = answer
    games = asyncio.run(play_two())
    assert ([game.outcome for game in games], len(provider.requests)) == (["solved", "solved"], 4)
    assert games[0].request("defuser", 2) == provider.requests[-1].messages
    assert games[0].responses("defuser", 2)[-1]["provider_details"]["logprobs"] == logprobs
