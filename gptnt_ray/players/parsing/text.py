"""Find the tags and the first JSON object in a model's text, and mend them if need be."""

import json
import re
from dataclasses import dataclass
from typing import Literal, NamedTuple

from gptnt_ray.game.actions import AIResponseErrorType as Flag
from gptnt_ray.players.parsing.repair import repaired

_OBJECT_START = re.compile(r"""\{\s*["'\u201c]?\w+["'\u201d]?\s*:""")
_NEXT_OBJECT = re.compile(r"""(?<=\})[\s,]*\{\s*["']?(?:action|message|kind)["']?\s*:|\{\s*["']?result["']?\s*:""")
_FENCE = re.compile(r"```[a-zA-Z]*")
_DECODER = json.JSONDecoder(strict=False)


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
        value, end = _DECODER.raw_decode(text)
    except (ValueError, RecursionError):
        following = _NEXT_OBJECT.search(text, 1)
        end = following.start() if following else len(text)
        value = repaired(text[:end])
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


_TAG = re.compile(r"(</?(?:thought|action)>)", re.IGNORECASE)
_FLAWLESS = re.compile(
    r"\s*<thought>(?P<thought>\s*[^<>{}\s][^<{}]*)</thought>\s*<action>(?P<action>\{[^<]*\})</action>\s*"
)
_PLACEHOLDER = re.compile(r"\{/?(?:REASONING|COMMAND)\}")
_MENDS = [
    (re.compile(pattern, re.IGNORECASE), replacement)
    for pattern, replacement in (
        (r"<(thought|action)(?:\s+>?|>>+)", r"<\1>"),
        (f"(?-i:{_PLACEHOLDER.pattern})", ""),
        (r"(<thought>)\{", r"\1"),
        (r"\}(</thought>)", r"\1"),
    )
]


class _Piece(NamedTuple):
    owner: Literal["thought", "action", "untagged"]
    text: str
    tags_before: int


@dataclass(frozen=True)
class TaggedReply:
    """A thinking-out-loud reply, cut into its reasoning and the text that should hold its command."""

    thoughts: str | None
    candidate: str | None
    """The first action block or, lacking one, the untagged text."""
    flags: list[Flag]


def read_tags(reply: str) -> TaggedReply:
    """Cut a reply at its tags, and flag each way in which it breaks the format."""
    if (flawless := _FLAWLESS.fullmatch(reply)) and not _PLACEHOLDER.search(reply):  # most are, and this is quicker
        return TaggedReply(flawless["thought"].strip(), flawless["action"], [])
    return _read_any_tags(reply)


def _read_any_tags(reply: str) -> TaggedReply:
    mended = reply
    for pattern, replacement in _MENDS:
        mended = pattern.sub(replacement, mended)
    tokens = _TAG.split(mended)
    tags = [tag.lower() for tag in tokens[1::2]]
    pieces = _pieces(tokens[::2], tags)
    actions, thoughts, untagged = ([p for p in pieces if p.owner == o] for o in ("action", "thought", "untagged"))

    closed_at = tags.index("</action>") if "</action>" in tags else len(tags)
    kept = [p for p in pieces if p.owner == "thought" or (p.owner == "untagged" and p.tags_before <= closed_at)]
    if len(actions) > 1 and any(piece.tags_before > actions[0].tags_before for piece in thoughts):
        kept = [piece for piece in kept if piece.tags_before < actions[0].tags_before]

    findings = {
        Flag.reasoning_absent: not kept,
        Flag.action_not_present: not actions,
        Flag.action_placed_before_reasoning: "<thought>" in tags and closed_at < tags.index("<thought>"),
        Flag.content_after_action_complete: any(p.tags_before > closed_at for p in (*thoughts, *untagged)),
        Flag.multiple_actions_present: len(actions) > 1,
        Flag.reasoning_split_across_blocks: max(tags.count("<thought>"), len(thoughts)) > 1,
        Flag.reasoning_mixed_with_untagged_text: bool(untagged),
        Flag.malformed_tag_structure: mended != reply or not _are_paired(tags),
    }
    return TaggedReply(
        thoughts="\n".join(piece.text for piece in kept) or None,
        candidate=actions[0].text if actions else "\n".join(piece.text for piece in untagged) or None,
        flags=[flag for flag, found in findings.items() if found],
    )


def _pieces(texts: list[str], tags: list[str]) -> list[_Piece]:
    pieces, still_open = [], set()
    for count, (tag, raw) in enumerate(zip(["", *tags], texts, strict=True)):
        if tag.startswith("</"):
            still_open.discard(tag.replace("/", ""))
        elif tag:
            still_open.add(tag)
        if not (text := raw.strip()):
            continue
        if tag != "<thought>" and (tag == "<action>" or holds_object(text)):
            pieces.append(_Piece("action", text, count))
        elif "<thought>" in still_open:
            pieces.append(_Piece("thought", text, count))
        else:
            pieces.append(_Piece("action" if still_open else "untagged", text, count))
    return pieces


def _are_paired(tags: list[str]) -> bool:
    """Each opening tag is closed before any other tag comes."""
    return tags[1::2] == [tag.replace("<", "</") for tag in tags[::2]]
