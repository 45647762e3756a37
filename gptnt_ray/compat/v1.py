"""The mission keys and suite digests of GPTNT 1.x, which had no rule seeds and no manual profiles."""

import json
from collections.abc import Iterable

from pydantic import BaseModel

from gptnt_ray.config.digest import digest
from gptnt_ray.game.mission import KtaneMissionSpec

_MEASURED = {"modality", "missions_path", "defuser_protocol", "expert_protocol", "matchup"}


def v1_mission_key(mission: KtaneMissionSpec) -> str:
    """Make the key that GPTNT 1.x gave a mission."""
    return f"{mission.seed}|{','.join(sorted(mission.components))}"


def v1_suite_digest(suite: BaseModel, missions: Iterable[KtaneMissionSpec]) -> str:
    """Compute the digest that GPTNT 1.x gave a `Suite`. Unlike today's, it covers `missions_path`."""
    dumps = (mission.model_dump(mode="json", exclude={"rule_seed"}) for mission in missions)
    texts = (json.dumps(dump, separators=(",", ":")) for dump in dumps)
    return digest([digest(suite.model_dump(mode="json", include=_MEASURED)), digest(sorted(texts, key=digest))])
