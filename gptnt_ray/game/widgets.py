"""The things on a bomb's edges."""

from dataclasses import dataclass


@dataclass(frozen=True)
class SerialNumber:
    text: str


@dataclass(frozen=True)
class Indicator:
    label: str
    is_lit: bool


@dataclass(frozen=True)
class BatteryHolder:
    kind: str
    cells: int


@dataclass(frozen=True)
class PortPlate:
    ports: tuple[str, ...]


Widget = SerialNumber | Indicator | BatteryHolder | PortPlate
