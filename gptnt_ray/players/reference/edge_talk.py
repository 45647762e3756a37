"""The bomb's edges in words, and back."""

import re

from gptnt_ray.rules.conditions import Edgework

_REPORT = re.compile(
    r"The serial number is (\w{6})\. Batteries: (\d+)\. Lit indicators: (.*?)\. Port plates: (.*?)\.",
    re.ASCII,
)
_EMPTY_PLATE = "an empty one"


def describe_edges(edgework: Edgework) -> str:
    plates = "; ".join(f"one with {' and '.join(ports)}" if ports else _EMPTY_PLATE for ports in edgework.port_plates)
    return (
        f"The serial number is {edgework.serial}. Batteries: {edgework.batteries}. "
        f"Lit indicators: {', '.join(edgework.lit_indicators) or 'none'}. Port plates: {plates or 'none'}."
    )


def read_edges(message: str) -> Edgework | None:
    if not (report := _REPORT.search(message)):
        return None
    serial, batteries, lit, plates = report.groups()
    return Edgework(
        serial,
        int(batteries),
        tuple(label for label in lit.split(", ") if label != "none"),
        tuple(
            () if plate == _EMPTY_PLATE else tuple(plate.removeprefix("one with ").split(" and "))
            for plate in plates.split("; ")
            if plate != "none"
        ),
    )
