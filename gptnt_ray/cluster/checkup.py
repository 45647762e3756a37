import asyncio

from gptnt_ray.cluster.launcher import private_ray
from gptnt_ray.cluster.orders import Rooms


def check_ray() -> str:
    """Start Ray and one game actor, and say what was found."""
    with private_ray():
        import ray

        from gptnt_ray.cluster.game_hosts import GameHosts
        from gptnt_ray.cluster.nodes import Nodes

        async def start_an_actor() -> None:
            nodes = Nodes(note=print)
            await nodes.survey()
            hosts = GameHosts(Rooms(1), nodes)
            await asyncio.wait_for(hosts.take().actor.process_id.remote(), 120)
            hosts.close()

        asyncio.run(start_an_actor())
        return f"Ray {ray.__version__} starts on loopback and runs an actor."
