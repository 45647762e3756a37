"""The actor that runs games and draws their pictures. It loads neither pydantic-ai nor Polars."""

import asyncio
import os
from collections import defaultdict
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from time import monotonic, process_time
from typing import ClassVar, cast
from weakref import WeakValueDictionary

from zlib_ng import zlib_ng

from gptnt_ray.cluster.actors.channel import Channel, Numbered, Receiver
from gptnt_ray.cluster.actors.remote_seat import ActorHandle, RemoteSeat, SeatId
from gptnt_ray.cluster.actors.replaceable_seat import ReplaceableSeat
from gptnt_ray.episode.episode import run_episode
from gptnt_ray.episode.events import Answer, End, Event, Failure
from gptnt_ray.episode.journal import EpisodeResult, Journal, event_of, line_of
from gptnt_ray.episode.spec import EpisodeSpec, Seat
from gptnt_ray.game.seat import PlayerRole
from gptnt_ray.ktane.settings import GameSettings
from gptnt_ray.results.finished import FinishedGame
from gptnt_ray.results.records import StoredGame
from gptnt_ray.simulator.pictures import paint_ahead
from gptnt_ray.simulator.simulator import Simulator
from gptnt_ray.system.process import freeze_heap

PAUSED = Failure(message="the run was stopped.", remedy="pause")
NAMES_REMEMBERED = 50_000
_GATHERING_S = 0.01  # for which a busy actor lets the calls of sync games gather. Their bombs stand still meanwhile


class Actor:
    """What all actors take: the calls of channels, and those by which the driver learns that one has died."""

    def __init__(self) -> None:
        self._receiver = Receiver(self)

    async def receive(self, sender: str, calls: Numbered) -> Numbered:
        """Take a channel's calls, and give the next replies that are ready for it."""
        return await self._receiver.exchange(sender, calls)

    async def process_id(self) -> int:
        """Answer at once."""
        return os.getpid()

    async def live(self) -> None:
        """Never return, so that the call fails when the actor dies."""
        await asyncio.Event().wait()


class CpuMeter:
    """Measures how busy this process is."""

    def __init__(self) -> None:
        self._read_at, self._cpu_used = monotonic(), process_time()

    def share(self) -> float:
        """Give the share of one core that it has used since the last reading."""
        now, cpu_used = monotonic(), process_time()
        share = min(1, (cpu_used - self._cpu_used) / max(now - self._read_at, 1e-3))
        self._read_at, self._cpu_used = now, cpu_used
        return share


@dataclass
class News:
    """What has happened in an actor's games since the driver last asked."""

    lines: defaultdict[str, bytearray] = field(default_factory=partial(defaultdict, bytearray))
    """For each journal, by episode id."""
    blocks: dict[str, bytes] = field(default_factory=dict)
    lost_seats: list[SeatId] = field(default_factory=list)
    """Those for which a real game waits."""
    ended: list[str] = field(default_factory=list)
    """The ids of the episodes whose results are in."""
    finished: dict[str, FinishedGame] = field(default_factory=dict)
    """By episode id."""
    cpu_share: float = 0


