"""One engine: its command line, its variables and its metrics. None of this needs Ray."""

import asyncio
import json
import os
import socket
import sys
import urllib.request
from pathlib import Path
from unittest.mock import patch

import psutil
import pytest
from rich.console import Console
from starlette.responses import PlainTextResponse
from starlette.testclient import TestClient

from gptnt_ray.cli.progress import ConsoleDisplay
from gptnt_ray.cluster.serving.engines import command_line, request_name, takes_our_middleware
from gptnt_ray.cluster.serving.environment import engine_environment, passed_variables
from gptnt_ray.cluster.serving.gate import Gate
from gptnt_ray.cluster.serving.metrics import Load, Meter, read_load
from gptnt_ray.cluster.serving.server import EngineError, EngineProcess, first_error, new_key
from gptnt_ray.experiments.serving import Serving
from gptnt_ray.runner.progress import RunProgress
from mocks.ports import free_port
from mocks.projects import write
from tests.support.shared import ROOT


@pytest.mark.parametrize(
    ("settings", "line", "name"),
    [
        (
            {"gpus": 4, "args": {"pipeline-parallel-size": 2, "limit_mm_per_prompt": {"image": 16}, "x": False}},
            "vllm serve org/m --host H --port 1 --served-model-name N --enable-prompt-tokens-details "
            "--distributed-executor-backend mp --tensor-parallel-size 2 --pipeline-parallel-size 2 "
            '--limit-mm-per-prompt {"image": 16} --no-x',
            "N",
        ),
        (
            {"gpus": 0.5, "args": {"gpu-memory-utilization": 0.3, "enable-prompt-tokens-details": None}},
            "vllm serve org/m --host H --port 1 --served-model-name N --gpu-memory-utilization 0.3",
            "N",
        ),
        (
            {"engine": "sglang", "gpus": 2},
            "python3 -m sglang.launch_server --model-path org/m --host H --port 1 --served-model-name N --config K "
            "--enable-cache-report --enable-metrics --tp-size 2",
            "N",
        ),
        (
            {"command": "sglang serve --pp-size=2", "gpus": 8, "args": {"data-parallel-size": 2}},
            "sglang serve --pp-size=2 --model-path org/m --host H --port 1 --served-model-name N --config K "
            "--enable-cache-report --enable-metrics --tp-size 2 --data-parallel-size 2",
            "N",
        ),
        (
            {"command": "sglang serve", "gpus": 2, "args": {"dp-size": 2}},
            "sglang serve --model-path org/m --host H --port 1 --served-model-name N --config K "
            "--enable-cache-report --enable-metrics --tp-size 1 --dp-size 2",
            "N",
        ),
        (
            {"command": "sglang serve", "gpus": 2, "args": {"dp-size": 2, "enable-dp-attention": None}},
            "sglang serve --model-path org/m --host H --port 1 --served-model-name N --config K "
            "--enable-cache-report --enable-metrics --tp-size 1 --dp-size 2",
            "N",
        ),
        (
            {"command": "vllm serve -tp 2 --no-enable-prompt-tokens-details", "gpus": 4},
            "vllm serve -tp 2 --no-enable-prompt-tokens-details org/m --host H --port 1 --served-model-name N "
            "--distributed-executor-backend mp",
            "N",
        ),
        ({"command": "/x/bin/transformers serve"}, "/x/bin/transformers serve org/m --host H --port 1", "org/m"),
        ({"command": "mine -m {model} -p {port}", "args": {"a": [1, 2]}}, "mine -m org/m -p 1 --a 1 2", "org/m"),
    ],
)
def test_command_lines(settings, line, name):
    serving = Serving(model="org/m", **settings)
    assert " ".join(command_line(serving, name="N", host="H", port=1, key_file="K")) == line
    assert request_name(serving, "N") == name


@pytest.mark.parametrize(
    ("log", "cause"),
    [
        ("usage: vllm [-h]\nvllm serve: error: unrecognized arguments: --x", "vllm serve: error: unrecognized"),
        ("WARNING ImportError: optional\nOSError: no such model\nRuntimeError: failed", "OSError: no such model"),
        ("Loading\nKilled", "Its last output: Killed"),
    ],
)
def test_the_first_real_error_is_found(log, cause):
    assert first_error(log).startswith(cause)


def test_a_key_is_never_read_as_a_flag_or_a_number():
    keys = {new_key() for _ in range(1000)}
    assert (len(keys), all(key[0].isalpha() and key.isalnum() for key in keys)) == (1000, True)


def program(path, line):
    write(path, f"#!/bin/sh\n{line}\n").chmod(0o755)
    return Path(path).absolute()


