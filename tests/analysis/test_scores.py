import csv
import json
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import polars as pl
import pytest

from gptnt_ray.analysis.study import read_study
from gptnt_ray.analysis.summary import scores
from gptnt_ray.results.folder import RunFolder
from gptnt_ray.results.tables import update_tables
from mocks.projects import cli
from tests.support.shared import DATA, needs_shared_data
from tests.support.studies import HOSTILE, picked, played, rows_of, store

PUBLISHED = DATA / "gptnt/v1/submissions"


@pytest.mark.slow
@needs_shared_data
def test_published_bundles_give_their_published_counts_beside_a_run():
    bundles = [*PUBLISHED.glob("*single-pairwise*"), *PUBLISHED.glob("*single-solo*")]
    rows = rows_of("results", *bundles, store("run", played("W T", suite="single-pairwise-sync")))
    alone = [row for row in rows if row["expert"] in (row["defuser"], None)]
    assert picked(alone, "defuser", "solved", "games", "owed", "backend") == [
        ("a", 1, 2, 0, "simulator"),
        ("gemini-3-flash-preview", 23, 110, 0, "ktane"),
        ("qwen3-5-27b", 12, 110, 0, "ktane"),
        ("gemini-3-flash-preview", 14, 110, 0, "ktane"),
        ("qwen3-5-27b", 27, 110, 0, "ktane"),
    ]


@needs_shared_data
def test_a_bundles_crashed_and_missing_games_stand_beside_its_rate():
    [bundle] = PUBLISHED.glob("*gemini*multi-self-sync*")
    assert "0/10 0.0% 0.0-27.8" in " ".join(cli("results", bundle).stdout.split())
    Path("damaged").mkdir()
    shutil.copyfile(bundle / "submission.yaml", "damaged/submission.yaml")
    table = pl.read_parquet(bundle / "experiments.parquet").head(8)
    table.with_columns(is_hard_crash=pl.int_range(8) == 0).write_parquet("damaged/experiments.parquet")
    assert picked(rows_of("results", "damaged"), "games", "errors", "owed") == [(7, 1, 3)]


@needs_shared_data
@pytest.mark.parametrize(("other", "column"), [("*qwen*solo*", "defuser_name"), ("*gemini*parametric*", "suite_name")])
def test_a_row_of_another_player_or_suite_is_not_pooled_with_a_bundles_own(other, column):
    [stranger], [bundle] = PUBLISHED.glob(other), PUBLISHED.glob("*gemini*solo*")
    Path("mixed").mkdir()
    shutil.copyfile(bundle / "submission.yaml", "mixed/submission.yaml")
    tables = [pl.read_parquet(each / "experiments.parquet").head(1) for each in (bundle, stranger, bundle)]
    pl.concat(tables, how="diagonal_relaxed").write_parquet("mixed/experiments.parquet")
    result = cli("results", "mixed")
    assert (result.exit_code, f"row 2: {column} is" in result.stderr) == (2, True)


@needs_shared_data
def test_usage_that_a_bundle_has_lost_is_unknown_and_not_nothing():
    [row] = rows_of("results", *PUBLISHED.glob("*gemini*single-self-async*"))
    assert (row["input_tokens"], row["cost_usd"], row["mean_tokens"]) == (None, None, None)


def test_a_mean_is_unknown_unless_every_game_has_a_count():
    folders = [store(f"run{n}", played("W", usage=dict.fromkeys(("input_tokens", "output_tokens"), 5))) for n in (1, 2)]
    study = read_study([Path(each) for each in folders])
    assert picked(scores(study), "games", "mean_tokens", "mean_turns") == [(2, 10, 1)]
    lost = pl.when(pl.col("directory") == 0).then(pl.col("input_tokens", "turns"))
    partly = replace(study, games=study.games.with_columns(lost))
    assert picked(scores(partly), "games", "mean_tokens", "mean_turns") == [(2, None, None)]


def test_every_figure_of_a_setup():
    store("run", played("W T X X E .", modules=("Maze", "Wires", "Wires")))
    [row] = rows_of("results", "run")
    expected = {"games": 4, "solved": 1, "errors": 1, "owed": 2, "timeouts": 1, "strikeouts": 2, "mean_strikes": 1.5}
    assert row.items() >= {**expected, "modules_solved": 9, "modules_total": 12, "module_rate": None}.items()
    assert (row["module_rate_low"], row["module_rate_high"]) == (9 / 15, 12 / 15)
    assert row["module_ci_low"] < 9 / 15 < 12 / 15 < row["module_ci_high"]
    assert picked(
        rows_of("results", "run", "--by", "module"), "module", "solved", "games", "errors", "mean_strikes"
    ) == [
        ("Maze", 4, 4, 1, 0),
        ("Wires", 1, 4, 1, 1.5),
    ]


def test_a_second_run_adds_attempts_and_settles_errors():
    store("one", played("W E E"))
    store("two", played("T W E"))
    assert picked(rows_of("results", "one", "two"), "games", "missions", "errors", "owed") == [(3, 2, 1, 1)]


