import operator
from dataclasses import dataclass
from typing import Literal

_COMPARISONS = {"<": operator.lt, "<=": operator.le, ">=": operator.ge}


@dataclass(frozen=True)
class Options:
    small: bool
    latency: float | None
    calls: int | None
    overrides: tuple[str, ...]


@dataclass(frozen=True)
class Finding:
    measure: str
    value: float
    comparison: Literal["<", "<=", ">="]
    target: float
    detail: str

    @property
    def holds(self) -> bool:
        return _COMPARISONS[self.comparison](self.value, self.target)

    def __str__(self) -> str:
        target, verdict = f"{self.comparison} {self.target:.3g}", "pass" if self.holds else "FAIL"
        return f"{self.measure:<50}{self.value:>8.3f}  {target:<8} {verdict}  {self.detail}"
