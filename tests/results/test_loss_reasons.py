from pathlib import Path

import polars as pl
import pytest

import gptnt_ray
from gptnt_ray.results.folder import RunFolder
from gptnt_ray.results.records import RunRecord
from gptnt_ray.results.rows import game_row
from gptnt_ray.results.tables import tables_lag, update_tables
from tests.scoring.staging import staged
from tests.support.bench import mission

WIRES = mission("Wires", time_limit=15)  # its answer, the fourth wire, turns on the serial number
STRIKEOUT = ["zoom", "first wire", "second wire", "third wire"]
GAMES = {
    "idle": (WIRES, ["zoom"], {}),
    "wrong, then idle": (WIRES, ["zoom", "first wire"], {}),
    "needy": (
        mission("Wires", "NeedyVentGas", time_limit=48, needy_time=1, force_modules_to_front=True),
        ["zoom Wires"],
        {},
    ),
    "model": (WIRES, STRIKEOUT, {}),
    "oracle": (WIRES, STRIKEOUT, {"expert": "oracle", "expert_fingerprint": None}),
}
REASONS = {
    "idle": "no_progress",
    "wrong, then idle": "only_wrong_moves",
    "needy": "no_progress",
    "model": "missed_edgework",
    "oracle": "wrong_moves",
}


@pytest.fixture
def games():
    played = {name: staged(spec, lines, **setup) for name, (spec, lines, setup) in GAMES.items()}
    return {name: game.model_copy(update={"game_id": f"{n:032}"}) for n, (name, game) in enumerate(played.items())}


def test_a_wrong_move_is_told_from_none_and_the_oracle_needs_no_edgework(games):
    rows = {name: game_row(game) for name, game in games.items()}
    assert {name: row["loss_reason"] for name, row in rows.items()} == REASONS
    assert (rows["needy"]["strikes"], rows["model"]["edgework_seen"], rows["oracle"]["edgework_seen"]) == (
        1,
        False,
        None,
    )


def test_tables_that_hold_the_old_reasons_show_the_new(games):
    folder = RunFolder(Path("run"))
    folder.write_record(RunRecord(provenance={}, manifest={}, players={}, plan=[]))
    for game in games.values():
        folder.store(game)
    update_tables(folder)
    old = pl.col("loss_reason").replace({"only_wrong_moves": "no_progress", "wrong_moves": "missed_edgework"})
    pl.read_parquet("run/games.parquet").with_columns(old, edgework_seen=False).write_parquet("run/games.parquet")

    assert gptnt_ray.load("run").games.collect().sort("game_id")["loss_reason"].to_list() == list(REASONS.values())
    assert tables_lag(folder)
    update_tables(folder)
    assert not tables_lag(folder)
