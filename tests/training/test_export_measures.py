"""Choosing examples by a score or a column."""

import shutil
from pathlib import Path

import pytest

from gptnt_ray.results.folder import RunFolder
from gptnt_ray.results.scores import Score, ScoreFile
from mocks.projects import cli, write_manifest, write_player
from mocks.provider import cuts_wires_234
from tests.training.test_export import SMALL, export, refusal

pytestmark = pytest.mark.slow


def score(name, by_game, folder="run", version="v1"):
    file = ScoreFile(RunFolder(Path(folder)), name, version)
    for game_id, scores in by_game.items():
        file.add(game_id, scores)
    file.make_current()


@pytest.fixture
def ids(provider, without_ray):
    """Four wins, each with two turns of the Defuser's and one of the Expert's."""
    write_player(provider, capabilities=SMALL)
    provider.answer = cuts_wires_234()
    assert cli("run", write_manifest(attempts_per_mission=4, reflections=False), "--output", "run").exit_code == 0
    return sorted(RunFolder(Path("run")).files(finished=True))


def test_a_measure_gives_each_example_a_value_and_chooses_among_them(ids):
    def values(*arguments, output="out.jsonl"):
        rows = export("--official", *arguments, output=output)
        return [(ids.index(row["game_id"]), row["role"][0], row["step"], row.get("value")) for row in rows]

    def said(*arguments):
        return cli("export", "run", "--official", "--output", "out.jsonl", *arguments).stderr

    score("fair", {ids[0]: [Score(value=0.25)], ids[1]: [Score(value=1)], ids[2]: [Score(value=None)]})
    assert values("--measure=fair", "--role=expert") == [(0, "e", 1, 0.25), (1, "e", 1, 1)]
    assert values("--measure=fair", "--max=0.25", "--role=expert", output="out.parquet") == [(0, "e", 1, 0.25)]
    for cause in ("no score fair yet (see `score`): 1", "fair does not apply: 1", "outside --min and --max: 3"):
        assert cause in said("--measure=fair", "--min=0.5")
    assert values("--measure=turns", "--conversations", "--role=defuser") == [(n, "d", 2, 2) for n in range(4)]

    by_step = [Score(name="ok", role="defuser", step=step, value=value) for step, value in ((1, 0), (2, 1))]
    score("judge", {ids[0]: by_step, ids[1]: [by_step[1], Score(name="ok", role="expert", value=0.5)]})
    assert values("--measure=judge.ok", "--min=0.5") == [(0, "d", 2, 1), (1, "d", 2, 1), (1, "e", 1, 0.5)]
    assert "turns that have no value of judge.ok: 2" in said("--measure=judge.ok")
    assert values("--measure=judge.ok", "--conversations") == [(0, "d", 2, 0.5), (1, "d", 2, 1), (1, "e", 1, 0.5)]

    # No condition lets an unscored game through.
    assert values("--where", "fair is null or turns > 0", "--role=expert") == [(n, "e", 1, None) for n in range(3)]
    assert values("--where", 'fair > avg(fair) and "judge.ok" > 0', "--role=expert") == [(1, "e", 1, None)]
    assert "no score fair yet (see `score`): 1" in said("--where", "not fair > 0.5")

    score("turns", {ids[3]: [Score(value=9)]})
    assert values("--where", '"score=turns" > "column=turns"', "--role=expert") == [(3, "e", 1, None)]
    shutil.copytree("run", "other")
    score("fair", {ids[0]: [Score(value=1)]}, "other", "v2")
    for arguments, problem in (
        (["--where", "turns > 1"], "turns is a score and a column"),
        (["--where", "judge.ok > 0"], 'in double quotes: "fair", "judge.ok"'),
        (["other", "--where", "fair > 0"], "unlike versions"),
        (["--measure", "fare"], "Did you mean 'fair'"),
        (["--min", "1"], "need --measure"),
        (["--measure", "fair", "--min", "nan"], "no value is at least"),
    ):
        assert problem in refusal(*arguments)
