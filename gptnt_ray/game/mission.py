"""Missions, and the ids of the standard modules."""

from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, field_validator

from gptnt_ray.config.digest import digest

MODULE_IDS = (
    *("BigButton", "Keypad", "Maze", "Memory", "Morse", "Password"),
    *("Simon", "Venn", "WhosOnFirst", "WireSequence", "Wires"),
)
NEEDY_MODULE_IDS = ("NeedyCapacitor", "NeedyKnob", "NeedyVentGas")
BLINKING_MODULE_IDS = ("Morse", "Simon")
_BY_FOLDED_ID = {name.casefold(): name for name in (*MODULE_IDS, *NEEDY_MODULE_IDS)}


def standard_id(name: str) -> str:
    """Return a known module's id, in whatever letter case it was typed. Any other name stays as it is."""
    return _BY_FOLDED_ID.get(name.strip().casefold(), name)


TypedModuleId = Annotated[str, AfterValidator(standard_id)]


class KtaneMissionSpec(BaseModel):
    """The settings that decide a bomb. Either spelling of a key is read; the alias is written."""

    model_config = ConfigDict(frozen=True, validate_by_name=True, serialize_by_alias=True)

    seed: int = Field(ge=0)
    rule_seed: int = Field(default=1, ge=1, alias="ruleSeed")
    time_limit: int = Field(gt=0, alias="timeLimit")
    num_strikes_allowed: int = Field(default=3, ge=1, le=5, alias="numStrikes")
    components: list[str]
    optional_widgets: int = Field(ge=0, le=10, alias="optWidgets")
    needy_time: int = Field(default=60, gt=0, alias="needyTime")
    force_modules_to_front: bool = Field(default=False, alias="isFront")
    time_scale: float = Field(default=1.0, ge=0.1, le=10, alias="timeScale")
    time_step_size: int = Field(default=3000, gt=0, alias="timeStepSize")

    @field_validator("components", mode="before")
    @classmethod
    def _split_at_commas(cls, value: Any) -> Any:
        return [name.strip() for name in value.split(",") if name.strip()] if isinstance(value, str) else value

    def __hash__(self) -> int:
        return hash(self.model_dump_json())

    @property
    def mission_key(self) -> str:
        """GPTNT's name for it: its seed, rule seed and modules."""
        return f"{self.seed}|{self.rule_seed}|{','.join(sorted(self.components))}"

    @property
    def digest(self) -> str:
        return digest(self.model_dump(mode="json"))

    @property
    def requires_multiple_images_per_observation(self) -> bool:
        """Whether one of its modules blinks."""
        return any(name in BLINKING_MODULE_IDS for name in self.components)
