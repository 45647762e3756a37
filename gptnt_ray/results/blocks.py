"""The pictures and long messages of a run's requests. Each is stored once, in a few files that only grow.

A file is a row of entries: a name of 16 bytes, a length of 4, a CRC-32 of those two, and the content.
"""

import os
import struct
import zlib
from collections import defaultdict
from collections.abc import Iterable, Mapping
from functools import cached_property
from itertools import count
from pathlib import Path
from typing import NamedTuple
from uuid import uuid4

from gptnt_ray.game.record import name_of_block
from gptnt_ray.system.writing import append_whole

_HEAD = struct.Struct(">16sII")
_ENTRY = struct.Struct(">16sIQI")
_BUCKETS = 2**14


class _Place(NamedTuple):
    pack: int
    """The number of its file."""
    offset: int
    length: int


class _Index:
    """Where each block is, in 32 bytes. A dict would take 250, and a run adds a block on most turns."""

    def __init__(self) -> None:
        self._buckets = defaultdict[int, bytearray](bytearray)

    def add(self, key: bytes, place: _Place) -> None:
        self._buckets[hash(key) % _BUCKETS] += _ENTRY.pack(key, *place)

    def get(self, key: bytes) -> _Place | None:
        bucket = self._buckets.get(hash(key) % _BUCKETS, b"")
        start = bucket.rfind(key)
        return None if start < 0 or start % _ENTRY.size else _Place(*_ENTRY.unpack_from(bucket, start)[1:])


class BlockStore:
    """A run folder's `blocks/`. Only the holder of the folder's lock may add to it."""

    full_bytes = 2**30

    def __init__(self, directory: Path) -> None:
        self._directory = directory
        self._scanned: dict[Path, int] = {}
        """How far each file is known to be whole."""
        self._numbers: dict[Path, int] = {}
        self._paths: dict[int, Path] = {}
        self._counter = count()
        self._places = _Index()

    def read(self, names: Iterable[str]) -> dict[str, bytes]:
        """Give those of these blocks that are stored and undamaged."""
        keys, found = {name: bytes.fromhex(name) for name in names}, {}
        if not all(map(self._places.get, keys.values())):
            self._scan()
        for name, key in keys.items():
            if place := self._places.get(key):
                with self._paths[place.pack].open("rb") as file:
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
        pack, end = self._number(path), self._scanned.get(path, 0)
        for name, block in blocks.items():
            if not self._places.get(key := bytes.fromhex(name)):
                pieces += [_HEAD.pack(key, len(block), _check(key, len(block))), block]
                places[key] = _Place(pack, end + _HEAD.size, len(block))
                end += _HEAD.size + len(block)
        if not pieces:
            return None
        append_whole(path, b"".join(pieces))
        for key, place in places.items():
            self._places.add(key, place)
        self._scanned[path] = end
        return path

    @cached_property
    def _open_file(self) -> Path:
        """The file to add to. One with a torn end is left as it is."""
        self._scan()
        whole = (path for path, end in self._scanned.items() if end == path.stat().st_size <= self.full_bytes)
        return next(whole, self._directory / f"{uuid4().hex}.pack")

    def _number(self, path: Path) -> int:
        if path not in self._numbers:
            self._paths[number := next(self._counter)] = path
            self._numbers[path] = number
        return self._numbers[path]

    def _scan(self) -> None:
        for path in sorted(self._directory.glob("[!.]*.pack")):
            with path.open("rb", buffering=0) as file:
                size, end = os.fstat(file.fileno()).st_size, self._scanned.get(path, 0)
                while end + _HEAD.size <= size:
                    file.seek(end)
                    key, length, check = _HEAD.unpack(file.read(_HEAD.size))
                    if check != _check(key, length) or end + _HEAD.size + length > size:
                        break
                    self._places.add(key, _Place(self._number(path), end + _HEAD.size, length))
                    end += _HEAD.size + length
                self._scanned[path] = end


def _check(key: bytes, length: int) -> int:
    return zlib.crc32(key + length.to_bytes(4))
