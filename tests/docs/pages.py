"""The README and the docs, read as Markdown."""

import re
from dataclasses import dataclass
from functools import cache

from markdown_it import MarkdownIt

from tests.support.shared import ROOT

PAGES = sorted(str(path.relative_to(ROOT)) for path in (*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")))
_NEEDS = re.compile(r"^# Needs (a key|a GPU|a cluster|the game)\b", re.MULTILINE)
_FILE_NAME = re.compile(r"(?:# @package .*\n)?# ([\w./-]+\.(?:ya?ml|py))\n")


@dataclass
class Block:
    language: str
    text: str
    line: int
    output: str = ""
    """The `text` block that follows it directly."""

    @property
    def needs_more(self):
        return bool(_NEEDS.search(self.text))

    @property
    def file_name(self):
        match = _FILE_NAME.match(self.text)
        return match and match[1]


@cache
def tokens(page):
    return MarkdownIt("commonmark").enable("table").parse((ROOT / page).read_text("utf-8"))


def blocks(page):
    found, previous = [], None
    for token in tokens(page):
        if token.type == "fence" and token.info != "text":
            found.append(Block(token.info, token.content, token.map[0] + 1))
        elif token.type == "fence" and previous.type == "fence" and previous.info != "text":
            found[-1].output = token.content
        previous = token
    return found


def links(page):
    children = [child for token in tokens(page) for child in token.children or ()]
    return [child.attrs.get("href") or child.attrs["src"] for child in children if child.type in ("link_open", "image")]


def anchors(page):
    titles = [
        token.content
        for before, token in zip(tokens(page), tokens(page)[1:], strict=False)
        if before.type == "heading_open"
    ]
    return {re.sub(r"[^\w\- ]", "", title.lower()).replace(" ", "-") for title in titles}
