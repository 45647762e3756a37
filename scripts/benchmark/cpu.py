"""CPU time, beside peers that send the very same conversations."""

import asyncio
import time
from collections import Counter
from collections.abc import Awaitable, Iterator
from statistics import mean

from scripts.benchmark import replays
from scripts.benchmark.finding import Finding, Options
from scripts.benchmark.mock import Call, Mock, mock_model
from scripts.benchmark.project import new_project
from scripts.benchmark.recording import conversations

_ROOMS = 16
_LATE_TURNS = range(95, 100)
_REPEATS = 5


def whole_round(options: Options) -> Iterator[Finding]:
    replays.install_inspect()
    with new_project(options) as project:
        recording = project.folder / "recording.jsonl"
        with mock_model("--record", recording) as mock:
            project.add_player(mock)
            usage = project.run(
                suites=["single-self-sync"], rooms=_ROOMS, only={"seeds": [234]} if options.small else None
            )
            calls = mock.new_calls()
        rounds = len(project.turns().filter(role="defuser"))
        with mock_model() as mock:
            inspect = replays.inspect_cpu(recording, mock, _ROOMS)
            _check_alike(mock.new_calls(), calls)
            agent = asyncio.run(replays.agent_cpu(conversations(recording, replays.for_pydantic_ai), mock, _ROOMS))
            _check_alike(mock.new_calls(), calls)
    ours, in_play = usage.cpu_between(), usage.cpu_between(calls[0].arrived_at, calls[-1].arrived_at)
    figures = {"ours": ours, "of which in play": in_play, "Inspect AI": inspect, "Agent.run": agent}
    detail = ", ".join(f"{name} {1000 * seconds / rounds:.1f}" for name, seconds in figures.items())
    yield Finding(
        "CPU of a round / Inspect AI's two calls", ours / inspect, "<=", 0.75, f"ms: {detail}; {rounds} rounds"
    )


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


async def _cpu_of(call: Awaitable[None]) -> float:
    began = time.process_time()
    await call
    return time.process_time() - began


def _check_alike(some: list[Call], others: list[Call]) -> None:
    if Counter(call[1:] for call in some) != Counter(call[1:] for call in others):
        raise RuntimeError("a peer's requests differ from ours in their number, turns or pictures.")
