"""Model servers on logical GPUs, with a stand-in for the engine."""

import asyncio
import json
import os
import re
import signal
import subprocess
import sys
import threading
from itertools import combinations, pairwise
from pathlib import Path

import httpx2
import psutil
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gptnt_ray.cli import progress
from gptnt_ray.cluster.serving import supervisor
from gptnt_ray.cluster.serving.packing import Placement, pack
from gptnt_ray.cluster.serving.waves import Gpus, plan_waves
from gptnt_ray.experiments.serving import Serving
from gptnt_ray.results.folder import RunFolder
from gptnt_ray.results.gpu_time import read_gpu_seconds
from mocks.actors import actor_processes
from mocks.projects import cli, freeze_suite, games_in, plan_of, write_manifest, write_player
from mocks.provider import Drip, cuts_wires_234
from tests.support.bench import mission
from tests.support.games import SMALL
from tests.support.shared import ROOT
from tests.support.waiting import wait_until

SOLO = ["single-parametric-sync@1"]


def served(model, **settings):
    command = [sys.executable, str(ROOT / "mocks/engine.py"), str(Path.cwd())]
    return {"model": model, "command": command, **settings}


def events(holding):
    lines = Path("events.jsonl").read_text().splitlines() if Path("events.jsonl").exists() else []
    return [event for event in map(json.loads, lines) if holding in event]


def survivors():
    pids = {pid for start in events("engine") for pid in (start["pid"], start["engine"])}
    found = (process for process in psutil.process_iter(["status"]) if process.pid in pids)
    return [process for process in found if process.info["status"] not in (psutil.STATUS_ZOMBIE, psutil.STATUS_DEAD)]


@pytest.fixture
def cluster(ray_instance, no_actor_is_left):
    yield
    assert survivors() == []


def test_each_replica_has_its_own_devices_port_and_key(cluster, provider, monkeypatch):
    monkeypatch.setenv("HF_HOME", "/scratch/hub")
    for name in ("big", "small"):
        write_player(provider, name)
    # Short games could end between two lines of the log, so big's wait until its load has been shown.
    shown, note = threading.Event(), progress.ConsoleDisplay.note

    def note_and_watch(display, text):
        note(display, text)
        if "big, replica 1: 0 running" in text:
            shown.set()

    monkeypatch.setattr(progress.ConsoleDisplay, "note", note_and_watch)
    monkeypatch.setattr(progress, "_LOG_EVERY_S", 0)
    provider.get = lambda path: (200, {}, str(shown.wait(100)))
    args = {"max_model_len": 4096, "wait-for": f"{provider.url}/shown"}
    serving = {"big": served("org/big", gpus=2, args=args), "small": served("org/small", gpus=0.5)}
    serving["small"] |= {"replicas": 2, "env": {"VLLM_BATCH_INVARIANT": True}}
    result = cli("run", write_manifest(suites=SOLO, players=["big", "small"], serving=serving, attempts_per_mission=2))
    assert (result.exit_code, games_in()["outcome"].to_list(), provider.requests) == (0, ["solved"] * 4, [])

    big, *smalls = starts = sorted(events("engine"), key=lambda start: start["model"])
    assert len(big["devices"].split(",")) == 2
    assert smalls[0]["devices"] == smalls[1]["devices"] in {"0", "1", "2", "3"} - {*big["devices"].split(",")}
    assert [big["flags"][flag] for flag in ("--tensor-parallel-size", "--max-model-len")] == ["2", "4096"]
    assert [start["flags"]["--gpu-memory-utilization"] for start in smalls] == ["0.45"] * 2
    assert len({start["key"] for start in starts}) == len({start["flags"]["--port"] for start in starts}) == 3
    assert {request["asked"] for request in events("asked")} == {"big", "small"}
    assert {start["flags"]["--host"] for start in starts} == {"127.0.0.1"}
    assert big["variables"] == {"OMP_NUM_THREADS": None, "HF_HOME": "/scratch/hub", "VLLM_BATCH_INVARIANT": None}
    assert smalls[0]["variables"]["VLLM_BATCH_INVARIANT"] == "1"
    assert json.loads(big["flags"]["--limit-mm-per-prompt"]) == {"image": 17, "video": 0}
    assert "| big, replica 1: 0 running, 0 queued, KV cache 25% full" in result.stderr
    assert len(re.findall(r"big, replica 1, over the run: .* 75% prefix-cache hits", result.stderr)) == 1
    for start in starts:  # whole conversations, each on one replica
        turns = [request["turn"] for request in events("asked") if request["pid"] == start["pid"]]
        assert turns.count(0) == turns.count(1) == turns.count(2)


