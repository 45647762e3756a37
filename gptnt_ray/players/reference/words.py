"""The scripted player's vocabulary: it rewrites a message so that each thing has one word.

Numbers become digits, and every ordinal becomes digits and "th", so "first" is "1th". Patterns here and in the
modules match whole words.
"""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache

from gptnt_ray.rules.tables import ORDINALS

COLOUR = "red|blue|yellow|white|black|green|orange|purple|pink|grey|brown"
VERB = "cut|press|tap|hold|release|go|move|set|turn|tune|transmit"
NEGATION = "no|not|never|none"

_NUMBERS = "zero one two three four five six seven eight nine ten eleven twelve thirteen"
_SYNONYMS = {
    "red": "reds rd",
    "blue": "blues blu bleu bule",
    "yellow": "yellows yel yell ylw yelow yello yellw",
    "white": "whites wht wh whte whit wite",
    "black": "blacks blk bk blak balck",
    "green": "greens grn",
    "grey": "gray",
    "colour": "color colors colours colored coloured",
    "press": "push click hit select choose pick touch",
    "cut": "snip clip sever chop",
    "wire": "cable",
    "wires": "cables",
    "key": "keys buttons pad pads",
    "display": "screen monitor",
    "light": "lights lamp lamps led leds bulb bulbs",
    "lit": "glowing illuminated",
    "flash": "flashes flashed flashing blink blinks blinked blinking",
    "top": "upper uppermost topmost highest",
    "bottom": "lower lowest bottommost",
    "last": "final",
    "middle": "centre center mid",
    "column": "col columns",
    "battery": "batteries batterys batt batts",
    "indicator": "indicators",
    "port": "ports",
    "star": "stars starred",
    "strike": "strikes",
    "striped": "stripe stripes stripy stripey",
    "says": "reads shows showing saying reading labelled labeled marked written",
    "yes": "yeah yep yup yea correct",
    "no": "nope nah",
    "ok": "okay alright",
    "and": "& +",
    "1 times": "once",
    "2 times": "twice",
    "3 times": "thrice",
    "times": "time",
    "2th from last": "penultimate",
    "do not": "dont",
    "does not": "doesnt",
    "is not": "isnt",
    "can not": "cant cannot",
    "it is": "its",
    "what is": "whats",
    "there is": "theres",
    "that is": "thats",
    "i am": "im",
}
_WORDS = {
    **{other: word for word, others in _SYNONYMS.items() for other in others.split()},
    **{name: str(number) for number, name in enumerate(_NUMBERS.split())},
    **{name: f"{number}th" for number, name in enumerate(ORDINALS, 1)},
}
_BEFORE_WORDS = (
    (r"\bcan't", "can not"),
    (r"n't\b", " not"),
    (r"'s\b", " is"),
    (r"'m\b", " am"),
    (r"'re\b", " are"),
    (r"'ve\b|'ll\b|'d\b|['\"*`]", ""),
    (r"(?<=[a-z])-(?=[a-z])|(?<=\d)(?=mhz)", " "),
    (r"(?<=\w)([&+])(?=\w)", r" \1 "),
    (r"\b(\d+)(?:st|nd|rd)\b", r"\1th"),
    (r"(?:\bx|(?<=[a-z]{2} )x )(\d)\b(?!\W+(?:y|\w\b(?! times)))|\b(\d)x\b", r"\1\2 times"),
    (r"\b(?:one|a) (?:second|sec|moment|minute)(?= *(?:$|[.,!]|to |please|while))", "wait"),
    (r"\b(?:hold|hang) on\b(?! to)", "wait"),
    (rf"\b({COLOUR}|{'|'.join(ORDINALS)}|\dth|last|top|bottom|middle|left|right|that|this|next) ones?\b", r"\1"),
    (r"\b(\w+most|lowest|highest|final|empty|striped|other|which|big|the(?= one\W+\w)) ones?\b", r"\1"),
)
_AFTER_WORDS = (
    (r"\b(?:(?:do|does|can) )?not (?:see|have|find|contain)(?: any| an?)?\b|\b(?:not|without) (?:any|an?)\b", "no"),
    (r"\bwithout\b", "no"),
    (r"\bnot (?:lit|on)\b(?! the)(?: up)?", "unlit"),
    (r"\blit up\b", "lit"),
    (r"\blet (?:it )?go(?: of)?\b", "release"),
    (r"\b(?:all|that is) right\b|\bright (?:now|away)\b", "ok"),
    (r"\bnext to (?:the )?last\b", "2th from last"),
    (r"\b(\dth) (?:to )?(?:the )?last\b", r"\1 from last"),
    (r"\b(?:far )?(left|right) ?most\b|\bfar (left|right)\b", r"\1\2"),
)
_PUNCTUATION = str.maketrans("\u2018\u2019\u201c\u201d\n", "''\"\";")
_FILLER = (
    "the|an?|and|then|ok|please|now|just|so|well|also|too|only|it|that|this|i|me|you|we|to|of|on|in|at|with|for|from|"
    "very|finally|lastly|thanks|um+|uh+|hm+|oh|good|great|nice|cool|yes"
)
_CHAT = (
    r"(?:(?:give me )?wait|let me|(?:am )?(?:still )?(?:look|check|think|search)ing)\b[^.,;!?]*|"
    "ok|yes|thanks?|got|sure|good|great|nice|cool|perfect|job|work|will do|um+|hm+"
)
_SORRY = "sorry|oops|actually|i meant?|correction|my bad|my mistake|scratch that|no,? wait|wait,? no"


