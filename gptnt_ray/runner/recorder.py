"""Store each game as it ends, note what has been spent, and keep the tally that the user watches."""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field
from time import monotonic
from typing import Protocol

from gptnt_ray.cluster.batch import EpisodeSpec
from gptnt_ray.cluster.limits.budget import Budget
from gptnt_ray.cluster.limits.endpoint import Endpoint
from gptnt_ray.episode.journal import EpisodeResult
from gptnt_ray.plan.plan import Plan
from gptnt_ray.results.folder import RunFolder
from gptnt_ray.results.progress import write_spending
from gptnt_ray.results.records import StoredGame

_SPENDING_S = 0.5


@dataclass
class RunProgress:
    planned: int
    finished: int
    running: int = 0
    finished_now: int = 0
    solved_now: int = 0
    errors: int = 0
    spent_usd: float = 0
    budget_usd: float | None = None
    seconds_left: float | None = None
    endpoints: Sequence[Endpoint] = ()
    stopped: dict[str, str] = field(default_factory=dict)
    was_interrupted: bool = False

    @property
    def owed(self) -> int:
        return self.planned - self.finished


class ProgressDisplay(Protocol):
    def show(self, tally: RunProgress) -> None: ...

    def note(self, text: str) -> None: ...


class FolderRecorder:
    def __init__(
        self,
        plan: Plan,
        orders: Sequence[EpisodeSpec],
        folder: RunFolder,
        budget: Budget,
        tally: RunProgress,
        to: ProgressDisplay,
    ) -> None:
        self._plan, self._folder, self._budget, self._tally, self._audience = plan, folder, budget, tally, to
        self.stopped = tally.stopped
        self.disk_fault: OSError | None = None
        self._unstored = deque[StoredGame]()
        self._noted_usd, self._noted_at = budget.spent, monotonic()
        # Long games go first, so the time left is judged by their timers and not by their number.
        self._work_done, self._work_left = 0, sum(order.mission.time_limit for order in orders)
        self._began_at: float | None = None

    @property
    def can_keep(self) -> bool:
        return self.disk_fault is None

    def keep(self, order: EpisodeSpec, plays: list[EpisodeResult]) -> None:
        self._work_done += order.mission.time_limit
        self._work_left -= order.mission.time_limit
        self._unstored.append(StoredGame(**dict(self._plan.games[order.game_id]), plays=plays))
        self.write()

    def note(self, text: str) -> None:
        self._audience.note(text)

    def tick(self, running: int, endpoints: Sequence[Endpoint]) -> None:
        tally, now = self._tally, monotonic()
        if now - self._noted_at > _SPENDING_S:
            self.write()
        if running and self._began_at is None:
            self._began_at = now
        if self._began_at and tally.finished_now:
            tally.seconds_left = (now - self._began_at) * self._work_left / (self._work_done or 1)
        tally.running, tally.endpoints, tally.spent_usd = running, endpoints, self._budget.spent
        self._audience.show(tally)

    def write(self) -> None:
        """What a full disk refuses stays in memory, and is tried again for as long as any game is in play."""
        self._noted_at = monotonic()
        try:
            while self._unstored:
                self._folder.store(self._unstored[0])
                self._count(self._unstored.popleft().plays[-1])
            if self._budget.spent != self._noted_usd:
                write_spending(self._folder, self._budget.spent)
                self._noted_usd = self._budget.spent
        except OSError as error:
            if self.disk_fault is None:
                self.note(f"{self._folder.path} cannot be written: {error.strerror}. No game starts until it can.")
            self.disk_fault = error
        else:
            self.disk_fault = None

    def _count(self, play: EpisodeResult) -> None:
        tally = self._tally
        if play.failure:
            tally.errors += 1
            if tally.errors <= 5:
                self.note(f"A game failed: {play.failure.message}")
        else:
            tally.finished += 1
            tally.finished_now += 1
            tally.solved_now += play.outcome == "solved"
