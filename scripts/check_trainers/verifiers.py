"""Run `vf-eval` on the adapter, and compare what reaches a scripted model with what `make_env` asks."""

import json
import re
import subprocess
import sys
import threading
from collections import defaultdict
from http.server import BaseHTTPRequestHandler, HTTPServer
from itertools import pairwise
from pathlib import Path
from tempfile import mkdtemp

from transformers import AutoTokenizer

import gptnt_ray
from gptnt_ray.experiments.official import is_official
from gptnt_ray.game.mission import KtaneMissionSpec
from mocks.projects import write_player
from mocks.provider import WAIT, Fault, Provider, Text, click, say, tagged
from scripts.check_trainers import TEXT_MODEL

ALONE = {"expert": "oracle", "ablation": ["text-view"]}
PLACES = ["first", "second", "third", "fourth", "fifth", "sixth"]


def vf_eval(url, *flags, model="mock", **options):
    """Give the episodes of a run on two Wires missions."""
    output, command = Path(mkdtemp(dir=".")), [Path(sys.executable).with_name("vf-eval"), "gptnt-verifiers", *flags]
    command += ["--model", model, "--client.base-url", f"{url}/v1", "--client.api-key-var", "NO_KEY", "-n", "2"]
    for name, value in (options if "official" in options else {"modules": ["Wires"], **options}).items():
        if isinstance(value, dict):
            command += [f"--env.taskset.{name}.{key}={inner}" for key, inner in value.items()]
        else:
            command += [f"--env.taskset.{name}", *([value] if isinstance(value, str) else value)]
    done = subprocess.run([*command, "--no-push", "--no-rich", "-o", output], capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(done.stderr)
    (path,) = output.glob("*/traces.jsonl")
    episodes = [*map(json.loads, path.read_text().splitlines())]
    assert len(episodes) >= 2
    return episodes


def mission_of(episode):
    return KtaneMissionSpec(**episode["task"]["data"]["mission"])


def reward_of(trace):
    return sum(each["score"] * each["weight"] for each in trace["rewards"].values())


def obedient(text):
    """Do what the oracle said last."""
    places = re.findall(r"Now cut the (\w+) wire", text)
    return tagged(click("ABCDEF"[PLACES.index(places[-1])] if places else "A"))


class Model:
    """A server that keeps each trace's calls. `script(request, turn)` gives a `Text`."""

    def __init__(self, script):
        self.calls, self.provider = defaultdict(list), Provider()

        def answer(request):
            calls = self.calls[request.headers["X-Session-ID"]]
            calls.append((request, reply := script(request, len(calls))))
            return reply

        self.provider.answer = answer

    def next_action(self, trace, observation):
        request, reply = self.calls[trace["id"]].pop(0)
        assert request.messages == observation["messages"], "a request is not make_env's"
        is_cut_off = reply.finish == "length"
        written = request.max_tokens if is_cut_off else 20
        return gptnt_ray.Sampled(reply.text, request.tokens, written, reasoning=reply.thinking, is_cut_off=is_cut_off)

    def is_used_up(self):
        return not any(self.calls.values())


def check_one_agent():
    """In each group, one game is won after a blank reply and a right one that was cut off. The other runs out."""
    winners = {}

    def script(request, turn):
        if turn == 0:
            return Text(tagged(click("A")), thinking="I zoom in.")
        view, trace = request.messages[3]["content"][-1]["text"], request.headers["X-Session-ID"]
        if winners.setdefault(view, trace) != trace:
            return Text(tagged(WAIT))
        return Text("" if turn == 1 else obedient(request.text), "length" if turn == 2 else "stop")

    model = Model(script)
    options = ALONE | {"rules": ["fresh"], "rewards": {"win": 2, "progress": 1, "format": 0.25}}
    episodes = vf_eval(model.provider.url, "-r", "2", "--sampling.max-tokens", "500", **options)
    groups = defaultdict(list)
    for episode in episodes:
        (trace,), env = episode["traces"], gptnt_ray.make_env(mission_of(episode), **options)
        (observation, info), total = env.reset(options={"rules": trace["info"]["rules"]}), 0
        while not info["outcome"]:
            observation, reward, *_, info = env.step(model.next_action(trace, observation))
            total += reward
        assert (reward_of(trace), trace["metrics"]) == (total, info["reward_parts"])
        groups[mission_of(episode), trace["info"]["rules"]].append((info["outcome"], reward_of(trace)))
    assert model.is_used_up()
    assert [sorted(group) for group in groups.values()] == [[("solved", 2.5), ("timeout", 0)]] * 2, groups
    assert {(each.max_tokens, each.body.get("temperature")) for each in model.provider.requests} == {(500, 0.6)}
    assert len({rules for _, rules in groups}) == 2
    assert {mission for mission, _ in groups} == {*gptnt_ray.training_missions(2, "Wires", seed=1)}
    print(f"verifiers, one agent: {len(model.provider.requests)} requests are make_env's, and 2 of 4 games are won.")


def check_self_play():
    """Pictures are dropped from the history, so a request is not the last one and two more messages."""
    model = Model(lambda request, turn: Text(tagged(say(f"Turn {turn}.") if request.is_expert else click("A"))))
    options = {"rewards": {"strikes": 0.5}}
    episodes = vf_eval(model.provider.url, "--env.expert.model", "other", split="train", **options)
    sent = [[request for request, _ in calls] for calls in model.calls.values()]
    assert any(new.messages[: len(old.messages)] != old.messages for each in sent for old, new in pairwise(each))
    assert {(each.is_expert, each.body["model"]) for each in model.provider.requests} == {(0, "mock"), (1, "other")}
    assert {each.body.get("max_tokens") for each in model.provider.requests} == {1000}
    for episode in episodes:
        traces, totals = {trace["agent"]["name"]: trace for trace in episode["traces"]}, defaultdict(float)
        env = gptnt_ray.make_env(mission_of(episode), **options)
        env.reset()
        for role in env.agent_iter():
            observation, reward, is_over, *_ = env.last()
            totals[role] += reward
            env.step(None if is_over else model.next_action(traces[role], observation))
        assert {role: reward_of(trace) for role, trace in traces.items()} == totals
        assert any(totals.values())
    assert model.is_used_up()
    assert {*map(mission_of, episodes)} == {*gptnt_ray.training_missions(2, "Wires")}
    print(f"verifiers, self-play with pictures: {len(model.provider.requests)} requests are make_env's.")


def check_faults():
    provider = Provider()
    write_player(provider, "partner")
    cases = [
        ("the key is wrong", {"expert": "partner"}, "partner", Fault(401, "the key is wrong")),
        ("the server is down", {}, "mock", Fault(400, "the server is down")),
        ("broke off", ALONE, "mock", Text("", "content_filter")),
    ]
    for cause, options, name, fault in cases:
        provider.answer = lambda r, name=name, fault=fault: fault if r.turn and r.body["model"] == name else WAIT
        for episode in vf_eval(provider.url, **options):
            assert not episode["ok"]
            assert cause in episode["errors"][0]["message"], episode["errors"]
            assert {(trace["ok"], len(trace["rewards"])) for trace in episode["traces"]} == {(False, 0)}
    print("verifiers: a fault of a partner or a server is an error, with no reward.")


def check_official_missions():
    provider, options = Provider(), ALONE | {"official": "single-self-sync"}
    episodes = vf_eval(provider.url, "--env.defuser.max-turns", "1", **options)
    assert [(episode["ok"], is_official(mission_of(episode))) for episode in episodes] == [(True, True)] * 2
    try:
        refusal = vf_eval(provider.url, split="train", **options)
    except RuntimeError as error:
        refusal = str(error)
    assert "cannot be tested on them" in refusal
    episodes = vf_eval(provider.url, "--client.type", "train", model=TEXT_MODEL, **options)
    assert ["kept for testing" in episode["errors"][0]["message"] for episode in episodes] == [True] * 2
    print("verifiers: official missions are played when they are asked for, and never in training.")


def check_training_client():
    """This client sends token ids, to a route of vLLM's."""
    tokenizer, prompts, sampled = AutoTokenizer.from_pretrained(TEXT_MODEL), [], set()

    class Engine(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            prompts.append(body["token_ids"])
            sampled.add((body["sampling_params"].get("max_tokens"), body["sampling_params"].get("temperature")))
            ids = [*tokenizer.encode(obedient(tokenizer.decode(prompts[-1]))), tokenizer.eos_token_id]
            logprobs = {"content": [{"token": f"token_id:{each}", "logprob": -1} for each in ids]}
            self.send_response(200)
            self.end_headers()
            choice = {"token_ids": ids, "logprobs": logprobs, "finish_reason": "stop"}
            self.wfile.write(json.dumps({"choices": [choice]}).encode())

        def log_message(self, *_):
            pass

    server = HTTPServer(("127.0.0.1", 0), Engine)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    url, expected = f"http://127.0.0.1:{server.server_port}", []
    for episode in vf_eval(url, "--client.type", "train", model=TEXT_MODEL, split="train", **ALONE):
        env = gptnt_ray.make_env(mission_of(episode), **ALONE)
        observation, info = env.reset()
        while not info["outcome"]:
            messages = gptnt_ray.as_text(observation["messages"])
            expected.append(tokenizer.apply_chat_template(messages, add_generation_prompt=True)["input_ids"])
            observation, *_, info = env.step(obedient(messages[-1]["content"]))
        assert reward_of(episode["traces"][0]) == 1, episode["errors"]
    assert sorted(prompts) == sorted(expected)
    assert sampled == {(1000, None)}, sampled
    print(f"verifiers, training client: {len(prompts)} prompts have the tokens of make_env's requests.")


def check():
    check_one_agent()
    check_self_play()
    check_faults()
    check_official_missions()
    check_training_client()
