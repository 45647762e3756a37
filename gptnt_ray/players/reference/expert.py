"""The scripted Expert's side of the talk: which module a message is about, and what to answer."""

from collections.abc import Callable
from functools import partial

from gptnt_ray.players.reference.desk import Desk, Notes
from gptnt_ray.players.reference.edges import UnclearError
from gptnt_ray.players.reference.orders import is_question
from gptnt_ray.players.reference.skills import SKILLS, BuiltInSkill, Skill
from gptnt_ray.players.reference.words import Message, find, without
from gptnt_ray.rules.rule_set import RuleSet

_OPENING = 'Click a module, and tell me what is on it, like "four wires: red, blue, blue, white from the top".'
_NO_ENTRY = "That matches nothing in my manual. Please look again."
_SOLVED = r"(?<!not )(?:solved|defused|disarmed)|(?:next|another|new|other|different) (?:module|puzzle)"
_STRUCK = r"(?:got|was|is|gave|caused|made|have)(?: me| us)? (?:a|another) strike|^strike(?![: ]+\w)|was wrong|buzzed"
_AGAIN = r"repeat|again|pardon|huh|^what\W*$|which|not understand|^sorry\?"
_AMENDS = r"\d more|another (?:1|battery)|forgot|missed|misread|typo|should be|instead"
_LEAVES = r"^(?:\W|ok|no|please|let is|lets)*start over|wrong (?:module|puzzle)"
_MISSED = 'I did not follow that. {} If I have the wrong module, say "start over".'


def _is_amendment(message: Message) -> bool:
    """Say whether a message changes what was said before. "Sorry, one moment" and "sorry, where is that?" do not."""
    rest = message.corrected.strip(" ,.!") or message.words
    is_aside = is_question(rest.split(",")[0]) or Message(rest).is_small_talk
    return (message.is_correction or bool(find(_AMENDS, message.words))) and not is_aside


class Expert:
    """Answers each message from the rules. It keeps notes, so a description may come in pieces."""

    def __init__(self, rules: RuleSet) -> None:
        self._desk = Desk(rules)
        self._notes: dict[type[Notes], Notes] = {}
        self._topic: Notes | None = None
        self._unanswered: Callable[[], str | None] | None = None
        """A user's skill, with the message for which it needs the edges."""

    def advice(self, text: str) -> str:
        """Answer a message, with nothing if it needs no answer."""
        message = Message(self._desk.edges.take_report(text))
        try:
            return self._from_users_skill(text) or self._answer(message)
        except UnclearError as question:
            return str(question)
        except (LookupError, RuntimeError, StopIteration, ValueError):  # a table has no such entry
            return _NO_ENTRY

    def _from_users_skill(self, text: str) -> str | None:
        earlier = self._unanswered
        for skill in SKILLS.values():
            if isinstance(skill, Skill):
                self._unanswered = partial(skill.advise, text, self._desk)
                if answer := self._unanswered():
                    self._topic = self._unanswered = None
                    return answer
        self._unanswered = earlier
        return None

    def _answer(self, message: Message) -> str:
        edges = self._desk.edges
        is_about_edges = edges.hear(message)
        if is_about_edges and self._unanswered and (answer := self._unanswered()):
            self._unanswered = None
            return answer
        is_solved, is_struck = self._note_events(message)
        earlier, topic = self._topic, self._topic_of(message)
        if topic is None:
            return "" if message.is_small_talk and not (is_solved or is_about_edges) else _OPENING
        self._topic = topic
        is_heard = self._is_heard(topic, message)
        is_missed = not is_heard and topic is earlier and not (is_about_edges or is_struck)
        is_answer = (topic.doubt or edges.asked) if message.is_ok else message.yes_or_no and not topic.is_advised
        if is_missed and message.is_small_talk and not is_answer:
            return ""
        edges.asked = ""
        if is_missed and not (topic.unclear or is_solved) and _is_amendment(message):
            topic.start_again()
            edges.forget_latest()
            return f"I did not follow what changed, so please begin again. {topic.form}"
        topic.is_advised &= not is_heard
        if topic.is_advised and not topic.unclear:
            if topic is not earlier:
                return topic.form
            if is_missed and not find(_AGAIN, message.words):
                return f"If its corner lamp is green, describe another module. If not: {topic.form}"
        if not (question := topic.unclear or topic.doubt):
            try:
                advice, topic.is_advised = topic.advice(), True
                return advice
            except UnclearError as missing:
                question = str(missing)
        return _MISSED.format(question) if is_missed and not (message.is_ok or is_question(message.words)) else question

    def _note_events(self, message: Message) -> tuple[bool, bool]:
        """Note a solve, a strike or a wrongly guessed module, and take it out of the message's words."""
        is_solved, is_struck = bool(find(_SOLVED, message.words)), bool(find(_STRUCK, message.words))
        leaves = f"{_LEAVES}|not (?:the |an? )?(?:{self._topic.name})" if self._topic else _LEAVES
        is_left = find(leaves, message.words)
        message.words = without(f"{_SOLVED}|{_STRUCK}|{leaves}", message.words)
        for notes in self._notes.values() if is_struck else ():
            notes.note_strike(is_own=notes is self._topic)
        if self._topic and (is_left or (is_solved and not self._topic.has_stages_left)):
            del self._notes[type(self._topic)]
            self._topic = None
        return is_solved, is_struck

    def _topic_of(self, message: Message) -> Notes | None:
        words, topic = message.words, self._topic
        kinds = [skill.notes for skill in SKILLS.values() if isinstance(skill, BuiltInSkill)]
        kind = next((kind for kind in kinds if find(kind.name, words)), None)
        if kind is None:
            is_unfinished = topic and (not topic.is_advised or topic.has_stages_left)
            goes_on = topic and is_unfinished and (self._desk.edges.asked or find(topic.follow_ups, words))
            if topic and (goes_on or find(topic.cues, words)) and not find(topic.foreign, words):
                return topic
            kind = next((kind for kind in kinds if find(kind.cues, words) and not find(kind.foreign, words)), None)
        if kind and kind not in self._notes:
            self._notes[kind] = kind(self._desk)
        return self._notes[kind] if kind else topic

    def _is_heard(self, topic: Notes, message: Message) -> bool:
        doubt, topic.doubt = topic.doubt, ""
        if doubt and (message.yes_or_no is not None or (message.is_ok and doubt.endswith("Is that right?"))):
            if message.yes_or_no is False:
                topic.clear()
            return True
        try:
            if topic.hear(message):
                topic.unclear = ""
                return True
            topic.doubt = doubt
        except UnclearError as question:
            if topic.unclear != str(question):  # the second time, a way out is offered with it
                topic.unclear = str(question)
                raise
        return False
