"""Tell which missions deal a bomb of a shipped suite."""

from collections import defaultdict
from functools import cache

from gptnt_ray.experiments.lock import SHIPPED_LOCK, SuiteLock
from gptnt_ray.game.mission import KtaneMissionSpec, standard_id


@cache
def shipped_suites() -> SuiteLock:
    """Return every revision of the suites that ship with the package."""
    return SuiteLock.from_lock_path(SHIPPED_LOCK)


def is_official(mission: KtaneMissionSpec) -> bool:
    """Say whether a mission has the seed and any module of a shipped suite's, on any terms.

    Other modules make no difference, since a seed often deals a module the same puzzle whatever is beside it.
    """
    modules = set(map(standard_id, mission.components))
    return any(not modules.isdisjoint(official) for official in _official_modules().get(dealing_seed(mission), ()))


def is_whole_official_bomb(mission: KtaneMissionSpec) -> bool:
    """Say whether it has the seed and just the modules of a shipped suite's mission."""
    return sorted(map(standard_id, mission.components)) in _official_modules().get(dealing_seed(mission), ())


def dealing_seed(mission: KtaneMissionSpec) -> int:
    """Return the 32 bits of a mission's seed from which its modules and widgets are dealt."""
    return mission.seed % 2**32


@cache
def _official_modules() -> dict[int, list[list[str]]]:
    by_seed = defaultdict(list)
    for mission in shipped_suites().missions:
        by_seed[dealing_seed(mission)].append(sorted(mission.components))
    return by_seed
