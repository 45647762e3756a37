"""The pictures and long messages of a run's requests. Each is stored once, in a few files that only grow.

A file is a row of entries: a name of 16 bytes, a length of 4, a CRC-32 of those two, and the content.
"""

import os
import struct
import zlib
from collections.abc import Iterable, Mapping
from functools import cached_property
from pathlib import Path
from typing import NamedTuple
from uuid import uuid4

from gptnt_ray.game.record import name_of_block
from gptnt_ray.system.writing import append_whole

_HEAD = struct.Struct(">16sII")


class _Place(NamedTuple):
    path: Path
    offset: int
    length: int


class BlockStore:
    """A run folder's `blocks/`. Only the holder of the folder's lock may add to it."""

    full_bytes = 2**30

    def __init__(self, directory: Path) -> None:
        self._directory = directory
        self._scanned: dict[Path, int] = {}
        """How far each file is known to be whole."""
        self._places: dict[bytes, _Place] = {}

    def read(self, names: Iterable[str]) -> dict[str, bytes]:
        """Give those of these blocks that are stored and undamaged."""
        keys, found = {name: bytes.fromhex(name) for name in names}, {}
        if not self._places.keys() >= {*keys.values()}:
            self._scan()
        for name, key in keys.items():
            if place := self._places.get(key):
                with place.path.open("rb") as file:
                    file.seek(place.offset)
                    if name_of_block(block := file.read(place.length)) == name:
                        found[name] = block
        return found

    def add(self, blocks: Mapping[str, bytes]) -> Path | None:
        """Store those that are new, and give the file that has grown. If it raises OSError, none was stored."""
        if not blocks:
            return None
        if self._scanned.get(self._open_file, 0) > self.full_bytes:
            del self._open_file
        path, pieces, places = self._open_file, [], {}
        end = self._scanned.get(path, 0)
        for name, block in blocks.items():
            if (key := bytes.fromhex(name)) not in self._places:
                pieces += [_HEAD.pack(key, len(block), _check(key, len(block))), block]
                places[key] = _Place(path, end + _HEAD.size, len(block))
                end += _HEAD.size + len(block)
        if not pieces:
            return None
        append_whole(path, b"".join(pieces))
        self._places |= places
        self._scanned[path] = end
        return path

    @cached_property
    def _open_file(self) -> Path:
        """The file to add to. One with a torn end is left as it is."""
        self._scan()
        whole = (path for path, end in self._scanned.items() if end == path.stat().st_size <= self.full_bytes)
        return next(whole, self._directory / f"{uuid4().hex}.pack")

    def _scan(self) -> None:
        for path in sorted(self._directory.glob("[!.]*.pack")):
            with path.open("rb", buffering=0) as file:
                size, end = os.fstat(file.fileno()).st_size, self._scanned.get(path, 0)
                while end + _HEAD.size <= size:
                    file.seek(end)
                    key, length, check = _HEAD.unpack(file.read(_HEAD.size))
                    if check != _check(key, length) or end + _HEAD.size + length > size:
                        break
                    self._places[key] = _Place(path, end + _HEAD.size, length)
                    end += _HEAD.size + length
                self._scanned[path] = end


def _check(key: bytes, length: int) -> int:
    return zlib.crc32(key + length.to_bytes(4))