def test_no_model_is_loaded_for_games_that_the_cap_cannot_pay_for(cluster, provider):
    write_player(provider, "own")
    terms = {
        "serving": {"own": served("org/own")},
        "prices": {"own": {"input_per_million": 9, "output_per_million": 9}},
    }
    result = cli("run", write_manifest(suites=SOLO, players=["own"], budget_usd=0.001, **terms))
    assert (result.exit_code, events("engine")) == (1, [])
    assert "cannot pay for more" in result.stderr


def test_a_fork_serves_its_model_as_its_run_did(cluster, provider):
    write_player(provider, "own")
    serving = {"own": served("org/own", env={"LAB_TOKEN": "made-up-0123"})}
    assert cli("run", write_manifest(suites=SOLO, players=["own"], serving=serving)).exit_code == 0
    fork = ["replay", "output/batch", games_in()["game_id"][0], "--from-step", 2, "--json"]
    assert "Set the environment variable LAB_TOKEN" in cli(*fork).stderr
    os.environ["LAB_TOKEN"] = "made-up-0123"
    before = read_gpu_seconds(RunFolder(Path("output/batch")))
    result = cli(*fork)
    assert read_gpu_seconds(RunFolder(Path("output/batch"))).loading > before.loading > 0
    assert (result.exit_code, json.loads(result.stdout)["outcome"], provider.requests) == (0, "solved", [])
    _, second = events("engine")
    assert [request["turn"] for request in events("asked") if request["pid"] == second["pid"]] == [1, 2]


def test_a_batch_is_not_played_again_unasked_in_a_shell_with_other_variables(cluster, provider):
    write_player(provider, "own")
    manifest = write_manifest(suites=SOLO, players=["own"], serving={"own": served("org/own")})
    os.environ["VLLM_BATCH_INVARIANT"] = "1"
    assert cli("run", manifest).exit_code == 0
    del os.environ["VLLM_BATCH_INVARIANT"]
    assert "What changed: the engine's variable VLLM_BATCH_INVARIANT (1 to unset)." in cli("run", manifest).stderr
    assert len(events("engine")) == 1
    stated = cli("run", manifest, "serving.own.env.VLLM_BATCH_INVARIANT=0", "--dry-run")
    assert "1 of 1 games to play" in stated.stderr


def test_three_models_play_each_other_on_room_for_two(cluster, provider):
    for name in "abc":
        write_player(provider, name, capabilities={"image_dimensions": {"width": 160, "height": 120}})
    serving = {name: served(name, gpus=2) for name in "abc"}
    manifest = write_manifest(suites=["single-pairwise-sync@1"], players=list("abc"), serving=serving, rooms=4)
    plan = cli("run", manifest, "--dry-run").stdout
    assert "Wave 1: a, b (loads a, b)\nWave 2: a, c (loads c)\nWave 3: b, c (loads b)" in plan
    assert events("engine") == []

    assert cli("run", manifest).exit_code == 0
    assert games_in().select("outcome", "retries", "replays").rows() == [("solved", 0, 0)] * 9
    assert sorted(start["model"] for start in events("engine")) == ["a", "b", "b", "c"]


