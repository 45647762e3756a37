"""Put setups and scores into words and tables, for the console, Markdown and the report alike."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

Row = dict[str, Any]


@dataclass(frozen=True)
class TextTable:
    """A table whose cells are already formatted as text."""

    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    left: int
    """How many columns hold names. The rest hold figures."""
    title: str | None = None


def suite_label(setup: Row) -> str:
    """Return the setup's suite as `name@revision`."""
    return f"{setup['suite']}@{setup['suite_revision']}"


def privilege_mark(setup: Row) -> str:
    """Return the `*` that marks a privileged setup, or nothing."""
    return "*" if setup["privileged"] else ""


def setup_columns(setups: Sequence[Row]) -> tuple[list[str], list[list[str]]]:
    """Return the header and the cells that name each setup. Those that would look alike get the start of their ids."""
    optional = [
        ("Condition", "condition", any(setup["condition"] for setup in setups)),
        ("Rules", "rules", any(setup["rules"] for setup in setups)),
        ("Back end", "backend", len({setup["backend"] for setup in setups}) > 1),
        ("Clock", "clock", len({setup["clock"] for setup in setups} - {"step"}) > 1),
    ]
    columns = {"Defuser": "defuser", "Expert": "expert"} | {title: key for title, key, is_shown in optional if is_shown}
    labels = [(suite_label(setup), *(setup[key] or "-" for key in columns.values())) for setup in setups]
    tags = id_tags(zip(labels, (setup["setup_id"] for setup in setups), strict=True))
    rows = zip(labels, tags, setups, strict=True)
    cells = [[suite + tag + privilege_mark(setup), *rest] for (suite, *rest), tag, setup in rows]
    return ["Suite", *columns], cells


def id_tags(labels_and_ids: Iterable[tuple[object, str]]) -> list[str]:
    """Return, for each pair, the start of its id if another id has the same label, and otherwise nothing."""
    pairs = list(labels_and_ids)
    alike = Counter(label for label, _ in set(pairs))
    return [f" [{key[:6]}]" if alike[label] > 1 else "" for label, key in pairs]


def suite_heading(setup: Row) -> str:
    """Name the setup's suite, rules, back end and clock."""
    rules = f", rules {setup['rules']}" if setup["rules"] else ""
    return f"{suite_label(setup)}{rules}, {setup['backend']}, {setup['clock']} clock"


def figure(value: float | None, form: str) -> str:
    """Format a number, or return a dash if it is unknown."""
    return "-" if value is None else format(value, form)


def span(low: float | None, high: float | None) -> str:
    """Format an interval in percent, or return a dash if it is unknown."""
    return "-" if low is None or high is None else f"{100 * low:.1f}-{100 * high:.1f}"


def rate_with_span(row: Row, name: str = "rate", prefix: str = "") -> str:
    """Format a row's rate with its interval, as in `33.3% (6.1-79.2)`."""
    bounds = span(row[f"{prefix}ci_low"], row[f"{prefix}ci_high"])
    return "-" if row[name] is None else f"{row[name]:.1%} ({bounds})"


def errors_and_owed(row: Row) -> str:
    """Return the counts that follow a rate, such as `, errors 1, owed 2`. A count of 0 is left out."""
    return "".join(f", {key} {row[key]}" for key in ("errors", "owed") if row.get(key))


def footnotes(setups: Sequence[Row]) -> list[str]:
    """Return the notes on privileged players and simulated games that these setups need."""
    notes = ["* Privileged: a player was given more than a model gets."] if any(map(privilege_mark, setups)) else []
    backends = {setup["backend"] for setup in setups}
    if "ktane" in backends and len(backends) > 1:
        notes.append("Only ktane is the real game. The rest are simulated, and are not GPTNT leaderboard results.")
    elif backends - {"ktane"}:
        notes.append("Simulated games. These are not GPTNT leaderboard results.")
    return notes


class _Column(NamedTuple):
    title: str
    cell: Callable[[Row], str]
    has_content: Callable[[Row], object] = lambda row: True


def _plain(title: str, key: str, form: str) -> _Column:
    return _Column(title, lambda row: figure(row.get(key), form), lambda row: row.get(key))


def _pass_at(k: int) -> _Column:
    def cell(row: Row) -> str:
        name = f"pass_at_{k}"
        is_partial = 0 < row[f"{name}_missions"] < row["missions"]
        return rate_with_span(row, name, f"{name}_") + (f" on {row[f'{name}_missions']} missions" if is_partial else "")

    return _Column(f"pass@{k}", cell)


_RATE_COLUMNS = (
    _Column("Solved", lambda row: f"{row['solved']}/{row['games']}"),
    _Column("Rate", lambda row: figure(row["rate"], ".1%")),
    _Column("95% CI", lambda row: span(row["ci_low"], row["ci_high"])),
    _plain("Errors", "errors", "d"),
    _plain("Owed", "owed", "d"),
)
_DETAIL_COLUMNS = (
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
    """Lay out the rows of `scores`. A column that would say nothing is left out."""
    columns = [
        each for each in (*_RATE_COLUMNS, *map(_pass_at, pass_at), *_DETAIL_COLUMNS) if any(map(each.has_content, rows))
    ]
    header, names = setup_columns(rows)
    cells = [
        [*name, *(str(row[key]) for key in splits), *(column.cell(row) for column in columns)]
        for name, row in zip(names, rows, strict=True)
    ]
    header += [key.replace("_key", "").title() for key in splits]
    return TextTable([*header, *(column.title for column in columns)], cells, left=len(header))
