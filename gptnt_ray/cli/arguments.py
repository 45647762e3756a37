import os
from collections.abc import Sequence
from pathlib import Path

import click

manifest_arguments = click.argument("arguments", nargs=-1, metavar="[MANIFEST] [KEY=VALUE]...")
directory_arguments = click.argument(
    "directories", nargs=-1, required=True, type=click.Path(path_type=Path), metavar="DIR..."
)


def split_arguments(arguments: Sequence[str]) -> tuple[str | None, list[str]]:
    """The manifest's name, if one is given, and the overrides."""
    if arguments and ("=" not in arguments[0] or os.path.lexists(arguments[0])):
        return arguments[0], list(arguments[1:])
    return None, list(arguments)
