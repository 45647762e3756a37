"""How a roster entry or a condition changes the way that a player plays."""

from typing import Annotated, Any, Literal, Self

import pydantic
from pydantic import AfterValidator, BeforeValidator, Field, JsonValue, field_validator, model_validator

from gptnt_ray.config.digest import name_of
from gptnt_ray.config.validation import Several, StrictModel, listed
from gptnt_ray.experiments.directives import Directives
from gptnt_ray.game.seat import PlayerRole

Ablation = Literal["text-view", "oracle-expert", "solo"]
Text = Annotated[str, AfterValidator(lambda text: text.replace("\r\n", "\n").strip())]
Named = Annotated[Any, pydantic.PlainSerializer(name_of)]
"""A name to look up, or, from Python, the thing itself."""


class _Sparse(StrictModel):
    """An empty section is as good as none, and only what is stated is written out."""

    @model_validator(mode="before")
    @classmethod
    def _without_blanks(cls, value: Any) -> Any:
        if isinstance(value, dict):
            return {key: inner for key, inner in value.items() if inner is not None or key not in cls.model_fields}
        return {} if value is None else value


class Instructions(_Sparse):
    """Text that is added to the prompt of each role."""

    defuser: Text = ""
    expert: Text = ""


class Parts(_Sparse):
    """A user's parts and hooks, as import paths or as Python objects."""

    observer: Named | None = None
    speaker: Named | None = None
    actor: Named | None = None
    memory: Named | None = None
    hooks: Annotated[list[Named], BeforeValidator(listed)] = Field(default_factory=list)
    files: Several[str] = Field(default_factory=list)
    """Data that their code reads, and that must travel with it."""


def _for_both_roles(value: Any) -> Any:
    if isinstance(value, list) and all(isinstance(line, str) for line in value):
        value = "\n".join(value)
    return {"defuser": value, "expert": value} if isinstance(value, str) else value


class Overrides(_Sparse):
    """What a roster entry or a condition changes in a player."""

    instructions: Annotated[Instructions, BeforeValidator(_for_both_roles)] = Instructions()
    """Text that is added to the end of the prompt: one for both roles, or `{defuser, expert}`."""
    directives: Directives | None = None
    """For the scripted player, how to play, in place of what its `instructions` would be read as."""
    capabilities: dict[str, JsonValue] = Field(default_factory=dict)
    """Changes to the profile's capabilities, such as `image_dimensions`."""
    model_settings: dict[str, JsonValue] = Field(default_factory=dict)
    """Changes to the profile's model settings, such as `temperature`."""
    parts: Parts = Parts()
    """Your own code, by import path: `observer`, `memory`, `actor`, `speaker` and `hooks`. `files` lists the data that
    it reads."""
    partner_profile: Named | None = None
    """The name of a frozen partner profile, which is added to the prompt."""

    @field_validator("capabilities")
    @classmethod
    def _same_player(cls, value: dict[str, JsonValue]) -> dict[str, JsonValue]:
        if fixed := sorted(value.keys() & {"player_name", "player_type", "model_settings"}):
            raise ValueError(f"{fixed[0]} cannot be changed here. `name` and `model_settings` are keys of their own.")
        return value

    @field_validator("model_settings")
    @classmethod
    def _no_headers(cls, value: dict[str, JsonValue]) -> dict[str, JsonValue]:
        if "extra_headers" in value:
            raise ValueError("extra_headers may hold a key, and a manifest is shared. Put them in the player's file.")
        return value

    @pydantic.model_serializer(mode="wrap")
    def _only_what_is_stated(self, dump: pydantic.SerializerFunctionWrapHandler) -> dict[str, Any]:
        data = {k: v for k, v in dump(self).items() if k in self.model_fields_set or k not in Overrides.model_fields}
        if self.directives and "directives" in data:  # so that it overrules no more when it is read again
            data["directives"] = self.directives.model_dump(exclude_unset=True)
        return data

    def text_for(self, role: PlayerRole) -> str:
        """Give one role's instructions."""
        return self.instructions.defuser if role == "defuser" else self.instructions.expert


class Condition(Overrides):
    """One variant of a run. Its own overrides are for both seats, and `defuser` and `expert` add to them."""

    defuser: Overrides | None = None
    """Any of the keys that change a player, such as `instructions`, for the Defuser only."""
    expert: Overrides | None = None
    """Any of the keys that change a player, for the Expert only."""
    ablation: Several[Ablation] = Field(default_factory=list)
    """`text-view`, `oracle-expert` or `solo`. The first can be listed with either of the others."""
    prompts: str | None = Field(default=None, exclude_if=lambda folder: folder is None)
    """A folder of prompts for this condition, in place of the manifest's or the built-in ones."""
    rules: str | None = None
    """A rule set for this condition, with its manual."""

    @model_validator(mode="after")
    def _one_kind_of_partner(self) -> Self:
        if {"oracle-expert", "solo"} <= {*self.ablation}:
            raise ValueError("ablation: a Defuser plays either solo or with the oracle-expert.")
        if self.expert and not {"oracle-expert", "solo"}.isdisjoint(self.ablation):
            raise ValueError("expert: this ablation takes the Expert away, so there is none to change.")
        return self
