"""Read the values of one swept key, with Hydra's parser."""

from decimal import Decimal
from itertools import islice
from typing import Any

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import ChoiceSweep, FloatRange, Override, QuotedString, RangeSweep
from hydra.errors import HydraException

from gptnt_ray.config.errors import InputError

MOST_CONDITIONS = 1000
_FUNCTIONS = "It has A,B,null and choice(A,B), range(START,STOP,STEP), sort, int, float, str and bool."
_QUOTING = """Text with punctuation needs quotes that the shell leaves alone, as in 'instructions="Stop, look!",Go'."""


def is_sweep(text: str) -> bool:
    """Say whether Hydra reads this value as a sweep."""
    try:
        return _parsed(text).is_sweep_override()
    except InputError:
        return False


def values_in(text: str, *, is_prose: bool = False) -> list[Any]:
    """List the values that a sweep stands for. `shuffle` is ignored, so that the first cell is always the same."""
    parsed = _parsed(text)
    value = parsed.value()
    if isinstance(value, RangeSweep):
        return _numbers(value)
    if isinstance(value, ChoiceSweep):
        if is_prose and any(isinstance(each, str) and f", {each}" in text for each in value.list):
            raise InputError(f"a comma and a space may part two values, or be inside one. {_QUOTING}")
        return [*map(_unquoted, value.list)]
    if parsed.is_sweep_override():
        kind = "an interval has no grid" if parsed.is_interval_sweep() else "a glob has nothing to match here"
        raise InputError(f"{kind}. List the values, or give range(START,STOP,STEP).")
    return [value]


def _parsed(text: str) -> Override:
    try:
        return OverridesParser.create().parse_override(f"key={text}")
    except (HydraException, RecursionError):  # its own words repeat the values, which may be secrets
        raise InputError(f"this is not in Hydra's sweep grammar. {_FUNCTIONS} {_QUOTING}") from None


def _numbers(sweep: RangeSweep) -> list[Any]:
    """Step through a range in decimals, so that three steps of 0.1 make the same 0.3 as a list does."""
    given = (sweep.start, sweep.stop, sweep.step)
    bounds = [Decimal(f"{each:.15g}") for each in given]
    if not sweep.step or not all(each.is_finite() for each in bounds):
        raise InputError("a range needs finite ends, and a step that is not 0.")
    numbers = sweep.range() if all(isinstance(each, int) for each in given) else FloatRange(*bounds)
    values = list(islice(numbers, MOST_CONDITIONS + 1))
    if len(values) > MOST_CONDITIONS:
        raise InputError(f"this range has more values than the limit of {MOST_CONDITIONS:,} conditions.")
    return values


def _unquoted(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _unquoted(inner) for key, inner in value.items()}
    if isinstance(value, list):
        return [*map(_unquoted, value)]
    return value.text if isinstance(value, QuotedString) else value
