"""Tell which missions deal a bomb of a shipped suite."""

from collections import Counter, defaultdict
from functools import cache

from gptnt_ray.experiments.lock import SHIPPED_LOCK, SuiteLock
from gptnt_ray.game.mission import KtaneMissionSpec, standard_id


@cache
def shipped_suites() -> SuiteLock:
    """Return every revision of the suites that ship with the package."""
    return SuiteLock.from_lock_path(SHIPPED_LOCK)


def is_official(mission: KtaneMissionSpec) -> bool:
    """Say whether a mission has the seed and all the modules of a shipped suite's, in any order and on any terms.

    Further modules make no difference, since the official ones are then mostly dealt as they are alone.
    """
    modules = Counter(map(standard_id, mission.components))
    return any(official <= modules for official in _official_modules().get(dealing_seed(mission), ()))


def dealing_seed(mission: KtaneMissionSpec) -> int:
    """Return the 32 bits of a mission's seed from which its modules and widgets are dealt."""
    return mission.seed % 2**32


@cache
def _official_modules() -> dict[int, list[Counter[str]]]:
    by_seed = defaultdict(list)
    for mission in shipped_suites().missions:
        by_seed[dealing_seed(mission)].append(Counter(mission.components))
    return by_seed
