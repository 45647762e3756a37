import subprocess
import sys
import time
from collections.abc import Iterator
from statistics import median

from scripts.benchmark.finding import Finding, Options
from scripts.benchmark.mock import mock_model
from scripts.benchmark.project import COMMAND, new_project

# Through our launcher, since stock Ray contacts cloud metadata services.
_BARE_RAY = """
import time
from gptnt_ray.cluster.startup import private_ray
with private_ray():
    print(time.monotonic())
"""


def start_up(options: Options) -> Iterator[Finding]:
    repeats = 1 if options.small else 5
    yield Finding("--help, s", median(_help() for _ in range(3 * repeats)), "<", 0.3, "")
    ray, ours = map(median, zip(*((_bare_ray(), _first_move(options)) for _ in range(repeats)), strict=True))
    yield Finding("First move, s beyond Ray's own start", ours - ray, "<=", 4, f"s: ours {ours:.1f}, Ray {ray:.1f}")


def _help() -> float:
    began = time.monotonic()
    subprocess.run([*COMMAND, "--help"], check=True, stdout=subprocess.DEVNULL)
    return time.monotonic() - began


def _bare_ray() -> float:
    began = time.monotonic()
    return float(subprocess.run([sys.executable, "-c", _BARE_RAY], check=True, stdout=subprocess.PIPE).stdout) - began


def _first_move(options: Options) -> float:
    """Until the Expert is first asked, which is just after the Defuser's first move was made."""
    with new_project(options, is_sampled=False) as project, mock_model() as mock:
        project.add_player(mock)
        usage = project.run(suites=["single-self-sync"], rooms=4, only={"limit": 4})
        calls = mock.new_calls()
    return next(call.arrived_at for call in calls if call.role == "expert") - usage.began_at
