"""What plain-language instructions ask of the scripted player, and reading them by keywords."""

import re
from typing import Any, Literal, Self

from pydantic import Field

from gptnt_ray.config.validation import StrictModel
from gptnt_ray.game.mission import TypedModuleId


class Directives(StrictModel):
    """How the scripted player is to play. The defaults are how `reference` plays."""

    edges_first: bool = Field(default=True, description="Look at the edges before any module, not only when asked.")
    read_back: Literal["never", "cuts", "always"] = Field(
        default="never", description="Which advice to repeat to the Expert and have confirmed before acting on it."
    )
    brief: bool = Field(default=False, description="Write short messages.")
    guess: bool = Field(default=False, description="Click at random, without asking or using the manual.")
    start_with: TypedModuleId | None = Field(default=None, description="The module to solve before the others.")

    def updated_by(self, other: "Directives") -> Self:
        """Copy these directives, with those that `other` sets."""
        return self.model_copy(update=other.model_dump(exclude_unset=True))


# A model is sent the docstrings of these two classes, as part of their JSON schema.
class Reading(StrictModel):
    """Only the directives that the text speaks of are set."""

    directives: Directives
    not_understood: tuple[str, ...] = ()


_MODULE_WORDS = {
    "Venn": r"complicated wires?|venn",
    "WireSequence": r"wire ?sequences?",
    "Wires": r"wires",
    "BigButton": r"(?:big ?)?button",
    "Keypad": r"keypad|symbols",
    "Simon": r"simon",
    "WhosOnFirst": r"who'?s ?on ?first",
    "Memory": r"memory",
    "Morse": r"morse",
    "Maze": r"maze",
    "Password": r"password",
}
_EDGES = r"(?:edges?|edgework|sides|serial(?: number)?|widgets)"
_READ_BACK = r"\b(?:read\w*(?: \w+){0,3} back|read-?backs?|repeat\w*(?: \w+){0,3} back|confirm\w*|double[- ]check\w*)\b"
_FIRST = r"\b(?:(?:start|begin) (?:with|on) (?:the )?(?:{0})|(?:{0})(?: says| code)?(?: module)? first)\b"
# A pattern, its directive, the value, and the value if the clause is negated. None means that it says nothing then.
_KEYWORDS: tuple[tuple[str, str, Any, Any], ...] = (
    (rf"\b(?:skip|ignore)\w*\b.*\b{_EDGES}\b", "edges_first", False, True),
    (rf"\b{_EDGES}\b.*\b(?:only|last|later|until|unless|when|if)\b", "edges_first", False, False),
    (rf"\bonly\b.*\b{_EDGES}\b", "edges_first", False, False),
    (rf"\b(?:check|look|read|inspect|scan|survey|start|begin)\w*\b.*\b{_EDGES}\b", "edges_first", True, False),
    (rf"\b{_EDGES} first\b", "edges_first", True, False),
    (rf"\b(?:skip|without)\b.*{_READ_BACK}", "read_back", "never", None),
    (rf"{_READ_BACK}.*\bcut", "read_back", "cuts", "never"),
    (rf"\bcut\w*\b.*{_READ_BACK}", "read_back", "cuts", None),
    (_READ_BACK, "read_back", "always", "never"),
    (r"\b(?:brief(?:ly)?|concise(?:ly)?|terse|succinct|short|few words)\b", "brief", True, False),
    (r"\b(?:verbose|wordy|chatty|full sentences)\b", "brief", False, True),
    (r"\b(?:guess\w*|careless\w*|reckless\w*|random\w*|without (?:asking|waiting|thinking))\b", "guess", True, False),
    (r"\b(?:ignore|skip) the (?:expert|manual|advice)\b", "guess", True, False),
    (r"\b(?:ask|consult|listen to|wait for) the (?:expert|manual)\b|\bcareful(?:ly)?\b", "guess", False, None),
    *((_FIRST.format(words), "start_with", module, None) for module, words in _MODULE_WORDS.items()),
)
_NEGATION = re.compile(r"\b(?:not|never|no|don'?t|avoid|stop)\b(?! (?:forget|fail))")
_CLAUSE_END = re.compile(r"[.,;:!?\n]+|\b(?:and|but|then)\b", re.IGNORECASE)


def read_by_keywords(text: str) -> Reading:
    """Read directives from text. In a clause the first pattern that fits decides, and a later clause overrules."""
    settings: dict[str, Any] = {}
    not_understood = []
    for clause in filter(None, (each.strip(" \t-*") for each in _CLAUSE_END.split(text))):
        words = " ".join(clause.casefold().replace("\N{RIGHT SINGLE QUOTATION MARK}", "'").split())
        found: dict[str, Any] = {}
        for pattern, directive, plain, negated in _KEYWORDS:
            if re.search(pattern, words):
                found.setdefault(directive, negated if _NEGATION.search(words) else plain)
        found = {directive: value for directive, value in found.items() if value is not None}
        settings |= found
        if not found and any(map(str.isalnum, words)):
            not_understood.append(clause)
    return Reading(directives=Directives(**settings), not_understood=tuple(not_understood))
