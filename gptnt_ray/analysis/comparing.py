"""Paired comparisons as rows and as text: of chosen setups, and of each ablation with normal play."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict

from gptnt_ray.analysis import labels
from gptnt_ray.analysis.differences import differences, in_words
from gptnt_ray.analysis.labels import Row, TextTable
from gptnt_ray.analysis.paired import POWER, Comparison, compare_many
from gptnt_ray.analysis.sides import Matching, Side, sides_of
from gptnt_ray.analysis.study import COUNTS, VALUE_COUNTS, Study
from gptnt_ray.analysis.summary import filter_columns, measure_columns, owed_by_setup, scores
from gptnt_ray.results.measures import Measure

_SIDES = ("baseline", "candidate")
_FOR_MEASURES = {"solved": "total", "rate": "mean", "better": "higher", "worse": "lower"}
_MOST_NAMED = 3
_TAKES_AWAY = {"text-view": "seeing", "oracle-expert": "describing, rule reading", "solo": "talking"}
_ALIKE = ("defuser", "style", "backend", "clock", "rules")


def comparisons(study: Study, matching: Matching, *, detect: float, corrected: bool, family: int = 0) -> list[Row]:
    """Compare each pair of setups, and return a row for each. The options are those of `compare_many`."""
    pairs = [(old.games, new.games) for old, new in matching.pairs]
    results = compare_many(pairs, detect=detect, corrected=corrected, family=family, measure=study.measure)
    owed, filters = owed_by_setup(study), filter_columns(study)
    return [
        {
            "baseline": _described(study, old, owed),
            "candidate": _described(study, new, owed),
            **differences(study, old, new)._asdict(),
            **_as_row(result, study.measure),
            **filters,
        }
        for (old, new), result in zip(matching.pairs, results, strict=True)
    ]


def _as_row(result: Comparison, measure: Measure | None) -> Row:
    """Turn a result into JSON keys."""
    row = {**asdict(result), "verdict": result.verdict, "depends_on_uncertain_games": result.depends_on_uncertain_games}
    if measure is None:
        return {key: value for key, value in row.items() if not key.endswith(("_measured", "_so_far"))}
    renamed = {for_a_measure(key): value for key, value in row.items()}
    return {**measure_columns(measure), **renamed, "verdict": for_a_measure(result.verdict)}


def for_a_measure(key: str) -> str:
    """Reword a comparison's key or verdict for a measure, of which more need not be better."""
    return "_".join(_FOR_MEASURES.get(word, word) for word in key.split("_"))


def comparison_lines(rows: Sequence[Row]) -> Iterator[TextTable | str]:
    """Yield, for each comparison, a table of its two sides and then the findings in words."""
    header, names = labels.setup_columns([row[side] for row in rows for side in _SIDES])
    beside = labels.counts_in([row[side] for row in rows for side in _SIDES])
    for number, row in enumerate(rows):
        cells = [
            [side.title(), *name, *_side_cells(row, side), *(str(row[side][key]) for key in beside)]
            for side, name in zip(_SIDES, names[2 * number :], strict=False)
        ]
        titles = [*labels.headline_titles(row), *map(labels.count_title, beside)]
        yield TextTable(["", *header, *titles], cells, left=len(header) + 1)
        yield from _findings(row)
        yield from _left_out(row)
        yield ""


def comparison_notes(rows: Sequence[Row]) -> list[str]:
    """Return the footnotes of these comparisons. Under the solve rate, their findings tell of the uncertain games."""
    sides = [{key: row[key] for key in labels.SCOPE if key in row} | row[side] for row in rows for side in _SIDES]
    return labels.footnotes([side if "measure" in side else side | dict.fromkeys(COUNTS) for side in sides])


def _described(study: Study, side: Side, owed: dict[str, set[str]]) -> Row:
    counts = side.games.select(**COUNTS, **(VALUE_COUNTS if study.measure else {})).row(0, named=True)
    setup_id = side.setup["setup_id"]
    swept = {"swept": dict(study.swept.get(setup_id, {}))} if study.swept else {}
    return {**side.setup, **counts, "owed": len(owed.get(setup_id, ())), **swept}


def _side_cells(row: Row, side: str) -> tuple[str, str]:
    if "measure" in row:
        return labels.mean_cells(row, f"{side}_mean", row[f"{side}_measured"], row["pairs"])
    return labels.solved_of(row, row["pairs"], f"{side}_rate"), labels.rate_or_range(row, f"{side}_rate")


