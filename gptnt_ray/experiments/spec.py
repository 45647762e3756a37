"""Pairings of players, and GPTNT's spec of one game."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any, Literal, NamedTuple, Self, get_args

from pydantic import BaseModel, ConfigDict, Field, computed_field, field_validator, model_validator

from gptnt_ray.config.digest import digest
from gptnt_ray.config.errors import unknown
from gptnt_ray.experiments.manual_profile import VANILLA, ManualProfile
from gptnt_ray.game.mission import KtaneMissionSpec
from gptnt_ray.game.seat import CommunicationStyle, PlayerProtocol, PlayerRole

PairingType = Literal["with_self", "pairwise", "no_expert", "with_best_defuser", "with_best_expert"]


class Pairing(NamedTuple):
    """The names of a Defuser and an Expert, who is None in solo play."""

    defuser: str
    expert: str | None


@dataclass(frozen=True, kw_only=True)
class PairingGenerator:
    """Pairs the players of a roster as a suite's matchup asks."""

    pairing_type: PairingType
    all_players: Sequence[str]
    best_model: str | None = None

    def __post_init__(self) -> None:
        if self.pairing_type not in get_args(PairingType):
            raise ValueError(unknown("pairing type", self.pairing_type, get_args(PairingType)))
        if self.pairing_type.startswith("with_best") and not self.best_model:
            raise ValueError(f"{self.pairing_type} needs a best_model.")

    def generate(self) -> Iterator[Pairing]:
        """Yield the pairings in the order of the roster."""
        for player in self.all_players:
            match self.pairing_type:
                case "with_self":
                    yield Pairing(player, player)
                case "pairwise":
                    yield from (Pairing(player, expert) for expert in self.all_players)
                case "no_expert":
                    yield Pairing(player, None)
                case "with_best_defuser" if self.best_model and player != self.best_model:
                    yield Pairing(self.best_model, player)
                case "with_best_expert" if player != self.best_model:
                    yield Pairing(player, self.best_model)


_V1_FINGERPRINTED = {"mission_set", "suite_name", "suite_revision", "defuser_protocol", "expert_protocol"}
_FINGERPRINTED = {*_V1_FINGERPRINTED, "mission_spec", "suite_digest", "manual_profile"}


class ExperimentSpec(BaseModel):
    """One attempt at one mission by one pairing. Names are `player_name` values, not file names.

    A spec with no `suite_digest` is one of GPTNT 1.x, and has that release's names and fingerprint.
    """

    model_config = ConfigDict(frozen=True)

    mission_spec: KtaneMissionSpec
    mission_set: str
    attempt: int = Field(default=1, ge=1)
    suite_name: str
    suite_revision: int
    suite_digest: str = Field(default="", exclude_if=lambda value: not value)
    manual_profile: ManualProfile = VANILLA
    defuser_protocol: PlayerProtocol
    defuser_name: str
    expert_protocol: PlayerProtocol | None
    expert_name: str | None

    @model_validator(mode="after")
    def _check_fields_agree(self) -> Self:
        if (self.expert_protocol is None) != (self.expert_name is None):
            raise ValueError("expert_protocol and expert_name must be both set or both null.")
        if self.expert_name is not None and self.is_single_player:
            raise ValueError("a defuser who plays alone cannot have an expert.")
        if not self.suite_digest and (self.mission_spec.rule_seed != 1 or self.manual_profile != VANILLA):
            raise ValueError("suite_digest is required with a rule seed or a manual profile of one's own.")
        return self

    @computed_field  # type: ignore[prop-decorator]
    @property
    def fingerprint(self) -> str:
        """GPTNT's hash of what is measured. It leaves out the attempt and the players."""
        if self.suite_digest:
            return digest(self.model_dump(mode="json", include=_FINGERPRINTED))
        mission = self.mission_spec.model_dump(mode="json", exclude={"rule_seed"})
        return digest({"mission_spec": mission, **self.model_dump(mode="json", include=_V1_FINGERPRINTED)})

    @property
    def is_single_player(self) -> bool:
        return self.defuser_protocol.is_solo_player

    @property
    def communication_style(self) -> CommunicationStyle:
        return self.defuser_protocol.communication_style

    @property
    def some_player_wants_feedback(self) -> bool:
        protocols = (self.defuser_protocol, self.expert_protocol)
        return any(protocol.receive_feedback_after_action for protocol in protocols if protocol)

    def get_player_protocol(self, role: PlayerRole) -> PlayerProtocol | None:
        """Return the protocol of this role, or None if nobody plays it."""
        return self.defuser_protocol if role == "defuser" else self.expert_protocol

    @property
    def pairing(self) -> str:
        """GPTNT's name for who plays, and whether alone."""
        solo = "+solo" if self.is_single_player else ""
        manual = "+manual" if self.defuser_protocol.include_manual else ""
        return f"defuser={self.defuser_name}{solo}{manual}--expert={self.expert_name}"

    @property
    def suite_version(self) -> str:
        """Its suite, as `name[revN]`."""
        return f"{self.suite_name}[rev{self.suite_revision}]"

    @property
    def experiment_name(self) -> str:
        """GPTNT's name for it, which all its attempts share."""
        mission = self.mission_spec
        if self.suite_digest:
            bomb = f"{'-'.join(sorted(mission.components))}_{mission.seed}_{mission.rule_seed}"
        else:
            bomb = f"{'-'.join(sorted(set(mission.components)))}_{mission.seed}"
        return f"{self.suite_version}_{self.mission_set}_{self.communication_style}_{bomb}_({self.pairing})"

    @property
    def attempt_name(self) -> str:
        """GPTNT's name for this attempt."""
        return f"{self.experiment_name}_attempt{self.attempt}"


class ExperimentGenerator(BaseModel):
    """Makes the specs of one suite."""

    mission_set: str
    suite_name: str
    suite_revision: int
    suite_digest: str = ""
    manual_profile: ManualProfile = VANILLA
    defuser_protocol: PlayerProtocol
    expert_protocol: PlayerProtocol | None
    attempts_per_mission: int = Field(default=1, ge=1)

    @field_validator("expert_protocol", mode="before")
    @classmethod
    def _empty_is_null(cls, value: Any) -> Any:
        return value or None

    def generate(self, missions: Iterable[KtaneMissionSpec], pairings: Iterable[Pairing]) -> Iterator[ExperimentSpec]:
        """Yield a spec for each mission, pairing and attempt."""
        shared = {key: value for key, value in self if key not in ("expert_protocol", "attempts_per_mission")}
        attempts = range(1, self.attempts_per_mission + 1)
        for mission, (defuser, expert), attempt in product(missions, pairings, attempts):
            if expert is not None and self.expert_protocol is None:
                raise ValueError(f"{expert} is paired as the expert, but there is no expert_protocol.")
            yield ExperimentSpec(
                **shared,
                mission_spec=mission,
                attempt=attempt,
                defuser_name=defuser,
                expert_name=expert,
                expert_protocol=None if expert is None else self.expert_protocol,
            )
