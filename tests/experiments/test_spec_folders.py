import json
from pathlib import Path

import pytest

from gptnt_ray.experiments.manifest_file import read_manifest
from gptnt_ray.plan.plan import make_plan
from mocks.projects import cli, plan_of, write, write_manifest, write_player

SPECS = Path("output/experiment_specs/batch")
KEYS = {"suites": ["single-pairwise-sync", "single-parametric-sync@1"], "players": ["reference", "gpt-5.2"]}


def generate(provider, *arguments):
    write_player(provider, "gpt-5.2")
    return cli("generate", write_manifest(**KEYS), *arguments)


def games_of(*overrides):
    return make_plan(read_manifest(str(SPECS), overrides)).games


@pytest.mark.slow
def test_a_folder_of_specs_plans_the_same_games_as_its_manifest(provider):
    assert generate(provider).exit_code == 0
    assert len(list(SPECS.glob("*.json"))) == 6  # a dot in a name makes no two files one
    assert games_of() == plan_of(**KEYS).games
    assert [row["planned"] for row in json.loads(cli("run", SPECS, "--dry-run", "--json").stdout)["setups"]] == [1] * 6


def test_specs_as_gptnt_1_writes_them_are_played_just_as_they_are(provider):
    generate(provider)
    (SPECS / "_manifest.yaml").unlink()
    kept, *others = sorted(SPECS.glob("*.json"))
    spec = json.loads(kept.read_text())
    del spec["suite_digest"], spec["manual_profile"]
    for path in (kept, *others):
        path.unlink()
    write(SPECS / "deeper/any name.json", json.dumps(spec))
    [game_id] = games_of("rooms=3")
    assert game_id in plan_of(**KEYS).games


def test_an_edited_spec_is_refused(provider):
    generate(provider)
    path = min(SPECS.glob("*.json"))
    write(path, path.read_text().replace('"timeLimit":81', '"timeLimit":810'))
    result = cli("run", SPECS)
    assert (result.exit_code, "mission_spec: it differs from the frozen suite" in result.stderr) == (2, True)


def test_nothing_given_with_specs_is_silently_dropped(provider):
    generate(provider)
    assert "already decide this" in cli("run", SPECS, "attempts_per_mission=3").stderr
    write(SPECS / "_manifest.yaml", "game ktane")
    assert "_manifest.yaml: expected keys" in cli("run", SPECS).stderr


def test_stale_specs_are_removed_only_by_force(provider):
    generate(provider, "attempts_per_mission=2")
    assert generate(provider).exit_code == 2
    assert generate(provider, "--force").exit_code == 0
    assert len(games_of()) == 6
