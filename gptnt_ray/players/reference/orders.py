"""How the scripted Defuser reads an instruction. A word that it does not know makes it ask."""

import re
from collections.abc import Iterable
from itertools import groupby

from gptnt_ray.players.reference.words import NEGATION, VERB, find, find_all, is_only, without

CONDITION = "if|unless|otherwise|else|whether|depends|depending|in case"
CAUTION = (
    f"{NEGATION}|{CONDITION}|when|wait|stop|maybe|perhaps|or|but|except|sorry|actually|wrong|yet|until|before|"
    "after(?! that)|reverse|opposite"
)
"""Words that can undo or change an instruction."""

_VERB = f"(?:{VERB})(?! ahead)"
_CLAUSE = r"(?:^|[.,;!?]|\b(?:and|but|so|then)\b) *(?:(?:please|now|ok|also|1th|just),? )*"
_QUESTION = (
    r"(?:what|which|how|where|why|is|are|does|did|has|(?:do|have) (?:you|they|we|i)|any(?! digit)|let me know|"
    r"(?:(?:can|could) you )?(?:tell|describe|repeat|read|list|say|check|look|give me(?! wait))|can you see|"
    r"i need(?! you))\b"
)
_PROHIBITION = (
    rf"{_CLAUSE}(?:do not|never|not|leave|skip|avoid|ignore|no need to) \w"
    rf"(?:(?!(?:,|\bbut|\bthen|\bjust) *(?:(?:and|but|then|just|only|instead) )*(?:{VERB}|next)\b)[^.;!])*"
)
_OPENING = r"^(?:(?:no|right(?=, (?:so|ok)\b))[,.!] *|(?:wait|sorry|oops|actually|i meant?|ok|yes|oh|got it)\b[,.! ]*)+"
_POLITE = (
    "(?:it|that|answer) (?:is|should be|must be)|(?:manual|book|page|rule) says|according|manual|go ahead|after that|"
    "followed by|should|must|need|needs|have|has|want|think|believe|looks like|"
    "can|would|will|be|try|let is|next|instead|luck"
)


def is_question(words: str) -> bool:
    """Say whether the words ask for something."""
    return "?" in words or bool(re.search(_CLAUSE + _QUESTION, words))


def order_in(words: str) -> str:
    """Return the words that say what to do, without reasons, prohibitions or a closing question. May be empty."""
    # "Could you cut the third?" is an order.
    text = re.sub(rf"\b(?:can|could|would|will) you ((?:please )?(?:{VERB})\b[^?]*)\?|, ok\?", r"\1.", words)
    # "Cut the third, and tell me the serial" is one, but not "6. What is the serial?" or "cut 3, but first tell me".
    if question := re.search(rf"({_CLAUSE}){_QUESTION}[^.;!?]*|(?:^|[.;!])[^.;!?]*\?", text):
        text, rest = text[: question.start()], text[question.end() :]
        if not find(_VERB, text) or find(CAUTION, rest) or find("but|1th", question[1] or ""):
            return ""
    if find(CONDITION, text) or (find("so|looking", text) and not find(f"{VERB}|answer", text)):
        return ""  # "if it is odd, cut the third", or an echo: "so the last is blue"
    text = re.sub(r"\bis the (?:wire |key )?to (?=cut|press)", "", text)  # "the third is the one to cut"
    if re.search(r"(?:^|[:;] ?)1[.)] \w.*\b2[.)] \w", text):  # "1. left 2. up"
        text = re.sub(r"\b\d[.)] (?=\w)", "; ", text)
    text = re.sub(_OPENING, "", re.sub(r"\b(?:because|since)\b[^.,;!]*", "", text))  # "ok, cut 3 because it is red"
    if (reason := re.match(rf"(.*)\b(?:so|therefore)\b(?=.*\b(?:{VERB})\b)", text)) and not find(VERB, reason[1]):
        text = text[reason.end() :]  # "none is yellow, so cut the third"
    allowed = re.sub(_PROHIBITION, ".", text)  # "leave the red, cut the black"
    if allowed != text:
        # In "the third, do not cut it", what is left is no order.
        start = re.match(rf"(.*?)\b(?:{VERB}|next)\b", allowed)
        if not start or find("yet", text) or not is_only(f"{_POLITE}|but", start[1]):
            return ""
        return without("but", allowed)
    return text


def scan(pattern: str, order: str, filler: str) -> list[re.Match[str]]:
    """Find the pattern in an order. Nothing is found if a word beside it is unknown, or any word calls for caution."""
    found = []
    # Only a verb marks out one sentence as the order: "6. Let me check" is none.
    for sentence in re.split(r"[.!](?: |$)", order) if find(_VERB, order) else [order]:
        matches = find_all(pattern, sentence)
        rest = without(pattern, sentence)
        if not is_only(f"{filler}|{_POLITE}", rest) and (matches or find(rf"{CAUTION}|bottom|right|\d+", rest)):
            return []
        found += matches
    return found


def repeated(pattern: str, order: str, filler: str) -> list[str]:
    """Read a list whose items may have counts, as in "up 2, left" or "2 up, 1 left"."""
    tokens = scan(rf"{pattern}|\d\d?|then|and|comma", re.sub(r"[,;.]", " comma ", order), f"{filler}|times")
    items: list[str] = []
    for is_break, group in groupby((token[0] for token in tokens), key=("then", "and", "comma").__contains__):
        run = [] if is_break else list(group)
        shape = "".join("n" if token.isdigit() else "w" for token in run)
        if shape.startswith("n") and re.fullmatch("(?:n?w)+", shape):
            pairs = zip(run, ["", *run], strict=False)
        elif re.fullmatch("w*|(?:wn?)*wn", shape) or ("times" in order and re.fullmatch("(?:wn?)+", shape)):
            pairs = zip(run, [*run[1:], ""], strict=False)
        else:
            return []  # in "up 2 left", the 2 may belong to either
        items += [item for item, n in pairs if not item.isdigit() for _ in range(int(n) if n.isdigit() else 1)]
    return items


def instruction(verb: str, parts: Iterable[str]) -> str:
    """Word an order to click these parts in turn."""
    runs = [(part, len(list(repeats))) for part, repeats in groupby(parts)]
    return f"{verb} " + ", then ".join(f"the {part}" + (f" {n} times" if n > 1 else "") for part, n in runs) + "."
