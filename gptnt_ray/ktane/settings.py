"""The settings that choose the simulator or the real game."""

from pathlib import Path
from typing import Annotated, Literal, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, PositiveInt, model_validator

from gptnt_ray.config.validation import StrictModel


def _as_address(text: str) -> str:
    parts = urlsplit(text if "//" in text else f"http://{text}")
    if parts.scheme != "http" or not parts.hostname or not parts.port:
        raise ValueError(f"expected an address such as localhost:8085, found {text!r}.")
    return f"http://{parts.netloc}"


class GameSettings(StrictModel):
    """The manifest's `game`. All but `backend` is for the real game."""

    backend: Literal["simulator", "ktane"] = "simulator"
    """`simulator`, or `ktane` for the real game. All other keys are for the real game."""
    path: Path | None = None
    """The game's folder. A new process is started there for each mission."""
    command: Annotated[list[str], Field(min_length=1)] | None = None
    """A list of words to run in place of the folder's executable, such as a wrapper. It gets its port in the variable
    `port`."""
    address: Annotated[str, AfterValidator(_as_address)] | None = None
    """A game that is already running, such as `localhost:8085`. It is one room, and is reset between missions."""
    settings_folder: Path | None = None
    """Where the game reads its settings, if not in the usual place."""
    stand_in: bool = False
    """Set it if the game is really `serve-game`, so that the results say so."""
    trusted_rule_seeds: tuple[PositiveInt, ...] = ()
    """Rule seeds that you know the game to play by. They are not checked."""
    start_timeout_s: float = Field(default=90, gt=0)
    """How long each stage of the game's start may take."""
    read_timeout_s: float = Field(default=45, gt=0)
    """How long each request to the game may take."""

    @model_validator(mode="after")
    def _check_source(self) -> Self:
        if self.backend == "simulator" and (extra := sorted(self.model_dump(exclude_defaults=True))):
            raise ValueError(f"{extra[0]} is for the real game. Add `backend: ktane`.")
        if self.address and (self.path or self.command):
            raise ValueError("give the address of a running game, or a path or command to start one, not both.")
        if self.backend == "ktane" and not (self.path or self.command or self.address):
            raise ValueError("say where the game is: {backend: ktane, path: FOLDER}, or give a command or an address.")
        return self

    @property
    def label(self) -> str:
        """The `backend` of results. The simulator behind the mod's API must never pass for the real game."""
        return "serve-game" if self.stand_in or "serve-game" in (self.command or ()) else self.backend
