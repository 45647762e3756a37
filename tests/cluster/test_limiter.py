"""An endpoint's limits across several actors, with time and calls driven by the test."""

import math
import random

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from gptnt_ray.cluster.limits.budget import Budget
from gptnt_ray.cluster.limits.endpoint import Endpoint
from gptnt_ray.experiments.limits import CallLimits
from gptnt_ray.game.record import Usage
from gptnt_ray.game.seat import SeatError
from gptnt_ray.models.limiter import Permit, Quota, RateLimiter, UsageReport

RATE_LIMIT = SeatError("rate limit", "retry", None, True)


class Crowd:
    """Seats that ask again as soon as they are answered, by a server that takes `capacity` calls at once."""

    def __init__(self, clock, seats, seed=0, **limits):
        self.clock, self.dice = clock, random.Random(seed)
        self.endpoint = Endpoint("model", [CallLimits(**limits), CallLimits()], most_calls=2 * sum(seats))
        self.gates = [RateLimiter() for _ in seats]
        self.waiting, self.serving = [], []
        self.capacity, self.stray_share, self.peak, self.refused = math.inf, 0, 0, 0
        self.answered = dict.fromkeys(self.gates, 0)
        for gate, count in zip(self.gates, seats, strict=True):
            for _ in range(count):
                self.ask(gate)

    def ask(self, gate):
        self.waiting.append((gate, permit := Permit("play", 1000, 0, self.clock.now)))
        gate.queue(permit)

    def run(self, seconds):
        """Gives the calls answered. One takes about 2 s."""
        before, self.peak, self.refused = sum(self.answered.values()), 0, 0
        for _ in range(4 * seconds):
            self.clock.now += 0.25
            for gate in self.dice.sample(self.gates, len(self.gates)):
                self.endpoint.note_report(gate, gate.exchange(self.endpoint.quota_for(gate)))
                self.peak = max(self.peak, sum(each.calls_in_flight for each in self.gates))
            for gate, permit in [call for call in self.serving if self.dice.random() < 1 / 8]:
                self.serving.remove((gate, permit))
                self.answered[gate] += 1
                gate.note_reply(permit, Usage(1500, 500))
                self.end(gate, permit)
            for gate, permit in [call for call in self.waiting if call[1].answered.is_set()]:
                self.waiting.remove((gate, permit))
                if len(self.serving) < self.capacity and self.dice.random() >= self.stray_share:
                    self.serving.append((gate, permit))
                else:
                    self.refused += 1
                    gate.note_fault(permit, RATE_LIMIT)
                    self.end(gate, permit)
        return sum(self.answered.values()) - before

    def end(self, gate, permit):
        gate.release(permit)
        self.ask(gate)


@given(seats=st.lists(st.integers(1, 12), min_size=1, max_size=5), limit=st.integers(1, 20), seed=st.integers(0, 99))
@example(seats=[1, 2], limit=1, seed=0)
def test_a_stated_limit_is_never_passed_and_starves_no_actor(clock, seats, limit, seed):
    crowd = Crowd(clock, seats, seed, concurrency=limit)
    crowd.run(60)
    assert crowd.peak == min(limit, sum(seats))
    assert all(crowd.answered.values())


def test_no_call_starts_once_the_driver_has_gone_silent(clock):
    gate, permits = RateLimiter(), [Permit("play", 0, 0), Permit("play", 0, 0)]
    gate.exchange(Quota(lasts_s=1))
    for clock.now, permit in zip((0.9, 1.1), permits, strict=True):
        gate.queue(permit)
    assert [permit.answered.is_set() for permit in permits] == [True, False]
    gate.exchange(Quota(lasts_s=1))
    assert (permits[1].answered.is_set(), permits[1].refusal) == (True, None)


def test_the_limit_falls_to_what_the_endpoint_takes_and_recovers(clock):
    crowd = Crowd(clock, [32, 32])
    healthy = crowd.run(30)
    assert (crowd.peak, crowd.endpoint.limit) == (64, None)

    crowd.capacity = 8
    crowd.run(20)
    answered = crowd.run(300)
    assert crowd.endpoint.limit <= 10
    assert answered > 0.8 * (10 * healthy * 8 / 64)
    assert crowd.refused < 0.06 * answered

    crowd.capacity = math.inf
    crowd.run(60)
    assert (crowd.peak, crowd.endpoint.limit) == (64, None)


