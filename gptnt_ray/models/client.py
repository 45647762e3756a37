import asyncio
from functools import lru_cache


async def pass_turnstile() -> None:
    """Let calls begin one at a time, with a pass of the event loop between them.

    Were a thousand to begin in one pass, the first would stand still until the last was prepared. That would
    count as its model's time, and could outlast its timeout for connecting.
    """
    async with _turnstile(asyncio.get_running_loop()):
        await asyncio.sleep(0)


@lru_cache(maxsize=8)
def _turnstile(loop: asyncio.AbstractEventLoop) -> asyncio.Lock:
    return asyncio.Lock()
