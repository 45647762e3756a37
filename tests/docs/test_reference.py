"""The reference, the contents and the citation agree with the code."""

import re
import tomllib

import pytest
import yaml

import gptnt_ray
from mocks.projects import stored_run
from scripts.write_reference import pages
from tests.docs.pages import PAGES, links
from tests.support.shared import ROOT


@pytest.mark.slow
def test_the_generated_pages_are_up_to_date():
    outdated = [path.name for path, text in pages().items() if path.read_text("utf-8") != text]
    assert outdated == [], "Run: .venv/bin/python -m scripts.write_reference"


def test_every_column_is_described():
    stored_run(players=["reference"])
    run = gptnt_ray.load("run")
    columns = {name for table in (run.games, run.steps, run.modules, run.scores) for name in table.collect_schema()}
    assert columns - set(re.findall(r"`(\w+)`", (ROOT / "docs/reference/tables.md").read_text("utf-8"))) == set()


def test_the_contents_and_the_site_list_every_page_in_one_order():
    nav = tomllib.loads((ROOT / "zensical.toml").read_text())["project"]["nav"]
    first, *rest = re.findall(r"[\w/-]+\.md", str(nav))
    assert sorted(f"docs/{page}" for page in (first, *rest)) == [page for page in PAGES if page.startswith("docs/")]
    assert links(f"docs/{first}") == rest


def test_the_citation_and_the_changelog_are_of_this_version():
    citation = yaml.safe_load((ROOT / "CITATION.cff").read_text())
    assert (
        citation["version"] in re.findall(r"^## ([\d.]+)", (ROOT / "CHANGELOG.md").read_text("utf-8"), re.MULTILINE)[:1]
    )
    assert citation["version"] == gptnt_ray.__version__
