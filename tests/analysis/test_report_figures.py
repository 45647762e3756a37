"""The figure files, as PDFium and an XML parser read them."""

import re
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import matplotlib
import pypdfium2
import pytest

from gptnt_ray.analysis.report.axes import number_axis, padded_axis, percent_axis, rounded_outwards
from gptnt_ray.analysis.report.contents import Entry, Estimate, Leaderboard, Point, Report, Section, Series, SeriesPlot
from gptnt_ray.analysis.report.figures.files import figure_files
from gptnt_ray.analysis.report.figures.sheet import BLUE
from mocks.projects import cli
from tests.support.studies import played, store

pytestmark = pytest.mark.slow

SVG = "{http://www.w3.org/2000/svg}"
LONG = "Llama-4-Maverick-17B-128E-Instruct-FP8-lr1e-5-checkpoint_000012000_temperature_0.6"
MATHS, UNASSIGNED = r"$\frac{a}$ <b>&Модель", "\U000e0fff"


def texts_in(svg):
    return [each.text for each in ElementTree.fromstring(svg).iter(f"{SVG}text")]


def files_of(*charts, heading="suite", caveats=()):
    return dict(figure_files(Report("", {}, [], [Section(heading, "simulated", caveats, charts)]), 3.25))


def board(name, *, file="board"):
    return Leaderboard(file, "", percent_axis("", None), [Entry(name, Estimate(0.3, (0.3, 0.3), (0.1, 0.8)), "")])


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    """Every chart of a real suite with odd names and an open rate, at a column's width."""
    folder, terms = tmp_path_factory.mktemp("figures"), {"usage": {"cost_usd": 0.25}, "backend": "ktane"}
    run = store(folder / "run", played("W W T", LONG, MATHS, **terms), played("W U X", MATHS, MATHS, **terms))
    options = ["--output", folder / "report.html", "--figures", folder / "out", "--figure-width", "column"]
    page, *files = map(Path, cli("report", run, *options).stdout.splitlines())
    assert sorted(files) == sorted((folder / "out").iterdir())
    return page, {file.name.removeprefix("mine-1-ktane-step-clock-"): file.read_bytes() for file in files}


def test_each_chart_of_the_page_is_a_file_in_both_forms_with_the_same_figures(written):
    page, files = written
    charts = {"leaderboard": "66.7% (20.8-93.9), 2/3", "pairings": "20.8-93.9", "modules": "1-2/3"}
    charts |= {"cost": "0.25 US dollars; 66.7% (20.8-93.9)", "losses": "unfinished 1"}
    assert files.keys() == {f"{name}.{form}" for name in charts for form in ("pdf", "svg")}
    assert page.read_text().count("<figure") == len(charts)
    for name, figure in charts.items():
        in_pdf = pypdfium2.PdfDocument(files[f"{name}.pdf"])[0].get_textpage().get_text_range()
        for text in (in_pdf, " ".join(texts_in(files[f"{name}.svg"]))):
            words = "".join(text.replace("\ufffe", "-").split())  # PDFium's sign for a hyphen at a line's end
            wanted = (figure, LONG, MATHS, "(real game)", "Some games are unfinished")
            assert [each for each in wanted if each.replace(" ", "") not in words] == [], name
        assert f">{figure}<" in page.read_text()


def test_a_plot_s_file_has_its_points_figures_and_its_own_caveats_only():
    series = [Series("a", [Point("0", 0, Estimate(0.5, None, None), "50.0%, n=2")])]
    plot = SeriesPlot("t", "", padded_axis("t", 0, 1), percent_axis("", None), series, True, caveats=["Mine."])
    texts = " ".join(texts_in(files_of(plot, caveats=["Theirs."])["suite-t.svg"]))
    assert ("0: 50.0%, n=2" in texts, "Mine." in texts, "Theirs." in texts) == (True, True, False)


def test_a_pdf_is_a_column_wide_embeds_truetype_and_has_no_text_outside_or_over_other_text(written):
    for name, content in written[1].items():
        if name.endswith(".pdf"):
            page = pypdfium2.PdfDocument(content)[0]
            assert (page.get_width(), b"/FontFile2" in content, b"/Type3" in content) == (3.25 * 72, True, False)
            boxes = [each.get_bounds() for each in page.get_objects([pypdfium2.raw.FPDF_PAGEOBJ_TEXT])]
            for n, (left, bottom, right, top) in enumerate(boxes):
                assert 0 <= left < right <= page.get_width(), name
                assert 0 <= bottom < top <= page.get_height(), name
                assert not any(b[0] < right and left < b[2] and b[1] < top and bottom < b[3] for b in boxes[:n]), name


