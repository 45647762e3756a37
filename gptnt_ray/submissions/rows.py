"""Read `experiments.parquet`, and give a row of either schema one shape."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

import polars as pl
from pydantic import BaseModel, BeforeValidator, ConfigDict, NonNegativeInt
from pydantic.alias_generators import to_camel

from gptnt_ray.config.errors import InputError
from gptnt_ray.config.reading import parse_json
from gptnt_ray.config.validation import validated
from gptnt_ray.experiments.manual_profile import ManualProfile
from gptnt_ray.game.game import BombOutcome
from gptnt_ray.game.mission import KtaneMissionSpec
from gptnt_ray.game.seat import PlayerProtocol
from gptnt_ray.submissions.manifest import Time

_MOST_ROWS = 100_000
VALID_OUTCOMES = ("solved", "timeout", "strikeout")


class _Part(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel, validate_by_name=True, allow_inf_nan=False)


class _Timer(_Part):
    seconds_remaining: float


class _Module(_Part):
    name: str
    is_solved: bool


class FinalState(_Part):
    """The part of a bomb's last state that decides a score, and the columns that follow from it."""

    seed: int
    max_strikes: int = 3
    strikes: list[str] | None
    is_solved: bool
    is_detonated: bool
    timer_module: _Timer
    modules: list[_Module]

    @property
    def outcome(self) -> BombOutcome:
        if self.is_solved or (self.modules and all(module.is_solved for module in self.modules)):
            return BombOutcome.solved
        if not self.is_detonated:
            return BombOutcome.incomplete
        if self.timer_module.seconds_remaining <= 0:
            return BombOutcome.timeout
        return BombOutcome.strikeout if len(self.strikes or ()) >= self.max_strikes else BombOutcome.detonated

    @property
    def columns(self) -> dict[str, Any]:
        """The values that a row with this state must have."""
        return {
            "outcome": self.outcome.value,
            "is_solved": self.outcome == "solved",
            "is_detonated": self.outcome in ("timeout", "strikeout", "detonated"),
            "is_timed_out": self.outcome == "timeout",
            "is_strike_out": self.outcome == "strikeout",
            "seconds_remaining": self.timer_module.seconds_remaining,
            "strike_count": len(self.strikes or ()),
            "num_modules_solved": sum(module.is_solved for module in self.modules),
        }


def _from_json(value: Any) -> Any:
    return parse_json(value, "its text") if isinstance(value, str) else value


_JSON = BeforeValidator(_from_json)


class _Usage(BaseModel):
    input_tokens: NonNegativeInt
    output_tokens: NonNegativeInt


class BundleRow(BaseModel):
    """One game in a bundle. Columns that only some bundles have are kept as they are."""

    model_config = ConfigDict(extra="allow")

    suite_name: str
    suite_revision: int
    mission_set: str
    mission_key: str
    mission_spec: Annotated[KtaneMissionSpec, _JSON]
    manual_profile: Annotated[ManualProfile | None, _JSON] = None
    seed: int
    modules: list[str]
    attempt: int
    communication_style: str
    defuser_has_manual: bool
    start_time: Time | None
    defuser_name: str
    defuser_protocol: Annotated[PlayerProtocol, _JSON]
    defuser_capabilities: Annotated[dict[str, Any], _JSON]
    defuser_capability_fingerprint: str
    defuser_usage: Annotated[_Usage, _JSON]
    expert_name: str | None
    expert_protocol: Annotated[PlayerProtocol | None, _JSON]
    expert_capabilities: Annotated[dict[str, Any] | None, _JSON]
    expert_capability_fingerprint: Annotated[str, BeforeValidator(lambda value: "" if value is None else value)]
    expert_usage: Annotated[_Usage | None, _JSON]
    final_bomb_state: Annotated[FinalState, _JSON]
    is_solved: bool
    is_detonated: bool
    is_timed_out: bool
    is_strike_out: bool
    is_hard_crash: bool
    seconds_remaining: float
    strike_count: int
    num_modules_solved: int

    def column(self, name: str) -> Any:
        """Return a column's value, or None if this bundle has no such column."""
        return getattr(self, name, None)


class _Descriptor(BaseModel):
    model_config = ConfigDict(extra="allow")

    experiment_spec: dict[str, Any]


class _Schema1Row(BaseModel):
    experiment_descriptor: Annotated[_Descriptor, _JSON]
    defuser_capabilities: Annotated[Any, _JSON]
    expert_capabilities: Annotated[Any, _JSON]


def read_records(path: Path) -> list[dict[str, Any]]:
    """Read a bundle's Parquet file as plain records, refusing one that is empty, too long or damaged."""
    if not path.is_file():
        raise InputError(f"{path.name} is missing.")
    try:
        with _without_stderr():
            table = pl.scan_parquet(path.resolve(), glob=False, hive_partitioning=False)
            count = table.select(pl.len()).collect().item()
            records = table.collect().to_dicts() if count <= _MOST_ROWS else []
    except (Exception, pl.exceptions.PanicException) as error:  # damage shows as errors of many kinds
        raise InputError(f"{path.name} cannot be read as Parquet: {error}") from None
    if not records:
        raise InputError(f"{path.name} has {count:,} rows. It must have from 1 to {_MOST_ROWS:,}.")
    return records


def row_of(record: dict[str, Any], schema: int, source: str) -> BundleRow:
    """Check a record of either schema, and return it as a row."""
    return validated(BundleRow, _flattened(record, source) if schema == 1 else record, source)


def _flattened(record: dict[str, Any], source: str) -> dict[str, Any]:
    """Flatten a record of schema 1, which nests the spec in a descriptor and repeats some of it as columns."""
    first = validated(_Schema1Row, record, source)
    columns = {**record, **first.model_dump(exclude={"experiment_descriptor"})}
    nested = {**first.experiment_descriptor.experiment_spec, **(first.experiment_descriptor.model_extra or {})}
    if unlike := [name for name in nested if name in columns and nested[name] != columns[name]]:
        raise InputError(f"{source}: experiment_descriptor disagrees with the row about {', '.join(unlike)}.")
    return nested | columns


@contextmanager
def _without_stderr() -> Iterator[None]:
    """Silence stderr. On some damage Polars panics, and Rust writes its own trace straight to the descriptor."""
    kept = os.dup(2)
    try:
        with Path(os.devnull).open("wb") as nowhere:
            os.dup2(nowhere.fileno(), 2)
        yield
    finally:
        os.dup2(kept, 2)
        os.close(kept)
