"""Frozen suites. A run takes its missions from here, so no edit to a file can change a published suite."""

from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from contextlib import suppress
from itertools import chain, count
from pathlib import Path
from typing import Any, Literal, Self

import tomli_w
from pydantic import ConfigDict, Field, field_validator, model_validator

from gptnt_ray.compat.v1 import v1_mission_key, v1_suite_digest
from gptnt_ray.config.errors import InputError, unknown
from gptnt_ray.config.lookup import SHIPPED, project_configs
from gptnt_ray.config.reading import read_toml
from gptnt_ray.config.validation import StrictModel, validated
from gptnt_ray.experiments.manual_profile import VANILLA
from gptnt_ray.experiments.suite import Suite
from gptnt_ray.game.mission import KtaneMissionSpec
from gptnt_ray.system.writing import write_atomically

_OUR_PLACE = Path("lockfiles/suites.lock")
SHIPPED_LOCK = SHIPPED / _OUR_PLACE


def project_lock_path() -> Path:
    """Return the path of the project's own lock: GPTNT's place if a lock is there, or else ours."""
    upstream_place = project_configs() / "suites" / "suites.lock"
    return upstream_place if upstream_place.exists() else _OUR_PLACE


class SuiteNotFrozenError(InputError):
    """The lock is missing, or lacks the suite or the revision."""


class MissionReference(StrictModel):
    """A frozen suite's pointer to one of the missions in its lock."""

    mission_key: str
    digest: str


class SuiteLockEntry(Suite):
    """One revision of a suite, as it was frozen."""

    suite_digest: str
    frozen_at: str
    gptnt_version: str
    git_sha: str = ""
    missions: tuple[MissionReference, ...]

    def is_frozen_from(self, suite: Suite, missions: Sequence[KtaneMissionSpec]) -> bool:
        """Say whether this suite and these missions are what was frozen."""
        return suite.digest_for(missions) == self.suite_digest


class _V1Entry(SuiteLockEntry):
    """An entry of lock version 2. It keeps its published digest, and the way that was computed."""

    def digest_for(self, missions: Iterable[KtaneMissionSpec]) -> str:
        return v1_suite_digest(self, missions)

    def is_frozen_from(self, suite: Suite, missions: Sequence[KtaneMissionSpec]) -> bool:
        has_same_manual = (suite.manual_profile, suite.manual_rule_seed) == (self.manual_profile, self.manual_rule_seed)
        return has_same_manual and v1_suite_digest(suite, missions) == self.suite_digest


def references_to(missions: Iterable[KtaneMissionSpec]) -> tuple[MissionReference, ...]:
    """Make a reference to each mission."""
    return tuple(MissionReference(mission_key=mission.mission_key, digest=mission.digest) for mission in missions)


class SuiteLock(StrictModel):
    """Frozen suites and their missions, checked against their digests."""

    model_config = ConfigDict(validate_by_name=True, serialize_by_alias=True)

    version: Literal[2, 3]
    """2 for as long as it holds an entry that was read from such a file."""
    suites: tuple[SuiteLockEntry, ...] = Field(default=(), alias="suite")
    missions: tuple[KtaneMissionSpec, ...] = Field(default=(), alias="mission")

    @model_validator(mode="after")
    def _check_contents(self) -> Self:
        bodies = self.mission_specs()
        _refuse_repeats("the mission", (mission.digest for mission in self.missions))
        _refuse_repeats("the suite", (f"{entry.name}@{entry.revision}" for entry in self.suites))
        for entry in self.suites:
            target = f"{entry.name}@{entry.revision}"
            _refuse_repeats(f"in {target}, the mission", self.mission_keys_for(entry))
            for reference in entry.missions:
                body = bodies.get(reference.digest)
                if body is None or body.mission_key != reference.mission_key:
                    raise ValueError(f"{target}: the mission {reference.mission_key} is missing or was edited.")
            if entry.digest_for(bodies[reference.digest] for reference in entry.missions) != entry.suite_digest:
                raise ValueError(f"{target} was edited after it was frozen: its digest no longer matches.")
        return self

    @classmethod
    def from_lock_path(cls, path: Path | str | None = None) -> Self:
        """Read a lock: by default the project's own, or the shipped one if it has none."""
        if path is None:
            path = project_lock_path() if project_lock_path().exists() else SHIPPED_LOCK
        if not Path(path).exists():
            raise SuiteNotFrozenError(f"{path} does not exist. Freeze a suite with `gptnt-ray suite freeze`.")
        data = read_toml(Path(path))
        if data.get("version") in ("2", "3"):
            data["version"] = int(data["version"])
        if data.get("version") == 2:
            data = validated(_V1LockFile, data, path).as_lock_data()
        return validated(cls, data, path)

    def entry_for(self, name: str, revision: int) -> SuiteLockEntry | None:
        """Find the entry of this revision, if it is frozen."""
        return next((entry for entry in self.suites if (entry.name, entry.revision) == (name, revision)), None)

    def select_entry(self, name: str, revision: int | None = None) -> SuiteLockEntry:
        """Return the entry of this revision, or of the highest for None."""
        entries = {entry.revision: entry for entry in self.suites if entry.name == name}
        if not entries:
            raise SuiteNotFrozenError(unknown("suite", name, (entry.name for entry in self.suites)))
        if revision is not None and revision not in entries:
            frozen = (f"{name}@{number}" for number in entries)
            raise SuiteNotFrozenError(unknown("revision", f"{name}@{revision}", frozen))
        return entries[revision or max(entries)]

    def load_suite(self, name: str, revision: int | None = None) -> tuple[Suite, list[KtaneMissionSpec]]:
        """Return a frozen suite and its missions, from the lock alone."""
        entry = self.select_entry(name, revision)
        bodies = self.mission_specs()
        suite = Suite(**{field: getattr(entry, field) for field in Suite.model_fields})
        return suite, [bodies[reference.digest] for reference in entry.missions]

    def mission_specs(self) -> dict[str, KtaneMissionSpec]:
        """Return the missions by digest."""
        return {mission.digest: mission for mission in self.missions}

    def mission_keys_for(self, entry: SuiteLockEntry) -> tuple[str, ...]:
        """List the keys of an entry's missions."""
        return tuple(reference.mission_key for reference in entry.missions)

    def snapshot(self, name: str, revision: int | None = None) -> Self:
        """Make a lock of one suite and only its missions."""
        missions = self.load_suite(name, revision)[1]
        return type(self)(version=3).append([self.select_entry(name, revision)], missions)

    def append(self, new_entries: Iterable[SuiteLockEntry], new_missions: Iterable[KtaneMissionSpec]) -> Self:
        """Make a lock that also holds these entries and missions."""
        bodies = self.mission_specs() | {mission.digest: mission for mission in new_missions}
        entries = sorted((*self.suites, *new_entries), key=lambda entry: (entry.name, entry.revision))
        return type(self)(
            version=2 if any(isinstance(entry, _V1Entry) for entry in entries) else 3,
            suites=tuple(entries),
            missions=tuple(bodies[key] for key in sorted(bodies)),
        )

    def dump_to_path(self, path: Path | str) -> Path | None:
        """Write the lock as version 3. If that replaces a file of version 2, return the path of its backup."""
        lock = self
        if self.version == 2:  # in version 3, the same content has another digest
            lock = type(self)(version=3).append(map(self._upgraded, self.suites), self.missions)
        text = tomli_w.dumps(lock.model_dump(mode="json", exclude_none=True))
        backup = _back_up_v1(Path(path))
        write_atomically(Path(path), text)
        return backup

    def _upgraded(self, entry: SuiteLockEntry) -> SuiteLockEntry:
        suite, missions = self.load_suite(entry.name, entry.revision)
        return SuiteLockEntry(**{**dict(entry), "suite_digest": suite.digest_for(missions)})


