from random import Random

import pytest

from gptnt_ray.game.mission import MODULE_IDS, NEEDY_MODULE_IDS, KtaneMissionSpec
from gptnt_ray.simulator.blind_play import _copies, fumble
from gptnt_ray.simulator.bomb import Bomb


def after_blind_play(bomb, seed):
    for module in bomb.solvable.values():
        fumble(bomb, module, Random(seed))
    return bomb.now, bomb.strikes, bomb.random.draw(), [(m.is_solved, m.fields()) for m in bomb.modules.values()]


@pytest.mark.parametrize("name", MODULE_IDS)
def test_each_copy_of_a_bomb_plays_as_one_that_is_dealt_afresh(name):
    components = [name, *NEEDY_MODULE_IDS]
    mission = KtaneMissionSpec(seed=234, time_limit=200, components=components, optional_widgets=3, needy_time=5)
    for seed, copy in enumerate(_copies(Bomb(mission), 5)):
        assert after_blind_play(copy, seed) == after_blind_play(Bomb(mission), seed)
