"""`results --table`, and tables as LaTeX."""

import csv
import shutil
import subprocess
from pathlib import Path

import polars as pl
import pytest
from PIL import Image

from gptnt_ray.results.folder import RunFolder
from gptnt_ray.results.scores import Score, ScoreFile
from mocks.projects import cli, plan_of, stored_run, write, write_player
from tests.analysis.reports import planned_run, write_model
from tests.plan.test_own_files import write_prompts
from tests.support.published import published
from tests.support.studies import HOSTILE, picked, played, rows_of, store

NAMES = (*HOSTILE, r"\input{x} 100% #1 $a_b^c$ & ~ --", '[3pt] *"q" `Zoë` 模型')


def table(*arguments, by="suite"):
    """The cells of the tables, as Markdown has them."""
    result = cli("results", *arguments, "--table", by, "--export", "table.md")
    assert result.exit_code == 0, result.output
    lines = Path("table.md").read_text().replace("\\", "").splitlines()
    return [line[2:-2].split(" | ") for line in lines if line.startswith("| ") and "---" not in line]


def rows_by_setup(*arguments):
    """The suites of each row of the table."""
    cells = pl.DataFrame(picked(rows_of("results", *arguments, "--table", "suite"), "table_row", "suite"), orient="row")
    return sorted(" ".join(suites) for _, suites in cells.group_by("column_0").agg("column_1").iter_rows())


@pytest.mark.slow
def test_a_run_stands_beside_a_bundle_under_one_suite_and_each_says_what_it_lacks():
    stored_run("run", players=["reference"], only={"modules": ["Wires", "Keypad"], "seeds": [234]})
    published("theirs", "model", lost=[234])
    assert table("run", "theirs") == [
        ["Player", "Game", "single-self-sync@1"],
        ["model", "real (GPTNT)", "90.0% (59.6-98.2) n=10 10/110 missions owed 100"],
        ["reference", "simulated", "100.0%* (34.2-100.0) n=2 2/110 missions"],
    ]
    header, *rows = table("run", "theirs", by="module")
    theirs, ours = (dict(zip(header, row, strict=True)) for row in rows)
    assert (len(header), theirs["Wires"], theirs["Keypad"]) == (14, "90.0% (59.6-98.2) n=10", "-")
    assert ours["Keypad"] == "100.0%* (20.7-100.0) n=1 1/10 missions"

    filtered = table("theirs", "--missions", "seed!=234")
    assert filtered[1][-1] == "100.0% (70.1-100.0) n=9 9/110 missions owed 90"
    assert "only the missions with seed!=234" in Path("table.md").read_text()
    assert len(table("run", "theirs", "--only", "backend=ktane")) == 2


def test_unlike_setups_never_share_a_row_or_a_column():
    one, two = ({"suite": name} for name in ("one", "two"))
    store(
        "run",
        *(played("W", **suite) for suite in (one, two)),
        played("W", expert=None, suite="solo", prompts="alone"),
        played("T", expert="b", **one),
        played("T", condition="brief", **one),
        played("T", backend="ktane", **one),
        played("T", rules="fresh", **one),
        played("T", expert=None, ablation="solo", **one),
        played("T", suite="async", style="async", clock="model", prompts="hurried"),
    )
    header, *rows = table("run")
    assert header == ["Player", "Expert", "Condition", "Ablation", "Rules", "Game", "Clock", *header[7:]]
    assert rows_by_setup("run") == ["async one solo two", *["one"] * 5]
    assert len({tuple(row[:7]) for row in rows}) == 6

    store("clocks", played("T", suite="async", style="async", clock="wall", prompts="hurried"))
    store("prompts", played("T", suite="two", prompts="edited"))
    assert rows_by_setup("run", "clocks")[:3] == ["async", "async", "one"]
    assert rows_by_setup("run", "prompts") == ["async solo", *["one"] * 5, "one two", "two"]
    assert sum("[" in row[0] for row in table("run", "prompts")) == 3
    assert sum("[" in row[0] for row in table("run", "clocks")) == 0


@pytest.mark.slow
def test_one_model_has_one_row_over_the_shipped_suites(provider):
    write_player(provider)
    suites = ["single-self-sync@1", "single-solo-player-sync@1", "single-parametric-sync@1", "multi-self-async@1"]
    plan = plan_of(suites=[*suites, "single-self-sync@2", "multi-self-sync@1"], only={})
    store("run", *((planned, []) for planned in plan.setups()))
    header, row = table("run")
    assert (len(header), row[:4]) == (9, ["mock", "simulated", "model", "- n=0 0/10 missions owed 10"])


@pytest.mark.slow
def test_texts_that_were_edited_between_a_sync_and_an_async_run_share_no_row():
    def planned(folder, style, prompts="Same.", manual="Same.", instructions="Same."):
        write("prompts/scenario.md", prompts)
        write("book/0001.txt", manual)
        players = [{"player": "mock", "name": "mock", "instructions": instructions}]
        return planned_run(folder, suites=f"single-self-{style}@1", players=players, prompts="prompts", manual="book")

    write_model()
    write_prompts(2)
    Image.new("1", (1, 1)).save(write("book/0001.png", ""))
    assert len(rows_by_setup(planned("first", "sync"), planned("same", "async"))) == 1
    for key in ("prompts", "manual", "instructions"):
        assert len(rows_by_setup("first", planned(key, "async", **{key: "Edited."}))) == 2, key


