"""The values of a sweep, as columns."""

import json
from collections.abc import Mapping, Sequence

import polars as pl

from gptnt_ray.results.records import SweptValue


def with_swept(games: pl.LazyFrame, swept: Mapping[str, Mapping[str, SweptValue]]) -> pl.LazyFrame:
    """Add a column for each swept key, from its values by setup id. A key that is a column already stays as it is."""
    keys = dict.fromkeys(key for values in swept.values() for key in values)
    columns = [_column(key, [values.get(key) for values in swept.values()]) for key in keys]
    columns = [column for column in columns if column.name not in games.collect_schema()]
    if not columns:
        return games
    by_setup = pl.LazyFrame([pl.Series("setup_id", list(swept)), *columns])
    return games.join(by_setup, on="setup_id", how="left", maintain_order="left")


def unswept_name(condition: str | None, swept: Mapping[str, SweptValue]) -> str | None:
    """Give the stated condition that a sweep was crossed with. A cell's name adds `,KEY=VALUE` for each swept key."""
    parts = (condition or "").split(",")
    return ",".join(parts[: len(parts) - len(swept)]) or None


def _column(key: str, values: Sequence[SweptValue]) -> pl.Series:
    """Make a column of numbers or of flags if all values are such, and otherwise one of text."""
    kinds = {type(value) for value in values if value is not None}
    if kinds <= {int, float} or kinds == {bool}:
        return pl.Series(key, values, strict=False)
    return pl.Series(key, [value if value is None or isinstance(value, str) else json.dumps(value) for value in values])
