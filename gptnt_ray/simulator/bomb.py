"""A dealt bomb: its modules, widgets, timer and strikes."""

import copy
from collections.abc import Hashable
from operator import attrgetter
from typing import Any

from gptnt_ray.config.errors import InputError, unknown
from gptnt_ray.game.mission import NEEDY_MODULE_IDS, KtaneMissionSpec
from gptnt_ray.rules.conditions import Edgework
from gptnt_ray.rules.needy import WAKE_AFTER_SOLVE_MS, WAKE_AFTER_STRIKE_MS
from gptnt_ray.rules.rule_set import RuleSet, rule_set
from gptnt_ray.simulator.module import Countdown, DealPhase, Module, NeedyModule
from gptnt_ray.simulator.modules import MODULE_TYPES
from gptnt_ray.simulator.placement import SLOTS_PER_FACE, Slot, deal_slots, deal_widgets
from gptnt_ray.simulator.streams import UnityRandom

AnyModule = Module[Hashable]
_is_solved = attrgetter("is_solved")
_MOST_MOVES = 200  # a user's module may be waiting for time to pass


def check_solvable(mission: KtaneMissionSpec) -> None:
    """Raise InputError if the mission has only needy modules."""
    if mission.components and set(mission.components) <= set(NEEDY_MODULE_IDS):
        raise InputError("components: needy modules are never solved, so a bomb needs a module of another kind too.")


def check_playable(mission: KtaneMissionSpec) -> None:
    """Raise InputError, naming the field, unless the simulator can deal `mission`."""
    for name in mission.components:
        if name not in MODULE_TYPES:
            raise InputError(f"components: {unknown('module', name, MODULE_TYPES)}")
    check_solvable(mission)
    room = SLOTS_PER_FACE * (1 if mission.force_modules_to_front else 2) - 1
    if not 1 <= len(mission.components) <= room:
        raise InputError(f"components: this bomb holds 1 to {room} modules, not {len(mission.components)}.")
    try:
        rule_set(mission.rule_seed)
    except InputError as error:
        raise InputError(f"ruleSeed: {error}") from None


class Bomb:
    """A mission's bomb, dealt from its seed. `rules`, if given, replace those of the mission's rule seed."""

    def __init__(self, mission: KtaneMissionSpec, rules: RuleSet | None = None) -> None:
        check_playable(mission)
        self.mission = mission
        self.rules = rules or rule_set(mission.rule_seed)
        self.random = UnityRandom(mission.seed)
        self.countdown = Countdown(mission.time_limit)
        self.strikes: list[str] = []
        self.now = 0
        self.was_set_off = False

        names = sorted(mission.components, key=lambda name: name != "BigButton")  # the game places buttons first
        self.timer_slot, slots = deal_slots(mission.seed, names, mission.force_modules_to_front)
        dealt: dict[Slot, Module[Any]] = {}

        def deal(phase: DealPhase) -> None:
            for slot, name in zip(slots, names, strict=True):
                if MODULE_TYPES[name].deal_phase is phase:
                    dealt[slot] = MODULE_TYPES[name](self)

        deal(DealPhase.BEFORE_WIDGETS)
        self.widgets = deal_widgets(self.random, self.rules.edgework, mission.optional_widgets)
        self.edgework = Edgework.of(mounted.widget for mounted in self.widgets)
        deal(DealPhase.AFTER_WIDGETS)
        if len(names) > 1:
            for _ in names:
                self.random.draw()  # the game spends these on something else
        deal(DealPhase.AT_LIGHTS_ON)
        deal(DealPhase.LAST)
        self.modules: dict[Slot, AnyModule] = {slot: dealt[slot] for slot in slots}
        self.needy = {slot: module for slot in slots if isinstance(module := dealt[slot], NeedyModule)}
        self.solvable = {slot: module for slot, module in self.modules.items() if slot not in self.needy}
        self._solves_counted = self._strikes_counted = 0

    @property
    def is_solved(self) -> bool:
        return all(map(_is_solved, self.solvable.values()))

    @property
    def is_detonated(self) -> bool:
        is_struck_out = len(self.strikes) >= self.mission.num_strikes_allowed
        return self.countdown.seconds == 0 or is_struck_out or self.was_set_off

    @property
    def is_over(self) -> bool:
        return self.is_detonated or self.is_solved

    def moves_left(self, slot: Slot) -> int:
        """Count the right moves that would solve a module, by making them on a copy of it."""
        host = copy.copy(self)
        host.random, host.strikes = copy.deepcopy(self.random), [*self.strikes]
        # Rules never change, and copying those that a module holds would take most of the time.
        shared = {id(table): table for table in (self.rules, *vars(self.rules).values())}
        module, moves = copy.deepcopy(self.modules[slot], {**shared, id(self): host}), 0
        while not module.is_solved and moves < _MOST_MOVES:
            module.make_right_move()
            moves += 1
        return moves

    def run_for(self, milliseconds: int) -> None:
        """Let game time pass from event to event, or stop early if the game ends."""
        if not self.needy:  # nothing then happens on the way
            if milliseconds > 0 and not self.is_over:
                self.now += self.countdown.run(milliseconds, len(self.strikes))
            return
        end = self.now + milliseconds
        while self.now < end and not self.is_over:
            solves, strikes = sum(map(_is_solved, self.solvable.values())), len(self.strikes)
            delays = [WAKE_AFTER_SOLVE_MS] * (solves - self._solves_counted)
            delays += [WAKE_AFTER_STRIKE_MS] * (strikes - self._strikes_counted)
            self._solves_counted, self._strikes_counted = solves, strikes
            for module in self.needy.values():
                for delay in delays:
                    module.disturb(delay)
            until = min([end, *(module.next_due or end for module in self.needy.values())])
            self.now += self.countdown.run(until - self.now, len(self.strikes))
            for module in self.needy.values():
                while module.next_due == self.now and not self.is_over:
                    module.come_due()
