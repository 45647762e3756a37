"""On the tokens clock, neither the number of rooms nor the model's real latency may move a result."""

import random
import time
from collections import deque
from collections.abc import Iterator
from contextlib import chdir, closing

from mocks.provider import Provider
from scripts.benchmark.finding import Finding, Options
from scripts.benchmark.project import new_project
from scripts.chaos import fixed_reply, outcomes, write_batch

_SUITES = ("single-self-async@1", "single-self-async@2")
_JITTER_S = 0.02


def any_number_of_rooms(options: Options) -> Iterator[Finding]:
    rooms = 16 if options.small else 256
    with new_project(options) as project, chdir(project.folder), closing(Provider()) as provider:
        provider.requests = deque(maxlen=0)
        provider.answer = lambda request: time.sleep(random.uniform(0, _JITTER_S)) or fixed_reply(request)
        write_batch(provider, _SUITES, missions=rooms // 4)
        same = ("batch.yaml", "attempts_per_mission=2", "limits.deadline_s=600", "clock.fixed_s=10")
        for count in (1, rooms):
            project.command("run", *same, "--rooms", str(count), "--output", str(count))
        (games, steps), (other_games, other_steps) = outcomes("1"), outcomes(str(rooms))
    unlike = len({*games.rows(), *steps.rows()} ^ {*other_games.rows(), *other_steps.rows()})
    detail = f"{len(games)} games, {len(steps)} turns: {dict(games['outcome'].value_counts().rows())}"
    yield Finding(f"Games and turns that differ, 1 room and {rooms}", unlike, "<=", 0, detail)
