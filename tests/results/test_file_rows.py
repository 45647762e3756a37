"""Games that the tables do not hold yet give the same rows from a spool as from memory."""

import gc
import gzip
import tempfile
from pathlib import Path
from unittest.mock import Mock

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import gptnt_ray
from gptnt_ray.results import file_rows, spool
from gptnt_ray.results import folder as folder_module
from gptnt_ray.results.folder import RunFolder
from gptnt_ray.results.rows import PerTable, frames_of
from gptnt_ray.results.tables import finished_ids, update_tables
from tests.results import test_results
from tests.results.test_results import store

pytestmark = pytest.mark.slow
games = test_results.games


@pytest.fixture
def killed(games, monkeypatch):
    """A run without tables: three batches of two games, and one game more."""
    monkeypatch.setattr(file_rows, "BATCH_GAMES", 2)
    copies = [games[n % len(games)].model_copy(update={"game_id": f"{n:032x}", "attempt": n}) for n in range(7)]
    store(copies)
    return copies


def path_of(game):
    return Path(f"run/games/{game.game_id}.json.gz")


def assert_holds(run, games):
    for name, expected in zip(PerTable._fields, frames_of(games), strict=True):
        one, other = (each.sort("game_id", maintain_order=True) for each in (getattr(run, name).collect(), expected))
        assert_frame_equal(one, other, check_exact=True)


def test_spooled_rows_answer_queries_as_rows_in_memory_do(killed):
    before = {path: path.stat().st_mtime_ns for path in (Path("run"), *Path("run").rglob("*"))}
    steps, expected = gptnt_ray.load("run").steps, frames_of(killed).steps.lazy()
    some = frames_of(killed[:3]).steps.height
    for query in (
        lambda table: table,
        lambda table: table.select(pl.len()),
        lambda table: table.select("errors", "step", "game_id"),
        lambda table: table.filter(role="defuser").select("state"),
        lambda table: table.head(some),
        lambda table: table.head(some).filter(role="defuser"),
        lambda table: table.filter(role="defuser").head(some // 2),
        lambda table: table.tail(some),
        lambda table: table.join(table.group_by("game_id").len(), on="game_id", maintain_order="left"),
    ):
        assert_frame_equal(query(steps).collect(), query(expected).collect(), check_exact=True)
    assert {path: path.stat().st_mtime_ns for path in (Path("run"), *Path("run").rglob("*"))} == before


def test_a_batch_is_read_once_however_often_the_tables_are_asked_for(killed, monkeypatch):
    monkeypatch.setattr(folder_module, "read_game", read := Mock(wraps=folder_module.read_game))
    folder = RunFolder(Path("run"))
    assert finished_ids(folder) == {game.game_id for game in killed}
    assert_holds(gptnt_ray.load("run"), killed)
    update_tables(folder)
    assert_holds(gptnt_ray.load("run"), killed)
    paths = [call.args[0].name for call in read.call_args_list]
    assert [paths.count(path_of(game).name) for game in killed[:6]] == [1] * 6


def test_a_file_that_changes_or_goes_is_not_remembered_and_earlier_frames_stay_whole(killed):
    earlier = gptnt_ray.load("run")
    changed = killed[0].model_copy(update={"attempt": 99})
    RunFolder(Path("run")).replace(changed)
    path_of(killed[2]).unlink()
    path_of(killed[4]).write_bytes(gzip.compress(b"{"))
    assert_holds(gptnt_ray.load("run"), [changed, killed[1], killed[3], *killed[5:]])
    assert_holds(earlier, killed)


def test_the_spool_has_no_name_and_goes_with_its_last_frame(killed, monkeypatch, tmp_path):
    def spools():
        gc.collect()
        return [each for each in Path("/proc/self/fd").iterdir() if str(each.resolve()).startswith(str(scratch))]

    (scratch := tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    steps = gptnt_ray.load("run").steps
    update_tables(RunFolder(Path("run")))
    assert steps.collect().equals(frames_of(killed).steps)
    assert (len(spools()), list(scratch.iterdir())) == (1, [])
    del steps
    assert not spools()


def test_a_full_temporary_folder_is_named(killed, monkeypatch):
    with Path("/dev/full").open("r+b", buffering=0) as full:
        monkeypatch.setattr(spool, "TemporaryFile", Mock(return_value=full))
        with pytest.raises(OSError, match=f"No space left on device in {tempfile.gettempdir()}.*Set TMPDIR"):
            gptnt_ray.load("run")
