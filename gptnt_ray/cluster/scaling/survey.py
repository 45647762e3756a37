"""Find out before a run whether the cluster can ever play it."""

import asyncio

from gptnt_ray.cluster.batch import Batch, Work
from gptnt_ray.cluster.nodes import Nodes
from gptnt_ray.cluster.scaling.wait import Wait
from gptnt_ray.cluster.serving.waves import Gpus, Models, plan_waves
from gptnt_ray.cluster.startup import GAME_RESOURCE
from gptnt_ray.config.errors import InputError

_POLL_S = 2


async def survey(batch: Batch[Work], nodes: Nodes) -> list[Models]:
    """Check the nodes, and plan the waves of served models. Raises InputError if they can never play this batch.

    It asks for no node. It waits only for workers that are on their way, and whose size nothing states.
    """
    wait = Wait(nodes.note)
    while True:
        await nodes.survey()
        try:
            return _plan(batch, nodes)
        except InputError as error:
            if (missing := nodes.autoscaler.unsized_workers - nodes.workers) <= 0:
                raise
            if reason := await wait.go_on(f"{missing} more of the cluster's workers", is_held_up=True):
                raise InputError(f"{error} The run has stopped, since {reason}") from None
        await asyncio.sleep(_POLL_S)


def _plan(batch: Batch[Work], nodes: Nodes) -> list[Models]:
    there = nodes.checked.values()
    if not (sizes := [each.size for each in there] + [each.size for each in nodes.autoscaler.types]):
        reason = " ".join(nodes.refusals.values()) or "Start a node with CPUs, and see `ray status`."
        raise InputError(f"the run needs 1 node with a CPU, and 0 are available. {reason}")
    if batch.rooms.are_launched:
        if not any(size.real_games for size in sizes):
            raise InputError(
                f"the real game needs 1 {GAME_RESOURCE} resource, and the cluster has 0. Start each node that has the "
                f"""game with --resources='{{"{GAME_RESOURCE}": N}}', where N is how many it can show at once. """
                "An autoscaler needs it in the `resources` of a node type."
            )
        nodes.autoscaler = nodes.autoscaler.for_the_real_game(there)
    gpus = Gpus.at_most({name: model.serving for name, model in batch.served.items()}, there, nodes.autoscaler)
    waves = list(plan_waves(set(map(batch.served_for, batch.episodes)), gpus))
    if nodes.autoscaler.types:
        nodes.note(f"The autoscaler can start {nodes.autoscaler}.")
    return waves