class GameActor(Actor):
    """Runs the episodes of one or more rooms. Their journals' new events wait here until the driver collects them."""

    def __init__(self, settings: GameSettings, display: int | None) -> None:
        super().__init__()
        self._settings, self._display = settings, display
        self.news = News()
        self.kept = set[str]()
        """The names of blocks that the driver need not be given again."""
        self._episodes: dict[str, asyncio.Task[EpisodeResult]] = {}
        self._replacements: dict[SeatId, asyncio.Future[ActorHandle]] = {}
        self._channels = WeakValueDictionary[tuple[ActorHandle, float], Channel]()
        self._file_maker = ThreadPoolExecutor(1)  # a file can take 0.1 s, and other bombs' wall clocks run meanwhile
        freeze_heap()
        self._cpu = CpuMeter()

    async def play(
        self,
        spec: EpisodeSpec,
        episode_id: str,
        players: Mapping[PlayerRole, ActorHandle],
        past: Sequence[Event],
        game: StoredGame | None = None,
    ) -> Failure | None:
        """Play on from `past`, and say what cut the game short. The driver frees the seats: we may not live to.

        If it finishes, `game` is in the news with its plays.
        """
        journal = Journal(past, sink := _Sink(self, episode_id))
        task = self._episodes[episode_id] = asyncio.create_task(self._play(spec, episode_id, players, journal))
        await asyncio.wait([task])
        del self._episodes[episode_id]
        failure = PAUSED if task.cancelled() else task.result().failure
        if game and not failure:
            finished = await asyncio.wrap_future(self._file_maker.submit(sink.finish, game, journal))
            self.news.finished[episode_id] = finished
        return failure

    async def draw_ahead(self, spec: EpisodeSpec) -> None:
        """Draw what a simulated game opens with. Most of that is the same for other games, and is kept."""
        await Simulator(spec.mission, spec.rules).observe(spec.seats["defuser"].observation)

    async def pause(self, episode_id: str) -> None:
        """Stop a game where it is."""
        if task := self._episodes.get(episode_id):
            task.cancel()

    async def collect(self) -> News:
        """Hand over the news."""
        news, self.news = self.news, News()
        news.cpu_share = self._cpu.share()
        return news

    async def reseat(self, seat_id: SeatId, player: ActorHandle) -> None:
        """Take the actor that is to hold a lost seat."""
        if not (awaited := self._replacements.pop(seat_id)).cancelled():
            awaited.set_result(player)

    async def _play(
        self, spec: EpisodeSpec, episode_id: str, players: Mapping[PlayerRole, ActorHandle], journal: Journal
    ) -> EpisodeResult:
        async def seated(role: PlayerRole, player: ActorHandle) -> Seat:
            channel = self._channel(player, _GATHERING_S if spec.clock == "step" else 0)
            seat = RemoteSeat(channel, (episode_id, role), spec.seats[role], self.kept)
            await seat.sit(spec.game_id if spec.is_restorable else None)
            return seat

        async def reseated(role: PlayerRole) -> Seat:
            return await seated(role, await self._replacement((episode_id, role)))

        async def open_seat(role: PlayerRole) -> Seat:
            seat = await seated(role, players[role])
            is_polled = spec.clock == "wall" and spec.seats[role].kind == "person"
            return seat if spec.is_restorable or is_polled else ReplaceableSeat(seat, partial(reseated, role))

        game = None
        if spec.own_modules:
            from gptnt_ray.players.module_types import add_packed_module_types  # it loads the players' libraries

            add_packed_module_types(spec.own_modules)
        if self._settings.backend != "simulator":
            from gptnt_ray.ktane.launcher import real_game  # its HTTP client would slow every simulator's start

            game = real_game(self._settings, spec.mission, self._display)
        elif (defuser := spec.seats["defuser"]).is_timed and defuser.observation.with_frames:
            paint_ahead((defuser.observation.dimensions.width, defuser.observation.dimensions.height))
        return await run_episode(spec, open_seat, game, journal)

    def _channel(self, player: ActorHandle, gap_s: float) -> Channel:
        return self._channels.setdefault((player, gap_s), Channel(player.receive.remote, gap_s))

    async def _replacement(self, seat_id: SeatId) -> ActorHandle:
        self._replacements[seat_id] = awaited = asyncio.get_running_loop().create_future()
        self.news.lost_seats.append(seat_id)
        return await awaited


@dataclass(frozen=True)
class _Sink:
    """Passes a journal's events to the news, and keeps them small, since they are most of a room's memory."""

    actor: GameActor
    episode_id: str
    _answers: list[tuple[Answer, bytes]] = field(default_factory=list)
    """Those whose records are only in their lines, which are compressed."""
    _field_sets: ClassVar[dict[frozenset[str], set[str]]] = {}

    def append(self, event: Event) -> None:
        self.actor.news.lines[self.episode_id] += (line := line_of(event))
        given = event.model_fields_set  # for a Step it is 2 KB, so equal ones are shared
        event.__pydantic_fields_set__ = self._field_sets.setdefault(frozenset(given), given)
        if isinstance(event, Answer) and event.reply and event.record:
            self._answers.append((event, zlib_ng.compress(line, 2)))
            event.record = None
        elif isinstance(event, End):
            self.actor.news.ended.append(self.episode_id)

    def finish(self, game: StoredGame, journal: Journal) -> FinishedGame:
        """Put the records back into the journal's answers, and make the game's file."""
        for answer, line in self._answers:
            answer.record = cast(Answer, event_of(zlib_ng.decompress(line))).record
        return FinishedGame.of(game, journal)

    def keep(self, blocks: Mapping[str, bytes]) -> None:
        if len(kept := self.actor.kept) > NAMES_REMEMBERED:
            kept.clear()
        self.actor.news.blocks |= {name: block for name, block in blocks.items() if name not in kept}
        kept.update(blocks)
