"""The `arena` command."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from gptnt_ray.analysis.labels import score_table, setup_columns
from gptnt_ray.cli.compare import show_comparisons
from gptnt_ray.cli.printing import say, show, show_json
from gptnt_ray.cli.run import manifest_of, play_batch, run
from gptnt_ray.cli.tables import show_footnotes, show_tables

if TYPE_CHECKING:
    from gptnt_ray.plan.plan import Plan


@click.command(params=list(run.params))
def arena(arguments: tuple[str, ...], rooms: int | None, **options: Any) -> None:
    """Play a manifest's conditions on the same missions, and compare each with the first.

    It resumes as `run` does. After Ctrl-C it shows what has finished.
    """
    from gptnt_ray.runner.arena import check_arena

    file = manifest_of(arguments, rooms)
    check_arena(file)
    play_batch(file, _show_verdicts, **options)


def _show_verdicts(plan: "Plan", directory: Path, as_json: bool) -> None:
    from gptnt_ray.analysis.summary import summarise
    from gptnt_ray.runner.arena import verdicts

    found = verdicts(plan, directory)
    for cells in setup_columns([dict(setup) for setup in found.waiting])[1]:
        say(f"Not compared, since it has begun no mission in common with its baseline yet: {'  '.join(cells)}")
    if as_json:
        show_json(found.rows)
        return
    order = list(plan.resolved)
    scores = [row for row in summarise([directory]) if row["setup_id"] in plan.resolved]
    show_tables(score_table(sorted(scores, key=lambda row: order.index(row["setup_id"]))))
    show("")
    show_comparisons(found.rows)
    if found.planned > 1:
        show(f"Corrected for {found.planned} comparisons.")
    show_footnotes(scores)
