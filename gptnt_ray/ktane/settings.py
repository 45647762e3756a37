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
    path: Path | None = None
    command: Annotated[list[str], Field(min_length=1)] | None = None
    address: Annotated[str, AfterValidator(_as_address)] | None = None
    settings_folder: Path | None = None
    stand_in: bool = False
    trusted_rule_seeds: tuple[PositiveInt, ...] = ()
    """Those that the user knows the game to play by. They are not checked."""
    start_timeout_s: float = Field(default=90, gt=0)
    read_timeout_s: float = Field(default=45, gt=0)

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
