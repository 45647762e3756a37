"""Whole batches in virtual time: the real admission, endpoints and limiters, against servers of many shapes."""

import heapq
import math
import random
from collections import Counter, OrderedDict, defaultdict, deque
from dataclasses import dataclass, field
from itertools import count
from types import SimpleNamespace

from gptnt_ray.cluster.admission import Admission
from gptnt_ray.cluster.batch import Batch, PoolSpec, Rooms
from gptnt_ray.cluster.limits.endpoint import endpoints_of
from gptnt_ray.cluster.queue import GameQueue
from gptnt_ray.episode.spec import EpisodeSpec, SeatSpec
from gptnt_ray.experiments.limits import CallLimits
from gptnt_ray.game.record import Usage
from gptnt_ray.game.seat import SeatError
from gptnt_ray.models.limiter import Permit, RateLimiter
from mocks.servers import EXCHANGE_S, Call, Server

SHARED_TOKENS, TURN_TOKENS = 3000, 200
ROLES = ("defuser", "expert")


@dataclass
class Model(Server):
    """A server whose conversations grow, and may have a finite prefix cache and a rate limit."""

    cache: float = math.inf
    """In tokens. The conversations that were used longest ago leave it first."""
    prefill_tokens: float = 4000
    """Reading this many that are not cached takes as long as a reply."""
    history_tokens: float = 40_000
    """So does a history of this many, even if it is cached."""
    hit_chance: float = 1
    reports_cache: bool = True
    calls_a_second: float = math.inf
    burst_s: float = 2
    fails_above: float = math.inf
    """With this many calls open, it answers another with a 500."""
    fail_chance: float = 0
    limits: CallLimits = field(default_factory=CallLimits)
    _cached: OrderedDict = field(default_factory=OrderedDict)
    _held: int = 0
    _full_at: float = 0

    def answer(self, dice, conversation, turn):
        """Gives a call's usage, and the time that it takes once it is worked on."""
        own, cached = TURN_TOKENS * (turn + 1), self._cached.pop(conversation, 0)
        self._cached[conversation], self._held = own, self._held + own - cached
        while self._held > self.cache:
            self._held -= self._cached.popitem(last=False)[1]
        cached *= dice.random() < self.hit_chance
        length = dice.lognormvariate(0, self.lengths)
        usage = Usage(SHARED_TOKENS + own, round(200 * length), (SHARED_TOKENS + cached) * self.reports_cache)
        work = length + (own - cached) / self.prefill_tokens + own / self.history_tokens
        return usage, self.seconds * work * dice.lognormvariate(0, self.noise)

    def refuses(self, now):
        if len(self.working) + len(self.queue) >= self.refuses_above or self._full_at - now > self.burst_s:
            return True
        self._full_at = max(self._full_at, now) + 1 / self.calls_a_second
        return False

    def fails(self, dice):
        is_unlucky = self.fail_chance and dice.random() < self.fail_chance
        return is_unlucky or len(self.working) + len(self.queue) >= self.fails_above


