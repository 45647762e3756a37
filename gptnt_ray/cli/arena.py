from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from gptnt_ray.analysis.labels import setup_columns
from gptnt_ray.cli.batch import batch_options, manifest_of, play_batch
from gptnt_ray.cli.compare import show_comparisons
from gptnt_ray.cli.printing import say, show, show_json
from gptnt_ray.cli.score_table import show_footnotes, show_scores

if TYPE_CHECKING:
    from gptnt_ray.workflows.plan import Plan


@click.command()
@batch_options
def arena(arguments: tuple[str, ...], rooms: int | None, **options: Any) -> None:
    """Play a manifest's conditions on the same missions, and compare each with the first.

    It resumes as `run` does. After Ctrl-C it shows what has finished.
    """
    from gptnt_ray.workflows.arena import check_arena

    file = manifest_of(arguments, rooms)
    check_arena(file)
    play_batch(file, _show_verdicts, **options)


def _show_verdicts(plan: "Plan", directory: Path, as_json: bool) -> None:
    from gptnt_ray.analysis.summary import summarise
    from gptnt_ray.workflows.arena import verdicts

    found = verdicts(plan, directory)
    for cells in setup_columns([dict(setup) for setup in found.waiting])[1]:
        say(f"Not compared, since it shares no finished mission with its baseline yet: {'  '.join(cells)}")
    if as_json:
        show_json(found.rows)
        return
    order = list(plan.casts)
    scores = [row for row in summarise([directory]) if row["setup_id"] in plan.casts]
    show_scores(sorted(scores, key=lambda row: order.index(row["setup_id"])))
    show("")
    show_comparisons(found.rows)
    if found.planned > 1:
        show(f"Corrected for {found.planned} comparisons.")
    show_footnotes(scores)
