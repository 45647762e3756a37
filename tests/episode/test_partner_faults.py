"""A person on the wall clock, beside a partner that hangs or fails. Time is virtual."""

import asyncio
from dataclasses import dataclass, field

import pytest

from gptnt_ray.episode.journal import Journal
from gptnt_ray.game.actions import KtaneGameplayInput
from gptnt_ray.game.observation import ObservationConfig
from gptnt_ray.game.record import Usage
from gptnt_ray.game.seat import Reply, RetryPendingError, SeatError, Turn
from gptnt_ray.human.command import HumanCommand, RefusedError
from gptnt_ray.human.player import HumanPlayer
from gptnt_ray.human.seat import HumanSeat
from gptnt_ray.simulator.simulator import Simulator
from mocks.episodes import play_seats
from tests.episode.test_real_time import BLIND, PROTOCOLS, stored
from tests.support.bench import mission

BUSY, BROKEN = RetryPendingError("busy", "retry"), SeatError("the key is revoked", "stop")
BLOCKED = Reply("do_nothing", errors=("guardrail_violation",), model_seconds=2)
OTHER = {"defuser": "expert", "expert": "defuser"}


@dataclass
class Partner:
    """Takes 2 s over a call. `faults` gives, by step, how long each first call hangs and what it then raises."""

    faults: dict = field(default_factory=dict)
    throttled_s: float = 0
    reflects_s: float = 0
    calls: int = 0

    async def take_turn(self, turn):
        self.calls += 1
        seconds, fault = self.faults[turn.step].pop(0) if self.faults.get(turn.step) else (2, None)
        await asyncio.sleep(seconds)
        if fault is BLOCKED:
            return BLOCKED
        if fault:
            raise fault
        return Reply("send_message", message=f"Turn {turn.step}.", model_seconds=seconds, usage=Usage(cost_usd=1))

    async def recall(self, turn, reply, mode):
        pass

    async def reflect(self, outcome):
        await asyncio.sleep(self.reflects_s)
        return Reply("do_nothing", usage=Usage(cost_usd=1))

    async def admit(self, wait):
        if wait:
            await asyncio.sleep(self.throttled_s)
            self.throttled_s = 0
        return not self.throttled_s


class Table:
    """One game, which goes on after it is cut short as it does in a run. The bomb has 80 s, and so 20 s of patience."""

    def __init__(self, partner, role="defuser", module="Wires", **bomb):
        self.partner, self.role, self.bomb = partner, role, mission(module, time_limit=80, **bomb)
        self.person, self.journal = HumanPlayer("human", {}), Journal()

    async def play(self):
        while True:
            self.seat = self.person.seat(PROTOCOLS[self.role], BLIND.dimensions, None, "game")
            if not self.journal.events:
                self.seat.start()
            await self.seat.started.wait()
            players = {self.role: self.seat, OTHER[self.role]: self.partner}
            seats = {role: (seat, PROTOCOLS[role], BLIND) for role, seat in players.items()}
            self.game, self.journal = Simulator(self.bomb), stored(self.journal)
            result = await play_seats(
                self.game, seats, "wall", journal=self.journal, kinds={self.role: "person", OTHER[self.role]: "model"}
            )
            if result.failure:
                self.seat.interrupt(result.failure)
            if not result.failure or result.failure.remedy != "resume":
                return result

    async def at(self, seconds):
        loop = asyncio.get_running_loop()
        await asyncio.sleep(seconds - loop.time())
        return self.seat.shown()

    def do(self, **what):
        self.seat.take(HumanCommand(turn=self.seat.shown()["turn"], **what))

    async def click(self, *letters):
        for letter in letters:
            point = (await self.game.observe(ObservationConfig())).marks[letter]
            self.do(move=KtaneGameplayInput(action="click", location=point))
            await asyncio.sleep(0.25)


def with_table(run, table, person):
    async def both():
        playing = asyncio.create_task(table.play())
        await person()
        return await playing

    return run(both())


