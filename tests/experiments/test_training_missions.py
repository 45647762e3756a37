from collections import Counter

import pytest

from gptnt_ray.config.errors import InputError
from gptnt_ray.experiments import load_missions
from gptnt_ray.experiments.mission_files import find_mission
from gptnt_ray.experiments.official import is_official, shipped_suites
from gptnt_ray.experiments.training_missions import training_missions
from gptnt_ray.game.mission import MODULE_IDS
from gptnt_ray.simulator.bomb import Bomb
from mocks.projects import write
from tests.support.shared import ROOT

SINGLES = load_missions(ROOT / "missions/single_module")
LIMITS = {each.components[0]: each.time_limit for each in SINGLES}


def test_every_shipped_mission_is_official_on_any_terms():
    terms = {"time_limit": 9, "rule_seed": 7, "optional_widgets": 9, "force_modules_to_front": False}
    for name in ("single_module", "multiple_module_n", "needy"):
        for mission in load_missions(ROOT / "missions" / name):
            assert is_official(mission.model_copy(update={**terms, "components": mission.components[::-1]}))
    assert not is_official(find_mission("Wires-235"))
    assert is_official(find_mission("Maze-1028"))  # a part of an official bomb
    assert not is_official(find_mission("Wires-1028"))


def test_a_seed_that_wraps_round_to_an_official_one_is_official():
    official = find_mission("Wires-234")
    wrapped = official.model_copy(update={"seed": 234 + 2**32})
    assert Bomb(wrapped).widgets == Bomb(official).widgets
    assert is_official(wrapped)


def test_a_larger_bomb_that_holds_an_official_one_is_official():
    alone = find_mission("Maze-234")
    larger = alone.model_copy(update={"components": ["Maze", "Memory"]})
    assert Bomb(larger).widgets == Bomb(alone).widgets
    assert is_official(larger)


def test_training_missions_are_distinct_even_and_on_the_official_terms():
    missions = training_missions(220)
    seeds = {each.seed for each in missions}
    assert len(seeds) == 220
    assert max(each.seed for each in shipped_suites().missions) < min(seeds) <= max(seeds) < 2**31
    assert Counter(name for each in missions for name in each.components) == dict.fromkeys(MODULE_IDS, 20)
    assert all(each.time_limit == LIMITS[each.components[0]] and each.force_modules_to_front for each in missions)
    assert {each.optional_widgets for each in missions} == {each.optional_widgets for each in SINGLES}
    assert training_missions(30) == missions[:30]
    assert [each.seed for each in missions[:2]] == [100267413, 38916757]  # a user's split must not move
    for seed in (1, 2, 160, 2**70):
        assert seeds.isdisjoint(each.seed for each in training_missions(220, seed=seed))


def test_training_missions_take_the_modules_that_are_named():
    assert [each.components for each in training_missions(2, "wires")] == [["Wires"], ["Wires"]]
    assert training_missions(4, ["WIRES", "maze", "Wires"]) == training_missions(4, ("Maze", "Wires"))
    assert all(len(set(each.components)) == 3 for each in training_missions(20, modules_per_bomb=3))
    [largest] = training_missions(1, ["Maze", "Wires"], modules_per_bomb=11)
    assert len(Bomb(largest).modules) == 11


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"count": 0}, "count: Input should be greater"),
        ({"count": 2.5}, "count: Input should be a valid integer"),
        ({"count": 10**7}, "count: this makes 10,000,000 missions"),
        ({"modules": "Wirs"}, "modules: unknown standard module 'Wirs'. Did you mean 'Wires'"),
        ({"modules": []}, "modules: List should have at least 1 item"),
        ({"modules": 3}, "modules: Input should be a valid list"),
        ({"modules": "needyknob"}, "NeedyKnob is needy"),
        ({"seed": -1}, "seed: Input should be greater"),
        ({"modules_per_bomb": 12}, "modules_per_bomb: Input should be less than 12"),
    ],
)
def test_bad_arguments_are_named(arguments, message):
    with pytest.raises(InputError, match=message):
        training_missions(**{"count": 1, **arguments})


def test_a_named_mission_of_standard_modules_gets_their_official_time_limit():
    assert {name: find_mission(f"{name.lower()}-100001").time_limit for name in MODULE_IDS} == LIMITS
    assert find_mission("Wires-100001").time_limit == 81
    assert find_mission("Maze-Memory-Wires-7").time_limit == 255
    assert find_mission("NeedyKnob-Wires-7").time_limit == find_mission("Mine-Wires-7").time_limit == 600


def test_a_named_mission_of_a_set_keeps_its_own_terms():
    assert find_mission("wires-memory-maze-526").time_limit == 180
    own = find_mission("Wires-234").model_copy(update={"time_limit": 5})
    path = write("missions/mine/Wires-234.json", own.model_dump_json())
    assert find_mission("Wires-234") == find_mission(path) == find_mission(own) == own
