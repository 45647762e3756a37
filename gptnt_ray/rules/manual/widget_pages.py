"""The pages for what is on the bomb's edges."""

from collections.abc import Callable, Hashable

from gptnt_ray.drawing import palette, widgets
from gptnt_ray.drawing.sprites import Art
from gptnt_ray.rules.manual.blocks import Figures, Heading, PageBlock, Paragraph
from gptnt_ray.rules.rule_set import RuleSet

_PORT_LOOKS = {
    "Serial": "short, teal, with sloping sides and 9 pins",
    "Parallel": "very long, pink, with two rows of holes",
    "DVI-D": "wide, white, with a grid of pins and a slot",
    "PS/2": "round, green, with 6 pins",
    "RJ-45": "a square socket with a notch",
    "Stereo RCA": "two round jacks, one white and one red",
}


def _art(paint: Callable[..., None], *arguments: Hashable) -> Art:
    return Art(paint, arguments, widgets.WIDGET, palette.WHITE)


def indicators(rules: RuleSet) -> list[PageBlock]:
    first, second, *_ = labels = rules.edgework.indicator_labels
    return [
        Heading("Serial number and indicators"),
        Paragraph(
            "The serial number has six characters, and ends in a digit. An indicator is a round lamp beside "
            f"one of these labels: {', '.join(labels)}."
        ),
        Figures(
            (
                (_art(widgets.paint_serial, "K42QT7"), "a serial number"),
                (_art(widgets.paint_indicator, first, True), "a lit indicator (white lamp)"),
                (_art(widgets.paint_indicator, second, False), "an unlit indicator"),
            ),
            3,
        ),
    ]


def batteries(rules: RuleSet) -> list[PageBlock]:
    holders = rules.edgework.batteries_per_holder.items()
    return [
        Heading("Batteries"),
        Paragraph("Rules count the batteries on all four edges together, not their holders."),
        Figures(tuple((_art(widgets.paint_batteries, k), f"{k} holder: counts as {n}") for k, n in holders), 3),
    ]


def ports(rules: RuleSet) -> list[PageBlock]:
    names = rules.edgework.ports
    return [
        Heading("Ports"),
        Paragraph("Ports sit on grey plates. A plate may hold several, or none at all."),
        Figures(tuple((_art(widgets.paint_ports, (port,)), f"{port}: {_PORT_LOOKS[port]}") for port in names), 3),
    ]
