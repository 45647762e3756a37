"""The `report` command."""

from collections.abc import Sequence
from pathlib import Path

import click

from gptnt_ray.cli.paths import FILE
from gptnt_ray.cli.printing import directory_args, show
from gptnt_ray.config.errors import InputError
from gptnt_ray.system.writing import write_atomically


@click.command()
@directory_args
@click.option("--output", type=FILE, metavar="FILE", default="report.html", show_default=True)
@click.option("--title", default="GPTNT results", show_default=True)
def report(directories: Sequence[Path], output: Path, title: str) -> None:
    """Write one self-contained HTML page of charts, for run folders and submission bundles."""
    if output.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"--output {output}: the name must end in .html.")
    from gptnt_ray.analysis.report.page import page
    from gptnt_ray.analysis.study import read_study

    write_atomically(output, page(read_study(directories), title))
    show(output)
