"""The chance rate to set beside a player's: blind play of the very missions that it played."""

from collections.abc import Sequence

import polars as pl

from gptnt_ray.project.errors import InputError
from gptnt_ray.results.run_folder import RunFolder
from gptnt_ray.simulator.blind_play import chance_rates


def chance_by_module(folders: Sequence[RunFolder], games: pl.DataFrame) -> dict[str, float]:
    """For rows of `games` from one setup. Empty if a mission is not stored, or the simulator cannot deal it."""
    files = {game_id: path for folder in folders for game_id, path in folder.files(finished=True).items()}
    missions = []
    for attempts in games.filter(status="finished").partition_by("mission_key"):
        paths = (files[game_id] for game_id in attempts["game_id"] if game_id in files)
        if not folders or (game := next(folders[0].read(paths), None)) is None:
            return {}
        missions += [game.mission] * len(attempts)
    rules = None
    if missions and games["rules"][0] is not None:
        records = (folder.record() for folder in folders)
        found = (record.rules_in(record.ingredients.get(games["setup_id"][0], {})) for record in records)
        if (rules := next(filter(None, found), None)) is None:
            return {}
    try:
        return chance_rates(missions, rules)
    except InputError:
        return {}
