"""Decide which replicas to stop and to start, so that GPUs go to the next wave as they fall free.

Waves are loaded strictly in their order: a wave gets GPUs only when those before it have all that they need. A wave
therefore never waits for a later one, and a replica that is loaded ahead need not be stopped again unused.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import takewhile
from typing import NamedTuple

from gptnt_ray.cluster.scaling.node_types import Autoscaler, Node, gpus_of
from gptnt_ray.cluster.serving.packing import Placement, new_nodes_for, pack, place
from gptnt_ray.cluster.serving.waves import Gpus, Models, plan_waves
from gptnt_ray.experiments.serving import Serving

ReplicaId = tuple[str, int]
"""A model, and a replica's number."""
_Wanted = dict[ReplicaId, float]
_Placed = dict[ReplicaId, Placement]


class Games(NamedTuple):
    """The games that need served models."""

    waiting: Mapping[Models, int]
    """How many wait, for each pairing that has any left to end."""
    in_play: Collection[Models] = ()
    busy: Collection[ReplicaId] = ()
    """The replicas that hold one."""


class ReplicaState(NamedTuple):
    """How a replica stands. It has no placement if it has failed, or its node was lost."""

    placement: Placement | None
    is_up: bool = False
    has_failed: bool = False


@dataclass(frozen=True)
class Situation:
    """The games, replicas and nodes at one moment."""

    games: Games
    replicas: Mapping[ReplicaId, ReplicaState]
    stopping: Collection[Placement]
    nodes: Collection[Node]
    autoscaler: Autoscaler

    @cached_property
    def placed(self) -> _Placed:
        return {key: each.placement for key, each in self.replicas.items() if each.placement}

    def can_hold(self, wanted: _Wanted, placed: _Placed) -> bool:
        """Say whether these replicas fit beside those, on the nodes that are there or can be asked for."""
        return new_nodes_for(wanted, self.nodes, placed.values(), self.autoscaler) is not None


@dataclass
class Changes:
    """What to do now. A replica that must move is stopped, and started again when there is room."""

    pairings: set[Models]
    """Those whose games may begin. A later wave's would keep models loaded that the next wave is waiting to replace."""
    stops: set[ReplicaId]
    starts: _Placed = field(default_factory=dict)
    new_nodes: list[Node] = field(default_factory=list)
    """The nodes to ask for."""
    unplaced: set[ReplicaId] = field(default_factory=set)
    """The replicas that are next, and have no GPUs yet."""


@dataclass
class _Wave:
    demands: _Wanted
    """All the replicas of its models."""
    pairings: set[Models]
    """Those that have games left, and that no earlier wave plays."""
    replicas: dict[str, int] = field(default_factory=dict)
    """How many each model can use. It never rises, so a game that is resumed joins a replica that is still there."""

    @cached_property
    def models(self) -> Models:
        return _models_of(self.demands)


class _Need(NamedTuple):
    wave: _Wave
    replicas: set[ReplicaId]
    lacking: _Wanted


