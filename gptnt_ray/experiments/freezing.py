"""Read a project's suite files and freeze them into a lock.

They are read strictly, since a mistake in a frozen suite takes a new revision to mend. Freezing only ever adds to
a lock, and adds all of the suites or none.
"""

import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal

from gptnt_ray._version import __version__
from gptnt_ray.compat.targets import as_data
from gptnt_ray.config.composing import composed, resolved
from gptnt_ray.config.errors import InputError, blamed
from gptnt_ray.config.lookup import find_path, project_configs, yaml_files
from gptnt_ray.config.reading import read_json
from gptnt_ray.config.validation import refuse_unknown_keys, validated
from gptnt_ray.experiments.lock import SuiteLock, SuiteLockEntry, project_lock_path, references_to
from gptnt_ray.experiments.manual_profile import VANILLA
from gptnt_ray.experiments.mission_files import mission_files
from gptnt_ray.experiments.module_facts import frame_conflicts, module_registry
from gptnt_ray.experiments.official import shipped_suites
from gptnt_ray.experiments.suite import Suite
from gptnt_ray.game.mission import MODULE_IDS, NEEDY_MODULE_IDS, KtaneMissionSpec
from gptnt_ray.game.seat import PlayerProtocol
from gptnt_ray.rules.rule_set import RULE_SEEDS
from gptnt_ray.simulator.bomb import check_playable, check_solvable

_FreezeStatus = Literal["append", "unchanged", "digest_mismatch", "duplicate_keys"]
_TITLES = {
    "button": "BigButton",
    "thebutton": "BigButton",
    "complicatedwires": "Venn",
    "morsecode": "Morse",
    "simonsays": "Simon",
}
_SMALLEST_GUESSED_SEED = 100  # any one-digit seed is a single typo away from 1


@dataclass(frozen=True)
class FreezeResult:
    """The lock after freezing, and what became of each suite."""

    lock: SuiteLock
    verdicts: dict[str, _FreezeStatus]
    """By `name@revision`."""
    notes: tuple[str, ...] = ()

    @property
    def is_blocked(self) -> bool:
        """Whether a suite's verdict forbids writing the lock."""
        return not set(self.verdicts.values()) <= {"append", "unchanged"}

    @property
    def adds_suites(self) -> bool:
        return "append" in self.verdicts.values()


def freeze(lock: SuiteLock, suites: Iterable[Suite]) -> FreezeResult:
    """Add to a copy of the lock each suite that it lacks, and compare the others with their entries."""
    verdicts: dict[str, _FreezeStatus] = {}
    for suite in suites:
        target = f"{suite.name}@{suite.revision}"
        missions = sorted(suite.loaded_missions, key=lambda mission: mission.mission_key)
        frozen = lock.entry_for(suite.name, suite.revision)
        if len({mission.mission_key for mission in missions}) < len(missions):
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
    return FreezeResult(lock, verdicts)


def freeze_project(*, write: bool) -> FreezeResult:
    """Freeze the suites in the project's own `configs/suites` into the project's own lock."""
    folder = project_configs() / "suites"
    path = project_lock_path()
    files = yaml_files(folder)
    if not files:
        raise InputError(f"{folder} holds no suite (*.yaml) files.")
    lock = SuiteLock.from_lock_path(path) if path.exists() else SuiteLock(version=3)
    suites = [read_suite(file) for file in files.values()]
    result = freeze(lock, suites)
    notes = [note for suite in suites for note in _suite_notes(suite)]
    if write and result.adds_suites and not result.is_blocked and (backup := result.lock.dump_to_path(path)):
        notes.append(
            f"{path} is now lock version 3, which GPTNT 1.x cannot read. Its suites have new digests, so games "
            f"already played under the old ones would be played again. The old lock is kept as {backup}."
        )
    return replace(result, notes=tuple(notes))


def visible_suites() -> SuiteLock:
    """Return every suite that a run can name. The project's own hide shipped ones of the same name."""
    shipped = shipped_suites()
    if not project_lock_path().exists():
        return shipped
    own = SuiteLock.from_lock_path()
    names = {entry.name for entry in own.suites}
    return own.append((entry for entry in shipped.suites if entry.name not in names), shipped.missions)


