"""The types of the commands' paths."""

from pathlib import Path
from typing import Any

import click

from gptnt_ray.config.urls import scheme_of


class _LocalPath(click.Path):
    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        if scheme := scheme_of(value):
            self.fail(f"this must be a local path, not {scheme}://.", param, ctx)
        return super().convert(value, param, ctx)


class _RunFolder(click.Path):
    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        if ":" in str(value):  # only then, since this import would hold up a run's loading ahead
            from gptnt_ray.results.storage.remote import locate

            value = locate(value)
        return super().convert(value, param, ctx)


PATH = _LocalPath(path_type=Path)
FILE = _LocalPath(path_type=Path, dir_okay=False)
RUN_FOLDER = _RunFolder(path_type=Path)
"""A path, or an `s3://` address, which gives the path of its local copy."""