class _V1StoredMission(StrictModel):
    mission_key: str
    spec: KtaneMissionSpec

    @model_validator(mode="after")
    def _check_spec(self) -> Self:
        # The 1.x digest does not cover a rule seed, so one that was added would pass unseen.
        if v1_mission_key(self.spec) != self.mission_key or self.spec.rule_seed != 1:
            raise ValueError(f"the mission {self.mission_key} was edited.")
        return self


class _V1StoredSuite(StrictModel):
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
        if newer := config.keys() & {"manual_profile", "manual_rule_seed"}:
            raise ValueError(f"lock version 2 has no {min(newer)}.")
        return {**config, "manual_profile": VANILLA}

    @model_validator(mode="after")
    def _check_name(self) -> Self:
        if (self.name, self.revision) != (self.config.name, self.config.revision):
            raise ValueError(f"{self.name}@{self.revision} was edited: its config has another name or revision.")
        return self


class _V1LockFile(StrictModel):
    """A lock as GPTNT 1.x wrote it, which is lock version 2."""

    version: Literal[2]
    suites: tuple[_V1StoredSuite, ...] = Field(default=(), alias="suite")
    missions: tuple[_V1StoredMission, ...] = Field(default=(), alias="mission")

    @model_validator(mode="after")
    def _check_keys(self) -> Self:
        keys = [mission.mission_key for mission in self.missions]
        _refuse_repeats("the mission", keys)
        for entry in self.suites:
            if missing := set(entry.mission_keys).difference(keys):
                raise ValueError(f"{entry.name}@{entry.revision}: the mission {min(missing)} is missing or was edited.")
        return self

    def as_lock_data(self) -> dict[str, Any]:
        bodies = {mission.mission_key: mission.spec for mission in self.missions}
        entries = [
            _V1Entry(
                **dict(entry.config),
                **entry.model_dump(include={"suite_digest", "frozen_at", "gptnt_version", "git_sha"}),
                missions=references_to(bodies[key] for key in sorted(entry.mission_keys)),
            )
            for entry in self.suites
        ]
        return {"version": 2, "suite": entries, "mission": list(bodies.values())}


def _back_up_v1(path: Path) -> Path | None:
    """Copy the file if it is a lock of GPTNT 1.x. An earlier backup is never replaced."""
    with suppress(InputError):  # a file that is absent, or is no lock
        if read_toml(path).get("version") in (2, "2"):
            content = path.read_bytes()
            endings = chain([".v2.bak"], (f".v2.{number}.bak" for number in count(1)))
            places = (path.with_name(path.name + ending) for ending in endings)
            backup = next(place for place in places if not place.exists() or place.read_bytes() == content)
            write_atomically(backup, content)
            return backup
    return None


def _refuse_repeats(what: str, keys: Iterable[Hashable]) -> None:
    for key, times in Counter(keys).items():
        if times > 1:
            raise ValueError(f"{what} {key} is listed {times} times.")
