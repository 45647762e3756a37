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
    """The provider file through which the model is reached, such as `vllm`."""
    count: Copies = 1
    """How many actors the player begins with. One serves many games, and more are started when they are needed."""
    name: str | None = Field(default=None, min_length=1, exclude_if=lambda name: name is None)
    """The name in results. Without it, a player that the entry changes gets a tag, such as `reference+3fa9`."""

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
    """Keep the missions that contain any of these modules."""
    seeds: OneOrMore[Whole] | None = None
    """Keep the missions that have any of these seeds."""
    limit: Count | None = None
    """Of the missions that are left, keep the first so many of each suite."""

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
    """`model`, `tokens` or `wall`."""
    fixed_s: Amount = 0.4
    """On the `tokens` clock, the seconds that every turn costs."""
    input_token_s: Amount = 0.00002
    """On the `tokens` clock, the seconds for each input token."""
    output_token_s: Amount = 0.015
    """On the `tokens` clock, the seconds for each output token."""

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
    """The simulator, or your own copy of the real game."""
    clock: Annotated[Clock, short_for("kind")] = Clock()
    """What a turn costs the bomb in async suites. `clock: tokens` is short for `clock: {kind: tokens}`."""
    limits: Limits = Limits()
    """Limits on the calls to each model."""
    prompts: Path | None = None
    """A folder of your own prompts, in place of the built-in ones."""
    manual: Path | None = None
    """Your own manual, as a PDF or a folder of pages, in place of the built-in one."""
    manual_rules: Count | str | None = None
    """The rules that `manual` describes: a rule seed such as 1764, or a name as for `rules`. No game is played by
    others. Without it, they are those that the manual's own files state, or else rule seed 1."""
    rules: str | None = None
    """A rule set in place of the suite's: `fresh-N`, `seed-1`, `seed-1764`, or the path of a rule file."""
    conditions: dict[str, Condition] = Field(default_factory=dict)
    """Variants by name. Each is played on the same missions."""
    directives_model: Annotated[PlayerSpec, short_for("player")] | None = None
    """The model that reads `instructions` for the scripted player. Without it, they are read by keywords."""
    reflections: bool = True
    """Whether players are asked to reflect after a game. It changes no result."""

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
    """GPTNT's version of this format."""
    suites: OneOrMore[SuiteSelector]
    """The suites to play, each as `name` for its highest revision, or `name@revision`."""
    rooms: Count | Literal["auto"] = "auto"
    """How many games are played at once. `auto` finds the number for each endpoint."""
    displays: OneOrMore[Whole] | None = None
    """X display numbers, which the rooms of each node take in turn. Only a real game that the run launches uses them,
    and by default it uses `$DISPLAY`."""
    players: OneOrMore[Annotated[PlayerSpec, short_for("player")]]
    """The roster. Each entry is a player's name, or has the keys of a player."""
    anchors: Anchors = Anchors()
    """`{best_defuser, best_expert}`: the players that `with_best_*` suites pair the others with. By default they are
    read from `configs/anchors.yaml`."""
    source: Literal["local", "wandb"] = "local"
    """GPTNT's key. `wandb` is the same as `track: wandb`."""
    observability: Literal["full", "limited", "off"] = "off"
    """`limited` or `full` sends OpenTelemetry spans to the endpoint that a variable names."""
    attempts_per_mission: Count = 1
    """How often each setup plays each mission."""

    pairings: OneOrMore[StatedPairing] | None = None
    """`[{defuser, expert}, ...]`: the only pairs to play, in place of each suite's own pairing. An entry with no
    `expert` plays the solo suites."""
    only: Only = Only()
    """A filter on each suite's missions."""
    rooms_per_actor: Count | None = None
    """How many rooms share a game actor. By default it is 32, or the rooms for each CPU if those are more, and a busy
    actor is joined by another. It changes no result."""
    keep_frames: bool = True
    """Whether the simulator's pictures are stored. They are most of a run folder's size."""
    track: Literal["wandb"] | None = None
    """`wandb` logs the run to Weights & Biases."""
    budget_usd: Amount | None = None
    """The most that the run folder may spend, over all of its runs."""
    prices: dict[str, Prices] = Field(default_factory=dict)
    """Your own prices, by player."""
    serving: dict[str, Annotated[Serving, short_for("model")]] = Field(default_factory=dict)
    """By player, the model servers that the run starts and stops. A text is short for `{model: TEXT}`."""

    sweep: Any = Field(default=None, exclude=True)
    """Keys of a condition, each with several values. Every combination is played as a condition."""
    swept: dict[str, dict[str, JsonValue]] = Field(default_factory=dict, exclude_if=lambda swept: not swept)
    """By condition, the value of each swept key. A run writes this when it expands `sweep`."""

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
