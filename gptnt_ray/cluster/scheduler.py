"""Keep every room busy. The driver hears of a game only when it ends."""

import asyncio
from collections import Counter, deque
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import count
from time import monotonic
from typing import Protocol

from ray.exceptions import RayError

from gptnt_ray.cluster.actors.game import describe, seat_id
from gptnt_ray.cluster.background import Tasks, answer
from gptnt_ray.cluster.batch import Batch, EpisodeSpec
from gptnt_ray.cluster.limits.budget import Budget
from gptnt_ray.cluster.limits.endpoint import Endpoint, endpoints_of
from gptnt_ray.cluster.nodes import PATIENCE_S, Nodes
from gptnt_ray.cluster.pools import GamePool, HumanPool, ManagedActor, PlayerPool, Services
from gptnt_ray.cluster.serving.fleet import ReplicaManager
from gptnt_ray.cluster.serving.waves import Gpus, Models, plan_waves
from gptnt_ray.episode.journal import EpisodeResult, Failure
from gptnt_ray.game.seat import PlayerRole


@dataclass(eq=False)
class QueuedGame:
    position: int
    order: EpisodeSpec
    plays: list[EpisodeResult] = field(default_factory=list)


class GameQueue:
    def __init__(self, orders: Iterable[EpisodeSpec]) -> None:
        self._lanes: dict[str, deque[QueuedGame]] = {}
        self._seated = Counter[str]()
        self.in_play = set[QueuedGame]()
        for position, order in enumerate(orders):
            self._lanes.setdefault(order.setup_id, deque()).append(QueuedGame(position, order))

    @property
    def heads(self) -> list[QueuedGame]:
        return [lane[0] for lane in self._lanes.values() if lane]

    def next(
        self, is_ready: Callable[[EpisodeSpec], bool], is_held_up: Callable[[EpisodeSpec], bool]
    ) -> QueuedGame | None:
        """The game whose players are in the fewest games. Those whose calls are queueing already come last."""

        def rank(entry: QueuedGame) -> tuple[bool, int, int]:
            return is_held_up(entry.order), max(self._seated[name] for name in entry.order.players), entry.position

        return min((entry for entry in self.heads if is_ready(entry.order)), key=rank, default=None)

    def begin(self, entry: QueuedGame) -> None:
        self._lanes[entry.order.setup_id].remove(entry)
        self._seated.update(entry.order.players)
        self.in_play.add(entry)

    def end(self, entry: QueuedGame, *, again: bool) -> None:
        self._seated.subtract(entry.order.players)
        self.in_play.remove(entry)
        if again:
            self._lanes.setdefault(entry.order.setup_id, deque()).appendleft(entry)

    def drop_lane(self, head: QueuedGame) -> Iterable[QueuedGame]:
        return self._lanes.pop(head.order.setup_id)


_THE_GAME, _THE_RUN = "The game", "The run"
_PLAYS_PER_GAME = 3
_FAILED_GAMES_IN_A_ROW = 3
_TICK_S, _SETTLING_S = 0.2, 0.5


class Recorder(Protocol):
    """Whoever keeps the run's records."""

    stopped: dict[str, str]
    """What had games left unplayed, with the reason."""

    @property
    def can_keep(self) -> bool: ...

    def keep(self, order: EpisodeSpec, plays: list[EpisodeResult]) -> None: ...

    def note(self, text: str) -> None: ...

    def tick(self, running: int, endpoints: Sequence[Endpoint]) -> None: ...


