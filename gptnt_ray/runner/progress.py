"""How a run stands, and what shows that to the user."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from gptnt_ray.cluster.batch import RoomLimit
from gptnt_ray.cluster.limits.endpoint import Endpoint
from gptnt_ray.cluster.serving.metrics import Meter


@dataclass
class RunProgress:
    """How a run stands."""

    planned: int
    finished: int
    running: int = 0
    solved: int = 0
    unfinished: set[str] = field(default_factory=set)
    """The ids of the games that are begun and have no outcome, those in play and those that failed among them."""
    reflecting: set[str] = field(default_factory=set)
    """The ids of the finished games that still await a reflection."""
    errors: int = 0
    """In this invocation."""
    spent_usd: float = 0
    budget_usd: float | None = None
    seconds_left: float | None = None
    endpoints: Sequence[Endpoint] = ()
    rooms: Sequence[RoomLimit] = ()
    replicas: Mapping[str, Sequence[Meter]] = field(default_factory=dict)
    """By served model."""
    stopped: dict[str, str] = field(default_factory=dict)
    was_interrupted: bool = False

    @property
    def owed(self) -> int:
        """The planned games that have no outcome yet."""
        return self.planned - self.finished

    def counts(self) -> dict[str, float]:
        """Give the figures that a tracker plots. None is a rate, since the first games to finish are mostly wins."""
        return {
            "planned": self.planned,
            "finished": self.finished,
            "owed": self.owed,
            "running": self.running,
            "unfinished": len(self.unfinished),
            "solved": self.solved,
            "lost": self.finished - self.solved,
            "failed": self.errors,
            "spent_usd": self.spent_usd,
        }


class ProgressDisplay(Protocol):
    """Shows a run to the user."""

    def show(self, progress: RunProgress) -> None:
        """Show the latest figures."""

    def note(self, text: str) -> None:
        """Show one line that stays."""
