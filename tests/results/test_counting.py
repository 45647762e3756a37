"""Each game and each dollar counts once, whatever has happened to the folder's files."""

import errno
import gzip
import json
import shutil
from pathlib import Path
from unittest.mock import Mock

import polars as pl
import pytest
from polars.testing import assert_frame_equal
from starlette.testclient import TestClient

import gptnt_ray
from gptnt_ray.results import game_files
from gptnt_ray.results.cleaning import remove_secrets
from gptnt_ray.results.folder import Archive, RunFolder, read_game
from gptnt_ray.results.records import RunRecord
from gptnt_ray.results.rows import PerTable, frames_of
from gptnt_ray.results.spending import read_spending
from gptnt_ray.results.tables import finished_ids, update_tables
from gptnt_ray.results.writer import FolderWriter
from gptnt_ray.viewer.app import viewer_app
from mocks.projects import cli, write, write_manifest
from tests.results import test_results
from tests.results.test_results import FAULT, KEYS, collected, results, store
from tests.support.shared import ROOT

pytestmark = pytest.mark.slow
games = test_results.games
COPIES = [
    "{} 2.json.gz",
    "{} (1).json.gz",
    "{} (conflicted copy 2026-03-01 101500).json.gz",
    "{}.sync-conflict-20260301-101500-ABCDEFG.json.gz",
    "Copy of {}.json.gz",
    "{}.json (1).gz",
    "my best game.json.gz",
]


def path_of(game):
    return Path(f"run/games/{game.game_id}.json.gz")


def tear(path):
    path.write_bytes(path.read_bytes()[:-9])


def assert_same(tables, others):
    for one, other in zip(tables, others, strict=True):
        assert_frame_equal(one, other, check_exact=True)


def run(*options):
    return cli("run", write_manifest(**KEYS), "--output", "run", *options)


def owed():
    """What is owed according to `run --dry-run`, in its total and its table, and to `status MANIFEST`."""
    dry = json.loads(run("--dry-run", "--json").stdout)
    status = json.loads(cli("status", "batch.yaml", "--output", "run", "--json").stdout)
    return {dry["games"], *(sum(row["owed"] for row in rows) for rows in (dry["setups"], status))}


def damage_inside(table):
    content = Path(f"run/{table}.parquet").read_bytes()
    footer = len(content) - 8 - int.from_bytes(content[-8:-4], "little")
    Path(f"run/{table}.parquet").write_bytes(content[:4].ljust(footer, b"\xff") + content[footer:])


def test_copied_files_count_once_everywhere(games):
    folder = store([*games[:3], games[3].model_copy(update={"plays": [FAULT]})])

    def seen():
        listed = TestClient(viewer_app(Path("run")), base_url="http://localhost").get("/api/games").json()
        texts = [cli(command, "run").stdout for command in ("replay", "why")]
        return listed["total"], listed["damaged"], results("run", "--by", "module"), texts

    before, tables = seen(), collected("run")
    for path in (path_of(games[0]), *Path("run/errors").iterdir()):
        for name in COPIES:
            shutil.copy(path, path.with_name(name.format(path.name[:32])))
    assert (seen(), before[:2]) == (before, (4, 0))
    for _ in range(2):
        update_tables(folder)
        assert_same(collected("run"), tables)
        assert len(pl.read_parquet("run/games.parquet")) == 4


@pytest.mark.parametrize("lose", [Path.unlink, tear])
def test_the_only_whole_copy_is_the_game(lose):
    shutil.copytree(ROOT / "tests/stored/version-1", "run")
    archive = Archive(Path("run"))
    before, tables = {key: archive.read(path) for key, path in archive.files().items()}, collected("run")
    for key, path in archive.files().items():
        shutil.copy(path, path.with_name(f"Copy of {key}.json.gz"))
        path.with_name(f"{key} 2.json.gz").touch()
        lose(path)
    assert {key: archive.find(key[:8]) for key in archive.files()} == before
    assert len(before) == 2
    assert_same(collected("run"), tables)


