"""Timed calls against servers that slow down in different ways, and against some that do not. Time is virtual."""

import math
from statistics import fmean
from types import SimpleNamespace

import pytest

from gptnt_ray.cluster import batch
from gptnt_ray.cluster.batch import Batch
from gptnt_ray.cluster.limits.budget import Budget
from gptnt_ray.models.limiter import Permit
from gptnt_ray.results.folder import RunFolder
from gptnt_ray.results.writer import FolderWriter
from gptnt_ray.runner.progress import RunProgress
from gptnt_ray.runner.recorder import FolderRecorder
from mocks.servers import Rooms, Server, charge, concurrency, overcharge

VARIED = {"lengths": 0.7, "noise": 0.1}
NOISY = {"lengths": 0.7, "noise": 0.4}
SHORT_RUN = 32 * 10


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize(
    ("server", "actors"),
    [
        ({"slots": 4}, 1),
        ({"slots": 4, "seconds": 0.2}, 1),
        ({"slots": 4, "seconds": 0.5}, 3),
        ({"slots": 4, **VARIED}, 2),
        ({"slots": 4, **NOISY}, 1),
        ({"slots": 1, "seconds": 0.5}, 1),
        ({"slots": 10}, 1),
    ],
)
def test_a_queue_is_not_charged_and_its_server_is_kept_busy(clock, server, actors, seed):
    rooms = Rooms(clock, [Server(**server)], actors=actors, seed=seed)
    assert overcharge(rooms.play(SHORT_RUN)) < 1.3
    later = rooms.play(SHORT_RUN)
    assert overcharge(later) < 1.15
    assert concurrency(later) > 0.6 * server["slots"]
    assert "`clock: tokens`" in rooms.notices[0]


def test_the_user_is_told_once_though_the_limit_moves(clock, tmp_path):
    rooms, said = Rooms(clock, [Server(slots=4)]), []
    writer, display = FolderWriter(RunFolder(tmp_path), {}.get, spent_usd=0), SimpleNamespace(note=said.append, show=id)
    recorder = FolderRecorder(
        Batch([], batch.Rooms(1), {}, {}, {}), writer, Budget(None, 0, {}.get), RunProgress(0, 0), display
    )
    for _ in range(SHORT_RUN):
        rooms.play(2)
        recorder.tick(["a game"], [rooms.endpoint])
    recorder.close()
    assert (len(set(rooms.notices)) > 1, len(said), said[0] in rooms.notices) == (True, 1, True)


@pytest.mark.parametrize("batching", [0.025, 0.1])
def test_a_gradual_slowdown_is_not_charged(clock, batching):
    calls = Rooms(clock, [Server(0.5, batching=batching, **VARIED)]).play(SHORT_RUN)
    assert overcharge(calls) < 1.3
    assert charge(calls) == pytest.approx(1, abs=0.06)


@pytest.mark.parametrize("server", [{"batching": 0.025}, {"batching": 0.1}, {"slots": 12}])
def test_most_of_a_slowdown_is_taken_off_the_calls_that_show_it(clock, server):
    runs = [Rooms(clock, [Server(**server, **NOISY, as_of=clock.now)], seed=seed).play(150) for seed in range(3)]
    assert fmean(map(overcharge, runs)) > 1.25
    assert 0.95 < fmean(map(charge, runs)) < 1.15


def test_a_server_that_slows_by_itself_as_our_load_rises_is_charged_in_full_once_it_is_checked(clock):
    rooms = Rooms(clock, [Server(**VARIED, outside_load=(clock.now + 15, 2))])
    rooms.play(150)
    assert charge(rooms.play(300)) > 0.97


def test_a_slow_spell_does_not_discount_the_calls_after_it(clock):
    rooms = Rooms(clock, [server := Server(**VARIED)])
    rooms.play(SHORT_RUN)
    server.seconds *= 8
    rooms.play(32)
    server.seconds /= 8
    assert charge(rooms.play(200)) > 0.9


@pytest.mark.parametrize(("server", "seed"), [({}, 0), (VARIED, 0), *((NOISY, seed) for seed in range(4))])
def test_a_server_that_does_not_slow_down_is_not_held_back(clock, server, seed):
    rooms = Rooms(clock, [Server(**server)], seed=seed)
    rooms.play(32 * 4)
    assert concurrency(rooms.play(32 * 40)) > 0.85 * 32
    assert charge(rooms.done) > 0.97
    assert not rooms.notices


def test_untimed_calls_are_held_only_while_there_are_timed_ones(clock):
    rooms = Rooms(clock, [Server(slots=4)], actors=2, timed=())
    assert overcharge(rooms.play(100)[50:]) > 7
    assert (rooms.endpoint.limit, rooms.notices) == (None, [])

    rooms.limiters[0].timed_seats.add(0)
    arrived = clock.now
    assert overcharge([call for call in rooms.play(SHORT_RUN) if call.room == 0 and call.sent_at > arrived]) < 1.3

    rooms.limiters[0].timed_seats.clear()
    rooms.play(50)
    assert rooms.endpoint.limit is None


def test_a_timed_call_waits_until_the_driver_knows_of_it(clock):
    rooms = Rooms(clock, [Server()], rooms=1, timed=())
    rooms.play(1)
    [limiter] = rooms.limiters
    limiter.timed_seats.add("a seat")
    limiter.queue(permit := Permit("game", 0, 0))
    assert not permit.answered.is_set()


@pytest.mark.parametrize(("slots", "busy"), [(math.inf, 32), (4, 4)])
def test_a_server_that_becomes_slower_by_itself_keeps_its_limit(clock, slots, busy):
    rooms = Rooms(clock, [server := Server(slots=slots, **VARIED)])
    rooms.play(SHORT_RUN)
    server.seconds *= 3
    rooms.play(SHORT_RUN)
    later = rooms.play(SHORT_RUN)
    assert (concurrency(later) > 0.8 * busy, overcharge(later) < 1.15) == (True, True)


def test_the_limit_follows_a_server_that_loses_and_gains_capacity(clock):
    rooms = Rooms(clock, [server := Server()])
    rooms.play(SHORT_RUN)
    server.slots = 4
    assert overcharge(rooms.play(SHORT_RUN)) < 2.5  # 8, if nothing were done
    assert overcharge(rooms.play(100)) < 1.15
    server.slots = math.inf
    rooms.play(3 * SHORT_RUN)
    assert concurrency(rooms.play(SHORT_RUN)) > 30
    assert rooms.endpoint.notice is None


def test_each_replica_has_its_own_limit(clock):
    rooms = Rooms(clock, [Server(slots=2), Server(slots=8)], actors=2)
    rooms.play(SHORT_RUN)
    later = rooms.play(SHORT_RUN)
    for replica, slots in enumerate((2, 8)):
        calls = [call for call in later if call.room % 2 == replica]
        assert (overcharge(calls) < 1.15, concurrency(calls) > 0.7 * slots) == (True, True)
        assert charge(calls) == pytest.approx(1, abs=0.03)


def test_rate_limits_and_stated_limits_still_hold(clock):
    rooms = Rooms(clock, [Server(refuses_above=8, **VARIED)])
    rooms.play(SHORT_RUN)
    rooms.refused = 0
    assert concurrency(rooms.play(SHORT_RUN)) > 6
    assert (rooms.refused < 0.06 * SHORT_RUN, rooms.notices) == (True, [])

    rooms = Rooms(clock, [Server(as_of=clock.now)], concurrency=6)
    assert max(call.permit.in_flight for call in rooms.play(100)) == 6
    assert not rooms.notices
