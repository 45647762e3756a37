from collections.abc import Iterable
from dataclasses import dataclass

from gptnt_ray.game.widgets import BatteryHolder, Indicator, PortPlate, SerialNumber, Widget


@dataclass(frozen=True)
class Edgework:
    """Everything on a bomb's edges that a rule can ask about."""

    serial: str
    """Empty if it has not been seen."""
    batteries: int = 0
    lit_indicators: tuple[str, ...] = ()
    port_plates: tuple[tuple[str, ...], ...] = ()
    is_whole: bool = True
    """False for what only some of the edges show."""

    @classmethod
    def of(cls, widgets: Iterable[Widget], *, is_whole: bool = True) -> "Edgework":
        widgets = list(widgets)
        return cls(
            serial=next((widget.text for widget in widgets if isinstance(widget, SerialNumber)), ""),
            batteries=sum(widget.cells for widget in widgets if isinstance(widget, BatteryHolder)),
            lit_indicators=tuple(w.label for w in widgets if isinstance(w, Indicator) and w.is_lit),
            port_plates=tuple(widget.ports for widget in widgets if isinstance(widget, PortPlate)),
            is_whole=is_whole,
        )
