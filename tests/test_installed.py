"""The product as a user gets it: built, installed elsewhere, and started in an empty folder."""

import os
import re
import shutil
import subprocess
import sys
import zipfile

import pytest

from tests.support.shared import ROOT


def can_isolate():
    tools = all(map(shutil.which, ("unshare", "ip", "strace")))
    return tools and subprocess.run(["unshare", "--net", "strace", "-o", os.devnull, "true"]).returncode == 0


def test_the_wheel_plays_the_quickstart_in_an_empty_folder(project):
    build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", project / "dist"]
    subprocess.run(build, cwd=ROOT, check=True, capture_output=True)
    with zipfile.ZipFile(*(project / "dist").iterdir()) as wheel:
        wheel.extractall(project / "site")
    empty, home = project / "empty", project / "home"
    empty.mkdir()
    home.mkdir()

    def python(*arguments):
        environment = os.environ | {"PYTHONPATH": str(project / "site"), "HOME": str(home)}
        return subprocess.run([sys.executable, *arguments], cwd=empty, env=environment, capture_output=True, text=True)

    assert python("-c", "from gptnt_ray.project.lookup import SHIPPED; print(SHIPPED)").stdout.startswith(str(project))
    result = python("-m", "gptnt_ray", "run")
    assert result.returncode == 0, result.stderr
    assert "11/11" in result.stdout
    assert list(home.iterdir()) == []


@pytest.mark.skipif(not can_isolate(), reason="needs root, unshare, ip and strace")
def test_a_run_stays_on_loopback_on_a_host_with_another_interface(project):
    script = (
        "ip link set lo up && ip link add near type veth peer name far && ip addr add 192.0.2.1/24 dev near"
        " && ip link set near up && ip link set far up"
        ' && exec strace -f --seccomp-bpf -qq -e trace=bind,connect,sendto,sendmsg,sendmmsg -o trace "$@"'
    )
    run = [sys.executable, "-m", "gptnt_ray", "run", "only.limit=1"]
    subprocess.run(["unshare", "--net", "sh", "-c", script, "sh", *run], check=True, capture_output=True)
    trace = (project / "trace").read_text(errors="replace")
    addresses = set(re.findall(r'(?:inet_addr\(|inet_pton\(AF_INET6, )"(.+?)"', trace))
    assert addresses
    assert addresses <= {"127.0.0.1", "::1", "::ffff:127.0.0.1"}
    assert "htons(53)" not in trace
