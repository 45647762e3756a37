"""A command and its descendants, sampled from outside. Nothing waits for Ray's workers, so `wait4` misses them."""

import signal
import subprocess
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryFile

import psutil

_CPU_PERIOD_S = 0.1
_MEMORY_PERIOD_S = 2
_INTERRUPTED = 130


@dataclass
class Usage:
    began_at: float
    ended_at: float = 0
    cpu: list[tuple[float, float]] = field(default_factory=list)
    """Times, and the CPU seconds used by then."""
    memory: list[tuple[float, float]] = field(default_factory=list)
    """Times, and the PSS in GB."""

    @property
    def seconds(self) -> float:
        return self.ended_at - self.began_at

    def cpu_between(self, start: float = 0, end: float = float("inf")) -> float:
        before, after = (max((used for at, used in self.cpu if at <= edge), default=0) for edge in (start, end))
        return after - before

    def peak_between(self, start: float = 0, end: float = float("inf")) -> float:
        return max(gigabytes for at, gigabytes in self.memory if start <= at <= end)


def watched(
    command: Sequence[str], folder: Path, until: Callable[[], bool] = lambda: False, *, is_sampled: bool = True
) -> Usage:
    """Run `command` to its end, or interrupt it once `until()` holds. A failure raises, with the command's output.

    Sampling takes CPU, and holds a process up while its memory is read, so rows that measure delays go without.
    """
    usage, cpu, was_interrupted = Usage(time.monotonic()), dict[int, float](), False
    with TemporaryFile("w+") as output, psutil.Popen(command, cwd=folder, stdout=output, stderr=output) as root:
        try:
            while root.poll() is None:
                if is_sampled:
                    _sample([root, *root.children(recursive=True)], usage, cpu)
                if not was_interrupted and until():
                    root.send_signal(signal.SIGINT)
                    was_interrupted = True
                with suppress(psutil.TimeoutExpired, subprocess.TimeoutExpired):
                    root.wait(_CPU_PERIOD_S)
        except BaseException:
            with suppress(psutil.NoSuchProcess):
                root.send_signal(signal.SIGINT)
            raise
        usage.ended_at = time.monotonic()
        if root.returncode != (_INTERRUPTED if was_interrupted else 0):
            output.seek(0)
            raise RuntimeError(f"{' '.join(command)} ended with status {root.returncode}:\n{output.read()[-3000:]}")
    return usage


def _sample(processes: list[psutil.Process], usage: Usage, cpu: dict[int, float]) -> None:
    now, pss = time.monotonic(), 0
    is_memory_due = not usage.memory or now - usage.memory[-1][0] >= _MEMORY_PERIOD_S
    for process in processes:
        with suppress(psutil.Error):
            times = process.cpu_times()
            cpu[process.pid] = times.user + times.system
            pss += process.memory_full_info().pss if is_memory_due else 0
    usage.cpu.append((now, sum(cpu.values())))
    if is_memory_due:
        usage.memory.append((now, pss / 1e9))
