"""The short forms that a manifest allows."""

from typing import Annotated, Any, TypeVar

from pydantic import BeforeValidator, Field

T = TypeVar("T")


def _as_list(value: Any) -> Any:
    if isinstance(value, str):
        return [item.strip() for item in value.split(",")]
    return [value] if isinstance(value, int | dict) else value


def short_for(key: str) -> BeforeValidator:
    return BeforeValidator(lambda value: {key: value} if isinstance(value, str) else value)


Several = Annotated[list[T], BeforeValidator(_as_list)]
OneOrMore = Annotated[list[T], BeforeValidator(_as_list), Field(min_length=1)]
