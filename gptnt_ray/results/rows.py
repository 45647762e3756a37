"""The three tables' columns, and the rows that a stored game gives."""

import json
from collections.abc import Iterable, Mapping, Sequence
from operator import attrgetter
from typing import Any, Generic, NamedTuple, TypeVar

import polars as pl
from pydantic import Field

from gptnt_ray.episode.journal import EpisodeResult, StepRecord
from gptnt_ray.game.game import BombState, seconds_remaining
from gptnt_ray.game.mission import NEEDY_MODULE_IDS
from gptnt_ray.game.record import Usage
from gptnt_ray.results.diagnosis import PROVIDER_ERRORS, diagnose
from gptnt_ray.results.records import StoredGame

T = TypeVar("T")
HAS_PROVIDER_ERROR = pl.col("errors").list.eval(pl.element().is_in(list(PROVIDER_ERRORS))).list.any()
_STRUCK = pl.col("final_state").str.extract(r'"strikes": \[(.*?)\]').str.extract_all(r"[^\", ]+")
HAS_OLD_DIAGNOSIS = (
    (pl.col("loss_reason") == "no_progress") & (_STRUCK.list.set_difference(list(NEEDY_MODULE_IDS)).list.len() > 0)
) | (pl.col("expert").is_not_null() & pl.col("expert_fingerprint").is_null() & pl.col("edgework_seen").is_not_null())
"""Picks the rows of `games` that an earlier release diagnosed, and that this one would diagnose otherwise."""
_TEXT, _WHOLE, _NUMBER, _FLAG, _TEXTS = pl.String(), pl.Int64(), pl.Float64(), pl.Boolean(), pl.List(pl.String)
_ENCODER = json.JSONEncoder(check_circular=False)
_TOKENS = ("input_tokens", "output_tokens", "cached_input_tokens", "cache_write_tokens")
TOTALS = (*_TOKENS, "cost_usd")
"""The columns of `games` that add up its calls."""


class PerTable(NamedTuple, Generic[T]):
    """One value for each of the three tables."""

    games: T
    steps: T
    modules: T


def _schema(*runs: tuple[pl.DataType, str]) -> pl.Schema:
    return pl.Schema((name, kind) for kind, names in runs for name in names.split())


SCHEMAS = PerTable(
    games=_schema(
        (_TEXT, "game_id setup_id suite"),
        (_WHOLE, "suite_revision"),
        (_TEXT, "suite_digest mission_key"),
        (_WHOLE, "seed rule_seed"),
        (_TEXTS, "modules"),
        (_TEXT, "style defuser expert defuser_model expert_model defuser_fingerprint expert_fingerprint"),
        (_FLAG, "privileged"),
        (_TEXT, "condition ablation rules"),
        (_WHOLE, "attempt"),
        (_TEXT, "backend clock release"),
        (pl.Datetime("us", "UTC"), "started_at"),
        (_WHOLE, "retries resumes replays"),
        (_TEXT, "status outcome"),
        (_FLAG, "is_reflecting"),
        (_WHOLE, "strikes"),
        (_NUMBER, "seconds_remaining"),
        (_WHOLE, f"modules_solved turns filtered_turns {' '.join(_TOKENS)}"),
        (_NUMBER, "cost_usd"),
        (_WHOLE, "abandoned_tokens"),
        (_NUMBER, "abandoned_cost_usd seconds_to_first_progress"),
        (_WHOLE, "wasted_turns format_errors"),
        (_FLAG, "recovered_after_strike edgework_seen"),
        (_TEXT, "loss_reason error final_state"),
    ),
    steps=_schema(
        (_TEXT, "game_id role"),
        (_WHOLE, "step"),
        (_NUMBER, "observed_at game_time"),
        (_TEXT, "kind action location hit"),
        (_NUMBER, "x y"),
        (_TEXT, "message thoughts raw_output served_model"),
        (_TEXTS, "errors"),
        (_FLAG, "is_reflection too_late"),
        (_WHOLE, f"{' '.join(_TOKENS)} reasoning_tokens turns_dropped calls_in_flight"),
        (_NUMBER, "cost_usd model_seconds waited_seconds harness_seconds"),
        (_TEXTS, "correct_moves"),
        (_TEXT, "grade state"),
    ),
    modules=_schema(
        (_TEXT, "game_id module"),
        (_FLAG, "solved"),
        (_WHOLE, "strikes"),
        (_NUMBER, "seconds_to_solve"),
        (_FLAG, "edgework_seen"),
    ),
)


_STEP_FIELDS = SCHEMAS.steps.names()[1:-1]
"""The columns between `game_id` and `state`, which are a step's fields as they are."""


