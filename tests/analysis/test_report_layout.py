"""The report as Chromium lays it out."""

import io
from itertools import combinations, product
from pathlib import Path

import pytest
from PIL import Image

from gptnt_ray.game.mission import MODULE_IDS
from mocks.browser import chromium_page
from mocks.projects import cli
from tests.analysis.reports import planned_run, write_model
from tests.support.studies import HOSTILE, played, store

pytestmark = pytest.mark.browser

NAMES = [f"Llama-4-Maverick-17B-128E-Instruct-FP8-lr{n}e-5-checkpoint_000012000_temperature_0.6" for n in (1, 2, 3)]
BOXES = "all => all.map(each => each.getBoundingClientRect().toJSON())"
# Each line of text that is shown, and whether it spills out of its table cell or the screen.
LINES = """() => {
  const walker = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT), range = new Range(), lines = [];
  while (walker.nextNode()) {
    const text = walker.currentNode.data, parent = walker.currentNode.parentElement;
    const room = (parent.closest("td, th") ?? document.documentElement).getBoundingClientRect();
    range.selectNodeContents(walker.currentNode);
    for (const box of text.trim() ? range.getClientRects() : []) {
      const spills = box.left < room.left - 1 || box.right > Math.min(room.right + 1, innerWidth);
      lines.push({text, spills, size: parseFloat(getComputedStyle(parent).fontSize), ...box.toJSON()});
    }
  }
  return lines;
}"""
# The colour of each text, and the colours behind it, as the canvas paints them.
COLOURS = """() => {
  const canvas = document.createElement("canvas").getContext("2d", {willReadFrequently: true});
  const painted = colours => {
    for (canvas.fillStyle of colours) canvas.fillRect(0, 0, 1, 1);
    return [...canvas.getImageData(0, 0, 1, 1).data.slice(0, 3)];
  };
  const behind = each => each ? [...behind(each.parentElement), getComputedStyle(each).backgroundColor] : ["white"];
  const texts = [...document.body.querySelectorAll("*")].filter(each => each.firstChild?.data);
  const ink = each => getComputedStyle(each)[each.ownerSVGElement ? "fill" : "color"];
  return texts.map(each => [painted([ink(each)]), painted(behind(each))]);
}"""


@pytest.fixture(scope="module")
def browser_page():
    with chromium_page() as page:
        yield page


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    """Nine pairings of long names, tied in rate and nearly in cost, with an ablation and an unfinished setup."""
    folder, terms = tmp_path_factory.mktemp("report"), {"modules": tuple(MODULE_IDS[:6]), "backend": "ktane"}
    setups = [
        played("W T", *pair, usage={"cost_usd": 0.25 + n % 3 / 1000}, **terms)
        for n, pair in enumerate(product(NAMES, repeat=2))
    ]
    setups.append(played("W W", NAMES[0], NAMES[0], condition="blind", ablation="text-view", privileged=True, **terms))
    setups.append(played("W U E .", "W" * 90, None, usage={"cost_usd": 0}, **terms))
    assert cli("report", store(folder / "run", *setups), "--output", folder / "report.html").exit_code == 0
    return (folder / "report.html").as_uri()


@pytest.fixture
def opened(browser_page, report):
    def open_report(width, **media):
        browser_page.set_viewport_size({"width": width, "height": 844})
        browser_page.emulate_media(**{"media": "screen", "color_scheme": "light", **media})
        browser_page.goto(report)
        browser_page.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
        return browser_page

    return open_report


def overlap(one, other):
    across = min(one["right"], other["right"]) - max(one["left"], other["left"])
    return across > 0.5 and min(one["bottom"], other["bottom"]) - max(one["top"], other["top"]) > 0.5


def luminance(colour):
    linear = [
        part / 12.92 if part <= 0.04045 else ((part + 0.055) / 1.055) ** 2.4 for part in (n / 255 for n in colour)
    ]
    return 0.2126 * linear[0] + 0.7152 * linear[1] + 0.0722 * linear[2]


@pytest.mark.parametrize("width", [320, 390, 680, 1280])
def test_every_text_and_label_is_on_screen_legible_and_clear_of_the_others(opened, width):
    page = opened(width)
    lines = sorted(page.evaluate(LINES), key=lambda line: line["top"])
    assert page.evaluate("document.documentElement.scrollWidth") == width
    assert sum(line["text"] == "50.0% (9.5-90.5), 1/2" for line in lines) == 9
    assert [line["text"] for line in lines if line["spills"] or line["size"] < 11] == []
    assert min(line["height"] for line in lines) >= 11  # nothing is scaled down
    for n, line in enumerate(lines):
        assert [other["text"] for other in lines[n + 1 : n + 40] if overlap(line, other)] == [], line["text"]
    tiles, labels, dots = (page.locator(each).evaluate_all(BOXES) for each in (".heat td", ".label", ".plot .dot"))
    assert (len(labels), len(dots)) == (11, 10)
    assert not any(
        overlap(*pair) for pair in [*combinations(labels, 2), *product(labels, dots), *combinations(tiles, 2)]
    )


