"""Read a suite's YAML and its missions strictly: once frozen, a slip can only be mended by a new revision."""

import re
from collections.abc import Collection, Iterator
from pathlib import Path

from gptnt_ray.compat.targets import as_data
from gptnt_ray.config.composing import composed, resolved
from gptnt_ray.config.errors import InputError
from gptnt_ray.config.lookup import find_path
from gptnt_ray.config.reading import read_json
from gptnt_ray.config.validation import refuse_unknown_keys, validated
from gptnt_ray.experiments.manual_profile import VANILLA
from gptnt_ray.experiments.mission_files import mission_files
from gptnt_ray.experiments.module_registry import frame_conflicts, module_registry
from gptnt_ray.experiments.suite import Suite
from gptnt_ray.game.mission import MODULE_IDS, NEEDY_MODULE_IDS, KtaneMissionSpec
from gptnt_ray.game.seat import PlayerProtocol
from gptnt_ray.rules.rule_set import RULE_SEEDS
from gptnt_ray.simulator.bomb import check_playable, check_solvable

_TITLES = {
    "button": "BigButton",
    "thebutton": "BigButton",
    "complicatedwires": "Venn",
    "morsecode": "Morse",
    "simonsays": "Simon",
}
_SHORTEST_TELLING_SEED = 100  # any one-digit seed is a single slip away from 1


def meant_module(name: str) -> str | None:
    """The known id that `name` is a slip for, if any."""
    known = (*MODULE_IDS, *NEEDY_MODULE_IDS)
    if name in known:
        return None
    spellings = {each.casefold(): each for each in known} | _TITLES
    bare = re.sub(r"[\W_]", "", name).casefold()
    return next((meant for spelling, meant in spellings.items() if _is_one_slip_apart(bare, spelling)), None)


def meant_rule_seed(seed: int) -> int | None:
    if seed in RULE_SEEDS:
        return None
    telling = (known for known in RULE_SEEDS if known >= _SHORTEST_TELLING_SEED)
    return next((known for known in telling if _is_one_slip_apart(str(seed), str(known))), None)


def _is_one_slip_apart(one: str, other: str) -> bool:
    """Equal, but for at most one character that is wrong, added, missing or swapped with its neighbour."""
    while one and other and one[0] == other[0]:
        one, other = one[1:], other[1:]
    is_swapped = one[:2] == other[:2][::-1] and one[2:] == other[2:]
    return one[1:] == other[1:] or one[1:] == other or one == other[1:] or is_swapped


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