@pytest.mark.parametrize("role", ["defuser", "expert"])
@pytest.mark.parametrize(
    ("calls", "cause"),
    [
        ([(45, None)], "slow"),
        ([(43, BUSY)], "slow"),
        ([(0.1, BUSY), (24.9, None)], "failed"),
        ([(8, BUSY), (17, None)], "failed"),
    ],
    ids=["hangs and answers", "hangs and fails", "fails and hangs", "fails and is slow"],
)
def test_a_partners_fault_pauses_the_game_and_takes_none_of_its_time(run, role, calls, cause):
    """The partner's third turn begins at 5 s, and its fault is over 25 s or 45 s later."""
    table, over_at = Table(Partner({3: list(calls)}), role), 50 if cause == "slow" else 30
    due = 22 if calls[-1] == (17, None) else 7

    async def person():
        await table.at(5 + min(calls[0][0], 20) / 2)
        table.do(message="Are you there?")
        assert (await table.at(over_at - 3))["pause"] == cause
        with pytest.raises(RefusedError, match="paused"):
            table.do(message="Hello?")
        shown = await table.at(over_at + 0.5)
        assert [line["text"] for line in shown["log"]].count("Are you there?") == 1
        assert (shown["is_started"], shown["pause"]) == (True, None)
        assert table.game.seconds < (due if due == 7 else 13) + 1

    result = with_table(run, table, person)
    assert [round(step.game_time) for step in result.steps if step.message == "Turn 3."] == [due]
    assert [step.role for step in result.steps if step.message == "Are you there?"] == [role]


def test_a_persons_strike_is_not_taken_back(run):
    table = Table(Partner({3: [(15, BUSY)]}))

    async def person():
        await table.at(10)
        await table.click("A", "A")
        await table.at(22.5)
        assert (round(table.game.seconds), len(table.game.bomb.strikes)) == (11, 1)

    with_table(run, table, person)


def test_time_in_which_the_person_only_turned_the_bomb_is_given_back_and_they_are_told(run):
    table = Table(Partner({3: [(15, BUSY)]}))

    async def person():
        for seconds in (10, 19):
            await table.at(seconds)
            table.do(move=KtaneGameplayInput(action="left"))
        shown = await table.at(22.5)
        assert table.game.seconds < 8
        assert ["undone" in line["text"] for line in shown["log"] if line["by"] in ("game", "hands")] == [True]

    with_table(run, table, person)


@pytest.mark.parametrize("fault", [BUSY, BROKEN])
def test_a_person_who_makes_progress_to_the_end_is_not_timed_out_by_a_hang(run, fault):
    """The partner's 29th turn begins with 10 s left. Morse is tuned towards its answer in the last second."""
    table = Table(Partner({29: [(14, fault)]}), module="Morse")

    async def person():
        await table.at(79.1)
        await table.click("A", "B")
        await table.at(83)
        assert [step.grade for step in table.journal.episode.steps.values() if step.action] == ["neutral", "progress"]
        if fault is BUSY:
            await table.at(87)
            assert 72 <= table.game.seconds < 75

    result = with_table(run, table, person)
    if fault is BROKEN:  # the next run has a good key
        assert (result.outcome, result.failure.role) == (None, "expert")
        result = run(table.play())
    assert [round(step.game_time) for step in result.steps if step.message == "Turn 29."] == [72]


@pytest.mark.parametrize(("first", "strikes"), [(29, 0), (2, 1)])
def test_blocked_replies_are_told_and_leave_no_score_and_take_back_no_strike(run, first, strikes):
    table = Table(Partner({step: [(2, BLOCKED)] * 2 for step in range(first, 99)}))

    async def person():
        await table.at(10)
        await table.click(*"AA"[: 2 * strikes])

    results = [with_table(run, table, person), run(table.play())]
    assert [(each.outcome, each.failure.role) for each in results] == [(None, "expert")] * 2
    assert sum(step.grade == "strike" for step in results[-1].steps) == strikes
    assert {"by": "game", "text": "The Expert's reply was blocked or empty."} in table.seat.log


def test_a_move_that_was_held_up_on_its_way_is_refused(run):
    table = Table(Partner())

    async def person():
        made_at = (await table.at(10))["now"]
        await table.at(13)
        with pytest.raises(RefusedError, match="too slow"):
            table.do(move=KtaneGameplayInput(action="flip"), made_at=made_at)
        table.do(move=KtaneGameplayInput(action="left"), made_at=made_at + 2)

    assert [step.action for step in with_table(run, table, person).steps if step.action] == ["left"]


