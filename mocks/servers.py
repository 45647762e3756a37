"""Model servers and rooms in virtual time, joined by the real limiters and endpoint."""

import heapq
import math
import random
from collections import deque
from dataclasses import dataclass, field
from itertools import count
from statistics import fmean

from gptnt_ray.cluster.limits.endpoint import Endpoint
from gptnt_ray.experiments.limits import CallLimits
from gptnt_ray.game.record import Usage
from gptnt_ray.game.seat import SeatError
from gptnt_ray.models.limiter import Permit, RateLimiter

EXCHANGE_S = 0.25
HARNESS_S = 0.02


@dataclass
class Server:
    """It works on `slots` calls at once and queues the rest. Each call at work slows all of them by `batching`."""

    seconds: float = 2
    slots: float = math.inf
    batching: float = 0
    noise: float = 0
    """The standard deviation of the logarithm of a call's time, beyond what its tokens explain."""
    lengths: float = 0
    """The same for its output tokens."""
    refuses_above: float = math.inf
    outside_load: tuple[float, float] = (math.inf, 1)
    """From when it is how many times slower, for a reason that is not our load."""
    queue: deque = field(default_factory=deque)
    working: list = field(default_factory=list)
    progress: float = 0
    as_of: float = 0

    def draw(self, dice, turn):
        """Gives a call's usage, and the time that it would take alone."""
        usage = Usage(2000 + 300 * (turn % 40), round(200 * dice.lognormvariate(0, self.lengths)))
        by_tokens = 0.1 + usage.input_tokens / 40_000 + usage.output_tokens / 250 if self.lengths else 1
        return usage, self.seconds * by_tokens * dice.lognormvariate(0, self.noise)

    @property
    def stretch(self):
        return 1 + self.batching * max(0, len(self.working) - 1)

    @property
    def next_reply_at(self):
        return self.as_of + (self.working[0][0] - self.progress) * self.stretch if self.working else math.inf

    def run_until(self, now):
        self.progress, self.as_of = self.progress + (now - self.as_of) / self.stretch, now
        while self.queue and len(self.working) < self.slots:
            call = self.queue.popleft()
            heapq.heappush(self.working, (self.progress + call.alone, call.number, call))


@dataclass
class Call:
    number: int
    room: int
    turn: int
    permit: Permit
    usage: Usage
    alone: float
    sent_at: float = 0
    seconds: float = 0
    charged: float = 0


class Rooms:
    """Each room makes one call after another, through one of the actors. With several servers, those are replicas."""

    def __init__(self, clock, servers, rooms=32, actors=1, timed=None, seed=0, **limits):
        self.clock, self.servers, self.dice = clock, servers, random.Random(seed)
        self.endpoint = Endpoint("model", [CallLimits(**limits)], most_calls=2 * rooms)
        self.limiters = [RateLimiter() for _ in range(actors * len(servers))]
        self.waiting = [deque() for _ in self.limiters]
        self.events, self.numbers, self.done, self.refused, self.notices = [], count(), [], 0, []
        for room in range(rooms):
            if timed is None or room in timed:
                self.limiters[room % len(self.limiters)].timed_seats.add(room)
            self.after(0, self.ask, room, 0)
        for actor in range(len(self.limiters)):
            self.after(self.dice.uniform(0, EXCHANGE_S), self.exchange, actor)

    def play(self, calls):
        """Goes on until that many more calls are answered, and gives them."""
        before = len(self.done)
        while len(self.done) < before + calls:
            server = min(self.servers, key=lambda each: each.next_reply_at)
            if server.next_reply_at <= self.events[0][0]:
                self.clock.now = server.next_reply_at
                self.reply(server)
            else:
                self.clock.now, _, action, arguments = heapq.heappop(self.events)
                action(*arguments)
            self.send_granted()
        return self.done[before:]

    def after(self, seconds, action, *arguments):
        heapq.heappush(self.events, (self.clock.now + seconds, next(self.numbers), action, arguments))

    def exchange(self, actor):
        quota = self.endpoint.quota_for(actor, actor % len(self.servers))
        self.endpoint.note_report(actor, self.limiters[actor].exchange(quota))
        if self.endpoint.notice:
            self.notices.append(self.endpoint.notice)
        self.after(EXCHANGE_S, self.exchange, actor)

    def ask(self, room, turn):
        actor, permit = room % len(self.limiters), Permit("game", 0, 0, self.clock.now)
        drawn = self.servers[actor % len(self.servers)].draw(self.dice, turn)
        self.waiting[actor].append(Call(next(self.numbers), room, turn, permit, *drawn))
        self.limiters[actor].queue(permit)

    def send_granted(self):
        for actor, waiting in enumerate(self.waiting):
            server, limiter = self.servers[actor % len(self.servers)], self.limiters[actor]
            while waiting and waiting[0].permit.answered.is_set():
                call = waiting.popleft()
                if len(server.working) + len(server.queue) >= server.refuses_above:
                    self.refused += 1
                    limiter.note_fault(call.permit, SeatError("rate limit", "retry", None, True))
                    limiter.release(call.permit)
                    self.after(0.5, self.ask, call.room, call.turn)
                    continue
                call.sent_at, (since, slower) = self.clock.now, server.outside_load
                call.alone *= slower if call.sent_at >= since else 1
                server.queue.append(call)
                server.run_until(self.clock.now)

    def reply(self, server):
        server.run_until(self.clock.now)
        *_, call = heapq.heappop(server.working)
        server.run_until(self.clock.now)
        call.seconds, limiter = self.clock.now - call.sent_at, self.limiters[call.room % len(self.limiters)]
        limiter.note_reply(call.permit, call.usage)
        call.charged = limiter.note_time(call.permit, call.usage, call.seconds)
        limiter.release(call.permit)
        self.done.append(call)
        self.after(HARNESS_S, self.ask, call.room, call.turn + 1)


def overcharge(calls):
    """How many times as long they took as they would have alone."""
    return fmean(call.seconds for call in calls) / fmean(call.alone for call in calls)


def charge(calls):
    """The same for the time that the `model` clock charged for them."""
    return fmean(call.charged for call in calls) / fmean(call.alone for call in calls)


def concurrency(calls):
    """How many calls' worth of work was done at a time."""
    ends = [call.sent_at + call.seconds for call in calls]
    return sum(call.alone for call in calls) / (max(ends) - min(ends))
