"""What all descriptions have in common: anything may be left unsaid, and what was said can be checked."""

import json
from abc import abstractmethod
from collections.abc import Iterable, Iterator
from typing import Annotated, Any, Self, TypeVar

from pydantic import BaseModel, ConfigDict, StringConstraints, model_validator
from pydantic_core import to_jsonable_python

from gptnt_ray.rules.rule_set import RuleSet
from gptnt_ray.scoring.manual.advice import Advice

T = TypeVar("T")
Lower = Annotated[str, StringConstraints(strip_whitespace=True, to_lower=True)]
Upper = Annotated[str, StringConstraints(strip_whitespace=True, to_upper=True)]


def _shorten(schema: dict[str, Any]) -> None:
    """Leave out of a schema what would only lengthen a judge's prompt."""
    for field in schema["properties"].values():
        field.pop("title", None)
        field.pop("default", None)


class Said(BaseModel):
    """Something that was said. A field that is None was left unsaid. Field docstrings go into its JSON schema."""

    model_config = ConfigDict(frozen=True, extra="forbid", use_attribute_docstrings=True, json_schema_extra=_shorten)

    @model_validator(mode="before")
    @classmethod
    def _take_none_as_unsaid(cls, data: Any) -> Any:
        return {name: value for name, value in data.items() if value is not None} if isinstance(data, dict) else data


class Description(Said):
    """What was said of one module."""

    @abstractmethod
    def advice(self, rules: RuleSet) -> Advice:
        """Give what the rules call for."""

    def mistakes(self, truth: Self, rules: RuleSet) -> list[str]:
        """List in words what it gets wrong. Edges count only as far as this module's rules ask about them."""
        fields = (name for name in type(self).model_fields if name != "edges")
        return [each for name in fields for each in differences(name, getattr(self, name), getattr(truth, name))]


def differences(name: str, said: object, true: object) -> Iterator[str]:
    """Put into words each value that was said and is not the true one. Items are counted from 1."""
    if said is None or true is None or said == true:
        return
    if isinstance(said, Said):
        for field, value in said:
            yield from differences(f"{name} {field}", value, getattr(true, field))
    elif isinstance(said, list) and isinstance(true, list) and len(said) == len(true):
        for number, pair in enumerate(zip(said, true, strict=True), 1):
            yield from differences(f"{name} {number}", *pair)
    else:
        yield mistake(name, said, true)


def mistake(name: str, said: object, true: object) -> str:
    """Word one wrong value."""
    values = (json.dumps(to_jsonable_python(each, exclude_none=True), ensure_ascii=False) for each in (said, true))
    return "{}: said {}, truly {}".format(name.replace("_", " "), *values)


def said_or_any(said: T | None, values: Iterable[T]) -> list[T]:
    """List what a thing may be: what was said, or else any of its values."""
    return list(values) if said is None else [said]
