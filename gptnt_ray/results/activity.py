"""What a run is doing now, which only its driver knows. The viewer reads it, and no score or resume does."""

from typing import Annotated

from pydantic import AfterValidator, BaseModel, ValidationError

from gptnt_ray.config.secrets import hide
from gptnt_ray.results.folder import RunFolder
from gptnt_ray.system.writing import write_atomically

_FILE_NAME = "activity.json"
_Cause = Annotated[str, AfterValidator(hide)]


class EndpointActivity(BaseModel):
    """One model at one address, by the names of the players that use it."""

    name: str
    fault: _Cause | None
    """What its latest calls have met with, if none has been answered since."""
    in_flight: int
    waiting: int
    limit: int | None
    answered: int
    rate_limits: int
    other_faults: int


class RoomsActivity(BaseModel, from_attributes=True):
    """What `rooms: auto` has chosen for the games of one endpoint, or for all games, and why."""

    name: str
    limit: int
    reason: str
    playing: int
    most_playing: int


class Activity(BaseModel):
    """The contents of `activity.json`."""

    playing: list[str] = []
    """The ids of the games in play."""
    endpoints: list[EndpointActivity] = []
    rooms: list[RoomsActivity] = []
    replicas: dict[str, list[str]] = {}
    """How each replica stands, by served model."""
    stopped: dict[str, _Cause] = {}
    """What has had games left unplayed, with the reason."""
    spent_usd: float | None = None
    seconds_left: float | None = None


def read_activity(folder: RunFolder) -> Activity:
    """Read what the latest run noted last. A run that was killed may have left it out of date."""
    try:
        return Activity.model_validate_json((folder.path / _FILE_NAME).read_bytes())
    except (OSError, ValidationError):
        return Activity()


def write_activity(folder: RunFolder, activity: Activity) -> None:
    """Note what the run is doing."""
    write_atomically(folder.path / _FILE_NAME, activity.model_dump_json() + "\n")
