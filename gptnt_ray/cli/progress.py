"""Live figures on a terminal, and plain lines in a log."""

from collections.abc import Iterator
from contextlib import contextmanager
from time import monotonic

from rich.console import Console, Group
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.text import Text

from gptnt_ray.cli.printing import dollars, duration
from gptnt_ray.runner.jobs import JobProgress
from gptnt_ray.runner.progress import RunProgress
from gptnt_ray.system.plain_text import plain

_LOG_EVERY_S = 30
_REPLICAS_SHOWN = 8


class ConsoleDisplay:
    """The ProgressDisplay of the command line."""

    def __init__(self, console: Console) -> None:
        self._console = console
        self._progress: RunProgress | None = None
        self._tenths: int | None = None
        self._logged_at = monotonic()

    def show(self, progress: RunProgress) -> None:
        self._progress = progress
        if self._console.is_terminal:
            return
        tenths = 10 * progress.finished // progress.planned
        if tenths != self._tenths or monotonic() - self._logged_at > _LOG_EVERY_S:
            self._tenths, self._logged_at = tenths, monotonic()
            self.note(" | ".join(_lines(progress)))

    def note(self, text: str) -> None:
        self._console.print(plain(text))

    def __rich__(self) -> Group:
        if (progress := self._progress) is None:
            return Group()
        bar = ProgressBar(progress.planned, progress.finished, width=60)
        return Group(bar, Text(), *(Text(plain(line), no_wrap=False, overflow="fold") for line in _lines(progress)))


@contextmanager
def watching() -> Iterator[ConsoleDisplay]:
    """Show a run on the standard error stream for the length of the block."""
    console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)
    display = ConsoleDisplay(console)
    if not console.is_terminal:
        yield display
        return
    with Live(display, console=console, redirect_stdout=False, refresh_per_second=4):
        yield display


def _wins(progress: RunProgress) -> str:
    if not progress.owed:  # the first to finish are mostly wins, so no rate is given before
        return f"{progress.solved / progress.finished:.0%} solved"
    return (
        f"{progress.solved} solved, {progress.finished - progress.solved} lost, {len(progress.unfinished)} unfinished"
    )


def _lines(progress: RunProgress) -> Iterator[str]:
    parts = [f"{progress.finished}/{progress.planned} done", f"{progress.running} running", f"{progress.owed} owed"]
    if progress.errors:
        parts.append(f"{progress.errors} failed")
    if (progress.finished or progress.unfinished) and not isinstance(progress, JobProgress):
        parts.append(_wins(progress))
    if progress.spent_usd or progress.budget_usd is not None:
        budget = "" if progress.budget_usd is None else f" of {dollars(progress.budget_usd)}"
        parts.append(dollars(progress.spent_usd) + budget)
    if progress.seconds_left and progress.running:
        parts.append(f"about {duration(progress.seconds_left)} left")
    yield ", ".join(parts)
    if limits := [f"{each.name} {each}" for each in progress.rooms if each.playing]:
        yield f"rooms: {', '.join(limits)}"
    for each in progress.endpoints:
        limit = "no limit" if each.limit is None else f"limit {each.limit}"
        if each.is_held:
            limit += " (slower with more)"
        faults = f"{each.rate_limits} rate limits, {each.other_faults} other faults"
        yield f"{each.name}: {each.in_flight} calls in flight, {each.waiting} waiting, {limit}, {faults}"
    for name, meters in progress.replicas.items():
        loaded = [(number, meter) for number, meter in enumerate(meters, start=1) if meter.state != "stopped"]
        for number, meter in loaded[:_REPLICAS_SHOWN]:
            yield f"{name}, replica {number}: {meter.status}"
        if rest := [meter for _, meter in loaded[_REPLICAS_SHOWN:]]:
            loads = [meter.latest for meter in rest if meter.latest and meter.state == "up"]
            running, queued = sum(load.running for load in loads), sum(load.queued for load in loads)
            yield f"{name}, {len(rest)} more replicas: {running} running, {queued} queued"
