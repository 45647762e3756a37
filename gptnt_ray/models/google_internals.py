"""Every private name of Google's SDK that we use. A test fails when one of them changes."""

from typing import Any


def genai_http_client(sdk: object) -> object:
    """Give the HTTP client inside Google's client, or None for any other."""
    return getattr(getattr(sdk, "_api_client", None), "_async_httpx_client", None)


def genai_fixed_key(sdk: object) -> str | None:
    """Give the key of a client of the Gemini API that sends through httpx, or None for any other."""
    inner: Any = getattr(sdk, "_api_client", None)
    return None if inner is None or inner.vertexai or inner._use_aiohttp() else str(inner.api_key)
