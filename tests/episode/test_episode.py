import asyncio
import time
from dataclasses import dataclass, field, replace
from functools import partial

import pytest

from gptnt_ray.episode import clocks
from gptnt_ray.episode.clocks import Latency
from gptnt_ray.game.actions import KtaneGameplayInput
from gptnt_ray.game.observation import ObservationConfig
from gptnt_ray.game.record import Usage
from gptnt_ray.game.seat import PlayerProtocol, Reply, SeatError
from gptnt_ray.models.limiter import Quota, RateLimiter, Stretch
from gptnt_ray.models.session import Expectation, Session
from gptnt_ray.simulator.simulator import Simulator
from mocks.episodes import play_seats
from mocks.projects import turns_of
from tests.support.bench import mission

BUSY = SeatError("busy", "retry", retry_after=0)


@dataclass
class MockSeat:
    """A seat that follows a list of letters to click, messages to send and faults, and then waits.

    Its calls go through a real Session, as a model's do.
    """

    script: list = field(default_factory=list)
    seconds: float = 0
    reflection: Exception | None = None
    turns: list = field(default_factory=list)
    session: Session = field(default_factory=lambda: Session(RateLimiter.unlimited(), retries=2))

    async def take_turn(self, turn):
        return await self.session.call(partial(self._answer, turn), Expectation(), is_live=turn.is_live)

    async def reflect(self, outcome):
        async def answer():
            if self.reflection:
                raise self.reflection
            return Reply("send_message", message=outcome)

        return await self.session.call(answer, Expectation())

    async def recall(self, turn, reply, mode):
        self.turns.append(turn)

    async def admit(self, wait):
        return await self.session.admit(wait, Expectation())

    async def _answer(self, turn):
        self.turns.append(turn)
        item = self.script.pop(0) if self.script else None
        if isinstance(item, Exception):
            raise item
        if item is None:
            return Reply("do_nothing", model_seconds=self.seconds)
        if len(item) > 1:
            return Reply("send_message", message=item, model_seconds=self.seconds)
        move = KtaneGameplayInput(action="click", location=turn.observation.marks[item])
        return Reply("interact_game", move, model_seconds=self.seconds)

    @property
    def heard(self):
        return [turn.messages for turn in self.turns]


def run(clock, defuser, expert, time_limit=9, retries=2, latency=None, **terms):
    def participant(role, seat):
        protocol = PlayerProtocol(
            role=role, communication_style="sync", is_playing_alone=False, include_manual=False, **terms
        )
        seat.session = Session(RateLimiter.unlimited(), retries)
        return seat, protocol, ObservationConfig()

    seats = {"expert": participant("expert", expert), "defuser": participant("defuser", defuser)}
    return asyncio.run(play_seats(Simulator(mission("Wires", time_limit=time_limit)), seats, clock, latency))


def test_sync_rounds():
    defuser, expert = MockSeat(["d1", "d2"], seconds=100), MockSeat(["e1"], seconds=100)
    record = run("step", defuser, expert)
    assert [(step.role[0], step.game_time) for step in record.steps if not step.is_reflection] == [
        *[("d", 0), ("e", 3), ("d", 3), ("e", 6), ("d", 6)]
    ]
    assert (defuser.heard, expert.heard) == ([(), ("e1",), ()], [("d1",), ("d2",)])
    assert all(turn.observation is None for turn in expert.turns)
    assert [(step.role, step.message) for step in record.steps[-2:]] == [("defuser", "timeout"), ("expert", "timeout")]


def test_the_model_clock_charges_the_request_and_half_a_second():
    defuser, expert = MockSeat(["d1", "d2", "d3"], seconds=1), MockSeat(["e1"], seconds=4)
    record = run("model", defuser, expert, time_limit=7)
    assert [(s.observed_at, s.game_time) for s in turns_of(record)] == [(0, 1), (1.5, 2.5), (3, 4), (4.5, 5.5), (6, 7)]
    assert defuser.heard == [(), (), (), ("e1",), ()]
    assert expert.heard == [(), ("d1", "d2", "d3")]


@pytest.mark.parametrize(("clock", "charged"), [("model", 0.025), ("wall", 0.1)])
def test_what_our_own_load_added_to_a_call_is_a_wait_unless_the_clock_ran_through_it(clock, charged):
    (limiter := RateLimiter()).exchange(Quota(calls_beside=7, stretch=Stretch(2, 1 / 2, is_queue=True)))
    protocol = PlayerProtocol(role="defuser", communication_style="async", is_playing_alone=True, include_manual=False)
    solo = {"defuser": (MockSeat(["A", "D"], 0.1, session=Session(limiter, 0)), protocol, ObservationConfig())}
    first = turns_of(asyncio.run(play_seats(Simulator(mission("Wires")), solo, clock)))[0]
    assert first.model_seconds == charged
    assert first.waited_seconds >= 0.1 - charged
    assert first.game_time == charged if clock == "model" else first.game_time >= charged


def test_the_tokens_clock_charges_the_declared_latency_and_not_the_real_one():
    class Counted(MockSeat):
        async def take_turn(self, turn):
            return replace(await super().take_turn(turn), usage=Usage(1000, 100))

    record = run("tokens", Counted(["A", "D"], seconds=50), MockSeat(seconds=50), latency=Latency(0.4, 0.0001, 0.015))
    assert (record.outcome, [s.game_time for s in record.steps if s.action]) == ("solved", [2, 4.5])