class Loader:
    """Follows the plan of waves, replica by replica."""

    def __init__(self, servings: Mapping[str, Serving]) -> None:
        self._servings = servings
        self._waves: list[_Wave] = []
        self._planned_gpus: Mapping[str, int] | None = None
        self._planned_pairings = set[Models]()
        self._are_gpus_scarce = False

    @property
    def waves_left(self) -> int:
        return len(self._waves)

    def plan_again(self) -> None:
        """Give up the present wave too, since the nodes that it was planned for will not come."""
        self._waves, self._planned_gpus = [], None

    def changes(self, now: Situation) -> Changes:
        """Stop the replicas that have no more to do, and start those that are next and have room."""
        self._update_plan(now)
        in_play = {key for name in Models().union(*now.games.in_play) for key in self._ranked(name, now)[:1]}
        needs = self._needs(now)
        needed = in_play.union(now.games.busy, *(need.replicas for need in needs))
        # A replica that has failed is remembered, so that it is not tried again until its model is next loaded.
        models = Models().union(*now.games.in_play, *(need.wave.models for need in needs))
        needed |= {key for key, each in now.replicas.items() if each.has_failed and key[0] in models}
        placed = {key: each for key, each in now.placed.items() if key in needed}
        stranded = self._sized(in_play - placed.keys())
        lacking = needs[-1].lacking if needs else {}
        due = stranded | (lacking if len(needs) == 1 else {})
        idle = [key for key in placed if key not in now.games.busy]
        changes = Changes({each for need in needs for each in need.wave.pairings}, now.replicas.keys() - needed)
        if due and now.can_hold(due, placed):
            _start(due, now, changes)
        elif stranded:  # its games hold rooms, which the replicas in its way may be waiting for
            idle = [key for key in idle if key not in in_play]
            changes.stops |= _in_the_way(stranded, placed, idle, now, come_back=False)
            _start(stranded, now, changes)
        elif due and placed.keys() <= needs[0].replicas:
            if not _playable(needs[0].wave.pairings, placed):  # the free GPUs may be in pieces too small
                changes.stops |= (moving := _in_the_way(due, placed, idle, now, come_back=True))
                due = self._sized([*due, *moving])
            _start(due, now, changes)
        elif lacking:  # a later wave's, or the first's while games of a later one are in its way after a lost node
            changes.starts = _ahead(needs[-1], self._waves[len(needs) :], placed, now)
        # One that must wait for a stop is placed anew each time, so it takes any equal GPUs that fall free sooner.
        leaving = _leaving(now, changes.stops)
        changes.starts = {k: each for k, each in changes.starts.items() if not any(map(each.must_wait_for, leaving))}
        changes.unplaced = (due | lacking).keys() - changes.starts.keys()
        return changes

    def _needs(self, now: Situation) -> list[_Need]:
        """Say what each wave needs, up to the first that lacks a replica."""
        needs = []
        for wave, waiting in zip(self._waves, self._games_by_wave(now.games), strict=True):
            replicas = {key for name, count in waiting.items() for key in self._useful(name, count, wave, now)}
            playing = Models().union(*wave.pairings)  # the others only stay for a later wave
            lacking = self._sized([key for key in replicas - now.placed.keys() if key[0] in playing])
            needs.append(_Need(wave, replicas, lacking))
            if lacking:
                break
        return needs

    def _update_plan(self, now: Situation) -> None:
        """Drop the waves that are over. If the GPUs have changed, plan anew once the present wave cannot go on."""
        left = set(now.games.waiting)
        for wave in self._waves:
            wave.pairings &= left
        present = self._waves[0].pairings if self._waves else set()
        self._waves = [wave for wave in self._waves if wave.pairings]
        if present and (now.games.in_play or _playable(present, now.placed)):
            return
        gpus = Gpus.at_most(self._servings, now.nodes, now.autoscaler)
        if gpus.by_node == self._planned_gpus and left <= self._planned_pairings:
            return
        if (fitting := set(filter(gpus.fit, left))) or not present:
            self._planned_gpus, self._planned_pairings = gpus.by_node, left
            # A pairing that no longer fits whole plays on with the replicas that it has.
            partial = _playable(left - fitting, now.placed)
            self._waves = [_Wave(gpus.demands(Models().union(*partial)), set(partial))] if partial else []
            for models in plan_waves(set(fitting), gpus, _models_of(now.placed)):
                self._waves.append(_Wave(gpus.demands(models), {each for each in fitting if each <= models}))
                fitting -= self._waves[-1].pairings
            self._are_gpus_scarce |= len(self._waves) > 1 or bool(now.autoscaler.types)

    def _games_by_wave(self, games: Games) -> list[dict[str, int]]:
        """For each wave, count the games that wait for each of its models, until that model is next unloaded."""
        counts: list[dict[str, int]] = [{}]
        for wave in reversed(self._waves):
            counts.append(own := {name: count for name, count in counts[-1].items() if name in wave.models})
            for pairing in wave.pairings:
                for name in pairing:
                    own[name] = own.get(name, 0) + games.waiting[pairing]
        return counts[:0:-1]

    def _useful(self, model: str, waiting: int, wave: _Wave, now: Situation) -> list[ReplicaId]:
        """List the replicas that a wave needs. Where GPUs have another use, these are no more than there are games."""
        count = wave.replicas.get(model, self._servings[model].replicas)
        if self._are_gpus_scarce:
            busy = sum(key[0] == model and key in now.replicas for key in now.games.busy)
            count = wave.replicas[model] = max(1, min(count, busy + waiting))
        return self._ranked(model, now)[:count]

    def _ranked(self, model: str, now: Situation) -> list[ReplicaId]:
        """List a model's replicas that have not failed, those best kept first."""
        states = {(model, n): now.replicas.get((model, n)) for n in range(self._servings[model].replicas)}

        def rank(key: ReplicaId) -> tuple[bool, bool, bool, bool]:
            state = states[key]
            return key not in now.placed, not state, key not in now.games.busy, not (state and state.is_up)

        return sorted((key for key, state in states.items() if not (state and state.has_failed)), key=rank)

    def _sized(self, keys: Collection[ReplicaId]) -> _Wanted:
        """Give each its GPUs. Every model's first replica goes first, so that games can begin on the first GPUs."""
        return {key: self._servings[key[0]].gpus for key in sorted(keys, key=lambda key: key[::-1])}


