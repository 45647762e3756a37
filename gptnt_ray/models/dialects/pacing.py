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
async def one_at_a_time(stage: Stage) -> AsyncIterator[None]:
    """Enter the block after all the calls that came to this stage earlier have left it."""
    async with _lock(asyncio.get_running_loop(), stage):
        await asyncio.sleep(0)
        yield


@lru_cache(maxsize=16)
def _lock(loop: asyncio.AbstractEventLoop, stage: Stage) -> asyncio.Lock:
    return asyncio.Lock()
