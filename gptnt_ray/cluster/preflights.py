"""Keep track of which models have passed their preflight. No game of a model begins before that."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping

from gptnt_ray.cluster.background import Tasks
from gptnt_ray.cluster.batch import Batch
from gptnt_ray.cluster.pools.players import PlayerPool
from gptnt_ray.game.record import Served
from gptnt_ray.game.seat import SeatError
from gptnt_ray.models.limiter import ReplicaGoneError
from gptnt_ray.players.preflight import most_pictures

_FAULTS_IN_A_ROW = 3


class Preflights:
    """Has an actor of each model send its preflight, when a game first needs the model."""

    def __init__(
        self,
        batch: Batch,
        pools: Mapping[str, PlayerPool],
        tasks: Tasks,
        passed: Callable[[str, Served, list[str]], None],
        failed: Callable[[str, SeatError], None],
    ) -> None:
        """`passed` is given a player's name, what it serves and any cautions."""
        self._batch, self._pools, self._tasks, self._passed, self._failed = batch, pools, tasks, passed, failed
        self._due = {name for name, spec in batch.players.items() if spec.endpoint is not None}
        self.running = set[str]()
        self._faults = Counter[str]()

    def start_any_due(self, players: Iterable[str]) -> bool:
        """Start the preflights that these players lack, and say whether there were any."""
        names = self._due.intersection(players)
        self.running |= names
        for name in names:
            self._tasks.start(self._run(name))
        return bool(names)

    async def _run(self, name: str) -> None:
        pool, configs = self._pools[name], self._batch.players[name].configs
        seats = {
            (seat.config_key, episode.mission.requires_multiple_images_per_observation)
            for episode in self._batch.episodes
            for seat in episode.seats.values()
            if seat.player == name
        }
        pictures = most_pictures((configs[key], is_blinking) for key, is_blinking in seats)
        try:
            cautions = await pool.preflight(sorted({key for key, _ in seats}), pictures)
            self._due.remove(name)
            self._passed(name, pool.served, cautions)
        except ReplicaGoneError:
            pass  # it is still due, and goes to another replica
        except SeatError as fault:
            self._faults[name] += 1
            if fault.action not in ("retry", "resume") or self._faults[name] >= _FAULTS_IN_A_ROW:
                self._failed(name, fault)
        finally:
            self.running.remove(name)
