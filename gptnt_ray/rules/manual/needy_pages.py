"""The pages for the needy modules. Each stands alone, since a manual may hold any of them."""

from gptnt_ray.drawing import palette
from gptnt_ray.drawing.canvas import Canvas
from gptnt_ray.drawing.shapes import Circle, Rect
from gptnt_ray.drawing.sprites import Art
from gptnt_ray.rules import needy
from gptnt_ray.rules.manual.blocks import Figures, Heading, Page, PageBlock, Paragraph, Table
from gptnt_ray.rules.rule_set import RuleSet

_REST = "After each round it rests for {} to {} seconds, and then starts again.".format(
    *(milliseconds // 1000 for milliseconds in needy.REST_MS)
)
_POINTING = {
    "up": "at the label",
    "right": "a quarter turn clockwise from the label",
    "down": "away from the label",
    "left": "a quarter turn anticlockwise from the label",
}


def _page(name: str, title: str, *blocks: PageBlock) -> list[Page]:
    about = (
        "A needy module has a small countdown of its own between yellow and black stripes, and no status lamp. "
        "It is never solved, and the bomb is won without it. Its countdown is dark until it wakes, which it does "
        "after a while, or sooner once another module is solved or gives a strike. From then on the Defuser must "
        f"keep coming back to it. This one counts down from {needy.ROUND_MS[name] // 1000} seconds."
    )
    return [Page(f"Needy: {title}", (Paragraph(about), Heading("What it needs"), *blocks))]


def _vent_gas(rules: RuleSet) -> list[Page]:
    return _page(
        "NeedyVentGas",
        "Gas Vent",
        Paragraph("A green screen puts a question, above a Y key and an N key. Read it each time, and answer it."),
        Table(("Question", "Key"), tuple((f"{prompt.upper()}?", key) for prompt, key in needy.VENT_ANSWERS.items())),
        Paragraph(
            f"An answer takes up to {max(needy.VENT_KEY_MS.values()) // 1000} seconds to register. Reaching zero is a "
            "strike, and so is agreeing to detonate. Refusing to vent only wastes time: the question comes back."
        ),
        Paragraph(_REST),
    )


def _capacitor(rules: RuleSet) -> list[Page]:
    return _page(
        "NeedyCapacitor",
        "Capacitor",
        Paragraph(
            "An upright gauge fills as the countdown falls, with a lever to its right. Hold the lever down: each "
            f"second of holding wins back about {round(needy.CAPACITOR_GAIN)} seconds, until the countdown is full. "
            "A tap does nothing, and the lever springs back when the Defuser zooms out."
        ),
        Paragraph("It never rests. Reaching zero is one strike, after which it is burnt out and needs nothing more."),
    )


def _knob(rules: RuleSet) -> list[Page]:
    positions = needy.knob_positions(rules).items()
    return _page(
        "NeedyKnob",
        "Knob",
        Paragraph(
            "A round knob with a pointer and an UP label, above two rows of six lamps. Each click turns the knob a "
            "quarter clockwise. The label moves from round to round, so ask where it is. The knob is judged only at "
            "zero, when a wrong position is a strike. Below, 1 is a lit lamp and 0 a dark one, from the left."
        ),
        Table(
            ("Upper row", "Lower row", "Point the knob"),
            tuple((" ".join(upper), " ".join(lower), _POINTING[way]) for (upper, lower), way in positions),
        ),
        Figures(tuple((Art(_paint_lamps, lamps, (96, 36), palette.WHITE), _POINTING[w]) for lamps, w in positions), 4),
        Paragraph(_REST),
    )


def _paint_lamps(canvas: Canvas, *rows: str) -> None:
    canvas.fill(Rect(0, 0, 96, 36, 3), palette.INK)
    for y, row in zip((10, 26), rows, strict=True):
        for column, lamp in enumerate(row):
            canvas.fill(Circle((10.5 + 15 * column, y), 5.5), palette.LAMP_GREEN if lamp == "1" else palette.CHARCOAL)


NEEDY_PAGES = {"NeedyVentGas": _vent_gas, "NeedyCapacitor": _capacitor, "NeedyKnob": _knob}
