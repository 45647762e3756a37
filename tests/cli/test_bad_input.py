"""Bad input ends with status 2 and names the file, the field and the nearest valid value, before Ray starts."""

import sys
from pathlib import Path

import pytest
import yaml

from gptnt_ray.runner import run as run_workflow
from mocks.projects import cli, plan_of, write, write_manifest, write_player, write_suite
from tests.support.bench import mission


@pytest.fixture(autouse=True)
def no_ray(monkeypatch):
    monkeypatch.setattr(run_workflow, "connect_ray", lambda _: pytest.fail("Ray was started"))


def refusal(*arguments):
    result = cli(*arguments)
    assert (result.exit_code, result.stdout) == (2, "")
    assert not Path("output").exists()
    return result.stderr


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"players": ["refrence"]}, "players.0.player: unknown player 'refrence'. Did you mean 'reference'?"),
        (
            {"players": [{"player": "reference", "provider": "vlm"}]},
            "players.0.provider: unknown provider 'vlm'. Did you mean 'vllm'?",
        ),
        (
            {"players": [{"player": "reference", "cuont": 2}]},
            "players.0.cuont: unknown key 'cuont'. Did you mean 'count'?",
        ),
        ({"players": ["reference", "reference"]}, "players.1: 'reference' is on the roster twice"),
        ({"suites": ["multi-self-snc"]}, "suites.0: unknown suite 'multi-self-snc'. Did you mean 'multi-self-sync'?"),
        (
            {"suites": ["multi-self-sync@3"]},
            "suites.0: unknown revision 'multi-self-sync@3'. Did you mean 'multi-self-sync@2'?",
        ),
        ({"suites": ["multi-self-sync@1@2"]}, "suites.0: expected a suite's name"),
        ({"only": {"modules": ["Wire"]}}, "only.modules: unknown module 'Wire'. Did you mean 'Wires'?"),
        ({"only": {"seeds": [235]}}, "only.seeds: unknown seed 235. Did you mean '234'?"),
        ({"only": {"module": "Wires"}}, "only.module: unknown key 'module'. Did you mean 'modules'?"),
        ({"suites": ["multi-self-sync"], "only": {"modules": "Morse", "seeds": 110}}, "only: no mission"),
        ({"room": 2}, "room: unknown key 'room'. Did you mean 'rooms'?"),
        ({"rooms": 0}, "rooms: expected auto, or a whole number from 1 up, found 0."),
        ({"rooms": True}, "rooms: expected auto, or a whole number from 1 up, found true."),
        ({"rooms": "atuo"}, "rooms: expected auto, or a whole number from 1 up, found 'atuo'."),
        ({"attempts_per_mission": True}, "attempts_per_mission: expected a number, found true."),
        ({"clock": "wal"}, "clock.kind: unknown value 'wal'. Did you mean 'wall'?"),
        ({"manual": "nowhere.pdf"}, "manual: nowhere.pdf does not exist"),
        ({"prompts": "~nobody9/x"}, "prompts: ~nobody9/x names no known home folder"),
        ({"prompts": "nowhere"}, "prompts: nowhere is not a folder"),
    ],
)
def test_manifest(keys, words):
    assert f"batch.yaml: {words}" in refusal("run", write_manifest(**{"players": ["reference"]} | keys))


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("suites: [a\nrooms: 2", "line 2, column 6: broken YAML"),
        ("only:\n\tlimit: 2", "Indent with spaces"),
        ("rooms: 1\nrooms: 2", "line 2, column 1: broken YAML: the key 'rooms' is given twice"),
        ("a: 1\nrooms:\xa02\nb: 1", "no-break space"),
        ("", "expected keys and values"),
        ("rooms: !!python/object/apply:os.getcwd []", "broken YAML"),
    ],
)
def test_broken_yaml(text, words):
    message = refusal("run", write("batch.yaml", text))
    assert "batch.yaml: " in message
    assert words in message


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["run", "quikstart"], "Did you mean 'quickstart'?"),
        (["run", "only.limt=1"], "(with only.limt=1): only.limt: unknown key 'limt'. Did you mean 'limit'?"),
        (["run", "players.3.count=1"], "unknown list position '3'"),
        (["run", "rooms=4", "rooms.each=1"], "rooms is 4, and has no keys"),
        (["run", "quickstart", "rooms"], "expected KEY=VALUE"),
        (["manual", "--rule-seed", "1746"], "unknown rule seed 1746. Did you mean '1764'?"),
        (["results", "nowhere"], "is not a run folder"),
        (["generate-missions", "single"], "Did you mean 'single_module'?"),
        (["new", "player", "Qwen/Qwen3.5-27B"], "Try 'qwen3-5-27b'"),
    ],
)
def test_arguments(arguments, words):
    assert words in refusal(*arguments)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("change", "words"),
    [
        (
            {"capabilities": {"thinking_metod": "x"}},
            "capabilities.thinking_metod: unknown key 'thinking_metod'. Did you mean 'thinking_method'?",
        ),
        ({"capabilities": {"interaction_location_method": "marks"}}, "Did you mean 'set-of-marks'?"),
        ({"capabilities": {"usage_limits": {"input_token_limit": 9}}}, "Did you mean 'input_tokens_limit'?"),
        ({"capabilities": {"structured_output_mode": "tool"}}, "set structured_output_mode to null"),
        ({"capabilities": {"usage_limits": {"input_tokens_limit": 8000}}}, "input_tokens_limit: 8000 is too small"),
        (
            {"settings": {"temprature": 0}},
            "model_settings.temprature: unknown setting 'temprature'. Did you mean 'temperature'?",
        ),
        (
            {"model": {"provider": {"api_key": "${oc.env:MY_KEY}"}}},
            "provider.api_key: set the environment variable MY_KEY.",
        ),
        ({"settings": {"max_output_tokens": 9}}, "unknown setting 'max_output_tokens'"),
        ({"settings": {"openai_reasoning_efort": "low"}}, "Did you mean 'openai_reasoning_effort'?"),
        ({"settings": {"thinking": "none"}}, "model_settings.thinking: expected a valid boolean, or 'minimal'"),
        ({"model": {"modelname": "x"}}, "unexpected keyword argument 'modelname'"),
        ({"model": {"_target_": "pydantic_ai.models.openai.Gone"}}, "pydantic_ai.models.openai.Gone"),
    ],
)
def test_profile(provider, change, words):
    write_player(provider, **change)
    message = refusal("run", write_manifest())
    assert "configs/player/mock.yaml: " in message
    assert words in message
    assert provider.requests == []


