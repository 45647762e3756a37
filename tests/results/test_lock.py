import errno
import fcntl
import re
import signal
import subprocess
import sys
from pathlib import Path
from threading import Event
from unittest.mock import Mock

import pytest

from gptnt_ray.config.errors import InputError
from gptnt_ray.results import lock
from gptnt_ray.results.lock import WriterLock

pytestmark = pytest.mark.slow
RUN = Path("run")
HOLDER = """
import pathlib
from gptnt_ray.results import lock
lock._RENEWALS_PER_LEASE = 1000
with lock.WriterLock(pathlib.Path("run")).held():
    print(flush=True)
    input()
"""


@pytest.fixture(autouse=True)
def no_flock(monkeypatch):
    monkeypatch.setattr(lock, "_RENEWALS_PER_LEASE", 1000)
    monkeypatch.setattr(fcntl, "flock", Mock(side_effect=OSError(errno.ENOSYS, "Function not implemented")))


def takes_and_frees():
    with WriterLock(RUN).held():
        was_held = WriterLock(RUN).is_held
    return was_held and not WriterLock(RUN).is_held


@pytest.mark.parametrize("code", [errno.ENOSYS, errno.ENOLCK, errno.ENOTSUP])
@pytest.mark.parametrize("leftover", ["", "4242\nanother-host\n"])
def test_a_leftover_lock_blocks_nothing(code, leftover):
    fcntl.flock.side_effect = OSError(code, "No flock here")
    RUN.mkdir()
    (RUN / ".lock").write_text(leftover)
    assert takes_and_frees()


def test_a_writer_on_a_mount_with_flock_keeps_us_out_until_it_is_killed():
    with subprocess.Popen([sys.executable, "-c", HOLDER], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        holder.stdout.readline()
        assert WriterLock(RUN).is_held
        with pytest.raises(InputError, match="another run is writing"), WriterLock(RUN).held():
            pass
        holder.kill()
    assert not WriterLock(RUN).is_held
    assert takes_and_frees()


@pytest.mark.parametrize("is_empty", [False, True])
def test_a_lease_from_another_host_or_a_power_cut_runs_out(is_empty, caplog, monkeypatch):
    monkeypatch.setattr(lock, "LEASE_S", 0.6)
    with WriterLock(RUN).held():
        elsewhere, changes = re.subn("host=.*", "host=another-host", (RUN / ".lease").read_text())
    (RUN / ".lease").write_text("" if is_empty else elsewhere)
    assert (changes, takes_and_frees()) == (1, True)
    assert "to be sure that the last run" in caplog.text


def test_a_writer_whose_lease_was_taken_stops():
    def lose_lease():
        with WriterLock(RUN).held():
            Path("taken").touch()
            Path("taken").replace(RUN / ".lease")
            Event().wait(30)

    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt):
        lose_lease()
    signal.signal(signal.SIGINT, before)
    assert (RUN / ".lease").exists()
