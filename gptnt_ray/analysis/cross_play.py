"""Cross-play: solve rates laid out as Defuser by Expert, and a rating for each player in each role."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from gptnt_ray.analysis import labels
from gptnt_ray.analysis.intervals import interval_around
from gptnt_ray.analysis.labels import Row, TextTable
from gptnt_ray.analysis.study import APPLIES, IS_WON, WINS, Study, tallies
from gptnt_ray.analysis.summary import rate_figures
from gptnt_ray.config.digest import digest
from gptnt_ray.results.measures import Measure

_ROLES = ("defuser", "expert")
_Array = NDArray[np.float64]
_SHARED_COLUMNS = ("suite", "suite_revision", "suite_digest", "backend", "clock", "condition")
_FIGURES = ("rating", "rating_low", "rating_high", "ci_low", "ci_high")
_RIDGE = 1e-5
"""It keeps the term of a player that never won finite."""
_WITHHELD = (
    "Ratings are withheld: some games are unfinished, failed or restarted{}, and that can be allowed for only when "
    "every pairing has begun as many attempts as the others."
)


@dataclass(frozen=True)
class Matrix:
    """The scores of setups that differ only in who plays."""

    title: str
    cells: dict[tuple[str, str], Row]
    """Rows of `scores`, by Defuser and Expert."""

    @property
    def defusers(self) -> list[str]:
        return sorted({defuser for defuser, _ in self.cells})

    @property
    def experts(self) -> list[str]:
        return sorted({expert for _, expert in self.cells})

    def table(self) -> TextTable:
        """Lay the rates or means out with Defusers down and Experts across."""
        rows = [[one, *(_cell(self.cells.get((one, other))) for other in self.experts)] for one in self.defusers]
        return TextTable(["Defuser \\ Expert", *self.experts], rows, left=1, title=self.title)


def matrices(study: Study, rows: Sequence[Row], splits: Sequence[str] = ()) -> list[Matrix]:
    """Group score rows into matrices. Solo play is in none, and a player that was set up in two ways counts as two."""
    families = defaultdict(list)
    for row in rows:
        if row["expert"] is not None:
            terms = {key: value for key, value in study.ingredients(row["setup_id"]).items() if key not in _ROLES}
            named = {key: labels.key_value(row, key) for key in ("condition", *splits, "measure")}
            details = "".join(f", {key} {value}" for key, value in named.items() if value is not None)
            families[labels.suite_heading(row) + details, digest(terms)].append(row)
    found = []
    for ((title, _), own), tag in zip(families.items(), labels.id_tags(families), strict=True):
        pairings = zip(_names(study, own, "defuser"), _names(study, own, "expert"), strict=True)
        found.append(Matrix(title + tag, dict(zip(pairings, own, strict=True))))
    return found


def _names(study: Study, rows: Sequence[Row], role: str) -> list[str]:
    players = [(row[role], digest(study.ingredients(row["setup_id"]).get(role))) for row in rows]
    return [name + tag for (name, _), tag in zip(players, labels.id_tags(players), strict=True)]


def _cell(row: Row | None) -> str:
    if row is None:
        return "-"
    figure, mark = labels.headline(row), labels.privilege_mark(row)
    text = f"{figure.counts}{mark} {figure}" if figure.is_rate else f"{figure}{mark}, games {figure.counts}"
    return text + labels.counts_beside(row)


def ratings(games: pl.DataFrame, matrix: Matrix, measure: Measure | None = None) -> list[Row]:
    """Rate each Defuser and each Expert, on the missions that every pairing has begun.

    The log-odds of a win are taken to be the sum of one term for each player. A rating is the solve rate that this
    gives a player, averaged over every partner, so a weak partner does not drag it down. When every pairing has
    played equally often, it is simply the player's solve rate in that role. There are no ratings unless shared
    partners link all the players. `games` holds no superseded row. A measure that is a rate takes the place of the
    win, and any other gives no ratings.
    """
    played = Matrix(matrix.title, {pairing: row for pairing, row in matrix.cells.items() if labels.begun(row)})
    players = [(role, name) for role, names in enumerate((played.defusers, played.experts)) for name in names]
    if min(len(played.defusers), len(played.experts)) < 2 or (measure and not measure.is_rate):
        return []

    def design_for(pairings: Sequence[tuple[str, str]]) -> _Array:
        return np.array([[pairing[role] == name for role, name in players] for pairing in pairings], dtype=float)

    design = design_for(list(played.cells))
    cells = list(played.cells.values())
    counts = _counts(games, [row["setup_id"] for row in cells], measure)
    tried = counts["begun"]
    if not len(tried) or np.linalg.matrix_rank(design) < len(players) - 1:
        return []
    everyone = design_for([(defuser, expert) for defuser in played.defusers for expert in played.experts])
    if (counts["least"] == counts["most"]).all():
        figures = _fitted(design, counts["solved"], tried, everyone)
    elif len(design) == len(everyone) and (tried == tried[:, :1]).all():
        by_player = ({key: (count @ own).tolist() for key, count in counts.items()} for own in design.T)
        figures = [rate_figures(each, "rating", "") for each in by_player]
    else:  # one pairing's win can then lower another player's rating, so no two endings bound the rest
        figures = [dict.fromkeys(_FIGURES)] * len(players)

    rows = []
    for (role, name), figure, own in zip(players, figures, design.T, strict=True):
        own_cells = [row for row, is_own in zip(cells, own, strict=True) if is_own]
        rated = {
            **{key: cells[0][key] for key in (*_SHARED_COLUMNS, *labels.SCOPE) if key in cells[0]},
            "role": _ROLES[role],
            "player": name,
            "privileged": any(row["privileged"] for row in own_cells),
            "partners": len(own_cells),
            "missions": len(tried),
            "games": int((counts["games"] @ own).sum()),
            **{
                key: sum(row[key] for row in own_cells)
                for key in (*labels.BESIDE, *labels.WITHOUT_VALUE)
                if key in cells[0]
            },
            **figure,
        }
        rows.append(rated)
    return sorted(rows, key=lambda row: (row["role"], -labels.rank_value(row, "rating")))


def rating_notes(rows: Sequence[Row]) -> list[str]:
    """Return the note that explains why ratings are missing from these rows, if any are."""
    return (
        [_WITHHELD.format(", or have no value" * ("measure" in rows[0]))]
        if any(row["ci_low"] is None for row in rows)
        else []
    )


def rating_table(rows: Sequence[Row], title: str | None = None) -> TextTable:
    """Lay out the rows of `ratings`."""
    counts = ["partners", "missions", "games", *labels.counts_in(rows)]
    cells = []
    for row in rows:
        names = [row["role"].title(), row["player"] + labels.privilege_mark(row)]
        rating = [labels.rate_or_range(row, "rating"), labels.span(row["ci_low"], row["ci_high"])]
        cells.append([*names, *rating, *(str(row[key]) for key in counts)])
    return TextTable(
        ["Role", "Player", "Rating", "95% CI", *map(labels.count_title, counts)], cells, left=2, title=title
    )


def _counts(games: pl.DataFrame, setup_ids: list[str], measure: Measure | None) -> dict[str, _Array]:
    """Count each of `WINS`, with a row for each mission and a column for each setup."""
    games = games.filter(APPLIES) if measure else games.with_columns(is_won=IS_WON)
    counts = (
        games.filter(pl.col("setup_id").is_in(setup_ids))
        .group_by("mission_key", pl.col("setup_id").cast(pl.Enum(setup_ids)))
        .agg(**(tallies(measure) if measure else WINS))
        .filter(pl.len().over("mission_key") == len(setup_ids))
        .sort("mission_key", "setup_id")
    )
    return {name: counts[name].to_numpy().astype(float).reshape(-1, len(setup_ids)) for name in WINS}


def _fitted(design: _Array, won: _Array, tried: _Array, everyone: _Array) -> list[Row]:
    """Return each player's `_FIGURES`, from games that are all certain."""
    rows = []
    for rate, variance, own in zip(*_fit(design, won, tried, everyone), design.T, strict=True):
        rating = round(float(rate), 5)
        bounds = interval_around(rating, float(variance), (tried @ own).tolist())
        rows.append(dict(zip(_FIGURES, (rating, rating, rating, *bounds), strict=True)))
    return rows