def test_a_failure_that_only_a_copy_holds_stays_with_its_game(games):
    store([games[0].model_copy(update={"plays": [FAULT]})])
    (path,) = Path("run/errors").iterdir()
    path.rename(path.with_name(f"{games[0].game_id} 2.json.gz"))
    store(games[:1])
    assert collected("run")[0].select("status", "replays").rows() == [("finished", 1)]


def test_other_files_are_listed_by_id_with_our_own_first():
    key = "ab" * 16
    names = [f"{key}.jsonl", f"Copy of {key}.jsonl", f"{key} 2.jsonl"]
    for name in (*names, f"._{key}.jsonl", f"{key}.json.gz"):
        Path(name).touch()
    assert game_files.files_by_id(Path(), ".jsonl") == {key: [Path(name) for name in names]}


@pytest.mark.parametrize("has_files", [True, False])
def test_tables_with_doubled_rows_are_read_and_rewritten_right(games, has_files):
    games[0] = games[0].model_copy(deep=True)
    games[0].plays[-1].modules *= 2  # as on a bomb with two of a type
    folder = store(games)
    tables = collected("run")
    for name, frame in zip(PerTable._fields, frames_of([games[0], *games, games[0], games[5]]), strict=True):
        frame.write_parquet(f"run/{name}.parquet")
    if not has_files:
        shutil.rmtree("run/games")
    assert_same(collected("run"), tables)
    update_tables(folder)
    assert_same(collected("run"), tables)
    assert [len(pl.read_parquet(f"run/{name}.parquet")) for name in PerTable._fields] == [len(t) for t in tables]


@pytest.mark.parametrize("lose", [Path.unlink, tear])
def test_stored_games_count_without_run_json(games, lose):
    games[0] = games[0].model_copy(deep=True)
    games[0].plays[-1].steps[0].cost_usd = 1.5
    update_tables(store(games[:3]))
    folder = store(games[3:7])
    lose(Path("run/run.json"))
    assert (owed(), read_spending(folder)) == ({1}, 1.5)


def kept():
    return {path.read_bytes() for path in Path("run").glob("damaged/*")}


def test_a_file_with_a_slip_in_it_is_refused_and_a_torn_one_is_kept(games):
    folder = store(games)
    record, spending = Path("run/run.json"), Path("run/spending.json")
    whole = record.read_text()
    for path, content in (
        (spending, '{"format_version": 1, "usd": 40,}'),
        (spending, '{"format_version": 2, "cents": 4000}'),
        (record, whole.replace('"plan"', "plan")),
    ):
        write(path, content)
        result = run()
        assert (result.exit_code, path.name in result.stderr, path.read_text()) == (2, True, content)
    for content, usd in (('\ufeff{"usd": 40}', 40), ("\0" * 128, 0)):
        write(record, whole), write(spending, content)
        assert read_spending(folder) == usd

    journal = write(f"run/unfinished/{games[1].game_id}.jsonl", "\0\0\n{}\n")
    tear(record), tear(path_of(games[0])), path_of(games[1]).unlink()
    torn = {path.read_bytes() for path in (record, path_of(games[0]), journal)}
    folder.write_record(RunRecord.model_validate_json(whole))
    folder.store(games[0])
    writer = FolderWriter(folder, lambda _: games[1], spent_usd=0)
    writer.journal(games[1].game_id)
    writer.close()
    assert kept() == torn


def test_spending_is_noted_in_place_while_no_game_can_be_stored(games, monkeypatch):
    folder, path = RunFolder(Path("run")), write("run/spending.json", '{"format_version":1,"usd":2.0}\n')
    writer = FolderWriter(folder, lambda _: games[0], spent_usd=read_spending(folder))
    before = path.stat()
    monkeypatch.setattr(Path, "write_bytes", Mock(side_effect=OSError(errno.ENOSPC, "No space left on device")))
    writer.spent_usd += 1234.000000001
    writer.finish(games[0].game_id, game_files.gzipped(games[0]))
    writer.close()
    assert (writer.fault.errno, read_spending(folder)) == (errno.ENOSPC, 1236.000000001)
    assert (path.stat().st_ino, path.stat().st_size) == (before.st_ino, before.st_size)


