"""The kinds of number that a manifest holds. YAML reads `yes` as true, which is none of them."""

from typing import Annotated, Any

from pydantic import BeforeValidator, Field


def _not_a_truth_value(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError(f"expected a number, found {str(value).lower()}.")
    return value


Whole = Annotated[int, BeforeValidator(_not_a_truth_value), Field(ge=0)]
Count = Annotated[Whole, Field(ge=1)]
Amount = Annotated[float, BeforeValidator(_not_a_truth_value), Field(ge=0, allow_inf_nan=False)]
Positive = Annotated[Amount, Field(gt=0)]
