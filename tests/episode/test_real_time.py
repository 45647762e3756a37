"""Pauses and faults on the wall clock. Its time is virtual here: it passes only when every task is waiting."""

import asyncio
from contextlib import nullcontext
from dataclasses import dataclass, field

import pytest

from gptnt_ray.episode.events import Answer
from gptnt_ray.episode.journal import Journal, event_of, line_of
from gptnt_ray.game.observation import ObservationConfig
from gptnt_ray.game.record import Usage
from gptnt_ray.game.seat import PlayerProtocol, Reply, RetryPendingError, SeatError
from gptnt_ray.human.command import HumanCommand
from gptnt_ray.human.player import HumanPlayer
from gptnt_ray.simulator.simulator import Simulator
from mocks.episodes import play_seats
from tests.support.bench import mission

TERMS = {"communication_style": "async", "is_playing_alone": False, "include_manual": False}
PROTOCOLS = {role: PlayerProtocol(role=role, **TERMS) for role in ("defuser", "expert")}
BLIND = ObservationConfig(with_frames=False)


@dataclass
class Talker:
    """Says all that it has heard. `faults` gives, by step, how long a call hangs and what it then raises."""

    seconds: float
    faults: dict = field(default_factory=dict)
    heard: int = 0
    calls: int = 0

    async def take_turn(self, turn):
        seconds, fault = self.faults.pop(turn.step, (self.seconds, None))
        await asyncio.sleep(seconds)
        if fault:
            raise fault
        self.calls += 1
        self.heard += len(turn.messages)
        return Reply("send_message", message=f"Heard {self.heard}.", model_seconds=self.seconds)

    async def recall(self, turn, reply, mode):
        self.heard += len(turn.messages)

    async def reflect(self, outcome):
        return Reply("do_nothing")

    async def admit(self, wait):
        return True


def episode(defuser, expert, journal, time_limit=30, **terms):
    seats = {"defuser": (defuser, PROTOCOLS["defuser"], BLIND), "expert": (expert, PROTOCOLS["expert"], BLIND)}
    return play_seats(Simulator(mission("Wires", time_limit=time_limit)), seats, "wall", journal=journal, **terms)


def stored(journal):
    return Journal(event_of(line_of(event)) for event in journal.events)


def story(result):
    return [(s.role, round(s.observed_at, 1), round(s.game_time, 1), s.message, s.too_late) for s in result.steps]


@pytest.mark.parametrize("seconds", [0.2, 2.6, 7, 13.3, 29.9])
def test_a_game_that_is_killed_at_any_time_goes_as_it_would_have(run, seconds):
    calm, journal = run(episode(Talker(1.9), Talker(5.2), None)), Journal()
    first = Talker(1.9), Talker(5.2)
    with pytest.raises(TimeoutError):
        run(asyncio.wait_for(episode(*first, journal), seconds))
    second = Talker(1.9), Talker(5.2)
    resumed = run(episode(*second, stored(journal)))
    assert (story(resumed), resumed.resumes) == (story(calm), 1)
    assert sum(seat.calls for seat in (*first, *second)) == len(calm.steps) - 2


@pytest.mark.parametrize(
    ("hang_s", "fault", "is_rewound"),
    [
        (0.1, RetryPendingError("busy", "retry"), False),
        (5, RetryPendingError("busy", "retry"), False),
        (5, SeatError("an actor was lost", "resume"), False),
        (14, RetryPendingError("no reply", "retry"), True),
        (600, RetryPendingError("no reply", "retry"), True),
        (600, SeatError("an actor was lost", "resume"), True),
    ],
)
def test_a_call_that_fails_while_the_partner_plays_on_costs_the_bomb_nothing(run, hang_s, fault, is_rewound):
    calm, journal = run(episode(Talker(1.9), Talker(5.2), None)), Journal()
    result = run(episode(Talker(1.9), Talker(5.2, {2: (hang_s, fault)}), journal))
    for _ in range(2):
        if result.outcome is None:
            result = run(episode(Talker(1.9), Talker(5.2), journal := stored(journal)))
    assert (story(result), bool(result.abandoned), len(journal.results())) == (story(calm), is_rewound, 1)


