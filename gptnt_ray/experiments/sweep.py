"""Expand a sweep into conditions, one for each cell of its grid.

A cell's name is part of its games' identity. So it is made from the cell's own values alone, and stays the same
when the grid gains values or its keys change places.
"""

import json
import math
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import reduce
from itertools import product
from typing import Any

from gptnt_ray.config.digest import digest
from gptnt_ray.config.errors import InputError, blamed, unknown
from gptnt_ray.config.secrets import hide, remember_manifest, with_masked_settings
from gptnt_ray.config.validation import validated
from gptnt_ray.experiments.directives import Directives
from gptnt_ray.experiments.overrides import Condition, Instructions, Overrides, Parts
from gptnt_ray.experiments.sweep_grammar import MOST_CONDITIONS, values_in

_SECTION = re.compile(r"\b(model_settings(\.extra_body)?|capabilities|directives|parts)\.")
_LONGEST_LABEL = 24


@dataclass(frozen=True)
class Cell:
    """One condition of a grid, and the value that it has for each swept key."""

    name: str
    condition: dict[str, Any]
    values: dict[str, Any]


def is_condition_key(key: str) -> bool:
    """Say whether a dotted key begins with one of a condition's."""
    return key.partition(".")[0] in Condition.model_fields


def by_dotted_key(sweep: object) -> dict[str, Any]:
    """Give a manifest's `sweep` with one dotted key for each list of values, however it is nested."""
    if not isinstance(sweep, dict | None):
        raise InputError("expected keys with their values, such as {model_settings.temperature: [0, 0.6, 1]}.")
    found: dict[str, Any] = {}
    for key, values in _leaves(sweep or {}):
        if key in found:
            raise InputError(f"{key} is swept twice.")
        found[key] = values
    return found


def cells_of(sweep: object, conditions: Mapping[str, Condition]) -> list[Cell]:
    """Cross a sweep's keys with each other and with the stated conditions. The last key changes fastest."""
    axes = {key: _values(key, stated) for key, stated in by_dotted_key(sweep).items()}
    count = math.prod(map(len, axes.values())) * max(1, len(conditions))
    if count > MOST_CONDITIONS:
        raise InputError(f"this makes {count:,} conditions, and the limit is {MOST_CONDITIONS:,}.")
    changes = [[(key, value, _change(key, value)) for value in values] for key, values in axes.items()]
    cells = []
    for (base, condition), *chosen in product((conditions or {"": Condition()}).items(), *changes):
        chosen.sort(key=lambda each: each[0])
        name = ",".join(filter(None, (base, *(f"{_SECTION.sub('', key)}={label(value)}" for key, value, _ in chosen))))
        with blamed(name):
            merged = reduce(_merged, (change for _, _, change in chosen), _stated(condition))
        values = {key: value for key, value, _ in chosen}
        cells.append(Cell(name, merged, {key: values[key] for key in axes}))
    return cells


def label(value: Any) -> str:
    """Spell a value for a cell's name. One that is long or odd is cut short, and gains a hash that keeps it apart."""
    value = _canonical(value)
    if not isinstance(value, str | list | dict):
        return json.dumps(value)
    if isinstance(value, str) and _is_plain(value):
        return value
    text = value if isinstance(value, str) else json.dumps(value, sort_keys=True, ensure_ascii=False)
    words = " ".join(re.findall(r"[\w.'-]+", text))
    return f"{words[: _LONGEST_LABEL - 7].rstrip()}~{digest(value)[:6]}" if value != "" else "''"


def _is_plain(text: str) -> bool:
    """Say whether text can stand in a name as it is, and not be taken for a number, a flag or null."""
    is_simple = re.fullmatch(r"[^\W\d][\w.:/@'!?-]*( [\w.:/@'!?-]+)*", text) and len(text) <= _LONGEST_LABEL
    return bool(is_simple) and text not in ("true", "false", "null")


def _canonical(value: Any) -> Any:
    if isinstance(value, dict):
        return {str(key): _canonical(inner) for key, inner in value.items()}
    if isinstance(value, list):
        return [*map(_canonical, value)]
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _leaves(section: dict[Any, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, inner in section.items():
        if isinstance(inner, dict) and inner:
            yield from _leaves(inner, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", inner


def _values(key: str, stated: Any) -> list[Any]:
    """List a key's values, from a list, from text in Hydra's grammar, or from one value."""
    with blamed(key):
        if not re.fullmatch(r"[\w-]+(\.[\w-]+)*", key):
            raise InputError("expected a condition's key as a dotted path, such as model_settings.temperature.")
        if not is_condition_key(key):
            problem = unknown("key", key.partition(".")[0], Condition.model_fields)
            raise InputError(f"only a condition's keys can be swept: {problem}")
        if isinstance(stated, str):
            values = values_in(stated, is_prose="instructions" in key.split("."))
        else:
            values = [*stated] if isinstance(stated, list | tuple | range) else [stated]
        if not values or stated in (None, {}):
            raise InputError("there are no values to sweep.")
        if len(values) > MOST_CONDITIONS:
            raise InputError(f"{len(values):,} values are more than the limit of {MOST_CONDITIONS:,} conditions.")
        _check_are_plain_data(key, values)
        labels = [*map(label, values)]
        if repeated := [each for each in labels if labels.count(each) > 1]:
            raise InputError(f"{repeated[0]} is among the values twice.")
    return values


def _check_are_plain_data(key: str, values: list[Any]) -> None:
    """Refuse what cannot be a name and a column, which are stored and shown."""
    try:
        text = json.dumps(values, allow_nan=False, ensure_ascii=False)
    except (TypeError, ValueError):
        raise InputError("a value must be text, a finite number, true, false, null, a list or a mapping.") from None
    settings = [_nested(key, value) for value in values]
    remember_manifest(settings)
    if with_masked_settings(settings) != settings or hide(text) != text:
        raise InputError("a value looks like a secret, and swept values are shown. Put it in the player's file.")


def _nested(key: str, value: Any) -> Any:
    return reduce(lambda inner, step: {step: inner}, reversed(key.split(".")), value)


def _change(key: str, value: Any) -> dict[str, Any]:
    """Check one value, and give it as the keys that it sets in a condition."""
    stated: dict[str, Any] = _stated(validated(Condition, _nested(key, value), ""))
    return stated


def _stated(value: Any) -> Any:
    if isinstance(value, Overrides | Instructions | Parts | Directives):
        return {key: _stated(inner) for key, inner in value if key in value.model_fields_set}
    return value


def _merged(base: dict[str, Any], change: dict[str, Any], place: tuple[str, ...] = ()) -> dict[str, Any]:
    """Lay one key's value over a condition. Instructions add up, and any other key may be set only once."""
    found = base | change
    for key in base.keys() & change.keys():
        if isinstance(base[key], dict) and isinstance(change[key], dict):
            found[key] = _merged(base[key], change[key], (*place, key))
        elif place[-1:] == ("instructions",):
            found[key] = f"{base[key]}\n{change[key]}"
        else:
            raise InputError(f"{'.'.join((*place, key))} is swept, and its condition or another swept key sets it too.")
    return found