@lru_cache(maxsize=1024)
def _compiled(pattern: str) -> re.Pattern[str]:
    return re.compile(rf"(?<!\w)(?:{pattern})(?!\w)")


def find(pattern: str, text: str) -> re.Match[str] | None:
    """Find the first place where whole words fit the pattern."""
    return _compiled(pattern).search(text)


def find_all(pattern: str, text: str) -> list[re.Match[str]]:
    """Find every place where whole words fit the pattern."""
    return list(_compiled(pattern).finditer(text))


def every(pattern: str, text: str) -> list[str]:
    """List the words that fit the pattern."""
    return [match[0] for match in find_all(pattern, text)]


def without(pattern: str, text: str) -> str:
    """Take out the words that fit the pattern."""
    return re.sub(" +", " ", _compiled(pattern).sub("", text)).strip()


def is_only(pattern: str, text: str) -> bool:
    """Say whether every word either fits the pattern or carries no meaning."""
    return not re.search(r"\w", without(_FILLER, without(pattern, text)))


def value(match: re.Match[str]) -> str:
    """Return the group that matched, of a pattern with one in each alternative."""
    return next(filter(None, match.groups()), "")


def any_of(texts: Iterable[str]) -> str:
    """Build a pattern for any of these texts, in lower case."""
    return "|".join(sorted((re.escape(text.lower()) for text in texts if text), key=lambda text: (-len(text), text)))


def spelt_out(text: str, colours: Sequence[str]) -> str:
    """Write out the initials of these colours, as in "r, y, w" or "ryw". K is black, and B is blue unless in doubt."""
    initials = {"k" if colour == "black" else colour[0]: colour for colour in colours}
    runs = f"[{''.join(initials)}]|[{''.join(initials)}]{{3,6}}"
    if "black" in colours and "k" not in "".join(every(runs, text)) and not find("black", text):
        initials["b"] = "b"
    return _compiled(runs).sub(lambda run: ", ".join(initials[letter] for letter in run[0]), text)


def listed(items: Iterable[object]) -> str:
    """Join items with commas."""
    return ", ".join(map(str, items))


@lru_cache(maxsize=256)
def _in_vocabulary(text: str) -> str:
    for pattern, replacement in _BEFORE_WORDS:
        text = re.sub(pattern, replacement, text)
    text = re.sub(r"\w+|[&+]", lambda word: _WORDS.get(word[0], word[0]), text)
    for pattern, replacement in _AFTER_WORDS:
        text = re.sub(pattern, replacement, text)
    return text


class Message:
    """A message as typed, in lower case, and in the vocabulary's `words`."""

    def __init__(self, text: str) -> None:
        self.text = " ".join(text.strip().translate(_PUNCTUATION).split())
        self.lower = self.text.lower()
        self.words = _in_vocabulary(self.lower)

    @property
    def is_correction(self) -> bool:
        return bool(find(_SORRY, self.words) or re.match(r"(?:no|wait),", self.words))

    @property
    def corrected(self) -> str:
        """The words after the last "sorry" or the like, for a message that names only one thing."""
        return [part for part in ("", *_compiled(_SORRY).split(self.words)) if re.search(r"\w|^$", part)][-1]

    @property
    def yes_or_no(self) -> bool | None:
        """What a message says that holds nothing but a yes or a no."""
        if not is_only(
            f"{NEGATION}|run|go|across|right|sure|exactly|y|n|is|are|there|they|do|does|has|have|all|1", self.words
        ):
            return None
        if find(f"{NEGATION}|n", self.words):
            return False
        return (
            True if find("yes|right|sure|exactly|y|(?:there|it|they|that|i) (?:is|are|does|do)", self.words) else None
        )

    @property
    def is_ok(self) -> bool:
        """Whether it says no more than "ok" or "that's right"."""
        return bool(find("ok", self.words)) and is_only("", self.words)

    @property
    def is_small_talk(self) -> bool:
        """Whether it needs no answer: a thank-you, or a request for time."""
        if "?" in self.text or find(VERB, self.words):
            return False
        return bool(find(_CHAT, self.words)) and is_only(_CHAT, self.words)
