"""Tell which missions deal a bomb of a shipped suite."""

from functools import cache

from gptnt_ray.experiments.lock import SHIPPED_LOCK, SuiteLock
from gptnt_ray.game.mission import KtaneMissionSpec, standard_id


@cache
def shipped_suites() -> SuiteLock:
    """Return every revision of the suites that ship with the package."""
    return SuiteLock.from_lock_path(SHIPPED_LOCK)


def is_official(mission: KtaneMissionSpec) -> bool:
    """Say whether a mission has the seed and the modules of a shipped suite's, in any order and on any other terms."""
    return _bomb_key(mission) in _official_keys()


def dealing_seed(mission: KtaneMissionSpec) -> int:
    """Return the 32 bits of a mission's seed from which its modules and widgets are dealt."""
    return mission.seed % 2**32


def _bomb_key(mission: KtaneMissionSpec) -> tuple[int, tuple[str, ...]]:
    return dealing_seed(mission), tuple(sorted(map(standard_id, mission.components)))


@cache
def _official_keys() -> frozenset[tuple[int, tuple[str, ...]]]:
    return frozenset(map(_bomb_key, shipped_suites().missions))
