"""Put setups and scores into words and tables, for the console, Markdown and the report alike."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from gptnt_ray.analysis.swept_values import names_in_full

Row = dict[str, Any]
BESIDE = ("unfinished", "errors", "restarted", "owed")
"""The counts of games that are shown beside a rate."""
WITHOUT_VALUE = ("unscored", "unknown", "not_applicable")
"""The counts of finished games that are also shown beside a measure."""
SCOPE = ("measure", "measure_kind", "scorer_version", "mission_filter", "is_owed_filtered")
"""The keys that say what a row's figures are of. A row has them only under a measure or a filter."""
FEWEST_MISSIONS = 10
"""On fewer, the interval of a skewed measure's mean misses far too often."""
NO_INTERVAL = f"A mean has an interval only on {FEWEST_MISSIONS} missions or more, and only if their values differ."
STATE_A_RANGE = "To bound a score, have its scorer return True or False, or a Score with one range for all games."


@dataclass(frozen=True)
class TextTable:
    """A table whose cells are already formatted as text."""

    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    left: int
    """How many columns hold names. The rest hold figures."""
    title: str | None = None


@dataclass(frozen=True)
class Headline:
    """A row's main figure: its solve rate, or its measure's mean."""

    name: str
    is_rate: bool
    value: float | None
    """None while a game that could change it has no value."""
    least: float | None
    most: float | None
    """The range that the uncertain games allow. It is None if they could move the value anywhere."""
    low: float | None
    high: float | None
    """The 95% interval."""
    text: str
    """As in `55.0%`, `46.7-100.0%`, `0.25` or `0.25 so far`."""
    interval: str
    counts: str
    """A rate's, as in `11/20`; or how many games a mean is over, as in `20` or `14 of 20`."""

    def __str__(self) -> str:
        return self.text if self.low is None else f"{self.text} ({self.interval})"


def headline(row: Row) -> Headline:
    """Return the main figure of a row of `scores`, whatever its measure."""
    if "measure" not in row:
        figures = (row[key] for key in ("rate", "rate_low", "rate_high", "ci_low", "ci_high"))
        value, least, most, low, high = figures
        texts = rate_or_range(row), span(low, high), solved_of(row, begun(row))
        return Headline("solve rate", True, value, least, most, low, high, *texts)
    value, least, most, low, high = (row[f"mean{key}"] for key in ("", "_low", "_high", "_ci_low", "_ci_high"))
    is_rate = row["measure_kind"] == "rate"
    counts, text = mean_cells(row, "mean", row["measured"], counted(row))
    interval = span(low, high) if is_rate else number_range(low, high)
    return Headline(row["measure"], is_rate, value, least, most, low, high, text, interval, counts)


def mean_cells(row: Row, name: str, measured: int, games: int) -> tuple[str, str]:
    """Format the counts behind a measure's mean, and the mean or what is known of it."""
    if row["measure_kind"] == "rate":
        return solved_of(row, games, name), rate_or_range(row, name)
    return str(games) if measured == games else f"{measured} of {games}", _mean_or_range(row, name)


def _mean_or_range(row: Row, name: str) -> str:
    """Format a mean; or, while that is open, its range; or, if it has none, the mean of the values that are known."""
    if row[name] is not None:
        return number(row[name])
    if row[f"{name}_low"] is not None:
        return number_range(row[f"{name}_low"], row[f"{name}_high"])
    return "-" if row[f"{name}_so_far"] is None else f"{number(row[f'{name}_so_far'])} so far"


def number(value: float, sign: str = "") -> str:
    """Format a measure's value to four digits, or as a whole number if it has more. `sign` may be `+`."""
    return format(value, f"{sign},.0f" if abs(value) >= 1000 else f"{sign}.4g")


def number_range(low: float | None, high: float | None, sign: str = "") -> str:
    """Format a range of a measure's values, or return a dash if it is unknown."""
    return "-" if low is None or high is None else f"{number(low, sign)} to {number(high, sign)}"


def key_value(row: Row, key: str) -> Any:
    """Return a row's value of a `--by` key, which may be a swept one."""
    return row["swept"].get(key, row.get(key))


def count_title(key: str) -> str:
    """Return the heading of a column of counts."""
    return key.replace("_", " ").capitalize()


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


def counted(row: Row) -> int:
    """Count the games behind a row's main figure, which is its `n`."""
    return begun(row) - int(row.get("not_applicable", 0))


def meaning_of_n(rows: Sequence[Row]) -> str:
    """Say what these rows' `n` counts."""
    name = next((row["measure"] for row in rows if row.get("not_applicable")), None)
    return "n is the number of games begun" + (f", less those to which {name} does not apply." if name else ".")


def solved_of(row: Row, games: int, name: str = "rate", between: str = "/") -> str:
    """Format the wins behind a row's rate or range, as in `14/30` or `14-30/30`."""
    ends = [row[f"{name}_low"], row[f"{name}_high"]] if row[name] is None and games else [row[name] or 0]
    return "-".join(str(round(end * games)) for end in ends) + f"{between}{games}"


def counts_beside(row: Row) -> str:
    """Return the counts that follow a rate, such as `, errors 1, owed 2`. A count of 0 is left out."""
    return "".join(f", {count_title(key).lower()} {row[key]}" for key in counts_in([row]))


def counts_in(rows: Sequence[Row]) -> list[str]:
    """Return the keys of the counts that go beside these rows' figures, since they are not 0 in all."""
    return [key for key in (*BESIDE, *WITHOUT_VALUE) if any(row.get(key) for row in rows)]