def test_a_reply_to_a_turn_that_was_taken_back_in_flight_is_only_on_the_bill(run):
    journal, paid = Journal(), Usage(100, 20, cost_usd=0.5)
    run(episode(Talker(9), Talker(1, {2: (9, RetryPendingError("no reply", "retry"))}), journal))
    assert journal.episode.in_flight == {("defuser", 2)}
    journal.answer(Answer(role="defuser", step=2, reply=Reply("do_nothing", usage=paid)))
    kept = stored(journal).episode
    assert (("defuser", 2) in kept.answers, kept.rewound[-1].cost_usd, kept.in_flight) == (False, 0.5, set())


@pytest.mark.parametrize(("hang_s", "remedy"), [(5, None), (14, "restart")])
def test_the_real_game_is_lost_only_if_the_reply_cannot_be_in_time(run, hang_s, remedy):
    expert = Talker(5.2, {2: (hang_s, RetryPendingError("busy", "retry"))})
    result = run(episode(Talker(1.9), expert, None, is_restorable=False))
    assert (result.failure and result.failure.remedy) == remedy


@pytest.mark.parametrize(
    ("step", "hang_s", "cancelled_at", "outcome"),
    [(3, 13, None, "timeout"), (2, 60, None, None), (3, 13, 32, "timeout"), (3, 13, 29, None)],
)
def test_the_real_games_end_stands_if_no_failed_call_could_have_changed_it(run, step, hang_s, cancelled_at, outcome):
    """The Expert's third turn begins at 25 s, so that its reply would miss the end at 30 s."""
    journal, expert = Journal(), Talker(12, {step: (hang_s, SeatError("rejected", "resume"))})
    with pytest.raises(TimeoutError) if cancelled_at else nullcontext():
        run(asyncio.wait_for(episode(Talker(1.9), expert, journal, is_restorable=False), cancelled_at))
    assert [each.outcome for each in stored(journal).results()] == [outcome]


def test_a_person_goes_on_with_their_log_and_gains_no_time(run):
    journal, person = Journal(), HumanPlayer("human", {})

    async def play(seconds, journal, message=None):
        seat = person.seat(PROTOCOLS["defuser"], BLIND.dimensions, None)
        game = asyncio.create_task(episode(seat, Talker(12), journal, 90, kinds={"defuser": "person"}))
        await asyncio.sleep(seconds / 2)
        if message:
            seat.take(HumanCommand(turn=1, message=message))
        await asyncio.sleep(seconds / 2)
        game.cancel()
        return seat.shown()["log"]

    log = run(play(20, journal, "Three wires."))
    assert log == [{"by": "you", "text": "Three wires."}, {"by": "partner", "text": "Heard 0."}]
    assert 19.3 < journal.episode.elapsed <= 20
    journal = stored(journal)
    assert run(play(24, journal))[:2] == log
    said = [(step.role, round(step.game_time, 1), step.message) for step in journal.episode.steps.values()]
    assert said == [("defuser", 10, "Three wires."), ("expert", 12, "Heard 0."), ("expert", 24.5, "Heard 1.")]
    assert 30.6 < journal.episode.elapsed <= 32


@pytest.mark.parametrize(("step", "outcome"), [(3, "timeout"), (2, None)])
def test_a_lasting_fault_leaves_the_end_standing_if_its_reply_would_have_been_too_late(run, step, outcome):
    journal, expert = Journal(), Talker(12, {step: (60, SeatError("rejected", "stop"))})
    assert run(episode(Talker(1.9), expert, journal)).outcome == outcome
    expert = Talker(12)
    resumed = run(episode(Talker(1.9), expert, stored(journal)))
    assert (resumed.outcome, expert.calls) == (outcome, 1 if outcome is None else 0)
