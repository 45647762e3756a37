"""The commands and code blocks of every page work. CONTRIBUTING.md says how to write them."""

import shutil
from pathlib import Path
from unittest.mock import patch

import pytest

from gptnt_ray.players import module_types as adding
from gptnt_ray.players.reference.skills import SKILLS
from gptnt_ray.rules.manual.manual import EXTRA_PAGES
from gptnt_ray.simulator.modules import MODULE_TYPES
from tests.docs.pages import PAGES, blocks
from tests.docs.reader import follow, is_shown
from tests.support.shared import ROOT

TUTORIAL = "docs/tutorial.md"
pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def with_examples():
    Path("examples").symlink_to(ROOT / "examples")
    with patch.dict(MODULE_TYPES), patch.dict(EXTRA_PAGES), patch.dict(SKILLS), patch.dict(adding._added):
        yield


@pytest.fixture
def after_the_tutorial(without_ray, tmp_path_factory):
    kept = tmp_path_factory.getbasetemp() / "after-the-tutorial"
    if not kept.exists():
        follow(TUTORIAL)
        shutil.copytree(".", kept, ignore=shutil.ignore_patterns("examples"))
    shutil.copytree(kept, ".", dirs_exist_ok=True)


@pytest.mark.parametrize("page", ["README.md", TUTORIAL])
def test_first_steps(page, ray_instance, no_actor_is_left):
    follow(page)


@pytest.mark.parametrize("page", [page for page in PAGES if page not in ("README.md", TUTORIAL) and blocks(page)])
def test_page(page, after_the_tutorial):
    follow(page)


def test_output_must_be_what_was_printed():
    printed = "Solved   11/11  in 3 s\nlost 0\n"
    assert is_shown("Solved 11/11 in ...\n...\nlost 0", printed)
    assert not is_shown("Solved 10/11 in ...", printed)
    assert not is_shown("Solved", printed)
    assert not is_shown("lost 0\nSolved ...", printed)