def test_a_file_that_inflates_past_the_limit_is_refused_by_name(games):
    store(games)
    path_of(games[0]).write_bytes(gzip.compress(bytes(10**6)) * 5000)  # 5 GB
    for result in (run(), cli("results", "run"), cli("replay", "run", games[0].game_id)):
        assert result.exit_code == 2
        assert f"{path_of(games[0])} inflates to more than 256 MB" in result.stderr


def test_cleaning_refuses_a_file_past_the_limit(monkeypatch):
    folder = RunFolder(Path(shutil.copytree(ROOT / "tests/stored/with-secrets", "run")))
    monkeypatch.setattr(game_files, "MAX_INFLATED_MB", 1)
    next(Path("run/errors").iterdir()).write_bytes(gzip.compress(bytes(2 * 10**6)))
    with pytest.raises(gptnt_ray.InputError, match="inflates to more than 1 MB"):
        remove_secrets(folder)
    assert not folder.record().is_free_of_secrets


def test_torn_games_that_the_tables_hold_are_rebuilt_as_they_were(games, caplog):
    paid = games[1].plays[-1].steps[0].model_copy(update={"input_tokens": 70, "output_tokens": 7, "cost_usd": 0.25})
    cut = FAULT.model_copy(update={"steps": [paid, paid], "retries": 3})
    games[1] = games[1].model_copy(update={"plays": [cut, cut, *games[1].plays]})
    update_tables(store(games))
    tables = collected("run")
    path_of(games[0]).write_bytes(b"")
    tear(path_of(games[1]))
    tear(path_of(games[7]))
    assert (owed(), sum(row["games"] for row in results("run"))) == ({0}, 8)
    assert cli("replay", "run").stdout.count("rebuilds it if the tables hold its game") == 3
    assert (cli("why", "run").exit_code, "owed" in caplog.text) == (0, False)

    torn, result = {path_of(game).read_bytes() for game in (games[1], games[7])}, run()
    assert (result.exit_code, "Rebuilt 3 torn game files" in result.stderr, kept()) == (0, True, torn)
    for game in (games[0], games[7]):
        assert read_game(path_of(game)).plays == [game.plays[0].model_copy(update={"records": []})]
    assert cli("replay", "run").exit_code == 0
    Path("run/games.parquet").unlink()
    assert_same(collected("run"), tables)


def test_a_torn_game_that_no_table_holds_is_owed(games, caplog):
    update_tables(store(games[1:]))
    store(games[:1])
    tear(path_of(games[0]))
    assert (owed(), sum(row["owed"] for row in results("run"))) == ({1}, 1)
    assert "so its game is owed" in caplog.text


def test_a_torn_game_whose_rows_are_damaged_too_is_owed(games):
    folder = store(games)
    update_tables(folder)
    tear(path_of(games[0]))
    damage_inside("steps")
    assert owed() == {1}
    update_tables(folder)
    assert finished_ids(folder) == set(collected("run")[1]["game_id"]) == {game.game_id for game in games[1:]}


def test_new_columns_and_a_failed_write_drop_no_game_that_only_the_tables_hold(games, monkeypatch):
    folder = store(games)
    update_tables(folder)
    tables = collected("run")
    tear(path_of(games[0]))
    path_of(games[1]).write_bytes(gzip.compress(b"{}"))
    path_of(games[2]).unlink()
    pl.read_parquet("run/games.parquet").drop("ablation").write_parquet("run/games.parquet")
    assert_same(collected("run"), tables)
    faults, sink = [OSError(errno.ENOSPC, "No space left on device")], pl.LazyFrame.sink_parquet

    def fails_once(table, *arguments, **options):
        if faults:
            raise faults.pop()
        return sink(table, *arguments, **options)

    monkeypatch.setattr(pl.LazyFrame, "sink_parquet", fails_once)
    update_tables(folder)
    assert not faults
    assert_same(collected("run"), tables)


def test_the_spending_file_is_made_before_any_game_starts(monkeypatch):
    monkeypatch.setattr(
        "gptnt_ray.runner.scheduling.connect_ray", Mock(side_effect=gptnt_ray.InputError("No cluster."))
    )
    assert "No cluster." in run().stderr
    assert json.loads(Path("run/spending.json").read_text()) == {"format_version": 1, "usd": 0}
    Path("run/run.json").unlink()
    assert "it has no run.json" in cli("status", "run").stderr
