"""A suite as GPTNT defines it, and its digest."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Literal, Self

from pydantic import Field, field_serializer, field_validator, model_validator

from gptnt_ray.config.digest import digest
from gptnt_ray.config.lookup import find_path
from gptnt_ray.config.validation import StrictModel
from gptnt_ray.experiments.manual_profile import ManualProfile
from gptnt_ray.experiments.mission_files import load_missions
from gptnt_ray.experiments.spec import PairingType
from gptnt_ray.game.mission import KtaneMissionSpec
from gptnt_ray.game.seat import PlayerProtocol

Modality = Literal["vision", "language", "audio"]
_MEASURED = {"manual_profile", "manual_rule_seed", "defuser_protocol", "expert_protocol", "matchup", "modality"}


class SuiteMatchup(StrictModel):
    """How a suite pairs the players of a roster."""

    pairing_type: PairingType


class SuiteIdentity(StrictModel):
    """The name, revision and digest of a frozen suite."""

    suite_name: str
    suite_revision: int
    suite_digest: str

    @property
    def target(self) -> str:
        """The suite, as `name@revision`."""
        return f"{self.suite_name}@{self.suite_revision}"


class Suite(StrictModel):
    """A set of missions, and the terms on which they are played."""

    name: str
    revision: int = Field(ge=1)
    modality: tuple[Modality, ...] = Field(min_length=1)
    missions_path: Path
    manual_rule_seed: int = Field(default=1, ge=1)
    defuser_protocol: PlayerProtocol
    expert_protocol: PlayerProtocol | None = None
    matchup: SuiteMatchup
    manual_profile: ManualProfile

    @field_validator("modality")
    @classmethod
    def _sort(cls, modality: tuple[Modality, ...]) -> tuple[Modality, ...]:
        return tuple(sorted(set(modality)))

    @field_validator("missions_path")
    @classmethod
    def _check_relative(cls, path: Path) -> Path:
        if path.anchor:
            raise ValueError("give a path relative to the project's folder.")
        return path

    @field_serializer("missions_path", when_used="json")
    def _with_slashes(self, path: Path) -> str:
        return path.as_posix()

    @model_validator(mode="after")
    def _check_roles(self) -> Self:
        if self.defuser_protocol.role != "defuser":
            raise ValueError("defuser_protocol must have the role defuser.")
        if self.expert_protocol is not None and self.expert_protocol.role != "expert":
            raise ValueError("expert_protocol must have the role expert.")
        if self.expert_protocol is not None and self.defuser_protocol.is_playing_alone:
            raise ValueError("expert_protocol must be null when the defuser plays alone.")
        if self.expert_protocol is None and self.matchup.pairing_type != "no_expert":
            raise ValueError(f"{self.matchup.pairing_type} pairs two players, so it needs an expert_protocol.")
        return self

    @property
    def mission_set(self) -> str:
        """The name of the folder of its missions."""
        return self.missions_path.name

    @property
    def loaded_missions(self) -> list[KtaneMissionSpec]:
        """The missions as they are on disk now, under this suite's rule seed."""
        missions = load_missions(find_path(self.missions_path))
        return [mission.model_copy(update={"rule_seed": self.manual_rule_seed}) for mission in missions]

    @property
    def mission_keys(self) -> list[str]:
        return sorted(mission.mission_key for mission in self.loaded_missions)

    @property
    def digest(self) -> str:
        """The hash of its settings and missions."""
        return self.digest_for(self.loaded_missions)

    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> object:
            # The name of `digest` in GPTNT 1.x. A property would hide the lock entry's field of that name.
            return self.digest if name == "suite_digest" else super().__getattr__(name)

    def digest_for(self, missions: Iterable[KtaneMissionSpec]) -> str:
        """Hash these missions together with the terms that can change a score."""
        dumps = sorted((mission.model_dump(mode="json") for mission in missions), key=digest)
        return digest({"missions": dumps, **self.model_dump(mode="json", include=_MEASURED)})
