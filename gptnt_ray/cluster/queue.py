"""The games that a run has still to play."""

from collections import Counter, deque
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Generic

from gptnt_ray.cluster.batch import Work


@dataclass(eq=False)
class QueuedGame(Generic[Work]):
    """An owed game, with its place in the batch."""

    position: int
    episode: Work
    faults: int = 0
    """How often it has been cut short since it last got further."""
    is_begun: bool = False


class GameQueue(Generic[Work]):
    """The games still to play, in a queue for each setup, so that a slow model's games cannot take every room."""

    def __init__(self, episodes: Iterable[Work]) -> None:
        self._by_setup: dict[str, deque[QueuedGame[Work]]] = {}
        self.seated = Counter[str]()
        self.in_play = set[QueuedGame[Work]]()
        for position, episode in enumerate(episodes):
            self._by_setup.setdefault(episode.setup_id, deque()).append(QueuedGame(position, episode))

    @property
    def heads(self) -> list[QueuedGame[Work]]:
        """The next game of each setup."""
        return [games[0] for games in self._by_setup.values() if games]

    def waiting(self, head: QueuedGame[Work]) -> int:
        """Count the waiting games of this one's setup."""
        return len(self._by_setup[head.episode.setup_id])

    def begin(self, queued: QueuedGame[Work]) -> None:
        """Mark a game as in play."""
        self._by_setup[queued.episode.setup_id].remove(queued)
        self.seated.update(queued.episode.players)
        self.in_play.add(queued)
        queued.is_begun = True

    def end(self, queued: QueuedGame[Work], *, again: bool) -> None:
        """Mark a game as ended, and with `again` put it back at the front."""
        self.seated.subtract(queued.episode.players)
        self.in_play.remove(queued)
        if again:
            self._by_setup.setdefault(queued.episode.setup_id, deque()).appendleft(queued)

    def drop_setup(self, head: QueuedGame[Work]) -> None:
        """Remove all waiting games of this one's setup."""
        del self._by_setup[head.episode.setup_id]
