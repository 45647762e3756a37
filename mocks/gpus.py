"""Served models and their games in virtual time, loaded by the real policy or a wave at a time."""

import heapq
import random
from collections import Counter, deque
from dataclasses import dataclass, field
from itertools import combinations_with_replacement, count

from gptnt_ray.cluster.scaling.node_types import Autoscaler, Node, Size, gpus_of
from gptnt_ray.cluster.serving.loading import Changes, Games, Loader, ReplicaState, Situation
from gptnt_ray.cluster.serving.packing import Placement, pack
from gptnt_ray.cluster.serving.waves import Gpus, plan_waves
from gptnt_ray.experiments.serving import Serving


@dataclass
class Roster:
    servings: dict[str, Serving]
    games: dict[frozenset[str], list[float]]
    """The seconds of each pairing's games."""
    nodes: list[Node]
    rooms: int = 16
    load_s: float = 100
    stop_s: float = 5
    autoscaler: Autoscaler = field(default_factory=Autoscaler)

    @property
    def gpus(self):
        return Gpus.at_most(self.servings, self.nodes, self.autoscaler)


def nodes_of(*gpus):
    return [Node(f"node {n}", "", Size(4, each)) for n, each in enumerate(gpus)]


def random_roster(seed, autoscaler=None):
    """Models that play alone, with an anchor or with each other, and do not all fit at once."""
    dice = random.Random(seed)
    while True:
        sizes = dice.choice([[1], [1, 2], [1, 2, 4], [0.3, 0.5, 0.6, 1], [0.5, 1, 2, 3, 4]])
        servings = {
            name: Serving(model=name, gpus=dice.choice(sizes), replicas=dice.choice([1, 1, 2, 3]))
            for name in "abcdefg"[: dice.randint(3, 7)]
        }
        pairs = {frozenset(pair) for pair in combinations_with_replacement(servings, 2)}
        pairings = dice.choice([pairs, {p for p in pairs if len(p) == 1}, {p for p in pairs if "a" in p}])
        games = {
            pairing: [dice.lognormvariate(5, 1) for _ in range(dice.randint(1, 8))]
            for pairing in sorted(pairings, key=sorted)
        }
        nodes = [] if autoscaler else nodes_of(*dice.choices([1, 2, 4, 8], k=dice.randint(1, 3)))
        roster = Roster(servings, games, nodes, dice.choice([2, 8, 64]), autoscaler=autoscaler or Autoscaler())
        if all(map((gpus := roster.gpus).fit, pairings)) and not gpus.fit(servings):
            return roster


class WaveAtATime:
    """Loads a wave whole, once the one before it is over. Models that stay are loaded again if they are in the way."""

    def __init__(self, roster):
        self.gpus, self.wave = roster.gpus, frozenset()
        self.waves = plan_waves(roster.games, self.gpus)

    def changes(self, now):
        left, starts = now.games.waiting, {}
        if left and not any(pairing <= self.wave for pairing in left):
            before, self.wave = self.wave, next(self.waves)
            staying = [each for key, each in now.placed.items() if key[0] in self.wave]
            starts = pack(self.gpus.demands(self.wave - before), self.gpus.by_node, staying)
            starts = starts or pack(self.gpus.demands(self.wave), self.gpus.by_node)
        needed = self.wave & frozenset().union(*left)
        return Changes(set(left), {key for key in now.replicas if key[0] not in needed or key in starts}, starts)


@dataclass
class Replica:
    placement: Placement | None
    up_at: float
    games: list = field(default_factory=list)


