"""What the scripted Expert knows: its rules, the bomb's edges, and its notes on each module."""

from abc import ABC, abstractmethod
from typing import ClassVar

from gptnt_ray.players.reference.edges import KnownEdges
from gptnt_ray.players.reference.words import COLOUR, Message
from gptnt_ray.rules.conditions import Edgework
from gptnt_ray.rules.rule_set import RuleSet


class Desk:
    """The Expert's rules, and what the Defuser has said of the edges."""

    def __init__(self, rules: RuleSet) -> None:
        self.rules = rules
        self.edges = KnownEdges(rules.edgework)

    @property
    def edgework(self) -> Edgework:
        """The bomb's edges. If they are not yet known, reading this makes the Expert ask for them."""
        return self.edges.whole()


class Notes(ABC):
    """What the Expert has been told of one module, over any number of messages."""

    name: ClassVar[str]
    """The words that name the module, as a pattern."""
    cues: ClassVar[str]
    """Words that give it away when it is not named."""
    follow_ups: ClassVar[str] = "(?!)"
    """Words that keep the talk on it while it is unfinished, though they may be another module's cues."""
    foreign: ClassVar[str] = f"[3-6] wires|wires:? (?:{COLOUR}|[rbwyk])"
    """Words that belong to another module, whatever cues stand beside them."""
    form: ClassVar[str]
    """The question that shows how to describe it."""

    def __init__(self, desk: Desk) -> None:
        self.rules, self.edges = desk.rules, desk.edges
        self.is_advised = False
        """Whether the notes as they stand have led to an instruction."""
        self.doubt = ""
        """A question that needs a yes before any advice is given."""
        self.unclear = ""
        """A question about a message that could not be read. No advice is given until one is."""
        self.clear()

    @abstractmethod
    def clear(self) -> None:
        """Forget the latest description."""

    @abstractmethod
    def hear(self, message: Message) -> bool:
        """Note what a message says of the module, and say whether it said anything. May raise UnclearError."""

    @abstractmethod
    def advice(self) -> str:
        """Say what to do, or raise UnclearError with the next question."""

    def start_again(self) -> None:
        """Forget the latest description, and what was asked or advised about it."""
        self.clear()
        self.is_advised, self.doubt, self.unclear = False, "", ""

    def note_strike(self, *, is_own: bool) -> None:
        """Allow for a strike, on this module or on another."""
        if is_own:
            self.start_again()

    @property
    def has_stages_left(self) -> bool:
        """Whether it has been begun, and the next description may be of its next stage."""
        return False

    def is_new(self, message: Message) -> bool:
        """Say whether a message begins a new description, and does not add to or correct the last."""
        return self.is_advised and not message.is_correction
