"""How a player perceives and answers. The fingerprint is GPTNT's own, so it matches published ones."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, Self

from pydantic import Field, JsonValue, TypeAdapter, field_validator, model_validator
from pydantic_ai.usage import UsageLimits

from gptnt_ray.config.digest import digest
from gptnt_ray.config.errors import LONGEST_FRAME_SIDE, SHORTEST_FRAME_SIDE
from gptnt_ray.config.validation import StrictModel
from gptnt_ray.drawing.canvas import Size
from gptnt_ray.game.actions import PixelLocation, ScaledLocation, SingleAlphabetLetter
from gptnt_ray.game.observation import GAME_DIMENSIONS, ImageDimensions
from gptnt_ray.game.seat import PlayerProtocol

PlayerType = Literal["ai", "human"]
ThinkingMethod = Literal["inner-monologue", "thinking-out-loud"]
StructuredOutputMode = Literal["prompted", "native", "tool"]
InteractionLocationMethod = Literal["set-of-marks", "coordinates"]
CoordinateMode = Literal["absolute", "normalised"]

# They change how a request travels or is billed, and not what the model answers.
_OPERATIONAL_SETTINGS = {
    *("extra_headers", "timeout", "service_tier"),
    *("anthropic_service_tier", "anthropic_speed", "anthropic_metadata", "anthropic_eager_input_streaming"),
    *("anthropic_cache", "anthropic_cache_instructions", "anthropic_cache_messages"),
    *("anthropic_cache_tool_definitions", "google_cloud_service_tier", "google_labels"),
    *("google_logprobs", "google_top_logprobs", "openai_logprobs", "openai_top_logprobs"),
    *("openai_service_tier", "openai_prompt_cache_key", "openai_prompt_cache_retention"),
    *("openai_store", "openai_user", "openai_continuous_usage_stats"),
}


def fingerprint_model_settings(settings: Mapping[str, Any] | None) -> dict[str, JsonValue] | None:
    """Keep the settings that can change an answer, or give None if there are none. They must be JSON values."""
    kept = {key: value for key, value in (settings or {}).items() if key not in _OPERATIONAL_SETTINGS}
    return TypeAdapter(dict[str, JsonValue]).validate_python(kept) or None


class PlayerIdentity(StrictModel):
    """Who made a player, for a leaderboard. It never touches a model call."""

    display_name: str
    organisation: str
    is_os_model: bool
    url: str | None


class PlayerCapabilities(StrictModel):
    """How a player sees the bomb, and in what form it answers."""

    player_name: str = Field(min_length=1)
    player_type: PlayerType
    thinking_method: ThinkingMethod = "inner-monologue"
    structured_output_mode: StructuredOutputMode | None = "prompted"
    include_schema_in_instructions: bool = True
    max_observations_per_request: int = Field(default=16, ge=1)
    usage_limits: UsageLimits = Field(default_factory=UsageLimits)
    image_dimensions: ImageDimensions = GAME_DIMENSIONS
    tokens_per_image: int = Field(default=0, ge=0)
    interaction_location_method: InteractionLocationMethod = "set-of-marks"
    coordinate_mode: CoordinateMode = "absolute"
    coordinate_scale: int | None = Field(default=None, gt=0)
    preserve_last_frame_for_n_turns: int = Field(default=0, ge=0)
    enable_nobf_generation: bool = True
    model_settings: dict[str, JsonValue] | None = Field(default=None, exclude_if=lambda value: value is None)

    @field_validator("image_dimensions")
    @classmethod
    def _check_size(cls, size: ImageDimensions) -> ImageDimensions:
        if size.short_side < SHORTEST_FRAME_SIDE or size.long_side > LONGEST_FRAME_SIDE:
            limits = f"{SHORTEST_FRAME_SIDE} to {LONGEST_FRAME_SIDE:,} pixels a side"
            raise ValueError(f"{size.width}x{size.height} is outside the limits of {limits}.")
        return size

    @model_validator(mode="after")
    def validate_no_duplicate_schema_inclusion(self) -> Self:
        if self.structured_output_mode == "prompted" and not self.include_schema_in_instructions:
            raise ValueError("prompted output always shows the schema: set include_schema_in_instructions to true.")
        return self

    @model_validator(mode="after")
    def validate_coordinate_scale_matches_mode(self) -> Self:
        if self.coordinate_mode == "normalised" and self.coordinate_scale is None:
            raise ValueError("normalised coordinates need a coordinate_scale, such as 1000.")
        if self.coordinate_mode == "absolute" and self.coordinate_scale is not None:
            raise ValueError("absolute coordinates are pixels: remove coordinate_scale.")
        return self

    @model_validator(mode="after")
    def validate_thinking_mode_output_compatibility(self) -> Self:
        if self.thinking_method == "thinking-out-loud" and self.structured_output_mode is not None:
            raise ValueError("thinking-out-loud replies are plain text: set structured_output_mode to null.")
        return self

    def __hash__(self) -> int:
        return hash(digest(self.model_dump(mode="json")))

    @property
    def max_tokens(self) -> int | None:
        """The longest reply that its model settings allow, where they say."""
        stated = (self.model_settings or {}).get("max_tokens")
        return stated if isinstance(stated, int) else None

    @property
    def page_size(self) -> Size:
        """The size of the manual's pages: that of a frame, upright."""
        return self.image_dimensions.short_side, self.image_dimensions.long_side

    @property
    def normalised_coordinate_scale(self) -> int:
        """The scale of its coordinates. Raises ValueError if they are pixels."""
        if self.coordinate_scale is None:
            raise ValueError("absolute coordinates have no scale.")
        return self.coordinate_scale

    @property
    def interact_location_type(self) -> Any:
        """The type by which it names a place to click."""
        if self.interaction_location_method == "set-of-marks":
            return SingleAlphabetLetter
        return PixelLocation if self.coordinate_mode == "absolute" else ScaledLocation

    @property
    def fingerprint(self) -> str:
        """GPTNT's hash of all but the usage limits."""
        return digest(self.model_dump(mode="json", exclude={"usage_limits"}))

    @property
    def first_fingerprint(self) -> str:
        """The fingerprint as GPTNT 1.x computes it."""
        return digest(self.model_dump(mode="json", exclude={"usage_limits", "coordinate_scale", "model_settings"}))


@dataclass(frozen=True)
class PlayerDeps:
    """What prompts and parsers need to know of a player. An agent's instructions and tools get it as `ctx.deps`."""

    capabilities: PlayerCapabilities
    protocol: PlayerProtocol

    @cached_property
    def command_terms(self) -> str:
        """All that decides which commands it has, as a key that is quick to look up."""
        return repr((self.protocol, self.capabilities.interaction_location_method, self.capabilities.coordinate_mode))
