"""Keep a run in object storage to one writer, with an object that is replaced only if it has not changed."""

import logging
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import NamedTuple
from uuid import uuid4

from pydantic import BaseModel, Field, ValidationError

from gptnt_ray.config.errors import InputError
from gptnt_ray.results import lock
from gptnt_ray.results.storage.bucket import Bucket
from gptnt_ray.system.repeating import Repeating

_NAME = ".writer"
_RENEWALS_PER_LEASE = 6
_log = logging.getLogger(__name__)


class _Claim(BaseModel):
    writer: str = ""
    is_held: bool = False
    renewal: str = Field(default_factory=lambda: uuid4().hex)
    """So that each renewal is a new version."""


class Holder(NamedTuple):
    """Who wrote to the run last, and whether they still may."""

    writer: str = ""
    is_live: bool = False
    version: str | None = None


class Lease:
    """The right to write to a run. It passes to another writer once it has not been renewed for `LEASE_S`."""

    def __init__(self, bucket: Bucket) -> None:
        self._bucket = bucket
        self.writer = uuid4().hex
        """Never used twice, since a machine's disk may be cloned with any name that is on it."""
        self.is_lost = self._is_over = False
        self._renewed_at = 0.0
        self._renewing = threading.Lock()

    def holder(self) -> Holder:
        """Read who has it."""
        try:
            stored = self._bucket.read(_NAME)
        except FileNotFoundError:
            return Holder()
        claim = _Claim()
        with suppress(ValidationError):
            claim = _Claim.model_validate_json(stored.content)
        return Holder(claim.writer, claim.is_held and stored.age_s < lock.LEASE_S, stored.version)

    @contextmanager
    def held(self) -> Iterator[str]:
        """Hold it, or raise InputError. Gives the name of the writer before."""
        previous = self._take()
        renewals = Repeating(self._keep, lock.LEASE_S / _RENEWALS_PER_LEASE)
        try:
            yield previous
        finally:
            self._is_over = True
            has_run_out = time.time() - self._renewed_at > lock.LEASE_S
            renewals.stop(wait=not has_run_out)  # a silent store would hold up the exit
            if not has_run_out:
                with suppress(OSError, InputError):  # it then runs out
                    self._renew(is_held=False)

    def check(self) -> None:
        """Raise OSError unless it is surely ours. This goes by the wall clock, which runs on while a laptop sleeps."""
        if self.is_lost or time.time() - self._renewed_at > lock.LEASE_S / 2:
            self._renew()

    def _take(self) -> str:
        url = self._bucket.url
        busy = InputError(f"another run is writing to {url}. Wait for it, or pass --output.")
        first = found = self.holder()
        if found.is_live:
            _log.warning("Waiting up to %.0f s, to be sure that the last run in %s is over.", lock.LEASE_S, url)
            while (found := self.holder()).is_live:
                if found.version != first.version:
                    raise busy
                time.sleep(lock.LEASE_S / 30)
        with suppress(FileExistsError):  # a retry may have met our own first attempt
            self._claim(found, is_held=True)
        if self.holder().writer != self.writer:
            raise busy
        return found.writer

    def _keep(self) -> None:
        """Renew it, and stop as after Ctrl-C if it was taken while we were cut off or suspended."""
        with suppress(OSError, InputError):  # `check` meets it too
            self._renew()
        if self.is_lost and not self._is_over:
            self._is_over = True
            lock.stop_writing(self._bucket.url)

    def _renew(self, *, is_held: bool = True) -> None:
        with self._renewing:
            if self.is_lost or (found := self.holder()).writer != self.writer:
                self.is_lost = True
                raise OSError(f"{self._bucket.url}: another run has taken it over, or it was deleted")
            self._claim(found, is_held=is_held)

    def _claim(self, found: Holder, *, is_held: bool) -> None:
        began = time.time()
        self._bucket.write(_NAME, _Claim(writer=self.writer, is_held=is_held).model_dump_json().encode(), found.version)
        self._renewed_at = began if is_held else 0
