"""CPU time, beside peers that send the very same conversations."""

import asyncio
import time
from collections import Counter, defaultdict, deque
from collections.abc import Awaitable, Iterator, Mapping
from contextlib import chdir
from functools import partial
from statistics import mean

from gptnt_ray.episode.episode import run_episode
from gptnt_ray.plan.plan import Plan
from gptnt_ray.players.seat import SeatFactory
from mocks.projects import plan_of, play_here
from scripts.benchmark import replays
from scripts.benchmark.finding import Finding, Options
from scripts.benchmark.formats import FORMATS
from scripts.benchmark.mock import Call, Mock, mock_model
from scripts.benchmark.project import new_project
from scripts.benchmark.recording import conversations

_ROOMS = 16
_EVERY_NTH_GAME = 3
_LATE_TURNS = range(95, 100)
_REPEATS = 5


def whole_round(options: Options, *, dialect: str, target: float) -> Iterator[Finding]:
    replays.install_inspect()
    manifest = {"suites": ["single-self-sync"], "only": {"seeds": [234]} if options.small else None}
    with new_project(options) as project, new_project(options) as recorded:
        recording = recorded.folder / "recording.jsonl"
        # The mock plays alike in every format, and the peer's messages are made from one.
        with mock_model("--record", recording) as mock, chdir(recorded.folder):
            recorded.add_player(mock)
            play_here(**manifest)
        with mock_model() as mock:
            project.add_player(mock, dialect)
            usage, calls = project.run(rooms=_ROOMS, **manifest), mock.new_calls()
            inspect = replays.inspect_cpu(recording, mock, dialect, _ROOMS)
            _check_alike(mock.new_calls(), calls)
        rounds = len(project.turns().filter(role="defuser"))
    ours, in_play = usage.cpu_between(), usage.cpu_between(calls[0].arrived_at, calls[-1].arrived_at)
    figures = {"ours": ours, "of which in play": in_play, "Inspect AI": inspect}
    detail = ", ".join(f"{name} {1000 * seconds / rounds:.1f}" for name, seconds in figures.items())
    measure = "CPU of a round / Inspect AI's two calls"
    yield Finding(measure, ours / inspect, "<=", target, f"ms: {detail}; {rounds} rounds")


def every_dialect(options: Options) -> Iterator[Finding]:
    with new_project(options) as project, mock_model() as mock, chdir(project.folder):
        plans = {}
        for dialect in FORMATS:
            project.add_player(mock, dialect)
            plans[dialect] = plan_of(suites=["single-self-sync"], only={"seeds": [234]} if options.small else None)
        seconds, rounds = asyncio.run(_in_turns(plans, mock))
    chat = seconds.pop("chat")
    for dialect, used in seconds.items():
        detail = f"ms: {1000 * used / rounds:.1f} and {1000 * chat / rounds:.1f}; {rounds} rounds"
        yield Finding(f"CPU of a round in one process, {dialect} / chat", used / chat, "<=", 1.5, detail)


async def _in_turns(plans: Mapping[str, Plan], mock: Mock) -> tuple[dict[str, float], int]:
    """Play each game in every dialect, and give their CPU seconds and the rounds of one."""
    plays = {}
    for dialect, plan in plans.items():
        (setup,) = plan.resolved.values()
        opener, games = SeatFactory().opener(setup.players), [*plan.games.values()][::_EVERY_NTH_GAME]
        plays[dialect] = [partial(run_episode, plan.episode(game), opener) for game in games]
        await plays[dialect].pop()()  # what happens only once is not counted
    order, seconds, calls = deque(plans), dict.fromkeys(plans, 0.0), defaultdict[str, list[Call]](list)
    mock.new_calls()
    for number in range(len(plays["chat"])):
        order.rotate()  # the first to play a game pays for painting it
        for dialect in order:
            seconds[dialect] += await _cpu_of(plays[dialect][number]())
            calls[dialect] += mock.new_calls()
    for each in calls.values():
        _check_alike(each, calls["chat"])
    return seconds, sum(call.role == "defuser" and not call.is_reflection for call in calls["chat"])


def late_call(options: Options) -> Iterator[Finding]:
    with new_project(options) as project:
        recording = project.folder / "recording.jsonl"
        with mock_model("--patient", "--record", recording) as mock:
            project.add_player(mock)
            project.run(suites=["multi-self-sync"], rooms=1, only={"seeds": [110]})  # 300 s, so 100 turns
        recorded = conversations(recording, replays.for_pydantic_ai)
    with mock_model("--patient") as mock:
        for requests in recorded:
            role, ours, agent = asyncio.run(_side_by_side(requests, mock, 1 if options.small else _REPEATS))
            detail = f"ms: ours {1000 * ours:.1f}, Agent.run {1000 * agent:.1f}"
            yield Finding(f"CPU of a call at turn 100 / Agent.run, {role}", ours / agent, "<=", 0.2, detail)


async def _side_by_side(requests: list[replays.Request], mock: Mock, repeats: int) -> tuple[str, float, float]:
    agent, ours, theirs = replays.new_agent(mock), [], []
    await replays.agent_call(agent, requests[0])  # what happens only once is not counted
    for _ in range(repeats):
        seat = replays.OurSeat(mock, requests[0])
        for request in requests[: _LATE_TURNS.start]:
            await seat.call(request)
        mock.new_calls()
        for turn in _LATE_TURNS:
            ours.append(await _cpu_of(seat.call(requests[turn])))
            theirs.append(await _cpu_of(replays.agent_call(agent, requests[turn])))
        calls = mock.new_calls()
        _check_alike(calls[::2], calls[1::2])
    return seat.role, mean(ours), mean(theirs)


async def _cpu_of(call: Awaitable[object]) -> float:
    began = time.process_time()
    await call
    return time.process_time() - began


def _check_alike(some: list[Call], others: list[Call]) -> None:
    one, other = (Counter(call[1:] for call in calls) for calls in (some, others))
    if one != other:
        unlike = (one - other).most_common(3), (other - one).most_common(3)
        raise RuntimeError(f"a peer's requests differ from ours in their number, turns or pictures: {unlike}")
