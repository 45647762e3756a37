"""The rows that the list of games takes from the games table."""

from pathlib import Path

import polars as pl

from gptnt_ray.results.folder import Archive, RunFolder
from gptnt_ray.results.records import RunRecord
from gptnt_ray.results.tables import update_tables
from gptnt_ray.viewer.game_list import GameList
from tests.scoring.staging import staged
from tests.support.bench import mission


def test_a_loss_reason_that_an_earlier_release_stored_is_worked_out_again():
    folder = RunFolder(Path("run"))
    folder.write_record(RunRecord(provenance={}, manifest={}, players={}, plan=[]))
    folder.store(
        staged(mission("Wires", time_limit=15), ["zoom", "first wire"]).model_copy(update={"game_id": "0" * 32})
    )
    update_tables(folder)
    pl.read_parquet("run/games.parquet").with_columns(loss_reason=pl.lit("no_progress")).write_parquet(
        "run/games.parquet"
    )
    [game] = GameList(Archive(Path("run"))).page({})["games"]
    assert game["loss_reason"] == "only_wrong_moves"
