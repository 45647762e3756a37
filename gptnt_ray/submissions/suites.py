"""Find the suite that a bundle or a run names, and lock it for a bundle."""

from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cache
from pathlib import Path

from gptnt_ray._version import __version__
from gptnt_ray.compat.v1 import v1_suite_digest
from gptnt_ray.config.errors import InputError
from gptnt_ray.experiments.freezing import visible_suites
from gptnt_ray.experiments.lock import SHIPPED_LOCK, SuiteLock, SuiteLockEntry, references_to
from gptnt_ray.experiments.suite import Suite, SuiteIdentity
from gptnt_ray.game.mission import KtaneMissionSpec
from gptnt_ray.submissions.manifest import LOCK, VERSION_SUFFIX


@dataclass(frozen=True)
class FrozenSuite:
    """A suite with its missions, as a lock holds it."""

    suite: Suite
    missions: list[KtaneMissionSpec]

    @property
    def identity(self) -> SuiteIdentity:
        """Its name, revision and digest."""
        digest = self.suite.digest_for(self.missions)
        return SuiteIdentity(suite_name=self.suite.name, suite_revision=self.suite.revision, suite_digest=digest)

    @property
    def schema_1_digests(self) -> set[str]:
        """The digests that GPTNT 1.x may give it. That hashed the missions' folder too, and had only default rules."""
        if self.suite.manual_rule_seed != 1:
            return set()
        paths = (self.suite.missions_path, Path("configs/missions", self.suite.mission_set))
        return {v1_suite_digest(self.suite.model_copy(update={"missions_path": p}), self.missions) for p in paths}

    def as_lock(self) -> SuiteLock:
        """Return a lock of this suite alone, in version 3, whichever version it was first frozen in."""
        missions = sorted(self.missions, key=lambda mission: mission.mission_key)
        entry = SuiteLockEntry(
            **dict(self.suite),
            suite_digest=self.identity.suite_digest,
            frozen_at=datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ"),
            gptnt_version=__version__ + VERSION_SUFFIX,
            missions=references_to(missions),
        )
        return SuiteLock(version=3).append([entry], missions)


@cache
def _shipped() -> SuiteLock:
    return SuiteLock.from_lock_path(SHIPPED_LOCK)


def _same_name_in(lock: SuiteLock, wanted: SuiteIdentity) -> FrozenSuite | None:
    is_held = lock.entry_for(wanted.suite_name, wanted.suite_revision)
    return FrozenSuite(*lock.load_suite(wanted.suite_name, wanted.suite_revision)) if is_held else None


def differs_from_shipped(wanted: SuiteIdentity) -> bool:
    """Return whether a shipped suite has this name and revision, but another digest."""
    shipped = _same_name_in(_shipped(), wanted)
    return shipped is not None and shipped.identity != wanted


def find_suite(wanted: SuiteIdentity, *, schema_1_only: bool = False) -> FrozenSuite:
    """Find a suite in the shipped lock or the project's, or raise InputError."""
    problem = f"{wanted.target} is neither shipped nor frozen in this project."
    for read in (_shipped, visible_suites):  # the project's lock is read only if the shipped one will not do
        if (each := _same_name_in(read(), wanted)) is None:
            continue
        if (each.identity == wanted and not schema_1_only) or wanted.suite_digest in each.schema_1_digests:
            return each
        problem = f"{wanted.target}, as it is frozen here, does not have the digest {wanted.suite_digest}."
    raise InputError(f"{problem} Run this in the project that froze it.")


def bundled_suite(folder: Path, wanted: SuiteIdentity) -> FrozenSuite:
    """Read the suite from a bundle's own lock, which must hold that suite and nothing else."""
    if not (folder / LOCK).is_file():
        raise InputError(f"{LOCK} is missing.")
    lock = SuiteLock.from_lock_path(folder / LOCK)
    held = [f"{entry.name}@{entry.revision}" for entry in lock.suites]
    if lock.version != 3 or held != [wanted.target]:
        found = f"version {lock.version}, with {', '.join(held) or 'no suite'}"
        raise InputError(f"{LOCK} must be of version 3, with {wanted.target} alone. It is of {found}.")
    frozen = FrozenSuite(*lock.load_suite(wanted.suite_name, wanted.suite_revision))
    if len(lock.missions) != len(frozen.missions):
        raise InputError(f"{LOCK} holds missions that are no part of {wanted.target}.")
    if frozen.identity != wanted:
        raise InputError(f"suite_digest is {wanted.suite_digest}, but {LOCK} gives {frozen.identity.suite_digest}.")
    return frozen
