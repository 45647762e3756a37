"""Every example runs as it stands, with no key."""

import importlib
import runpy
import shutil
import sys
from pathlib import Path
from unittest.mock import patch

import pytest

import gptnt_ray
from gptnt_ray.config.lookup import SHIPPED
from gptnt_ray.players import module_types as adding
from gptnt_ray.players.reference.skills import SKILLS
from gptnt_ray.rules.manual.manual import EXTRA_PAGES
from gptnt_ray.sdk import KtaneMissionSpec
from gptnt_ray.simulator.modules import MODULE_TYPES
from mocks.projects import cli, freeze_suite, plan_of, write

on_ray = pytest.mark.usefixtures("ray_instance", "no_actor_is_left")
EXAMPLES = SHIPPED / "examples"
WITHOUT_RAY = ["first_game.py", "hooks.py", "instructions.py", "new_module.py"]
PRINTS = {
    "ablations.yaml": "Corrected for 4 comparisons.",
    "arena.yaml": "The candidate is worse",
    "first_game.py": "Outcome: solved. Strikes: 0.",
    "hooks.py": "- expert: Cut the fourth wire.",
    "instructions.py": 'Reading back: "Cut the fourth wire."',
    "new_module.py": "solved",
    "partner_profile.py": "Your partner was the Expert in 3 earlier games",
    "swapped_part.py": "Expert 1: Cut the fourth wire. Over.",
}


@pytest.fixture(autouse=True)
def no_module_type_is_left():
    with patch.dict(MODULE_TYPES), patch.dict(EXTRA_PAGES), patch.dict(SKILLS), patch.dict(adding._added):
        yield


@pytest.mark.slow
@pytest.mark.parametrize("name", WITHOUT_RAY)
def test_example(name, capsys):
    check_example(name, capsys)


@on_ray
@pytest.mark.parametrize("name", sorted(path.name for path in EXAMPLES.glob("*.*") if path.name not in WITHOUT_RAY))
def test_example_on_ray(name, capsys):
    check_example(name, capsys)


def check_example(name, capsys):
    copy = Path(shutil.copy(EXAMPLES / name, name))
    if copy.suffix == ".py":
        runpy.run_path(name, run_name="__main__")
        printed = capsys.readouterr().out
    else:
        result = cli("arena", name)
        assert result.exit_code == 0
        printed = result.stdout
    assert PRINTS[name] in printed


@on_ray
@pytest.mark.parametrize("run_name", ["__main__", "tanks"])
def test_a_new_module_type_reaches_ray_and_its_code_is_in_the_identity(run_name, monkeypatch):
    source = (EXAMPLES / "new_module.py").read_text().partition('if __name__ == "__main__"')[0]
    freeze_suite([KtaneMissionSpec(seed=1, components=["Tanks"], time_limit=90, optional_widgets=3)])
    monkeypatch.syspath_prepend(Path.cwd())

    def add(text):
        write("tanks.py", text)
        sys.modules.pop("tanks", None)
        importlib.import_module("tanks") if run_name == "tanks" else runpy.run_path("tanks.py", run_name=run_name)
        return plan_of(suites="mine", only=None, players=["reference"]).games.keys()

    other, ids = add(source.replace("Press the", "Open the")), add(source)
    with pytest.warns(UserWarning, match="lacks Tanks"):
        games = gptnt_ray.run("reference", suites="mine").games.collect()
    assert games.select("game_id", "outcome").rows() == [(*ids, "solved")]
    assert ids != other
