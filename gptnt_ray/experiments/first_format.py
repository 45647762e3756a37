"""The keys and digests of GPTNT 1.x, which had no rule seeds and no manual profiles."""

import json
from collections.abc import Iterable

from gptnt_ray.experiments.suite import Suite
from gptnt_ray.game.mission import KtaneMissionSpec
from gptnt_ray.project.digest import digest

_MEASURED = {"modality", "missions_path", "defuser_protocol", "expert_protocol", "matchup"}


def first_mission_key(mission: KtaneMissionSpec) -> str:
    return f"{mission.seed}|{','.join(sorted(mission.components))}"


def first_suite_digest(suite: Suite, missions: Iterable[KtaneMissionSpec]) -> str:
    """Unlike today's digest, it covers `missions_path`."""
    texts = (
        json.dumps(each.model_dump(mode="json", exclude={"rule_seed"}), separators=(",", ":")) for each in missions
    )
    return digest([digest(suite.model_dump(mode="json", include=_MEASURED)), digest(sorted(texts, key=digest))])
