"""Play a batch on Ray, into a run folder whose lock is held. Runs and forks both do it here."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from dataclasses import replace

from gptnt_ray.cluster.batch import Batch
from gptnt_ray.cluster.limits.budget import Budget
from gptnt_ray.cluster.startup import connect_ray, loading_ahead
from gptnt_ray.runner.batch import with_printed_manuals
from gptnt_ray.runner.recorder import FolderRecorder
from gptnt_ray.runner.signals import SignalHandler

STOPPING = "Stopping. Games are paused, and calls in flight get up to 20 s to end. Press Ctrl-C again not to wait."


def schedule(
    batch: Batch,
    budget: Budget,
    recorder: FolderRecorder,
    signals: SignalHandler,
    address: str | None,
    afterwards: Callable[[], None] = lambda: None,
) -> None:
    """Play until the batch is done or can go no further. `afterwards` is called while Ray ends, whatever happens."""
    with ThreadPoolExecutor(1) as helper, closing(recorder), ExitStack() as at_the_end, loading_ahead(address):
        printing = {name: helper.submit(with_printed_manuals, spec) for name, spec in batch.players.items()}
        with connect_ray(address):
            from gptnt_ray.cluster.scheduler import Scheduler  # Ray reads its settings when it is imported

            batch = replace(batch, players={name: each.result() for name, each in printing.items()})
            try:
                signals.run(Scheduler(batch, budget, recorder).run(lambda: signals.was_repeated))
            finally:
                recorder.close()
                at_the_end.callback(helper.submit(afterwards).result)