def test_the_next_wave_plays_beside_a_last_game_and_a_slow_stop(cluster, provider, monkeypatch):
    """The game of a and the stop of b last until d has played, on the GPU of c. The run is then interrupted."""
    d_has_played, url, waits, noted = threading.Event(), provider.url, [], []

    class ModelServerThatTellsOfItsStop(supervisor.ModelServer):
        async def stop(self, keep_log):
            await asyncio.to_thread(httpx2.get, f"{url}/stop/{self._name}", trust_env=False, timeout=None)
            return await super().stop(keep_log=keep_log)

    def get(path):
        if path == "/stop/b":
            waits.append(d_has_played.wait(100))
        if path == "/stop/d":
            noted.append(read_gpu_seconds(folder))
            d_has_played.set()
            os.kill(os.getpid(), signal.SIGTERM)

    monkeypatch.setattr(supervisor, "ModelServer", ModelServerThatTellsOfItsStop)
    monkeypatch.setattr(supervisor, "_STOPPING_S", 120)
    monkeypatch.setattr("gptnt_ray.cluster.scheduler._LAST_CALLS_S", 0)
    monkeypatch.setattr("gptnt_ray.results.gpu_time._WRITING_S", 0.1)
    provider.get, folder = get, RunFolder(Path("output/batch"))
    serving = {name: served(name, gpus=gpus) for name, gpus in zip("abcd", (2, 0.5, 1, 1), strict=True)}
    serving["a"]["args"] = {"game-seconds": 120}
    for name in serving:
        write_player(provider, name, capabilities=SMALL)
    result = cli("run", write_manifest(suites=SOLO, players=[*serving], serving=serving, rooms=4))
    assert (result.exit_code, waits) == (130, [True]), result.stderr
    assert sorted(games_in().filter(outcome="solved")["defuser"]) == ["b", "c", "d"]
    assert events("engine")[-1]["model"] == "d"
    seconds = read_gpu_seconds(folder)
    assert 0 < noted[0].playing <= seconds.playing
    assert min(seconds.loading, seconds.empty) > 0
    [line] = [line for line in result.stderr.splitlines() if line.startswith("GPU hours in output/batch: ")]
    assert line in cli("results", "output/batch").stdout


def test_a_game_waits_for_its_replica_or_moves_to_another_and_a_failed_start_stops_only_its_model(cluster, provider):
    serving = {name: served(name) for name in ("frail", "broken")}
    serving["frail-pair"] = pair = served("frail-pair", replicas=2)
    never_comes_back = 'mkdir first-start || mkdir second-start || exec sleep 600; exec "$0" "$@"'
    pair["command"] = ["env", f"--chdir={Path.cwd()}", "sh", "-c", never_comes_back, *pair["command"]]
    for name in serving:
        write_player(provider, name, capabilities=SMALL)
    result = cli("run", write_manifest(suites=SOLO, players=[*serving], serving=serving, limits={"retries": 0}))
    assert result.exit_code == 1
    assert "broken was stopped: its server failed: it ended before it was ready. OutOfMemoryError" in result.stderr
    assert "The key is [hidden]" in result.stderr
    games = games_in().sort("defuser").select("defuser", "outcome", "turns", "replays", "resumes")
    assert games.rows() == [("frail", "solved", 2, 0, 0), ("frail-pair", "solved", 2, 0, 1)]
    for model in ("frail", "frail-pair"):
        asked = [(request["pid"], request["turn"]) for request in events("asked") if request["model"] == model]
        first, second = dict.fromkeys(pid for pid, _ in asked)
        assert asked == [(first, 0), (first, 1), (second, 1), (second, 2)]
    assert "frail, replica 1, over the run: started 2 times" in result.stderr


def test_a_run_that_ends_while_a_replica_stops_leaves_no_actor(cluster, provider, monkeypatch):
    is_stopping, url = threading.Event(), provider.url

    class ModelServerThatHangs(supervisor.ModelServer):
        async def stop(self, keep_log):
            httpx2.get(f"{url}/stopping", trust_env=False)
            await asyncio.Event().wait()

    monkeypatch.setattr(supervisor, "ModelServer", ModelServerThatHangs)
    monkeypatch.setattr(supervisor, "_STOPPING_S", 2)
    provider.get = lambda path: is_stopping.set() if path == "/stopping" else None
    provider.answer = lambda request: is_stopping.wait(60) and cuts_wires_234()(request)
    for name in ("own", "hosted"):
        write_player(provider, name, capabilities=SMALL)
    result = cli("run", write_manifest(suites=SOLO, players=["own", "hosted"], serving={"own": served("own")}))
    assert (result.exit_code, is_stopping.is_set()) == (0, True)
    wait_until(lambda: not survivors())  # its actor was killed, so its guard ends it