def started(serving, passed=None):
    """Gives the mock engine's record of its start, the addresses that it listens at, and its load after one call."""

    async def start():
        engine = EngineProcess(serving, "name", new_key(), passed or {})
        try:
            with socket.create_server(("127.0.0.1", 0)) as taken:
                replica = await engine.start([taken.getsockname()[1], free_port()])
            body = json.dumps({"model": "name", "messages": [{"role": "user", "content": "Hello."}]}).encode()
            call = urllib.request.Request(f"{replica.url}/chat/completions", body)
            call.add_header("Authorization", f"Bearer {replica.key}")
            urllib.request.build_opener(urllib.request.ProxyHandler({})).open(call).close()
            event = json.loads(Path("events.jsonl").read_text().splitlines()[0])
            listening = {each.laddr.ip for each in psutil.Process(event["pid"]).net_connections() if not each.raddr}
            with patch("gptnt_ray.cluster.serving.server._METRICS_TIMEOUT_S", 60):
                return event, listening, await engine.load()
        finally:
            await engine.stop(keep_log=False)

    return asyncio.run(start())


MOCK = [sys.executable, str(ROOT / "mocks/engine.py"), "."]
ONE_CALL = Load(running=0, queued=0, cache_share=0.25, prompt_tokens=1000, cached_tokens=750)


@pytest.mark.slow
@pytest.mark.parametrize("command", ["~/vllm/bin/vllm", "env A=1 {home}/vllm/bin/vllm", "~/.local/bin/vllm"])
def test_vllm_finds_the_ninja_beside_it_and_listens_on_loopback(monkeypatch, command):
    monkeypatch.setenv("HOME", str(Path.cwd()))
    monkeypatch.setenv("PATH", str(program("tools/env", 'exec /usr/bin/env "$@"').parent))
    program("vllm/bin/ninja", "")
    Path(".local/bin").mkdir(parents=True)
    Path(".local/bin/vllm").symlink_to(program("vllm/bin/vllm", f'exec {" ".join(MOCK)} "$@"'))
    event, listening, load = started(Serving(model="uncompiled", command=command.format(home=Path.cwd())))
    assert (listening, load) == ({"127.0.0.1"}, ONE_CALL)
    assert ("--middleware" in event["flags"]) == (not command.startswith("env"))


def test_the_gate_wants_the_key_on_every_route_that_runs_the_model(monkeypatch):
    monkeypatch.setenv("VLLM_API_KEY", key := new_key())
    client = TestClient(Gate(PlainTextResponse("Open.")))
    for given, status in (("", 401), ("Bearer ", 401), (f"Bearer {key[:-1]}", 401), (f"Bearer {key}", 200)):
        for path in ("/invocations", "/tokenize", "/health/x"):
            assert client.post(path, headers={"Authorization": given}).status_code == status
    assert [client.get(path).text for path in ("/health", "/metrics")] == ["Open."] * 2


@pytest.mark.parametrize(
    ("settings", "is_gated"),
    [
        ({}, True),
        ({"args": {"middleware": "mine.Own"}}, True),
        ({"args": {"middleware": None}}, False),
        ({"command": "apptainer exec image.sif vllm serve"}, False),
        ({"command": "vllm serve {model} --port {port}"}, False),
        ({"engine": "sglang"}, False),
        ({"env": {"VLLM_USE_RUST_FRONTEND": 1}}, False),
    ],
)
def test_only_an_engine_that_can_load_the_gate_is_given_it(settings, is_gated):
    serving = Serving(model="m", **settings)
    assert takes_our_middleware(serving, engine_environment(serving, {}, "key")) == is_gated


@pytest.mark.slow
def test_sglang_starts_behind_a_proxy_and_takes_its_share_of_all_the_memory(provider, monkeypatch):
    for name, value in {"http_proxy": provider.url, "no_proxy": "example", "CUDA_VISIBLE_DEVICES": "3"}.items():
        monkeypatch.setenv(name, value)
    proxied = []
    provider.get = proxied.append
    tools = program("tools/nvidia-smi", '[ "$1" = --id=3 ] && echo "60000 MiB, 80000 MiB"').parent
    event, _, load = started(Serving(model="m", gpus=0.25, engine="sglang", command=MOCK, env={"PATH": str(tools)}))
    assert (float(event["flags"]["--mem-fraction-static"]) * 60_000, load, proxied) == (0.9 * 20_000, ONE_CALL, [])


