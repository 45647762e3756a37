"""A player as it is written in Python."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self, TypeAlias, TypeVar

from pydantic_ai.models import Model

from gptnt_ray.config.validation import validated
from gptnt_ray.experiments.directives import Directives
from gptnt_ray.experiments.overrides import Overrides
from gptnt_ray.experiments.partner_profile import PartnerProfile
from gptnt_ray.players.parts import Actor, Hooks, Memory, Observer, Speaker

T = TypeVar("T")
Part: TypeAlias = T | type[T] | Callable[..., Any] | str | None
"""A class is made anew for each game. Text is an import path."""
_PARTS = ("observer", "speaker", "actor", "memory", "hooks", "files")


@dataclass(frozen=True, kw_only=True, eq=False)
class Player:
    """A player as it is written in Python. Make one with `Player.create`."""

    model: str | Model | Callable[[], Model] | None = None
    """A player profile's name, `provider:model`, a pydantic-ai model, or a function that returns one."""
    instructions: str | Mapping[str, str] | None = None
    """For both roles, or by role."""
    name: str | None = None
    provider: str | None = None
    base_url: str | None = None
    """With it, `model` is what an OpenAI-compatible server there calls its model."""
    api_key: str | None = field(default=None, repr=False)
    capabilities: Mapping[str, Any] | None = None
    model_settings: Mapping[str, Any] | None = None
    directives: Directives | None = None
    partner_profile: str | Path | PartnerProfile | None = None
    observer: Part[Observer] = None
    speaker: Part[Speaker] = None
    actor: Part[Actor] = None
    memory: Part[Memory] = None
    hooks: Sequence[Part[Hooks]] = ()
    files: Sequence[str] = ()
    """Data that the parts read, by path from the project folder. It travels and is hashed with their code."""

    def __post_init__(self) -> None:
        self.overrides()

    @classmethod
    def create(
        cls,
        model: str | Model | Callable[[], Model] | None = None,
        instructions: str | Mapping[str, str] | None = None,
        **settings: Any,
    ) -> Self:
        """Make a player. With no model it is the scripted `reference`. `settings` are the other fields."""
        return cls(model=model, instructions=instructions, **settings)

    def but(self, **settings: Any) -> Self:
        """Copy it, with some fields changed."""
        return replace(self, **settings)

    def overrides(self) -> Overrides:
        """Give what it changes in its player profile."""
        stated = {name: getattr(self, name) for name in Overrides.model_fields if name != "parts"}
        return validated(Overrides, {**stated, "parts": {name: getattr(self, name) for name in _PARTS}}, "Player")
