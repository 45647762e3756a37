"""The game actors. Each is started when a game first needs it, so a node that joins is soon used."""

import math
from collections import Counter

from gptnt_ray.cluster.game_actor import GameActor
from gptnt_ray.cluster.launcher import GAME_RESOURCE
from gptnt_ray.cluster.nodes import Node, Nodes
from gptnt_ray.cluster.orders import Rooms
from gptnt_ray.cluster.post import Post
from gptnt_ray.project.errors import InputError


class GameHosts:
    def __init__(self, rooms: Rooms, nodes: Nodes) -> None:
        self._rooms = rooms
        self._nodes = nodes
        self._is_launched = rooms.game.backend == "ktane" and not rooms.game.address
        self._per_actor = 1 if rooms.game.backend == "ktane" else rooms.per_actor
        self._displays: dict[Post, int | None] = {}
        if not self._open_nodes():
            raise InputError(
                f"the real game needs 1 {GAME_RESOURCE} resource, and the cluster has 0. Start each node that has the "
                f"""game with --resources='{{"{GAME_RESOURCE}": N}}', where N is how many it can show at once."""
            )

    @property
    def has_vacancy(self) -> bool:
        return bool(self._open_nodes())

    def take(self) -> Post:
        node = min(self._open_nodes(), key=lambda node: self._games_on(node) / node.cpus)
        posts = self._posts_on(node)
        post = min(posts, key=lambda post: post.games, default=None)
        # Rooms have an actor each while CPUs last, since one costs 60 MB and a second to start.
        most = self._per_actor or (1 if len(posts) < node.cpus else math.inf)
        if post is None or post.games >= most:
            post = self._start(node)
        post.games += 1
        return post

    def close(self) -> None:
        for post in self._displays:
            post.dismiss()

    def _start(self, node: Node) -> Post:
        in_use = Counter(self._displays[post] for post in self._posts_on(node))
        display = min(self._rooms.displays or [None], key=in_use.__getitem__)
        resource = GAME_RESOURCE if self._is_launched else None
        post = Post(self._nodes, node.id, GameActor, self._rooms.game, display, resource=resource)
        self._displays = {other: shown for other, shown in self._displays.items() if not other.is_gone}
        self._displays[post] = display
        return post

    def _open_nodes(self) -> list[Node]:
        nodes = self._nodes.usable.values()
        return [node for node in nodes if not self._is_launched or self._games_on(node) < node.real_games]

    def _posts_on(self, node: Node) -> list[Post]:
        return [post for post in self._displays if post.node_id == node.id and not post.is_gone]

    def _games_on(self, node: Node) -> int:
        return sum(post.games for post in self._posts_on(node))
