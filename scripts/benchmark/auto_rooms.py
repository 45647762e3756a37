"""`rooms: auto` against a sweep of fixed numbers. Each plays the whole batch, side by side, on a server of its own."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, chdir

from gptnt_ray.game.mission import KtaneMissionSpec
from gptnt_ray.results.activity import read_activity
from gptnt_ray.results.folder import RunFolder
from mocks.projects import freeze_suite
from scripts.benchmark.finding import Finding, Options
from scripts.benchmark.mock import Mock, mock_model
from scripts.benchmark.project import ONE_MODULE_GAMES, Project, new_project

_TIME_LIMITS = (18, 24, 30, 36, 42)
_SWEEP = (16, 20, 24, 32, 48)
_SMALL_GAMES = 20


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
        runs: dict[int | str, tuple[Project, Mock]] = {}
        for rooms in (*sweep, "auto"):
            project = stack.enter_context(new_project(options, is_sampled=False))
            project.add_player(mock := stack.enter_context(mock_model(*flags, server="limited_server")))
            with chdir(project.folder):
                freeze_suite(missions, name="mixed")
            runs[rooms] = project, mock
        playing = {rooms: threads.submit(_seconds, *run, rooms) for rooms, run in runs.items()}
        rates = {rooms: 3600 * games / each.result() for rooms, each in playing.items()}
        most = max(each.most_playing for each in read_activity(RunFolder(project.folder / "run")).rooms)
    detail = ", ".join(f"{rooms}: {rate:.0f}" for rooms, rate in rates.items())
    share = rates["auto"] / max(rates[rooms] for rooms in sweep)
    return Finding(f"{name}, auto over the best", share, ">=", 0.9, f"games an hour by rooms: {detail} (up to {most})")


def _seconds(project: Project, mock: Mock, rooms: int | str) -> float:
    """Time a batch from its first call to its last. Start-up is the same for all, and would only bring them closer."""
    project.run(suites=["mixed"], rooms=rooms)
    calls = mock.new_calls()
    return calls[-1].arrived_at - calls[0].arrived_at
