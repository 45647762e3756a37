"""A child process that ends, with all of its own children, however this process ends."""

import asyncio
import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import IO

from gptnt_ray.system import guard


class GuardedProcess:
    def __init__(
        self, command: Sequence[str], *, environment: Mapping[str, str], log: IO[bytes], folder: Path | None = None
    ) -> None:
        self._guard = subprocess.Popen(
            [sys.executable, "-I", guard.__file__, *command],
            cwd=folder,
            env=environment,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=log,
        )
        self._gone = asyncio.create_task(asyncio.to_thread(self._follow))

    @property
    def is_alive(self) -> bool:
        return not self._gone.done()

    async def wait(self) -> None:
        await asyncio.shield(self._gone)

    async def end(self) -> None:
        assert self._guard.stdin is not None
        self._guard.stdin.close()
        await self.wait()

    def _follow(self) -> None:
        assert self._guard.stdout is not None
        with self._guard.stdout as output:
            guard.end_if_unguarded(output.read())
        self._guard.wait()
