"""Say in what two setups differ, and in what their records do not allow them to be compared.

GPTNT's bundles, and each scheme of our identities, record one setup in other terms. That is no difference.
"""

import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from gptnt_ray.analysis.labels import Row, suite_label
from gptnt_ray.analysis.sides import Side
from gptnt_ray.analysis.study import Study

_ROLES = ("defuser", "expert")
_OF_ANY_MODEL = ("capabilities", "manual", "model", "prompts", "settings")
_ALIKE_IN_EVERY_SCHEME = re.compile(r"version|prompts|manual|input_tokens_limit|directives|text_view|weights|engine")
_IN_A_FINGERPRINT = ("fingerprint", "name", "capabilities", "settings")
TIMED_CLOCKS = ("model", "wall")
WITH_SPEED = ("speed", "gpus", "engine_args", "engine_variables")
"""A player's ingredients that hold what only changes its speed, on the clocks that charge for it and on no others."""

_Findings = Iterator[tuple[str, bool]]
"""The name of each thing that is not known to be the same, and whether it is known to differ."""


class Differences(NamedTuple):
    """The names of what two setups differ in, such as `clock` or `expert.prompts`, and of what they may differ in."""

    differs_in: list[str]
    unknown_in: list[str]


class _Record(NamedTuple):
    setup: Row
    ingredients: dict[str, Any]
    rule_seeds: set[int]

    @property
    def is_detailed(self) -> bool:
        """Whether it says how the players were set up. GPTNT's bundles do not, and a folder may have lost it."""
        return "backend" in self.ingredients and not gptnt_release(self.ingredients)

    def of(self, role: str) -> dict[str, Any]:
        """Return a player's ingredients."""
        return dict(self.ingredients.get(role) or {})


def differences(study: Study, one: Side, other: Side) -> Differences:
    """Compare two setups by their columns and ingredients."""
    if one.setup["setup_id"] == other.setup["setup_id"]:
        return Differences([], [])
    first, second = (
        _Record(side.setup, study.ingredients(side.setup["setup_id"]), set(side.games["rule_seed"]))
        for side in (one, other)
    )
    found = dict(_of_the_game(first, second))
    for role in _ROLES:
        found.update(_of_the_player(first, second, role))
    return Differences(*(sorted(key for key in found if found[key] == is_known) for is_known in (True, False)))


def in_words(differs_in: Sequence[str], unknown_in: Sequence[str]) -> str:
    """Put `Differences` into sentences."""
    if not unknown_in:
        return f"The setups differ in: {', '.join(differs_in) or 'nothing'}."
    known = f"The setups differ in: {', '.join(differs_in)}. " if differs_in else ""
    return f"{known}Their records do not show whether they differ in: {', '.join(unknown_in)}."


def gptnt_release(ingredients: dict[str, Any]) -> str | None:
    """Return the release of GPTNT whose own runner played a setup, or None if ours did."""
    return ingredients["defuser"]["version"] if ingredients.get("backend") == ["ktane", "GPTNT"] else None


def _of_the_game(one: _Record, other: _Record) -> _Findings:
    yield from (
        (key, True) for key in ("backend", "clock", "condition", "ablation") if one.setup[key] != other.setup[key]
    )
    yield from _of_the_suite(one, other)
    rules = [each.ingredients.get("rules") for each in (one, other)]
    if all(isinstance(each, str) for each in rules):  # the simulator's are digests, and the real game has only a seed
        if rules[0] != rules[1]:
            yield "rules", True
    elif (one.setup["rules"], one.rule_seeds) != (other.setup["rules"], other.rule_seeds):
        yield "rules", True

    are_detailed = one.is_detailed and other.is_detailed
    if one.setup["backend"] == other.setup["backend"] and not (
        are_detailed and one.ingredients["backend"] == other.ingredients["backend"]
    ):
        yield "backend.version", are_detailed
    is_one_scheme = one.ingredients.get("scheme") == other.ingredients.get("scheme")
    compared = {"scheme", "setup", "suite", "rules", "backend", "clock", "condition", "ablation", *_ROLES}
    for key in (one.ingredients.keys() | other.ingredients.keys()) - compared:
        if one.ingredients.get(key) != other.ingredients.get(key):
            yield key, are_detailed and (is_one_scheme or key == "latency")


def _of_the_suite(one: _Record, other: _Record) -> _Findings:
    if suite_label(one.setup) != suite_label(other.setup):
        yield "suite", True
    elif one.setup["suite_digest"] != other.setup["suite_digest"]:
        from gptnt_ray.analysis.bundles import frozen_suite  # it loads the model libraries

        # GPTNT 1.x gave a suite another digest. Only the suite itself can show that two are its own.
        suites = [frozen_suite(each.setup) for each in (one, other)]
        if not any(suites):
            yield "suite", one.is_detailed and other.is_detailed
        elif not all(suites) or len({each.identity.suite_digest for each in suites if each}) > 1:
            yield "suite", True


def _of_the_player(one: _Record, other: _Record, role: str) -> _Findings:
    names = [each.setup[role] for each in (one, other)]
    is_one_scheme = one.ingredients.get("scheme") == other.ingredients.get("scheme")
    are_detailed = one.is_detailed and other.is_detailed
    if are_detailed and not is_one_scheme:  # each scheme has its own tag for the same overrides
        names = [name and re.sub(r"\+[0-9a-f]{4}$", "", name) for name in names]
    if names[0] != names[1]:
        yield role, True
    elif names[0] is not None:
        found = _of_detailed(one, other, role) if are_detailed else _of_undetailed(one, other, role)
        yield from ((f"{role}.{key}", is_known) for key, is_known in found)


def _of_undetailed(one: _Record, other: _Record, role: str) -> _Findings:
    """Compare players by their fingerprints, which leave out the model, and in GPTNT 1.x its settings too."""
    releases = {gptnt_release(each.ingredients) for each in (one, other)}
    is_alike = one.setup[f"{role}_fingerprint"] == other.setup[f"{role}_fingerprint"]
    yield from ((key, False) for key in _OF_ANY_MODEL if not (is_alike and key == "capabilities"))
    if None not in releases and len(releases) > 1:
        yield "version", True
    elif None not in releases and not is_alike:
        yield "fingerprint", True


def _of_detailed(one: _Record, other: _Record, role: str) -> _Findings:
    first, second = one.of(role), other.of(role)
    unlike = {key for key in first.keys() | second.keys() if first.get(key) != second.get(key)}
    if one.ingredients.get("scheme") == other.ingredients.get("scheme"):
        is_timed_alike = (one.setup["clock"] in TIMED_CLOCKS) == (other.setup["clock"] in TIMED_CLOCKS)
        yield from ((key, is_timed_alike or key not in WITH_SPEED) for key in unlike)
        return
    # Scheme 1 had the fingerprint in place of the name, capabilities and settings. The fingerprint covers the name.
    yield from ((key, bool(_ALIKE_IN_EVERY_SCHEME.fullmatch(key))) for key in unlike.difference(_IN_A_FINGERPRINT))
    if one.setup[f"{role}_model"] != other.setup[f"{role}_model"]:
        yield "model", True
    if one.setup[role] != other.setup[role]:
        yield from (("capabilities", False), ("settings", False))
    elif one.setup[f"{role}_fingerprint"] != other.setup[f"{role}_fingerprint"]:
        yield "fingerprint", True
    elif any("extra_headers" in each.get("settings", {}) for each in (first, second)):
        yield "settings", False
