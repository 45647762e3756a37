from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeElapsedColumn

from gptnt_ray.cli.printing import plain
from gptnt_ray.workflows.run import Tally


@contextmanager
def progress_bar() -> Iterator[Callable[[Tally], None]]:
    """A bar on a terminal. In a log, a line for each tenth of the run."""
    console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)
    columns = ("Playing", BarColumn(), MofNCompleteColumn(), "{task.description}", TimeElapsedColumn())
    told, tenths = set[str](), 0
    with Progress(*columns, console=console, redirect_stdout=False) as progress:
        task = progress.add_task("", total=None)

        def report(tally: Tally) -> None:
            nonlocal tenths
            counts = f"{tally.solved_now} solved, {len(tally.errors)} errors"
            progress.update(task, total=tally.planned, completed=tally.finished, description=counts)
            if tally.errors and tally.errors[-1] not in told and len(told) < 5:
                told.add(tally.errors[-1])
                console.print(plain(f"A game failed: {tally.errors[-1]}"))
            if not console.is_terminal and tenths < (tenths := 10 * tally.finished // tally.planned) < 10:
                console.print(f"{tally.finished} of {tally.planned} games are finished.")

        yield report
