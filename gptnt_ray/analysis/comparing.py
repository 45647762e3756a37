"""Paired comparisons of setups, as rows and as text."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict

from gptnt_ray.analysis.labels import Row, TextTable, setup_columns
from gptnt_ray.analysis.paired import POWER, compare_many
from gptnt_ray.analysis.sides import Matching, Side, differences
from gptnt_ray.analysis.study import IS_FINISHED, Study
from gptnt_ray.analysis.summary import owed_by_setup

_SIDES = ("baseline", "candidate")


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
        }
        for (old, new), result in zip(matching.pairs, results, strict=True)
    ]


def comparison_lines(rows: Sequence[Row]) -> Iterator[TextTable | str]:
    """Yield, for each comparison, a table of its two sides and then the findings in words."""
    header, names = setup_columns([row[side] for row in rows for side in _SIDES])
    beside = [key for key in ("errors", "owed") if any(row[side][key] for row in rows for side in _SIDES)]
    for number, row in enumerate(rows):
        cells = [
            [
                side.title(),
                *name,
                f"{row[f'{side}_solved']}/{row['pairs']}",
                f"{row[f'{side}_solved'] / row['pairs']:.1%}",
                *(str(row[side][key]) for key in beside),
            ]
            for side, name in zip(_SIDES, names[2 * number :], strict=False)
        ]
        yield TextTable(["", *header, "Solved", "Rate", *map(str.title, beside)], cells, left=len(header) + 1)
        yield from _findings(row)
        yield ""


def _described(side: Side, owed: dict[str, set[str]]) -> Row:
    errors = side.games.filter(~IS_FINISHED).height
    return {**side.setup, "errors": errors, "owed": len(owed.get(side.setup["setup_id"], ()))}


def _findings(row: Row) -> Iterator[str]:
    points = {key: f"{100 * row[key]:+.1f}" for key in ("difference", "ci_low", "ci_high")}
    adjusted = f", corrected {_p(row['p_adjusted'])}" if row["p_adjusted"] != row["p_value"] else ""
    verdict = "No difference is shown" if row["verdict"] == "undecided" else f"The candidate is {row['verdict']}"
    yield (
        f"{verdict}: {points['difference']} points ({100 * row['confidence']:.4g}% CI {points['ci_low']} to "
        f"{points['ci_high']}), exact {_p(row['p_value'])}{adjusted}."
    )
    yield (
        f"Of {row['missions']} shared missions it did better on {row['missions_better']} and worse on "
        f"{row['missions_worse']}. The setups differ in: {', '.join(row['differs_in']) or 'nothing'}."
    )
    yield (
        f"Finding a difference of {100 * row['detect']:g} points with {POWER:.0%} power takes about "
        f"{row['games_needed']:,} games a side, on {row['missions_needed']:,} missions."
    )
    for side in _SIDES:
        if missions := row[f"{side}_only"]:
            yield f"Left out, since only the {side} finished them ({len(missions)}): {'  '.join(missions)}"
    if row["surplus_games"]:
        yield f"Attempts left out, since the other side made fewer at that mission: {row['surplus_games']}."


def _p(value: float) -> str:
    return "p < 0.0001" if value < 1e-4 else f"p = {value:.4f}"