@pytest.mark.slow
def test_waiting_for_a_limit_stops_the_wall_clock(monkeypatch):
    ahead = [0]
    monkeypatch.setattr(clocks, "monotonic", lambda: time.monotonic() + ahead[0])

    async def admit(wait):
        ahead[0] += 1000 * wait
        return wait

    protocol = PlayerProtocol(role="defuser", communication_style="async", is_playing_alone=True, include_manual=False)
    seat = MockSeat(["A", "D"], seconds=1)
    seat.admit = admit
    solo = {"defuser": (seat, protocol, ObservationConfig())}
    record = asyncio.run(play_seats(Simulator(mission("Wires", time_limit=300)), solo, "wall"))
    assert (record.outcome, record.retries, ahead) == ("solved", 0, [2000])


def test_a_winning_move_that_arrives_after_the_blast_is_dropped():
    record = run("model", MockSeat(["A", "D"], seconds=4.5), MockSeat())
    assert (record.outcome, turns_of(record)[-1].too_late) == ("timeout", True)
    assert run("model", MockSeat(["A", "D"], seconds=4), MockSeat()).outcome == "solved"


@pytest.mark.slow
def test_the_wall_clock_runs_by_itself():
    record = run("wall", MockSeat(["A", "D"]), MockSeat(["hello"]), time_limit=3000)
    assert record.outcome == "solved"
    assert record.final_state["timerModule"]["secondsRemaining"] <= 2999.5
    assert run("wall", MockSeat(), MockSeat(), time_limit=1).outcome == "timeout"


@pytest.mark.slow
def test_a_partners_fault_does_not_shorten_a_turn_on_the_wall_clock():
    record = run("wall", MockSeat(["A", "D"], seconds=0.3), MockSeat([BUSY, BUSY]), time_limit=3000)
    assert [step.game_time - step.observed_at > 0.299 for step in turns_of(record)] == [True, True]


@pytest.mark.parametrize("runs_by_itself", [False, True])
def test_the_wall_clock_gives_back_what_the_game_has_not_run_through(monkeypatch, runs_by_itself):
    now, game = [100], Simulator(mission("Wires"))
    game.runs_by_itself = runs_by_itself
    monkeypatch.setattr(clocks, "monotonic", lambda: now[0])
    clock = clocks.WallClock(game)

    async def fail_after(seconds):
        now[0] += seconds
        async with clock.stopped(seconds):
            now[0] += 60
        return await clock.reading()

    assert asyncio.run(fail_after(0.5)) == (0.5 if runs_by_itself else 0)
    if not runs_by_itself:
        assert asyncio.run(fail_after(30)) == 0
        now[0] += 30
        assert asyncio.run(clock.reading()) == 30  # the partner has played on
        now[0] -= 30
    assert asyncio.run(fail_after(30)) == (30.5 if runs_by_itself else 30)


@pytest.mark.parametrize("clock", ["step", "model"])
def test_a_retried_call_costs_nothing(clock):
    calm = run(clock, MockSeat(["A", "D"], seconds=1), MockSeat(["hi"], seconds=1))
    troubled = run(clock, MockSeat([BUSY, "A", BUSY, BUSY, "D"], seconds=1), MockSeat([BUSY, "hi"], seconds=1))
    assert (troubled.outcome, troubled.retries, troubled.final_state) == ("solved", 4, calm.final_state)
    assert len(troubled.steps) == len(calm.steps)


@pytest.mark.parametrize("clock", ["step", "model", "wall"])
def test_a_lasting_fault_leaves_no_outcome(clock):
    record = run(clock, MockSeat(), MockSeat([BUSY] * 3), time_limit=3000)
    assert (record.outcome, record.failure.role, record.failure.message, record.retries) == (None, "expert", "busy", 2)


def test_a_short_retry_after_grows_and_a_long_one_is_kept(monkeypatch):
    waits = []

    async def sleep(seconds):
        waits.append(seconds)

    monkeypatch.setattr(asyncio, "sleep", sleep)
    faults = [SeatError("busy", "retry", seconds) for seconds in (1, 1, 1, 20, 90)]
    assert run("step", MockSeat([*faults, "A", "D"]), MockSeat(), retries=5).outcome == "solved"
    assert waits == [1, 2, 4, 60, 90]


def test_a_failed_reflection_changes_no_result():
    record = run("step", MockSeat(["A", "D"], reflection=BUSY), MockSeat())
    assert (record.outcome, record.steps[-2].message) == ("solved", "<error>")


def test_modules_are_credited_and_feedback_is_sent_only_if_asked_for():
    defuser = MockSeat(["A", "A", "D"])
    record = run("step", defuser, MockSeat(), receive_feedback_after_action=True)
    assert [dict(module) for module in record.modules] == [
        {"module": "Wires", "solved": True, "strikes": 1, "seconds_to_solve": 6, "edgework_seen": False}
    ]
    assert [turn.action_feedback for turn in defuser.turns] == [
        None,
        "The Defuser's action 'click' caused no strike and no solve.",
        "The Defuser's action 'click' caused a strike.",
    ]
    unasked = MockSeat(["A", "A", "D"])
    run("step", unasked, MockSeat())
    assert {turn.action_feedback for turn in unasked.turns} == {None}
