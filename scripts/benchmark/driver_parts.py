"""What the driver spends on a game, an actor and a room, for sizing a cluster.

    python -m scripts.benchmark.driver_parts

Its synthetic games have only their last three turns, so that little of the cost is that of turns.
"""

from dataclasses import replace
from typing import Any, NamedTuple

from scripts.benchmark.finding import Options
from scripts.benchmark.mock import mock_model
from scripts.benchmark.project import new_project
from scripts.benchmark.recorded_turns import record_games, watch_driver

_MANIFEST = {"players": ["mock"], "suites": ["single-self-sync"], "only": {"seeds": [234], "modules": ["Wires"]}}
_WAITING_S, _WINDOW_S = 20, 5
_FEW, _MANY, _ACTORS = 20, 4020, 20


class _Figures(NamedTuple):
    cpu_s: float
    """From the first game's start to the last one's end."""
    usual_cores: float
    bytes_before: float
    usual_bytes: float


def _run(games: int, seconds: float, **keys: Any) -> _Figures:
    """Each game waits for this long, and then hands over its turns and ends."""
    with new_project(Options(False, None, None, ())) as project, mock_model() as mock:
        project.add_player(mock)
        ((key, whole),) = record_games(project, _MANIFEST).items()
        last = [piece for pieces, _ in whole.turns[-3:] for piece in pieces]
        recordings = {key: replace(whole, turns=[(last, {})], turn_s=seconds)}
        usage, began, ended = watch_driver(project, {**_MANIFEST, "attempts_per_mission": games, **keys}, recordings)
    # Just before the first game ends, all have begun and the driver only waits.
    waiting = began + seconds - _WINDOW_S, began + seconds
    cores, in_play = usage.cpu_between(*waiting) / _WINDOW_S, usage.peak_between(*waiting)
    return _Figures(usage.cpu_between(began, ended), cores, 1e9 * usage.peak_between(end=began), 1e9 * in_play)


def main() -> None:
    few = _run(_FEW, _WAITING_S, rooms=_FEW, rooms_per_actor=_FEW)
    print(
        f"At rest, with two actors: {1e3 * few.usual_cores:.0f} ms of CPU a second, in {few.usual_bytes / 1e6:.0f} MB"
    )
    spread = _run(_FEW, _WAITING_S, rooms=_FEW, rooms_per_actor=_FEW // _ACTORS)
    print(f"Each more game actor: {1e3 * (spread.usual_cores - few.usual_cores) / (_ACTORS - 1):.1f} ms a second")
    crowd, more = _run(_MANY, _WAITING_S, rooms=_MANY, rooms_per_actor=_MANY), _MANY - _FEW
    room_bytes = (crowd.usual_bytes - crowd.bytes_before - few.usual_bytes + few.bytes_before) / more
    room_cores = (crowd.usual_cores - few.usual_cores) / more
    print(f"Each room in play: {1e6 * room_cores:.1f} µs a second, and {room_bytes / 1e3:.1f} KB")
    print(f"Each planned game: {(crowd.bytes_before - few.bytes_before) / more / 1e3:.1f} KB")
    print(f"Each game begun and ended, with many others: {1e3 * (crowd.cpu_s - few.cpu_s) / more:.2f} ms")
    print(f"The same, alone: {1e3 * _run(500, 0.01, rooms=1).cpu_s / 500:.2f} ms")


if __name__ == "__main__":
    main()
