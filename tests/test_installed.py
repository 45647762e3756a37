"""The product as a user gets it: built, installed elsewhere, and started in an empty folder."""

import os
import re
import subprocess
import sys
import zipfile
from types import SimpleNamespace

import pytest

from tests.support.namespaces import can_isolate
from tests.support.shared import ROOT

pytestmark = pytest.mark.ray
TRACED_BESIDE_ANOTHER_INTERFACE = (
    "ip link set lo up && ip link add near type veth peer name far && ip addr add 192.0.2.1/24 dev near"
    " && ip link set near up && ip link set far up"
    ' && exec strace -f --seccomp-bpf -qq -e trace=bind,connect,sendto,sendmsg,sendmmsg -o ../trace "$@"'
)


@pytest.fixture(scope="module")
def quickstart(tmp_path_factory):
    """One run from the wheel, with its sockets traced where that is possible."""
    folder = tmp_path_factory.mktemp("installed")
    build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", folder / "dist"]
    subprocess.run(build, cwd=ROOT, check=True, capture_output=True)
    with zipfile.ZipFile(*(folder / "dist").iterdir()) as wheel:
        wheel.extractall(folder / "site")
    for name in ("empty", "home"):
        (folder / name).mkdir()

    def run(*command):
        environment = os.environ | {"PYTHONPATH": str(folder / "site"), "HOME": str(folder / "home"), "CONFIGS": ""}
        return subprocess.run(command, cwd=folder / "empty", env=environment, capture_output=True, text=True)

    shipped = run(sys.executable, "-c", "from gptnt_ray.config.lookup import SHIPPED; print(SHIPPED)").stdout
    tracer = ["unshare", "--net", "sh", "-c", TRACED_BESIDE_ANOTHER_INTERFACE, "sh"] if can_isolate() else []
    result = run(*tracer, sys.executable, "-m", "gptnt_ray", "run")
    assert result.returncode == 0, result.stderr
    return SimpleNamespace(folder=folder, shipped=shipped, output=result.stdout)


def test_the_wheel_plays_the_quickstart_in_an_empty_folder(quickstart):
    assert quickstart.shipped.startswith(str(quickstart.folder))
    assert "11/11" in quickstart.output
    assert list((quickstart.folder / "home").iterdir()) == []


@pytest.mark.skipif(not can_isolate(), reason="needs root, unshare, ip and strace")
def test_a_run_stays_on_loopback_on_a_host_with_another_interface(quickstart):
    trace = (quickstart.folder / "trace").read_text(errors="replace")
    addresses = set(re.findall(r'(?:inet_addr\(|inet_pton\(AF_INET6, )"(.+?)"', trace))
    assert addresses
    assert addresses <= {"127.0.0.1", "::1", "::ffff:127.0.0.1"}
    assert "htons(53)" not in trace
