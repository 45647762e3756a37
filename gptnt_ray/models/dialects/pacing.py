"""Begin calls one at a time, and read replies one at a time, with a pass of the event loop between them.

Were a thousand calls to begin in one pass, the first would stand still until the last was prepared, and the wall clock
would count that. Were only they held back, none would begin until a burst of replies had been read. They would then
all go out together, and come back as another burst.
"""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import lru_cache
from typing import Literal

Stage = Literal["begin", "read"]


@asynccontextmanager
async def one_at_a_time(stage: Stage, deadline: asyncio.Timeout | None = None) -> AsyncIterator[None]:
    """Enter the block after all the calls that came to this stage earlier have left it. `deadline` waits meanwhile."""
    loop = asyncio.get_running_loop()
    began, due = loop.time(), deadline.when() if deadline else None
    if deadline:
        deadline.reschedule(None)
    async with _lock(loop, stage):
        await asyncio.sleep(0)
        if deadline and due is not None:
            deadline.reschedule(due + loop.time() - began)
        yield


@lru_cache(maxsize=16)
def _lock(loop: asyncio.AbstractEventLoop, stage: Stage) -> asyncio.Lock:
    return asyncio.Lock()
