"""Disk space that is set aside, and given up when the disk fills, for the replies that are then on their way."""

import os
from contextlib import suppress
from pathlib import Path

from gptnt_ray.system.writing import append_whole

_BYTES, _BYTES_PER_GAME = 2**18, 2**16
_PIECE_BYTES = 2**22


class Reserve:
    """A file that grows with the most games that have been in play at once."""

    def __init__(self, path: Path) -> None:
        self._path, self._size = path, 0
        self.games = 1
        self.release()

    def fill(self) -> None:
        """Set aside what is still lacking for its `games`. Raises OSError if the disk has no room for that."""
        while (lacking := _BYTES + self.games * _BYTES_PER_GAME - self._size) > 0:
            piece = os.urandom(min(lacking, _PIECE_BYTES))  # zeros take no room on a disk that compresses
            append_whole(self._path, piece)
            self._size += len(piece)

    def release(self) -> None:
        """Give the space back."""
        with suppress(OSError):
            self._path.unlink(missing_ok=True)
            self._size = 0