class Simulation:
    """Plays `games` for each pairing of `models`, which are by name. A player that is not among them is a script.

    A pairing may have a condition's name as its third word.
    """

    def __init__(
        self, clock, models, games=110, rooms="auto", pairings=None, rounds=(10, 50), seed=0, kind="step", **machine
    ):
        """Each game lasts for a number of `rounds` in that range. Its `kind` is its clock."""
        self.clock, self.models, self.dice, self.began_at = clock, models, random.Random(seed), clock.now
        self.machine = SimpleNamespace(**{"cpus": 2, "memory": 16e9, "turn_s": 0.003, **machine}, free_at=0)
        pairings = pairings or [(name, name) for name in models]
        episodes = [_episode(pairing, kind) for _ in range(games) for pairing in pairings]
        self.turns = [2 * self.dice.randint(*rounds) for _ in episodes]
        players = {name: _player(name, models.get(name)) for pairing in pairings for name in pairing[:2]}
        self.rooms = Rooms(len(episodes), is_auto=True) if rooms == "auto" else Rooms(rooms)
        self.endpoints, self.queue = endpoints_of(players, 2 * self.rooms.count), GameQueue(episodes)
        nodes = SimpleNamespace(usable={"": self.machine}, memory={"": self.machine.memory})
        rest = SimpleNamespace(nodes=nodes, is_due=lambda models: True), SimpleNamespace(running=set()), ()
        self.admission = Admission(Batch(episodes, self.rooms, players, {}, {}), self.queue, self.endpoints, *rest)
        self.limiters, self.waiting = {name: RateLimiter() for name in models}, defaultdict(deque)
        self.events, self.numbers, self.done, self.ended, self.most_playing = [], count(), [], [], 0
        self.failures = Counter()
        """For each turn of each game."""
        for name in models if kind != "step" else ():
            self.limiters[name].timed_seats.add(name)
        for model in models.values():
            model.as_of = clock.now
        self.after(0, self.tick)

    def play(self, seconds=math.inf):
        """Goes on for that long, or to the batch's end, and gives the games that ended in each hour of it."""
        began, before = self.clock.now, len(self.ended)
        while len(self.ended) < len(self.turns) and self.clock.now < began + seconds:
            due, name = min(
                ((model.next_reply_at, name) for name, model in self.models.items()), default=(math.inf, "")
            )
            if due <= self.events[0][0]:
                self.clock.now = due
                self.reply(name)
            else:
                self.clock.now, _, action, arguments = heapq.heappop(self.events)
                action(*arguments)
        return 3600 * (len(self.ended) - before) / (self.clock.now - began)

    def limit(self, name):
        return next(each for each in self.rooms.limits if each.name == name)

    def after(self, seconds, action, *arguments):
        heapq.heappush(self.events, (self.clock.now + seconds, next(self.numbers), action, arguments))

    def tick(self):
        for name, limiter in self.limiters.items():
            endpoint = self.endpoints[name]
            endpoint.note_report(name, limiter.exchange(endpoint.quota_for(name)))
            self.send_granted(name)
        self.fill_rooms()
        self.after(EXCHANGE_S, self.tick)

    def fill_rooms(self):
        while game := self.admission.next_game():
            self.queue.begin(game)
            self.admission.begin(game.episode)
            self.most_playing = max(self.most_playing, len(self.queue.in_play))
            self.prepare(game, 0)

    def prepare(self, game, turn):
        """Spends the CPU time of a turn, or ends the game."""
        if turn == self.turns[game.position]:
            self.queue.end(game, again=False)
            self.admission.end(game.episode)
            self.ended.append(game.episode.setup_id)
            self.fill_rooms()
        else:
            machine = self.machine
            machine.free_at = max(machine.free_at, self.clock.now) + machine.turn_s / machine.cpus
            self.after(machine.free_at - self.clock.now, self.ask, game, turn)

    def ask(self, game, turn):
        if (name := game.episode.seats[ROLES[turn % 2]].player) not in self.models:
            self.prepare(game, turn + 1)
            return
        self.waiting[name].append((game, turn, permit := Permit("game", 0, 0, self.clock.now)))
        self.limiters[name].queue(permit)
        self.send_granted(name)

    def send_granted(self, name):
        model, limiter, waiting, now = self.models[name], self.limiters[name], self.waiting[name], self.clock.now
        while waiting and waiting[0][-1].answered.is_set():
            game, turn, permit = waiting.popleft()
            if model.refuses(now):
                limiter.note_fault(permit, SeatError("rate limit", "retry", 1, True))
                limiter.release(permit)
                self.after(1, self.ask, game, turn)
                continue
            if model.fails(self.dice):
                limiter.note_fault(permit, SeatError("internal error", "retry"))
                limiter.release(permit)
                self.after(min(60, 0.5 * 2 ** self.failures[game, turn]), self.ask, game, turn)
                self.failures[game, turn] += 1
                continue
            answer = model.answer(self.dice, (game, turn % 2), turn // 2)
            model.queue.append(Call(next(self.numbers), game, turn, permit, *answer, sent_at=now))
            model.run_until(now)

    def reply(self, name):
        model, limiter = self.models[name], self.limiters[name]
        model.run_until(self.clock.now)
        *_, call = heapq.heappop(model.working)
        model.run_until(self.clock.now)
        call.seconds = self.clock.now - call.sent_at
        limiter.note_reply(call.permit, call.usage)
        call.charged = limiter.note_time(call.permit, call.usage, call.seconds)
        limiter.release(call.permit)
        self.done.append(call)
        self.send_granted(name)
        self.prepare(call.room, call.turn + 1)


def _episode(pairing, clock):
    seats = {role: SeatSpec(None, None, name) for role, name in zip(ROLES, pairing[:2], strict=True)}
    return EpisodeSpec(None, seats, clock, setup_id=" ".join(pairing))


def _player(name, model):
    return PoolSpec(name, {}, 1, model.limits if model else CallLimits(), {}, endpoint=name if model else None)
