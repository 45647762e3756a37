"""Write tables as LaTeX floats, with `booktabs` rules. Every name stays text."""

import math
import re
import textwrap
from collections.abc import Iterator, Sequence

from gptnt_ray.analysis.labels import TextTable
from gptnt_ray.analysis.noted_tables import NotedTable
from gptnt_ray.system.plain_text import one_line

_PREAMBLE = r"% Made by gptnt-ray. \input it in a document that has \usepackage{booktabs,graphicx}."
_LINES_IN_A_FLOAT, _CHARACTERS_IN_A_LINE = 48, 155
_HEADING_WIDTH = 12
_SPELT = {
    **{character: "\\" + character for character in "#$%&_{}"},
    **{character: f"{{{character}}}" for character in "[]*"},  # after the end of a row, they would be its options
    "\\": r"\textbackslash{}",
    "^": r"\textasciicircum{}",
    "~": r"\textasciitilde{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "`": r"\texttt{\char18}",
    '"': r"\texttt{\char34}",
    "“": r"\textquotedblleft{}",
    "”": r"\textquotedblright{}",
}
_NOT_IN_THE_FONTS = re.compile("[^ -~“”À-ÏÑ-ÖØ-Ýß-ïñ-öø-ýÿĆćČčĚěĞğİŁłŃńŇňŐőŒœŘřŚśŞşŠšŰűŹźŻżŽž]")
"""pdfLaTeX stops at a character that its default fonts lack."""


def latex(tables: Sequence[NotedTable]) -> str:
    """Write each table with its notes. A large one is folded, continued or scaled, so that it fits the page."""
    floats = ("\n\\clearpage\n".join(_floats(table, notes)) for table, notes in tables)
    return "\n\n".join([_PREAMBLE, *floats]) + "\n"


def _floats(table: TextTable, notes: Sequence[str]) -> Iterator[str]:
    panels = _panels(table)
    for number, rows in enumerate(_pages(table, _LINES_IN_A_FLOAT / len(panels))):
        lines = [
            r"\begin{table}[tp]",
            r"\centering\small\setlength{\tabcolsep}{4pt}",
            *([r"\addtocounter{table}{-1}"] if number else []),
            rf"\caption{{{_text(table.title or 'Results')}{' (continued)' if number else ''}}}",
            r"\smallskip",
            r"\resizebox*{!}{\ifdim\totalheight>.65\textheight.65\textheight\else\totalheight\fi}{%",
            r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
            rf"\begin{{tabular}}{{@{{}}{'l' * table.left}{'r' * len(panels[0])}@{{}}}}",
            r"\toprule",
            "\n\\midrule\n".join(_panel(table, rows, columns) for columns in panels),
            r"\bottomrule",
            r"\end{tabular}}}",
            *([r"\par\smallskip\raggedright\footnotesize", *map(_note, notes)] if notes else []),
            r"\end{table}",
        ]
        yield "\n".join(lines)


def _panel(table: TextTable, rows: Sequence[Sequence[str]], columns: range) -> str:
    """Write a header and rows, with the names and these columns of figures."""
    header = [*map(_text, table.header[: table.left])]
    header += [_stack([*map(_text, _wrapped(table.header[number]))], "b") for number in columns]
    body = [[*map(_text, row[: table.left]), *(_figures(row[number]) for number in columns)] for row in rows]
    between = "\n\\addlinespace\n" if any(_height(row, table.left) > 1 for row in rows) else "\n"
    first, *rest = (" & ".join(row) + r" \\" for row in (header, *body))
    return f"{first}\n\\midrule\n{between.join(rest)}"


def _panels(table: TextTable) -> list[range]:
    """Split the columns of figures into panels, one under another, if side by side they would be too small to read."""
    widths = [
        max(len(line) for cell in (*_wrapped(heading), *cells) for line in cell.split("\n"))
        for heading, *cells in zip(table.header, *table.rows, strict=True)
    ]
    names, figures = sum(widths[: table.left]), sum(widths[table.left :])
    columns = range(table.left, len(widths))
    size = math.ceil(len(columns) / math.ceil(figures / max(_CHARACTERS_IN_A_LINE - names, names)))
    return [columns[start : start + size] for start in range(0, len(columns), size)]


def _pages(table: TextTable, lines: float) -> Iterator[list[Sequence[str]]]:
    """Split the rows, since a float cannot go on to the next page."""
    page: list[Sequence[str]] = []
    for row in table.rows:
        if page and sum(_height(each, table.left) for each in (*page, row)) > lines:
            yield page
            page = []
        page.append(row)
    yield page


def _height(row: Sequence[str], left: int) -> float:
    breaks = max(cell.count("\n") for cell in row[left:])
    return breaks + 1.5 if breaks else 1


def _wrapped(heading: str) -> list[str]:
    return textwrap.wrap(one_line(heading), _HEADING_WIDTH, break_long_words=False)


def _figures(cell: str) -> str:
    """Write a cell of figures. Its later lines are smaller, and its ranges have dashes."""
    first, *rest = (re.sub(r"(?<=\d)-(?=\d)|^-$", "--", _text(line)) for line in cell.split("\n"))
    lines = [
        re.sub(r"(?<![\w-])-(?=\d)", "$-$", line) for line in (first, *(rf"{{\scriptsize {each}}}" for each in rest))
    ]
    return _stack(lines, "t")


def _note(note: str) -> str:
    """Write a note. A mark at its start stays on the line of its first word."""
    return re.sub(r"^(\{\*\}|\?) ", r"\1~", _text(note))


def _stack(lines: Sequence[str], baseline: str) -> str:
    joined = r"\\ ".join(lines)
    return rf"\begin{{tabular}}[{baseline}]{{@{{}}r@{{}}}}{joined}\end{{tabular}}" if len(lines) > 1 else joined


def _text(text: str) -> str:
    """Escape text. A character that cannot be printed is spelt as in Python, and no two make a ligature."""
    spelt = _NOT_IN_THE_FONTS.sub(lambda found: ascii(found[0])[1:-1], one_line(text))
    return re.sub(r"([-',])(?=\1)", r"\1{}", "".join(_SPELT.get(character, character) for character in spelt))
