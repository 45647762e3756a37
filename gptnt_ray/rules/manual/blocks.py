"""A page is a list of blocks. Its text and its picture both come from them."""

from dataclasses import dataclass

from gptnt_ray.drawing.canvas import Art


@dataclass(frozen=True)
class Heading:
    """The title of a section of a page."""

    text: str


@dataclass(frozen=True)
class Paragraph:
    """Running text, or an item of a list if it has a bullet."""

    text: str
    bullet: str = ""


@dataclass(frozen=True)
class Table:
    """Rows of text under a header. With `shows_symbols`, each cell is painted as a keypad shows it."""

    header: tuple[str, ...]
    rows: tuple[tuple[str, ...], ...]
    size: float = 12
    shows_symbols: bool = False


@dataclass(frozen=True)
class Figures:
    """Pictures in a grid, each over its caption."""

    items: tuple[tuple[Art, str], ...]
    per_row: int


PageBlock = Heading | Paragraph | Table | Figures


@dataclass(frozen=True)
class Page:
    """One page of the manual."""

    title: str
    blocks: tuple[PageBlock, ...]

    @property
    def text(self) -> str:
        return "\n\n".join([f"# {self.title}", *map(_as_text, self.blocks)])


def _as_text(block: PageBlock) -> str:
    match block:
        case Heading(text):
            return f"## {text}"
        case Paragraph(text, bullet):
            return f"{bullet} {text}".strip()
        case Table(header, rows):
            lines = (header, ("---",) * len(header), *rows)
            return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)
        case Figures(items):
            return "Pictured on this page: " + "; ".join(caption for _, caption in items) + "."
