"""How a setup's finished games went, from their grades."""

import polars as pl

from gptnt_ray.analysis.labels import Row

_is_graded = pl.col("wasted_turns").is_not_null()
_FIGURES = {
    "graded_games": _is_graded.sum(),
    "games_with_progress": pl.col("seconds_to_first_progress").count(),
    "median_seconds_to_first_progress": pl.col("seconds_to_first_progress").median(),
    "graded_turns": pl.col("turns").filter(_is_graded).sum(),
    "wasted_turns": pl.col("wasted_turns").sum(),
    "games_with_strike": pl.col("recovered_after_strike").count(),
    "recovered_after_strike": pl.col("recovered_after_strike").sum(),
    "games_needing_edgework": pl.col("edgework_seen").count(),
    "edgework_seen": pl.col("edgework_seen").sum(),
    "format_errors": pl.col("format_errors").sum(),
}


def play_figures(finished: pl.DataFrame) -> Row:
    return finished.select(**_FIGURES).row(0, named=True)


def play_in_words(row: Row) -> list[tuple[str, str | None]]:
    def share(part: str, whole: str, unit: str) -> str | None:
        return f"{row[part]} of {row[whole]} {unit}" if row[whole] else None

    seconds = row["median_seconds_to_first_progress"]
    return [
        ("Made progress", share("games_with_progress", "graded_games", "games")),
        ("First progress", None if seconds is None else f"after {seconds:.1f} s (median)"),
        ("Wasted turns", share("wasted_turns", "graded_turns", "Defuser turns")),
        ("Recovered", share("recovered_after_strike", "games_with_strike", "games with a strike")),
        ("Edgework seen", share("edgework_seen", "games_needing_edgework", "games that needed it")),
        ("Format errors", f"{row['format_errors']} turns"),
    ]
