"""What `compare` says that two setups differ in, where their records are of unlike kinds."""

import json
import shutil
from pathlib import Path

import pytest

from gptnt_ray.analysis.differences import differences
from gptnt_ray.analysis.sides import sides_of
from gptnt_ray.analysis.study import read_study
from mocks.projects import cli, stored_run
from tests.support.published import published
from tests.support.shared import ROOT
from tests.support.studies import picked, played, rows_of, store

OF_A_MODEL = ["capabilities", "manual", "model", "prompts", "settings"]


def compared(*arguments):
    [row] = rows_of("compare", *arguments)
    return row["differs_in"], row["unknown_in"]


def restated(path, **changes):
    """A run of one game, with these ingredients and columns in place of the usual ones."""
    planned, games = played("W", **changes.pop("columns", {}))
    planned.ingredients |= changes
    planned.setup.setup_id = games[0].game_id = planned.game_ids[0] = path
    return store(path, (planned, games))


@pytest.mark.slow
def test_a_run_and_a_bundle_of_its_suite_differ_only_in_the_game_and_the_players():
    stored_run("run", players=["reference"], only={"modules": ["Wires"], "seeds": [234]})
    published("theirs", "other")
    assert compared("run", "theirs") == (["backend", "defuser", "expert"], [])

    published("namesake", "reference")
    unknown = [f"{role}.{key}" for role in ("defuser", "expert") for key in OF_A_MODEL]
    assert compared("run", "namesake") == (["backend"], unknown)
    said = "differ in: backend. Their records do not show whether they differ in: defuser.capabilities, "
    assert said in cli("compare", "run", "namesake").stdout

    published("edited", "other", suite_digest="0" * 32)
    assert "suite" in compared("run", "edited")[0]
    stored_run("ruled", players=["reference"], rules="seed-1764")
    assert compared("ruled", "theirs")[0] == ["backend", "defuser", "expert", "rules"]


def test_two_bundles_of_one_player_are_not_said_to_be_alike_or_to_differ_in_their_date():
    published("one", "a")
    published("two", "a", day=2)
    differing, unknown = compared("one", "two")
    assert (differing, "defuser.model" in unknown, "defuser.capabilities" in unknown) == ([], True, False)
    assert "nothing" not in cli("compare", "one", "two").stdout


def test_the_first_releases_folder_differs_from_todays_in_versions_and_not_in_how_it_is_recorded():
    shutil.copytree(ROOT / "tests/stored/version-1", "old")
    seed, modules = picked(read_study([Path("old")]).games.to_dicts(), "seed", "modules")[0]
    stored_run("new", suites=["single-self-sync@2"], players=["reference"], only={"modules": modules, "seeds": [seed]})
    differing, unknown = compared("old", "new")
    assert ([key for key in differing if key != "backend.version"], unknown) == (
        ["defuser.version", "expert.version"],
        [],
    )


def test_the_real_games_rule_seed_is_the_simulators_rule_set():
    restated("simulated", rules="digest", backend=["simulator", 1])
    restated("real", rules=1, backend=["ktane", 1], columns={"backend": "ktane"})
    restated("revised", rules="another digest", backend=["simulator", 2])
    assert compared("simulated", "real") == (["backend"], [])
    assert compared("simulated", "revised") == (["backend.version", "rules"], [])


def test_settings_for_speed_are_recorded_only_on_a_clock_that_charges_for_time():
    restated("sync", defuser={"prompts": "one"})
    restated("async", defuser={"prompts": "two", "gpus": "2"}, columns={"clock": "model"})
    assert compared("sync", "async") == (["clock", "defuser.prompts"], ["defuser.gpus"])


def test_a_setup_whose_ingredients_are_lost_is_compared_by_its_columns():
    store("run", played("W"), played("T", expert="b"))
    record = json.loads(Path("run/run.json").read_text())
    Path("run/run.json").write_text(json.dumps(record | {"plan": record["plan"][:1]}))
    study = read_study([Path("run")])
    differing, unknown = differences(study, *sides_of(study.games))
    assert (differing, "defuser.prompts" in unknown) == (["expert"], True)