class _ResultWithoutRecords(EpisodeResult):
    records: list[StepRecord] = Field(default=[], validation_alias="not read")


class GameWithoutRecords(StoredGame):
    """A stored game without its requests and responses. They give no rows, and take most of the time to read."""

    plays: list[_ResultWithoutRecords]  # type: ignore[assignment]


def frames_of(games: Iterable[StoredGame]) -> PerTable[pl.DataFrame]:
    """Turn games into tables. A game with no outcome has a row in `games` only, so that it can enter no figure."""
    game_rows, step_rows, module_rows = [], list[tuple[Any, ...]](), list[dict[str, Any]]()
    fields_of = attrgetter(*_STEP_FIELDS)
    for game in games:
        game_rows.append(game_row(game))
        if game.is_finished:
            result = game.plays[-1]
            step_rows += [(game.game_id, *fields_of(step), _as_json(step.state)) for step in result.steps]
            module_rows += [{"game_id": game.game_id, **vars(module)} for module in result.modules]
    columns = zip(SCHEMAS.steps.items(), zip(*step_rows, strict=True), strict=False)
    steps = pl.DataFrame({name: _column(values, kind) for (name, kind), values in columns}, SCHEMAS.steps)
    return PerTable(pl.DataFrame(game_rows, SCHEMAS.games), steps, pl.DataFrame(module_rows, SCHEMAS.modules))


def game_row(game: StoredGame) -> dict[str, Any]:
    """Return a game's row of the games table."""
    result, mission = game.plays[-1], game.mission
    # Format 1 could not go on with a failed game.
    lost = game.plays[:-1] if game.is_finished or game.format_version > 1 else game.plays
    abandoned = [usage for each in lost for usage in _paid(each)] + [u for each in game.plays for u in each.abandoned]
    row = {
        **vars(game.setup),
        "game_id": game.game_id,
        "mission_key": mission.mission_key,
        "seed": mission.seed,
        "rule_seed": None if game.setup.rules else mission.rule_seed,
        "modules": mission.components,
        "attempt": game.attempt,
        "release": result.release,
        "started_at": result.started_at,
        "retries": sum(each.retries for each in game.plays),
        "resumes": sum(each.resumes for each in game.plays),
        "is_reflecting": game.is_reflecting,
        "replays": len(game.plays) - 1 + result.restarts,
        "abandoned_tokens": _total(abandoned, "tokens"),
        "abandoned_cost_usd": _total(abandoned, "cost_usd"),
    }
    if len(lost) < len(game.plays):
        paid = _paid(result)
        row["turns"] = sum(step.role == "defuser" and not step.is_reflection for step in result.steps)
        row |= {name: _total(paid, name) for name in TOTALS}
    if result.outcome is None or result.final_state is None:
        status = "error" if result.failure or result.outcome else "unfinished"
        return {**row, "status": status, "error": result.failure.message if result.failure else None}
    return {
        **row,
        "status": "finished",
        "outcome": result.outcome,
        "strikes": len(result.final_state["strikes"]),
        "seconds_remaining": seconds_remaining(result.final_state),
        "modules_solved": sum(module.solved for module in result.modules),
        "filtered_turns": sum("guardrail_violation" in s.errors and not s.is_reflection for s in result.steps),
        **vars(diagnose(result, has_oracle=has_oracle(row))),
        "final_state": _as_json(result.final_state),
    }


def has_oracle(row: Mapping[str, Any]) -> bool:
    """Say whether a game's Expert was the oracle, which is the only one with no fingerprint."""
    return row["expert"] is not None and row["expert_fingerprint"] is None


def _as_json(state: BombState | None) -> str | None:
    return None if state is None else _ENCODER.encode(state)


def _column(values: Sequence[Any], kind: pl.DataType) -> pl.Series:
    if kind != _TEXTS:
        return pl.Series(values, dtype=kind)
    # Polars is slow to take in a list, and few of them differ.
    places = {value: place for place, value in enumerate(dict.fromkeys(values))}
    distinct = pl.Series([None if value is None else list(value) for value in places], dtype=kind)
    return distinct.gather([places[value] for value in values])


def _paid(result: EpisodeResult) -> list[Usage]:
    """List what an episode's replies used. A request that got no reply was not billed."""
    billed = (step for step in result.steps if step.input_tokens != 0 or PROVIDER_ERRORS.isdisjoint(step.errors))
    return [*(step.usage for step in billed), *result.without_step]


def _total(paid: Sequence[Usage], name: str) -> float | None:
    """Sum tokens or costs. The sum is unknown unless it is known for every reply."""
    amounts = [getattr(usage, name) for usage in paid]
    return None if None in amounts else sum(amounts)