def test_marks_stand_at_their_values():
    def place(svg, text):
        label = next(each for each in svg.iter(f"{SVG}text") if each.text == text)
        return float(label.get("x"))

    def dots(svg):
        return [(float(each.get("x")), float(each.get("y"))) for each in svg.iter(f"{SVG}use")]

    points = [Point("", x, Estimate(y, None, None), "") for x, y in ((0, 1), (0.25, 4), (1, 2))]
    plot = SeriesPlot("plot", "", padded_axis("", 0, 1), number_axis("", [4]), [Series("a", points)], is_joined=True)
    files = files_of(board("a"), plot)
    svg = ElementTree.fromstring(files["suite-board.svg"])
    lines = (each for each in svg.iter(f"{SVG}path") if "L" in each.get("d"))
    [interval] = (each.get("d") for each in lines if BLUE in each.get("style"))
    places = [*map(float, re.findall(r"[ML] ([\d.]+)", interval)), dots(svg)[0][0]]
    zero, whole = place(svg, "0%"), place(svg, "100%")
    assert [(x - zero) / (whole - zero) for x in places] == pytest.approx([0.1, 0.8, 0.3], abs=1e-4)
    (x0, y0), (x1, y1), (x2, y2), _ = dots(ElementTree.fromstring(files["suite-plot.svg"]))
    assert ((x1 - x0) / (x2 - x0), (y1 - y0) / (y2 - y0), y1 < y0) == pytest.approx((0.25, 3, True), abs=1e-4)


def test_the_same_report_gives_the_same_bytes_on_any_day_and_with_any_settings(monkeypatch):
    first = files_of(board("a"))
    monkeypatch.setenv("SOURCE_DATE_EPOCH", "86400")
    with matplotlib.rc_context({"text.usetex": True, "savefig.bbox": "tight", "figure.facecolor": "red"}):
        assert files_of(board("a")) == first


def test_a_character_that_no_font_has_is_spelt_out_in_a_pdf_and_kept_in_an_svg():
    files = files_of(board(f"a{UNASSIGNED}\x1b\uffff"))
    assert (
        r"a\U000e0fff\x1b\uffff" in pypdfium2.PdfDocument(files["suite-board.pdf"])[0].get_textpage().get_text_range()
    )
    assert rf"a{UNASSIGNED}\x1b\uffff" in texts_in(files["suite-board.svg"])


def test_files_are_named_safely_and_apart():
    names = files_of(board("a", file="../A"), board("b", file="a"), heading="/套件")
    assert list(names) == ["figure-a.pdf", "figure-a.svg", "figure-a-2.pdf", "figure-a-2.svg"]


def test_only_figures_need_matplotlib():
    def report(*options):
        code = "import sys; sys.modules['matplotlib'] = None; from gptnt_ray.cli.main import main; main()"
        return subprocess.run([sys.executable, "-c", code, "report", "run", *options], capture_output=True, text=True)

    store("run", played("W"))
    refused = report("--figures", "out")
    assert (refused.returncode, "pip install matplotlib" in refused.stderr) == (2, True)
    assert not Path("report.html").exists()
    assert (report().returncode, Path("report.html").exists()) == (0, True)


@pytest.mark.parametrize(
    ("options", "problem"), [(["--figures", "run/run.json"], "is a file"), (["--figure-width", "text"], "--figures")]
)
def test_options_that_cannot_be_met_are_refused(options, problem):
    result = cli("report", store("run", played("W")), *options)
    assert (result.exit_code, problem in result.stderr) == (2, True)


@pytest.mark.parametrize("values", [[0], [1e-7], [-3, 0.5], [-2], [0.3], [1_500_000]])
def test_a_number_axis_holds_zero_and_every_value_and_its_ticks_differ(values):
    axis = number_axis("", values)
    assert axis.low <= min(0, *values) <= max(0, *values) <= axis.high > axis.low
    assert len({text for _, text in axis.ticks}) == len(axis.ticks) > 1


@pytest.mark.parametrize("ends", [(0, 1), (-2, 2), (1000, 1001), (0.9, 0.95), (1e-5, 3e-5), (256, 16384)])
def test_a_padded_axis_labels_each_tick_with_its_own_value(ends):
    axis = padded_axis("", *ends)
    assert [float(text.replace("k", "e3")) for _, text in axis.ticks] == pytest.approx([at for at, _ in axis.ticks])
    assert 0 < axis.share(ends[0]) < axis.share(ends[1]) < 1 < len(axis.ticks)


@pytest.mark.parametrize(
    ("ends", "shown"),
    [
        ((0.8872, 3.267), ("0.8", "3.3")),
        ((-0.0123, 0.0151), ("-0.013", "0.016")),
        ((1.234e6, 1.5e6), ("1.23M", "1.5M")),
    ],
)
def test_an_interval_in_a_small_tile_is_never_narrowed(ends, shown):
    assert rounded_outwards(*ends) == shown
