"""The keys, digests and lock file of GPTNT 1.x, which had no rule seeds and no manual profiles."""

import json
from collections.abc import Iterable
from typing import Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from gptnt_ray.config.digest import digest
from gptnt_ray.config.validation import StrictModel
from gptnt_ray.experiments.manual_profile import VANILLA
from gptnt_ray.experiments.suite import Suite
from gptnt_ray.game.mission import KtaneMissionSpec

_MEASURED = {"modality", "missions_path", "defuser_protocol", "expert_protocol", "matchup"}


def first_mission_key(mission: KtaneMissionSpec) -> str:
    return f"{mission.seed}|{','.join(sorted(mission.components))}"


def first_suite_digest(suite: Suite, missions: Iterable[KtaneMissionSpec]) -> str:
    """Unlike today's digest, it covers `missions_path`."""
    texts = (
        json.dumps(each.model_dump(mode="json", exclude={"rule_seed"}), separators=(",", ":")) for each in missions
    )
    return digest([digest(suite.model_dump(mode="json", include=_MEASURED)), digest(sorted(texts, key=digest))])


class _Mission(StrictModel):
    mission_key: str
    spec: KtaneMissionSpec

    @model_validator(mode="after")
    def _check_spec(self) -> Self:
        # The first digest does not cover a rule seed, so one that was slipped in would pass unseen.
        if first_mission_key(self.spec) != self.mission_key or self.spec.rule_seed != 1:
            raise ValueError(f"the mission {self.mission_key} was edited.")
        return self


class _Entry(StrictModel):
    name: str
    revision: int
    suite_digest: str
    frozen_at: str
    gptnt_version: str
    git_sha: str = ""
    mission_keys: tuple[str, ...]
    config: Suite

    @field_validator("config", mode="before")
    @classmethod
    def _with_the_only_manual(cls, config: Any) -> Any:
        if not isinstance(config, dict):
            return config
        for key in config.keys() & {"manual_profile", "manual_rule_seed"}:
            raise ValueError(f"lock version 2 has no {key}.")
        return {**config, "manual_profile": VANILLA}

    @model_validator(mode="after")
    def _check_name(self) -> Self:
        if (self.name, self.revision) != (self.config.name, self.config.revision):
            raise ValueError(f"{self.name}@{self.revision} was edited: its config has another name or revision.")
        return self


class FirstLock(StrictModel):
    version: Literal[2]
    suites: tuple[_Entry, ...] = Field(default=(), alias="suite")
    missions: tuple[_Mission, ...] = Field(default=(), alias="mission")

    @model_validator(mode="after")
    def _check_keys(self) -> Self:
        keys = set()
        for mission in self.missions:
            if mission.mission_key in keys:
                raise ValueError(f"the mission {mission.mission_key} is listed twice.")
            keys.add(mission.mission_key)
        for entry in self.suites:
            for key in sorted(set(entry.mission_keys) - keys):
                raise ValueError(f"{entry.name}@{entry.revision}: the mission {key} is missing or was edited.")
        return self
