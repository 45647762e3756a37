"""Live figures on a terminal, and plain lines in a log."""

from collections.abc import Iterator
from contextlib import contextmanager
from time import monotonic

from rich.console import Console, Group
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.text import Text

from gptnt_ray.cli.printing import dollars, duration, plain
from gptnt_ray.runner.recorder import RunProgress

_LOG_EVERY_S = 30


class Progress:
    def __init__(self, console: Console) -> None:
        self._console = console
        self._tally: RunProgress | None = None
        self._tenths: int | None = None
        self._logged_at = monotonic()

    def show(self, tally: RunProgress) -> None:
        self._tally = tally
        if self._console.is_terminal:
            return
        tenths = 10 * tally.finished // tally.planned
        if tenths != self._tenths or monotonic() - self._logged_at > _LOG_EVERY_S:
            self._tenths, self._logged_at = tenths, monotonic()
            self.note(" | ".join(_lines(tally)))

    def note(self, text: str) -> None:
        self._console.print(plain(text))

    def __rich__(self) -> Group:
        if (tally := self._tally) is None:
            return Group()
        bar = ProgressBar(tally.planned, tally.finished, width=60)
        return Group(bar, Text(), *(Text(plain(line)) for line in _lines(tally)))


@contextmanager
def watching() -> Iterator[Progress]:
    console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)
    progress = Progress(console)
    if not console.is_terminal:
        yield progress
        return
    with Live(progress, console=console, redirect_stdout=False, refresh_per_second=4):
        yield progress


def _lines(tally: RunProgress) -> Iterator[str]:
    parts = [f"{tally.finished}/{tally.planned} done", f"{tally.running} running", f"{tally.owed} owed"]
    if tally.errors:
        parts.append(f"{tally.errors} failed")
    if tally.finished_now:
        parts.append(f"{tally.solved_now / tally.finished_now:.0%} solved")
    if tally.spent_usd or tally.budget_usd is not None:
        parts.append(
            dollars(tally.spent_usd) + ("" if tally.budget_usd is None else f" of {dollars(tally.budget_usd)}")
        )
    if tally.seconds_left and tally.running:
        parts.append(f"about {duration(tally.seconds_left)} left")
    yield ", ".join(parts)
    for each in tally.endpoints:
        limit = "no limit" if each.limit is None else f"limit {each.limit}"
        faults = f"{each.rate_limits} rate limits, {each.other_faults} other faults"
        yield f"{each.name}: {each.in_flight} calls, {each.waiting} waiting, {limit}, {faults}"
