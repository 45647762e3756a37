"""Run a command again and again, as a user would, while its actors and its driver are killed."""

import math
import random
import signal
import subprocess
import sys
import threading
from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from time import monotonic

import psutil

from mocks.actors import actor_processes
from scripts.chaos.model import NUMBER, NumberedModel

BLOWS = ("GameActor", "PlayerActor", "SIGKILL", "outage", "SIGINT", "GameActor", "long outage", "SIGTERM")
"""A short outage outlasts a call's retries, and a long one lasts until the run gives up."""
_OUTAGE_S = 2.5
_MOST_RUNS = 50


class Storm:
    """Deals each of `blows` in turn, one after every so many replies. It does so in a request, so games are in play."""

    def __init__(self, folder: Path, blows: Sequence[str], every: int) -> None:
        self.folder, self.model = folder, NumberedModel(self._deal_a_blow)
        self.blows_left = deque(blows)
        self.dealt: list[str] = []
        self.kills: list[tuple[float, str]] = []
        """When a process was killed with no warning, and which."""
        self.once_stored = set[int]()
        """The replies that were seen in a journal, just before a blow or between runs."""
        self.statuses: list[int] = []
        self._every = self._next_at = every
        self._driver: psutil.Process | None = None
        self._orphans: list[psutil.Process] = []
        self._actors: list[psutil.Process] = []
        self._lock = threading.Lock()

    def play(self, *arguments: str) -> bool:
        """Run until no game is owed, or the cap is reached. Say whether all are done."""
        for _ in range(_MOST_RUNS):
            status, output = self._run(arguments)
            if status not in (0, 1, 130, -signal.SIGKILL) or "Traceback" in output:
                raise RuntimeError(f"A run ended with status {status}:\n{output}")
            if status == 0 or (status == 1 and "left of budget_usd" in output):
                return status == 0
        raise RuntimeError(f"Games are still owed after {_MOST_RUNS} runs:\n{output}")

    def _run(self, arguments: Sequence[str]) -> tuple[int, str]:
        command = [sys.executable, "-m", "gptnt_ray", "run", *arguments, "--output", str(self.folder)]
        with (log := Path("run.log")).open("w") as file, subprocess.Popen(command, stdout=file, stderr=file) as driver:
            self._driver = psutil.Process(driver.pid)
        with self._lock:
            self._driver = None
            # Its actors must end by themselves, but two of a killed Ray's agents would linger for a minute.
            left = psutil.wait_procs(self._actors, timeout=60)[1]
            assert all(actor.status() == psutil.STATUS_ZOMBIE for actor in left), left
            for orphan in self._orphans:
                with suppress(psutil.Error):
                    orphan.kill()
            self._orphans, self._actors, self.model.down_until = [], [], 0
            self._look_at_journals()
        self.statuses.append(driver.returncode)
        stored = len(list(self.folder.glob("games/*.gz")))
        print(f"A run ended with status {driver.returncode}, and {stored} games are stored.", flush=True)
        return driver.returncode, log.read_text()

    def _deal_a_blow(self, number: int) -> None:
        if number < self._next_at or not self._lock.acquire(blocking=False):
            return
        try:
            if self._driver and self.blows_left:
                self._next_at = number + self._every
                self._look_at_journals()
                self._deal(self.blows_left[0], self._driver)
                self.dealt.append(self.blows_left.popleft())
        finally:
            self._lock.release()

    def _deal(self, blow: str, driver: psutil.Process) -> None:
        if blow == "outage":
            self.model.down_until = monotonic() + _OUTAGE_S
        elif blow == "long outage":
            self.model.down_until = math.inf
        elif blow.startswith("SIG"):
            self._orphans, self._actors = driver.children(recursive=True), actor_processes("GameActor", "PlayerActor")
            self._driver = None  # it is dealt no more
            driver.send_signal(getattr(signal, blow))
        else:
            random.choice(actor_processes(blow)).kill()
        if blow in ("GameActor", "PlayerActor", "SIGKILL"):
            self.kills.append((monotonic(), blow))

    def _look_at_journals(self) -> None:
        for path in self.folder.glob("unfinished/*.jsonl"):
            with suppress(FileNotFoundError):
                whole_lines = path.read_text(errors="replace").rpartition("\n")[0]
                self.once_stored.update(map(int, NUMBER.findall(whole_lines)))
