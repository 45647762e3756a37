from pathlib import Path

from omegaconf import DictConfig
from pydantic import Field

from gptnt_ray.experiments.mission_files import write_missions
from gptnt_ray.experiments.mission_generator import MissionGenerator, MissionGeneratorConfig
from gptnt_ray.project.closed import Closed
from gptnt_ray.project.composing import naming, resolved
from gptnt_ray.project.errors import InputError, unknown
from gptnt_ray.project.lookup import SHIPPED, project_configs, yaml_files
from gptnt_ray.project.reading import read_yaml
from gptnt_ray.project.targets import as_data
from gptnt_ray.project.validation import validated

_MISSIONS = Path("missions")


class _Generator(Closed):
    config: MissionGeneratorConfig
    num_seeds_per_mission: int = Field(default=3, ge=1)
    seed: int = Field(default=42, ge=0)


class _Recipe(Closed):
    generator: _Generator


def generate_mission_set(name: str) -> list[Path]:
    """Write the set that a recipe describes, beside the recipes folder or else into `missions/`."""
    homes = (_MISSIONS, project_configs() / _MISSIONS, SHIPPED / _MISSIONS)
    recipes = yaml_files(*(home / "recipes" for home in homes))
    if name not in recipes:
        raise InputError(unknown("recipe", name, recipes))
    path = recipes[name]
    settings = validated(_Recipe, _stated(path), path).generator
    home = _MISSIONS if path.parents[1] == homes[-1] else path.parents[1]
    try:
        generator = MissionGenerator(**dict(settings))
    except InputError as error:
        raise InputError(f"{path}: generator.num_seeds_per_mission: {error}") from None
    return write_missions(generator.generate(), home / name)


def _stated(path: Path) -> object:
    data = read_yaml(path)
    if isinstance(data, dict) and "generator" in data:
        if data.get("defaults") == ["_self_"]:
            del data["defaults"]
        with naming(path):
            data["generator"] = resolved(DictConfig(data), "generator", path)
    return as_data(data, path)
