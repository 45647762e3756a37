from pydantic import BaseModel, ConfigDict


class Closed(BaseModel):
    """A value that cannot be changed, and for which an unknown key is an error."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)  # most processes use few of them
