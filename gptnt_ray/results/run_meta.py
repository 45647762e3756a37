"""A static evaluation's `run_meta.json`, which says who was asked what. Reading it loads the model libraries."""

from pathlib import Path
from typing import Literal

from pydantic import BaseModel, JsonValue

from gptnt_ray.config.validation import validated
from gptnt_ray.game.record import Served
from gptnt_ray.players.capabilities import PlayerIdentity
from gptnt_ray.results.statics import RUN_META, StaticsIdentity, read_versioned


class RunMeta(BaseModel):
    """The contents of `run_meta.json`. The first five keys are GPTNT's."""

    model_name: str
    run_date: str
    capabilities: dict[str, JsonValue]
    provenance: dict[str, JsonValue]
    statics: StaticsIdentity
    format_version: Literal[1]
    identity: PlayerIdentity
    ingredients: dict[str, JsonValue]
    """All that can move an answer. A folder holds answers to one set of them."""
    served: Served = Served()


def read_run_meta(directory: Path) -> RunMeta:
    """Read who was asked what in a statics output folder."""
    return validated(RunMeta, read_versioned(directory / RUN_META), directory / RUN_META)
