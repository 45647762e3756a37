"""Write files so that each change is made whole or not at all."""

import ctypes
import os
import sys
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

_MOST_SYNCED_APART = 64
_FUSE = 0x65735546


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a draft to write, which takes the place of `path` once it is safely on disk."""
    with _replacing_all([path]) as (draft,):
        yield draft


def write_atomically(path: Path, content: bytes | str) -> None:
    """Write bytes, or text as UTF-8, so that no reader ever sees a part of it."""
    write_each_atomically({path: content.encode() if isinstance(content, str) else content})


def write_each_atomically(files: Mapping[Path, bytes]) -> None:
    """Do the same for several files, which share the wait for the disk."""
    with _replacing_all(files) as drafts:
        for draft, content in zip(drafts, files.values(), strict=True):
            draft.write_bytes(content)


def append_whole(path: Path, content: bytes) -> None:
    """Add to the end of a file. If the disk takes only a part, that is cut off again."""
    flags = os.O_WRONLY | os.O_APPEND | os.O_CREAT
    try:  # with no file object, since this is done for every turn
        file = os.open(path, flags, 0o666)
    except FileNotFoundError:
        path.parent.mkdir(parents=True, exist_ok=True)
        file = os.open(path, flags, 0o666)
    before = None
    try:
        try:
            before = os.lseek(file, 0, os.SEEK_END)
            while content:
                content = content[os.write(file, content) :]
        finally:
            os.close(file)  # a network disk may only now say that it is full
    except OSError:
        with suppress(OSError):
            if before is not None:
                os.truncate(path, before)
        raise


def sync(paths: Iterable[Path]) -> None:
    """Wait until these files are on the disk itself. One that has gone is passed over."""
    by_directory = defaultdict[str, list[Path]](list)
    for path in paths:
        by_directory[os.path.dirname(path)].append(path)  # noqa: PTH120 (far quicker, for many files)
    for directory, files in by_directory.items():
        # A disk takes only some hundreds of syncs a second, and thousands of journals may have grown.
        if len(files) <= _MOST_SYNCED_APART or not _sync_file_system(directory or "."):
            for path in files:
                with suppress(FileNotFoundError), path.open("rb+", buffering=0) as file:
                    os.fsync(file.fileno())


def sync_names(directory: Path) -> None:
    """Wait until the names of a directory's files are on the disk itself, where its file system can say so."""
    handle = os.open(directory, os.O_RDONLY)
    with suppress(OSError):
        os.fsync(handle)
    os.close(handle)


def _sync_file_system(directory: str) -> bool:
    """Sync all files on a directory's file system, and say whether that was done. FUSE would only pretend to."""
    if sys.platform != "linux":
        return False
    libc, status = ctypes.CDLL(None), (ctypes.c_long * 32)()  # room for a `struct statfs`, which begins with the type
    handle = os.open(directory, os.O_RDONLY)
    try:
        return bool(libc.fstatfs(handle, status) == 0 and status[0] != _FUSE and libc.syncfs(handle) == 0)
    finally:
        os.close(handle)


@contextmanager
def _replacing_all(paths: Collection[Path]) -> Iterator[list[Path]]:
    for directory in {path.parent for path in paths}:
        directory.mkdir(parents=True, exist_ok=True)
    drafts = [path.with_name(f".{path.name}.{os.getpid()}.tmp") for path in paths]
    try:
        yield drafts
        sync(drafts)
        for draft, path in zip(drafts, paths, strict=True):
            draft.replace(path)
    except BaseException:
        for draft in drafts:
            draft.unlink(missing_ok=True)
        raise
