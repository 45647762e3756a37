"""Find swept values that make no difference to the games, so that no setup is paid for twice."""

import json
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from gptnt_ray.config.digest import digest
from gptnt_ray.experiments.sweep import label
from gptnt_ray.plan.setup import ResolvedSetup


def idle_values(swept: Mapping[str, Mapping[str, Any]], setups: Sequence[ResolvedSetup]) -> Iterator[str]:
    """Say which keys change none of these setups, and which two values of a key make the same ones."""
    contents = [digest({**setup.ingredients, "condition": None}) for setup in setups]
    for key in dict.fromkeys(key for values in swept.values() for key in values):
        by_value = defaultdict[str, list[str]](list)
        for setup, content in zip(setups, contents, strict=True):
            if key in (values := swept.get(setup.record.condition or "", {})):
                by_value[json.dumps(values[key])].append(content)
        alike = defaultdict[tuple[str, ...], list[str]](list)
        for value, made in by_value.items():
            alike[tuple(made)].append(label(json.loads(value)))
        if len(alike) == 1 < len(by_value):
            yield f"{key} affects no player: all of its values make the same setup."
        else:
            yield from (f"{key}: {' and '.join(same)} make the same setup." for same in alike.values() if len(same) > 1)
