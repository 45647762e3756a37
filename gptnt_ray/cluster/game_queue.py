"""The games still to play, in a lane for each setup, so that a slow model's games cannot take every room."""

from collections import Counter, deque
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from gptnt_ray.cluster.orders import GameOrder
from gptnt_ray.match.records import Play


@dataclass(eq=False)
class Entry:
    position: int
    order: GameOrder
    plays: list[Play] = field(default_factory=list)


class GameQueue:
    def __init__(self, orders: Iterable[GameOrder]) -> None:
        self._lanes: dict[str, deque[Entry]] = {}
        self._seated = Counter[str]()
        self.in_play = set[Entry]()
        for position, order in enumerate(orders):
            self._lanes.setdefault(order.setup_id, deque()).append(Entry(position, order))

    @property
    def heads(self) -> list[Entry]:
        return [lane[0] for lane in self._lanes.values() if lane]

    def next(self, is_ready: Callable[[GameOrder], bool], is_held_up: Callable[[GameOrder], bool]) -> Entry | None:
        """The game whose players are in the fewest games. Those whose calls are queueing already come last."""

        def rank(entry: Entry) -> tuple[bool, int, int]:
            return is_held_up(entry.order), max(self._seated[name] for name in entry.order.players), entry.position

        return min((entry for entry in self.heads if is_ready(entry.order)), key=rank, default=None)

    def begin(self, entry: Entry) -> None:
        self._lanes[entry.order.setup_id].remove(entry)
        self._seated.update(entry.order.players)
        self.in_play.add(entry)

    def end(self, entry: Entry, *, again: bool) -> None:
        self._seated.subtract(entry.order.players)
        self.in_play.remove(entry)
        if again:
            self._lanes.setdefault(entry.order.setup_id, deque()).appendleft(entry)

    def drop_lane(self, head: Entry) -> Iterable[Entry]:
        return self._lanes.pop(head.order.setup_id)
