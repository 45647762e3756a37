"""Console output and shared options. Results go to stdout and all else to stderr. Others' text stays text."""

import json
import os
import shutil
import sys
import textwrap
from collections.abc import Iterable, Sequence

import click

from gptnt_ray.cli.paths import RUN_FOLDER
from gptnt_ray.config.urls import scheme_of
from gptnt_ray.system.plain_text import one_line, plain

FAILED, BAD_INPUT, INTERRUPTED = 1, 2, 130
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
manifest_args = click.argument("arguments", nargs=-1, metavar="[MANIFEST] [KEY=VALUE]...")
directory_args = click.argument("directories", nargs=-1, required=True, type=RUN_FOLDER, metavar="DIR...")


def say(text: str) -> None:
    """Print a message to stderr, with secrets hidden and control characters spelt out."""
    from gptnt_ray.config.secrets import hide

    click.echo(plain(hide(text)), err=True)


def show(text: object) -> None:
    """Print a result to stdout, with control characters spelt out."""
    encoding = sys.stdout.encoding or "utf-8"
    click.echo(plain(text).encode(encoding, "replace").decode(encoding))


def show_json(value: object) -> None:
    """Print a value to stdout as JSON."""
    click.echo(json.dumps(value, indent=1, default=str))


def show_table(header: Sequence[str], rows: Iterable[Sequence[object]], *, left: int, wrap_last: bool = False) -> None:
    """Print a table whose first `left` columns are flush left. No figure is ever cut to fit the terminal."""
    cells = [[one_line("-" if cell is None else cell) for cell in row] for row in (header, *rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    indent = sum(widths[:-1]) + 2 * (len(widths) - 1)
    for row in cells:
        padded = [c.ljust(w) if n < left else c.rjust(w) for n, (c, w) in enumerate(zip(row, widths, strict=True))]
        if wrap_last and sys.stdout.isatty():
            room = max(40, shutil.get_terminal_size().columns - indent)
            padded[-1] = f"\n{' ' * indent}".join(textwrap.wrap(row[-1], room, break_on_hyphens=False))
        show("  ".join(padded).rstrip())


def dollars(usd: float) -> str:
    """Format a cost in US dollars, with more digits if it is small."""
    if usd >= 0.1 or not usd:
        return f"${usd:,.2f}"
    return f"${usd:.2g}" if usd >= 1e-4 else f"${usd:.6f}"


def duration(seconds: float) -> str:
    """Format a time in the largest unit of which it has at least two."""
    for unit, length in (("days", 86_400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * length:
            return f"{seconds / length:.0f} {unit}"
    return f"{seconds:.0f} s"


def split_args(arguments: Sequence[str]) -> tuple[str | None, list[str]]:
    """Split arguments into the manifest's name, if one is given, and the overrides."""
    if arguments and ("=" not in arguments[0] or os.path.lexists(arguments[0]) or scheme_of(arguments[0])):
        return arguments[0], list(arguments[1:])
    return None, list(arguments)
