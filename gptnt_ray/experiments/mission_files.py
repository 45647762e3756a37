"""Find a mission, and read and write a mission set: a folder with one JSON file for each mission."""

import os
import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from gptnt_ray.config.errors import InputError
from gptnt_ray.config.lookup import SHIPPED
from gptnt_ray.config.reading import read_json
from gptnt_ray.config.validation import validated
from gptnt_ray.experiments.module_facts import standard_mission
from gptnt_ray.game.mission import KtaneMissionSpec, standard_id
from gptnt_ray.system.writing import write_atomically

_WIDGETS = 5


def mission_files(directory: Path) -> dict[Path, KtaneMissionSpec]:
    """Read the missions in a folder, by path."""
    paths = sorted(path for path in directory.glob("*.json") if not path.name.startswith("."))
    if not paths:
        raise FileNotFoundError(f"{directory} holds no mission (*.json) files.")
    return {path: read_mission(path) for path in paths}


def load_missions(directory: Path | str) -> list[KtaneMissionSpec]:
    """Read the missions in a folder, in the order of their file names."""
    return list(mission_files(Path(directory)).values())


def write_missions(missions: Iterable[KtaneMissionSpec], directory: Path) -> list[Path]:
    """Write a mission set into a folder that holds no other missions, and return the paths."""
    files = {directory / _file_name(each.components, each.seed): each for each in missions}
    if strays := sorted(set(directory.glob("[!.]*.json")) - files.keys()):
        problem = f"{directory} holds {len(strays)} missions that this recipe does not make, such as {strays[0].name}."
        raise InputError(f"{problem} They would become part of the set, so move them away first.")
    for path, mission in files.items():
        with suppress(InputError):
            if read_mission(path) == mission:  # a file that is right keeps its layout, and a link stays a link
                continue
        write_atomically(path, mission.model_dump_json() + "\n")
    return list(files)


def read_mission(path: Path) -> KtaneMissionSpec:
    """Read a mission file. Letter case is mended only here, since a lock's digests are of names as they stand."""
    stated = read_json(path)
    mission = validated(KtaneMissionSpec, stated, path)
    for name, field in KtaneMissionSpec.model_fields.items():
        if name in stated and field.alias in stated and stated[name] != stated[field.alias]:
            raise InputError(f"{path}: {name} and {field.alias} are one setting, with two values. Keep one of them.")
    return mission.model_copy(update={"components": [standard_id(name) for name in mission.components]})


def find_mission(given: KtaneMissionSpec | str | Path) -> KtaneMissionSpec:
    """Find a mission by its file, or by its modules and seed as in "Wires-234".

    A name is first looked for in the mission sets, so that one of theirs keeps its widgets and time limit.
    """
    if isinstance(given, KtaneMissionSpec):
        return given
    if str(given).endswith(".json"):
        return read_mission(Path(given))
    if not (found := re.fullmatch(r"((?:\w+-)+)([0-9]+)", str(given).strip())):
        raise InputError(f"mission: expected a mission file, or modules and a seed as in 'Wires-234', found {given!r}.")
    modules, seed = [standard_id(name) for name in found[1].split("-")[:-1]], int(found[2])
    for folder in (Path("missions"), SHIPPED / "missions"):
        # A glob for the name would list each set's files, and a set can have thousands.
        paths = (each / _file_name(modules, seed) for each in sorted(folder.glob("*/"), reverse=True))
        if path := next(filter(os.path.isfile, paths), None):
            return read_mission(path)
    return standard_mission(seed, modules, _WIDGETS)


def _file_name(modules: Iterable[str], seed: int) -> str:
    return f"{'-'.join(sorted(modules))}-{seed}.json"
