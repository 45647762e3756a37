"""Every link leads somewhere, and every page can be found."""

import os
import subprocess
from urllib.parse import unquote, urlsplit

import pytest

from tests.docs.pages import PAGES, anchors, links
from tests.support.shared import ROOT


def target(page, link):
    path = unquote(urlsplit(link).path)
    return os.path.normpath(os.path.join(os.path.dirname(page), path)) if path else page  # noqa: PTH118, PTH120


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_to_files_and_headings(page):
    local = {link: target(page, link) for link in links(page) if not urlsplit(link).scheme}
    assert [link for link, path in local.items() if not (ROOT / path).exists()] == []
    assert [link for link, path in local.items() if "#" in link and urlsplit(link).fragment not in anchors(path)] == []
    if page.startswith("docs/"):  # the site holds nothing else
        assert [link for link, path in local.items() if not path.startswith("docs/")] == []


def test_pages_that_the_code_names_exist():
    search = ["grep", "-rhoIE", r"docs/[a-z/-]+\.md", "--exclude=*.md", "gptnt_ray", "examples", "scripts", "configs"]
    named = subprocess.run([*search, "Dockerfile", "cluster.yaml"], cwd=ROOT, capture_output=True, text=True).stdout
    assert set() < set(named.split()) <= set(PAGES)