class Scheduler:
    def __init__(self, batch: Batch, budget: Budget, clerk: Recorder) -> None:
        self._batch, self._budget, self._clerk = batch, budget, clerk
        self._queue = GameQueue(batch.orders)
        self._nodes = Nodes(clerk.note)
        self._fleet = ReplicaManager(batch.served, self._nodes, clerk.note)
        self._tasks = Tasks()
        services = Services(self._nodes, self._fleet, budget, self._tasks)
        endpoints = endpoints_of(batch.players, most_calls=2 * batch.rooms.count + len(batch.humans))
        self._players = {name: PlayerPool(order, endpoints[name], services) for name, order in batch.players.items()}
        self._humans = {n: HumanPool(order, self._nodes, self._tasks, clerk.note) for n, order in batch.humans.items()}
        self._everyone: dict[str, PlayerPool | HumanPool] = {**self._players, **self._humans}
        self._endpoints = list(dict.fromkeys(endpoints[n] for n, p in batch.players.items() if p.address is not None))
        self._failed_in_a_row = Counter[str]()
        self._play_numbers = count()
        self._a_game_ended = asyncio.Event()
        self._nodes_seen_at = monotonic()

    async def run(self) -> None:
        """Raises InputError if the cluster can never play this batch."""
        await self._nodes.survey()
        self._hosts = GamePool(self._batch.rooms, self._nodes)
        _waves(self._batch, self._nodes)
        self._tasks.start(self._nodes.watch())
        self._tasks.start(self._fleet.run(self._pairings_left))
        try:
            await self._play_all()
        finally:
            await self._wind_up()

    async def _play_all(self) -> None:
        while True:
            self._tasks.raise_any_failure()
            self._a_game_ended.clear()
            self._drop_the_hopeless()
            self._fill_rooms()
            self._clerk.tick(len(self._queue.in_play), self._endpoints)
            if not self._queue.in_play and not (self._queue.heads and self._clerk.can_keep):
                return
            with suppress(TimeoutError):
                async with asyncio.timeout(_TICK_S):
                    await self._a_game_ended.wait()

    async def _wind_up(self) -> None:
        ending = self._tasks.cancel()  # first, or the games in play would be stored as failures
        self._hosts.close()
        with suppress(TimeoutError):
            async with asyncio.timeout(_SETTLING_S):
                await asyncio.gather(*(copies.settle() for copies in self._everyone.values()))
        for copies in self._everyone.values():
            copies.close()
        self._keep_failed(self._queue.in_play)
        for head in self._queue.heads:
            self._keep_failed(self._queue.drop_lane(head))
        await ending

    def _fill_rooms(self) -> None:
        queue = self._queue
        while self._hosts.has_vacancy and self._clerk.can_keep:
            if (entry := queue.next(self._is_ready, self._is_held_up)) is None:
                return
            if self._budget.can_start(entry.order):
                self._begin(entry)
            elif queue.in_play:  # a cheaper game may not go first, or the dearer setups would never be played
                return
            else:
                left = max(0, self._budget.cap - self._budget.spent)
                self._clerk.stopped[_THE_RUN] = f"the ${left:.2f} left of budget_usd may not pay for another game."
                self._keep_failed(queue.drop_lane(entry))

    def _begin(self, entry: QueuedGame) -> None:
        play_id = str(next(self._play_numbers))
        self._queue.begin(entry)
        self._budget.open(play_id, entry.order)
        copies = {role: self._everyone[seat.player].take() for role, seat in entry.order.seats.items()}
        self._tasks.start(self._play(entry, play_id, self._hosts.take(), copies))

    async def _play(
        self, entry: QueuedGame, play_id: str, host: ManagedActor, copies: Mapping[PlayerRole, ManagedActor]
    ) -> None:
        order, posts = entry.order, (host, *copies.values())
        try:
            play: EpisodeResult = await answer(
                host.actor.play.remote(order, play_id, {r: c.actor for r, c in copies.items()})
            )
        except RayError as error:
            play = EpisodeResult(failure=Failure(message=describe(error), remedy="replay"))
        entry.plays.append(play)
        self._budget.close(play_id, order, play)
        for role, copy in copies.items():
            copy.actor.leave.remote(seat_id(play_id, role))
        if play.failure:
            await asyncio.gather(*(post.check() for post in posts))
        for post in posts:
            post.games -= 1
        self._judge(entry)
        again = play.failure is not None and not _is_given_up(entry)
        self._queue.end(entry, again=again)
        if not again:
            self._clerk.keep(order, entry.plays)
        self._a_game_ended.set()

    def _judge(self, entry: QueuedGame) -> None:
        """Stop a player, or the game, whose fault no replay can mend, or who has failed several games in a row."""
        order, failure = entry.order, entry.plays[-1].failure
        if failure is None:
            for name in (_THE_GAME, *order.players):
                self._failed_in_a_row[name] = 0
            return
        name = _THE_GAME if failure.role is None else order.seats[failure.role].player
        self._failed_in_a_row[name] += _is_given_up(entry)
        if failure.remedy == "stop" or self._failed_in_a_row[name] >= _FAILED_GAMES_IN_A_ROW:
            self._stop(name, failure.message)

    def _stop(self, name: str, reason: str) -> None:
        if name not in self._clerk.stopped:
            self._clerk.stopped[name] = reason
            self._clerk.note(f"No more games will start for {name.replace(_THE_GAME, 'anyone')}: {reason}")

    def _drop_the_hopeless(self) -> None:
        if self._hosts.has_vacancy or self._queue.in_play:
            self._nodes_seen_at = monotonic()
        elif monotonic() - self._nodes_seen_at > PATIENCE_S:
            self._stop(_THE_GAME, f"no node has been able to play for {PATIENCE_S} s.")
        for name, copies in self._players.items():
            if copies.refusal:
                self._stop(name, copies.refusal)
        for head in self._queue.heads:
            if not self._clerk.stopped.keys().isdisjoint((_THE_GAME, *head.order.players)):
                self._keep_failed(self._queue.drop_lane(head))

    def _keep_failed(self, entries: Iterable[QueuedGame]) -> None:
        for entry in entries:
            if entry.plays:
                self._clerk.keep(entry.order, entry.plays)

    def _pairings_left(self) -> set[Models]:
        return {self._batch.served_for(entry.order) for entry in (*self._queue.heads, *self._queue.in_play)}

    def _is_ready(self, order: EpisodeSpec) -> bool:
        return self._has_room(order) and all(map(self._can_serve_more, self._batch.served_for(order)))

    def _has_room(self, order: EpisodeSpec) -> bool:
        """A person is in one game at a time. On the simulator it is beside the rooms, so neither waits on the other."""
        rooms, in_play = self._batch.rooms, self._queue.in_play
        if any(self._humans[name].is_seated for name in order.humans):
            return False
        if not self._humans or rooms.game.backend != "simulator":
            return len(in_play) < rooms.count
        return bool(order.humans) or sum(not entry.order.humans for entry in in_play) < rooms.count

    def _can_serve_more(self, model: str) -> bool:
        """A conversation stays where it begins, so the first replica that is up may not take them all."""
        if (share := self._fleet.share_up(model)) in (0, 1):
            return bool(share)
        playing = sum(model in self._batch.served_for(entry.order) for entry in self._queue.in_play)
        return playing < share * self._batch.rooms.count

    def _is_held_up(self, order: EpisodeSpec) -> bool:
        return any(self._players[name].endpoint.waiting for name in order.players - order.humans)


def _is_given_up(entry: QueuedGame) -> bool:
    failure = entry.plays[-1].failure
    return len(entry.plays) == _PLAYS_PER_GAME or (failure is not None and failure.remedy == "fail")


async def survey(batch: Batch, note: Callable[[str], None]) -> list[Models]:
    """The waves of served models. Raises InputError if the cluster can never play this batch."""
    nodes = Nodes(note)
    await nodes.survey()
    GamePool(batch.rooms, nodes)
    return _waves(batch, nodes)


def _waves(batch: Batch, nodes: Nodes) -> list[Models]:
    gpus = Gpus({name: model.serving for name, model in batch.served.items()}, nodes.gpus)
    return list(plan_waves(set(map(batch.served_for, batch.orders)), gpus))
