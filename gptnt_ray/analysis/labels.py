"""How setups and figures are put into words, in the console, in Markdown and on the page alike."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

Row = dict[str, Any]


@dataclass(frozen=True)
class TextTable:
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    left: int
    """How many columns hold names. The rest hold figures."""
    title: str | None = None


def suite_of(setup: Row) -> str:
    return f"{setup['suite']}@{setup['suite_revision']}"


def mark(setup: Row) -> str:
    return "*" if setup["privileged"] else ""


def setup_columns(setups: Sequence[Row]) -> tuple[list[str], list[list[str]]]:
    """The header, and each setup's cells. Those that would look alike are told apart by the start of their ids."""
    optional = {"Condition": "condition"} if any(setup["condition"] for setup in setups) else {}
    optional |= {"Rules": "rules"} if any(setup["rules"] for setup in setups) else {}
    optional |= {"Back end": "backend"} if len({setup["backend"] for setup in setups}) > 1 else {}
    optional |= {"Clock": "clock"} if len({setup["clock"] for setup in setups} - {"step"}) > 1 else {}
    keys = ("defuser", "expert", *optional.values())
    looks = [(suite_of(setup), *(setup[key] or "-" for key in keys)) for setup in setups]
    tags = id_tags(zip(looks, (setup["setup_id"] for setup in setups), strict=True))
    cells = [[suite + tag + mark(setup), *rest] for (suite, *rest), tag, setup in zip(looks, tags, setups, strict=True)]
    return ["Suite", "Defuser", "Expert", *optional], cells


def id_tags(looks_and_ids: Iterable[tuple[object, str]]) -> list[str]:
    """For each, the start of its id if another id has the same look, and otherwise nothing."""
    pairs = list(looks_and_ids)
    alike = Counter(look for look, _ in set(pairs))
    return [f" [{key[:6]}]" if alike[look] > 1 else "" for look, key in pairs]


def terms_of(setup: Row) -> str:
    rules = f", rules {setup['rules']}" if setup["rules"] else ""
    return f"{suite_of(setup)}{rules}, {setup['backend']}, {setup['clock']} clock"


def figure(value: float | None, form: str) -> str:
    return "-" if value is None else format(value, form)


def span(low: float | None, high: float | None) -> str:
    return "-" if low is None or high is None else f"{100 * low:.1f}-{100 * high:.1f}"


def rate_with_span(row: Row, name: str = "rate", prefix: str = "") -> str:
    bounds = span(row[f"{prefix}ci_low"], row[f"{prefix}ci_high"])
    return "-" if row[name] is None else f"{row[name]:.1%} ({bounds})"


def footnotes(setups: Sequence[Row]) -> list[str]:
    notes = ["* Privileged: a player was given more than a model gets."] if any(map(mark, setups)) else []
    backends = {setup["backend"] for setup in setups}
    if "ktane" in backends and len(backends) > 1:
        notes.append("Only ktane is the real game. The rest are simulated, and are not GPTNT leaderboard results.")
    elif backends - {"ktane"}:
        notes.append("Simulated games. These are not GPTNT leaderboard results.")
    return notes
