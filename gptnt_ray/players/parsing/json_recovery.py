"""Find the first JSON object in a model's text, mending it if need be."""

import json
import re
from typing import NamedTuple

import json_repair

_OBJECT_START = re.compile(r"""\{\s*["'\u201c]?\w+["'\u201d]?\s*:""")
_NEXT_OBJECT = re.compile(r"""(?<=\})[\s,]*\{\s*["']?(?:action|message|kind)["']?\s*:|\{\s*["']?result["']?\s*:""")
_FENCE = re.compile(r"```[a-zA-Z]*")
_LONGEST_REPAIR = 20_000  # repair takes more than linear time, and other games wait for it


class FoundJson(NamedTuple):
    """The first JSON object in a text, or None, and whether another follows it."""

    value: object
    has_more: bool


def holds_object(text: str) -> bool:
    """Say whether a JSON object seems to begin anywhere in the text."""
    return _OBJECT_START.search(text) is not None


def first_object(text: str) -> FoundJson:
    """Find the first JSON object, and mend it if it is broken."""
    start = _OBJECT_START.search(text)
    if start is None:
        return FoundJson(None, False)
    text = text[start.start() :]
    try:
        value, end = json.JSONDecoder(strict=False).raw_decode(text)
    except (ValueError, RecursionError):
        following = _NEXT_OBJECT.search(text, 1)
        end = following.start() if following else len(text)
        value = _repaired(_FENCE.sub("", text[:end]).rstrip())
    return FoundJson(value, holds_object(text[end:]))


def strict_json(text: str) -> object:
    """Read the whole text as JSON, with or without a code fence, or give None."""
    text = text.strip()
    if fence := _FENCE.match(text):
        text = text[fence.end() :].removesuffix("```")
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return None


def _repaired(text: str) -> object:
    if len(text) > _LONGEST_REPAIR:
        return None
    try:
        value = json_repair.loads(text)
    except Exception:  # whatever the library trips over, the text is just not a command
        return None
    return value[0] if isinstance(value, list) and value else value
