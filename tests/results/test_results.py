import gzip
import json
import shutil
from functools import cache
from pathlib import Path

import polars as pl
import pytest

import gptnt_ray
from gptnt_ray.episode.events import Failure
from gptnt_ray.episode.journal import EpisodeResult
from gptnt_ray.results.folder import RunFolder
from gptnt_ray.results.records import RunRecord, StoredGame
from gptnt_ray.results.tables import finished_ids, update_tables
from mocks.projects import cli, plan_of, play_here, write
from tests.support.shared import ROOT

KEYS = {"suites": ["single-pairwise-sync@1"], "players": ["reference", "test-expert"]}
KEYS["only"] = {"modules": ["Wires", "Keypad"], "seeds": [234]}
FAULT = EpisodeResult(failure=Failure(message="No answer.\x1b[2J", remedy="retry", role="defuser"))


@cache
def played():
    return plan_of(**KEYS), play_here(**KEYS)


@pytest.fixture
def games():
    """Two missions for each of four pairings, of which only reference with itself wins."""
    plan, plays = played()
    RunFolder(Path("run")).write_record(RunRecord(provenance={}, manifest={}, players={}, plan=plan.setups()))
    return [StoredGame(**dict(game), plays=[play]) for game, play in zip(plan.games.values(), plays, strict=True)]


def store(games):
    folder = RunFolder(Path("run"))
    for game in games:
        folder.store(game)
    return folder


def results(*arguments):
    return json.loads(cli("results", *arguments, "--json").stdout)


def collected(path):
    tables = gptnt_ray.load(path)
    return [
        tables.games.collect(),
        tables.steps.collect().sort("game_id", "role", "step"),
        tables.modules.collect().sort("game_id"),
    ]


@pytest.mark.slow
def test_load_is_the_same_before_and_after_the_tables_are_written(games):
    update_tables(store(games[:3]))
    folder = store(games[3:])
    before = collected("run")
    assert len(pl.read_parquet("run/games.parquet")) == 3
    update_tables(folder)
    assert [len(table) for table in before[::2]] == [8, 8]
    assert all(one.equals(other) for one, other in zip(before, collected("run"), strict=True))
    assert len(pl.read_parquet("run/steps.parquet")) == len(before[1])


@pytest.mark.slow
def test_damaged_tables_are_rebuilt_and_a_damaged_game_is_owed(games):
    folder = store(games)
    update_tables(folder)
    Path("run/steps.parquet").write_bytes(b"torn")
    folder.files(finished=True)[games[0].game_id].write_bytes(b"\x1f\x8b\x08torn")
    update_tables(folder)
    assert finished_ids(folder) == {game.game_id for game in games[1:]}
    assert pl.read_parquet("run/steps.parquet")["game_id"].n_unique() == 7


def test_a_table_that_lacks_a_column_is_rebuilt_from_the_games(games):
    folder = store(games)
    update_tables(folder)
    whole = collected("run")
    pl.read_parquet("run/steps.parquet").drop("grade").write_parquet("run/steps.parquet")
    assert collected("run")[1].equals(whole[1])
    update_tables(folder)
    assert "grade" in pl.read_parquet_schema("run/steps.parquet")


def test_damage_inside_a_table_is_mended(games):
    folder = store(games)
    update_tables(folder)
    whole, content = collected("run"), Path("run/steps.parquet").read_bytes()
    Path("run/steps.parquet").write_bytes(content[:4] + b"\xff" * 2000 + content[2004:])
    update_tables(folder)
    assert collected("run")[1].equals(whole[1])


def test_a_kill_between_two_tables_doubles_nothing(games):
    update_tables(store(games[:3]))
    old = Path("run/games.parquet").read_bytes()
    update_tables(store(games[3:]))
    whole = collected("run")
    Path("run/games.parquet").write_bytes(old)
    assert all(one.equals(other) for one, other in zip(whole, collected("run"), strict=True))


def test_errors_stand_beside_a_rate_until_the_game_is_finished(games):
    folder = store([games[0], games[4].model_copy(update={"plays": [FAULT, FAULT]})])
    update_tables(folder)
    first, *others = results("run")
    assert [first[key] for key in ("games", "solved", "errors", "owed", "rate")] == [1, 1, 1, 1, None]
    assert [(row["games"], row["owed"], row["rate"]) for row in others] == [(0, 2, None)] * 3
    status = cli("status", "run")
    assert (status.exit_code, "\x1b" in status.stdout, "No answer." in status.stdout) == (1, False, True)
    assert collected("run")[0].filter(status="error").select("outcome", "strikes", "replays").rows() == [
        (None, None, 1)
    ]

    update_tables(store(games[1:]))
    assert collected("run")[0].filter(game_id=games[4].game_id).select("status", "replays").rows() == [("finished", 2)]
    assert cli("status", "run").exit_code == 0


def test_setups_are_never_pooled_and_copies_count_once(games):
    store(games)
    shutil.copytree("run", "copy")
    rows = results("run", "copy", "run")
    assert [(row["defuser"], row["expert"], row["solved"], row["games"], row["privileged"]) for row in rows] == [
        ("reference", "reference", 2, 2, True),
        ("reference", "test-expert", 0, 2, True),
        ("test-expert", "reference", 0, 2, True),
        ("test-expert", "test-expert", 0, 2, False),
    ]
    assert [row["cost_usd"] for row in rows] == [0, None, None, None]
    by_module = results("run", "--by", "module")
    assert [(row["module"], row["solved"], row["games"]) for row in by_module[:2]] == [
        ("Keypad", 1, 1),
        ("Wires", 1, 1),
    ]
    assert len(by_module) == 8


def test_a_folder_of_format_version_1_opens_whole():
    shutil.copytree(ROOT / "tests/stored/version-1", "old")
    games, steps, modules = collected("old")
    assert games.select("status", "outcome", "turns").rows() == [("finished", "solved", 9)]
    assert (len(steps), modules["seconds_to_solve"].to_list()) == (19, [24])


def test_a_folder_from_a_later_release_is_not_misread():
    write("run/run.json", '{"format_version": 3}')
    with pytest.raises(gptnt_ray.InputError, match="newer release"):
        gptnt_ray.load("run")


def test_a_fork_from_a_later_release_is_not_misread():
    (path,) = Path(shutil.copytree(ROOT / "tests/stored/version-1", "run"), "forks").iterdir()
    newer = json.loads(gzip.decompress(path.read_bytes())) | {"fork_version": 2}
    for content, problem in [(gzip.compress(json.dumps(newer).encode()), "newer release"), (b"torn", "is damaged")]:
        path.write_bytes(content)
        result = cli("replay", "run", path.name[:8])
        assert (result.exit_code, problem in result.stderr) == (2, True)


def test_a_record_with_a_comment_is_not_taken_for_a_torn_one():
    folder = RunFolder(Path(shutil.copytree(ROOT / "tests/stored/version-1", "old")))
    whole, path = folder.earlier_record(), folder.path / "run.json"
    path.write_text("// My best run.\n" + path.read_text())
    assert folder.earlier_record() == whole is not None
    path.write_bytes(path.read_bytes()[:200] + b"\xff")
    assert folder.earlier_record() is None


def test_a_restart_keeps_its_stored_name():
    stored = '{"message":"Lost.","remedy":"replay","role":null}'
    failure = Failure.model_validate_json(stored)
    assert (failure.remedy, failure.model_dump_json()) == ("restart", stored)