def _findings(row: Row) -> Iterator[str]:
    name, differences_in = row.get("measure"), in_words(row["differs_in"], row["unknown_in"])
    if not row["missions"]:
        yield f"Not compared: there is no mission on which {name} applies to both sides. {differences_in}"
        return
    yield _verdict(row)
    if row["ci_low"] is None and not row["uncertain_games"]:
        yield labels.NO_INTERVAL
    if row["uncertain_games"]:
        are_open = row["depends_on_uncertain_games"]
        if name:
            effect = "depends on their values" if are_open else "holds whatever their values"
            games = "Games in these pairs that are unfinished, failed, restarted or without a value"
        else:
            effect = "depends on how they end" if are_open else "holds however they end"
            games = "Unfinished, failed or restarted games in these pairs"
        yield f"{games}: {row['uncertain_games']}. The verdict {effect}."
    surely = "surely " if row["uncertain_games"] else ""
    if name:
        leads = f"was {surely}higher on {row['missions_higher']} and lower on {row['missions_lower']}"
    else:
        leads = f"{surely}did better on {row['missions_better']} and worse on {row['missions_worse']}"
    yield f"Of {row['missions']} shared missions it {leads}. {differences_in}"
    if row["games_needed"]:
        yield (
            f"Finding a difference of {100 * row['detect']:g} points with {POWER:.0%} power takes about "
            f"{row['games_needed']:,} games a side, on {row['missions_needed']:,} missions."
        )


def _verdict(row: Row) -> str:
    if row["difference_low"] is None:
        return f"Undecided: {row['measure']} has no bounds, so the uncertain games could move the difference anywhere."
    undecided = "Undecided" if row["depends_on_uncertain_games"] else "No difference is shown"
    decided = f"The candidate is {row['verdict']}" + (f" in {row['measure']}" if "measure" in row else "")
    verdict = undecided if row["verdict"] == "undecided" else decided
    interval = "no interval" if row["ci_low"] is None else f"{100 * row['confidence']:.4g}% CI {_between(row, 'ci')}"
    adjusted = f", corrected {_p(row['p_adjusted'])}" if row["p_adjusted"] != row["p_value"] else ""
    return (
        f"{verdict}: {_difference(row)}{' points' if _is_rate(row) else ''} "
        f"({interval}), "
        f"exact {_p(row['p_value'])}{adjusted}{' at worst' if row['uncertain_games'] else ''}."
    )


def _left_out(row: Row) -> Iterator[str]:
    for side, other in zip(_SIDES, reversed(_SIDES), strict=True):
        if missions := row[f"{side}_only"]:
            reason = f"only the {side} began them"
            if row[other].get("not_applicable"):
                reason = f"the {other} has no game there to which {row['measure']} applies"
            more = f"  and {len(missions) - _MOST_NAMED} more, which --json lists" if missions[_MOST_NAMED:] else ""
            yield f"Left out, since {reason} ({len(missions)}): {'  '.join(missions[:_MOST_NAMED])}{more}"
    if row["surplus_games"]:
        fewer = "has fewer that count" if "measure" in row else "made fewer"
        yield f"Attempts left out, since the other side {fewer} at that mission: {row['surplus_games']}."


def _is_rate(row: Row) -> bool:
    return bool(row.get("measure_kind", "rate") == "rate")


def _difference(row: Row) -> str:
    """Format the difference or, while that is open, its range. That of two rates is in points."""
    if row["difference"] is None:
        return _between(row, "difference")
    return f"{100 * row['difference']:+.1f}" if _is_rate(row) else labels.number(row["difference"], "+")


def _between(row: Row, name: str) -> str:
    low, high = row[f"{name}_low"], row[f"{name}_high"]
    if low is None or not _is_rate(row):
        return labels.number_range(low, high, "+")
    return f"{100 * low:+.1f} to {100 * high:+.1f}"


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
        first = rows[group[0].setup["setup_id"]]
        counts, figure = labels.headline_titles(first)
        change = "Change, points" if _is_rate(first) else "Change"
        header = ("Play", "Takes away", counts, f"{figure} (95% CI)", "Missions", change, "Verdict")
        yield TextTable(header, list(_ablation_rows(group, rows, conditions, study.measure)), left=2, title=title + tag)


def _title(setup: Row) -> str:
    return f"{setup['defuser']} with {setup['expert']}: {labels.suite_heading(setup)}"


def _ablation_rows(
    group: Sequence[Side], rows: dict[str, Row], conditions: dict[str, Row], measure: Measure | None
) -> Iterator[list[str]]:
    """Yield the cells of normal play, which is the first of `group`, and of each of its ablations."""
    normal, *others = group
    results = compare_many([(normal.games, side.games) for side in others], measure=measure)
    kinds = [_kind(side) for side in group]
    tags = labels.id_tags((name, side.setup["setup_id"]) for (name, _), side in zip(kinds, group, strict=True))
    for side, (name, taken), tag, result in zip(group, kinds, tags, (None, *results), strict=True):
        row = rows[side.setup["setup_id"]]
        if also := _other_changes(*(conditions.get(each.setup["setup_id"], {}) for each in (normal, side))):
            taken += f", but it also differs in {', '.join(also)}"
        figure = labels.headline(row)
        counts = figure.counts + labels.counts_beside(row)
        yield [name + tag + labels.privilege_mark(row), taken, counts, str(figure), *_change(result, measure)]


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


def _change(result: Comparison | None, measure: Measure | None) -> list[str]:
    if result is None:
        return ["-"] * 3
    row = _as_row(result, measure)
    reason = ": it depends on uncertain games" if result.depends_on_uncertain_games else ""
    interval = "" if result.ci_low is None else f" ({_between(row, 'ci')})"
    return [str(result.missions), _difference(row) + interval, row["verdict"] + reason]
