"""Run many jobs that each ask a model, as judges and static evaluations do. The calls are made on Ray."""

import asyncio
import random
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from time import monotonic
from typing import TYPE_CHECKING

from gptnt_ray.cluster.batch import Batch, Caller, Rooms
from gptnt_ray.cluster.limits.budget import Budget
from gptnt_ray.cluster.startup import connect_ray, loading_ahead
from gptnt_ray.game.record import Served
from gptnt_ray.game.seat import SeatError
from gptnt_ray.models.limiter import OUT_OF_MONEY
from gptnt_ray.models.request import Completion, Request
from gptnt_ray.plan.asked import AskedPlayer
from gptnt_ray.results.folder import RunFolder
from gptnt_ray.results.gpu_time import keeping_gpu_time
from gptnt_ray.runner.batch import model_pool, served_model
from gptnt_ray.runner.progress import ProgressDisplay, RunProgress
from gptnt_ray.runner.signals import SignalHandler

if TYPE_CHECKING:
    from gptnt_ray.cluster.calls import RemoteModel

Ask = Callable[[Request], Awaitable[Completion]]
Job = Callable[[Ask], Awaitable[None]]
"""It runs in the driver, and stores its own result. If it raises SeatError, it stays owed."""

_STOPPING = "Stopping. Calls in flight are awaited, since they are paid for. Press Ctrl-C again not to wait."
_TOO_LITTLE = (
    "what is left of budget_usd cannot pay for more. "
    "Raise it to go on: each call reserves the price of all its max_tokens."
)
_NOT_KNOWN = Served()
_IN_A_ROW = 10
_FEWEST_BLANKS = 3
_FAULTS_SHOWN = 5
_TICK_S, _SPENDING_S = 0.2, 0.5


class JobProgress(RunProgress):
    """How jobs stand. They are not won or lost, as games are."""


def run_jobs(
    player: AskedPlayer,
    jobs: Sequence[Job],
    *,
    display: ProgressDisplay,
    spent_usd: float = 0,
    keep_spending: Callable[[float], None] = lambda _: None,
    address: str | None = None,
    served: Served = _NOT_KNOWN,
    keep_served: Callable[[Served], None] = lambda _: None,
    folder: RunFolder | None = None,
) -> RunProgress:
    """Run the jobs, and say how far they got. They are shuffled, so that what a cap buys is a fair sample.

    `keep_spending` is given the total so far, with the earlier `spent_usd`. `served` is what must answer, and
    `keep_served` is told what does, before any job has its reply. GPU time is kept in `folder`.
    """
    progress = JobProgress(len(jobs), 0, spent_usd=spent_usd, budget_usd=player.budget_usd)
    if not jobs:
        return progress
    batch, budget = batch_of(player, len(jobs), served), Budget(player.budget_usd, spent_usd, lambda _: (0, 0))
    progress.replicas = {name: model.meters for name, model in batch.served.items()}
    signals = SignalHandler(lambda: display.note(_STOPPING))
    keeping = keeping_gpu_time(folder, batch.gpu_timer, display.note) if folder else nullcontext()
    with signals, keeping, connected(batch, budget, display.note, address) as model:
        runner = _JobRunner(player, model, budget, progress, display, keep_spending, keep_served)
        signals.run(runner.run(random.Random(0).sample(jobs, len(jobs)), lambda: signals.was_repeated))
    progress.was_interrupted = signals.happened
    return progress


def batch_of(player: AskedPlayer, jobs: int, served: Served = _NOT_KNOWN) -> Batch[Caller]:
    """Describe a model's actors and server. Raises InputError if it cannot be built, served or held to the cap."""
    profile, rooms = player.profile, Rooms(min(player.at_once, jobs))
    spec = replace(model_pool(profile, {"": player.config}, player.file, profile.name), served=served)
    servers = {profile.name: served_model(profile, [player.config], player.file)} if profile.serving else {}
    return Batch([Caller(profile.name)] * rooms.count, rooms, {profile.name: spec}, {}, servers)


@contextmanager
def connected(
    batch: Batch[Caller], budget: Budget, note: Callable[[str], None], address: str | None
) -> Iterator["RemoteModel"]:
    """Start or join Ray, and give the batch's model on it."""
    with loading_ahead(address), connect_ray(address):
        from gptnt_ray.cluster.calls import RemoteModel  # Ray reads its settings when it is imported

        yield RemoteModel(batch, budget, note)


