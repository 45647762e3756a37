"""Other people's data, which is not in this repository. Tests that need it skip without it."""

import json
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
DATA = ROOT.parent / "shared" / "data"
needs_shared_data = pytest.mark.skipif(not DATA.is_dir(), reason="the recorded GPTNT data is not in ../shared/data")


def json_lines(path):
    return [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()] if path.exists() else []
