"""For each setup of a run: why its games were lost, and each module's rate beside chance."""

from collections import Counter
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path

import polars as pl

from gptnt_ray.analysis.labels import Row, begun, figure, rate_or_range, solved_of, span
from gptnt_ray.analysis.study import COUNTS, IS_FINISHED, read_study
from gptnt_ray.analysis.summary import SETUP_KEYS, scores
from gptnt_ray.config.errors import InputError
from gptnt_ray.game.mission import KtaneMissionSpec
from gptnt_ray.results.diagnosis import LOSS_REASONS
from gptnt_ray.results.folder import RunFolder
from gptnt_ray.results.records import RunRecord
from gptnt_ray.results.rows import GameWithoutRecords
from gptnt_ray.results.scores import scores_table
from gptnt_ray.simulator.blind_play import chance_rates

MODULE_HEADER = ("Module", "Solved", "Rate", "95% CI", "Chance")
_RATE_KEYS = ("games", "solved", *COUNTS, "rate", "rate_low", "rate_high", "ci_low", "ci_high")
_IS_GRADED = pl.col("wasted_turns").is_not_null()
_FIGURES = {
    "graded_games": _IS_GRADED.sum(),
    "games_with_progress": pl.col("seconds_to_first_progress").count(),
    "median_seconds_to_first_progress": pl.col("seconds_to_first_progress").median(),
    "graded_turns": pl.col("turns").filter(_IS_GRADED).sum(),
    "wasted_turns": pl.col("wasted_turns").sum(),
    "games_with_strike": pl.col("recovered_after_strike").count(),
    "recovered_after_strike": pl.col("recovered_after_strike").sum(),
    "games_needing_edgework": pl.col("edgework_seen").count(),
    "edgework_seen": pl.col("edgework_seen").sum(),
    "format_errors": pl.col("format_errors").sum(),
}


def grade_figures(finished: pl.DataFrame) -> Row:
    """Total the grades of one setup's finished games."""
    return finished.select(**_FIGURES).row(0, named=True)


def grade_figures_in_words(row: Row) -> list[tuple[str, str | None]]:
    """Put `grade_figures` into words, as (title, text) pairs. The text is None where no game applies."""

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


def module_cells(row: Row, chance: float | None) -> list[str]:
    """Format one module's scores and its chance rate, in the order of `MODULE_HEADER`."""
    rate = [rate_or_range(row), span(row["ci_low"], row["ci_high"])]
    return [row["module"], solved_of(row, begun(row)), *rate, figure(chance, ".1%")]


class Chances:
    """Blind play's rates on the missions of some run folders. Each mission is read from a game's file only once."""

    def __init__(self, folders: Sequence[RunFolder], games: pl.DataFrame) -> None:
        """`games` are those of all setups."""
        self._folders, self._games = folders, games
        self._missions: dict[tuple[str, str], KtaneMissionSpec] = {}
        """By suite digest and mission key."""

    def by_module(self, games: pl.DataFrame) -> dict[str, float]:
        """Return the rates on one setup's missions, or none if one is not stored or cannot be simulated."""
        attempts = games.filter(status="finished").group_by("suite_digest", "mission_key", maintain_order=True)
        by_mission = {(suite, key): ids for suite, key, ids in attempts.agg("game_id").iter_rows()}
        if unread := {key: ids for key, ids in by_mission.items() if key not in self._missions}:
            self._read_missions(unread)
        if not self._missions.keys() >= by_mission.keys():
            return {}
        weights = Counter({self._missions[key]: len(ids) for key, ids in by_mission.items()})
        rules = None
        if weights and games["rules"][0] is not None:
            found = (each.rules_in(each.ingredients.get(games["setup_id"][0], {})) for each in self._records)
            if (rules := next(filter(None, found), None)) is None:
                return {}
        try:
            return chance_rates(weights, rules)
        except InputError:
            return {}

    def _read_missions(self, ids_by_mission: Mapping[tuple[str, str], Sequence[str]]) -> None:
        others = set(self._games["game_id"]).difference(*ids_by_mission.values())
        for folder in self._folders:
            files = folder.finished_files_without(others)
            for key, ids in ids_by_mission.items():
                stored = folder.read((files[each] for each in ids if each in files), kind=GameWithoutRecords)
                if key not in self._missions and (game := next(stored, None)):
                    self._missions[key] = game.mission

    @cached_property
    def _records(self) -> list[RunRecord]:
        return [folder.record() for folder in self._folders]


def blame_totals(scored: pl.DataFrame) -> dict[str, Row]:
    """Total each of one setup's `blame` scores: over the games that have it, and over single steps."""
    is_of_step = pl.col("step").is_not_null()
    totals = scored.group_by(name=pl.col("scorer").str.strip_prefix("blame."), maintain_order=True).agg(
        games=pl.col("value").filter(~is_of_step).count(),
        total=pl.col("value").filter(~is_of_step).sum(),
        steps=pl.col("value").filter(is_of_step).count(),
        total_at_steps=pl.col("value").filter(is_of_step).sum(),
    )
    return {row.pop("name"): row for row in totals.to_dicts()}


def explain(directory: Path) -> list[Row]:
    """Return a row for each setup, with its module rates, and the loss reasons, grades and blame of its games."""
    RunFolder(directory).record()  # a bundle has no grades
    study = read_study([directory])  # once, so that the figures agree while a run goes on
    by_module = scores(study, ["module"])
    blamed = scores_table(RunFolder(directory), ["blame"])
    chances, rows = Chances([RunFolder(directory)], study.games), []
    for total in scores(study):
        own = study.games.filter(IS_FINISHED, setup_id=total["setup_id"])
        chance = chances.by_module(own)
        lost = own.filter(pl.col("outcome") != "solved")["loss_reason"].fill_null("unknown").to_list()
        reasons = {reason: lost.count(reason) for reason in (*LOSS_REASONS, "unknown") if reason in lost}
        modules = [
            {**{key: row[key] for key in ("module", *_RATE_KEYS)}, "chance_rate": chance.get(row["module"])}
            for row in by_module
            if row["setup_id"] == total["setup_id"]
        ]
        blame = blame_totals(blamed.join(own.select("game_id"), on="game_id", how="semi", maintain_order="left"))
        rates = {key: total[key] for key in (*SETUP_KEYS, *_RATE_KEYS, "owed")}
        rows.append({**rates, **grade_figures(own), "loss_reasons": reasons, "modules": modules, "blame": blame})
    return rows