def meant_module(name: str) -> str | None:
    """Find the known module id that `name` is a typo for, if any."""
    known = (*MODULE_IDS, *NEEDY_MODULE_IDS)
    if name in known:
        return None
    spellings = {each.casefold(): each for each in known} | _TITLES
    bare = re.sub(r"[\W_]", "", name).casefold()
    return next((meant for spelling, meant in spellings.items() if _is_one_typo_apart(bare, spelling)), None)


def meant_rule_seed(seed: int) -> int | None:
    """Find the known rule seed that `seed` is a typo for, if any."""
    if seed in RULE_SEEDS:
        return None
    candidates = (known for known in RULE_SEEDS if known >= _SMALLEST_GUESSED_SEED)
    return next((known for known in candidates if _is_one_typo_apart(str(seed), str(known))), None)


def _is_one_typo_apart(one: str, other: str) -> bool:
    """Say whether they differ by at most one character that is wrong, added, missing or swapped with the next."""
    while one and other and one[0] == other[0]:
        one, other = one[1:], other[1:]
    is_swapped = one[:2] == other[:2][::-1] and one[2:] == other[2:]
    return one[1:] == other[1:] or one[1:] == other or one == other[1:] or is_swapped


def read_suite(path: Path) -> Suite:
    """Read a suite file, and check it and each of its missions."""
    stated = as_data(resolved(composed("suite_generator", {"suites": path}), "suite", path), path, "suite")
    if isinstance(stated, dict):
        stated.setdefault("manual_profile", VANILLA)
    suite = validated(Suite, stated, path, under="suite")
    for key in ("defuser_protocol", "expert_protocol"):
        refuse_unknown_keys(PlayerProtocol, stated.get(key), path, under=f"suite.{key}")
    style = suite.defuser_protocol.communication_style
    if suite.expert_protocol and suite.expert_protocol.communication_style != style:
        raise InputError(f"{path}: suite.expert_protocol.communication_style: it must be {style}, as the defuser's is.")
    if meant := meant_rule_seed(suite.manual_rule_seed):
        problem = f"unknown rule seed {suite.manual_rule_seed}. Did you mean '{meant}'?"
        raise InputError(f"{path}: suite.manual_rule_seed: {problem}")
    try:
        missions = mission_files(find_path(suite.missions_path))
    except FileNotFoundError as error:
        raise InputError(f"{path}: suite.missions_path: {error}") from None
    declared = module_registry().keys()
    for file, mission in missions.items():
        refuse_unknown_keys(KtaneMissionSpec, read_json(file), file)
        if mission.rule_seed not in (1, suite.manual_rule_seed):
            raise InputError(f"{file}: ruleSeed: the suite would replace it with {suite.manual_rule_seed}.")
        with blamed(file):
            _check_components(mission, declared)
    return suite


def _suite_notes(suite: Suite) -> Iterator[str]:
    """Describe what a run would refuse, though the suite can be frozen."""
    missions = suite.loaded_missions
    yield from frame_conflicts(name for mission in missions for name in mission.components)
    for mission in missions:
        try:
            check_playable(mission)
        except InputError as error:
            cause = str(error).partition(" Did you mean")[0]
            yield f"{suite.name}@{suite.revision} needs the real game. For the simulator, {cause}"
            return


def _check_components(mission: KtaneMissionSpec, declared: Collection[str]) -> None:
    for name in mission.components:
        if name not in declared and (meant := meant_module(name)):
            advice = "If it is a community module, list it in configs/module_registry.yaml."
            raise InputError(f"components: unknown module {name!r}. Did you mean {meant!r}? {advice}")
    check_solvable(mission)
    if mission.force_modules_to_front or not mission.components:  # otherwise the real game may have a larger case
        same_size = [MODULE_IDS[0]] * len(mission.components)
        check_playable(mission.model_copy(update={"components": same_size, "rule_seed": 1}))
