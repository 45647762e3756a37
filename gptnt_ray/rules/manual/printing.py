"""A manual is printed once for each size, and can then travel to any number of actors."""

from dataclasses import dataclass

from gptnt_ray.drawing.shapes import Size
from gptnt_ray.rules.manual.manual import Manual, PrintedPage


@dataclass(frozen=True)
class PrintedManual:
    digest: str
    rule_seed: int | None
    texts: list[str]
    size: Size
    pages: list[PrintedPage]

    def printed(self, size: Size) -> list[PrintedPage]:
        assert size == self.size
        return self.pages


_printed: dict[tuple[str, Size], PrintedManual] = {}


def printed_at(manual: Manual, size: Size) -> PrintedManual:
    if (key := (manual.digest, size)) not in _printed:
        _printed[key] = PrintedManual(manual.digest, manual.rule_seed, manual.texts, size, manual.printed(size))
    return _printed[key]
