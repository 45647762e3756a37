"""The public `load`, which gives the same tables for a run folder, a submission bundle or a folder of bundles."""

from pathlib import Path
from typing import NoReturn

import polars as pl

from gptnt_ray.config.errors import InputError
from gptnt_ray.results import scores, tables
from gptnt_ray.results.folder import RunFolder
from gptnt_ray.results.rows import SCHEMAS
from gptnt_ray.results.storage.remote import locate
from gptnt_ray.results.tables import RunTables


class _BundleTables(RunTables):
    """The tables of bundles, which record no steps, calls or scores."""

    def request(self, game_id: str, role: str, step: int) -> NoReturn:
        raise InputError(
            f"{self.directory} is read as submission bundles, which record no requests. A run folder does."
        )

    def responses(self, game_id: str, role: str, step: int) -> NoReturn:
        raise InputError(f"{self.directory} is read as submission bundles, which record no replies. A run folder does.")

    @property
    def scores(self) -> pl.LazyFrame:
        return pl.LazyFrame(schema=scores.SCHEMA)


def load(directory: Path | str) -> RunTables:
    """Read the tables of a run folder, a submission bundle or a folder of bundles. Nothing there is changed.

    A run may be going on, or have been killed. What a bundle does not record is null, and its `steps` are empty.
    """
    path = locate(directory)
    if (folder := RunFolder(path)).exists or folder.remote:
        return tables.load(directory)
    from gptnt_ray.analysis.bundles import read_whole_bundles  # it loads the model libraries

    bundles = read_whole_bundles(path)
    games = pl.concat(each.games.with_columns(bundle=number) for number, each in enumerate(bundles))
    games = games.unique(["game_id", "started_at", "final_state"], keep="first", maintain_order=True)  # of copies
    if repeated := games["game_id"].filter(games["game_id"].is_duplicated()).first():
        raise InputError(f"{path} holds two different plays of the game {repeated!s}. Load one bundle at a time.")
    modules = pl.concat(each.modules.with_columns(bundle=number) for number, each in enumerate(bundles))
    modules = modules.join(games, on=["game_id", "bundle"], how="semi", maintain_order="left")
    steps = pl.LazyFrame(schema=SCHEMAS.steps)
    return _BundleTables(games.drop("bundle").lazy(), steps, modules.drop("bundle").lazy(), path.resolve())
