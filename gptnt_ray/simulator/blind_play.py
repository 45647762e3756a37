"""How often each module is solved by luck alone.

A blind player takes the modules in a random order, and spends one turn to reach each. It then picks
evenly among the module's clickable parts every turn, until the module is solved or the bomb goes off. On
a part that can be held, it picks evenly between a tap and a hold, and each turn lets a hold go with
chance one half. It knows no rule, learns nothing from a strike and never talks. Turns are sync steps.
It pays no heed to needy modules, which strike as they will and have no rate of their own.
"""

import pickle
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from functools import lru_cache
from io import BytesIO
from random import Random

from gptnt_ray.game.mission import NEEDY_MODULE_IDS, KtaneMissionSpec
from gptnt_ray.rules.rule_set import RuleSet
from gptnt_ray.simulator.bomb import AnyModule, Bomb

_PLAYS = 1000
"""For each mix of modules, shared between its missions."""


def chance_rates(missions: Iterable[KtaneMissionSpec], rules: RuleSet | None = None) -> dict[str, float]:
    """Estimate, for each module type, the share of blind plays of these missions that solve it.

    A mission weighs as often as it is given, or counted in a Counter. Plays are seeded, so the rates repeat.
    """
    weights = Counter(missions)
    alike = Counter(frozenset(mission.components) for mission in weights)
    solved, played = defaultdict[str, float](float), Counter[str]()
    for mission, weight in weights.items():
        plays = -(-_PLAYS // alike[frozenset(mission.components)])
        for name, rate in (_blind_rates(mission, plays, rules) if rules else _usual_rates(mission, plays)).items():
            solved[name] += rate * weight
            played[name] += weight
    return {name: round(solved[name] / played[name], 6) for name in sorted(played)}


def _blind_rates(mission: KtaneMissionSpec, plays: int, rules: RuleSet | None = None) -> dict[str, float]:
    random = Random(mission.mission_key)
    failures = Counter[str]()
    for bomb in _copies(Bomb(mission, rules), plays):
        for module in random.sample(list(bomb.solvable.values()), len(bomb.solvable)):
            fumble(bomb, module, random)
        failures.update({module.name for module in bomb.solvable.values() if not module.is_solved})
    return {name: 1 - failures[name] / plays for name in mission.components if name not in NEEDY_MODULE_IDS}


_usual_rates = lru_cache(maxsize=4096)(_blind_rates)


def _copies(bomb: Bomb, count: int) -> Iterator[Bomb]:
    """Yield copies of a bomb, which is several times as quick as dealing it again. They share what never changes."""
    fixed = (bomb.mission, bomb.widgets, bomb.edgework, bomb.rules, *vars(bomb.rules).values(), *bomb.modules)
    shared = {id(each): each for each in fixed}

    class Pickler(pickle.Pickler):
        def persistent_id(self, value: object) -> int | None:
            if isinstance(value, type):  # a user's module type may not be importable
                shared[id(value)] = value
            return id(value) if id(value) in shared else None

    class Unpickler(pickle.Unpickler):
        persistent_load = staticmethod(shared.__getitem__)

    Pickler(written := BytesIO()).dump(bomb)
    for _ in range(count):
        written.seek(0)
        yield Unpickler(written).load()


def fumble(bomb: Bomb, module: AnyModule, random: Random) -> None:
    """Press a module's parts at random until it is solved or the bomb goes off."""

    def end_turn() -> None:
        bomb.run_for(max(bomb.mission.time_step_size, module.moving_until - bomb.now))

    module.zoomed_into()
    end_turn()
    while not module.is_solved and not bomb.is_over:
        module.press(random.choice(module.parts(module.look())).name)
        while module.can_be_held and random.random() < 0.5:
            end_turn()
        if not bomb.is_over:
            module.release()
        end_turn()
