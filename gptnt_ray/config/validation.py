"""Check a user's data against a model, and word pydantic's complaints for a person."""

from collections.abc import Iterator, Sequence
from typing import Annotated, Any, Literal, TypeVar, get_args, get_origin

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError
from pydantic_core import ErrorDetails

from gptnt_ray.config.errors import MOST_COPIES, InputError, unknown
from gptnt_ray.config.secrets import hide, remember_manifest

T = TypeVar("T")
_ModelT = TypeVar("_ModelT", bound=BaseModel)


class StrictModel(BaseModel):
    """A value that cannot be changed, and for which an unknown key is an error."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)  # most processes use few of them


def validated(model: type[_ModelT], data: object, source: object, under: str = "") -> _ModelT:
    """Validate `data` as a `model`. `source` names the file, and `under` the key that holds the data."""
    try:
        return model.model_validate(data)
    except ValidationError as error:
        lines = []
        for problem in error.errors():
            field = ".".join(str(step) for step in (under, *problem["loc"]) if step != "")
            lines.append(": ".join(part for part in (str(source), field, _explain(model, problem)) if part))
        remember_manifest(data)
        raise InputError(hide("\n".join(lines))) from None


def refuse_unknown_keys(model: type[BaseModel], data: object, source: object, under: str = "") -> None:
    """Refuse the keys that a model would ignore, so that a typo does not pass unseen."""
    aliases = (field.alias for field in model.model_fields.values() if field.alias)
    valid = {*model.model_fields, *model.model_computed_fields, *aliases}
    if isinstance(data, dict) and (extra := [key for key in data if key not in valid]):
        field = f"{under}.{extra[0]}".lstrip(".")
        raise InputError(f"{source}: {field}: {unknown('key', extra[0], valid)}")


def _explain(model: type[BaseModel], problem: ErrorDetails) -> str:
    location, given = problem["loc"], problem["input"]
    match problem["type"]:
        case "extra_forbidden":
            owners = _models(_types_at(model, location[:-1]))
            return unknown("key", location[-1], (key for owner in owners for key in owner.model_fields))
        case "literal_error":
            literals = (kind for kind in _types_at(model, location) if get_origin(kind) is Literal)
            valid = [value for kind in literals for value in get_args(kind)]
            if isinstance(given, str) and given in map(str, valid):
                return f"write {given} without quotes."
            return unknown("value", given, valid)
        case "missing":
            return "this key is required."
        case "value_error":
            return str(problem["ctx"]["error"])
        case "model_type":
            return f"expected keys and values, found {given!r}."
        case _:
            return f"{problem['msg']}, found {given!r}."


def _types_at(model: type[BaseModel], location: Sequence[int | str]) -> list[Any]:
    types: list[Any] = [model]
    for step in location:
        named = (each for owner in _models(types) for each in owner.model_fields.items())
        fields = [field for name, field in named if step in (name, field.alias)]
        if fields:  # any other step is a list index or a mapping's key
            types = [inner for field in fields for inner in _with_arguments(field.annotation)]
    return types


def _models(types: Sequence[Any]) -> list[type[BaseModel]]:
    return [kind for kind in types if isinstance(kind, type) and issubclass(kind, BaseModel)]


def _with_arguments(kind: Any) -> Iterator[Any]:
    yield kind
    for argument in get_args(kind):
        yield from _with_arguments(argument)


def _not_a_truth_value(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError(f"expected a number, found {str(value).lower()}.")
    return value


Whole = Annotated[int, BeforeValidator(_not_a_truth_value), Field(ge=0)]
Count = Annotated[Whole, Field(ge=1)]
Copies = Annotated[Count, Field(le=MOST_COPIES)]
"""A number of processes to start."""
Amount = Annotated[float, BeforeValidator(_not_a_truth_value), Field(ge=0, allow_inf_nan=False)]
Positive = Annotated[Amount, Field(gt=0)]


def _as_list(value: Any) -> Any:
    if isinstance(value, str):
        return [item.strip() for item in value.split(",")]
    return [value] if isinstance(value, int | dict) else value


def short_for(key: str) -> BeforeValidator:
    """Make a validator that reads plain text as `{key: text}`."""
    return BeforeValidator(lambda value: {key: value} if isinstance(value, str) else value)


Several = Annotated[list[T], BeforeValidator(_as_list)]
OneOrMore = Annotated[list[T], BeforeValidator(_as_list), Field(min_length=1)]


def listed(value: Any) -> list[Any]:
    """Give a list or a tuple as a list, and anything else as a list of one."""
    return [*value] if isinstance(value, list | tuple) else [value]
