"""The Button."""

import re

from gptnt_ray.game.actions import GameActionType
from gptnt_ray.players.reference.desk import Notes
from gptnt_ray.players.reference.edges import UnclearError
from gptnt_ray.players.reference.hands import Hands, Turns
from gptnt_ray.players.reference.orders import order_in, scan
from gptnt_ray.players.reference.words import COLOUR, NEGATION, Message, any_of, every, find, listed, value, without
from gptnt_ray.rules import conditions
from gptnt_ray.simulator.modules.button import ButtonLook

_STRIP = "strip|striped|bar|band|side|light"
_TIMER_WORDS = (
    "when|whenever|as soon as|until|till|moment|timer|clock|countdown|display|says|has|have|is|are|there|see|contains|"
    "includes|press|hits|reaches|appears|any|anywhere|position|place|digits?|number|somewhere|up|keep|holding|wait|times"
)
_TAP_WORDS = "button|quick|quickly|immediately|briefly|straight|away|1 times|single|give|short|pressed|tapped"
_ANY_TIME = conditions.SecondsBetween(low=0, high=99)


def work(hands: Hands) -> Turns[None]:
    """Describe the button or its strip, and tap, hold or release at the moment given."""
    look: ButtonLook = hands.close_up.look
    if look.strip is not None:
        description = f"I am holding the button, and the strip is {look.strip}."
        form = 'When do I let go? Like "let go when the timer has a 4", or "when the seconds end in 3".'
        moment = yield from hands.ask_for(description, read_release, form, in_steps=True)
        if moment and (yield from _wait_for(moment, hands)):
            yield from hands.do(GameActionType.release, "The timer fits now.")
        return
    form = 'Do I tap it or hold it? Say "tap it" or "hold it".'
    order = yield from hands.ask_for(f"One big {look.color} button says {look.word}.", read_press, form, in_steps=True)
    if isinstance(order, str):
        yield from hands.click("button", GameActionType.hold)
        # In real time the strip lights a moment later.
        while hands.close_up.look.strip is None:
            yield from hands.wait("The strip is not lit yet.")
    elif order and (yield from _wait_for(order, hands)):
        yield from hands.click_all(["button"])


def read_press(message: Message) -> conditions.Moment | str | None:
    """Return "hold", or the moment at which to tap."""
    words = re.sub(r"(?<=\w)[,.]?(?: and| but)? (?:do not|never) release\b", " and keep holding", message.corrected)
    order = order_in(words)
    if hold := find("hold|holding|keep (?:it )?(?:pressed|down)|long press", order):
        start = order[: hold.end()]
        rest = re.split(r"\b(?:release|strip)\b", order[hold.end() :])[0]
        is_clear = scan("hold|holding|keep|long", start + rest, "press|pressed|button|down|mouse|start")
        return "hold" if is_clear else None
    # Whatever else is said of a press may make it a hold: "press it and leave it down", or "and tell me the strip".
    if find(f"{NEGATION}|leave|avoid|colour|{_STRIP}", without(f"^no|(?:{NEGATION}|no need to) hold", words)):
        return None
    order = without(r"(?:and |then )?(?:immediately )?release|at 1 times", order) if find("press|tap", order) else ""
    if find(r"when|\d+(?! times)|seconds", order):
        return _moment_in(without("tap|press", order))
    return _ANY_TIME if scan("tap|press", re.sub("[.!]", ",", order), _TAP_WORDS) else None


def read_release(message: Message) -> conditions.Moment | None:
    """Return the moment at which to let go."""
    order = order_in(re.sub(r"\bdo not release(?: it)? (?=until|till)", "release ", message.corrected))
    if find(r"\d+|seconds|when|until", order):
        return _moment_in(without(rf"release|hold|(?:{COLOUR})(?: strip)?(?: means)?", order))
    return _ANY_TIME if scan("release", order, "button|immediately") else None


def _moment_in(order: str) -> conditions.Moment | None:
    order = without(r"(?:2|both) (?:seconds )?digits", order)
    kinds = "add|adds|sum|total|end|ends|ending|last|between|least|most|same|match|equal|seconds|or"
    said = [token[0] for token in scan(rf"\d\d?|{kinds}", order, f"button|{_TIMER_WORDS}")]
    numbers, kind = tuple(int(token) for token in said if token.isdigit()), " ".join(said)
    if not numbers:
        return conditions.SecondsMatch() if find("same|match|equal", kind) else None
    if find("adds?|sum|total", kind):
        return conditions.SecondsDigitSum(sums=numbers) if max(numbers) <= 14 else None
    if find("between|least.*most", kind) and len(numbers) == 2:
        return conditions.SecondsBetween(low=min(numbers), high=max(numbers))
    if find("ends?|ending|last", kind) and max(numbers) <= 9:
        return conditions.SecondsEndIn(digits=numbers)
    return conditions.TimerContains(digit=numbers[0]) if len(kind) == 1 else None


