"""Compare each ablation with the normal play of the same pairing."""

from collections.abc import Iterator

from gptnt_ray.analysis.labels import (
    TextTable,
    errors_and_owed,
    privilege_mark,
    rate_with_span,
    suite_heading,
    suite_label,
)
from gptnt_ray.analysis.paired import Comparison, compare_many
from gptnt_ray.analysis.sides import Side, sides_of
from gptnt_ray.analysis.study import Study
from gptnt_ray.analysis.summary import scores

_TAKES_AWAY = {"text-view": "seeing", "oracle-expert": "describing, rule reading", "solo": "talking"}
_ALIKE = ("defuser", "style", "backend", "clock", "rules")
_HEADER = ("Play", "Takes away", "Solved", "Rate (95% CI)", "Missions", "Change, points", "Verdict")


def ablation_tables(study: Study) -> Iterator[TextTable]:
    """Yield a table for each pairing that has an ablation. Normal play is its first condition without one."""
    planned = [each.setup.setup_id for source in study.sources for each in source.plan]
    place = {key: index for index, key in reversed(list(enumerate(planned)))}
    sides = sorted(sides_of(study.games), key=lambda side: place.get(side.setup["setup_id"], len(planned)))
    if not any(side.setup["ablation"] for side in sides):
        return
    rows = {row["setup_id"]: row for row in scores(study)}
    normals: dict[object, Side] = {}
    for side in sides:
        if side.missions and side.setup["expert"] and not side.setup["ablation"]:
            normals.setdefault(tuple(side.setup[key] for key in (*_ALIKE, "expert", "suite_digest")), side)
    for normal in normals.values():
        others = [side for side in sides if _belongs(side, normal)]
        if any(side.setup["ablation"] for side in others):
            results = compare_many([(normal.games, side.games) for side in others])
            cells = []
            for side, result in zip((normal, *others), (None, *results), strict=True):
                row = rows[side.setup["setup_id"]]
                solved = f"{row['solved']}/{row['games']}{errors_and_owed(row)}"
                cells.append([*_kind(side), solved, rate_with_span(row), *_change(result)])
            title = f"{normal.setup['defuser']} with {normal.setup['expert']}: {suite_heading(normal.setup)}"
            yield TextTable(_HEADER, cells, left=2, title=title)


def _belongs(side: Side, normal: Side) -> bool:
    """Whether `side` is an ablation of `normal`. Solo play may come from a suite of its own, on the same missions."""
    setup = side.setup
    if any(setup[key] != normal.setup[key] for key in _ALIKE) or not side.missions & normal.missions:
        return False
    if setup["ablation"] is None:
        return setup["expert"] is None
    has_its_expert = setup["ablation"] != "text-view" or setup["expert"] == normal.setup["expert"]
    return bool(has_its_expert and setup["suite_digest"] == normal.setup["suite_digest"])


def _kind(side: Side) -> list[str]:
    setup = side.setup
    kinds = setup["ablation"].split("+") if setup["ablation"] else []
    source = setup["condition"]
    if not kinds and not setup["expert"]:  # solo play from a suite of its own
        kinds, source = ["solo"], suite_label(setup)
    name = " + ".join(kinds) or "normal"
    taken = ", ".join(_TAKES_AWAY[kind] for kind in kinds) or "nothing"
    return [name + (f" ({source})" if source not in (None, name) else "") + privilege_mark(setup), taken]


def _change(result: Comparison | None) -> list[str]:
    if result is None or result.difference is None or result.ci_low is None or result.ci_high is None:
        return ["-"] * 3
    points = f"{100 * result.difference:+.1f} ({100 * result.ci_low:+.1f} to {100 * result.ci_high:+.1f})"
    return [str(result.missions), points, result.verdict]
