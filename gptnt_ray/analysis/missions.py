"""The filter on missions that `--missions` states."""

import re
from collections.abc import Collection, Sequence
from dataclasses import replace

import polars as pl

from gptnt_ray.analysis.source import Source
from gptnt_ray.config.errors import InputError, unknown
from gptnt_ray.game.mission import standard_id
from gptnt_ray.results.records import PlannedSetup

_KEYS = ("module", "seed", "mission_key")
_FILTER = re.compile(r"\s*(\w+)\s*(!?)=(.+)")


def chosen_missions(sources: Sequence[Source], filters: Sequence[str]) -> set[str]:
    """Return the keys of the missions, begun or planned, that pass every filter."""
    known = {key for source in sources for key in missions_by_game(source).values()}
    chosen = known.intersection(*(_passing(known, text) for text in filters))
    if not chosen:
        raise InputError(f"--missions: no mission here fits {' and '.join(filters)}.")
    return chosen


def missions_by_game(source: Source) -> dict[str, str]:
    """Return each game's mission key, by its id. An earlier release recorded none for a game that is only planned."""
    planned = (pair for each in source.plan for pair in zip(each.game_ids, each.mission_keys, strict=False))
    return dict(planned) | dict(source.games.select("game_id", "mission_key").iter_rows())


def on_missions(source: Source, keys: Collection[str]) -> Source:
    """Leave out the games on other missions, begun or planned. A planned game whose mission is unknown stays."""
    others = {game_id for game_id, key in missions_by_game(source).items() if key not in keys}
    is_kept = ~pl.col("game_id").is_in(pl.Series(list(others), dtype=pl.String).implode())
    plan = [kept for each in source.plan if (kept := _without(each, others)).game_ids]
    return replace(source, games=source.games.filter(is_kept), modules=source.modules.filter(is_kept), plan=plan)


def _without(planned: PlannedSetup, others: Collection[str]) -> PlannedSetup:
    game_ids = [game_id for game_id in planned.game_ids if game_id not in others]
    keys = [key for game_id, key in zip(planned.game_ids, planned.mission_keys, strict=False) if game_id not in others]
    return planned.model_copy(update={"game_ids": game_ids, "mission_keys": keys})


def _passing(missions: Collection[str], text: str) -> set[str]:
    if not (match := _FILTER.fullmatch(text)):
        raise InputError(f"--missions {text}: write KEY=A,B to keep missions, or KEY!=A,B to leave them out.")
    key, is_excluded, listed = match.groups()
    if key not in _KEYS:
        raise InputError(f"--missions: {unknown('key', key, _KEYS)}")
    between = r",(?=\s*\d+\|)" if key == "mission_key" else ","  # a mission's key has commas between its modules
    wanted = {standard_id(value.strip()) for value in re.split(between, listed)}
    values = {mission: _values(mission)[key] for mission in missions}
    valid = {value for own in values.values() for value in own}
    if strangers := wanted - valid:
        raise InputError(f"--missions: {unknown(key, min(strangers), valid)}")
    return {mission for mission, own in values.items() if wanted.isdisjoint(own) == bool(is_excluded)}


def _values(mission_key: str) -> dict[str, list[str]]:
    seed, _, modules = mission_key.split("|", 2)
    return {"module": modules.split(","), "seed": [seed], "mission_key": [mission_key]}
