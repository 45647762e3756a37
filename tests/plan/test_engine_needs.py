"""The flags that are derived for a served player, and what of them and of `env` is in its id."""

import pytest

from gptnt_ray.cluster.serving.engines import command_line
from gptnt_ray.config.errors import InputError
from gptnt_ray.experiments.serving import Serving
from gptnt_ray.plan.identity import serving_ingredients
from gptnt_ray.runner.batch import pool_spec, served_models
from mocks.projects import plan_of, write

QWEN = "qwen3-8-27b"
OUT_LOUD = {"capabilities": {"thinking_method": "thinking-out-loud"}}


def thinking(is_on):
    return {"model_settings": {"extra_body": {"chat_template_kwargs": {"enable_thinking": is_on}}}}


def served(entry=None, keys=None, **serving):
    """Gives the engine's command line, and the ids of the setups."""
    entry = {"player": QWEN, "name": "own", **(entry or {})}
    plan = plan_of(players=[entry], serving={"own": {"model": "Qwen/Qwen3.8-27B", **serving}}, **(keys or {}))
    model = served_models(plan, [pool_spec(plan, "own")])["own"]
    return " ".join(command_line(model.serving, name="N", host="H", port=1, key_file="K")), set(plan.resolved)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("entry", "serving", "parser"),
    [
        ({}, {}, "qwen3"),
        ({}, {"model": "/sft/final"}, "qwen3"),
        ({}, {"model": "/weights/Qwen3-VL-8B-Instruct"}, None),
        ({}, {"model": "/ckpt/Qwen3.8-27B-frozen-encoder/instruction-tuned"}, "qwen3"),
        ({}, {"model": "/scratch/qwen3-baselines/gemma-4-31b"}, "gemma4"),
        (thinking(False), {"model": "/ckpt/qwen3.8_no_thinking", "engine": "sglang"}, None),
        ({}, {"model": "org/unknown"}, None),
        ({}, {"model": "deepseek-ai/DeepSeek-R1-0528-Qwen3-8B", "engine": "sglang"}, "deepseek-r1"),
        ({}, {"engine": "transformers"}, None),
        (OUT_LOUD, {}, "qwen3"),
        (thinking(False), {}, None),
        ({"player": "qwen3-5-27b"}, {}, None),
        ({}, {"args": {"reasoning_parser": "mine"}}, "mine"),
        ({}, {"args": {"reasoning-parser": None}}, None),
        ({}, {"args": {"config": "flags.yaml"}}, None),
        ({}, {"command": "vllm serve --reasoning-parser mine"}, "mine"),
        ({}, {"command": "vllm serve {model} --port {port}"}, None),
    ],
)
def test_a_player_that_reasons_apart_gets_its_models_parser(entry, serving, parser):
    stated = served(entry, **serving)[0].split("--reasoning-parser ")[1:]
    assert [each.split()[0] for each in stated] == ([parser] if parser else [])


@pytest.mark.slow
def test_a_derived_parser_is_in_the_id_as_a_stated_one_is_and_a_derived_limit_is_not():
    line, ids = served()
    assert ids == served(args={"reasoning-parser": "qwen3"})[1] != served(args={"reasoning-parser": None})[1]
    assert '--limit-mm-per-prompt {"image": 17, "video": 0}' in line
    (setup,) = plan_of(players=["qwen3-5-27b"], serving={"qwen3-5-27b": "Qwen/Qwen3.5-27B"}).resolved.values()
    assert "engine_args" not in setup.ingredients["defuser"]


@pytest.mark.slow
def test_a_parser_is_never_given_to_a_game_whose_id_lacks_it_unless_it_changes_nothing():
    assert "--reasoning-parser qwen3" in served(keys={"conditions": {"on": {}, "off": thinking(False)}})[0]
    with pytest.raises(InputError, match=r"serving\.own: own thinks out loud .* reasoning-parser: qwen3\. State that"):
        served(keys={"conditions": {"on": {}, "unsaid": OUT_LOUD | thinking(None)}})


@pytest.mark.slow
def test_the_limit_on_pictures_holds_for_every_role_and_condition():
    write("mine.py", "def observe(observation):\n    return observation\n")
    longer = {"conditions": {"a": {}, "b": {"capabilities": {"preserve_last_frame_for_n_turns": 9}}}}
    assert '"image": 25,' in served(keys=longer)[0]
    assert '"image": 31,' in served(keys={"suites": ["single-solo-player-sync"]})[0]
    assert '"image": 999,' in served({"parts": {"observer": "mine:observe"}})[0]
    assert served(args={"limit-mm-per-prompt.image": 4})[0].count("limit-mm") == 1
    assert "limit-mm" not in served(engine="sglang")[0]


def ingredients(env, *, is_timed=False, **serving):
    return serving_ingredients(Serving(model="m", env=env, **serving), "m", is_timed=is_timed)


@pytest.mark.parametrize(
    ("name", "value", "counts"),
    [
        ("VLLM_BATCH_INVARIANT", "1", True),
        ("VLLM_MODEL_REDIRECT_PATH", "/w/names.json", True),
        ("VLLM_LORA_RESOLVER_CACHE_DIR", "/w/adapters", True),
        ("VLLM_PLUGINS", "", True),
        ("VLLM_LOGGING_LEVEL", "DEBUG", False),
        ("VLLM_CACHE_ROOT", "/scratch", False),
        ("VLLM_ENGINE_READY_TIMEOUT_S", "900", False),
        ("VLLM_EXECUTE_MODEL_TIMEOUT_SECONDS", "900", False),
        ("VLLM_LOG_MODEL_INSPECTION", "1", False),
        ("VLLM_MAX_NUM_TOKENS", "1024000", True),
        ("VLLM_API_KEYS", "made-up,another", False),
        ("VLLM_DB_PWD", "made-up", False),
        ("VLLM_WORKER_MULTIPROC_METHOD", "spawn", False),
        ("VLLM_S3_SECRET", "made-up-0123", False),
        ("HF_HOME", "/scratch", False),
        ("HF_HUB_OFFLINE", "1", False),
        ("HF_TOKEN", "made-up-0123", False),
        ("https_proxy", "me:made-up@proxy:3128", False),
        ("PYTORCH_CUDA_ALLOC_CONF", "expandable_segments:True", False),
    ],
)
def test_a_variable_is_in_the_id_if_it_can_move_a_score_wherever_it_is_set(monkeypatch, name, value, counts):
    wanted = {"engine_variables": {name: value}} if counts else {}
    assert ingredients({name: value}, is_timed=True) == wanted
    monkeypatch.setenv(name, value)
    assert (ingredients({}), ingredients({name: None})) == (wanted, {})


def test_a_thread_count_is_speed_and_the_shells_is_the_machines(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "16")
    assert ingredients({}, is_timed=True) == ingredients({"OMP_NUM_THREADS": 4}) == {}
    assert ingredients({"OMP_NUM_THREADS": 4}, is_timed=True) == {"engine_variables": {"OMP_NUM_THREADS": "4"}}
    assert ingredients({"QUANTIZATION": "q4"}) == ingredients({}, command="env QUANTIZATION=q4 vllm serve") != {}
