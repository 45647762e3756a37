"""Ids are those of the first release, and a release that changes one pays for no game twice."""

import pytest

import gptnt_ray
from gptnt_ray import InputError
from gptnt_ray.config.digest import name_of
from gptnt_ray.experiments.manifest_file import read_manifest
from gptnt_ray.plan.identity import changes_by_release
from gptnt_ray.plan.plan import make_plan
from gptnt_ray.sdk import Hooks, Player, SendMessageAction
from mocks.projects import cli, games_in, plan_of, stored_run, write_manifest, write_player
from mocks.provider import cuts_wires_234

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
        ("SIMULATOR_VERSION", "the game's version (1 to 2)"),
        ("PLAYER_VERSION", "how players are prompted and read (1 to 2)"),
        ("SCHEME_VERSION", "how identities are computed"),
    ],
)
def test_a_raised_version_spends_nothing_and_says_how_to_go_on(provider, monkeypatch, version, change):
    monkeypatch.setattr(f"{IDENTITY}.{version}", 2)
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
    with pytest.warns(UserWarning, match="An earlier release played 1 of these games"):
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


@pytest.mark.parametrize(
    ("body", "is_blamed_on_the_release"),
    [({"bearer": "rotated-since"}, True), ({"password_hint": "blue"}, True), ({"prompt_cache_key": "a"}, False)],
)
def test_another_fingerprint_is_the_releases_doing_only_if_it_hashes_the_settings_otherwise(
    provider, body, is_blamed_on_the_release
):
    write_player(provider, settings={"extra_body": body})
    (setup,) = plan_of(**SOLO).resolved.values()
    before = {**setup.ingredients, "defuser": {**setup.ingredients["defuser"], "fingerprint": "another"}}
    changes = changes_by_release(before, setup.ingredients, setup.players, is_other_release=False, revision=1)
    assert bool(changes) == is_blamed_on_the_release


@pytest.mark.parametrize(
    ("variable", "is_blamed_on_the_release"),
    [("LAB_AUTH", True), ("LAB_KEY_2", True), ("MISSION_KEY", True), ("LAB_KEY", False), ("KEYPAD_HINT", False)],
)
def test_another_digest_of_a_part_is_the_releases_doing_only_if_it_holds_a_value_that_is_judged_otherwise(
    provider, monkeypatch, variable, is_blamed_on_the_release
):
    value = "made-up-7a1c90e4b2"
    monkeypatch.setenv(variable, value)
    write_player(provider)
    player = Player.create("mock", observer=lambda observation: value and observation)
    (setup,) = make_plan(read_manifest(write_manifest(**SOLO, players=["it"])), {"it": player}).resolved.values()
    defuser = setup.ingredients["defuser"]
    parts = {"observer": [defuser["parts"]["observer"][0], "another"]}
    before = {**setup.ingredients, "defuser": {**defuser, "parts": parts, "fingerprint": "with another tag"}}
    changes = changes_by_release(before, setup.ingredients, setup.players, is_other_release=False, revision=1)
    assert bool(changes) == is_blamed_on_the_release