class Simulation:
    """Games begin when their models are up and a room is free, each on the least busy replicas.

    A share `cut_short` of them end early and are queued again. At each time in `losses` a node is replaced.
    """

    def __init__(self, roster, policy=None, cut_short=0, losses=(), boot_s=60):
        self.roster, self.policy, self.cut_short, self.boot_s = (
            roster,
            policy or Loader(roster.servings),
            cut_short,
            boot_s,
        )
        self.waiting = {pairing: deque(games) for pairing, games in roster.games.items()}
        self.nodes, self.booting, self.replicas, self.stopping, self.in_play = list(roster.nodes), [], {}, [], []
        self.now, self.events, self.numbers, self.dice = 0, [], count(), random.Random(0)
        self.loads, self.began, self.seconds, self.asked = [], [], Counter(), 0
        for moment in losses:
            self.at(moment, self.lose_a_node)

    def run(self):
        while self.in_play or any(self.waiting.values()):
            while self.load() | self.begin_games():
                pass
            assert self.events, f"stuck at {self.now} with {self.replicas}"
            moment, _, action = heapq.heappop(self.events)
            self.count_until(moment)
            action()
        return self

    def at(self, moment, action=lambda: None):
        heapq.heappush(self.events, (moment, next(self.numbers), action))

    def is_up(self, replica):
        return bool(replica.placement) and replica.up_at <= self.now

    def load(self):
        playing = {pairing for pairing, _ in self.in_play}
        waiting = {each: len(games) for each, games in self.waiting.items() if games or each in playing}
        games = Games(waiting, playing, {key for key, each in self.replicas.items() if each.games})
        states = {key: ReplicaState(each.placement, self.is_up(each)) for key, each in self.replicas.items()}
        self.stopping = [(end, each) for end, each in self.stopping if end > self.now]
        stopping = [each for _, each in self.stopping]
        changes = self.policy.changes(Situation(games, states, stopping, self.nodes, self.roster.autoscaler))
        for key in sorted(changes.stops):
            replica = self.replicas.pop(key)
            assert not replica.games
            if replica.placement:
                self.stopping.append((self.now + self.roster.stop_s, replica.placement))
                self.at(self.now + self.roster.stop_s)
        for key, placement in changes.starts.items():
            free_at = max([self.now, *(end for end, each in self.stopping if placement.must_wait_for(each))])
            self.replicas[key] = Replica(placement, free_at + self.roster.load_s)
            self.at(self.replicas[key].up_at)
            self.loads.append((self.now, key))
        self.due = changes.pairings
        self.check_gpus()
        self.scale(changes.new_nodes)
        return bool(changes.stops or changes.starts)

    def check_gpus(self):
        taken, there = Counter(), gpus_of(self.nodes)
        for each in filter(None, (replica.placement for replica in self.replicas.values())):
            taken.update({(each.node_id, device): min(each.gpus, 1) for device in each.devices})
        assert all(share < 1.001 and device < there[node] for (node, device), share in taken.items())

    def scale(self, wanted):
        """A worker goes as soon as it has no replica, and a new one comes after `boot_s`."""
        in_use = {each.placement.node_id for each in self.replicas.values() if each.placement}
        in_use |= {each.node_id for _, each in self.stopping}
        self.nodes = [node for node in self.nodes if not node.type or node.id in in_use]
        self.wanted = wanted
        if wanted and not self.booting:
            self.booting = wanted
            self.at(self.now + self.boot_s, self.deliver)

    def deliver(self):
        self.nodes += [Node(f"new {next(self.numbers)}", "", each.size, each.type) for each in self.wanted]
        self.asked, self.booting = self.asked + len(self.wanted), []

    def begin_games(self):
        has_begun = False
        for game in self.in_play:  # one that has lost a replica goes on when its model has another
            has_begun |= not game[1] and self.seat(game, 50)
        for pairing in self.dice.sample(list(self.waiting), len(self.waiting)):
            while pairing in self.due and self.waiting[pairing] and len(self.in_play) < self.roster.rooms:
                if not self.seat(game := (pairing, []), self.waiting[pairing][0]):
                    break
                self.waiting[pairing].popleft()
                self.in_play.append(game)
                self.began.append((self.now, pairing))
                has_begun = True
        return has_begun

    def seat(self, game, seconds):
        pairing, seats = game
        up = [[r for key, r in self.replicas.items() if key[0] == name and self.is_up(r)] for name in sorted(pairing)]
        if not all(up):
            return False
        seats += (token := object(), *(min(each, key=lambda replica: len(replica.games)) for each in up))
        for replica in seats[1:]:
            replica.games.append(game)

        def end():
            if seats[:1] == [token]:
                self.unseat(game)
                self.in_play = [each for each in self.in_play if each is not game]
                if self.dice.random() < self.cut_short:
                    self.waiting[pairing].appendleft(seconds / 2)

        self.at(self.now + seconds, end)
        return True

    def unseat(self, game):
        for replica in game[1][1:]:
            replica.games = [each for each in replica.games if each is not game]
        game[1].clear()

    def lose_a_node(self):
        if self.nodes:
            self.nodes.remove(lost := self.dice.choice(self.nodes))
            for replica in self.replicas.values():
                if replica.placement and replica.placement.node_id == lost.id:
                    replica.placement = None
                    for game in replica.games:
                        self.unseat(game)
            if not lost.type:
                self.at(self.now + 200, lambda: self.nodes.append(Node(f"new {next(self.numbers)}", "", lost.size)))

    def count_until(self, moment):
        self.seconds["held"] += (moment - self.now) * sum(node.size.gpus for node in self.nodes)
        loaded = (
            each for each in self.replicas.values() if each.placement and each.up_at <= self.now + self.roster.load_s
        )
        used = [each.placement for each in loaded if each.games or not self.is_up(each)]
        self.seconds["used"] += (moment - self.now) * sum(each.gpus for each in (*used, *(p for _, p in self.stopping)))
        self.now = moment

    @property
    def idle_share(self):
        return 1 - self.seconds["used"] / self.seconds["held"]
