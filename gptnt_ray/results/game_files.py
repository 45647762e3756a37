"""Find the files that are named by a game's id, also under the names that copies get, and inflate them."""

import fnmatch
import json
import os
import re
from collections import defaultdict
from collections.abc import Container, Iterator
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import cast

from pydantic import BaseModel
from zlib_ng import gzip_ng, zlib_ng

from gptnt_ray.config.errors import InputError

GAME_SUFFIX = ".json.gz"
MAX_INFLATED_MB = 256
TORN_ERRORS = (gzip_ng.BadGzipFile, EOFError, cast("type[Exception]", zlib_ng.error))
_ID = re.compile("(?<![0-9a-f])[0-9a-f]{32}(?![0-9a-f])")
_CHUNK_BYTES = 2**16


def files_by_id(directory: Path, suffix: str, game_id: str = "", without: Container[str] = ()) -> dict[str, list[Path]]:
    """List each game's files with a suffix, or only one game's. The file that we wrote comes before any copies.

    A copy may have anything before the id, after it, or inside the suffix, as in `ID.json (1).gz`.
    A file with no id in its name is listed under that name.
    """
    names: list[str] = []
    found = defaultdict[str, list[Path]](list)
    with suppress(FileNotFoundError, NotADirectoryError):
        listed = os.listdir(directory)  # noqa: PTH208 (far quicker than iterdir)
        names = [name for name in listed if game_id in name and name.removesuffix(suffix) not in without]
    for name in sorted(fnmatch.filter(names, "[!.]" + suffix.replace(".", "*."))):
        match = _ID.search(name)
        key = match[0] if match else name.removesuffix(suffix)
        found[key].insert(0 if name == key + suffix else len(found[key]), directory / name)
    return dict(found)


def game_files(directory: Path, game_id: str = "", without: Container[str] = ()) -> dict[str, Path]:
    """List one file for each game in a directory, or for one game. Of several, it is the first that is whole."""
    found = files_by_id(directory, GAME_SUFFIX, game_id, without)
    for name in [key for key in found if not _ID.fullmatch(key)]:
        with suppress(FileNotFoundError, *TORN_ERRORS, json.JSONDecodeError, UnicodeError, KeyError, TypeError):
            own_id = json.loads(inflate(found[name][0]))["game_id"]
            renamed = found.pop(name)
            found.setdefault(own_id, []).extend(renamed)
    return {
        key: next((path for path in paths if len(paths) == 1 or is_whole(path)), paths[0])
        for key, paths in found.items()
        if key not in without
    }


def gzipped(game: BaseModel) -> bytes:
    """Give the content of a game's file."""
    return zlib_ng.compress(game.__pydantic_serializer__.to_json(game), level=3, wbits=31)  # 31 asks for gzip


def inflate(path: Path) -> bytes:
    """Read a gzipped file. A torn one raises one of `TORN_ERRORS`, and one past the limit an InputError."""
    return b"".join(_chunks(path))


def version_of(path: Path) -> tuple[int, ...]:
    """Give a value that changes when a file does. It is empty if there is no such file."""
    try:
        status = path.stat()
    except (FileNotFoundError, NotADirectoryError):
        return ()
    return status.st_ino, status.st_size, status.st_ctime_ns


def is_whole(path: Path) -> bool:
    """Check a gzipped file by its own checksum. One past the limit raises an InputError."""
    try:
        return _passes_checksum(str(path), *version_of(path))
    except FileNotFoundError:
        return False


@lru_cache(maxsize=2**18)
def _passes_checksum(path: str, *version: int) -> bool:
    try:
        return sum(map(len, _chunks(Path(path)))) > 0
    except TORN_ERRORS:
        return False


def _chunks(path: Path) -> Iterator[bytes]:
    size = 0
    with gzip_ng.GzipNGFile(path) as file:  # type: ignore[no-untyped-call]
        while chunk := file.read(_CHUNK_BYTES):
            size += len(chunk)
            if size > MAX_INFLATED_MB * 10**6:
                raise InputError(
                    f"{path} inflates to more than {MAX_INFLATED_MB} MB, the limit for a game file. "
                    "Move it out of the run folder."
                )
            yield chunk
    if not size:
        raise EOFError(f"{path} is empty")