@pytest.mark.slow
@pytest.mark.parametrize(
    ("section", "words"),
    [
        ({"action_predictor": None}, "action_predictor: expected keys and values"),
        ({"action_predictor": {"agent": "x"}}, "action_predictor.agent: expected keys and values, found 'x'"),
        ({"action_predictor": {"agent": {"model_setting": {}}}}, "Did you mean 'model_settings'?"),
        ({"action_predictor": {"agent": {"model": "openai/gpt-6-luna"}}}, "Unknown model: openai/gpt-6-luna"),
        ({"capabilities": {"usage_limits": "${nope}"}}, "capabilities.usage_limits: Interpolation key 'nope'"),
        ({"script": "${oc.env:NOPE}"}, "script: set the environment variable NOPE"),
    ],
)
def test_misshapen_profile(provider, section, words):
    path = write_player(provider)
    write(path, yaml.safe_load(path.read_text()) | section)
    assert words in refusal("run", write_manifest())


@pytest.mark.slow
def test_a_missing_key_or_sdk_gives_the_line_that_mends_it(monkeypatch):
    assert "Put ANTHROPIC_API_KEY=... in a .env file" in refusal("run", "players=claude-sonnet-4-6")
    for name in [name for name in sys.modules if name.startswith("pydantic_ai.") and "anthropic" in name]:
        parent, _, child = name.rpartition(".")
        monkeypatch.delattr(sys.modules.get(parent), child, raising=False)
        monkeypatch.delitem(sys.modules, name)
    monkeypatch.setitem(sys.modules, "anthropic", None)
    assert "pip install 'pydantic-ai-slim[anthropic]'" in refusal("run", "players=claude-sonnet-4-6")


def test_own_suites():
    write_suite([mission("Wires")])
    assert "suites.0: 'mine' is not frozen yet" in refusal("run", "suites=mine")
    write_suite([mission("Wires")], rule_seed=1765)
    assert "mine.yaml: suite.manual_rule_seed: unknown rule seed 1765. Did you mean '1764'?" in refusal(
        "suite", "freeze"
    )
    write_suite([mission("Wirse")])
    assert "0.json: components: unknown module 'Wirse'. Did you mean 'Wires'?" in refusal("suite", "freeze")
    write_suite([mission(*["Wires"] * 6, force_modules_to_front=True)])
    assert "holds 1 to 5 modules, not 6" in refusal("suite", "freeze")
    write_suite([mission("Wires")], defuser={"allow_magic_action": True})
    assert "Did you mean 'allow_magic_actions'?" in refusal("suite", "freeze")
    write_suite([mission("Wires")], expert={"communication_style": "async"})
    assert "communication_style: it must be sync" in refusal("suite", "freeze")
    write_suite([mission("Wires", rule_seed=1764)])
    assert "0.json: ruleSeed: the suite would replace it with 1" in refusal("suite", "freeze")
    write("missions/mine/0.json", mission("Wires").model_dump_json().replace("numStrikes", "numStrike"))
    assert "0.json: numStrike: unknown key 'numStrike'. Did you mean 'numStrikes'?" in refusal("suite", "freeze")
    write("missions/mine/0.json", '{"seed": 1,}')
    assert "0.json: line 1, column 1" in refusal("suite", "freeze")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_files_as_windows_saves_them_give_the_same_plan(provider, encoding):
    player = write_player(provider)
    header = "# A note.\n\n# @package player.action_predictor.agent.model\n"
    endpoint = write("configs/player/provider/box.yaml", f"{header}provider: {{base_url: 'http://127.0.0.1:9/v1'}}")
    keys = {"players": [{"player": "mock", "provider": "box"}]}
    clean = plan_of(**keys)
    for path in (player, endpoint):
        path.with_suffix(".yml").write_bytes(path.read_text().replace("\n", "\r\n").encode(encoding))
        path.unlink()
    saved = plan_of(**keys)
    assert saved.games == clean.games
    assert saved.roster["mock"].model.agent["model"]["provider"]["base_url"] == "http://127.0.0.1:9/v1"


def test_an_accent_is_the_same_however_it_is_stored(provider):
    write_player(provider, capabilities={"player_name": "cafe\u0301"})
    assert list(plan_of().roster) == ["caf\u00e9"]


def test_text_in_an_unknown_encoding_is_named():
    Path("batch.yaml").write_bytes("rooms: 1\n# café".encode("latin-1"))
    assert "batch.yaml: line 2 is not UTF-8" in refusal("run", "batch.yaml")


def test_a_name_cannot_steer_the_terminal():
    assert "\x1b" not in refusal("run", write("batch.yaml", '"\\e[2J": 1'))
