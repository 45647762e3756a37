"""Read a suite's YAML and its missions strictly: once frozen, a slip can only be mended by a new revision."""

from collections.abc import Collection, Iterator
from pathlib import Path

from gptnt_ray.experiments.manual_profile import VANILLA
from gptnt_ray.experiments.mission_files import mission_files
from gptnt_ray.experiments.module_registry import frame_conflicts, module_registry
from gptnt_ray.experiments.near_misses import meant_module, meant_rule_seed
from gptnt_ray.experiments.suite import Suite
from gptnt_ray.game.mission import MODULE_IDS, KtaneMissionSpec
from gptnt_ray.game.protocol import PlayerProtocol
from gptnt_ray.project.composing import composed, resolved
from gptnt_ray.project.errors import InputError
from gptnt_ray.project.lookup import find_path
from gptnt_ray.project.reading import read_json
from gptnt_ray.project.targets import as_data
from gptnt_ray.project.validation import refuse_unknown_keys, validated
from gptnt_ray.simulator.bomb import check_playable, check_solvable


def read_suite(path: Path) -> Suite:
    stated = as_data(resolved(composed("suite_generator", {"suites": path}), "suite", path), path, "suite")
    if isinstance(stated, dict):
        stated.setdefault("manual_profile", VANILLA)
    suite = validated(Suite, stated, path, under="suite")
    for key in ("defuser_protocol", "expert_protocol"):
        refuse_unknown_keys(PlayerProtocol, stated.get(key), path, under=f"suite.{key}")
    style = suite.defuser_protocol.communication_style
    if suite.expert_protocol and suite.expert_protocol.communication_style != style:
        raise InputError(f"{path}: suite.expert_protocol.communication_style: it must be {style}, as the defuser's is.")
    if meant := meant_rule_seed(suite.manual_rule_seed):
        problem = f"unknown rule seed {suite.manual_rule_seed}. Did you mean '{meant}'?"
        raise InputError(f"{path}: suite.manual_rule_seed: {problem}")
    try:
        missions = mission_files(find_path(suite.missions_path))
    except FileNotFoundError as error:
        raise InputError(f"{path}: suite.missions_path: {error}") from None
    declared = module_registry().keys()
    for file, mission in missions.items():
        refuse_unknown_keys(KtaneMissionSpec, read_json(file), file)
        if mission.rule_seed not in (1, suite.manual_rule_seed):
            raise InputError(f"{file}: ruleSeed: the suite would replace it with {suite.manual_rule_seed}.")
        try:
            _check_components(mission, declared)
        except InputError as error:
            raise InputError(f"{file}: {error}") from None
    return suite


def suite_notes(suite: Suite) -> Iterator[str]:
    """What a run will stop at, though the suite can be frozen."""
    missions = suite.loaded_missions
    yield from frame_conflicts(name for mission in missions for name in mission.components)
    for mission in missions:
        try:
            check_playable(mission)
        except InputError as error:
            cause = str(error).partition(" Did you mean")[0]
            yield f"{suite.name}@{suite.revision} needs the real game. For the simulator, {cause}"
            return


def _check_components(mission: KtaneMissionSpec, declared: Collection[str]) -> None:
    for name in mission.components:
        if name not in declared and (meant := meant_module(name)):
            raise InputError(
                f"components: unknown module {name!r}. Did you mean {meant!r}? "
                "If it is a community module, list it in configs/module_registry.yaml."
            )
    check_solvable(mission)
    if mission.force_modules_to_front or not mission.components:  # otherwise the real game may have a larger case
        check_playable(
            mission.model_copy(update={"components": [MODULE_IDS[0]] * len(mission.components), "rule_seed": 1})
        )