def test_a_sweep_s_marks_and_labels_stand_at_their_values_on_a_phone(browser_page):
    values = {"model_settings.temperature": [0, 0.25, 1], "instructions": ["Describe each wire."]}
    write_model()
    planned_run("run", lambda _, swept: "TW"[swept["model_settings.temperature"] > 0], sweep=values)
    assert cli("report", "run").exit_code == 0
    browser_page.set_viewport_size({"width": 320, "height": 844})
    browser_page.goto(Path("report.html").resolve().as_uri())
    assert [line["text"] for line in browser_page.evaluate(LINES) if line["spills"]] == []

    def middles(locator):
        return [(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2) for box in locator.evaluate_all(BOXES)]

    plot = browser_page.locator(".plot")
    ticks = (middles(plot.get_by_text(text, exact=True))[0] for text in ("0", "1", "0%", "100%"))
    (left, _), (right, _), (_, bottom), (_, top) = ticks
    wanted = [(left, bottom), (left + (right - left) / 4, top), (right, top)]
    assert middles(plot.locator(".dot")) == [pytest.approx(place, abs=1) for place in wanted]


@pytest.mark.parametrize("width", [390, 1280])
def test_every_chart_shows_long_names_whole(opened, width):
    page = opened(width)
    pairings = [
        f"2. {one} with itself" if one == other else f"2. {one} + {other}" for one, other in product(NAMES, NAMES)
    ]
    leaderboard, matrix, *others = page.locator("figure").all_inner_texts()
    assert len(others) == 3
    assert all(name in chart for chart in (leaderboard, *others) for name in pairings)
    # An Expert is named above its column or, where there is no room for columns, in each of its tiles.
    in_tiles = (
        page.locator(".heat")
        .first.locator(".rated")
        .evaluate_all("all => all.map(each => getComputedStyle(each, '::before').content)")
    )
    assert in_tiles == ([f'"{name}"' for name in NAMES] * 3 if width == 390 else ["none"] * 9)
    assert [matrix.count(name) for name in NAMES] == [1 if width == 390 else 2] * 3


def test_marks_stand_at_their_values(opened):
    page = opened(390)

    def share(box, side, whole):
        return (box[side] - whole["left"]) / whole["width"]

    track, interval, dot = page.locator(".track").nth(1).locator(":scope, span").evaluate_all(BOXES)
    found = [share(interval, "left", track), (share(dot, "left", track) + share(dot, "right", track)) / 2]
    assert [*found, share(interval, "right", track)] == pytest.approx([0.095, 0.5, 0.905], abs=0.005)
    ticks = {
        text: page.locator(".plot").get_by_text(text, exact=True).bounding_box() for text in ("0", "0.2", "0%", "20%")
    }
    dot = page.locator(".plot .dot:not(.privileged)").first.bounding_box()
    for start, length, ends, value in (("x", "width", ("0", "0.2"), 0.25), ("y", "height", ("0%", "20%"), 0.5)):
        zero, fifth, middle = (box[start] + box[length] / 2 for box in (*map(ticks.get, ends), dot))
        assert middle == pytest.approx(zero + (fifth - zero) * value / 0.2, abs=1)


@pytest.mark.parametrize(
    ("media", "scheme", "is_dark"), [("screen", "light", False), ("screen", "dark", True), ("print", "dark", False)]
)
def test_colours_follow_the_system_except_on_paper(opened, media, scheme, is_dark):
    page = opened(390, media=media, color_scheme=scheme)
    corner = Image.open(io.BytesIO(page.screenshot(clip={"x": 0, "y": 0, "width": 1, "height": 1})))
    assert (luminance(corner.convert("RGB").getpixel((0, 0))) < 0.5) == is_dark
    shades = [sorted(map(luminance, pair)) for pair in page.evaluate(COLOURS)]
    assert min((lighter + 0.05) / (darker + 0.05) for darker, lighter in shades) >= 4.5  # WCAG's level AA


def test_names_stay_text_and_nothing_is_fetched(browser_page):
    script, escape, formula = HOSTILE
    cell = '"><img src=x></text></td>'
    store("run", played("W E", script, formula, condition=r"$\oops$"), played("T T", escape, cell, suite=script))
    assert cli("report", "run", "--title", f"</title>{script}").exit_code == 0
    with browser_page.context.browser.new_page(bypass_csp=True) as page:
        fetched = []
        page.on("request", lambda request: fetched.append(request.url))
        page.goto(Path("report.html").resolve().as_uri())
        assert (page.evaluate("[window.ran, document.scripts.length]"), len(fetched)) == ([None, 0], 1)
        assert page.title() == f"</title>{script}"
        drawn = page.locator(".leaderboard .name").all_text_contents()
        assert {rf"1. {script} + =1+1 ($\oops$)", rf"1. \x1b[2Jwiped\x9b + {cell}"} == set(drawn)
        assert rf"{script} \x1b[2Jwiped\x9b =1+1" in page.locator("td").all_text_contents()
        assert page.locator(".rated").first.get_attribute("data-title") == cell
