"""Suites, locks and recipes in GPTNT's layout, on small files of our own."""

import json
from pathlib import Path

import pytest
import tomli_w
import yaml

from gptnt_ray.compat.v1 import v1_mission_key
from gptnt_ray.experiments import SuiteLock, load_missions
from gptnt_ray.experiments.freezing import meant_module, meant_rule_seed, visible_suites
from mocks.projects import cli, plan_of, write, write_suite
from tests.experiments.test_experiments import FIRST_PUBLISHED, PUBLISHED
from tests.support.bench import mission

NAME, LOCK = "multi-self-sync", Path("configs/suites/suites.lock")
MISSIONS = Path("configs/missions/multiple_module_n")


@pytest.fixture
def first_project():
    """One official suite as GPTNT 1.x keeps it. The result is its config."""
    suite, missions = SuiteLock.from_lock_path().load_suite(NAME, 1)
    config = suite.model_dump(mode="json", exclude={"manual_profile", "manual_rule_seed"})
    config["missions_path"] = MISSIONS.as_posix()
    specs = {v1_mission_key(each): each.model_dump(mode="json", exclude={"rule_seed"}) for each in missions}
    for spec in specs.values():
        write(MISSIONS / f"{spec['seed']}.json", json.dumps(spec))
    write(f"configs/suites/{NAME}.yaml", {"suite": {"_target_": "gptnt.experiments.suite.core.Suite", **config}})
    entry = {"name": NAME, "revision": 1, "suite_digest": FIRST_PUBLISHED[NAME], "frozen_at": "2026-01-01T00:00:00Z"}
    entry |= {"gptnt_version": "1.1.1", "mission_keys": list(specs), "config": config}
    bodies = [{"mission_key": key, "spec": spec} for key, spec in specs.items()]
    write(LOCK, tomli_w.dumps({"version": 2, "suite": [entry], "mission": bodies}))
    return config


def test_a_version_2_lock_is_read_and_left_alone(first_project):
    before = LOCK.read_bytes()
    result = cli("suite", "freeze")
    assert (result.exit_code, result.stdout.split()[-1], LOCK.read_bytes()) == (0, "unchanged", before)
    assert visible_suites().select_entry(NAME, None).suite_digest == FIRST_PUBLISHED[NAME]
    assert visible_suites().select_entry("multi-self-async", 1).suite_digest == PUBLISHED["multi-self-async"][0]
    assert visible_suites().load_suite(NAME)[1][0].seed == 1028


@pytest.mark.slow
@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("timeLimit = 180", "timeLimit = 999", "its digest no longer matches"),
        ("include_manual = false", "include_manual = true", "its digest no longer matches"),
        ("seed = 110", "seed = 111", "110|Keypad,Maze,Wires was edited"),
        ("seed = 110", "seed = 110\nruleSeed = 1764", "110|Keypad,Maze,Wires was edited"),
        ('"110|Keypad,Maze,Wires",', '"111|Wires",', "111|Wires is missing"),
        ('"110|Keypad,Maze,Wires",', "", "its digest no longer matches"),
        ("[suite.config]", "[suite.config]\nmanual_rule_seed = 1764", "version 2 has no manual_rule_seed"),
        ("revision = 1", "revision = 2", "another name or revision"),
        ("version = 2", "version = 4", "version: unknown value 4"),
    ],
)
def test_an_edited_version_2_lock_is_refused(first_project, old, new, words):
    write(LOCK, LOCK.read_text().replace(old, new, 1))
    result = cli("list", "suites")
    assert result.exit_code == 2
    assert words in result.stderr


def test_an_edited_mission_in_a_frozen_suite_is_caught(first_project):
    path = MISSIONS / "110.json"
    write(path, path.read_text().replace('"timeLimit": 300', '"timeLimit": 301'))
    result = cli("suite", "freeze", "--check")
    assert (result.exit_code, result.stdout.split()[-1]) == (1, "digest_mismatch")
    checks = json.loads(cli("doctor", "players=reference", "--config-only", "--json").stdout)["checks"]
    assert any(check["note"].startswith(f"{NAME}@1 was edited") for check in checks)
    [game] = plan_of(suites=[NAME], players=["reference"], only={"seeds": [110]}).games.values()
    assert game.mission.time_limit == 300


