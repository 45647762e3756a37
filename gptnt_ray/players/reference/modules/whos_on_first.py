"""Who's on First. Its words are also ordinary talk, so it is read as typed and not through the vocabulary."""

import re
from collections.abc import Iterable, Sequence
from functools import partial

from gptnt_ray.players.reference.desk import Notes
from gptnt_ray.players.reference.edges import UnclearError
from gptnt_ray.players.reference.hands import Hands, Turns
from gptnt_ray.players.reference.words import Message, any_of, every, find, find_all, is_only, without
from gptnt_ray.simulator.modules.whos_on_first import KEY_NAMES, WhosOnFirstLook

_PLACES = [name.removesuffix(" key") for name in KEY_NAMES]
_PLACE = "(?:top|middle|bottom) (?:left|right)"
_SPELLINGS = {
    "ok": "okay",
    "uhh|uhhhh+": "uhhh",
    "youre": "you're",
    "theyre": "they're",
    "upper": "top",
    "lower": "bottom",
    "mid|cent(?:re|er)": "middle",
}
_PRESS = "(?:press|push|click|hit|tap|pick|choose|select)(?=[ :]+[\\w\"])|it's|it is|answer is|word is"
_FIRST_OF = (
    "(?:the )?first (?:one |word |key |button )?(?:of (?:these|those|the following)|in this list|(?=that you|you))"
    "(?: words)?(?: ?that)?(?: ?you (?:see|have|find)| is there| appears)?"
)
_KEY_THAT_SAYS = "(?:key|button|one|word)(?: that| which)?(?: says| reads| saying| labell?ed| marked| with)?"
_NO_ORDER = r"\w+n'?t|not|never|if|unless|or|maybe|sorry|read|tell|which(?! says| reads)|how|what(?:'s| is| do\w*| are)"
_TALK = "ready|no|yes|what|uhhh|right|okay|wait|uh|done|next|hold|sure"


def _typed(message: Message) -> str:
    text = re.sub(r"(?<=\w)-(?=\w)|(?<!\w)'|'(?!\w)", " ", message.lower)
    for spelling, word in _SPELLINGS.items():
        text = re.sub(rf"\b(?:{spelling})\b", word, text)
    return text


def _words_in(text: str, words: Iterable[str]) -> list[str]:
    """List the words that stand in a text. A question mark counts only where it tells two of them apart."""
    spelt = {word.lower(): word for word in words}
    spelt = {key.rstrip("?"): word for key, word in spelt.items()} | spelt
    return [spelt[said] for said in every(f"(?:{any_of(spelt)})(?!')", text)]


def work(hands: Hands) -> Turns[None]:
    """Read out the display and the keys, and press the key that is named."""
    look: WhosOnFirstLook = hands.close_up.look
    if look.labels:
        display = f'reads "{look.display}"' if look.display else "is empty"
        keys = "; ".join(f'{place} "{label}"' for place, label in zip(_PLACES, look.labels, strict=True))
        form = f'Which key do I press? Like "press {look.labels[0]}" or "press the top left key".'
        description = f"Who's on First. The display {display}. The keys say: {keys}."
        index = yield from hands.ask_for(description, partial(read, look.labels), form, answer=partial(_answer, look))
        if index is not None:
            yield from hands.click_all([KEY_NAMES[index]])


def _answer(look: WhosOnFirstLook, question: str) -> str:
    return " ".join(f'The {place} key says "{look.labels[_PLACES.index(place)]}".' for place in every(_PLACE, question))


def read(labels: Sequence[str], message: Message) -> int | None:
    """Return the index of the key to press: the one that is named, or the first in a list of words."""
    text = _typed(message)
    if find(_NO_ORDER, text):
        return None
    verb = find(f"{_PRESS}|{_FIRST_OF}", text)
    order = without(_FIRST_OF, text[verb.end() :]) if verb else text
    if find(r"the first (?:key|button|one|word)", order):
        return None
    if (place := find(_PLACE, order)) and is_only(f"{place[0]}|key|button|one|word", order):
        return _PLACES.index(place[0]) if verb or "?" not in text else None
    order = without(f"{_KEY_THAT_SAYS}|please|the|on|and", order.split(". ")[0])
    items = [item for part in re.split(r"[,;]|\bthen\b", order) if (item := part.strip(' ".!:'))]
    named = [found[0] for item in items if (found := _words_in(item, labels)) and len(found[0]) >= len(item) - 1]
    is_list = len(items) > 2 and (message.text.isupper() or not is_only(_TALK, order))
    is_clear = all(len(item.split()) <= 2 and len(_words_in(item, labels)) <= 1 for item in items)
    is_meant = verb or is_list or (len(items) == 1 and (message.text.isupper() or '"' in text or not find(_TALK, text)))
    return labels.index(named[0]) if named and is_clear and is_meant else None


_DISPLAY = r"(?:display|screen|top(?! (?:left|right|row|to))|big word)(?: word| text| at the top| on top| now)*+"
_LINK = r"(?:[ :=]*(?:says|reads|shows|showing|saying|is|has|with))?+[ :=]*(?P<mark>(?:the )?word |\")?"
_EMPTY = r"empty|no (?:text|words?)|nothing (?:on|in|at all|there|written)"
_LAYOUT = (
    "left to right|top to bottom|top left to bottom right|(?:top|middle|bottom|first|second|third|last|next) row|"
    "(?:left|right|first|second) (?:column|side)|on the (?:left|right)"
)
_KEYS_EXAMPLE = "READY, NO, LEFT, WAIT, OKAY, BLANK"