def test_pass_at_k_uses_the_missions_with_enough_attempts():
    store("run", played("WTTT TTTT WWT. W"))
    [row] = rows_of("results", "run", "--pass-at", 2, "--pass-at", 5)
    assert (row["pass_at_2"], row["pass_at_2_missions"], row["pass_at_5"]) == (
        pytest.approx((0.5 + 0 + 1) / 3),
        3,
        None,
    )
    assert "50.0% (12.5-87.5) on 3 missions" in cli("results", "run", "--pass-at", 2).stdout


def test_unlike_setups_are_told_apart_in_every_table():
    unlike = [{}, {"prompts": "other"}, {"condition": "careful"}, {"backend": "ktane", "privileged": True}]
    store("run", *(played("W T", **terms) for terms in unlike))
    assert picked(rows_of("results", "run", "--by", "condition,pairing"), "condition", "games")[2:] == [
        (None, 2),
        ("careful", 2),
    ]
    for command in ("results", "status"):
        lines = cli(command, "run").stdout.splitlines()
        assert len(set(lines[1:5])) == 4
        assert [sum(sign in line for line in lines[1:5]) for sign in ("[", "careful", "ktane", "*")] == [2, 1, 1, 1]


def test_the_matrix_has_a_cell_for_each_pairing_and_a_table_for_each_condition():
    pairs = [played("W W", "a", "b"), played("T E", "b", "a"), played("W T", "b", None)]
    store("run", *pairs, played("W T", "a", "b", condition="careful"))
    stock, careful, solo, _ = cli("results", "run", "--matrix").stdout.split("\n\n")
    assert [" ".join(line.split()) for line in stock.splitlines()[1:]] == [
        "Defuser \\ Expert a b",
        "a - 2/2 100.0% (34.2-100.0)",
        "b 0-1/2 0.0-50.0% (0.0-90.5), errors 1, owed 1 -",
    ]
    assert ("condition careful" in careful, "1/2" in careful, "1/2" in solo) == (True, True, True)


def test_exports_agree_and_keep_names_as_text():
    names = [*HOSTILE, " +1", "x;@SUM(1)|y"]
    store("run", *(played("W T", name, None) for name in names))
    result = cli("results", "run", *(f"--export=out/scores.{kind}" for kind in ("csv", "json", "parquet", "md")))
    rows, markdown = json.loads(Path("out/scores.json").read_text()), Path("out/scores.md").read_text()
    assert rows == [{**row, "format_version": 2} for row in rows_of("results", "run")]
    assert sorted(row["defuser"] for row in rows) == sorted(names)
    parquet = pl.read_parquet("out/scores.parquet")
    assert ([row | {"swept": {}} for row in parquet.to_dicts()], parquet.schema["expert"]) == (rows, pl.String)
    with Path("out/scores.csv").open(newline="") as file:
        assert picked(list(csv.DictReader(file)), "defuser", "rate") == [
            (name, "0.5") for name in (r"\x1b[2Jwiped\x9b", "' +1", HOSTILE[0], "'=1+1", "x;'@SUM(1)|y")
        ]
    assert ("<script" in markdown, "&lt;script&gt;" in markdown, r"\|y" in markdown) == (False, True, True)
    assert r"\x1b[2Jwiped\x9b" in result.stdout
    for text in (result.stdout, markdown, cli("results", "run", "--json").stdout):
        assert {"\x1b", "\x9b"}.isdisjoint(text)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["runs/one", "--export", "scores.xlsx"], "unknown ending '.xlsx'"),
        (["runs/one", "--export", "runs/one/run.json"], "belongs to the results"),
        (["runs/one", "--by", "modul"], "Did you mean 'module'"),
        (["runs"], "Did you mean runs/one"),
    ],
)
def test_bad_input_to_results_is_named(arguments, message):
    store("runs/one", played("W"))
    result = cli("results", *arguments)
    assert (result.exit_code, message in result.stderr) == (2, True)
    assert picked(rows_of("results", "runs/one"), "solved") == [(1,)]


@needs_shared_data
@pytest.mark.parametrize("run", ["all/one", "all/march/week/one"])
def test_a_run_beside_bundles_is_never_passed_over(run):
    shutil.copytree(*PUBLISHED.glob("*gemini*multi-self-sync*"), "all/bundle")
    store(run, played("W"))
    result = cli("results", "all")
    assert (result.exit_code, f"Did you mean {run}?" in result.stderr) == (2, True)


@pytest.mark.parametrize(("command", "table"), [("results", "steps"), ("why", "modules")])
def test_damage_inside_a_table_is_named(command, table):
    update_tables(RunFolder(Path(store("run", played("W T", usage={"calls_in_flight": 1})))))
    content = Path(f"run/{table}.parquet").read_bytes()
    footer = len(content) - 8 - int.from_bytes(content[-8:-4], "little")
    Path(f"run/{table}.parquet").write_bytes(content[:4].ljust(footer, b"\xff") + content[footer:])
    result = cli(command, "run")
    assert (result.exit_code, "a table is damaged" in result.stderr) == (2, True)


@pytest.mark.slow
def test_scoring_a_run_needs_no_heavy_library():
    update_tables(RunFolder(Path(store("run", played("WT WW TT")))))
    code = (
        "import sys; from gptnt_ray.cli.main import main; main(['results', 'run'], standalone_mode=False);"
        "print({'scipy', 'pydantic_ai', 'ray'} & set(sys.modules))"
    )
    output = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout
    assert ("3/6" in output, output.splitlines()[-1]) == (True, "set()")
