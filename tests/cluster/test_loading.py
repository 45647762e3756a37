"""Loading the next wave on GPUs as they fall free, in virtual time."""

from itertools import combinations_with_replacement
from statistics import fmean

import pytest

from gptnt_ray.cluster.scaling.node_types import Autoscaler, NodeType, Size
from gptnt_ray.cluster.serving.waves import plan_waves
from gptnt_ray.experiments.serving import Serving
from mocks.gpus import Roster, Simulation, WaveAtATime, nodes_of, random_roster

CLOUD = Autoscaler([NodeType("big", Size(8, 4), 0, 2), NodeType("small", Size(4, 1), 0, 3)], 3)


def roster_of(games, nodes, autoscaler=None, **sizes):
    """A size is GPUs, or GPUs and replicas. A load takes 100 s, and a stop 5 s."""
    sizes = {name: sizes.get(name, 1) for name in "".join(games)}
    sizes = {name: size if isinstance(size, tuple) else (size, 1) for name, size in sizes.items()}
    servings = {name: Serving(model=name, gpus=gpus, replicas=count) for name, (gpus, count) in sizes.items()}
    games = {frozenset(pairing): seconds for pairing, seconds in games.items()}
    return Roster(servings, games, nodes_of(*nodes), autoscaler=autoscaler or Autoscaler())


def loads(simulation):
    return [(moment, name) for moment, (name, _) in simulation.loads]


def first_game(simulation, pairing):
    return min(moment for moment, each in simulation.began if each == frozenset(pairing))


def test_a_model_with_no_games_left_makes_way_while_its_wave_plays_on():
    played = Simulation(roster_of({"a": [1000], "b": [10], "c": [10], "d": [10]}, [2])).run()
    assert loads(played) == [(0, "a"), (0, "b"), (115, "c"), (230, "d")]
    assert played.now == 1100


def test_an_idle_replica_makes_way_once_no_game_waits_for_its_model():
    roster = roster_of({"a": [1000, 10, 10], "b": [10]}, [2], a=(1, 2))
    roster.rooms = 2
    assert loads(Simulation(roster).run()) == [(0, "a"), (0, "a"), (125, "b")]


def test_a_model_is_loaded_before_its_partner_has_room():
    played = Simulation(roster_of({"a": [1000], "b": [10], "cd": [10]}, [2])).run()
    assert (loads(played)[2:], first_game(played, "cd")) == ([(115, "c"), (1105, "d")], 1205)


def test_games_begin_on_a_first_replica_before_the_others_have_room():
    played = Simulation(roster_of({"a": [1000], "b": [10], "c": [10] * 4}, [2], c=(1, 2))).run()
    assert (loads(played)[2:], first_game(played, "c")) == ([(115, "c")], 215)


def test_a_small_model_does_not_take_the_only_node_that_fits_its_large_partner():
    played = Simulation(roster_of({"a": [10], "b": [1000], "c": [1000], "de": [10]}, [4, 1], a=3, e=4)).run()
    assert sorted(loads(played)[3:]) == [(1105, "d"), (1105, "e")]


def test_gpus_are_saved_up_for_a_large_model_though_a_later_small_one_would_fit():
    games = {"a": [10], "b": [200], "c": [300], "d": [400], "e": [10], "f": [5000]}
    played = Simulation(roster_of(games, [4], e=4, f=2)).run()
    assert loads(played)[4:] == [(505, "e"), (620, "f")]


def test_a_model_that_stays_for_the_next_wave_is_kept_and_the_plan_is_followed():
    games = {"".join(pair): [10 + 300 * (pair == ("a", "a"))] for pair in combinations_with_replacement("abc", 2)}
    roster = roster_of(games, [2])
    assert [sorted(wave) for wave in plan_waves(roster.games, roster.gpus)] == [["a", "b"], ["a", "c"], ["b", "c"]]
    assert loads(Simulation(roster).run()) == [(0, "a"), (0, "b"), (115, "c"), (415, "b")]


def test_a_later_waves_games_do_not_keep_the_last_replica_of_a_model_that_should_make_way():
    roster = roster_of({"ab": [10, 1000], "ac": [2000] * 4, "bc": [500] * 40}, [4], a=(1, 2), b=(1, 2), c=(1, 2))
    played = Simulation(roster).run()
    assert [name for _, name in loads(played)] == list("aabbccbb")
    assert first_game(played, "ac") < 1100 < first_game(played, "bc")


def test_resumed_games_join_the_replicas_that_are_left():
    roster = roster_of({"a": [4000, 4000, 10, 10, 10], "b": [5000]}, [3], a=(1, 3))
    played = Simulation(roster, cut_short=0.8).run()
    assert [name for _, name in loads(played)] == ["a", "a", "a", "b"]
    assert len(played.began) > 12


@pytest.mark.parametrize(("pairings", "ahead"), [({"c": [10], "d": [10]}, 175), ({"cd": [10]}, 1165)])
def test_a_node_that_could_be_given_back_is_held_only_for_a_model_that_can_play(pairings, ahead):
    cloud = Autoscaler([NodeType("small", Size(4, 1), 0, 2)], 2)
    played = Simulation(roster_of({"a": [1000], "b": [10], **pairings}, [], cloud)).run()
    assert loads(played)[:3] == [(60, "a"), (60, "b"), (ahead, "c")]


def test_a_game_whose_node_is_lost_gets_the_gpu_of_a_model_that_was_loaded_ahead():
    played = Simulation(roster_of({"a": [1000], "b": [10], "cd": [10]}, [1, 1]))
    played.dice.choice = lambda nodes: nodes[0]
    played.at(300, played.lose_a_node)
    assert loads(played.run())[:4] == [(0, "a"), (0, "b"), (115, "c"), (305, "a")]


@pytest.mark.slow
def test_random_rosters_take_less_time_and_no_more_loads_than_a_wave_at_a_time():
    times = []
    for roster in map(random_roster, (*range(40), 48, 164, 217, 278)):
        ours, by_waves = Simulation(roster).run(), Simulation(roster, WaveAtATime(roster)).run()
        assert len(ours.loads) <= len(by_waves.loads)
        times.append(ours.now / by_waves.now)
        # No model is first loaded before all of an earlier wave are.
        first = {name: moment for moment, name in reversed(loads(ours))}
        earlier = set()
        for wave in plan_waves(roster.games, roster.gpus):
            assert all(first[new] >= first[old] for new in wave - earlier for old in earlier)
            earlier |= wave
    assert fmean(times) < 0.9


@pytest.mark.slow
@pytest.mark.parametrize("autoscaler", [None, CLOUD])
def test_random_rosters_end_though_games_are_cut_short_and_nodes_lost(autoscaler):
    for seed in range(20):
        roster = random_roster(seed, autoscaler)
        played = Simulation(roster, cut_short=0.2, losses=(150, 400, 900)).run()
        assert len(played.began) >= sum(map(len, roster.games.values()))
