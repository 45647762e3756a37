"""Make missions with GPTNT's own random draws and time limits."""

from collections.abc import Iterator
from typing import Self

import numpy as np
from pydantic import Field, field_validator, model_validator

from gptnt_ray.config.errors import MOST_MODULES, check_count, unknown
from gptnt_ray.config.validation import StrictModel
from gptnt_ray.experiments.module_facts import module_registry, time_limit
from gptnt_ray.game.mission import MODULE_IDS, NEEDY_MODULE_IDS, KtaneMissionSpec, TypedModuleId

_KNOWN_IDS = (*MODULE_IDS, *NEEDY_MODULE_IDS)


class MissionGeneratorConfig(StrictModel):
    """The bounds of generated missions, all inclusive. With no `time_limit`, each one's follows from its modules."""

    time_limit: int | None = Field(gt=0)
    allow_back_placement: bool
    n_modules_min: int = Field(ge=1)
    n_modules_max: int = Field(ge=1, le=MOST_MODULES)
    sample_from_modules: bool
    allow_repeat_module: bool
    min_optional_widgets: int = Field(default=1, ge=1)
    max_optional_widgets: int = Field(default=5, ge=1, le=10)
    excluded_modules: frozenset[TypedModuleId] = frozenset(NEEDY_MODULE_IDS)

    @field_validator("excluded_modules")
    @classmethod
    def _check_known(cls, names: frozenset[str]) -> frozenset[str]:
        if others := names - {*_KNOWN_IDS, "Empty", "Timer"}:
            raise ValueError(unknown("module", min(others), _KNOWN_IDS))
        return names

    @model_validator(mode="after")
    def _check_bounds(self) -> Self:
        if self.n_modules_min > self.n_modules_max:
            raise ValueError("n_modules_min is above n_modules_max.")
        if self.min_optional_widgets > self.max_optional_widgets:
            raise ValueError("min_optional_widgets is above max_optional_widgets.")
        distinct = min(2, self.n_modules_max) if self.allow_repeat_module else self.n_modules_max
        needed = distinct if self.sample_from_modules else 1
        if len(self.available_modules) < needed:
            raise ValueError(f"{needed} module types are needed, and {len(self.available_modules)} are available.")
        return self

    @property
    def available_modules(self) -> list[str]:
        return sorted(set(_KNOWN_IDS) - self.excluded_modules)

    @property
    def expected_num_missions(self) -> int:
        """The number of missions for each seed."""
        return 1 if self.sample_from_modules else len(self.available_modules)


class MissionGenerator:
    """Makes the same missions as GPTNT does from the same config and seed."""

    def __init__(self, *, config: MissionGeneratorConfig, num_seeds_per_mission: int = 3, seed: int = 42) -> None:
        check_count(num_seeds_per_mission * config.expected_num_missions, "missions")
        self.spec = config
        self.seeds: list[int] = np.random.default_rng(seed).integers(100, 1000, num_seeds_per_mission).tolist()

    def generate(self) -> Iterator[KtaneMissionSpec]:
        """Yield the missions of each seed in turn."""
        spec, available = self.spec, self.spec.available_modules
        registry = module_registry()
        for seed in self.seeds:
            random = np.random.default_rng(seed)
            for index in range(spec.expected_num_missions):
                count = int(random.integers(spec.n_modules_min, spec.n_modules_max + 1))
                modules = self._sample(random, count) if spec.sample_from_modules else [available[index]] * count
                yield KtaneMissionSpec(
                    seed=seed,
                    components=modules,
                    optional_widgets=int(random.integers(spec.min_optional_widgets, spec.max_optional_widgets + 1)),
                    force_modules_to_front=not spec.allow_back_placement,
                    time_limit=spec.time_limit or time_limit(modules, spec.allow_back_placement, registry),
                )

    def _sample(self, random: "np.random.Generator", count: int) -> list[str]:
        while True:
            drawn = random.choice(self.spec.available_modules, count, replace=self.spec.allow_repeat_module)
            if len(set(drawn)) >= min(2, count):
                return [str(name) for name in drawn]
