import os
from pathlib import Path

import pytest

from gptnt_ray.system.ray_internals import JOB_VARIABLE
from mocks.projects import cli, games_in, write_manifest

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("change", [{"only": {"modules": ["Wires"], "seeds": [286]}}, {"budget_usd": 5}])
def test_a_job_does_not_take_what_may_be_another_projects_folder(change, project, without_ray, monkeypatch):
    def job(package, *options, **keys):
        (copy := project / "runtime_resources" / package).mkdir(parents=True)
        monkeypatch.chdir(copy)
        return cli("run", write_manifest(players=["reference"], **keys), *options)

    os.environ.update({"HOME": str(project), JOB_VARIABLE: "{}"})
    folder = project / "output/batch"
    assert job("first").exit_code == 0
    assert "0 of 1 games to play" in job("again", rooms=3).output
    assert cli("status", "batch.yaml").exit_code == 0
    before = (folder / "run.json").read_bytes()

    other = job("other", **change)
    assert (other.exit_code, f"--output {folder}" in other.output) == (2, True)
    assert ((folder / "run.json").read_bytes(), len(games_in(folder))) == (before, 1)
    assert job("told", "--output", folder, **change).exit_code == 0
    assert not Path("output").exists()
