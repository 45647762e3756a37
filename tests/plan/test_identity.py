"""A release that changes an id pays for no game twice."""

import json
import shutil

import pytest

import gptnt_ray
from gptnt_ray import InputError
from gptnt_ray.config.digest import name_of
from gptnt_ray.plan.release_changes import changes_since_scheme_1
from gptnt_ray.sdk import Hooks, SendMessageAction
from mocks.projects import cli, games_in, plan_of, stored_run, write, write_manifest, write_player
from mocks.provider import cuts_wires_234
from tests.support.shared import ROOT

SOLO = {"suites": ["single-parametric-sync@1"]}
IDENTITY = "gptnt_ray.plan.identity"


@pytest.fixture
def played(provider):
    write_player(provider)
    provider.answer = cuts_wires_234()
    stored_run("output/batch", **SOLO)
    provider.requests.clear()


def is_owed(*arguments):
    result = cli("run", "batch.yaml", *arguments, "--dry-run")
    return "1 of 1 games to play" in result.stderr and "earlier release" not in result.stderr


def test_our_classes_have_the_same_names_in_a_users_hash_wherever_they_lie(monkeypatch):
    monkeypatch.setattr(Hooks, "__module__", "gptnt_ray.moved.again")
    assert name_of(Hooks) == "gptnt_ray.players.own.parts:Hooks"
    assert name_of(SendMessageAction(message="")) == "gptnt_ray.game.outputs:SendMessageAction"
    assert name_of(pytest.raises) == "_pytest.raises:raises"


@pytest.mark.slow
@pytest.mark.usefixtures("played")
@pytest.mark.parametrize(
    ("version", "change"),
    [
        ("SIMULATOR_VERSION", "the game's version (1 to 99)"),
        ("PLAYER_VERSION", "how players are prompted and read (2 to 99)"),
        ("SCHEME_VERSION", "how identities are computed"),
    ],
)
def test_a_raised_version_spends_nothing_and_says_how_to_go_on(provider, monkeypatch, version, change):
    monkeypatch.setattr(f"{IDENTITY}.{version}", 99)
    same, more = cli("run", "batch.yaml"), cli("run", "batch.yaml", "attempts_per_mission=2")
    assert (same.exit_code, more.exit_code, provider.requests) == (0, 2, [])
    assert "1/1" in same.stdout
    for result in (same, more):
        assert all(words in result.stderr for words in (change, "--output", "--play-again"))
    assert cli("status", "output/batch").exit_code == 0
    assert is_owed("--output", "new")


@pytest.mark.slow
@pytest.mark.usefixtures("played")
def test_python_and_the_arena_spend_nothing_either(provider, monkeypatch):
    conditions = {"a": {}, "b": {"instructions": "Be brief."}}
    stored_run("arena", **SOLO, conditions=conditions)
    provider.requests.clear()
    monkeypatch.setattr(f"{IDENTITY}.SIMULATOR_VERSION", 2)
    assert cli("arena", "batch.yaml", "--output", "arena").exit_code == 0
    keys = {**SOLO, "output": "output/batch", "only": {"modules": "Wires", "seeds": 234}}
    with pytest.warns(UserWarning, match="An earlier run played 1 of these games"):
        assert gptnt_ray.run("mock", **keys).games.collect().height == 1
    with pytest.raises(InputError, match="play_again=True"):
        gptnt_ray.run("mock", **keys, attempts_per_mission=2)
    assert provider.requests == []


@pytest.mark.usefixtures("played")
def test_new_prompts_are_the_releases_doing_only_in_a_new_release(provider, monkeypatch):
    monkeypatch.setitem(gptnt_ray.players.prompts.instructions.built_in_prompts().pieces, "scenario_solo", "Reworded.")
    assert is_owed()
    monkeypatch.setattr("gptnt_ray.runner.earlier_games.__version__", "9.0")
    assert "What changed: the prompts." in cli("run", "batch.yaml").stderr


@pytest.mark.usefixtures("played")
def test_what_the_user_has_changed_is_a_new_setup_in_any_release(provider, monkeypatch):
    monkeypatch.setattr(f"{IDENTITY}.SIMULATOR_VERSION", 2)
    assert is_owed("conditions.other.instructions=Hurry.")
    write_player(provider, settings={"temperature": 0.1})
    assert is_owed()


@pytest.mark.usefixtures("ray_instance", "no_actor_is_left")
def test_play_again_is_needed_only_once(provider, monkeypatch):
    write_player(provider)
    provider.answer = cuts_wires_234()
    stored_run("output/batch", **SOLO, attempts_per_mission=2)
    monkeypatch.setattr(f"{IDENTITY}.SIMULATOR_VERSION", 2)
    assert cli("run", write_manifest(**SOLO), "--play-again").exit_code == 0
    assert (games_in().height, games_in()["setup_id"].n_unique()) == (3, 2)
    assert "1 of 2 games to play" in cli("run", "batch.yaml", "attempts_per_mission=2", "--dry-run").stderr


OLD = json.loads((ROOT / "tests/stored/scheme-1-setups.json").read_text())
"""What release 0.1.0 made of some roster entries, with the `mock` player's file as `write_player` writes it."""
HOSTED = "from gptnt_ray import Player\nplayer = Player.create('anthropic:claude-sonnet-5-5', 'Be brief.')\n"
CHILD = "# @package player\ndefaults: [claude-sonnet-5-5, _self_]\ncapabilities: {player_name: child}\n"


def changes_since_the_first_release(provider, old, *, entry=None, file=None, **keys):
    write("mine.py", "def speak(message, situation): return message\n")
    write("hosted.py", HOSTED)
    write("configs/player/child.yaml", CHILD)
    write_player(provider, **(file or old["file"]))
    plan = plan_of(**SOLO | old["keys"] | keys, players=[old["entry"] | (entry or {})])
    (setup,) = plan.resolved.values()
    return changes_since_scheme_1(old["ingredients"], {"defuser": old["name"]}, setup, plan.roster)


@pytest.mark.slow
@pytest.mark.parametrize("case", OLD)
def test_a_setup_of_the_first_release_is_recognised(provider, case):
    assert "how identities are computed" in str(changes_since_the_first_release(provider, OLD[case]))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("case", "change"),
    [
        ("file", {"file": {"settings": {"temperature": 0.1}}}),
        ("file", {"file": {"model": {"model_name": "other"}}}),
        ("file", {"entry": {"instructions": "Hurry."}}),
        ("shipped", {"entry": {"model_settings": {"seed": 2}}}),
        ("instructions", {"entry": {"instructions": "Hurry."}}),
        ("instructions", {"entry": {"instructions": ""}}),
        ("served", {"serving": {"mock": {"model": "other"}}}),
    ],
)
def test_what_the_user_has_changed_since_the_first_release_is_a_new_setup(provider, case, change):
    assert changes_since_the_first_release(provider, OLD[case], **change) == []


def test_a_folder_of_the_first_release_is_not_played_again_unasked():
    shutil.copytree(ROOT / "tests/stored/version-1", "output/batch")
    before = games_in()
    result = cli("run", write_manifest(players=["reference"], suites=["single-self-sync"]))
    assert (result.exit_code, games_in().equals(before)) == (0, True)
    assert all(words in result.stderr for words in ("how identities are computed", "--play-again"))
