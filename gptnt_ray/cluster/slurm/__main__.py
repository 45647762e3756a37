"""The processes of a Slurm job. `examples/clusters/slurm.sh` calls `job`, which starts the other two.

Slurm ends a job by sending SIGTERM to all of its processes at once, which would end Ray's under the calls in flight.
So the signal is blocked here, every child inherits that, and `job` alone looks for it and interrupts the run.
"""

import os
import signal
import sys

import click


@click.group()
def main() -> None:
    """The processes of a Slurm job."""
    if "SLURM_CPUS_ON_NODE" not in os.environ:
        raise click.UsageError("this is not a Slurm job. Submit it with sbatch.")
    # Before the other imports, since a thread that one of them has started would still take the signals.
    signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGUSR1, signal.SIGTERM})


@main.command(context_settings={"allow_interspersed_args": False})
@click.option("--requeues", type=click.IntRange(min=0), required=True, help="How often the job may start again.")
@click.argument("command", nargs=-1, required=True)
def job(requeues: int, command: tuple[str, ...]) -> None:
    """Run `gptnt-ray COMMAND` on the allocation, and end with its exit status."""
    from gptnt_ray.cluster.slurm.job import run_job

    sys.exit(run_job(command, requeues))


@main.command(context_settings={"ignore_unknown_options": True})
@click.argument("options", nargs=-1)
def head(options: tuple[str, ...]) -> None:
    """Be Ray's head. OPTIONS are those of `ray start`."""
    from gptnt_ray.cluster.slurm.nodes import be_the_head

    be_the_head(options)


@main.command()
@click.argument("head_name")
@click.argument("address")
def worker(head_name: str, address: str) -> None:
    """Be a node of the Ray at ADDRESS until standard input closes, unless this is the head's machine."""
    from gptnt_ray.cluster.slurm.nodes import be_a_worker

    if os.environ["SLURMD_NODENAME"] != head_name:
        be_a_worker(address)


if __name__ == "__main__":
    main()
