"""Write the manual out for a person."""

import io
from collections.abc import Iterable
from pathlib import Path

from markupsafe import escape
from PIL import Image

from gptnt_ray.config.errors import InputError
from gptnt_ray.config.reading import read_text
from gptnt_ray.config.validation import validated
from gptnt_ray.experiments.freezing import visible_suites
from gptnt_ray.experiments.manifest import SuiteSelector
from gptnt_ray.rules.manual.manual import BuiltInManual
from gptnt_ray.rules.manual.own_manual import statement_of
from gptnt_ray.rules.manual.typesetting import PAGE
from gptnt_ray.rules.rule_set import RuleSet
from gptnt_ray.system.writing import replacing, write_atomically

_SHARPNESS = 2
_PAGE = """<!doctype html>
<html lang="en"><meta charset="utf-8"><title>{title}</title>
<body style="margin: 0; background: #555; text-align: center">
{pictures}
</body></html>
"""
_PICTURE = '<p><img src="pages/{number:04}.png" width="720" style="max-width: 100%" alt="{text}"></p>'


def write_manual(rules: RuleSet, directory: Path, modules: Iterable[str] = ()) -> list[Path]:
    """Write a web page, a PDF, the text, and each page's text and picture in the layout that `manual:` reads."""
    pages = BuiltInManual(rules).covering(modules).printed((PAGE[0] * _SHARPNESS, PAGE[1] * _SHARPNESS))
    title = f"Manual for {rules.name}" if rules.rule_seed is None else f"Manual for rule seed {rules.rule_seed}"
    about = statement_of(rules)
    _check_leaves_no_other_pages(directory, len(pages), about)
    for number, page in enumerate(pages, 1):
        write_atomically(directory / "pages" / f"{number:04}.txt", page.text)
        write_atomically(directory / "pages" / f"{number:04}.png", page.png)
    write_atomically(directory / "manifest.json", about + "\n")

    web, document, text = (directory / name for name in ("index.html", "manual.pdf", "manual.md"))
    pictures = (_PICTURE.format(number=n, text=escape(page.text)) for n, page in enumerate(pages, 1))
    write_atomically(web, _PAGE.format(title=escape(title), pictures="\n".join(pictures)))
    write_atomically(text, "\n\n".join(page.text for page in pages) + "\n")
    first, *rest = (Image.open(io.BytesIO(page.png)).convert("RGB") for page in pages)
    with replacing(document) as draft:
        look = {"resolution": 60 * _SHARPNESS, "quality": 92}
        first.save(draft, "PDF", save_all=True, append_images=rest, title=title, keywords=about, **look)
    return [web, document, text]


def _check_leaves_no_other_pages(directory: Path, count: int, about: str) -> None:
    """Refuse a folder whose further pages are of other rules, since `manual:` would send them too."""
    ours, statement = {f"{number:04}" for number in range(1, count + 1)}, directory / "manifest.json"
    others = sorted(path for path in directory.glob("pages/[!.]*.txt") if path.stem not in ours)
    if others and not (statement.exists() and read_text(statement).strip() == about):
        raise InputError(f"{others[0]} is of another manual, and would become part of this one. Give another --output.")


def modules_of(suite: str) -> set[str]:
    """Return the module types in a suite's missions."""
    selector = validated(SuiteSelector, suite, "--suite")
    _, missions = visible_suites().load_suite(selector.name, selector.revision)
    return {name for mission in missions for name in mission.components}


def rule_seed_of(suite: str) -> int:
    """Return the rule seed of a suite's manual."""
    selector = validated(SuiteSelector, suite, "--suite")
    return visible_suites().select_entry(selector.name, selector.revision).manual_rule_seed
