"""Put setups and scores into words and tables, for the console, Markdown and the report alike."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

Row = dict[str, Any]
BESIDE = ("unfinished", "errors", "restarted", "owed")
"""The counts of games that are shown beside a rate."""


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


def rate_or_range(row: Row, name: str = "rate") -> str:
    """Format a row's rate or, while that is open, its range, as in `46.7-100.0%`."""
    low, high = row[f"{name}_low"], row[f"{name}_high"]
    return f"{span(low, high)}%" if row[name] is None and low is not None else figure(row[name], ".1%")


def rate_with_span(row: Row, name: str = "rate", prefix: str = "") -> str:
    """Format a row's rate or range with its interval, as in `33.3% (6.1-79.2)`."""
    low, high = row[f"{prefix}ci_low"], row[f"{prefix}ci_high"]
    return "-" if low is None else f"{rate_or_range(row, name)} ({span(low, high)})"


def rank_value(row: Row, name: str = "rate") -> float:
    """Return what a row is ranked by: its rate or, while that is open, the low end of its range."""
    return row[name] or row[f"{name}_low"] or 0.0


def begun(row: Row) -> int:
    """Count a row's games, finished or not."""
    return int(row["games"] + row["unfinished"] + row["errors"])


def solved_of(row: Row, games: int, name: str = "rate", between: str = "/") -> str:
    """Format the wins behind a row's rate or range, as in `14/30` or `14-30/30`."""
    ends = [row[f"{name}_low"], row[f"{name}_high"]] if row[name] is None and games else [row[name] or 0]
    return "-".join(str(round(end * games)) for end in ends) + f"{between}{games}"


def counts_beside(row: Row) -> str:
    """Return the counts that follow a rate, such as `, errors 1, owed 2`. A count of 0 is left out."""
    return "".join(f", {key} {row[key]}" for key in BESIDE if row.get(key))


def footnotes(setups: Sequence[Row]) -> list[str]:
    """Return the notes on uncertain games, privileged players and simulated games that these setups need."""
    notes = []
    if any(setup.get("unfinished") or setup.get("errors") for setup in setups):
        notes.append(
            "Some games are unfinished or failed. Ranges and intervals cover every way in which they could end. "
            "Other figures are over the finished games, which tend to be the short ones."
        )
    if any(setup.get("restarted") for setup in setups):
        notes.append("Some games were started over, which favours short games. Intervals count them as won or lost.")
    if any(map(privilege_mark, setups)):
        notes.append("* Privileged: a player was given more than a model gets.")
    backends = {setup["backend"] for setup in setups}
    if "ktane" in backends and len(backends) > 1:
        notes.append("Only ktane is the real game. The rest are simulated, and are not GPTNT leaderboard results.")
    elif backends - {"ktane"}:
        notes.append("Simulated games. These are not GPTNT leaderboard results.")
    return notes


def _optional_column(rows: Sequence[Row], key: str, form: str) -> list[str]:
    return [figure(row.get(key), form) for row in rows] if any(row.get(key) for row in rows) else []


def _pass_at(row: Row, name: str) -> str:
    count = row[f"{name}_missions"]
    return rate_with_span(row, name, f"{name}_") + (f" on {count} missions" if 0 < count != row["missions"] else "")


def score_table(rows: Sequence[Row], splits: Sequence[str] = (), pass_at: Sequence[int] = ()) -> TextTable:
    """Lay out the rows of `scores`. A column that would say nothing is left out."""
    has_many_modules = any(row["modules_total"] > row["games"] for row in rows)
    columns = {
        "Solved": [solved_of(row, begun(row)) for row in rows],
        "Rate": [rate_or_range(row) for row in rows],
        "95% CI": [span(row["ci_low"], row["ci_high"]) for row in rows],
        **{key.title(): _optional_column(rows, key, "d") for key in BESIDE},
        **{f"pass@{k}": [_pass_at(row, f"pass_at_{k}") for row in rows] for k in pass_at},
        "Modules solved": [rate_with_span(row, "module_rate", "module_") for row in rows] if has_many_modules else [],
        "Strikes": _optional_column(rows, "mean_strikes", ".2f"),
        "Timeouts": _optional_column(rows, "timeouts", "d"),
        "Turns": _optional_column(rows, "mean_turns", ".1f"),
        "Filtered": _optional_column(rows, "filtered_turns", "d"),
        "Tokens/game": _optional_column(rows, "mean_tokens", ",.0f"),
        "USD": _optional_column(rows, "cost_usd", ".2f"),
    }
    shown = {title: column for title, column in columns.items() if column}
    header, names = setup_columns(rows)
    header += [key.replace("_key", "").title() for key in splits]
    lines = zip(names, rows, *shown.values(), strict=True)
    cells = [[*name, *(str(row[key]) for key in splits), *figures] for name, row, *figures in lines]
    return TextTable([*header, *shown], cells, left=len(header))
