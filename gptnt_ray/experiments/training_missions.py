"""Make missions to train on, which share no seed with a shipped suite."""

from collections.abc import Iterable

import numpy as np
from pydantic import Field

from gptnt_ray.config.errors import MOST_SPECS, InputError, blamed, check_count, unknown
from gptnt_ray.config.validation import Count, StrictModel, Whole, validated
from gptnt_ray.experiments.module_facts import standard_mission
from gptnt_ray.game.mission import MODULE_IDS, NEEDY_MODULE_IDS, KtaneMissionSpec, standard_id
from gptnt_ray.simulator.placement import SLOTS_PER_FACE

_SOURCE = "gptnt_ray.training_missions"
# The seeds are above those of the shipped suites and recipes. They are below 161,803,398, past which the set-up of
# the game's generator for slots can overflow. Their number is prime, so the stride visits each of them once.
_FIRST_SEED, _SEEDS, _STRIDE = 1_000_000, 160_618_069, 99_267_413
_MOST_WIDGETS = 5


class _Arguments(StrictModel):
    count: Count
    modules: list[str] = Field(min_length=1)
    seed: Whole
    modules_per_bomb: Count = Field(lt=2 * SLOTS_PER_FACE)


def training_missions(
    count: int, modules: str | Iterable[str] | None = None, seed: int = 0, *, modules_per_bomb: int = 1
) -> list[KtaneMissionSpec]:
    """Make distinct missions with the time limits of GPTNT's formula, none of which deals an official bomb.

    They take turns through `modules`, by default the 11 standard types. A bomb repeats a type only if there are too
    few. A longer list begins with the shorter one. Two values of `seed` from 0 to 159 never share a mission.
    """
    names = MODULE_IDS if modules is None else [modules] if isinstance(modules, str) else modules
    stated = {"count": count, "modules": names, "seed": seed, "modules_per_bomb": modules_per_bomb}
    given = validated(_Arguments, stated, _SOURCE)
    with blamed(_SOURCE, "count"):
        check_count(given.count, "missions")
    with blamed(_SOURCE, "modules"):
        types = _types(given.modules)
    return [_mission(given, types, index) for index in range(given.count)]


def _types(names: Iterable[str]) -> list[str]:
    types = sorted(set(map(standard_id, names)))
    for name in types:
        if name in NEEDY_MODULE_IDS:
            raise InputError(f"{name} is needy, and has no official time limit. Write a recipe that states one.")
        if name not in MODULE_IDS:
            raise InputError(unknown("standard module", name, MODULE_IDS))
    return types


def _mission(given: _Arguments, types: list[str], index: int) -> KtaneMissionSpec:
    """Make the mission at this place of a list. Each list has a stretch of the seeds to itself."""
    seed = _FIRST_SEED + (given.seed * MOST_SPECS + index + 1) * _STRIDE % _SEEDS
    random = np.random.default_rng(seed)
    widgets = int(random.integers(1, _MOST_WIDGETS + 1))
    first = index % len(types)
    order = [first, *(other for other in random.permutation(len(types)) if other != first)]
    return standard_mission(seed, [types[order[n % len(types)]] for n in range(given.modules_per_bomb)], widgets)