class WhosOnFirstNotes(Notes):
    """What the display may say, and the words on the keys."""

    name = r"who(?: i)?s? on 1th"
    cues = (
        r"display|(?:says|word) [a-z ]+ (?:at the|on) top|6 (?:[a-z]+ )?(?:key|words)|key with words|word key|"
        rf"says\b.*\b(?:(?:{_TALK}|ok|1th|blank|nothing|left|middle|press|u|ur|your?|are|like|huh)\b\W*){{5}}"
    )
    follow_ups = r"\w+"
    form = f'What does the display say, and the six keys row by row? Like "display YES, keys {_KEYS_EXAMPLE}".'

    def clear(self) -> None:
        self._displays: list[str] = []
        self._labels: dict[int, str] = {}
        self._is_order_stated = False

    def hear(self, message: Message) -> bool:
        text = without("who'?s on first", _typed(message))
        was_known = bool(self._displays) and not self.is_new(message)
        displays, text = self._displays_in(text, message, is_expected=not was_known or len(self._displays) > 1)
        groups = self.rules.whos_on_first.label_groups
        labels = self._labels_in(text, max(groups, key=lambda group: len(_words_in(without(_PLACE, text), group))))
        if len(labels) == 1 and -1 in labels and not (self._labels and not self.is_advised):
            labels = {}  # a lone "okay" or "done" is only talk
        if not (displays or labels):
            return False
        if self.is_new(message):
            self.clear()
        self._displays = displays or self._displays
        self._is_order_stated |= bool(find(f"{_PLACE}|rows?|columns?|left to right|reading order", text))
        if min(labels, default=0) < 0:  # a list with no places, which may go on from the last
            words = list(labels.values())
            words = [*self._labels.values(), *words] if len(self._labels) + len(words) <= len(_PLACES) else words
            is_by_column = len(words) == len(_PLACES) and find("columns?|left side|on the left", text)
            self._labels = dict(zip((0, 2, 4, 1, 3, 5), words, strict=True) if is_by_column else enumerate(words))
        else:
            self._labels |= labels
        return True

    def _displays_in(self, text: str, message: Message, *, is_expected: bool) -> tuple[list[str], str]:
        """Return what the display may say, and the rest of the text."""
        known = {word.lower(): word for word in self.rules.whos_on_first.read_position}
        word = rf"(?P<word>{any_of(known)})(?!')"
        no_text = rf"{_DISPLAY}{_LINK}(?:{_EMPTY})|(?:{_EMPTY}|blank) (?:the )?(?:display|screen)|^(?:it\W?i?s )?empty"
        if empty := find(no_text, text):
            return [""], text.replace(empty[0], "", 1)
        word_first = rf"(?P<mark>\")?{word}\"? (?:is )?(?:on|in|at) (?:the )?(?:display|screen|top)(?! left| right)"
        said = find(rf"{_DISPLAY}{_LINK}{word}", text) or find(word_first, text)
        if not said and is_expected and not (message.is_small_talk and message.text.islower()):
            said = re.match(rf"(?:it )?{_LINK}{word}\"?(?=\W*$|[;:.]| /|,? (?:and |with )?(?:below|under))", text)
        if not said:
            return [], text
        display = known[said["word"]]
        is_in_capitals = display in message.text and not message.text.isupper()
        is_marked = said["mark"] or is_in_capitals or find("(?:says|reads) blank", said[0])
        may_be_empty = display.lower() in ("blank", "nothing") and not is_marked and "" in known
        return [display, ""] if may_be_empty else [display], text.replace(said[0], "", 1)

    def _labels_in(self, text: str, group: Sequence[str]) -> dict[int, str]:
        """Return the keys' words by their index, or in order under negative numbers if no places are given."""
        word = any_of({label.rstrip("?") for label in group})
        placed = find_all(rf"({_PLACE})(?: key| button| one)?(?:[ :=]*(?:is|says|reads))?[ :=\"]+({word})(?!')", text)
        if (
            placed
            and (len(placed) > 2 or find("top|bottom|is|says", placed[0][0]))
            and not find("to bottom right", text)
        ):
            return {_PLACES.index(said[1]): _words_in(said[2], group)[0] for said in placed}
        if keys := find(r"keys|buttons|words|options|labels", text):
            text = text[keys.end() :] if _words_in(text[keys.end() :], group) else text
        return {-n: label for n, label in enumerate(_words_in(without(_LAYOUT, text), group), 1)}

    def advice(self) -> str:
        rules, labels = self.rules.whos_on_first, [label for _, label in sorted(self._labels.items())]
        if not self._displays:
            question = 'What does the display say, letter for letter? Like "display THEIR" or "display empty".'
            raise UnclearError(question if labels else self.form)
        if len(self._displays) > 1:
            raise UnclearError(f'Does the display show a word? Say "the word {self._displays[0]}", or "empty".')
        is_one_group = any(set(labels) <= set(group) for group in rules.label_groups)
        if not (len(labels) == len(set(labels)) == len(_PLACES) and is_one_group):
            so_far = f"I have {', '.join(labels)}. " if labels else ""
            raise UnclearError(f'{so_far}What do the six keys say, row by row? Like "{_KEYS_EXAMPLE}".')
        advice = f'Press the key that says "{labels[rules.key_to_press(self._displays[0], labels)]}".'
        read_at = rules.read_position[self._displays[0]]
        if self._is_order_stated or read_at in (0, len(_PLACES) - 1):
            return advice
        return f'If "{labels[read_at]}" is at the {_PLACES[read_at]}, p{advice[1:]}'
