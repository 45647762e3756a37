"""Lay out the rows of `scores`. A column that would say nothing is left out."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from gptnt_ray.analysis.labels import Row, TextTable, figure, rate_with_span, setup_columns, span


class _Column(NamedTuple):
    title: str
    cell: Callable[[Row], str]
    is_telling: Callable[[Row], object] = lambda row: True


def _plain(title: str, key: str, form: str) -> _Column:
    return _Column(title, lambda row: figure(row.get(key), form), lambda row: row.get(key))


def _pass_at(k: int) -> _Column:
    def cell(row: Row) -> str:
        name = f"pass_at_{k}"
        is_partial = 0 < row[f"{name}_missions"] < row["missions"]
        return rate_with_span(row, name, f"{name}_") + (f" on {row[f'{name}_missions']} missions" if is_partial else "")

    return _Column(f"pass@{k}", cell)


_RATE = (
    _Column("Solved", lambda row: f"{row['solved']}/{row['games']}"),
    _Column("Rate", lambda row: figure(row["rate"], ".1%")),
    _Column("95% CI", lambda row: span(row["ci_low"], row["ci_high"])),
    _plain("Errors", "errors", "d"),
    _plain("Owed", "owed", "d"),
)
_DETAILS = (
    _Column(
        "Modules solved",
        lambda row: rate_with_span(row, "module_rate", "module_"),
        lambda row: row["modules_total"] > row["games"],
    ),
    _plain("Strikes", "mean_strikes", ".2f"),
    _plain("Timeouts", "timeouts", "d"),
    _plain("Turns", "mean_turns", ".1f"),
    _plain("Filtered", "filtered_turns", "d"),
    _plain("Tokens/game", "mean_tokens", ",.0f"),
    _plain("USD", "cost_usd", ".2f"),
)


def score_table(rows: Sequence[Row], splits: Sequence[str] = (), pass_at: Sequence[int] = ()) -> TextTable:
    columns = [each for each in (*_RATE, *map(_pass_at, pass_at), *_DETAILS) if any(map(each.is_telling, rows))]
    header, names = setup_columns(rows)
    cells = [
        [*name, *(str(row[key]) for key in splits), *(column.cell(row) for column in columns)]
        for name, row in zip(names, rows, strict=True)
    ]
    header += [key.replace("_key", "").title() for key in splits]
    return TextTable([*header, *(column.title for column in columns)], cells, left=len(header))