def _fit(design: _Array, won: _Array, tried: _Array, everyone: _Array) -> tuple[_Array, _Array]:
    """Fit each player's mean rate over the pairings in `everyone`, and its sandwich variance between missions."""
    from scipy.optimize import minimize
    from scipy.special import expit

    wins, games = won.sum(axis=0), tried.sum(axis=0)

    def loss(terms: _Array) -> float:
        odds = design @ terms
        return float(games @ np.logaddexp(0, odds) - wins @ odds + _RIDGE * terms @ terms / 2)

    def slope(terms: _Array) -> _Array:
        return np.asarray(design.T @ (games * expit(design @ terms) - wins) + _RIDGE * terms)

    def curvature(terms: _Array) -> _Array:
        rates = expit(design @ terms)
        return np.asarray(design.T * (games * rates * (1 - rates)) @ design + _RIDGE * np.eye(len(terms)))

    terms = minimize(loss, np.zeros(design.shape[1]), jac=slope, hess=curvature, method="trust-exact", tol=1e-8).x
    rates = expit(everyone @ terms)
    averaging = everyone.T / everyone.sum(axis=0)[:, None]
    residuals = (won - tried * expit(design @ terms)) @ design
    pulls = averaging * (rates * (1 - rates)) @ everyone @ np.linalg.solve(curvature(terms), residuals.T)
    return averaging @ rates, (pulls**2).sum(axis=1)