def test_a_message_is_sent_again_though_another_game_came_between(run):
    person, terms = HumanPlayer("human", {}), (PROTOCOLS["defuser"], BLIND.dimensions, None)

    async def play():
        first = person.seat(*terms, "first")
        first.start()
        await first.take_turn(Turn())
        first.take(HumanCommand(turn=1, message="Six wires."))
        first.close()
        person.seat(*terms, "second")
        again = person.seat(*terms, "first")
        return again.started.is_set(), (await again.take_turn(Turn(("Hello.",)))).message, again.log

    log = [{"by": "partner", "text": "Hello."}, {"by": "you", "text": "Six wires."}]
    assert run(play()) == (False, "Six wires.", log)


def test_the_timer_does_not_begin_for_a_person_who_pressed_start_long_ago(run):
    table = Table(Partner())
    sit = table.person.seat

    def pressed_long_ago(*terms):
        seat = sit(*terms)
        seat.start, seat.attended_at = seat.started.set, -100
        return seat

    async def person():
        assert ((await table.at(50))["is_started"], round(table.game.seconds)) == (False, 0)
        HumanSeat.start(table.seat)

    table.person.seat = pressed_long_ago
    assert with_table(run, table, person).outcome == "timeout"


def test_a_wait_for_a_limit_is_shown_and_after_a_long_one_the_timer_waits_for_the_person(run):
    table = Table(Partner(throttled_s=100))

    async def person():
        assert (await table.at(50))["pause"] == "limited"
        assert ((await table.at(500))["is_started"], round(table.game.seconds)) == (False, 0)
        table.seat.start()
        assert ((await table.at(510))["pause"], round(table.game.seconds)) == (None, 10)

    with_table(run, table, person)


@pytest.mark.parametrize(("call", "outcome"), [((14, BUSY), "solved"), ((25, None), "solved"), ((14, None), "timeout")])
def test_a_timeout_during_an_overdue_call_stands_only_if_that_call_was_sound(run, call, outcome):
    """The partner's 29th turn begins with 10 s left."""
    table = Table(Partner({29: [call]}))

    async def person():
        shown = await table.at(82)
        assert (shown["pause"], shown["ending"], table.journal.episode.end) == ("slow", None, None)
        if not (await table.at(70 + call[0] + 3))["ending"]:
            await table.click("A", "D")

    assert with_table(run, table, person).outcome == outcome


@pytest.mark.parametrize("role", ["defuser", "expert"])
def test_a_partner_that_fails_for_good_leaves_no_score(run, role):
    table = Table(Partner({29: [(600, BROKEN)]}), role)
    result = run(table.play())
    assert (result.outcome, result.failure.role, table.seat.shown()["pause"]) == (None, OTHER[role], "failed")


@pytest.mark.parametrize(("letters", "outcome"), [("AD", "solved"), ("AA", "strikeout")])
@pytest.mark.parametrize(("fault", "cost"), [(None, 4), (BUSY, 3), (BROKEN, 2)])
def test_the_game_ends_when_the_bomb_does(run, letters, outcome, fault, cost):
    table = Table(Partner({3: [(600, fault)]}, reflects_s=600), num_strikes_allowed=1)

    async def person():
        await table.at(15)
        await table.click(*letters)
        assert table.seat.ending == table.journal.episode.result().outcome == outcome

    result = with_table(run, table, person)
    assert (result.outcome, result.cost_usd, table.partner.calls) == (outcome, cost, 3)
    if result.failure:  # a later run asks only for the reflection, and the person need not come
        seats = {"defuser": (None, PROTOCOLS["defuser"], BLIND), "expert": (Partner(), PROTOCOLS["expert"], BLIND)}
        journal, kinds = stored(table.journal), {"defuser": "person"}
        later = run(play_seats(Simulator(table.bomb), seats, "wall", journal=journal, kinds=kinds))
        assert (later.outcome, later.failure, later.cost_usd) == (outcome, None, cost + 1)


def test_a_hang_that_is_cut_off_by_a_stop_is_given_back(run):
    table = Table(Partner({3: [(600, None)]}))
    with pytest.raises(TimeoutError):
        run(asyncio.wait_for(table.play(), 15))
    result = run(table.play())
    assert [round(step.game_time) for step in result.steps if step.message == "Turn 3."] == [7]
