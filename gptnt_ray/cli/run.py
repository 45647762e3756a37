from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from gptnt_ray.cli.batch import batch_options, manifest_of, play_batch
from gptnt_ray.cli.printing import show, show_json
from gptnt_ray.cli.score_table import show_footnotes, show_scores, show_time_use

if TYPE_CHECKING:
    from gptnt_ray.workflows.plan import Plan


@click.command()
@batch_options
def run(arguments: tuple[str, ...], rooms: int | None, **options: Any) -> None:
    """Play the games that a manifest still owes. With no manifest, play the quickstart.

    KEY=VALUE sets a key of the manifest by its dotted path, such as only.modules=[Wires,Maze].
    """
    play_batch(manifest_of(arguments, rooms), _show_results, **options)


def _show_results(plan: "Plan", directory: Path, as_json: bool) -> None:
    from gptnt_ray.analysis.summary import summarise

    rows = summarise([directory])
    if as_json:
        show_json(rows)
        return
    if len(rows) == 1 and len(by_module := summarise([directory], ["module"])) > 1:
        show_scores(by_module, ["module"])
        show("")
    show_scores(rows)
    show_footnotes(rows)
    show_time_use([directory])
