"""Make missions from a recipe, with GPTNT's own random draws and time limits."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Self

import numpy as np
from omegaconf import DictConfig
from pydantic import Field, field_validator, model_validator

from gptnt_ray.compat.targets import as_data
from gptnt_ray.config.composing import naming, resolved
from gptnt_ray.config.errors import MOST_MODULES, InputError, blamed, check_count, unknown
from gptnt_ray.config.lookup import SHIPPED, config_files, project_configs, yaml_files
from gptnt_ray.config.reading import read_yaml
from gptnt_ray.config.validation import StrictModel, validated
from gptnt_ray.experiments.mission_files import write_missions
from gptnt_ray.game.mission import BLINKING_MODULE_IDS, MODULE_IDS, NEEDY_MODULE_IDS, KtaneMissionSpec, TypedModuleId

_KNOWN_IDS = (*MODULE_IDS, *NEEDY_MODULE_IDS)
_SECONDS_PER_TURN = 3
_MISSIONS = Path("missions")


class ModuleFacts(StrictModel):
    """What a module type needs of a player's time. The defaults also hold for a type that is not listed."""

    num_interaction_actions: int = Field(default=1, ge=0)
    num_stages: int = Field(default=1, ge=0)
    side_info_rotations: int = Field(default=0, ge=0)
    needs_multiple_frames: bool = False


class _Registry(StrictModel):
    modules: dict[TypedModuleId, ModuleFacts | None]


_BUILT_IN = {
    name: ModuleFacts(
        num_interaction_actions=actions,
        num_stages=stages,
        side_info_rotations=edges,
        needs_multiple_frames=name in BLINKING_MODULE_IDS,
    )
    for name, actions, stages, edges in (
        ("BigButton", 11, 2, 2),
        ("Keypad", 4, 1, 0),
        ("Maze", 35, 1, 0),
        ("Memory", 5, 5, 0),
        ("Morse", 22, 1, 0),
        ("Password", 51, 1, 0),
        ("Simon", 15, 5, 1),
        ("Venn", 6, 1, 2),
        ("WhosOnFirst", 3, 3, 0),
        ("WireSequence", 16, 4, 0),
        ("Wires", 1, 1, 1),
    )
}


def module_registry() -> Mapping[str, ModuleFacts]:
    """Return the facts of each module type: the project's own, or else the built-in ones."""
    path = config_files("").get("module_registry")
    if path is None:
        return _BUILT_IN
    return {name: facts or ModuleFacts() for name, facts in validated(_Registry, read_yaml(path), path).modules.items()}


def frame_conflicts(modules: Iterable[str]) -> Iterator[str]:
    """Describe each module for which the registry asks for other frames than a player is sent."""
    registry = module_registry()
    for name in sorted(set(modules) & registry.keys()):
        if registry[name].needs_multiple_frames != (name in BLINKING_MODULE_IDS):
            reason = f"several frames are sent for {' and '.join(BLINKING_MODULE_IDS)}, and for no other module."
            yield f"module_registry.yaml: modules.{name}.needs_multiple_frames cannot be honoured: {reason}"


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
                    time_limit=spec.time_limit or _time_limit(modules, spec.allow_back_placement, registry),
                )

    def _sample(self, random: np.random.Generator, count: int) -> list[str]:
        while True:
            drawn = random.choice(self.spec.available_modules, count, replace=self.spec.allow_repeat_module)
            if len(set(drawn)) >= min(2, count):
                return [str(name) for name in drawn]


def _time_limit(components: Sequence[str], uses_back: bool, registry: Mapping[str, ModuleFacts]) -> int:
    facts = [registry.get(name, ModuleFacts()) for name in components]
    edges = max(1, min(4, sum(each.side_info_rotations for each in facts)))
    turns = sum(each.num_interaction_actions + each.num_stages + 2 for each in facts) + 10 * edges + 13
    return _SECONDS_PER_TURN * (turns + (8 if uses_back else 0))


class _GeneratorSettings(StrictModel):
    config: MissionGeneratorConfig
    num_seeds_per_mission: int = Field(default=3, ge=1)
    seed: int = Field(default=42, ge=0)


class _Recipe(StrictModel):
    generator: _GeneratorSettings


def generate_mission_set(name: str) -> list[Path]:
    """Write the set that a recipe describes, beside the recipes folder or else into `missions/`."""
    roots = (_MISSIONS, project_configs() / _MISSIONS, SHIPPED / _MISSIONS)
    recipes = yaml_files(*(root / "recipes" for root in roots))
    if name not in recipes:
        raise InputError(unknown("recipe", name, recipes))
    path = recipes[name]
    data = read_yaml(path)
    if isinstance(data, dict) and "generator" in data:
        if data.get("defaults") == ["_self_"]:
            del data["defaults"]
        with naming(path):
            data["generator"] = resolved(DictConfig(data), "generator", path)
    settings = validated(_Recipe, as_data(data, path), path).generator
    root = _MISSIONS if path.parents[1] == roots[-1] else path.parents[1]
    with blamed(path, "generator.num_seeds_per_mission"):
        generator = MissionGenerator(**dict(settings))
    return write_missions(generator.generate(), root / name)
