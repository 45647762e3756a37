"""Write scores to a file. Names stay text in a spreadsheet, in rendered Markdown and in LaTeX."""

import csv
import html
import io
import json
import re
from collections.abc import Callable, Sequence
from pathlib import Path

import polars as pl

from gptnt_ray.analysis.labels import Row
from gptnt_ray.analysis.latex import latex
from gptnt_ray.analysis.noted_tables import NotedTable, all_notes
from gptnt_ray.analysis.summary import flat_rows
from gptnt_ray.config.errors import InputError, unknown
from gptnt_ray.results.rows import SCHEMAS
from gptnt_ray.system.plain_text import one_line
from gptnt_ray.system.writing import write_atomically

_FORMAT_VERSION = 2
_KEPT_BESIDE = {
    "run.json": ("run.json", "games.parquet", "steps.parquet", "modules.parquet"),
    "submission.yaml": ("experiments.parquet", "metrics.json"),
}
"""The files of a run folder and of a bundle, by the file that marks each."""
_TYPES = {
    **SCHEMAS.games,
    **dict.fromkeys(("module", "gptnt_release", "scorer_version"), pl.String()),
    "suite_missions": pl.Int64(),
}
_RUNS_OWN_FOLDERS = ("games", "unfinished", "errors", "forks", "blocks")


def check_export(path: Path) -> None:
    """Refuse a path with an unknown ending, or one that would overwrite a run's or a bundle's own file."""
    if path.suffix.lower() not in _WRITERS:
        raise InputError(f"--export {path}: {unknown('ending', path.suffix, _WRITERS)}")
    check_is_no_result(path, "--export")


def check_is_no_result(path: Path, option: str) -> None:
    """Refuse a path that would overwrite a run's or a bundle's own file."""
    if any(path.name in names and path.with_name(marker).exists() for marker, names in _KEPT_BESIDE.items()):
        raise InputError(f"{option} {path}: that file belongs to the results in its folder. Choose another name.")
    for folder in path.resolve().parents:
        if folder.name in _RUNS_OWN_FOLDERS and folder.with_name("run.json").exists():
            raise InputError(f"{option} {path}: a run reads every file in {folder.name}/. Choose another folder.")


def export(path: Path, rows: Sequence[Row], tables: Sequence[NotedTable]) -> None:
    """Write scores in the format of the path's ending. Markdown and LaTeX hold the tables, others the rows."""
    check_export(path)
    versioned = [{**row, "format_version": _FORMAT_VERSION} for row in rows]
    write_atomically(path, _WRITERS[path.suffix.lower()](versioned, tables))


def _csv(rows: Sequence[Row]) -> str:
    text = io.StringIO()
    cells = [list(row) for row in rows[:1]] + [[_inert(row[key]) for key in rows[0]] for row in rows]
    csv.writer(text).writerows(cells)
    return text.getvalue()


def _inert(value: object) -> object:
    """Put an apostrophe before a formula so it cannot run, also after a semicolon, where some locales split cells."""
    if not isinstance(value, str):
        return value
    return re.sub(r"""(^|;)(?=[\s"]*[-=+@\uff0d\uff1d\uff0b\uff20])""", r"\1'", one_line(value))


def _parquet(rows: Sequence[Row]) -> bytes:
    """Encode rows as Parquet. A column has its type even if it is all null, so that exports can be joined."""
    frame = pl.DataFrame(rows, infer_schema_length=None)
    content = io.BytesIO()
    untyped = [name for name, kind in frame.schema.items() if kind == pl.Null]
    frame.cast({name: _TYPES.get(name, pl.Float64()) for name in untyped}).write_parquet(content)
    return content.getvalue()


def _markdown(tables: Sequence[NotedTable]) -> str:
    blocks = []
    for table, _ in tables:
        rule = ["---" if number < table.left else "---:" for number in range(len(table.header))]
        header, *body = ([_literal(cell) for cell in row] for row in (table.header, *table.rows))
        if table.title:
            blocks.append(f"**{_literal(table.title)}**")
        blocks.append("\n".join(f"| {' | '.join(row)} |" for row in (header, rule, *body)))
    return "\n\n".join([*blocks, *map(_literal, all_notes(tables))]) + "\n"


def _literal(text: str) -> str:
    return re.sub(r"[\\`*_\[\]|~$]", r"\\\g<0>", html.escape(one_line(text), quote=False))


_WRITERS: dict[str, Callable[[Sequence[Row], Sequence[NotedTable]], str | bytes]] = {
    ".csv": lambda rows, _: _csv(flat_rows(rows)),
    ".json": lambda rows, _: json.dumps(rows, indent=1) + "\n",
    ".parquet": lambda rows, _: _parquet(flat_rows(rows)),
    ".md": lambda _, tables: _markdown(tables),
    ".tex": lambda _, tables: latex(tables),
}
