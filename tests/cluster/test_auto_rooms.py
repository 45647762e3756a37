"""`rooms: auto` against servers of many shapes. Time is virtual, but for one run on real Ray."""

import json
import math
import threading
from collections import Counter
from pathlib import Path

import pytest

from gptnt_ray.experiments.limits import CallLimits
from gptnt_ray.experiments.manifest_file import read_manifest
from gptnt_ray.ktane.settings import GameSettings
from gptnt_ray.plan.asked import read_asked
from gptnt_ray.results.activity import read_activity
from gptnt_ray.results.folder import RunFolder
from gptnt_ray.runner.rooms import rooms_of
from mocks.batches import Model, Simulation
from mocks.projects import cli, games_in, write, write_manifest, write_player
from mocks.provider import cuts_wires_234
from mocks.servers import overcharge

VARIED = {"seconds": 1, "lengths": 0.6, "noise": 0.15}
SHORT = (6, 18)
CACHE = {"slots": 20, "cache": 130_000, "prefill_tokens": 1000}


def simulation(clock, server, **batch):
    return Simulation(clock, {"model": Model(**VARIED | server)}, **{"rounds": SHORT} | batch)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("server", "best"),
    [
        ({"slots": 20}, 28),
        (CACHE, 26),
        ({**CACHE, "reports_cache": False, "noise": 0.3}, 26),
        ({"calls_a_second": 16}, 32),
        ({"refuses_above": 20}, 32),
        ({"limits": CallLimits(requests_per_minute=900)}, 32),
    ],
)
def test_it_comes_within_a_tenth_of_a_good_number_and_keeps_the_queue_short(clock, server, best):
    auto = simulation(clock, server)
    assert auto.play() > 0.9 * simulation(clock, server, rooms=best).play()
    assert auto.most_playing < 2 * best
    assert auto.limit("model").limit > best / 2  # the last few games have not moved it


@pytest.mark.slow
@pytest.mark.parametrize("reports_cache", [True, False])
def test_it_settles_below_a_cache_that_only_grown_histories_overflow(clock, reports_cache):
    server = {"slots": 32, "batching": 0.06, "cache": 60_000, "prefill_tokens": 500, "reports_cache": reports_cache}
    auto, good, crowded = (simulation(clock, server, games=600, rooms=rooms) for rooms in ("auto", 16, 32))
    rates = []
    for each in (auto, good, crowded):
        clock.now = 0
        each.play(300)
        rates.append(each.play(400))
    assert rates[0] > 0.9 * rates[1] > rates[2]


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("server", "calls"), [({"lengths": 0, "noise": 0}, 16), ({}, 24), ({"noise": 0.3, "hit_chance": 0.6}, 32)]
)
def test_an_endpoint_with_no_limit_soon_has_every_game(clock, server, calls, seed):
    auto = simulation(clock, {"seconds": 4, "prefill_tokens": 20_000, **server}, rounds=(30, 50), seed=seed)
    while auto.most_playing < 110 and not auto.ended:
        auto.play(4)
    assert auto.most_playing == 110
    assert max(call.turn for call in auto.done) < calls


@pytest.mark.slow
@pytest.mark.parametrize(
    ("before", "after", "playing"),
    [
        ({"calls_a_second": 6}, {"calls_a_second": math.inf, "slots": 24}, range(22, 45)),
        ({"slots": 10}, {"slots": 20}, range(18, 38)),
        ({"slots": 24}, {"slots": 8}, range(7, 17)),
    ],
)
def test_it_follows_a_change(clock, before, after, playing):
    auto = simulation(clock, before, games=600)
    auto.play(60)
    assert len(auto.queue.in_play) not in playing
    vars(auto.models["model"]).update(after)
    auto.play(200)
    assert len(auto.queue.in_play) in playing


@pytest.mark.slow
def test_it_recovers_from_a_slow_spell_that_it_did_not_cause(clock):
    auto = simulation(clock, {"slots": 30, "reports_cache": False}, games=700)
    auto.play(30)
    auto.models["model"].seconds = 4
    auto.play(100)
    assert auto.limit("model").limit < 25
    auto.models["model"].seconds = 1
    auto.play(180)
    assert auto.limit("model").limit >= 28


@pytest.mark.slow
def test_a_slow_endpoint_holds_back_neither_a_quick_one_nor_the_games_that_they_share(clock):
    models = {"quick": Model(**VARIED, slots=24), "slow": Model(**VARIED | {"seconds": 3}, slots=6)}
    auto = Simulation(clock, models, 400, pairings=[(a, b) for a in models for b in models], rounds=SHORT)
    auto.play(60)
    ended, calls = len(auto.ended), len(auto.done)
    auto.play(180)
    work = Counter()
    for call in auto.done[calls:]:
        work[call.room.episode.seats[("defuser", "expert")[call.turn % 2]].player] += call.alone / 180
    assert (work["quick"] > 0.85 * 24, work["slow"] > 0.85 * 6) == (True, True)
    assert auto.limit("slow").most_playing < 24 < auto.limit("quick").most_playing
    assert set(auto.ended[ended:]) == {"quick quick", "quick slow", "slow quick", "slow slow"}


