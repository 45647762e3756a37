"""A user's files have a stable digest, and their temporary copy does not outlive its process."""

import os
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import psutil
import pytest

import gptnt_ray
from gptnt_ray.usercode.code import Code
from mocks.projects import write
from tests.support.shared import ROOT

OWNER = """\
from gptnt_ray.usercode.code import Code

with Code({"agent.py": b""}).active():
    import agent
print(agent.__file__, flush=True)
input()
"""
AGENT = """\
from gptnt_ray import Player

def says_where_it_is(message, situation):
    with open({log!r}, "a") as log:
        print(__file__, file=log)
    return message

player = Player.create(speaker=says_where_it_is, name="mine")
"""


def guards_of(folder):
    return [each for each in psutil.process_iter(["cmdline"]) if str(folder) in (each.info["cmdline"] or ())]


def test_the_digest_is_that_of_the_first_release():
    files = {"a.py": b"\xef\xbb\xbfa = 1\r\n", "b.bin": b"\xff\xfe\x00\r\x80\r\n", "c.txt": b"\xff\xfea\x00\r\x00"}
    assert Code(files).digest == "5f23dbfa765e420a29bedb4bd7ec467d"


@pytest.mark.slow
@pytest.mark.parametrize("number", [None, signal.SIGTERM, signal.SIGKILL], ids=["exit", "term", "kill"])
def test_the_copy_is_removed_however_its_process_ends(project, number):
    environment = os.environ | {"TMPDIR": str(project), "PYTHONPATH": str(ROOT)}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", OWNER], env=environment, start_new_session=True, **pipes) as owner:
        copy = Path(owner.stdout.readline().strip())
        [folder] = project.glob("gptnt-code-*")
        [guard] = guards_of(folder)
        assert copy.is_file()
        assert copy.is_relative_to(folder)
        if number is None:
            owner.communicate("\n")
        else:
            guard.terminate()  # a job scheduler signals every process of the job
            os.killpg(owner.pid, number)
            owner.wait()
    guard.wait(60)
    assert list(project.iterdir()) == []


@pytest.mark.usefixtures("ray_instance", "no_actor_is_left")
def test_a_run_on_ray_leaves_no_copy(project, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    write("located_agent.py", AGENT.format(log=str(project / "places")))
    only = {"modules": "Wires", "seeds": 234}
    gptnt_ray.run(["located_agent:player"], suites="single-self-sync", only=only, output="run")
    copies = {Path(line) for line in Path("places").read_text().splitlines()}
    folders = {parent for copy in copies for parent in copy.parents if parent.name.startswith("gptnt-code-")}
    assert {folder.parent for folder in folders} == {Path(tempfile.gettempdir())}
    psutil.wait_procs([guard for folder in folders for guard in guards_of(folder)], timeout=60)
    assert [folder for folder in folders if folder.exists()] == []
