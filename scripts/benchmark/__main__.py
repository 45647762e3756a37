import os
import platform
import sys
from collections.abc import Callable, Iterable
from functools import partial

import click

from scripts.benchmark import (
    auto_rooms,
    campaign,
    cpu,
    environment,
    frames,
    large_run,
    load,
    queueing,
    recorded_turns,
    sameness,
    start,
    waves,
    whole_batch,
)
from scripts.benchmark.finding import Finding, Options

ROWS: dict[str, Callable[[Options], Iterable[Finding]]] = {
    "round": partial(cpu.whole_round, dialect="chat", target=0.33),
    "round-responses": partial(cpu.whole_round, dialect="responses", target=0.5),
    "round-anthropic": partial(cpu.whole_round, dialect="anthropic", target=0.5),
    "round-google": partial(cpu.whole_round, dialect="google", target=0.5),
    "dialects": cpu.every_dialect,
    "call": cpu.late_call,
    "frames": frames.film,
    "batch-16": partial(whole_batch.against_the_shortest, rooms=16, latency=0.5),
    "batch-32": partial(whole_batch.against_the_shortest, rooms=32, latency=1),
    "auto-cache": auto_rooms.finite_cache,
    "auto-rate": auto_rooms.rate_limit,
    "rooms-1000": partial(load.throughput, rooms=1000, latency=16, gigabytes=2, share=0.98),
    "rooms-2000": partial(load.throughput, rooms=2000, latency=16, gigabytes=3),
    "driver": recorded_turns.million_turns,
    "p99": partial(load.harness_time, rooms=64, latency=4),
    "campaign": campaign.tenfold,
    "waves": waves.between_waves,
    "large-run": large_run.report_and_load,
    "start": start.start_up,
    "tokens": sameness.any_number_of_rooms,
    "queue": queueing.four_slots,
    "no-queue": queueing.no_slowdown,
    "env": environment.steps_a_second,
}


@click.command()
@click.argument("rows", nargs=-1, type=click.Choice(list(ROWS)))
@click.option("--small", is_flag=True, help="A quick check that the rows work. Its figures are not the targets'.")
@click.option("--latency", type=click.FloatRange(min=0.01), help="The mock's seconds per call, where a row has one.")
@click.option("--calls", type=click.IntRange(min=1), help="For how many calls per room the rooms-* rows measure.")
@click.option("--set", "overrides", multiple=True, metavar="KEY=VALUE", help="Passed on to `run`.")
def main(
    rows: tuple[str, ...], small: bool, latency: float | None, calls: int | None, overrides: tuple[str, ...]
) -> None:
    """Measure the named rows, or all of them. The exit status is 1 if a target is missed."""
    os.environ["PYDANTIC_AI_NO_BANNER"] = "1"
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # or every process would compile the package again
    options, has_missed = Options(small, latency, calls, overrides), False
    size = ", small sizes" if small else ""
    click.echo(f"{os.cpu_count()} cores, load {os.getloadavg()[0]:.1f}, Python {platform.python_version()}{size}")
    for name in rows or ROWS:
        for finding in ROWS[name](options):
            click.echo(f"{name:<16}{finding}")
            has_missed |= not finding.holds
    sys.exit(has_missed)


main()
