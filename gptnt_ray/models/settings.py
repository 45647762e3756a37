"""Check model settings. pydantic-ai ignores a setting that it does not know, so a slip would pass unseen."""

from contextlib import suppress
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from typing import Any, get_type_hints

from pydantic import ConfigDict, TypeAdapter, ValidationError
from pydantic_ai.settings import ModelSettings

from gptnt_ray.config.errors import InputError, unknown


def check_settings(settings: dict[str, Any], source: str) -> None:
    """Raise InputError for an unknown setting, or a value of the wrong type."""
    general = _general_types()
    for key, value in settings.items():
        place = f"{source}: model_settings.{key}"
        if key not in general:
            known = _keys_of_provider(key.partition("_")[0])
            if known is not None and key not in known:
                hint = "A server's own options go under extra_body."
                raise InputError(f"{place}: {unknown('setting', key, [*general, *known])} {hint}")
        elif value is not None:
            try:
                _adapter(key).validate_python(value, strict=True)
            except ValidationError as error:
                wanted = ", or ".join(each["msg"].removeprefix("Input should be ") for each in error.errors())
                raise InputError(f"{place}: expected {wanted}, found {value!r}.") from None


def unquoted(key: str, value: Any) -> Any:
    """Read a number that came in quotes, or from a variable, if the setting takes one."""
    if isinstance(value, str) and key in _general_types():
        with suppress(ValueError):
            number = int(value) if value.strip().lstrip("+-").isdecimal() else float(value)
            _adapter(key).validate_python(number, strict=True)
            return number
    return value


def with_text_keys(value: Any) -> Any:
    """Make all keys text, as JSON will: YAML reads the token ids of a `logit_bias` as numbers."""
    return {str(key): with_text_keys(inner) for key, inner in value.items()} if isinstance(value, dict) else value


@cache
def _adapter(key: str) -> TypeAdapter[Any]:
    return TypeAdapter(_general_types()[key], config=ConfigDict(arbitrary_types_allowed=True))


@cache
def _general_types() -> dict[str, Any]:
    return get_type_hints(ModelSettings)


def _keys_of_provider(prefix: str) -> set[str] | None:
    """List a provider's settings, or give None if its SDK is missing. Building the player reports that."""
    name = f"pydantic_ai.models.{prefix}"
    if not prefix.isidentifier() or find_spec(name) is None:
        return set()
    try:
        module = import_module(name)
    except ImportError:
        return None
    classes = (getattr(module, each) for each in dir(module) if each.endswith("ModelSettings"))
    return {key for each in classes for key in each.__annotations__}
