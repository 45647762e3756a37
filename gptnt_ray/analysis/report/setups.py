"""A study's setups with their figures, and the ways in which every section names and draws them."""

from collections.abc import Iterable, Sequence
from functools import cached_property

import polars as pl

from gptnt_ray.analysis import labels, why
from gptnt_ray.analysis.labels import Row
from gptnt_ray.analysis.report.axes import Axis, number_axis, percent_axis
from gptnt_ray.analysis.report.contents import Estimate
from gptnt_ray.analysis.study import Study, without_superseded
from gptnt_ray.analysis.summary import scores
from gptnt_ray.game.record import Served
from gptnt_ray.game.seat import PlayerRole

_UNLIKE_MISSIONS = (
    "These setups did not all begin the same missions, so their order may reflect which ones each played. "
    "gptnt-ray compare uses only those that two setups share."
)


class Setups:
    """The figures of each setup, worked out once for all sections."""

    def __init__(self, study: Study) -> None:
        self.study = study
        self.rows = scores(study)
        self.games = without_superseded(study.games)
        self._games = self.games.partition_by("setup_id", as_dict=True)
        self._missions = {key: frozenset(own["mission_key"]) for (key,), own in self._games.items()}
        self._modules: dict[str, dict[str, Row]] = {row["setup_id"]: {} for row in self.rows}
        for row in scores(study, ["module"]):
            self._modules[row["setup_id"]][row["module"]] = row
        self._chances: dict[str, dict[str, float]] = {}

    @property
    def subject(self) -> str:
        """What the charts show, as the title of an axis."""
        if measure := self.study.measure:
            return f"{'Rate of' if measure.is_rate else 'Mean'} {measure.name}"
        return "Bombs solved"

    def games_of(self, row: Row) -> pl.DataFrame:
        """Return the games that a setup has begun."""
        return self._games.get((row["setup_id"],), self.games.clear())

    def modules_of(self, row: Row) -> dict[str, Row]:
        """Return a setup's figures by module type."""
        return self._modules[row["setup_id"]]

    def chances_of(self, row: Row) -> dict[str, float]:
        """Return blind play's rate for each module type on a setup's missions, where that is known."""
        if (key := row["setup_id"]) not in self._chances:
            self._chances[key] = self._blind_play.by_module(self.games_of(row))
        return self._chances[key]

    @cached_property
    def _blind_play(self) -> why.Chances:
        return why.Chances([source.folder for source in self.study.sources if source.folder], self.games)

    def served_in(self, row: Row, role: PlayerRole) -> list[Served]:
        """Return what each folder says has answered for one of a setup's players."""
        found = (source.served.get(row["setup_id"], {}).get(role) for source in self.study.sources)
        return list(filter(None, found))

    def axis(self, rows: Iterable[Row], *, is_whole: bool = False) -> Axis:
        """Return an axis with room for these rows' figures. If `is_whole`, one of rates always ends at 100%."""
        figures = map(labels.headline, rows)
        ends = [end for each in figures for end in (each.value, each.low, each.high) if end is not None]
        if self.study.measure and not self.study.measure.is_rate:
            return number_axis(self.subject, ends)
        return percent_axis(self.subject, None if is_whole else max(ends, default=None))

    def caveats(self, rows: Sequence[Row]) -> list[str]:
        """Return these rows' footnotes, and the warning that their setups began different missions, if they did."""
        missions = {self._missions.get(row["setup_id"], frozenset()) for row in rows if labels.begun(row)}
        return [*labels.footnotes_for_print(rows), *([_UNLIKE_MISSIONS] if len(missions) > 1 else [])]


def estimate(row: Row) -> Estimate | None:
    """Return a row's rate or mean, unless it has neither a value nor a range."""
    figure = labels.headline(row)
    if figure.least is None or figure.most is None:
        return None if figure.value is None else Estimate(figure.value, None, None, row["privileged"])
    interval = None if figure.low is None or figure.high is None else (figure.low, figure.high)
    return Estimate(figure.value, (figure.least, figure.most), interval, row["privileged"])


def without_measure(rows: Iterable[Row]) -> list[Row]:
    """Return rows as they are for a chart that shows outcomes, whatever the measure."""
    return [{key: row[key] for key in row if key != "measure"} for row in rows]


def pairing(row: Row) -> str:
    """Name a setup's players, with the Defuser first."""
    partner = {None: "alone", row["defuser"]: "with itself"}.get(row["expert"], f"+ {row['expert']}")
    return f"{row['defuser']} {partner}"


def origin(row: Row) -> str:
    """Say whether a setup's games are real or simulated."""
    return "real game" if row["backend"] == "ktane" else "simulated"


def told_apart(names: Sequence[str], ids: Iterable[str]) -> list[str]:
    """Add the start of its id to each name that another id has too."""
    return [name + tag for name, tag in zip(names, labels.id_tags(zip(names, ids, strict=True)), strict=True)]


def whole_percents(low: float, high: float) -> str:
    """Format an interval for a small tile, as in `49-94`."""
    return f"{100 * low:.0f}-{100 * high:.0f}"
