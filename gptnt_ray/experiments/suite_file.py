"""Read a suite's YAML and its missions strictly: once frozen, a slip can only be mended by a new revision."""

from pathlib import Path

from gptnt_ray.experiments.mission_files import mission_files
from gptnt_ray.experiments.suite import Suite
from gptnt_ray.game.mission import KtaneMissionSpec
from gptnt_ray.game.protocol import PlayerProtocol
from gptnt_ray.project.composing import composed, resolved, without_targets
from gptnt_ray.project.errors import InputError, unknown
from gptnt_ray.project.lookup import find_path
from gptnt_ray.project.reading import read_json
from gptnt_ray.project.validation import refuse_unknown_keys, validated
from gptnt_ray.rules.rule_set import RULE_SEEDS
from gptnt_ray.simulator.bomb import check_playable


def read_suite(path: Path) -> Suite:
    stated = without_targets(resolved(composed("suite_generator", {"suites": path}), "suite", path))
    suite = validated(Suite, stated, path, under="suite")
    for key in ("defuser_protocol", "expert_protocol"):
        refuse_unknown_keys(PlayerProtocol, stated.get(key), path, under=f"suite.{key}")
    style = suite.defuser_protocol.communication_style
    if suite.expert_protocol and suite.expert_protocol.communication_style != style:
        raise InputError(f"{path}: suite.expert_protocol.communication_style: it must be {style}, as the defuser's is.")
    if suite.manual_rule_seed not in RULE_SEEDS:
        raise InputError(f"{path}: suite.manual_rule_seed: {unknown('rule seed', suite.manual_rule_seed, RULE_SEEDS)}")
    try:
        missions = mission_files(find_path(suite.missions_path))
    except FileNotFoundError as error:
        raise InputError(f"{path}: suite.missions_path: {error}") from None
    for file, mission in missions.items():
        refuse_unknown_keys(KtaneMissionSpec, read_json(file), file)
        if mission.rule_seed not in (1, suite.manual_rule_seed):
            raise InputError(f"{file}: ruleSeed: the suite would replace it with {suite.manual_rule_seed}.")
        try:
            check_playable(mission)
        except InputError as error:
            raise InputError(f"{file}: {error}") from None
    return suite