@pytest.mark.parametrize("stray_share", [0.01, 0.05])
def test_refusals_that_have_nothing_to_do_with_load_do_not_throttle(clock, stray_share):
    crowd = Crowd(clock, [64, 64])
    healthy = crowd.run(100)
    crowd.stray_share = stray_share
    assert crowd.run(100) > 0.85 * healthy


@pytest.mark.parametrize("limits", [{"requests_per_minute": 60}, {"tokens_per_minute": 120_000}])
def test_rates_hold_across_actors(clock, limits):
    crowd = Crowd(clock, [20, 5, 1], **limits)
    crowd.run(30)
    assert 0.85 * 300 < crowd.run(300) <= 300 + 5


def test_retry_after_pauses_every_actor(clock):
    endpoint, gates = Endpoint("model", [CallLimits()], 8), [RateLimiter(), RateLimiter()]

    def exchange():
        for gate in gates * 2:
            endpoint.note_report(gate, gate.exchange(endpoint.quota_for(gate)))

    exchange()
    gates[0].queue(refused := Permit("play", 0, 0))
    gates[0].note_fault(refused, SeatError("rate limit", "retry", 20, True))
    gates[0].release(refused)
    exchange()
    gates[1].queue(later := Permit("play", 0, 0, clock.now))
    for clock.now, is_called in ((19.9, False), (20.1, True)):
        exchange()
        assert later.answered.is_set() == is_called


def test_an_endpoint_that_never_answers_is_given_up_but_not_one_that_has(clock):
    for has_answered, is_thinking in ((False, False), (True, False), (False, True)):
        endpoint, gate, permit = Endpoint("model", [CallLimits()], 8), RateLimiter(), Permit("play", 0, 0)
        if has_answered:
            gate.note_reply(permit, Usage())
        if is_thinking:
            gate.queue(permit)
        for _ in range(8):
            clock.now += 5
            gate.note_fault(permit, SeatError("no connection", "retry"))
            endpoint.note_report(gate, gate.exchange(endpoint.quota_for(gate)))
        assert endpoint.refusal == (
            None if has_answered or is_thinking else "no connection (It has not answered once.)"
        )


def test_a_call_that_the_budget_cannot_pay_for_is_refused(clock):
    gate, tickets = RateLimiter(), [Permit("play", 0, usd=0.4) for _ in range(3)]
    gate.exchange(Quota(usd=1, usd_in_all=1))
    for permit in tickets:
        gate.queue(permit)
    assert [permit.answered.is_set() for permit in tickets] == [True, True, False]
    for permit in tickets[:2]:
        gate.charge("play", 0.35)
        gate.release(permit)
    assert [permit.refusal for permit in tickets] == [None, None, "budget_usd is used up."]


def test_the_last_actor_is_given_exactly_what_is_left():
    budget = Budget(1, 0, guess=lambda _: (0, 0))
    for actor, usd in enumerate((0.1, 0.2, 0.3)):
        budget.note_report(actor, UsageReport(usd_in_flight=usd, usd_wanted=1))
    assert budget.allow("last") == 0
    for actor in range(3):
        budget.forget(actor)
    assert budget.allow("last") == 1


@given(seats=st.lists(st.integers(1, 8), min_size=1, max_size=4), seed=st.integers(0, 99))
def test_actors_together_never_pass_the_cap_and_leave_less_than_one_call_of_it(clock, seats, seed):
    """Quotas and reports are each on their way for a while, and a call costs up to what was set aside."""
    dice, budget, billed = random.Random(seed), Budget(10, 0, guess=lambda _: (0, 0)), 0
    gates = [RateLimiter() for _ in seats]
    permits, letters = [], {}

    def ask(gate):
        permits.append((gate, permit := Permit("play", 0, 0.5, clock.now)))
        gate.queue(permit)

    for gate, count in zip(gates, seats, strict=True):
        for _ in range(count):
            ask(gate)
    for _ in range(5000):
        gate = dice.choice(gates)
        match letters.pop(gate, None):
            case None:
                letters[gate] = Quota(usd=budget.allow(gate), usd_in_all=budget.left)
            case Quota() as quota:
                letters[gate] = gate.exchange(quota)
            case report:
                budget.note_report(gate, report)
        for gate, permit in [each for each in permits if each[1].answered.is_set() and dice.random() < 0.3]:
            permits.remove((gate, permit))
            if not permit.refusal:
                gate.charge("play", usd := dice.choice([0.1, 0.5]))
                billed += usd
                gate.release(permit)
                ask(gate)
        if not permits:
            break
    assert (permits, 9.5 - 1e-9 < billed <= 10 + 1e-9) == ([], True)
