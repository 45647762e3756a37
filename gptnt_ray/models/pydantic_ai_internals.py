"""An agent that is only a model and its settings adds nothing to a request that changes from turn to turn."""

from contextvars import ContextVar
from functools import cache
from typing import Any

from pydantic_ai import Agent

# Everything else must be as in a bare agent, so a feature that pydantic-ai gains later counts against plainness.
_WITHOUT_EFFECT = {
    *("_model", "model_settings", "_name", "_description", "_deps_type", "end_strategy"),
    *("_output_type", "_output_schema", "_output_toolset", "_max_tool_retries", "_max_output_retries"),
    *("_entered_count", "_exit_stack", "_entered_model_ids", "_entered_models_by_name", "_selected_models"),
    "_enter_lock",
}


def is_plain(agent: Agent[Any, Any]) -> bool:
    """False with tools, instructions, hooks, capabilities, tracing or an override in force."""
    is_traced = getattr(Agent, "_instrument_default", True)
    return type(agent) is Agent and not (is_traced or callable(agent.model_settings)) and _traits(agent) == _bare()


@cache
def _bare() -> dict[str, Any]:
    return _traits(Agent())


def _traits(agent: Agent[Any, Any]) -> dict[str, Any]:
    traits = {
        name: value.get() if type(value) is ContextVar else value
        for name, value in vars(agent).items()
        if name not in _WITHOUT_EFFECT
    }
    return traits | {"_function_toolset": getattr(traits.get("_function_toolset"), "tools", agent)}
