from pydantic import UUID4
from whenever import Instant

from gptnt_ray.experiments.spec import ExperimentSpec
from gptnt_ray.players.capabilities import PlayerCapabilities


class ExperimentInstance(ExperimentSpec):
    """GPTNT's record of one execution of a spec. It is here, and not with the spec, since it holds capabilities."""

    session_id: UUID4
    defuser_uuid: UUID4
    expert_uuid: UUID4 | None
    game_uuid: UUID4
    defuser_capabilities: PlayerCapabilities
    expert_capabilities: PlayerCapabilities | None
    start_time: Instant
