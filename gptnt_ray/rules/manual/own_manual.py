"""A manual of the user's own: a PDF, or a folder as GPTNT's `manual compile` or our `manual` writes it."""

import hashlib
import io
import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from PIL import Image

from gptnt_ray.config.digest import digest
from gptnt_ray.config.errors import MOST_PAGES, InputError, needing
from gptnt_ray.config.reading import parse_json, read_bytes, read_json, read_text
from gptnt_ray.drawing.canvas import Size, png
from gptnt_ray.drawing.picture_files import read_picture
from gptnt_ray.rules.manual.manual import PrintedPage
from gptnt_ray.rules.rule_set import RuleSet

_PDF_LONG_SIDE = 1600
_OUR_KEYWORDS = '{"format_version"'


@dataclass(frozen=True)
class RulesLabel:
    """Says which rules a manual describes, or a game is played by."""

    key: int | str
    """A rule seed, which for the real game may be any, or else a rule set's digest."""
    name: str = field(default="", compare=False)

    @classmethod
    def of(cls, rules: RuleSet) -> Self:
        """Label a rule set."""
        return cls(rules.digest if rules.rule_seed is None else rules.rule_seed, rules.name)

    def __str__(self) -> str:
        return f"rule seed {self.key}" if isinstance(self.key, int) else self.name


@dataclass(frozen=True)
class OwnManual:
    """A manual that was read from the user's files."""

    pages: tuple[PrintedPage, ...]
    digest: str
    rules: RulesLabel | None = None
    """Those that its files state."""

    @property
    def rule_seed(self) -> int | None:
        return self.rules.key if self.rules and isinstance(self.rules.key, int) else None

    @property
    def texts(self) -> list[str]:
        return [page.text for page in self.pages]

    def printed(self, size: Size) -> list[PrintedPage]:
        return [PrintedPage(text, _resized(picture, size)) for text, picture in self.pages]


def statement_of(rules: RuleSet) -> str:
    """Write the JSON by which a manual's `manifest.json`, and its PDF's keywords, say which rules it describes."""
    about = {"format_version": 1, "rule_seed": rules.rule_seed, "rules": rules.name, "rules_digest": rules.digest}
    return json.dumps(about)


def read_manual(path: Path | str) -> OwnManual:
    """Read every page of a PDF, or the pages `pages/0001.txt`, `pages/0001.png`, ... of a folder."""
    path = Path(path)
    if not path.exists():
        raise InputError(f"{path} does not exist.")
    return _from_folder(path) if path.is_dir() else _from_pdf(path)


def _from_folder(folder: Path) -> OwnManual:
    home = folder / "pages" if (folder / "pages").is_dir() else folder
    stems = {path.stem for suffix in ("png", "txt") for path in home.glob(f"[!.]*.{suffix}")}
    if not stems:
        raise InputError(f"{folder} holds no pages: expected pages/0001.txt, pages/0001.png and so on.")
    _check_length(folder, len(stems))
    pages = [
        PrintedPage(read_text(home / f"{stem}.txt"), read_picture(home / f"{stem}.png"))
        for stem in sorted(stems, key=lambda stem: (len(stem), stem))
    ]
    identity = digest([(text, hashlib.sha256(content).hexdigest()) for text, content in pages])
    about = folder / "manifest.json"
    return OwnManual(tuple(pages), identity, _rules_in(read_json(about)) if about.exists() else None)


def _rules_in(about: object) -> RulesLabel | None:
    if not isinstance(about, dict):
        return None
    if (seed := str(about.get("rule_seed"))).isdecimal():
        return RulesLabel(int(seed))
    if isinstance(stated := about.get("rules_digest"), str):
        return RulesLabel(stated, str(about.get("rules")))
    return next(filter(None, map(_rules_in, about.values())), None)


def _from_pdf(path: Path) -> OwnManual:
    with needing("pypdfium2", f"{path}: reading a PDF"):
        import pypdfium2
    content = read_bytes(path)
    pages = []
    try:
        document = pypdfium2.PdfDocument(content)
        _check_length(path, len(document))
        keywords = document.get_metadata_value("Keywords")
        for page in document:
            picture = page.render(scale=_PDF_LONG_SIDE / max(page.get_size())).to_pil()
            pages.append(PrintedPage(page.get_textpage().get_text_bounded().replace("\r\n", "\n"), png(picture)))
    except pypdfium2.PdfiumError as error:
        raise InputError(f"{path} cannot be read as a PDF: {error}") from None
    rules = _rules_in(parse_json(keywords, path)) if keywords.startswith(_OUR_KEYWORDS) else None
    return OwnManual(tuple(pages), digest(hashlib.sha256(content).hexdigest()), rules)


def _check_length(path: Path, pages: int) -> None:
    if pages > MOST_PAGES:
        raise InputError(
            f"{path} has {pages:,} pages, and the limit is {MOST_PAGES}. Every page is sent on every turn."
        )


def _resized(content: bytes, size: Size) -> bytes:
    picture = Image.open(io.BytesIO(content)).convert("RGBA")
    on_paper = Image.alpha_composite(Image.new("RGBA", picture.size, "white"), picture).convert("RGB")
    return png(on_paper.resize(size, Image.Resampling.LANCZOS))
