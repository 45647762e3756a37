"""Derive the forecast's starting figures from bundles, and test them on each model in turn, with that model left out.

    python -m scripts.published_games FOLDER

FOLDER holds submission bundles, at any depth. The figures that it prints are in runner/forecast/published.py.
"""

import json
import sys
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from pathlib import Path
from statistics import fmean, linear_regression, median
from typing import Any, NamedTuple

from gptnt_ray.experiments.limits import Prices
from gptnt_ray.game.record import Usage
from gptnt_ray.runner.forecast.guess import Use, Workload, total
from gptnt_ray.runner.forecast.pooling import Place
from gptnt_ray.runner.forecast.published import Figures, Habits, starting_estimate
from gptnt_ray.submissions.checking import find_bundles
from gptnt_ray.submissions.manifest import GAMES, MANIFEST, read_bundle_manifest
from gptnt_ray.submissions.rows import read_records, row_of

PRICES = Prices(input_per_million=1, cached_input_per_million=0.1, output_per_million=5)
"""Bundles hold no costs. These have the proportions of most price lists."""


class Seat(NamedTuple):
    """One model in one published game."""

    game_id: str
    place: Place
    work: Workload
    used: Use
    cached_tokens: int
    seconds_played: float


def read_seats(folder: Path) -> list[Seat]:
    """Read every seat. A bundle does not record its prompts' length, so that is where the fitted growth starts."""
    seats = [seat for bundle in find_bundles(folder) for seat in _seats_in(bundle)]
    openings = {key: _growth(own)[0] for key, own in grouped(seats, _kind).items()}
    return [seat._replace(work=seat.work._replace(opening_tokens=openings[_kind(seat)])) for seat in seats]


def figures_of(seats: Iterable[Seat]) -> Figures:
    """Find the cheapest, median and dearest of each figure, over every model, role and suite."""
    figures = {}
    for has_manual, own in sorted(grouped(seats, lambda seat: seat.work.has_manual).items()):
        groups = grouped(own, _kind).values()
        timed = [each for each in groups if each[0].work.step_s is None]
        cheapest_first = [
            sorted(sum(s.seconds_played for s in each) / sum(s.work.time_limit for s in each) for each in groups),
            sorted(_used(each).output_tokens / _used(each).calls for each in groups),
            sorted(_growth(each)[1] for each in groups),
            sorted(sum(s.cached_tokens for s in each) / _used(each).input_tokens for each in groups)[::-1],
            sorted(sum(s.seconds_played for s in each) / _used(each).calls for each in timed)[::-1],
        ]
        if not timed:
            sys.exit("These bundles need an async suite among them.")
        ends = zip(*((values[0], median(values), values[-1]) for values in cheapest_first), strict=True)
        low, likely, high = (Habits(*(float(f"{value:.2g}") for value in end)) for end in ends)
        figures[has_manual] = low, likely, high
    return figures


def left_out(seats: Sequence[Seat]) -> Iterator[tuple[str, Use, list[Use]]]:
    """Give each model's true use, and its estimate from the games in which it had no seat."""
    for model, own in sorted(grouped(seats, lambda seat: seat.place.player).items()):
        figures = figures_of(seat for seat in seats if model not in (seat.place.player, seat.place.partner))
        missions = len({seat.game_id.partition(" ")[0] for seat in own})
        estimates = [starting_estimate(seat.work, missions, figures) for seat in own]
        yield model, _used(own), [total(end) for end in zip(*estimates, strict=True)]


def grouped(seats: Iterable[Seat], key: Callable[[Seat], Hashable]) -> dict[Any, list[Seat]]:
    """Sort seats into lists by a key."""
    groups = defaultdict(list)
    for seat in seats:
        groups[key(seat)].append(seat)
    return groups


def _seats_in(bundle: Path) -> Iterator[Seat]:
    schema = read_bundle_manifest(bundle / MANIFEST).schema_version
    for number, record in enumerate(read_records(bundle / GAMES) if (bundle / GAMES).exists() else ()):
        row = row_of(record, schema, str(bundle))
        mission, names = row.mission_spec, {"defuser": row.defuser_name, "expert": row.expert_name}
        usages = {role: _parsed(record[f"{role}_usage"]) for role, name in names.items() if name}
        if row.is_hard_crash or not all(usage and usage.get("requests") for usage in usages.values()):
            continue  # GPTNT writes 0 where it has lost a model's usage
        for role, usage in usages.items():
            partner = names["expert" if role == "defuser" else "defuser"]
            place = Place(str(names[role]), role, row.suite_name, partner, None, tuple(sorted(mission.components)))
            step_s = mission.time_step_size / 1000 if row.communication_style == "sync" else None
            has_manual = getattr(row, f"{role}_protocol").include_manual
            work = Workload(mission.time_limit, len(mission.components), step_s, has_manual, 0, PRICES, len(usages))
            read, written, cached = (usage[f"{kind}_tokens"] for kind in ("input", "output", "cache_read"))
            used = Use(usage["requests"], read, written, PRICES.cost(Usage(read, written, cached)))
            seconds = mission.time_limit - max(0, row.seconds_remaining)
            game_id = f"{mission.mission_key} {bundle.name} {number}"
            yield Seat(game_id, place, work._replace(max_tokens=1000), used, cached, seconds)


def _parsed(usage: Any) -> Any:
    return json.loads(usage) if isinstance(usage, str) else usage


def _kind(seat: Seat) -> tuple[str, str, str]:
    return seat.place.player, seat.place.role, seat.place.suite


def _used(seats: Iterable[Seat]) -> Use:
    return total(seat.used for seat in seats)


def _growth(seats: Sequence[Seat]) -> tuple[float, float]:
    """Fit a first request's tokens and what each turn adds. The mean request holds half of a game's turns."""
    turns, means = zip(*((s.used.calls / 2, s.used.input_tokens / s.used.calls) for s in seats), strict=True)
    slope, intercept = linear_regression(turns, means) if len({*turns}) > 1 else (0, fmean(means))
    return intercept, slope


def main(folder: str) -> None:
    """Print the figures, and how each model's true use compares with its forecast."""
    seats = read_seats(Path(folder))
    print(f"{len({seat.game_id for seat in seats})} games, {len(grouped(seats, _kind))} models, roles and suites")
    for has_manual, ends in figures_of(seats).items():
        print(f"{has_manual}: ({', '.join(f'Habits{tuple(end)}' for end in ends)}),")
    print("\nWith each model left out, the low, likely and high figure over the true one:")
    for model, used, ends in left_out(seats):
        ratios = {name: [getattr(end, name) / getattr(used, name) for end in ends] for name in Use._fields[:4]}
        print(f"{model:24}", *(f"{name} {low:.2f} {mid:.2f} {high:.2f} " for name, (low, mid, high) in ratios.items()))


if __name__ == "__main__":
    main(*sys.argv[1:])