class _JobRunner:
    """Keeps jobs going until they are done or cannot be.

    A blocked or empty reply is the model's own only if others are not, so it is held back until another has text.
    """

    def __init__(
        self,
        player: AskedPlayer,
        model: "RemoteModel",
        budget: Budget,
        progress: RunProgress,
        display: ProgressDisplay,
        keep_spending: Callable[[float], None],
        keep_served: Callable[[Served], None],
    ) -> None:
        self._name, self._at_once = player.profile.name, player.at_once
        self._model, self._budget, self._progress = model, budget, progress
        self._display, self._keep_spending, self._keep_served = display, keep_spending, keep_served
        self._served = model.served
        self._running = set[asyncio.Task[None]]()
        self._blanks: list[asyncio.Future[None]] = []
        self._has_had_text = False
        self._latest_blank = ""
        self._faults: list[str] = []
        """Since the last job that was done."""
        self._error: Exception | None = None
        self._has_changed = asyncio.Event()
        self._spending_kept_at = monotonic()
        progress.endpoints = [model.endpoint]

    async def run(self, waiting: list[Job], must_hurry: Callable[[], bool]) -> None:
        try:
            async with self._model.started():
                try:
                    await self._work(waiting)
                finally:
                    await self._end_calls(must_hurry)
        finally:
            self._keep_spending(self._budget.spent)
            self._show()
        if self._error:
            raise self._error

    async def _work(self, waiting: list[Job]) -> None:
        while (waiting or self._running) and not (self._progress.stopped or self._error):
            self._model.check()
            # Faults and blanks come back first, so the calls in flight are heard before the model is given up.
            is_in_doubt = max(len(self._faults), len(self._blanks)) >= _IN_A_ROW
            while waiting and not is_in_doubt and len(self._running) - len(self._blanks) < self._at_once:
                self._running.add(task := asyncio.create_task(self._do(waiting.pop())))
                task.add_done_callback(self._ended)
            if len(self._blanks) >= len(self._running):
                self._settle_blanks()
                if len(self._faults) >= _IN_A_ROW:
                    self._progress.stopped[self._name] = f"{len(self._faults)} failed in a row. {self._faults[-1]}"
            await self._tick()

    async def _end_calls(self, must_hurry: Callable[[], bool]) -> None:
        """Wait for the replies that are on their way, since they are paid for."""
        try:
            while self._running and not must_hurry():
                self._model.stop()
                if len(self._blanks) >= len(self._running):
                    self._settle_blanks()
                await self._tick()
        finally:
            for task in self._running:
                task.cancel()

    async def _do(self, job: Job) -> None:
        try:
            await job(self._ask)
        except SeatError as fault:
            self._note_fault(fault)
        except Exception as error:
            self._error = self._error or error
        else:
            self._progress.finished += 1
            self._faults.clear()

    def _ended(self, task: asyncio.Task[None]) -> None:
        self._running.discard(task)
        self._has_changed.set()

    async def _ask(self, request: Request) -> Completion:
        completion = await self._model.complete(request)
        if self._served != self._model.served:
            self._served = self._model.served
            self._keep_served(self._served)
        is_cut_off = any(response.finish_reason == "length" for response in completion.responses)
        if completion.blocked is None and (completion.text.strip() or is_cut_off):
            self._has_had_text = True
            self._release_blanks()
        else:
            self._latest_blank = "empty" if completion.blocked is None else f"blocked: {completion.blocked}"
            self._blanks.append(held := asyncio.get_running_loop().create_future())
            self._has_changed.set()
            await held
        return completion

    def _settle_blanks(self) -> None:
        if len(self._blanks) < (_IN_A_ROW if self._has_had_text else _FEWEST_BLANKS):
            self._release_blanks()
        else:
            problem = f"{len(self._blanks)} replies in a row were blocked or empty. The last was {self._latest_blank}"
            self._release_blanks(SeatError(problem, "stop"))

    def _release_blanks(self, fault: SeatError | None = None) -> None:
        while self._blanks:
            if not (held := self._blanks.pop()).done():
                held.set_exception(fault) if fault else held.set_result(None)

    def _note_fault(self, fault: SeatError) -> None:
        progress = self._progress
        if fault.message == OUT_OF_MONEY:
            progress.stopped.setdefault(self._name, _TOO_LITTLE)
        elif fault.action == "stop":
            progress.stopped.setdefault(self._name, fault.message)
        elif fault.action != "pause":
            progress.errors += 1
            self._faults.append(fault.message)
            if progress.errors <= _FAULTS_SHOWN:
                self._display.note(f"One failed, and is still owed: {fault.message}")

    async def _tick(self) -> None:
        if monotonic() - self._spending_kept_at > _SPENDING_S:
            self._spending_kept_at = monotonic()
            self._keep_spending(self._budget.spent + self._budget.in_flight)  # a kill would leave those unreported
        self._show()
        waiter = asyncio.create_task(self._has_changed.wait())
        await asyncio.wait([waiter], timeout=_TICK_S)
        waiter.cancel()
        self._has_changed.clear()

    def _show(self) -> None:
        self._progress.running, self._progress.spent_usd = len(self._running), self._budget.spent
        self._display.show(self._progress)
