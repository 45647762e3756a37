"""Child processes and temporary folders that do not outlive this process, even if it is killed."""

import asyncio
import atexit
import os
import re
import secrets
import shutil
import sys
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from subprocess import PIPE, STDOUT, Popen
from typing import IO

from gptnt_ray.system import guard

_GUARD = (sys.executable, "-I", "-S", guard.__file__)
# A Unix socket's whole path has at most 103 bytes on macOS, and Ray adds 70 of them.
_FIT_FOR_SOCKETS = re.compile(r"/[\w./-]{,31}", re.ASCII)


def guarded_folder(prefix: str, parent: str | None = None) -> Path:
    """Make a private temporary folder that is removed however this process ends."""
    folder = Path(parent or tempfile.gettempdir(), prefix + secrets.token_hex(8))
    process = Popen([*_GUARD, "remove", folder], stdin=PIPE, stdout=PIPE, stderr=STDOUT)
    assert process.stdin is not None
    assert process.stdout is not None
    with process.stdout:
        answer = process.stdout.readline()
    if answer != b"ready\n":
        raise OSError(f"the process that removes {folder} did not start: {answer!r}")
    if sys.platform != "win32":
        process.wait()  # for the half that the guard has forked from
    folder.mkdir(mode=0o700)  # only now, so that it is never unguarded
    atexit.register(process.stdin.close)  # which also keeps it open until then
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return folder


def own_folder(parent: Path) -> Path:
    """Give a lasting folder in a shared one, which only this user can open."""
    if sys.platform == "win32":  # each user has a temporary folder of their own
        return parent
    folder = parent / f"gptnt-ray-{os.getuid()}"
    parent.mkdir(parents=True, exist_ok=True)
    with suppress(FileExistsError):
        folder.mkdir(mode=0o700)
    found = folder.lstat()
    if found.st_uid == os.getuid() and not found.st_mode & 0o077:
        return folder
    return Path(tempfile.mkdtemp(prefix="gptnt-ray-", dir=parent))  # someone else has taken that name


@cache
def path_for_sockets(folder: str) -> str:
    """Give a path to a folder that is short and plain enough to have Unix sockets under it.

    If its own is not, this is a link that only this user can reach, and that lasts as long as this process.
    """
    if sys.platform == "win32" or _FIT_FOR_SOCKETS.fullmatch(folder):
        return folder
    target = Path(folder).absolute()
    try:
        target.mkdir(parents=True, exist_ok=True)
        link = guarded_folder("gptnt-", "/tmp") / "tmp"
        link.symlink_to(target)
    except OSError as error:
        advice = "Set TMPDIR to a folder whose path has at most 32 plain characters."
        raise OSError(f"{folder} cannot hold Unix sockets, and no link to it can be made: {error}. {advice}") from None
    return str(link)


class GuardedProcess:
    """A child process that ends, with all of its own children, however this process ends."""

    def __init__(
        self, command: Sequence[str], *, environment: Mapping[str, str], log: IO[bytes], folder: Path | None = None
    ) -> None:
        if environment.get("TMPDIR"):  # engines make Unix sockets there
            environment = {**environment, "TMPDIR": path_for_sockets(environment["TMPDIR"])}
        self._guard = Popen(
            [*_GUARD, "run", *command], cwd=folder, env=environment, stdin=PIPE, stdout=PIPE, stderr=log
        )
        self._gone = asyncio.create_task(asyncio.to_thread(self._follow))

    @property
    def is_alive(self) -> bool:
        return not self._gone.done()

    async def wait(self) -> None:
        """Wait until the process and its children are gone."""
        await asyncio.shield(self._gone)

    async def end(self) -> None:
        """End the process and its children, and wait for that."""
        assert self._guard.stdin is not None
        self._guard.stdin.close()
        await self.wait()

    def _follow(self) -> None:
        assert self._guard.stdout is not None
        with self._guard.stdout as output:
            guard.end_if_unguarded(output.read())
        self._guard.wait()
