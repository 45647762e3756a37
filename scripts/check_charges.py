"""Measure what the `model` clock charges for calls, over the time that they would have taken alone.

    python -m scripts.check_charges [SERVER...] [--rooms 32] [--noise 0.1 0.4] [--calls 100 320 1000] [--seeds 20]

The real limiter and endpoint call simulated servers in virtual time, so the figures are the same on any machine. Each
cell is for a run's first calls: the mean over the seeds, with the least and the most, as measured and then as charged.
"""

import argparse
import math
from statistics import fmean
from types import SimpleNamespace

from gptnt_ray.cluster.limits import endpoint
from gptnt_ray.models import limiter
from mocks.servers import Rooms, Server, charge, overcharge

SERVERS = {
    "healthy": ({}, {}),
    "4-slots": ({"slots": 4}, {}),
    "12-slots": ({"slots": 12}, {}),
    "1%-a-call": ({"batching": 0.01}, {}),
    "2.5%-a-call": ({"batching": 0.025}, {}),
    "10%-a-call": ({"batching": 0.1}, {}),
    "slows-by-itself": ({}, {"seconds": 3}),
    "slows-by-itself-early": ({"outside_load": (15, 2)}, {}),
    "gains-slots": ({"slots": 4}, {"slots": math.inf}),
    "loses-slots": ({}, {"slots": 4}),
}
"""What each is like at first, and what changes once the shortest run is over."""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("servers", nargs="*", default=[*SERVERS], help=", ".join(SERVERS).replace("%", "%%"))
    parser.add_argument("--rooms", type=int, default=32)
    parser.add_argument("--noise", type=float, nargs="+", default=[0.1, 0.4])
    parser.add_argument("--calls", type=int, nargs="+", default=[100, 320, 1000])
    parser.add_argument("--seeds", type=int, default=20)
    options = parser.parse_args()
    seeds = range(100, 100 + options.seeds)  # the estimate's constants were chosen on lower ones
    print("Server", "Noise", *(f"{calls} calls" for calls in options.calls), sep=" | ")
    for name in options.servers:
        for noise in options.noise:
            runs = [_play(name, noise, options.rooms, options.calls, seed) for seed in seeds]
            cells = (
                " -> ".join(_summary([ratio(run.done[:calls]) for run in runs]) for ratio in (overcharge, charge))
                for calls in options.calls
            )
            print(name, noise, *cells, sep=" | ", flush=True)


def _play(name: str, noise: float, count: int, calls: list[int], seed: int) -> Rooms:
    clock, (first, change) = SimpleNamespace(now=0.0), SERVERS[name]
    for module in (limiter, endpoint):
        vars(module)["monotonic"] = lambda: clock.now
    rooms = Rooms(clock, [server := Server(lengths=0.7, noise=noise, **first)], count, seed=seed)
    rooms.play(min(calls))
    vars(server).update(change)
    rooms.play(max(calls) - min(calls))
    return rooms


def _summary(ratios: list[float]) -> str:
    return f"{fmean(ratios):.2f} ({min(ratios):.2f} to {max(ratios):.2f})"


if __name__ == "__main__":
    main()
