"""Freezing only ever adds to a lock, and adds all of the suites or none."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import cache
from typing import Literal

from gptnt_ray._version import __version__
from gptnt_ray.config.errors import InputError
from gptnt_ray.config.lookup import project_configs, yaml_files
from gptnt_ray.experiments.lock import (
    SHIPPED_LOCK,
    SuiteLock,
    SuiteLockEntry,
    project_lock_path,
    references_to,
)
from gptnt_ray.experiments.suite import Suite
from gptnt_ray.experiments.suite_file import read_suite, suite_notes

Verdict = Literal["append", "unchanged", "digest_mismatch", "duplicate_keys"]


@dataclass(frozen=True)
class Freeze:
    lock: SuiteLock
    verdicts: dict[str, Verdict]
    """By `name@revision`."""
    notes: tuple[str, ...] = ()

    @property
    def is_blocked(self) -> bool:
        return not set(self.verdicts.values()) <= {"append", "unchanged"}

    @property
    def adds_suites(self) -> bool:
        return "append" in self.verdicts.values()


def freeze(lock: SuiteLock, suites: Iterable[Suite]) -> Freeze:
    verdicts: dict[str, Verdict] = {}
    for suite in suites:
        target = f"{suite.name}@{suite.revision}"
        missions = sorted(suite.loaded_missions, key=lambda mission: mission.mission_key)
        frozen = lock.entry_for(suite.name, suite.revision)
        if max(Counter(mission.mission_key for mission in missions).values()) > 1:
            verdicts[target] = "duplicate_keys"
        elif frozen is None:
            verdicts[target] = "append"
            entry = SuiteLockEntry(
                **dict(suite),
                suite_digest=suite.digest_for(missions),
                frozen_at=datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ"),
                gptnt_version=f"{__version__}+gptnt.ray",
                missions=references_to(missions),
            )
            lock = lock.append([entry], missions)
        elif not frozen.is_frozen_from(suite, missions):
            verdicts[target] = "digest_mismatch"
        else:
            verdicts.setdefault(target, "unchanged")
    return Freeze(lock, verdicts)


def freeze_project(*, write: bool) -> Freeze:
    """Freeze the suites in the project's own `configs/suites` into the project's own lock."""
    folder, path = project_configs() / "suites", project_lock_path()
    files = yaml_files(folder)
    if not files:
        raise InputError(f"{folder} holds no suite (*.yaml) files.")
    lock = SuiteLock.from_lock_path(path) if path.exists() else SuiteLock(version=3)
    suites = [read_suite(file) for file in files.values()]
    result, notes = freeze(lock, suites), [note for suite in suites for note in suite_notes(suite)]
    if write and result.adds_suites and not result.is_blocked and (backup := result.lock.dump_to_path(path)):
        notes.append(
            f"{path} is now lock version 3, which GPTNT 1.x cannot read. Its suites have new digests, so games "
            f"already played under the old ones would be played again. The old lock is kept as {backup}."
        )
    return replace(result, notes=tuple(notes))


def visible_suites() -> SuiteLock:
    """Every suite that a run can name. The project's own hide shipped ones of the same name."""
    shipped = _shipped_suites()
    if not project_lock_path().exists():
        return shipped
    own = SuiteLock.from_lock_path()
    names = {entry.name for entry in own.suites}
    return own.append((entry for entry in shipped.suites if entry.name not in names), shipped.missions)


@cache
def _shipped_suites() -> SuiteLock:
    return SuiteLock.from_lock_path(SHIPPED_LOCK)
