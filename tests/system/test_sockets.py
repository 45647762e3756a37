"""Unix sockets under a temporary folder whose path is too long for them."""

import asyncio
import os
import socket
import sys
from pathlib import Path

import pytest

from gptnt_ray.system.guarded import GuardedProcess, own_folder, path_for_sockets

RAYS_PART = "ray/session_2026-12-31_13-22-02_123456_4194304/sockets/plasma_store.1"


@pytest.mark.parametrize("name", ["0" * 68, "é", "a b", "not/there/yet"])
def test_rays_longest_socket_fits_and_is_in_the_users_folder(name):
    link = Path(path_for_sockets(str(Path(name).absolute())))
    (link / RAYS_PART).parent.mkdir(parents=True)
    with socket.socket(socket.AF_UNIX) as opened:
        opened.bind(str(link / RAYS_PART).encode("ascii"))
    assert Path(name, RAYS_PART).is_socket()
    assert len(str(link / RAYS_PART)) <= 103
    assert link.parent.stat().st_mode & 0o777 == 0o700


def test_a_short_path_is_used_as_it_is_unless_ray_cannot_encode_it(tmp_path):
    assert path_for_sockets("/tmp") == "/tmp"
    assert Path(path_for_sockets("é")).resolve() == tmp_path.resolve() / "é"


def test_a_folder_that_cannot_be_made_is_named(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(OSError, match=r"file/inside cannot hold Unix sockets.* Set TMPDIR"):
        path_for_sockets(f"{tmp_path}/file/inside")


def test_an_engine_can_make_a_socket_in_its_temporary_folder(tmp_path):
    folder = tmp_path / ("0" * 100)
    script = "import socket, tempfile; socket.socket(socket.AF_UNIX).bind(tempfile.gettempdir() + '/engine')"

    async def run():
        environment = os.environ | {"TMPDIR": str(folder)}
        with Path("log").open("wb") as log:
            process = GuardedProcess([sys.executable, "-c", script], environment=environment, log=log)
        await process.wait()
        await process.end()

    asyncio.run(run())
    assert (folder / "engine").is_socket()


@pytest.mark.parametrize("flaw", ["open", "link", "another user's"])
def test_a_folder_that_others_could_read_is_not_taken_as_this_users_own(tmp_path, flaw):
    usual = own_folder(tmp_path)
    assert own_folder(tmp_path) == usual
    if flaw == "open":
        usual.chmod(0o755)
    elif flaw == "link":
        usual.symlink_to(usual.rename(tmp_path / "elsewhere"))
    elif os.getuid():
        pytest.skip("only root can give a folder away")
    else:
        os.chown(usual, 12345, -1)
    other = own_folder(tmp_path)
    assert (other != usual, other.parent, other.stat().st_mode & 0o777) == (True, tmp_path, 0o700)
