"""The limits of `rooms: auto`: one for the games of each endpoint, and one for all games, which the machines set."""

import math
from collections import Counter
from collections.abc import Mapping
from functools import partial

from gptnt_ray.cluster.batch import Batch, RoomLimit
from gptnt_ray.cluster.limits.endpoint import Endpoint
from gptnt_ray.cluster.limits.room_search import FIRST_LIMIT, RoomSearch
from gptnt_ray.episode.spec import EpisodeSpec
from gptnt_ray.models.limiter import UsageReport

ROOMS_PER_CPU = 8
"""The games that any CPU is given, even if they never wait for a model."""
REAL_TIME_ROOMS_PER_CPU = 4
_ROOM_BYTES, _ACTOR_BYTES = 4e6, 150e6  # a room was measured at 1.3 MB, and histories can be longer


class AutoRooms:
    """Counts the games in play, and says which limits a game must be within."""

    def __init__(self, batch: Batch, endpoints: Mapping[str, Endpoint]) -> None:
        """`endpoints` are by player."""
        self._rooms, self._is_real_time = batch.rooms, batch.is_real_time
        models = {name: endpoints[name] for name, spec in batch.players.items() if spec.endpoint is not None}
        self._searches = {endpoint: RoomSearch(endpoint.name) for endpoint in models.values()}
        self._by_player = {name: self._searches[endpoint].rooms for name, endpoint in models.items()}
        self._by_setup: dict[str, frozenset[RoomLimit]] = {}
        self._playing = Counter[frozenset[RoomLimit]]()
        self.total = RoomLimit("all games", ROOMS_PER_CPU, "to begin with")
        self._scripted = RoomLimit("games with no model", ROOMS_PER_CPU, f"{ROOMS_PER_CPU} for each CPU")
        batch.rooms.limits[:] = [*(search.rooms for search in self._searches.values()), self.total]
        for endpoint in self._searches:
            endpoint.on_report = partial(self._note_report, endpoint)

    @property
    def wanted(self) -> int:
        """The number of games that the cluster should have CPUs for. One on a slow model counts as part of a game."""
        playing = (search for search in self._searches.values() if search.rooms.playing)
        models = round(sum(each.rooms.limit * (1 if self._is_real_time else min(1, each.pace)) for each in playing))
        scripts = self._scripted.limit if self._scripted.playing or not self._searches else 0
        share = ROOMS_PER_CPU // REAL_TIME_ROOMS_PER_CPU if self._is_real_time else 1
        return max(FIRST_LIMIT, scripts, share * models)

    def limits_of(self, episode: EpisodeSpec) -> frozenset[RoomLimit]:
        """Give the limits of a game's endpoints, or that of games with none."""
        if episode.setup_id not in self._by_setup:
            limits = {self._by_player[name] for name in episode.players if name in self._by_player}
            self._by_setup[episode.setup_id] = frozenset(limits or {self._scripted})
        return self._by_setup[episode.setup_id]

    def games_like(self, episode: EpisodeSpec) -> int:
        """Count the games in play that have the same endpoints as this one."""
        return self._playing[self.limits_of(episode)]

    def count(self, episode: EpisodeSpec, change: int) -> None:
        """Count a game that begins, with 1, or that ends, with -1."""
        self._playing[limits := self.limits_of(episode)] += change
        for each in (self.total, *limits):
            each.count(change)

    def fit(self, cpus: int, memory: float) -> None:
        """Set the limit on all games, for machines with these CPUs and bytes."""
        self._scripted.limit = ROOMS_PER_CPU * max(1, cpus)
        if self._is_real_time:  # a bomb would be charged for any wait for a CPU
            by_cpus = REAL_TIME_ROOMS_PER_CPU * cpus, f"{REAL_TIME_ROOMS_PER_CPU} for each CPU, in real time"
        else:  # once games spend half of their time in our own code, more would only wait for a CPU
            open_calls = sum(search.open_calls for search in self._searches.values())
            by_cpus = self._scripted.limit + round(2 * open_calls), "limited by CPU"
        room_bytes = _ROOM_BYTES + _ACTOR_BYTES / (self._rooms.per_actor or math.inf)
        limit, self.total.reason = min(by_cpus, (memory / room_bytes, "what the memory holds"))
        self.total.limit = max(1, int(limit))

    def _note_report(self, endpoint: Endpoint, report: UsageReport) -> None:
        self._searches[endpoint].note(report, endpoint.waiting, endpoint.servers)
