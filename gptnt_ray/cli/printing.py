"""Results go to stdout and all else to stderr. Text from users, models and providers stays text."""

import json
import re
import shutil
import sys
from collections.abc import Iterable, Sequence

import click

FAILED, BAD_INPUT, INTERRUPTED = 1, 2, 130
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
_CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def plain(text: object) -> str:
    """With anything that a terminal would obey spelt out."""
    return _CONTROL.sub(lambda found: ascii(found[0])[1:-1], str(text))


def say(text: str) -> None:
    click.echo(plain(text), err=True)


def show(text: object) -> None:
    encoding = sys.stdout.encoding or "utf-8"
    click.echo(plain(text).encode(encoding, "replace").decode(encoding))


def show_json(value: object) -> None:
    click.echo(json.dumps(value, indent=1, default=str))


def show_table(header: Sequence[str], rows: Iterable[Sequence[object]], *, left: int, wrap_last: bool = False) -> None:
    """The first `left` columns are flush left. No figure is ever cut to fit the terminal."""
    import textwrap

    cells = [list(header), *([plain("-" if cell is None else cell).replace("\n", " ") for cell in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    indent = sum(widths[:-1]) + 2 * (len(widths) - 1)
    for row in cells:
        padded = [c.ljust(w) if n < left else c.rjust(w) for n, (c, w) in enumerate(zip(row, widths, strict=True))]
        if wrap_last and sys.stdout.isatty():
            room = max(40, shutil.get_terminal_size().columns - indent)
            padded[-1] = f"\n{' ' * indent}".join(textwrap.wrap(row[-1], room, break_on_hyphens=False))
        show("  ".join(padded).rstrip())
