import subprocess
import sys
import time
from collections.abc import Iterator
from statistics import median

from scripts.benchmark.finding import Finding, Options
from scripts.benchmark.mock import mock_model
from scripts.benchmark.project import COMMAND, new_project

# Through our launcher, since stock Ray contacts cloud metadata services. It has no fork server, and loads nothing
# ahead.
_BARE_RAY = """
import time
from gptnt_ray.cluster.startup import private_ray
with private_ray():
    print(time.monotonic())
"""


def start_up(options: Options) -> Iterator[Finding]:
    repeats = 1 if options.small else 5
    yield Finding("--help, s", median(_help() for _ in range(3 * repeats)), "<", 0.3, "")
    for dialect in ("chat",) if options.small else ("chat", "responses", "anthropic", "google"):
        times = [(_bare_ray(), *_first_move_and_exit(options, dialect)) for _ in range(repeats)]
        ray, ours, ending = map(median, zip(*times, strict=True))
        detail = f"s: ours {ours:.1f}, Ray {ray:.1f}; last reply to exit {ending:.1f}"
        yield Finding(f"First move, s beyond Ray's own start, {dialect}", ours - ray, "<=", 2, detail)


def _help() -> float:
    began = time.monotonic()
    subprocess.run([*COMMAND, "--help"], check=True, stdout=subprocess.DEVNULL)
    return time.monotonic() - began


def _bare_ray() -> float:
    began = time.monotonic()
    return float(subprocess.run([sys.executable, "-c", _BARE_RAY], check=True, stdout=subprocess.PIPE).stdout) - began


def _first_move_and_exit(options: Options, dialect: str) -> tuple[float, float]:
    """Until the Expert is first asked, just after the Defuser's first move; and from the last request to the exit."""
    with new_project(options, is_sampled=False) as project, mock_model() as mock:
        project.add_player(mock, dialect)
        usage = project.run(suites=["single-self-sync"], rooms=4, only={"limit": 4})
        calls = mock.new_calls()
    first_move = next(call.arrived_at for call in calls if call.role == "expert")
    return first_move - usage.began_at, usage.ended_at - calls[-1].arrived_at