def footnotes(setups: Sequence[Row]) -> list[str]:
    """Return the notes that these setups need: on a filter, a measure, and uncertain, privileged or simulated games."""
    notes = [*_filter_notes(setups), *_measure_notes([setup for setup in setups if "measure" in setup])]
    of_wins = [setup for setup in setups if "measure" not in setup]
    if any(setup.get("unfinished") or setup.get("errors") for setup in of_wins):
        notes.append(
            "Some games are unfinished or failed. Ranges and intervals cover every way in which they could end. "
            "Other figures are over the finished games, which tend to be the short ones."
        )
    if any(setup.get("restarted") for setup in of_wins):
        notes.append("Some games were started over, which favours short games. Intervals count them as won or lost.")
    if any(setup.get("setup_owed") for setup in setups):
        notes.append("Some planned games are still owed, as after a pilot. These figures are not the whole suite's.")
    if any(map(privilege_mark, setups)):
        notes.append("* Privileged: a player was given more than a model gets.")
    backends = {setup["backend"] for setup in setups}
    if "ktane" in backends and len(backends) > 1:
        notes.append("Only ktane is the real game. The rest are simulated, and are not GPTNT leaderboard results.")
    elif backends - {"ktane"}:
        notes.append("Simulated games. These are not GPTNT leaderboard results.")
    cut_short = (name for setup in setups for name in names_in_full(setup.get("condition"), setup.get("swept", {})))
    return [*notes, *dict.fromkeys(cut_short)]


def footnotes_for_print(setups: Sequence[Row]) -> list[str]:
    """Return `footnotes` for a table or a chart that will stand alone, and so must say if any game is owed."""
    return footnotes([{"setup_owed": setup.get("owed"), **setup} for setup in setups])


def _filter_notes(rows: Sequence[Row]) -> Iterator[str]:
    if row := next((row for row in rows if "mission_filter" in row), None):
        yield f"Filtered: these are only the missions with {row['mission_filter']}."
        if not row["is_owed_filtered"]:
            yield "Owed may include games on other missions: an earlier release did not record those of planned games."


def _measure_notes(rows: Sequence[Row]) -> Iterator[str]:
    if not rows:
        return
    name, kind, version = (rows[0][key] for key in ("measure", "measure_kind", "scorer_version"))
    yield f"The measure is {name}" + (f", from version {version} of its scorer." if version else ".")
    if any(row.get(key) for row in rows for key in ("unfinished", "errors", "restarted", "unscored", "unknown")):
        games = "Some games are unfinished, failed, restarted or without a value, and the rest are no fair sample."
        if kind == "number":
            yield f"{games} They could move a mean anywhere, so it then has no interval, and gives no verdict."
            if version:
                yield STATE_A_RANGE
        else:
            yield f"{games} Ranges and intervals allow each of them any value that {name} can take."
    if any(row.get("unscored") for row in rows):
        yield "`gptnt-ray score` scores the unscored games of a run folder. A bundle has no scores."
    if any(row.get("not_applicable") for row in rows):
        yield f"Games to which {name} does not apply are left out, so setups may be measured on different games."
    if any(row.get("mean_low") is not None and row["mean_ci_low"] is None for row in rows):
        yield NO_INTERVAL


def _optional_column(rows: Sequence[Row], key: str, form: str) -> list[str]:
    return [figure(row.get(key), form) for row in rows] if any(row.get(key) for row in rows) else []


def _pass_at(row: Row, name: str) -> str:
    count = row[f"{name}_missions"]
    return rate_with_span(row, name, f"{name}_") + (f" on {count} missions" if 0 < count != row["missions"] else "")


def headline_titles(row: Row) -> tuple[str, str]:
    """Return the headings of a headline's counts and of its figure."""
    if "measure" not in row:
        return "Solved", "Rate"
    return (
        ("Count", f"Rate of {row['measure']}") if row["measure_kind"] == "rate" else ("Games", f"Mean {row['measure']}")
    )


def _cell(value: object) -> str:
    return "-" if value is None else str(value)


def score_table(rows: Sequence[Row], splits: Sequence[str] = (), pass_at: Sequence[int] = ()) -> TextTable:
    """Lay out the rows of `scores`. A column that would say nothing is left out."""
    has_many_modules = any(row["modules_total"] > row["games"] for row in rows)
    headlines, (counts_title, figure_title) = list(map(headline, rows)), headline_titles(rows[0] if rows else {})
    columns = {
        counts_title: [each.counts for each in headlines],
        figure_title: [each.text for each in headlines],
        "95% CI": [each.interval for each in headlines],
        **{count_title(key): _optional_column(rows, key, "d") for key in counts_in(rows)},
        **{f"pass@{k}": [_pass_at(row, f"pass_at_{k}") for row in rows] for k in pass_at},
        "Solved": [solved_of(row, begun(row)) for row in rows],
    }
    details = {
        "Modules solved": [rate_with_span(row, "module_rate", "module_") for row in rows] if has_many_modules else [],
        "Strikes": _optional_column(rows, "mean_strikes", ".2f"),
        "Timeouts": _optional_column(rows, "timeouts", "d"),
        "Turns": _optional_column(rows, "mean_turns", ".1f"),
        "Filtered": _optional_column(rows, "filtered_turns", "d"),
        "Tokens/game": _optional_column(rows, "mean_tokens", ",.0f"),
        "USD": _optional_column(rows, "cost_usd", ".2f"),
    }
    if not any("measure" in row for row in rows):
        columns |= details
    shown = {title: column for title, column in columns.items() if column}
    header, names = setup_columns(rows)
    swept = {key for row in rows for key in row["swept"]}
    header += [key if key in swept else key.replace("_key", "").title() for key in splits]
    lines = zip(names, rows, *shown.values(), strict=True)
    cells = [[*name, *(_cell(key_value(row, key)) for key in splits), *figures] for name, row, *figures in lines]
    return TextTable([*header, *shown], cells, left=len(header))
