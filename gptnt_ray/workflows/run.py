"""Play what is owed."""

import platform
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass, field
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path

from gptnt_ray._version import __version__
from gptnt_ray.cluster.launcher import private_ray
from gptnt_ray.cluster.orders import GameOrder, Rooms
from gptnt_ray.match.records import Play
from gptnt_ray.results.run_folder import RunFolder
from gptnt_ray.results.stored import RunRecord, StoredGame
from gptnt_ray.results.tables import finished_ids, update_tables
from gptnt_ray.workflows.game_checks import located_game
from gptnt_ray.workflows.interrupts import Interrupts
from gptnt_ray.workflows.plan import Plan

_LIBRARIES = ("ray", "pydantic-ai-slim", "pillow", "numpy", "polars")


@dataclass
class Tally:
    planned: int
    finished: int
    solved_now: int = 0
    errors: list[str] = field(default_factory=list)
    stopped: dict[str, str] = field(default_factory=dict)
    was_interrupted: bool = False

    @property
    def owed(self) -> int:
        return self.planned - self.finished


class Run:
    def __init__(self, plan: Plan, directory: Path) -> None:
        """Check all that can be checked for free. Players with no game owed need no key."""
        self._plan = plan
        self.folder = RunFolder(directory)
        self._find_owed()
        names = sorted({seat.player for order in self._orders for seat in order.seats.values()})
        self._game = located_game(plan.file) if self._orders else plan.file.manifest.game
        self._players = {name: (plan.kit(name), plan.roster[name].count) for name in names}

    def _find_owed(self) -> None:
        plan, done = self._plan, finished_ids(self.folder)
        self._orders = [plan.order(game) for game in plan.games.values() if game.game_id not in done]
        self.tally = Tally(len(plan.games), len(plan.games) - len(self._orders))

    def play(self, report: Callable[[Tally], None]) -> None:
        with self.folder.locked(), Interrupts() as interrupts:
            self._find_owed()  # again, now that no other run can add to the folder
            self.folder.write_record(self._record())
            report(self.tally)
            try:
                if self._orders:
                    self._schedule(interrupts, report)
            finally:
                update_tables(self.folder)
        self.tally.was_interrupted = interrupts.happened

    def _schedule(self, interrupts: Interrupts, report: Callable[[Tally], None]) -> None:
        def keep(order: GameOrder, plays: list[Play]) -> None:
            self.folder.store(StoredGame(**dict(self._plan.games[order.game_id]), plays=plays))
            if failure := plays[-1].failure:
                self.tally.errors.append(failure.message)
            else:
                self.tally.finished += 1
                self.tally.solved_now += plays[-1].outcome == "solved"
            report(self.tally)

        manifest = self._plan.file.manifest
        with private_ray():
            # Ray reads its settings when it is imported, so only now.
            from gptnt_ray.cluster.crew import Crew
            from gptnt_ray.cluster.scheduler import Scheduler

            rooms = Rooms(
                min(manifest.rooms, len(self._orders)), manifest.rooms_per_actor, self._game, manifest.displays
            )
            with closing(Crew(rooms, self._players)) as crew:
                scheduler = Scheduler(crew, self._orders, keep)
                self.tally.stopped = scheduler.stopped
                interrupts.run(scheduler.run())

    def _record(self) -> RunRecord:
        plan = self._plan
        return RunRecord(
            provenance={
                "gptnt_ray": __version__,
                "started_at": datetime.now(UTC).isoformat(timespec="seconds"),
                "python": platform.python_version(),
                "platform": platform.platform(),
                **{name: version(name) for name in _LIBRARIES},
            },
            manifest=plan.file.manifest.model_dump(mode="json"),
            players={
                name: {
                    "model": entry.profile.model_identity,
                    "identity": entry.profile.identity.model_dump(mode="json"),
                    "capabilities": entry.profile.capabilities.model_dump(mode="json"),
                }
                for name, entry in plan.roster.items()
            },
            plan=plan.setups(),
        )
