"""The run manifest: GPTNT's keys, and optional ones of ours."""

from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BeforeValidator,
    Field,
    JsonValue,
    ValidationError,
    ValidatorFunctionWrapHandler,
    field_validator,
    model_serializer,
    model_validator,
)

from gptnt_ray.config.errors import blamed
from gptnt_ray.config.validation import Amount, Copies, Count, OneOrMore, StrictModel, Whole, short_for
from gptnt_ray.experiments.limits import Limits, Prices
from gptnt_ray.experiments.overrides import Condition, Overrides
from gptnt_ray.experiments.serving import Serving
from gptnt_ray.experiments.sweep import cells_of
from gptnt_ray.game.mission import KtaneMissionSpec, TypedModuleId
from gptnt_ray.ktane.settings import GameSettings

ClockKind = Literal["model", "tokens", "wall"]


class SuiteSelector(StrictModel):
    """A suite as a manifest names it: `name`, for the highest frozen revision, or `name@revision`."""

    name: str = Field(min_length=1)
    revision: Count | None = None

    @model_validator(mode="before")
    @classmethod
    def _from_text(cls, value: Any) -> Any:
        if not isinstance(value, str):
            return value
        name, at, revision = value.strip().partition("@")
        if at and not revision.isdecimal():
            raise ValueError(f"expected a suite's name, or name@revision with a whole number, found {value!r}.")
        return {"name": name, "revision": int(revision) if at else None}

    @model_serializer
    def __str__(self) -> str:
        return self.name if self.revision is None else f"{self.name}@{self.revision}"


class PlayerSpec(Overrides):
    """One entry of the roster."""

    player: str
    """A profile's name, an import path such as `my_agent:careful`, or a package's file."""
    provider: str | None = None
    count: Copies = 1
    name: str | None = Field(default=None, min_length=1, exclude_if=lambda name: name is None)

    @property
    def is_plain(self) -> bool:
        """Whether it only names a player, with no overrides."""
        return self.model_fields_set <= {"player", "provider", "count"}


class StatedPairing(StrictModel):
    """Two players that a manifest seats together, or a Defuser alone."""

    defuser: str
    expert: str | None = None


class Anchors(StrictModel):
    """The players that `with_best_*` suites pair the others with."""

    best_expert: str | None = None
    best_defuser: str | None = None


class Only(StrictModel):
    """A filter on each suite's missions."""

    modules: OneOrMore[TypedModuleId] | None = None
    seeds: OneOrMore[Whole] | None = None
    limit: Count | None = None

    def select(self, missions: Iterable[KtaneMissionSpec]) -> list[KtaneMissionSpec]:
        """Keep the missions that pass."""
        return [
            mission
            for mission in missions
            if (self.modules is None or not set(self.modules).isdisjoint(mission.components))
            and (self.seeds is None or mission.seed in self.seeds)
        ][: self.limit]


class Clock(StrictModel):
    """The clock of async games. The figures are the declared latency of the `tokens` clock."""

    kind: ClockKind = "model"
    fixed_s: Amount = 0.4
    input_token_s: Amount = 0.00002
    output_token_s: Amount = 0.015

    @model_validator(mode="after")
    def _latency_needs_its_clock(self) -> Self:
        if self.kind != "tokens" and (stated := sorted(self.model_fields_set - {"kind"})):
            raise ValueError(f"{stated[0]} belongs to the tokens clock. Set kind to tokens, or remove it.")
        return self

    @model_serializer
    def _without_what_is_unused(self) -> dict[str, Any]:
        return dict(self) if self.kind == "tokens" else {"kind": self.kind}


class PlaySettings(StrictModel):
    """The keys of a manifest that say how any game is played, whatever its suite and its players."""

    game: Annotated[GameSettings, short_for("backend")] = GameSettings()
    clock: Annotated[Clock, short_for("kind")] = Clock()
    limits: Limits = Limits()
    prompts: Path | None = None
    manual: Path | None = None
    rules: str | None = None
    conditions: dict[str, Condition] = Field(default_factory=dict)
    directives_model: Annotated[PlayerSpec, short_for("player")] | None = None
    reflections: bool = True

    @field_validator("conditions", mode="before")
    @classmethod
    def _names_are_text(cls, value: Any) -> Any:
        for name in value if isinstance(value, dict) else ():
            if not isinstance(name, str):
                raise ValueError(f"YAML reads one of the names as {name!r}, which is not text. Put it in quotes.")
            if not name.strip():
                raise ValueError("a condition needs a name.")
        return value

    @field_validator("prompts", "manual")
    @classmethod
    def _expand_home(cls, path: Path | None) -> Path | None:
        try:
            return path and path.expanduser()
        except RuntimeError:
            raise ValueError(f"{path} names no known home folder.") from None

    @field_validator("anchors", "only", "limits", "prices", "serving", "conditions", mode="before", check_fields=False)
    @classmethod
    def _empty_section(cls, value: Any) -> Any:
        return {} if value is None else value


class RunManifest(PlaySettings):
    """A run: its suites, its roster, and how their games are played."""

    spec_version: Annotated[Literal[2], BeforeValidator(lambda value: 2 if value == "2" else value)] = 2
    suites: OneOrMore[SuiteSelector]
    rooms: Count | Literal["auto"] = "auto"
    displays: OneOrMore[Whole] | None = None
    players: OneOrMore[Annotated[PlayerSpec, short_for("player")]]
    anchors: Anchors = Anchors()
    source: Literal["local", "wandb"] = "local"
    observability: Literal["full", "limited", "off"] = "limited"
    attempts_per_mission: Count = 1

    pairings: OneOrMore[StatedPairing] | None = None
    only: Only = Only()
    rooms_per_actor: Count | None = None
    keep_frames: bool = True
    track: Literal["wandb"] | None = None
    budget_usd: Amount | None = None
    prices: dict[str, Prices] = Field(default_factory=dict)
    serving: dict[str, Annotated[Serving, short_for("model")]] = Field(default_factory=dict)

    sweep: Any = Field(default=None, exclude=True)
    """Keys of a condition, with their values. It is expanded into `conditions` and `swept`, which are stored."""
    swept: dict[str, dict[str, JsonValue]] = Field(default_factory=dict, exclude_if=lambda swept: not swept)
    """By condition, the value of each swept key."""

    @model_validator(mode="before")
    @classmethod
    def _with_sweep_expanded(cls, data: Any) -> Any:
        if not isinstance(data, dict) or data.get("sweep") in (None, {}):
            return data
        stated = PlaySettings.model_validate({"conditions": data.get("conditions")}).conditions
        with blamed("sweep"):
            cells = cells_of(data["sweep"], stated)
        conditions, swept = {cell.name: cell.condition for cell in cells}, {cell.name: cell.values for cell in cells}
        return {**data, "conditions": conditions, "swept": swept}

    @field_validator("rooms", mode="wrap")
    @classmethod
    def _auto_or_a_count(cls, value: Any, handler: ValidatorFunctionWrapHandler) -> Any:
        try:
            return handler("auto" if value is None or str(value).strip().lower() == "auto" else value)
        except ValidationError:  # which has a complaint for each of the two
            shown = str(value).lower() if isinstance(value, bool) else repr(value)
            raise ValueError(f"expected auto, or a whole number from 1 up, found {shown}.") from None

    @field_validator("observability", mode="before")
    @classmethod
    def _bare_off(cls, value: Any) -> Any:
        return "off" if value is False else value  # YAML reads a bare `off` as false
