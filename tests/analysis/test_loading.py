"""`load` on submission bundles."""

import json
import shutil

import polars as pl
import pytest

import gptnt_ray
from tests.support.published import published
from tests.support.shared import DATA, ROOT, needs_shared_data
from tests.support.studies import played, store

TABLES = ("games", "steps", "modules", "scores")


def test_bundles_have_a_runs_tables_and_a_copy_counts_once():
    published("all/a", "a", lost=[234])
    shutil.copytree("all/a", "all/copy")
    shutil.copytree(ROOT / "tests/stored/bundle-version-1", "all/ours")
    run, bundles = gptnt_ray.load(store("run", played("W"))), gptnt_ray.load("all")
    for name in TABLES:
        assert getattr(bundles, name).collect_schema() == getattr(run, name).collect_schema()

    games = gptnt_ray.load("all/a").games.collect()
    [lost] = games.filter(outcome="timeout").to_dicts()
    assert (lost["seed"], lost["backend"], lost["input_tokens"], lost["seconds_remaining"]) == (234, "ktane", 200, 0)
    assert (lost["turns"], lost["cost_usd"], lost["replays"], lost["release"]) == (None,) * 4
    assert json.loads(lost["final_state"])["isDetonated"]
    ours = gptnt_ray.load("all/ours").games.collect()
    assert set(ours.select("backend", "release", "replays").rows()) == {("simulator", "0.1.0", 0)}
    counts = [getattr(bundles, name).collect().height for name in TABLES]
    assert counts == [10 + len(ours), 0, 10 + ours["modules"].list.len().sum(), 0]
    for ask in (bundles.request, bundles.responses):
        with pytest.raises(gptnt_ray.InputError, match="bundles, which record no re"):
            ask(lost["game_id"], "defuser", 1)


def test_what_is_not_one_set_of_games_is_refused():
    published("mixed/a", "a")
    store("mixed/run", played("W"))
    published("twice/a", "a")
    published("twice/b", "a", lost=[234])
    for path, problem in (
        ("mixed", "Did you mean mixed/run"),
        ("twice", "two different plays"),
        ("none", "no run.json"),
    ):
        with pytest.raises(gptnt_ray.InputError, match=problem):
            gptnt_ray.load(path)


@needs_shared_data
def test_a_published_bundle_has_the_wins_that_its_own_rows_state():
    [path] = (DATA / "gptnt/v1/submissions").glob("*qwen*solo*")
    won = gptnt_ray.load(path).games.filter(outcome="solved").collect()
    assert len(won) == pl.read_parquet(path / "experiments.parquet")["is_solved"].sum() == 27
