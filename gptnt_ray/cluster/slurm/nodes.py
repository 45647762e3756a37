"""Ray on each node of a Slurm job. Other jobs, of this user's or of others', may be on the same machines."""

import asyncio
import os
import subprocess
import sys
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import asynccontextmanager, contextmanager
from pathlib import Path

import click

from gptnt_ray.cluster import ray_internals
from gptnt_ray.cluster.startup import OBJECT_STORE_BYTES
from gptnt_ray.system.guarded import GuardedProcess, guarded_folder, path_for_sockets

PYTHON = (sys.executable, "-P", "-m")
"""Runs a module. With -P, no file of the user's project is taken for a library."""
POLL_S = 0.2
_SLURM = (*PYTHON, "gptnt_ray.cluster.slurm")
_ANY_PORTS = ("--min-worker-port=0", "--max-worker-port=0", "--dashboard-agent-listen-port=0")


class RayNode:
    """This machine's Ray processes. They have what Slurm gave the job, free ports and a private folder."""

    def __init__(self, command: Sequence[str]) -> None:
        folder = Path(path_for_sockets(str(guarded_folder("gptnt-ray-"))))
        self._address_file, self._log = folder / "ray_current_cluster", folder / "start.log"
        options = [
            f"--num-cpus={os.environ['SLURM_CPUS_ON_NODE']}",
            f"--num-gpus={os.environ.get('SLURM_GPUS_ON_NODE', 0)}",
            f"--object-store-memory={OBJECT_STORE_BYTES}",
            f"--temp-dir={folder}",
        ]
        with self._log.open("wb") as log:
            self.process = GuardedProcess([*command, *options, *_ANY_PORTS, "--block"], environment=os.environ, log=log)

    @property
    def address(self) -> str:
        """The cluster's HOST:PORT. It is empty until this node has started."""
        return self._address_file.read_text() if self._address_file.exists() else ""

    def check(self) -> None:
        """Raise an error with the end of Ray's log, if it has ended."""
        if not self.process.is_alive:
            last_words = self._log.read_text(errors="replace")[-2000:]
            raise click.ClickException(f"Ray has ended on {os.environ['SLURMD_NODENAME']}:\n{last_words}")


@asynccontextmanager
async def running_head() -> AsyncIterator[RayNode]:
    """Have Ray's head start on this machine, and end with the block."""
    node = RayNode([*_SLURM, "head"])
    try:
        yield node
    finally:
        await node.process.end()


@contextmanager
def running_workers(address: str, nodes: int) -> Iterator[subprocess.Popen[bytes]]:
    """Have the allocation's other nodes join, and end with the block. It yields the `srun` that holds them."""
    # The step takes the whole allocation, since a smaller one would have to restate each of the job's requests.
    step = [f"--nodes={nodes}", f"--ntasks={nodes}", "--ntasks-per-node=1", "--cpu-bind=none", "--export=ALL"]
    outlives_a_node = ["--wait=0", "--kill-on-bad-exit=0", "--no-kill"]
    command = ["srun", *step, *outlives_a_node, *_SLURM, "worker", os.environ["SLURMD_NODENAME"], address]
    with subprocess.Popen(command, stdin=subprocess.PIPE) as srun:
        yield srun


def be_the_head(options: Sequence[str]) -> None:
    """Run `ray start --head` in this process, without the side processes that a private Ray leaves out."""
    from ray.scripts.scripts import start
    from ray.util import get_node_ip_address

    address = get_node_ip_address()  # type: ignore[no-untyped-call]
    own = ["--head", f"--node-ip-address={address}", "--port=0", "--include-dashboard=false"]
    with ray_internals.without_side_processes():
        start([*own, *options])


def be_a_worker(address: str) -> None:
    """Be a node of the Ray at `address`, until standard input closes."""

    async def join() -> None:
        is_over, loop = asyncio.Event(), asyncio.get_running_loop()
        loop.add_reader(sys.stdin, is_over.set)
        node = RayNode([*PYTHON, "ray.scripts.scripts", "start", f"--address={address}"])
        while not is_over.is_set():
            node.check()
            await asyncio.sleep(POLL_S)
        loop.remove_reader(sys.stdin)
        await node.process.end()

    asyncio.run(join())