def test_no_engine_outlives_a_killed_actor_or_an_interrupt(cluster, provider, monkeypatch):
    monkeypatch.setattr("gptnt_ray.cluster.scheduler._LAST_CALLS_S", 0)
    write_player(provider, "own")
    write_player(provider, "hosted")
    run_has_ended = threading.Event()

    def answer(request):
        """The hosted Expert has been asked, so the served Defuser is up."""
        if len(provider.requests) == 1:
            [start], [server] = events("engine"), actor_processes("ModelServer")
            engine = [psutil.Process(start[key]) for key in ("pid", "engine")]
            server.kill()
            provider.left = psutil.wait_procs(engine, timeout=60)[1]
            return cuts_wires_234(wire="A")(request)
        os.kill(os.getpid(), signal.SIGTERM)
        run_has_ended.wait(120)
        return cuts_wires_234()(request)

    provider.answer = answer
    keys = {"players": ["own", "hosted"], "anchors": {"best_defuser": "own"}, "serving": {"own": served("own")}}
    plan_keys = {"suites": ["mine"], "only": None, **keys}
    freeze_suite([mission("Wires")], pairing="with_best_defuser")
    result = cli("run", write_manifest(**plan_keys))
    run_has_ended.set()
    assert (result.exit_code, provider.left, len(events("engine"))) == (130, [], 2)


@pytest.mark.ray
def test_sigterm_to_the_whole_process_group_ends_a_serving_run_cleanly(provider):
    """As `timeout` and systemd send it, so Ray's own processes die at the same moment."""
    write_player(provider, "own")
    write_player(provider, "hosted")
    freeze_suite([mission("Wires")], pairing="with_best_defuser")
    keys = {"players": ["own", "hosted"], "anchors": {"best_defuser": "own"}, "serving": {"own": served("own", gpus=0)}}
    command = [sys.executable, "-m", "gptnt_ray", "run", write_manifest(suites=["mine"], only=None, **keys)]
    with subprocess.Popen(command, start_new_session=True) as run:
        provider.answer = lambda request: os.killpg(run.pid, signal.SIGTERM) or Drip()
    assert (run.returncode, Path("output/batch/games.parquet").exists()) == (130, True)
    assert psutil.wait_procs(survivors(), timeout=60)[1] == []


def test_more_gpus_than_there_are_fails_at_once(cluster, provider):
    write_player(provider)
    result = cli("run", write_manifest(serving={"mock": served("m", gpus=2, replicas=3)}))
    assert (result.exit_code, events("engine")) == (2, [])
    assert "mock needs 6 GPUs at once (mock: 3 x 2), and 4 are available" in result.stderr


def test_a_missing_engine_is_named(cluster, provider):
    write_player(provider)
    result = cli("run", write_manifest(serving={"mock": {"model": "m", "command": "no-such-vllm serve"}}))
    assert (result.exit_code, "no-such-vllm is not installed" in result.stderr) == (1, True)


def nodes_chosen(*arguments):
    return {key: each.node_id for key, each in pack(*arguments).items()}


def test_a_replica_never_spans_nodes_nor_a_share_gpus():
    assert pack({"a": 2}, {"x": 1, "y": 1}) is None
    assert pack(dict.fromkeys("abc", 0.6), {"x": 2}) is None
    assert nodes_chosen({"a": 1, "b": 4, "c": 0.5, "d": 0.5}, {"x": 4, "y": 2}) == dict(
        zip("abcd", "yxyy", strict=True)
    )
    assert pack({"a": 1}, {"x": 2}, placed=[Placement("x", 0.5, (0,)), Placement("x", 1, (1,))]) is None
    assert set(nodes_chosen({"a": 0, "b": 0}, {"x": 0, "y": 0}).values()) == {"x", "y"}


def test_shares_that_are_left_on_two_gpus_are_not_taken_to_be_on_one():
    assert pack({"a": 1}, {"x": 2}, placed=[Placement("x", 0.5, (0,)), Placement("x", 0.5, (1,))]) is None