def test_the_setups_of_one_endpoint_begin_their_games_in_the_order_of_the_batch(clock):
    """Or a cap would buy mostly the games of the condition that ends them soonest."""
    auto = simulation(clock, {"slots": 6}, games=40, pairings=[("model", "model", each) for each in ("quick", "slow")])
    auto.turns = [2, 20] * 40
    auto.play(30)
    begun = len(auto.ended) + len(auto.queue.in_play)
    assert sorted(head.position for head in auto.queue.heads) == [begun, begun + 1]


def test_the_limit_on_all_games_is_reported_as_it_was_while_games_waited(clock):
    auto = simulation(clock, {}, games=40, rounds=(6, 6))
    auto.play()
    assert auto.limit("all games").limit >= auto.most_playing > 20


def test_calls_that_fail_under_load_stop_its_rise_and_those_that_fail_by_chance_do_not(clock):
    full, faulty = (simulation(clock, each, games=200, cpus=16) for each in ({"fails_above": 6}, {"fail_chance": 0.2}))
    full.play(100)
    while faulty.most_playing < 60 and clock.now < 200:
        faulty.play(1)
    assert full.most_playing < 40 < 60 <= faulty.most_playing


def test_a_queue_is_still_not_charged_on_the_model_clock(clock):
    auto = simulation(clock, {"slots": 12}, games=60, kind="model")
    auto.play()
    assert overcharge(auto.done) < 1.15
    assert auto.most_playing > 12


@pytest.mark.parametrize(
    ("batch", "most", "reason"),
    [
        ({"kind": "wall"}, [8], "4 for each CPU, in real time"),
        ({"memory": 80e6}, [20], "what the memory holds"),
        ({"turn_s": 0.2}, range(16, 50), "limited by CPU"),
        ({"pairings": [("script", "script")], "cpus": 3}, [24], "limited by CPU"),
    ],
)
def test_it_stays_within_the_machine(clock, batch, most, reason):
    models = {} if "pairings" in batch else {"model": Model(**VARIED)}
    auto = Simulation(clock, models, 200, rounds=SHORT, **batch)
    auto.play(80)
    assert (auto.most_playing in most, auto.limit("all games").reason) == (True, reason)


def test_the_autoscaler_is_asked_for_the_games_that_the_endpoint_takes(clock):
    auto = simulation(clock, {"slots": 30, "seconds": 0.5}, games=1000, cpus=1)
    assert auto.admission.rooms_wanted() == 8
    auto.play(30)
    assert 25 < auto.admission.rooms_wanted() < 60


def test_games_that_mostly_wait_for_a_slow_model_ask_for_few_cpus(clock):
    auto = simulation(clock, {"seconds": 16}, games=400, cpus=1, rounds=(30, 50))
    auto.play(400)
    assert auto.admission.rooms_wanted() < auto.most_playing / 8 > 10


@pytest.mark.parametrize("line", ["", "rooms:", "rooms: auto", "rooms: 'Auto '"])
def test_it_is_the_default_but_a_real_game_is_played_alone(line):
    manifest = read_manifest(str(write("a.yaml", f"suites: a\nplayers: [a]\n{line}"))).manifest
    games = GameSettings(), GameSettings(backend="ktane", path="game"), GameSettings(backend="ktane", address="a:1")
    found = [rooms_of(manifest, game, owed=50) for game in games]
    assert [(each.is_auto, each.count) for each in found] == [(True, 50), (False, 1), (False, 1)]


def test_single_questions_are_asked_sixteen_at_once(provider):
    write_player(provider)
    assert [read_asked("mock", overrides=[f"rooms={each}"]).at_once for each in ("auto", 3)] == [16, 3]


def test_the_forecast_states_the_games_at_once_that_it_assumes(provider):
    write_player(provider)
    manifest = write_manifest(rooms="auto", attempts_per_mission=6)
    auto, fixed = (json.loads(cli("run", manifest, "--dry-run", "--json", *n).stdout) for n in ([], ["--rooms", 2]))
    assert (auto["rooms"], 3 * auto["likely"]["seconds"]) == (6, pytest.approx(fixed["likely"]["seconds"]))
    assert "The time assumes 6 at once" in cli("run", manifest, "--dry-run").stdout


@pytest.mark.usefixtures("ray_instance", "no_actor_is_left")
def test_a_run_begins_with_eight_games_adds_more_and_says_so(provider, monkeypatch):
    monkeypatch.setattr("gptnt_ray.cluster.limits.room_search._SHORTEST_ROUND_S", 0)
    monkeypatch.setattr("gptnt_ray.cli.progress._LOG_EVERY_S", 0)  # all games can end between two lines of the log
    write_player(provider)
    wins, begun, seen = cuts_wires_234(), [], []
    first_eight, all_twelve = threading.Barrier(8, lambda: seen.append(len(begun)), timeout=120), threading.Event()

    def answer(request):
        if request.turn:
            assert all_twelve.wait(120)
            return wins(request)
        begun.append(request)
        if not seen:
            first_eight.wait()
        elif len(begun) == 12:
            all_twelve.set()
        return wins(request)

    provider.answer = answer
    manifest = write_manifest(suites=["single-parametric-sync@1"], attempts_per_mission=12)
    result = cli("run", manifest, "--rooms", "auto", "--output", "run")
    assert (result.exit_code, seen, [*games_in("run")["outcome"]]) == (0, [8], ["solved"] * 12)
    assert "rooms: mock " in result.stderr
    assert "rooms: auto, mock: at most 12 ran at once," in result.stderr
    assert [each.most_playing for each in read_activity(RunFolder(Path("run"))).rooms] == [12, 12]
