"""Keep a vendor's key from other servers. An SDK takes it from the environment, whatever address it is given."""

import os
from typing import Any
from urllib.parse import urlsplit

_OPENAI = ("api.openai.com", "OPENAI_BASE_URL")
_ANTHROPIC = ("api.anthropic.com", "ANTHROPIC_BASE_URL")
_VENDORS = {
    "OpenAIProvider": _OPENAI,
    "AsyncOpenAI": _OPENAI,
    "AnthropicProvider": _ANTHROPIC,
    "AsyncAnthropic": _ANTHROPIC,
    "GoogleProvider": ("googleapis.com", "GOOGLE_GEMINI_BASE_URL"),
}
"""The classes that suit any server, each with its vendor's domain and the variable that names another."""
_KEYS = ("api_key", "auth_token", "credentials", "workload_identity")


def without_vendors_keys(settings: Any) -> Any:
    """Copy settings, with a stand-in key for each server that has an address of its own and no key."""
    if isinstance(settings, list):
        return [*map(without_vendors_keys, settings)]
    if not isinstance(settings, dict):
        return settings
    copied = {name: without_vendors_keys(value) for name, value in settings.items()}
    return copied | {"api_key": "none"} if _would_get_vendors_key(copied) else copied


def _would_get_vendors_key(provider: dict[str, Any]) -> bool:
    vendor = _VENDORS.get(str(provider.get("_target_")).rpartition(".")[2])
    if not (vendor and provider.get("base_url")) or any(map(provider.get, _KEYS)):
        return False
    (domain, variable), server = vendor, _server(str(provider["base_url"]))
    return not (f".{server}".endswith(f".{domain}") or server == _server(os.environ.get(variable, "")))


def _server(url: str) -> str:
    """Give a host and port. It is empty for a broken address, which the SDK will complain of."""
    try:
        return urlsplit(url).netloc.rpartition("@")[2].lower().removesuffix(":443")
    except ValueError:
        return ""
