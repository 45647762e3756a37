"""Every private name of OpenAI's SDK that we use, and of Anthropic's, which is built like it.

A test fails when one of them changes.
"""

_CLIENTS = ("AsyncOpenAI", "AsyncAzureOpenAI", "AsyncAnthropic")
_RUN_FOR_EACH_REQUEST = (
    *("_api_key_provider", "_azure_ad_token_provider", "workload_identity", "custom_auth", "_provider_runtime"),
    *("_middleware", "_on_call_finished"),
)


def sdk_http_client(sdk: object) -> object:
    """Give the HTTP client inside an SDK's client."""
    return getattr(sdk, "_client", None)


def has_fixed_key(sdk: object) -> bool:
    """Say whether this is one of the SDKs' own clients, and runs no code to sign or to watch each request."""
    is_own = type(sdk).__name__ in _CLIENTS and type(sdk).__module__.startswith(("openai", "anthropic"))
    return is_own and not any(getattr(sdk, name, None) for name in _RUN_FOR_EACH_REQUEST)
