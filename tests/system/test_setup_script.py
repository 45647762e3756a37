"""`scripts/setup` installs only when something is missing. Its installers are mocks here, so no network is needed."""

import shutil
import subprocess
from pathlib import Path

import pytest

from mocks.projects import write
from tests.support.shared import ROOT


@pytest.fixture(autouse=True)
def _checkout():
    for folder in ("scripts", "lockfiles"):
        shutil.copytree(ROOT / folder, folder, ignore=shutil.ignore_patterns("__pycache__"))
    shutil.copy(ROOT / "pyproject.toml", ".")
    write(".venv/bin/python", "#!/bin/sh\n[ $3 = --version ] || [ ! -e offline ]\n").chmod(0o755)
    write(".venv/bin/uv", '#!/bin/sh\necho "$@" >>installs\n').chmod(0o755)


def installed_by(*command):
    log = write("installs", "")
    subprocess.run(command, check=True, capture_output=True)
    return [Path(word).stem for word in log.read_text().split() if word.endswith(".txt")]


@pytest.mark.parametrize("extra", ["dev", "cluster"])
def test_run_installs_nothing_after_a_fuller_setup(extra):
    assert installed_by("scripts/setup", f"--{extra}") == [f"requirements-{extra}"]
    assert installed_by("scripts/run") == []
    plain, fuller = (Path(f"lockfiles/requirements{name}.txt").read_text() for name in ("", f"-{extra}"))
    assert set(plain.splitlines()) < set(fuller.splitlines())


def test_each_lock_file_is_installed_once():
    assert installed_by("scripts/run") == ["requirements"]
    assert installed_by("scripts/setup", "--dev") == ["requirements-dev"]
    assert installed_by("scripts/setup", "--cluster") == ["requirements-cluster"]
    assert installed_by("scripts/setup", "--dev") == []


def test_changed_pins_are_installed_and_so_are_the_old_ones_on_the_way_back():
    installed_by("scripts/setup", "--dev")
    pins = Path("lockfiles/requirements.txt")
    before = pins.read_text()
    write(pins, f"{before}another==1\n")
    assert installed_by("scripts/run") == ["requirements"]
    write(pins, before)
    assert installed_by("scripts/setup", "--dev") == ["requirements-dev"]


def test_a_failed_install_is_tried_again():
    offline = write("offline", "")
    with pytest.raises(subprocess.CalledProcessError):
        installed_by("scripts/setup", "--dev")
    offline.unlink()
    assert installed_by("scripts/run") == ["requirements"]