def test_uncertain_and_owed_games_show_in_their_cells_and_in_every_export():
    store("run", played("W T U E w ."))
    lacks = "20.0-80.0% (3.6-96.4) n=5 5/? missions unfinished 1 errors 1 restarted 1 owed 3"
    assert table("run", by="module")[1][2:] == [lacks, lacks]
    text = cli("results", "run", "--table=module", "--export=t.csv", "--export=t.parquet", "--export=t.tex").stdout
    assert ["unfinished", "1"] * 2 in [line.split() for line in text.splitlines()]
    with Path("t.csv").open() as file:
        written = picked(list(csv.DictReader(file)), "table_column", "owed", "is_real_game")
    assert written == [("Whole bomb", "3", "False"), ("Wires", "3", "False")]
    assert pl.read_parquet("t.parquet")["rate_high"].to_list() == [0.8, 0.8]
    for note in ("Simulated games", "unfinished or failed", "is not frozen in this project"):
        assert (note in text, note in Path("t.tex").read_text()) == (True, True)


def test_a_score_takes_the_place_of_the_solve_rate():
    store("run", setup := played("W W W"))
    file = ScoreFile(RunFolder(Path("run")), "clear", "v1")
    for game, value in zip(setup[1], (True, False), strict=False):
        file.add(game.game_id, [Score(value=value)])
    file.make_current()
    assert table("run", "--measure", "clear")[1][-1] == "33.3-66.7% (6.1-93.9) n=3 3/? missions unscored 1"
    assert "Rate of clear by suite" in Path("table.md").read_text()
    assert rows_of("results", "run", "--measure", "clear")[0]["unscored"] == 1
    assert cli("results", "run", "--table", "suite", "--by", "seed").exit_code == 2


def test_n_is_said_to_leave_out_the_games_that_the_measure_does_not_apply_to():
    store("run", setup := played("W W W"))
    file = ScoreFile(RunFolder(Path("run")), "clear", "v1")
    for game, value in zip(setup[1], (True, None, False), strict=True):
        file.add(game.game_id, [Score(value=value)])
    file.make_current()
    assert table("run", "--measure", "clear", by="module")[1][-1].endswith("n=2 3/? missions not applicable 1")
    assert "games begun, less those to which clear does not apply." in Path("table.md").read_text()


def test_a_swept_value_selects_setups():
    store("run", *(setups := [played("W", condition=f"t={value}") for value in (0, 0.5, 1)]))
    folder = RunFolder(Path("run"))
    swept = {planned.setup.setup_id: {"t": value} for (planned, _), value in zip(setups, (0, 0.5, 1), strict=True)}
    folder.write_record(folder.record().model_copy(update={"swept": swept}))
    assert picked(rows_of("results", "run", "--only", "t=1.0"), "condition") == [("t=1",)]
    assert [row["candidate"]["condition"] for row in rows_of("compare", "run", "--baseline", "t=0")] == ["t=0.5", "t=1"]


def test_names_stay_text_in_latex():
    store("run", *(played("W T", name, name, condition=name) for name in NAMES))
    assert cli("results", "run", "--export", "t.tex").exit_code == 0
    text = Path("t.tex").read_text()
    assert r"\textbackslash{}input\{x\} 100\% \#1 \$a\_b\textasciicircum{}c\$ \& \textasciitilde{} -{}-" in text
    assert (r"Zoë\texttt{\char18} \textbackslash{}u6a21" in text, "\x1b" in text) == (True, False)
    assert r"1/2 & 50.0\% & 9.5--90.5" in text


@pytest.mark.slow
@pytest.mark.skipif(not (shutil.which("pdflatex") and shutil.which("pdftotext")), reason="LaTeX is not installed")
def test_every_kind_of_table_compiles_and_loses_no_row():
    store("run", *(played("W T " * 5, name, name) for name in NAMES))
    kinds = ("--by=seed", "--matrix", "--table=suite", "--table=module")
    for number, kind in enumerate(kinds):
        assert cli("results", "run", kind, "--export", f"{number}.tex").exit_code == 0
    inputs = "".join(rf"\input{{{number}}}" for number in range(len(kinds)))
    Path("paper.tex").write_text(
        rf"\documentclass{{article}}\usepackage{{booktabs,graphicx}}\begin{{document}}{inputs}\end{{document}}"
    )
    log = subprocess.run(["pdflatex", "-halt-on-error", "paper"], capture_output=True, check=True).stdout
    assert (b"Overfull" in log, b"too large" in log) == (False, False)
    text = subprocess.run(["pdftotext", "-layout", "paper.pdf", "-"], capture_output=True, check=True, text=True).stdout
    assert (text.count(" 1/1 "), text.count(" 0/1 "), r"\input{x} 100% #1" in text) == (25, 25, True)