@pytest.mark.slow
def test_an_engine_with_no_key_and_no_metrics_is_on_loopback_too():
    assert started(Serving(model="m", gpus=0, engine="transformers", command=MOCK))[1:] == ({"127.0.0.1"}, None)


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux answers at a second loopback address.")
def test_a_command_that_listens_on_the_network_is_ended():
    with pytest.raises(EngineError, match=r"listen on \{host\} alone"):
        started(Serving(model="m", command=[*MOCK, "{model}", "--port", "{port}"]))
    assert not psutil.pid_exists(json.loads(Path("events.jsonl").read_text())["pid"])


@pytest.mark.slow
def test_sglang_gets_its_key_beside_the_flags_of_the_users_own_config():
    write("flags.yaml", "context-length: 4096")
    event, _, load = started(Serving(model="m", engine="sglang", command=MOCK, args={"config": "flags.yaml"}))
    assert (event["flags"]["--context-length"], load) == ("4096", ONE_CALL)


def test_an_engine_gets_its_nodes_variables_then_the_drivers_then_the_manifests(monkeypatch):
    shell = {"HF_HOME": "/driver", "HF_HUB_CACHE": "/hub", "HF_TOKEN": "made-up", "VLLM_A": "1", "VLLM_B": "1"}
    unpassed = {
        "VLLM_API_KEY": "of-another",
        "VLLM_PORT_8000_TCP": "tcp://lab:8000",
        "SGLANG_A": "1",
        "OPENAI_API_KEY": "made-up",
    }
    monkeypatch.setattr(os, "environ", shell | unpassed | {"VLLM_PORT": "9000"})
    serving = Serving(model="m", env={"VLLM_B": False, "VLLM_C": None, "CACHE": "~/cache", "JOBS": 4})
    passed = passed_variables(serving)
    assert passed == shell

    node = {"HF_HOME": "/node", "HF_TOKEN": "old", "VLLM_C": "1", "HOME": "/home/me", "NO_PROXY": "example"}
    monkeypatch.setattr(os, "environ", node)
    found = engine_environment(serving, passed, "its-own")
    wanted = {"HF_HOME": "/node", "VLLM_B": "0", "CACHE": "/home/me/cache", "JOBS": "4", "VLLM_API_KEY": "its-own"}
    assert found.items() >= (shell | wanted | {"no_proxy": "example,127.0.0.1"}).items()
    assert "VLLM_C" not in found


@pytest.mark.parametrize(
    ("driver", "node", "env", "threads"),
    [
        ({}, "1", {}, None),
        ({}, "8", {}, "8"),
        ({"OMP_NUM_THREADS": "1"}, "1", {}, "1"),
        ({"OMP_NUM_THREADS": "1", "PYTHONWARNINGS": "ignore"}, "1", {}, None),
        ({"OMP_NUM_THREADS": "1", "RAY_JOB_CONFIG_JSON_ENV_VAR": "{}"}, "1", {}, None),
        ({"OMP_NUM_THREADS": "6", "RAY_JOB_CONFIG_JSON_ENV_VAR": "{}"}, "1", {}, "6"),
        ({"OMP_NUM_THREADS": "6"}, "8", {"OMP_NUM_THREADS": 1}, "1"),
    ],
)
def test_only_a_thread_count_of_the_users_reaches_an_engine(monkeypatch, driver, node, env, threads):
    monkeypatch.setattr(os, "environ", driver)
    passed = passed_variables(serving := Serving(model="m", env=env))
    monkeypatch.setattr(os, "environ", {"OMP_NUM_THREADS": node})
    assert engine_environment(serving, passed, "key").get("OMP_NUM_THREADS") == threads


@pytest.mark.parametrize("page", ["", "<html>Not found</html>", '{"data": []}', "llamacpp:requests_processing 1\n"])
def test_a_page_that_is_not_an_engines_metrics_gives_no_figures(page):
    assert read_load(page) is None


def test_a_replicas_figures_are_logged_and_outlast_its_restarts(capsys):
    meters = []
    first, _ = Meter.taken_from(meters), Meter.taken_from(meters)
    first.note_start()
    for load in (Load(1, 0, 0.1, 1000, 0), None, Load(5, 9, 0.8, 3000, 1000)):
        first.note(load)
    ConsoleDisplay(Console(soft_wrap=True)).show(RunProgress(4, 0, replicas={"own": meters}))
    lines = "own, replica 1: 5 running, 9 queued, KV cache 80% full, 33% prefix-cache hits | own, replica 2: starting"
    assert lines in capsys.readouterr().out

    first.state, first.latest = "stopped", None
    assert Meter.taken_from(meters) is first
    first.note_start()
    first.note(Load(0, 0, 0, 1000, 1000))
    assert first.summary == (
        "started 2 times, 2.0 running and 3.0 queued on average, at most 9 queued, KV cache at most 80% full, "
        "50% prefix-cache hits"
    )
