"""GPTNT's own project folders, as they are published."""

import json
import shutil
from pathlib import Path

import pytest

from gptnt_ray.experiments import SuiteLock
from gptnt_ray.experiments.freezing import visible_suites
from gptnt_ray.experiments.manifest_file import read_manifest
from gptnt_ray.experiments.manual_profile import VANILLA
from gptnt_ray.plan.plan import make_plan
from gptnt_ray.players.profile import find_profile, read_profile
from mocks.projects import KEY, cli, play_here, turns_of, write
from tests.experiments.test_experiments import FIRST_PUBLISHED, PUBLISHED
from tests.support.shared import DATA, needs_shared_data

pytestmark = needs_shared_data
V1, V2 = DATA / "gptnt/v1", DATA / "gptnt/v2"
LOCK = Path("configs/suites/suites.lock")


def copy(source, target):
    shutil.copytree(source, target, dirs_exist_ok=True, copy_function=shutil.copyfile)
    for folder in (Path(target), *Path(target).rglob("*/")):
        folder.chmod(0o755)


@pytest.fixture(autouse=True)
def first_project(project):
    copy(V1 / "configs", "configs")
    copy(V1 / "runs", "runs")


@pytest.fixture
def keys(monkeypatch):
    for name in ("OPENAI", "ANTHROPIC", "GOOGLE", "AZURE_OPENAI", "ANTHROPIC_FOUNDRY", "PYDANTIC_AI_GATEWAY"):
        monkeypatch.setenv(f"{name}_API_KEY", KEY)
    for name in ("AZURE_OPENAI_ENDPOINT", "ANTHROPIC_FOUNDRY_BASE_URL", "PYDANTIC_AI_GATEWAY_BASE_URL"):
        monkeypatch.setenv(name, "http://127.0.0.1:9")
    for name in ("CF_ACCESS_CLIENT_ID", "CF_ACCESS_CLIENT_SECRET", "OPENAI_API_VERSION"):
        monkeypatch.setenv(name, "made-up")


def test_the_lock_keeps_its_published_digests():
    lock = visible_suites()
    for name, published in FIRST_PUBLISHED.items():
        suite, missions = lock.load_suite(name)
        assert lock.select_entry(name, 1).suite_digest == published
        assert (suite.manual_profile, suite.manual_rule_seed) == (VANILLA, 1)
        assert suite.digest_for(missions) == PUBLISHED[name][0]


def test_the_quickstart_has_440_games_under_the_published_digest():
    games = make_plan(read_manifest("runs/quickstart.yaml")).games.values()
    assert len(games) == 440
    assert {game.setup.suite_digest for game in games} == {FIRST_PUBLISHED["single-pairwise-sync"]}


@pytest.mark.slow
def test_its_offline_players_play():
    records = play_here(suites=["single-pairwise-sync"], players=["test-defuser", "test-expert"])
    assert [record.outcome for record in records] == ["timeout"] * 4
    in_their_own_roles = records[1]
    for role, kind in (("defuser", "interact_game"), ("expert", "send_message")):
        assert {(step.kind, step.errors) for step in turns_of(in_their_own_roles, role)} == {(kind, ())}


@pytest.mark.slow
def test_doctor_reads_and_builds_every_player(keys):
    report = json.loads(cli("doctor", "--config-only", "--json").stdout)
    players = {each["label"]: each for each in report["players"]}
    own = [path.stem for path in (V1 / "configs/player").glob("*.yaml")]
    assert len(own) == 9
    assert [(players[n]["player_name"], players[n]["instantiates"]) for n in own] == [(n, "pass") for n in own]
    assert all(each["player_name"] for each in players.values())  # ours too, over their base file
    assert [(each["name"], each["verdict"]) for each in report["checks"]] == [("Run plan", "skip"), ("Suites", "pass")]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("player", "provider", "system"),
    [
        ("gemini-3-flash-preview", None, "GoogleProvider"),
        ("gemini-3-flash-preview", "gateway_vertex", "GoogleCloudProvider"),
        ("claude-sonnet-4-6", "anthropic", "AnthropicProvider"),
        ("claude-sonnet-4-6", "anthropic_foundry", "AnthropicProvider"),
        ("gpt-5-2", "openai", "OpenAIProvider"),
        ("gpt-5-2", "azure", "AzureProvider"),
        ("qwen3-5-27b", "vllm_box1", "OpenAIProvider"),
    ],
)
def test_every_provider_builds(keys, player, provider, system):
    agent = read_profile(find_profile(player, provider)).model.build_agent()
    assert type(agent.model.provider).__name__ == system


@pytest.mark.slow
@pytest.mark.parametrize(
    ("player", "first", "second"),
    [
        ("gemini-3-flash-preview", "91b611eeb644ed75a7dabd873473df7b", None),
        ("internvl3-5-38b", "248bc69dc106de99551643c0bf61e55b", None),
        ("qwen3-5-27b", "6a41518d72df36acad70da1f6b2c1541", "0117ad6179e70f1fed7b33dcfc0359ba"),
        ("gpt-5-2", "003794dbe72647df3961f92de7e76f27", "04b533766036605933d56741aa26b0ae"),
        ("claude-sonnet-4-6", "a7bf12f5957747f791402cf19887010c", "1067ed491ce5b8acf1d549aeb801d378"),
    ],
)
def test_first_players_have_the_published_fingerprints(player, first, second):
    capabilities = read_profile(find_profile(player)).capabilities
    assert capabilities.model_copy(update={"tokens_per_image": 0}).first_fingerprint == first
    assert second in (None, capabilities.fingerprint)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("player", "changes", "published"),
    [
        ("qwen3-8-27b", {}, "fa83e52624d9f056998d7e53bf600f08"),
        ("nemotron-3-nano", {}, "48b754c8f8930540df6a0b29806da23d"),
        (
            "claude-sonnet-5",
            {"structured_output_mode": "native", "include_schema_in_instructions": False},
            "7e657bcf6ff152e9bbc0db6cb7ee42f5",
        ),
    ],
)
def test_second_players_have_the_published_fingerprints(player, changes, published):
    copy(V2 / "configs", "configs")
    profile = read_profile(find_profile(player))
    assert (profile.capabilities.model_copy(update=changes).fingerprint, profile.notes) == (published, ())


@pytest.mark.slow
def test_its_recipe_makes_the_missions_that_it_has():
    folder = Path("configs/missions/single_module")
    before = {path: path.read_bytes() for path in folder.iterdir()}
    (folder / "Wires-845.json").unlink()
    assert cli("generate-missions", "single_module").exit_code == 0
    assert [path.name for path in before if path.read_bytes() != before[path]] == ["Wires-845.json"]
    assert cli("suite", "freeze", "--check").exit_code == 0


@pytest.mark.slow
def test_freezing_a_second_release_suite_beside_the_first():
    copy(V2 / "configs", "configs")
    write("configs/missions/one_wires/a.json", Path("configs/missions/single_module/Wires-845.json").read_text())
    assert cli("suite", "freeze").exit_code == 0
    theirs = SuiteLock.from_lock_path(V2 / "locks/one-wires-sync_1.lock").select_entry("one-wires-sync")
    assert {entry.name: entry.suite_digest for entry in SuiteLock.from_lock_path(LOCK).suites} == {
        "one-wires-sync": theirs.suite_digest,
        **{name: digests[0] for name, digests in PUBLISHED.items()},
    }
    assert LOCK.with_name("suites.lock.v2.bak").read_bytes() == (V1 / LOCK).read_bytes()
