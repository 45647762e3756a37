"""Write the mission set that a recipe describes."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from omegaconf import DictConfig
from pydantic import Field, field_validator

from gptnt_ray.compat.targets import as_data
from gptnt_ray.config.composing import naming, resolved
from gptnt_ray.config.errors import InputError, blamed, unknown
from gptnt_ray.config.lookup import SHIPPED, project_configs, yaml_files
from gptnt_ray.config.reading import read_yaml
from gptnt_ray.config.validation import StrictModel, Whole, validated
from gptnt_ray.experiments.freezing import visible_suites
from gptnt_ray.experiments.mission_files import write_missions
from gptnt_ray.experiments.mission_generator import MissionGenerator, MissionGeneratorConfig
from gptnt_ray.experiments.official import dealing_seed, is_official, is_whole_official_bomb, shipped_suites

_MISSIONS = Path("missions")
_OFFICIAL = "official"
_DRAWN_AT_ONCE = 4096
_Seed = Annotated[Whole, Field(lt=2**31)]  # the real game reads a signed 32-bit number


class _GeneratorSettings(StrictModel):
    config: MissionGeneratorConfig
    num_seeds_per_mission: int = Field(default=3, ge=1)
    seed: int = Field(default=42, ge=0)
    seed_range: tuple[_Seed, _Seed] | None = None
    leave_out: tuple[str, ...] = ()

    @field_validator("seed_range", mode="before")
    @classmethod
    def _check_pair(cls, bounds: Any) -> Any:
        if bounds is not None and not (isinstance(bounds, list) and len(bounds) == 2):
            raise ValueError(f"expected the lowest and the highest seed, as in [10000, 999999], found {bounds!r}.")
        return bounds

    @field_validator("seed_range")
    @classmethod
    def _check_order(cls, bounds: tuple[int, int] | None) -> tuple[int, int] | None:
        if bounds and bounds[0] > bounds[1]:
            raise ValueError("give the lowest seed first.")
        return bounds

    @field_validator("leave_out", mode="before")
    @classmethod
    def _as_list(cls, names: Any) -> Any:
        return [names] if isinstance(names, str) else () if names is None else names


class _Recipe(StrictModel):
    generator: _GeneratorSettings


@dataclass(frozen=True)
class WrittenSet:
    """The missions that a recipe wrote."""

    folder: Path
    count: int
    official: int
    """How many of them deal a bomb of a shipped suite."""
    partly_official: int
    """How many others have the seed and a module of one."""


def generate_mission_set(name: str) -> WrittenSet:
    """Write the set that a recipe describes, beside the recipes folder or else into `missions/`."""
    roots = (_MISSIONS, project_configs() / _MISSIONS, SHIPPED / _MISSIONS)
    recipes = yaml_files(*(root / "recipes" for root in roots))
    if name not in recipes:
        raise InputError(unknown("recipe", name, recipes))
    path = recipes[name]
    folder = (_MISSIONS if path.parents[1] == roots[-1] else path.parents[1]) / name
    missions = set(_generator(path).generate())
    write_missions(missions, folder)
    whole = sum(map(is_whole_official_bomb, missions))
    return WrittenSet(folder, len(missions), whole, sum(map(is_official, missions)) - whole)


def _read_settings(path: Path) -> _GeneratorSettings:
    data = read_yaml(path)
    if isinstance(data, dict) and "generator" in data:
        if data.get("defaults") == ["_self_"]:
            del data["defaults"]
        with naming(path):
            data["generator"] = resolved(DictConfig(data), "generator", path)
    return validated(_Recipe, as_data(data, path), path).generator


def _generator(path: Path) -> MissionGenerator:
    """Make a recipe's generator. With no `seed_range`, its seeds are GPTNT's, less those that are left out."""
    settings = _read_settings(path)
    count = settings.num_seeds_per_mission
    with blamed(path, "generator.num_seeds_per_mission"):
        generator = MissionGenerator(config=settings.config, num_seeds_per_mission=count, seed=settings.seed)
    with blamed(path, "generator.leave_out"):
        left_out = _seeds_of(settings.leave_out)
    if settings.seed_range:
        with blamed(path, "generator.seed_range"):
            generator.seeds = _distinct_seeds(settings.seed_range, count, settings.seed, left_out)
    else:
        generator.seeds = [seed for seed in generator.seeds if seed not in left_out]
    if not generator.seeds:
        raise InputError(f"{path}: generator.leave_out: no mission is left. Give another seed, or a seed_range.")
    return generator


def _seeds_of(suites: Iterable[str]) -> set[int]:
    """Collect the seeds of these suites, in every revision. A seed deals much the same bomb with other modules."""
    seeds: set[int] = set()
    for name in suites:
        lock = shipped_suites() if name.casefold() == _OFFICIAL else visible_suites()
        entries = [each for each in lock.suites if name.casefold() == _OFFICIAL or name == each.name]
        if not entries:
            raise InputError(unknown("suite", name, (_OFFICIAL, *(each.name for each in lock.suites))))
        missions = lock.mission_specs()
        seeds |= {dealing_seed(missions[reference.digest]) for each in entries for reference in each.missions}
    return seeds


def _distinct_seeds(bounds: tuple[int, int], count: int, seed: int, left_out: Collection[int]) -> list[int]:
    """Draw distinct seeds. A larger `count` draws the same ones first, so a set can grow in its folder."""
    low, high = bounds
    available = high - low + 1 - sum(low <= each <= high for each in left_out)
    if count > available:
        raise InputError(f"it has {available:,} seeds to draw from, and num_seeds_per_mission is {count:,}.")
    random = np.random.default_rng(seed)
    seeds: dict[int, None] = {}
    while len(seeds) < count:
        drawn = random.integers(low, high + 1, _DRAWN_AT_ONCE).tolist()
        seeds |= dict.fromkeys(each for each in drawn if each not in left_out)
    return list(seeds)[:count]