def test_a_gpu_that_is_free_is_taken_before_one_whose_replica_is_stopping():
    stopping = [Placement("x", 1, (0,))]
    assert pack({"a": 1}, {"x": 2}, [], stopping)["a"].devices == (1,)
    assert nodes_chosen({"a": 1}, {"x": 1, "y": 1}, [], stopping) == {"a": "y"}
    assert nodes_chosen({"a": 1}, {"x": 1}, [], stopping) == {"a": "x"}


@given(st.lists(st.sampled_from([0.5, 1, 2]), min_size=2, max_size=7), st.integers(4, 8))
def test_waves_fit_and_cover_every_pairing(sizes, available):
    gpus = Gpus({str(n): Serving(model="m", gpus=size) for n, size in enumerate(sizes)}, {"node": available})
    pairings = {frozenset(pair) for pair in combinations(gpus.servings, 2)}
    waves = list(plan_waves(pairings, gpus))
    assert all(map(gpus.fit, waves))
    assert all(any(pairing <= wave for wave in waves) for pairing in pairings)
    assert len(waves) == 1 or not gpus.fit(gpus.servings)


@pytest.mark.parametrize(("models", "room", "most_loads"), [(3, 2, 4), (5, 2, 11), (6, 4, 9)])
def test_waves_load_each_model_few_times(models, room, most_loads):
    gpus = Gpus({str(n): Serving(model="m") for n in range(models)}, {"node": room})
    waves = [frozenset(), *plan_waves({frozenset(pair) for pair in combinations(gpus.servings, 2)}, gpus)]
    assert sum(len(wave - before) for before, wave in pairwise(waves)) <= most_loads


def test_only_what_can_move_a_score_is_part_of_a_served_game(provider):
    write_player(provider)

    def ids(**serving):
        return set(plan_of(serving={"mock": {"model": "mock", **serving}} if serving else {}).games)

    assert ids() == ids(replicas=3, gpus=2, args={"max-num-seqs": 8}, command="/elsewhere/vllm serve")
    assert ids(args={"seed": 1, "dtype": "half"}) == ids(command="uv run vllm serve --dtype half --seed 1")
    unlike = [
        {},
        {"model": "/sft/final"},
        {"model": "/rl/final"},
        {"engine": "sglang"},
        {"command": "vllm serve -q fp8"},
    ]
    unlike += [{"args": {"quantization": "fp8"}}, {"args": {"load-format": "dummy"}}]
    assert len({ids(**serving).pop() for serving in unlike}) == len(unlike)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("serving", "message"),
    [
        ({"mok": "m"}, "Did you mean 'mock'"),
        ({"mock": {"model": "m", "gpus": 1.5}}, "a whole number of GPUs, or a share of one"),
        ({"mock": {"model": "m", "args": {"--api_key": "x"}}}, "api-key is set by the run"),
        ({"mock": {"model": "m", "env": {"CUDA_VISIBLE_DEVICES": 1}}}, "CUDA_VISIBLE_DEVICES is set by the run"),
        ({"mock": {"model": "m", "env": {"HF_HOME=/big": None}}}, "each key must be a variable's name"),
        ({"mock": {"model": "m", "env": {"PATH": "/cuda/bin:$PATH"}}}, "another variable is not filled in"),
        ({"mock": {"model": "m", "engine": "sglang", "args": {"dp-size": 2}}}, "a multiple of 2 GPUs, and gpus is 1"),
        ({"mock": {"model": "m", "gpus": 2, "args": {"tp": 2, "dp": 2}}}, "needs 4 GPUs, and gpus is 2"),
        ({"mock": {"model": "m", "command": "sglang serve --config mine.yaml"}}, "give SGLang's config in args"),
        ({"reference": "m"}, "no model to serve"),
    ],
)
def test_bad_serving_is_refused(provider, serving, message):
    write_player(provider)
    result = cli("run", write_manifest(players=["mock", "reference"], serving=serving))
    assert (result.exit_code, message in result.stderr) == (2, True)


def test_doctor_needs_no_address_for_a_served_model():
    manifest = write_manifest(players=["qwen3-5-27b"], serving={"qwen3-5-27b": "Qwen/Qwen3.5-27B"})
    result = cli("doctor", manifest, "--live", "--config-only")
    assert (result.exit_code, "The run starts its server." in result.stdout) == (0, True)
