"""Choose which setups to compare with which. Each side of a comparison is one setup."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

import polars as pl

from gptnt_ray.analysis.labels import Row, suite_label
from gptnt_ray.analysis.study import Study, without_superseded
from gptnt_ray.analysis.summary import SETUP_KEYS
from gptnt_ray.config.errors import InputError, unknown
from gptnt_ray.results.swept import unswept_name

_KEYS = ("player", "defuser", "expert", "condition", "suite", "rules", "backend", "clock", "setup")
_PLAYER_HINT = " A player is one that plays alone or with itself: otherwise write defuser=NAME or expert=NAME."
_TRAITS = ("defuser", "expert", "condition", "rules", "backend", "clock", "setup_id")


@dataclass(frozen=True, eq=False)
class Side:
    """One side of a comparison: the games of one setup."""

    games: pl.DataFrame

    @cached_property
    def setup(self) -> Row:
        """The columns that describe its setup."""
        return self.games.select(SETUP_KEYS).row(0, named=True)

    @cached_property
    def missions(self) -> frozenset[str]:
        """The keys of the missions that it has begun."""
        return frozenset(self.games["mission_key"])


@dataclass(frozen=True)
class Matching:
    """The (baseline, candidate) pairs to compare, and the sides that have no counterpart."""

    pairs: list[tuple[Side, Side]]
    left_out: list[Side]


def pair_sides(study: Study, baseline: Sequence[str], candidate: Sequence[str], only: Sequence[str]) -> Matching:
    """Pair the selected setups. With no selector, pair the first of two folders with the second, or all in a suite."""
    everyone = sides_of(study.games)
    if not everyone:
        raise InputError("there are no games to compare yet.")
    kept = _chosen(study, everyone, only, "--only")
    if baseline or candidate:
        old, new = _chosen(study, kept, baseline, "--baseline"), _chosen(study, kept, candidate, "--candidate")
        if baseline:
            new = [side for side in new if side not in old]
        else:
            old = [side for side in old if side not in new]
    elif study.directories == 2:
        games = study.games.filter(pl.col("setup_id").is_in([side.setup["setup_id"] for side in kept]))
        old, new = (sides_of(games.filter(directory=index)) for index in (0, 1))
    else:
        pairs = [pair for pair in combinations(kept, 2) if len(kept) == 2 or _distance(study, *pair)[0] == 0]
        return _matching(pairs, kept)
    if not old or not new:
        raise InputError(f"the {'candidate' if old else 'baseline'} has no games that the other side does not hold.")
    return _matching(_nearest(study, old, new), [*old, *new])


def chosen_ids(study: Study, only: Sequence[str]) -> set[str]:
    """Return the ids of the setups that fit every `--only` selector."""
    return {side.setup["setup_id"] for side in _chosen(study, sides_of(study.games), only, "--only")}


def sides_of(games: pl.DataFrame) -> list[Side]:
    """Split games into one side for each setup, in a fixed order."""
    ordered = without_superseded(games).sort("suite", "suite_revision", *_TRAITS, maintain_order=True)
    return [Side(each) for each in ordered.partition_by("setup_id")]


def _chosen(study: Study, sides: list[Side], selectors: Sequence[str], option: str) -> list[Side]:
    setups = [side.setup | {"swept": study.swept.get(side.setup["setup_id"], {})} for side in sides]
    ids = {setup["setup_id"] for setup in chosen_rows(setups, selectors, option)}
    return [side for side in sides if side.setup["setup_id"] in ids]


def chosen_rows(rows: list[Row], selectors: Sequence[str], option: str = "--only") -> list[Row]:
    """Keep the rows of `scores` whose setups fit every selector."""
    known = list(dict.fromkeys([*_KEYS, *(key for row in rows for key in row["swept"])]))
    for selector in selectors:
        key, equals, value = selector.partition("=")
        if equals and key not in known:
            raise InputError(f"{option}: {unknown('key', key, known)}")
        keys, value = ([key], value) if equals else (["player", "condition"], selector)
        found = {key: [row for row in rows if value in _names(row, key)] for key in keys}
        if not equals and all(found.values()):
            raise InputError(f"{option}: {value!r} is both. Write player={value} or condition={value}.")
        if not any(found.values()):
            valid = {name for key in keys for row in rows for name in _names(row, key) if name}
            problem = f"{option}: {unknown(' or '.join(keys), value, valid)}"
            if "player" in keys:
                problem += _PLAYER_HINT
            raise InputError(problem)
        rows = [row for each in found.values() for row in each]
    return rows


def _names(setup: Row, key: str) -> list[str | None]:
    """List the values of a selector's key that choose this setup."""
    if key in setup["swept"]:
        return _spellings(setup["swept"][key])
    if key == "player":
        return [setup["defuser"]] if setup["expert"] in (setup["defuser"], None) else []
    if key == "suite":
        return [setup["suite"], suite_label(setup)]
    if key == "setup":
        return [setup["setup_id"][:6], setup["setup_id"]]
    return [setup[key]] if key in _KEYS else []


def _spellings(value: object) -> list[str | None]:
    """List the ways to type a swept value. 1 and 1.0 are one number."""
    if isinstance(value, int | float) and not isinstance(value, bool):
        return [str(value), str(float(value)), str(value).removesuffix(".0")]
    return [value if isinstance(value, str) else json.dumps(value)]


def _traits(study: Study, side: Side) -> Row:
    """Give what a setup can differ in. A sweep's cell has its stated condition and each swept value as one each."""
    swept = study.swept.get(side.setup["setup_id"], {})
    return {
        **{key: side.setup[key] for key in _TRAITS},
        "condition": unswept_name(side.setup["condition"], swept),
        **swept,
    }


def _distance(study: Study, one: Side, other: Side) -> tuple[bool, int]:
    first, second = _traits(study, one), _traits(study, other)
    unlike_traits = sum(first.get(key) != second.get(key) for key in first | second)
    return suite_label(one.setup) != suite_label(other.setup), unlike_traits


def _nearest(study: Study, old: list[Side], new: list[Side]) -> list[tuple[Side, Side]]:
    """Return the pairs in which neither side has a closer counterpart, so that as little as possible differs."""
    distances = {(one, other): _distance(study, one, other) for one in old for other in new}
    least: dict[Side, tuple[bool, int]] = {}
    for pair, distance in distances.items():
        least |= {side: min(distance, least.get(side, distance)) for side in pair}
    return [pair for pair, distance in distances.items() if all(least[side] == distance for side in pair)]


def _matching(pairs: list[tuple[Side, Side]], sides: list[Side]) -> Matching:
    if not pairs:
        raise InputError("no two setups here are of one suite. Give two, or choose with --baseline and --candidate.")
    shared = [(one, other) for one, other in pairs if one.missions & other.missions]
    if not shared:
        raise InputError("the sides have begun no mission in common. Missions match by seed, rule seed and modules.")
    return Matching(shared, [side for side in sides if all(side not in pair for pair in shared)])
