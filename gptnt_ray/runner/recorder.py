"""Pass a run's turns and games to its folder, and count what the user is shown."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from time import monotonic

from gptnt_ray.cluster.batch import Batch
from gptnt_ray.cluster.limits.budget import Budget
from gptnt_ray.cluster.limits.endpoint import Endpoint
from gptnt_ray.episode.events import Failure
from gptnt_ray.episode.spec import EpisodeSpec
from gptnt_ray.game.game import Outcome
from gptnt_ray.game.record import Served
from gptnt_ray.results.activity import Activity, EndpointActivity, RoomsActivity
from gptnt_ray.results.finished import FinishedGame
from gptnt_ray.results.writer import FolderWriter
from gptnt_ray.runner.progress import ProgressDisplay, RunProgress

_SPENDING_S = 0.5
_FAILURES_SHOWN = 5


class FolderRecorder:
    """The scheduler's Recorder, which writes to a run folder."""

    def __init__(
        self, batch: Batch, writer: FolderWriter, budget: Budget, progress: RunProgress, ui: ProgressDisplay
    ) -> None:
        self._writer, self._budget, self._progress = writer, budget, progress
        self.planned, self.journal, self.make_room = writer.planned, writer.journal, writer.make_room
        self.note, self._show = ui.note, ui.show
        self.stopped = progress.stopped
        self.on_episode_end: Callable[[str, Failure | None], None] = lambda game_id, failure: None
        progress.replicas = {name: model.meters for name, model in batch.served.items()}
        progress.rooms = batch.rooms.limits
        self._one_of_each_setup = {episode.setup_id: episode for episode in batch.episodes}.values()
        self._said = set[Hashable]()
        self._noted_at = monotonic()
        # Long games go first, so the time left is judged by their timers and not by their number.
        self._work_done, self._work_left = 0, sum(episode.mission.time_limit for episode in batch.episodes)
        self._began_at: float | None = None

    @property
    def can_record(self) -> bool:
        return self._writer.obstacle is None

    @property
    def is_waiting(self) -> bool:
        return self._writer.is_waiting

    def add(self, lines: Mapping[str, bytes], blocks: Mapping[str, bytes]) -> None:
        self._progress.unfinished |= lines.keys() - self._progress.reflecting
        self._writer.add(lines, blocks)

    def finish(self, episode: EpisodeSpec, game: FinishedGame) -> None:
        self._count(episode, game.outcome, None, again=False)
        self._progress.reflecting.discard(episode.game_id)
        self._writer.finish(episode.game_id, game.file)

    def record_failure(self, episode: EpisodeSpec, outcome: Outcome | None, failure: Failure, *, again: bool) -> None:
        progress = self._progress
        self._count(episode, outcome, failure, again=again)
        if outcome:
            progress.reflecting.add(episode.game_id)
        elif not again:
            progress.unfinished.add(episode.game_id)
            progress.errors += 1
            if progress.errors <= _FAILURES_SHOWN:
                self.note(f"A game failed: {failure.message}")

    def note_served(self, player: str, served: Served) -> None:
        for episode in self._one_of_each_setup:
            for role in (role for role, seat in episode.seats.items() if seat.player == player):
                self._writer.note_served(episode.game_id, role, served)
        self._writer.write()

    def tick(self, playing: Sequence[str], endpoints: Sequence[Endpoint]) -> None:
        progress, now = self._progress, monotonic()
        progress.running, progress.endpoints, progress.spent_usd = len(playing), endpoints, self._budget.spent
        if now - self._noted_at > _SPENDING_S:
            # If the run is killed, its calls in flight are billed and never reported.
            self._noted_at, self._writer.spent_usd = now, self._budget.spent + self._budget.in_flight
            self._writer.activity = self._activity(playing)
            self._writer.write()
        if fault := self._writer.obstacle:
            text = f"The run folder cannot be written: {fault.strerror}. Games are paused until it can."
            self._say_once(text, about=fault.errno)
        for endpoint in endpoints:
            if notice := endpoint.notice:
                self._say_once(notice, about=endpoint.name)
        if playing and self._began_at is None:
            self._began_at = now
        if self._began_at and self._work_done:
            progress.seconds_left = (now - self._began_at) * self._work_left / self._work_done
        self._show(progress)

    def close(self) -> None:
        """Write what is left, and show the last figures."""
        self._writer.spent_usd = self._progress.spent_usd = self._budget.spent
        self._writer.activity = self._activity(playing=())
        self._writer.close()
        self._progress.running = 0
        self._show(self._progress)
        for limit in self._progress.rooms:
            if limit.most_playing:
                self._say_once(limit.summary, about=limit)
        for name, meters in self._progress.replicas.items():
            for number, meter in enumerate(meters, start=1):
                if meter.starts:
                    self._say_once(f"{name}, replica {number}, over the run: {meter.summary}.", about=(name, number))

    def _count(self, episode: EpisodeSpec, outcome: Outcome | None, failure: Failure | None, *, again: bool) -> None:
        progress, game_id = self._progress, episode.game_id
        self.on_episode_end(game_id, failure)
        if outcome and game_id not in progress.reflecting:
            progress.unfinished.discard(game_id)
            progress.finished += 1
            progress.solved += outcome == "solved"
        if not again:
            self._work_done += episode.mission.time_limit
            self._work_left -= episode.mission.time_limit

    def _activity(self, playing: Sequence[str]) -> Activity:
        progress = self._progress
        endpoints = [EndpointActivity.model_validate(each, from_attributes=True) for each in progress.endpoints]
        return Activity(
            playing=sorted(playing),
            endpoints=endpoints,
            rooms=[RoomsActivity.model_validate(each) for each in progress.rooms],
            replicas={name: [meter.status for meter in meters] for name, meters in progress.replicas.items()},
            stopped=self.stopped,
            spent_usd=progress.spent_usd,
            seconds_left=progress.seconds_left if playing else None,
        )

    def _say_once(self, text: str, about: Hashable) -> None:
        if about not in self._said:
            self._said.add(about)
            self.note(text)
