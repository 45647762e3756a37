"""Store each game as it ends, note what has been spent, and count what the user is shown."""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field
from time import monotonic
from typing import Protocol

from gptnt_ray.cluster.batch import Batch
from gptnt_ray.cluster.limits.budget import Budget
from gptnt_ray.cluster.limits.endpoint import Endpoint
from gptnt_ray.episode.journal import EpisodeResult
from gptnt_ray.episode.spec import EpisodeSpec
from gptnt_ray.plan.plan import Plan
from gptnt_ray.results.folder import RunFolder
from gptnt_ray.results.records import StoredGame
from gptnt_ray.results.spending import write_spending

_SPENDING_S = 0.5


@dataclass
class RunProgress:
    """How a run stands. The fields that end in `_now` count only this invocation."""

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
        """The planned games that have no outcome yet."""
        return self.planned - self.finished


class ProgressDisplay(Protocol):
    """Shows a run to the user."""

    def show(self, progress: RunProgress) -> None:
        """Show the latest figures."""

    def note(self, text: str) -> None:
        """Show one line that stays."""


class FolderRecorder:
    """The scheduler's Recorder, which writes to a run folder."""

    def __init__(
        self, plan: Plan, batch: Batch, folder: RunFolder, budget: Budget, progress: RunProgress, ui: ProgressDisplay
    ) -> None:
        self._plan, self._folder, self._budget, self._progress = plan, folder, budget, progress
        self.note, self._show = ui.note, ui.show
        self.stopped = progress.stopped
        self.disk_fault: OSError | None = None
        self._unstored = deque[StoredGame]()
        self._noted_usd, self._noted_at = budget.spent, monotonic()
        # Long games go first, so the time left is judged by their timers and not by their number.
        self._work_done, self._work_left = 0, sum(episode.mission.time_limit for episode in batch.episodes)
        self._began_at: float | None = None

    @property
    def can_record(self) -> bool:
        return self.disk_fault is None

    def record(self, episode: EpisodeSpec, results: list[EpisodeResult]) -> None:
        self._work_done += episode.mission.time_limit
        self._work_left -= episode.mission.time_limit
        self._unstored.append(StoredGame(**dict(self._plan.games[episode.game_id]), plays=results))
        self.write()

    def tick(self, running: int, endpoints: Sequence[Endpoint]) -> None:
        progress, now = self._progress, monotonic()
        if now - self._noted_at > _SPENDING_S:
            self.write()
        if running and self._began_at is None:
            self._began_at = now
        if self._began_at and progress.finished_now:
            progress.seconds_left = (now - self._began_at) * self._work_left / (self._work_done or 1)
        progress.running, progress.endpoints, progress.spent_usd = running, endpoints, self._budget.spent
        self._show(progress)

    def write(self) -> None:
        """Write what is waiting. What a full disk refuses stays in memory, and is tried again."""
        self._noted_at = monotonic()
        fault = None
        for write in (self._note_spending, self._store_games):  # a fault in one does not hold back the other
            try:
                write()
            except OSError as error:
                fault = error
        if fault and self.disk_fault is None:
            self.note(f"{self._folder.path} cannot be written: {fault.strerror}. No game starts until it can.")
        self.disk_fault = fault

    def _note_spending(self) -> None:
        if self._budget.spent != self._noted_usd:
            write_spending(self._folder, self._budget.spent)
            self._noted_usd = self._budget.spent

    def _store_games(self) -> None:
        while self._unstored:
            self._folder.store(self._unstored[0])
            self._count(self._unstored.popleft().plays[-1])

    def _count(self, result: EpisodeResult) -> None:
        progress = self._progress
        if result.failure:
            progress.errors += 1
            if progress.errors <= 5:
                self.note(f"A game failed: {result.failure.message}")
        else:
            progress.finished += 1
            progress.finished_now += 1
            progress.solved_now += result.outcome == "solved"
