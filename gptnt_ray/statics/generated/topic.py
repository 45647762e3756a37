"""What each module type supplies to the question sets."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Generic, Literal, NamedTuple, TypeVar

from gptnt_ray.rules.conditions import Edgework
from gptnt_ray.rules.rule_set import RuleSet
from gptnt_ray.statics.generated.answers import Form
from gptnt_ray.statics.generated.plays import Play

LookT = TypeVar("LookT")
Facts = Mapping[str, str]
TargetType = Literal["color", "counting", "recognition", "position", "reading"]


@dataclass(frozen=True)
class Question(Generic[LookT]):
    """A question about a module's look. `read` gives an answer for each thing that the question may mean."""

    type: Literal["color", "counting", "description", "coordinates", "reading"]
    text: str
    form: Form | None
    """None if the answer cannot fairly be asked for without options."""
    read: Callable[[LookT], Iterable[object]]


@dataclass(frozen=True)
class Target(Generic[LookT]):
    """A description of something to click. `find` names the parts that fit it."""

    type: TargetType
    phrase: str
    find: Callable[[LookT], Iterable[str]]


@dataclass(frozen=True)
class Trait(Generic[LookT]):
    """A clause that tells a whole module from others of its type."""

    type: TargetType
    clause: str
    holds: Callable[[LookT], bool]


class Puzzle(NamedTuple):
    """A module as a Defuser reports it to the Expert."""

    report: str
    """The report and its question, with a field for each fact."""
    facts: Facts
    solve: Callable[[Facts], str | None]
    """Applies the rules to any such facts. It gives None if the manual has no such module."""
    doubts: Mapping[str, Sequence[str]]
    """The facts that the Defuser may be unsure of, and what else each may be."""
    slips: Mapping[str, Sequence[str]] = {}
    """The facts that the Defuser may get wrong, so that the manual may have no such module."""
    plausible: Collection[str] | None = None


@dataclass(frozen=True)
class Topic(Generic[LookT]):
    """All that is asked about one module type."""

    noun: str
    """What it looks like to someone who has no manual."""
    most_moves: int
    """How many moves may have been made on it before it is shown."""
    questions: Callable[[RuleSet], Iterable[Question[LookT]]]
    targets: Callable[[RuleSet], Iterable[Target[LookT] | Trait[LookT]]]
    changes: Callable[[LookT, LookT], Iterable[str]]
    """States every difference between two looks."""
    puzzle: Callable[[Play], Puzzle]
    """Reports the module in focus, perhaps after some right moves."""
    film_questions: Sequence[Question[Sequence[LookT]]] = ()
    fits_noun: Callable[[LookT], bool] = lambda look: True
    """Whether it can be known by its noun while it looks so."""


AnyTopic = Topic[Any]


def listed(words: Sequence[str]) -> str:
    """Join words with commas and a last "and"."""
    return " and ".join(filter(None, (", ".join(words[:-1]), words[-1])))


def cut(wires: Sequence[str]) -> str:
    """Word the advice to cut just these wires."""
    return f"the {listed(wires)} wires" if wires[1:] else f"only the {wires[0]} wire"


def stage_changes(before: int, after: int, signs: str, *, is_same: bool) -> list[str]:
    """State how a module changed that gets new `signs` with each press, and has a light for each finished stage."""
    if before != after:
        return [f"The number of lit lights in its column went from {before} to {after}"]
    return [] if is_same else [f"Its {signs} changed, and the lights in its column did not"]


EDGES = "The serial number is {serial}. Batteries: {batteries}. Lit indicators: {indicators}. Port plates: {ports}."


def edge_facts(play: Play) -> dict[str, str]:
    """Give the facts that `EDGES` reports."""
    edgework = play.bomb.edgework
    plates = (f"one with {listed(plate) if plate else 'no ports'}" for plate in edgework.port_plates)
    return {
        "serial": edgework.serial,
        "batteries": str(edgework.batteries),
        "indicators": ", ".join(edgework.lit_indicators) or "none",
        "ports": "; ".join(plates) or "none",
    }


def edge_doubts(play: Play) -> dict[str, list[str]]:
    """Give serial numbers whose last digit has the other parity, and battery counts that are near the bomb's."""
    serial, batteries = play.bomb.edgework.serial, play.bomb.edgework.batteries
    serials = [serial[:-1] + str((int(serial[-1]) + step) % 10) for step in range(1, 10, 2)]
    return {"serial": serials, "batteries": [str(n) for n in range(max(0, batteries - 2), batteries + 3)]}


def edgework_of(play: Play, facts: Facts) -> Edgework:
    """Give the bomb's edgework, with the serial number and the batteries of these facts."""
    true = play.bomb.edgework
    return Edgework(facts["serial"], int(facts["batteries"]), true.lit_indicators, true.port_plates)