def _start(wanted: _Wanted, now: Situation, changes: Changes) -> None:
    """Place what fits of these replicas, and ask for nodes for the rest."""
    taken = [each for key, each in now.placed.items() if key not in changes.stops]
    changes.starts, changes.new_nodes = place(wanted, now.nodes, taken, now.autoscaler, _leaving(now, changes.stops))


def _ahead(need: _Need, later: Sequence[_Wave], placed: _Placed, now: Situation) -> _Placed:
    """Place some of a wave's replicas while others' are still there. Each must leave room for the rest of the wave."""
    wanted, pairings, there = need.lacking, need.wave.pairings, _models_of(placed)
    staying = {key: each for key, each in placed.items() if key in need.replicas}
    leaving, found = _leaving(now, now.placed.keys() - placed.keys()), _Placed()
    can_begin = {name for models in pairings for name in models if models - there <= {name}}
    for key in sorted(wanted, key=lambda key: key[0] not in can_begin):
        nodes, rest = gpus_of(now.nodes), {k: gpus for k, gpus in wanted.items() if k != key and k not in found}
        while option := pack({key: wanted[key]}, nodes, (placed | found).values(), leaving):
            if now.can_hold(rest, staying | found | option) and not _splits_gpus(option, staying | found, later, now):
                found |= option
                break
            del nodes[option[key].node_id]
    # A node that could be given back is not held for a replica that cannot play yet.
    held = {node.id for node in now.nodes if not (node.type and now.autoscaler.types)}
    held |= {each.node_id for each in staying.values()}
    playing = Models().union(*_playable(pairings, placed | found))
    return {key: each for key, each in found.items() if key[0] in playing or each.node_id in held}


def _splits_gpus(new: _Placed, staying: _Placed, later: Sequence[_Wave], now: Situation) -> bool:
    """Say whether a new replica that stays for later waves would leave one of them GPUs in pieces too small."""

    def fits(wave: _Wave, placed: _Placed) -> bool:
        return now.can_hold({key: gpus for key, gpus in wave.demands.items() if key not in placed}, placed)

    for wave in takewhile(lambda wave: new.keys() <= wave.demands.keys(), later):
        staying = {key: each for key, each in staying.items() if key in wave.demands}
        if not fits(wave, staying | new) and fits(wave, staying):
            return True
    return False


def _models_of(replicas: Collection[ReplicaId]) -> Models:
    return Models(name for name, _ in replicas)


def _playable(pairings: Collection[Models], placed: _Placed) -> list[Models]:
    there = _models_of(placed)
    return [models for models in pairings if models <= there]


def _leaving(now: Situation, stops: Collection[ReplicaId]) -> list[Placement]:
    return [*now.stopping, *(each for key, each in now.placed.items() if key in stops)]


def _in_the_way(
    wanted: _Wanted, placed: _Placed, idle: Sequence[ReplicaId], now: Situation, *, come_back: bool
) -> set[ReplicaId]:
    """Choose few idle replicas to stop so that the wanted ones fit, and with `come_back` these too. None if in vain."""

    def is_enough(stops: set[ReplicaId]) -> bool:
        moving = {key: placed[key].gpus for key in sorted(stops) if come_back}
        return now.can_hold(wanted | moving, {key: each for key, each in placed.items() if key not in stops})

    if not is_enough(stops := set(idle)):
        return set()
    for key in sorted(idle, key=lambda key: (-placed[key].gpus, key)):
        if is_enough(stops - {key}):
            stops.remove(key)
    return stops
