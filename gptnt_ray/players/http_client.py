from typing import Any

import httpx2
from pydantic_ai.models import create_async_httpx2_client


def http_client(provider: object = None, timeout: float = 120, connect: float = 5) -> Any:
    """Stands for GPTNT's retrying client. It does not retry: the match does, with the clock stopped."""
    return create_async_httpx2_client(timeout=httpx2.Timeout(timeout, connect=connect))