def test_a_rule_seed_is_an_edit_though_the_first_digest_does_not_cover_it(first_project):
    write(f"configs/suites/{NAME}.yaml", {"suite": {**first_project, "manual_rule_seed": 1764}})
    assert "digest_mismatch" in cli("suite", "freeze").stdout


def test_rewriting_a_version_2_lock_keeps_a_backup_and_says_so(first_project):
    before, earlier = LOCK.read_bytes(), write("configs/suites/suites.lock.v2.bak", "an earlier backup")
    write("configs/suites/again.yaml", {"suite": {**first_project, "name": "again"}})
    assert cli("suite", "freeze", "--check").exit_code == 1
    assert LOCK.read_bytes() == before
    assert "kept as configs/suites/suites.lock.v2.1.bak" in cli("suite", "freeze").stderr
    assert Path("configs/suites/suites.lock.v2.1.bak").read_bytes() == before
    assert earlier.read_text() == "an earlier backup"
    lock = SuiteLock.from_lock_path()
    assert (lock.version, [entry.suite_digest for entry in lock.suites]) == (3, [PUBLISHED[NAME][0]] * 2)
    assert lock.select_entry(NAME).frozen_at == "2026-01-01T00:00:00Z"
    assert cli("suite", "freeze", "--check").exit_code == 0


def test_a_suite_class_of_ones_own_is_not_silently_ignored(first_project):
    write(f"configs/suites/{NAME}.yaml", {"suite": {**first_project, "_target_": "lab.ShuffledSuite"}})
    assert "suite._target_: lab.ShuffledSuite cannot be used" in cli("suite", "freeze").stderr


@pytest.mark.parametrize(
    ("modules", "rule_seed", "named"),
    [(["MorseV2"], 1, "'MorseV2'"), (["Wires"], 2, "seed 2")],
)
def test_what_only_the_real_game_has_can_be_frozen(modules, rule_seed, named):
    write_suite([mission(*modules)], rule_seed=rule_seed)
    result = cli("suite", "freeze")
    assert result.exit_code == 0
    assert "mine@1 needs the real game" in result.stderr
    with pytest.raises(ValueError, match=named):
        plan_of(suites=["mine"], players=["reference"], only={})


def test_near_misses():
    slips = ["Wirse", "wires", "Wire", "Wiress", "Wores", "Who's on First", "The Button", "NeedyNob"]
    assert [meant_module(name) for name in slips] == [*["Wires"] * 5, "WhosOnFirst", "BigButton", "NeedyKnob"]
    assert not any(map(meant_module, ["Wires", "KeypadV2", "ColourFlash", "WirePlacementModule", ""]))
    assert [meant_rule_seed(seed) for seed in (1746, 176, 17640, 1764, 2, 11, 2024)] == [*[1764] * 3, *[None] * 4]


def test_the_registry_vouches_for_a_module_and_its_frames_are_named():
    write_suite([mission("Mazes")])
    assert "Did you mean 'Maze'?" in cli("suite", "freeze").stderr
    write("configs/module_registry.yaml", {"modules": {"Mazes": {"needs_multiple_frames": True}}})
    result = cli("suite", "freeze")
    assert result.exit_code == 0
    assert "modules.Mazes.needs_multiple_frames cannot be honoured" in result.stderr


def test_a_recipe_with_interpolations_and_a_registry():
    config = {"_target_": "gptnt.experiments.generation.missions.MissionGeneratorConfig", "time_limit": None}
    config |= {"n_modules_min": 1, "n_modules_max": "${.n_modules_min}", "sample_from_modules": False}
    config |= {"allow_back_placement": False, "allow_repeat_module": False}
    recipe = {"defaults": ["_self_"], "generator": {"num_seeds_per_mission": 1, "config": config}}
    write("configs/missions/recipes/few.yaml", f"# @package _global_\n{yaml.safe_dump(recipe)}")
    write("configs/module_registry.yaml", {"modules": {"Wires": {"num_stages": 11, "side_info_rotations": 2}}})
    assert cli("generate-missions", "few").exit_code == 0
    limits = {each.components[0]: each.time_limit for each in load_missions("configs/missions/few")}
    assert (len(limits), limits["Wires"], limits["Maze"]) == (11, 3 * (1 + 11 + 20 + 2 + 13), 81)
