"""The `report` command."""

from collections.abc import Sequence
from pathlib import Path

import click

from gptnt_ray.cli.paths import FILE, PATH
from gptnt_ray.cli.printing import directory_args, show
from gptnt_ray.cli.tables import measure_option, missions_option
from gptnt_ray.config.errors import InputError, needing
from gptnt_ray.system.process import freeze_heap, postpone_collection
from gptnt_ray.system.writing import write_atomically

_INCHES = {"page": 6.75, "text": 5.5, "column": 3.25}


@click.command()
@directory_args
@click.option("--output", type=FILE, metavar="FILE", default="report.html", show_default=True)
@click.option("--title", default="GPTNT results", show_default=True)
@measure_option
@missions_option
@click.option("--figures", type=PATH, metavar="FOLDER", help="Also write each chart there, as PDF and as SVG.")
@click.option(
    "--figure-width",
    type=click.Choice(list(_INCHES)),
    help=f"{', '.join(f'{name} is {inches}' for name, inches in _INCHES.items())} inches. By default, page.",
)
def report(
    directories: Sequence[Path],
    output: Path,
    title: str,
    measure: str | None,
    missions: Sequence[str],
    figures: Path | None,
    figure_width: str | None,
) -> None:
    """Write one self-contained HTML page of charts, for run folders, submission bundles and static evaluations."""
    if output.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"--output {output}: the name must end in .html.")
    if figure_width and not figures:
        raise InputError("--figure-width is for the files of --figures FOLDER.")
    if figures:
        if figures.is_file():
            raise InputError(f"--figures {figures}: that is a file. Name a folder.")
        with needing("matplotlib", "--figures"):
            from gptnt_ray.analysis.report.figures.files import figure_files
    postpone_collection()
    from gptnt_ray.analysis.report.outline import read_report
    from gptnt_ray.analysis.report.page.document import page

    freeze_heap()
    contents = read_report(directories, title, measure, missions)
    write_atomically(output, page(contents))
    show(output)
    if figures:
        for name, content in figure_files(contents, _INCHES[figure_width or "page"]):
            write_atomically(figures / name, content)
            show(figures / name)
