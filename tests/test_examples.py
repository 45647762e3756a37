"""Every example runs as it stands, with no key."""

import runpy
import shutil
from pathlib import Path

import pytest

from gptnt_ray.project.lookup import SHIPPED
from tests.support.projects import cli

pytestmark = pytest.mark.usefixtures("ray_instance", "no_actor_is_left")
EXAMPLES = SHIPPED / "examples"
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


@pytest.mark.parametrize("name", sorted(path.name for path in EXAMPLES.glob("*.*")))
def test_example(name, capsys):
    copy = Path(shutil.copy(EXAMPLES / name, name))
    if copy.suffix == ".py":
        runpy.run_path(name, run_name="__main__")
        printed = capsys.readouterr().out
    else:
        result = cli("arena", name)
        assert result.exit_code == 0
        printed = result.stdout
    assert PRINTS[name] in printed
