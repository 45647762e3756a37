from importlib.util import find_spec
from pathlib import Path

import click

from gptnt_ray.cli.arguments import directory_arguments
from gptnt_ray.cli.printing import show
from gptnt_ray.project.errors import InputError
from gptnt_ray.project.writing import write_whole


@click.command()
@directory_arguments
@click.option(
    "--output",
    default="report.html",
    show_default=True,
    type=click.Path(path_type=Path, dir_okay=False),
    metavar="FILE",
)
@click.option("--title", default="GPTNT results", show_default=True)
def report(directories: tuple[Path, ...], output: Path, title: str) -> None:
    """Write one self-contained HTML page of charts, for run folders and submission bundles."""
    if find_spec("matplotlib") is None:
        raise InputError("the report needs Matplotlib. Run: pip install matplotlib")
    if output.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"--output {output}: the name must end in .html.")
    from gptnt_ray.analysis.report.page import page
    from gptnt_ray.analysis.study import read_study

    write_whole(output, page(read_study(directories), title))
    show(output)
