"""Paired comparisons as rows and as text: of chosen setups, and of each ablation with normal play."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict

from gptnt_ray.analysis import labels
from gptnt_ray.analysis.labels import Row, TextTable
from gptnt_ray.analysis.paired import POWER, Comparison, compare_many
from gptnt_ray.analysis.sides import Matching, Side, differences, sides_of
from gptnt_ray.analysis.study import COUNTS, Study
from gptnt_ray.analysis.summary import owed_by_setup, scores

_SIDES = ("baseline", "candidate")
_TAKES_AWAY = {"text-view": "seeing", "oracle-expert": "describing, rule reading", "solo": "talking"}
_ALIKE = ("defuser", "style", "backend", "clock", "rules")
_HEADER = ("Play", "Takes away", "Solved", "Rate (95% CI)", "Missions", "Change, points", "Verdict")


def comparisons(study: Study, matching: Matching, *, detect: float, corrected: bool, family: int = 0) -> list[Row]:
    """Compare each pair of setups, and return a row for each. The options are those of `compare_many`."""
    pairs = [(old.games, new.games) for old, new in matching.pairs]
    results = compare_many(pairs, detect=detect, corrected=corrected, family=family)
    owed = owed_by_setup(study)
    return [
        {
            "baseline": _described(old, owed),
            "candidate": _described(new, owed),
            "differs_in": differences(study, old, new),
            **asdict(result),
            "verdict": result.verdict,
            "depends_on_uncertain_games": result.depends_on_uncertain_games,
        }
        for (old, new), result in zip(matching.pairs, results, strict=True)
    ]


def comparison_lines(rows: Sequence[Row]) -> Iterator[TextTable | str]:
    """Yield, for each comparison, a table of its two sides and then the findings in words."""
    header, names = labels.setup_columns([row[side] for row in rows for side in _SIDES])
    beside = [key for key in labels.BESIDE if any(row[side][key] for row in rows for side in _SIDES)]
    for number, row in enumerate(rows):
        cells = []
        for side, name in zip(_SIDES, names[2 * number :], strict=False):
            figures = [labels.solved_of(row, row["pairs"], f"{side}_rate"), labels.rate_or_range(row, f"{side}_rate")]
            cells.append([side.title(), *name, *figures, *(str(row[side][key]) for key in beside)])
        yield TextTable(["", *header, "Solved", "Rate", *map(str.title, beside)], cells, left=len(header) + 1)
        yield from _findings(row)
        yield ""


def _described(side: Side, owed: dict[str, set[str]]) -> Row:
    counts = side.games.select(**COUNTS).row(0, named=True)
    return {**side.setup, **counts, "owed": len(owed.get(side.setup["setup_id"], ()))}


def _findings(row: Row) -> Iterator[str]:
    adjusted = f", corrected {_p(row['p_adjusted'])}" if row["p_adjusted"] != row["p_value"] else ""
    undecided = "Undecided" if row["depends_on_uncertain_games"] else "No difference is shown"
    verdict = undecided if row["verdict"] == "undecided" else f"The candidate is {row['verdict']}"
    at_worst, surely = (" at worst", "surely ") if row["uncertain_games"] else ("", "")
    yield (
        f"{verdict}: {_points(row)} points ({100 * row['confidence']:.4g}% CI {_between(row, 'ci')}), "
        f"exact {_p(row['p_value'])}{adjusted}{at_worst}."
    )
    if row["uncertain_games"]:
        effect = "depends on how they end" if row["depends_on_uncertain_games"] else "holds however they end"
        yield f"Unfinished, failed or restarted games in these pairs: {row['uncertain_games']}. The verdict {effect}."
    yield (
        f"Of {row['missions']} shared missions it {surely}did better on {row['missions_better']} and worse on "
        f"{row['missions_worse']}. The setups differ in: {', '.join(row['differs_in']) or 'nothing'}."
    )
    yield (
        f"Finding a difference of {100 * row['detect']:g} points with {POWER:.0%} power takes about "
        f"{row['games_needed']:,} games a side, on {row['missions_needed']:,} missions."
    )
    for side in _SIDES:
        if missions := row[f"{side}_only"]:
            yield f"Left out, since only the {side} began them ({len(missions)}): {'  '.join(missions)}"
    if row["surplus_games"]:
        yield f"Attempts left out, since the other side made fewer at that mission: {row['surplus_games']}."


def _points(row: Row) -> str:
    """Format the difference or, while that is open, its range."""
    return _between(row, "difference") if row["difference"] is None else f"{100 * row['difference']:+.1f}"


def _between(row: Row, name: str) -> str:
    return f"{100 * row[f'{name}_low']:+.1f} to {100 * row[f'{name}_high']:+.1f}"


def _p(value: float) -> str:
    return "p < 0.0001" if value < 1e-4 else f"p = {value:.4f}"


def ablation_tables(study: Study) -> Iterator[TextTable]:
    """Yield a table for each pairing that has an ablation. Normal play is its first condition without one."""
    planned = [each.setup.setup_id for source in study.sources for each in source.plan]
    place = {key: index for index, key in reversed(list(enumerate(planned)))}
    sides = sorted(sides_of(study.games), key=lambda side: place.get(side.setup["setup_id"], len(planned)))
    if not any(side.setup["ablation"] for side in sides):
        return
    rows = {row["setup_id"]: row for row in scores(study)}
    conditions = {key: stated for source in study.sources for key, stated in source.conditions.items()}
    normals: dict[object, Side] = {}
    for side in sides:
        if side.missions and side.setup["expert"] and not side.setup["ablation"]:
            normals.setdefault(tuple(side.setup[key] for key in (*_ALIKE, "expert", "suite_digest")), side)
    groups = [[normal, *(side for side in sides if _belongs(side, normal))] for normal in normals.values()]
    groups = [group for group in groups if any(side.setup["ablation"] for side in group)]
    titles = [(_title(normal.setup), normal.setup["setup_id"]) for normal, *_ in groups]
    for group, (title, _), tag in zip(groups, titles, labels.id_tags(titles), strict=True):
        yield TextTable(_HEADER, list(_ablation_rows(group, rows, conditions)), left=2, title=title + tag)


def _title(setup: Row) -> str:
    return f"{setup['defuser']} with {setup['expert']}: {labels.suite_heading(setup)}"


def _ablation_rows(group: Sequence[Side], rows: dict[str, Row], conditions: dict[str, Row]) -> Iterator[list[str]]:
    """Yield the cells of normal play, which is the first of `group`, and of each of its ablations."""
    normal, *others = group
    results = compare_many([(normal.games, side.games) for side in others])
    kinds = [_kind(side) for side in group]
    tags = labels.id_tags((name, side.setup["setup_id"]) for (name, _), side in zip(kinds, group, strict=True))
    for side, (name, taken), tag, result in zip(group, kinds, tags, (None, *results), strict=True):
        row = rows[side.setup["setup_id"]]
        if also := _other_changes(*(conditions.get(each.setup["setup_id"], {}) for each in (normal, side))):
            taken += f", but it also differs in {', '.join(also)}"
        solved = labels.solved_of(row, labels.begun(row)) + labels.counts_beside(row)
        yield [name + tag + labels.privilege_mark(row), taken, solved, labels.rate_with_span(row), *_change(result)]


def _other_changes(one: Row, other: Row) -> list[str]:
    """List what else two conditions state differently, which may be the cause of a change as well as the ablation."""
    keys = sorted((one.keys() | other.keys()) - {"ablation", "rules"})
    return [key for key in keys if (one.get(key) or None) != (other.get(key) or None)]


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
        kinds, source = ["solo"], labels.suite_label(setup)
    name = " + ".join(kinds) or "normal"
    taken = ", ".join(_TAKES_AWAY[kind] for kind in kinds) or "nothing"
    return [name + (f" ({source})" if source not in (None, name) else ""), taken]


def _change(result: Comparison | None) -> list[str]:
    if result is None:
        return ["-"] * 3
    row = asdict(result)
    reason = ": it depends on uncertain games" if result.depends_on_uncertain_games else ""
    return [str(result.missions), f"{_points(row)} ({_between(row, 'ci')})", result.verdict + reason]
