from collections import Counter
from collections.abc import Sequence
from typing import Any

from gptnt_ray.cli.printing import show, show_table

Row = dict[str, Any]
SETUP_HEADER = ("Suite", "Defuser", "Expert")


def setup_cells(rows: Sequence[Row]) -> list[list[str]]:
    """Setups that would look alike are told apart by the start of their ids."""

    def cells(row: Row) -> tuple[str, str, str]:
        return f"{row['suite']}@{row['suite_revision']}", row["defuser"], row["expert"] or "-"

    alike = Counter(look for look, _ in {(cells(row), row["setup_id"]) for row in rows})
    labelled = []
    for row in rows:
        suite, defuser, expert = cells(row)
        suite += f" [{row['setup_id'][:6]}]" if alike[cells(row)] > 1 else ""
        labelled.append([suite + ("*" if row["privileged"] else ""), defuser, expert])
    return labelled


def show_scores(rows: Sequence[Row], splits: Sequence[str] = ()) -> None:
    def figure(value: float | None, form: str) -> str | None:
        return None if value is None else format(value, form)

    optional = {"Errors": "errors", "Owed": "owed", "Filtered": "filtered_turns"}
    optional = {title: key for title, key in optional.items() if any(row.get(key) for row in rows)}
    has_tokens = any(row["input_tokens"] for row in rows)
    header = [*SETUP_HEADER, *(key.title() for key in splits), "Solved", "Rate", "95% CI", "Turns", *optional]
    table = [
        [
            *cells,
            *(row[key] for key in splits),
            f"{row['solved']}/{row['games']}",
            figure(row["rate"], ".1%"),
            None if row["rate"] is None else f"{100 * row['ci_low']:.1f}-{100 * row['ci_high']:.1f}",
            figure(row["mean_turns"], ".1f"),
            *(row[key] for key in optional.values()),
            *([f"{row['input_tokens'] + row['output_tokens']:,}", figure(row["cost_usd"], ".2f")] * has_tokens),
        ]
        for cells, row in zip(setup_cells(rows), rows, strict=True)
    ]
    show_table([*header, *["Tokens", "USD"] * has_tokens], table, left=len(SETUP_HEADER) + len(splits))


def show_footnotes(rows: Sequence[Row]) -> None:
    show("")
    if any(row["privileged"] for row in rows):
        show("* Privileged: a player was given more than a model gets.")
    if any(row["backend"] != "ktane" for row in rows):
        show("Simulated games. These are not GPTNT leaderboard results.")
