"""Setups that differ only in who plays, laid out as Defuser by Expert."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from gptnt_ray.analysis.labels import Row, TextTable, id_tags, mark, rate_with_span, terms_of
from gptnt_ray.analysis.study import Study
from gptnt_ray.config.digest import digest

ROLES = ("defuser", "expert")


@dataclass(frozen=True)
class Matrix:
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
        rows = [[one, *(_cell(self.cells.get((one, other))) for other in self.experts)] for one in self.defusers]
        return TextTable(["Defuser \\ Expert", *self.experts], rows, left=1, title=self.title)


def matrices(study: Study, rows: Sequence[Row], splits: Sequence[str] = ()) -> list[Matrix]:
    """Solo play is in none. A player that was set up in two ways counts as two."""
    families = defaultdict(list)
    for row in rows:
        if row["expert"] is not None:
            terms = {key: value for key, value in study.ingredients(row["setup_id"]).items() if key not in ROLES}
            parts = [terms_of(row), *(f"{key} {row[key]}" for key in ("condition", *splits) if row[key] is not None)]
            families[", ".join(parts), digest(terms)].append(row)
    return [
        Matrix(title + tag, dict(zip(zip(*(_names(study, own, r) for r in ROLES), strict=True), own, strict=True)))
        for ((title, _), own), tag in zip(families.items(), id_tags(families), strict=True)
    ]


def _names(study: Study, rows: Sequence[Row], role: str) -> list[str]:
    players = [(row[role], digest(study.ingredients(row["setup_id"]).get(role))) for row in rows]
    return [name + tag for (name, _), tag in zip(players, id_tags(players), strict=True)]


def _cell(row: Row | None) -> str:
    if row is None:
        return "-"
    beside = "".join(f", {key} {row[key]}" for key in ("errors", "owed") if row.get(key))
    return f"{row['solved']}/{row['games']}{mark(row)} {rate_with_span(row)}{beside}"
