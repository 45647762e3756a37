"""`rooms: auto` against a sweep of fixed numbers. Each plays the whole batch, side by side, on a server of its own.

A number that can no longer be the best is stopped. Its rate, marked with ~, is from the calls that it made.
"""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, chdir

from gptnt_ray.game.mission import KtaneMissionSpec
from gptnt_ray.results.activity import read_activity
from gptnt_ray.results.folder import RunFolder
from mocks.projects import freeze_suite
from scripts.benchmark.finding import Finding, Options
from scripts.benchmark.mock import Call, mock_model
from scripts.benchmark.project import ONE_MODULE_GAMES, new_project

_TIME_LIMITS = (18, 24, 30, 36, 42)
_SWEEP = (16, 22, 28, 36, 56)
_SMALL_GAMES = 20
_NEARLY_ALL = 0.9


def finite_cache(options: Options) -> Iterator[Finding]:
    flags = "--latency", options.latency or 0.9, "--slots", 20, "--cache", 130_000
    yield _against_fixed("A batch limit and a cache", options, flags)


def rate_limit(options: Options) -> Iterator[Finding]:
    yield _against_fixed("A rate limit", options, ("--latency", options.latency or 1.2, "--rate", 18))


def _against_fixed(name: str, options: Options, flags: Sequence[object]) -> Finding:
    games, sweep = (_SMALL_GAMES, _SWEEP[:1]) if options.small else (ONE_MODULE_GAMES, _SWEEP)
    missions = [
        KtaneMissionSpec(seed=seed, time_limit=_TIME_LIMITS[seed % 5], components=["Keypad"], optional_widgets=2)
        for seed in range(games)
    ]
    with ExitStack() as stack, ThreadPoolExecutor(len(sweep) + 1) as threads:
        runs = {rooms: _Run(stack, options, flags, missions, rooms) for rooms in (*sweep, "auto")}
        auto, fixed = runs["auto"], [runs[rooms] for rooms in sweep]
        for each in [threads.submit(run.play, rivals=[] if run is auto else fixed) for run in runs.values()]:
            each.result()
        most = max(each.most_playing for each in read_activity(RunFolder(auto.project.folder / "run")).rooms)
    rates = (
        f"{run.rooms}: {'' if run.is_whole else '~'}{3600 * games * len(run.calls) / len(auto.calls) / run.seconds:.0f}"
        for run in runs.values()
    )
    detail = f"games an hour by rooms: {', '.join(rates)}, with up to {most} games"
    best = min(run.seconds for run in fixed if run.is_whole)
    return Finding(f"{name}, auto over the best", best / auto.seconds, ">=", 0.9, detail)


class _Run:
    """One batch with its own project and server."""

    def __init__(
        self,
        stack: ExitStack,
        options: Options,
        flags: Sequence[object],
        missions: Sequence[KtaneMissionSpec],
        rooms: int | str,
    ) -> None:
        self.rooms, self.calls, self.is_whole = rooms, list[Call](), False
        self.project = stack.enter_context(new_project(options, is_sampled=False))
        self._mock = stack.enter_context(mock_model(*flags, server="limited_server"))
        self.project.add_player(self._mock)
        with chdir(self.project.folder):
            freeze_suite(missions, name="mixed")

    @property
    def seconds(self) -> float:
        """From its first call to its last. Start-up is the same for all, and would only bring them closer."""
        return self.calls[-1].arrived_at - self.calls[0].arrived_at if self.calls else 0

    def play(self, rivals: Sequence["_Run"]) -> None:
        """Play the batch, but stop if it is far from done in the time of a rival's whole batch."""
        was_stopped = False

        def is_beaten() -> bool:
            nonlocal was_stopped
            self.calls += self._mock.new_calls()
            ahead = (rival for rival in rivals if rival.is_whole and self.seconds > rival.seconds)
            was_stopped = any(len(self.calls) < _NEARLY_ALL * len(rival.calls) for rival in ahead)
            return was_stopped

        self.project.run(suites=["mixed"], rooms=self.rooms, until=is_beaten)
        self.calls += self._mock.new_calls()
        self.is_whole = not was_stopped