def _wait_for(moment: conditions.Moment, hands: Hands) -> Turns[bool]:
    """Wait for a moment, and say whether it came before another message did."""
    while moment is not _ANY_TIME and not (hands.view.timer and moment.holds(hands.view.timer)):
        yield from hands.wait(f"The timer reads {hands.view.timer}, which does not fit.")
        if hands.has_message:
            return False
    return True


class ButtonNotes(Notes):
    """The button's colour and word, and the strip's colour once it is held."""

    name = rf"(?:big|large|huge|giant|round) (?:(?:{COLOUR}|round) )*button|button module|holding the button"
    cues = (
        "button|abort|detonate|strip|holding|(?:says|word) (?:hold|press)|"
        rf"(?:{COLOUR})\W+(?:and |it |says )*(?:hold|press)"
    )
    follow_ups = rf"^(?!.*\bwires\b).*\b(?:{COLOUR}|hold|press)"
    form = 'What colour is the button, and what word is on it? Like "blue, and it says ABORT".'

    def clear(self) -> None:
        self._colour = self._word = self._strip = ""
        self._is_held = False

    @property
    def has_stages_left(self) -> bool:
        return self._is_held and not self._strip

    def hear(self, message: Message) -> bool:
        lettering = "text|letters|lettering|writing|font"
        words = without(rf"(?:not|no) (?:{COLOUR})|(?:{COLOUR}) (?:{lettering})|in (?:white|black)", message.corrected)
        words = without(rf"(?:black|grey) (?:{_STRIP})|(?:{_STRIP}) is (?:black|grey)", words)
        word, colours = self._word_in(message), set(every(COLOUR, words))
        strip = find(rf"(?:{_STRIP})(?:(?!button).)*?\b({COLOUR})|({COLOUR}) (?:{_STRIP})", words)
        if not word and (strip or (self._is_held and len(colours) == 1 and not find("button", words))):
            self._strip = value(strip) if strip else colours.pop()
            return True
        if len(colours) > 1:
            raise UnclearError(f"Is the button itself {' or '.join(sorted(colours))}? {self.form}")
        if not (word or colours):
            return False
        if self.is_new(message):
            self.clear()
        self._colour, self._word = next(iter(colours), self._colour), word or self._word
        self._strip, self._is_held = "", False
        return True

    def _word_in(self, message: Message) -> str:
        """Find the button's word, which for HOLD and PRESS may also be a verb of the sentence."""
        words = any_of(self.rules.button.words)
        verbs = r"(?:i|to|we) (?:just )?(?:hold|press)(?: or (?:hold|press))?|(?:hold|press) (?:on(?! it)|it|the|and)"
        said = every(words, without(f"{verbs}|not (?:{words})", message.lower))
        quoted = find(
            rf"(?:says|reads|word|word is|labell?ed|marked|saying|text)\W+({words})(?!.*(?:sorry|mean))", message.lower
        )
        return quoted[1] if quoted else said[0] if len(set(said)) == 1 else ""

    def advice(self) -> str:
        rules = self.rules.button
        if self._strip in rules.release_when:
            return f"Let go when {rules.release_when[self._strip].phrase()}."
        if self._strip:
            raise UnclearError(f"Keep holding. Which of these is the strip beside it: {listed(rules.colors)}?")
        if self._colour not in rules.colors:
            raise UnclearError(
                f"Which colour is the button: {listed(rules.colors)}?" if self._word or self._colour else self.form
            )
        if not self._word:
            raise UnclearError('What word is on the button? Like "it says ABORT".')
        action = self.edges.decide(rules.rules, lambda r: r.action, button_color=self._colour, button_word=self._word)
        self._is_held = action == "hold"
        if self._is_held:
            return "Hold it down, and tell me the colour of the strip beside it."
        moment = rules.tap_moment(action)
        return f"Tap it when {moment.phrase()}." if moment else "Tap it."
