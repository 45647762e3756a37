import io
import struct

import numpy as np
from PIL import Image
from zlib_ng import zlib_ng

_LEVEL = 2
_SIGNATURE = b"\x89PNG\r\n\x1a\n"
_EIGHT_BIT_PALETTE = bytes((8, 3, 0, 0, 0))


def png(picture: Image.Image) -> bytes:
    """Pillow compresses row by row, which for a palette picture takes three times as long as one call does."""
    if picture.mode != "P":
        picture.save(buffer := io.BytesIO(), "PNG", compress_level=_LEVEL)
        return buffer.getvalue()
    rows = np.zeros((picture.height, 1 + picture.width), np.uint8)  # each begins with its filter: none
    rows[:, 1:] = np.asarray(picture)
    chunks = {
        b"IHDR": struct.pack(">II", *picture.size) + _EIGHT_BIT_PALETTE,
        b"PLTE": bytes(picture.getpalette() or ()),
        b"IDAT": zlib_ng.compress(rows.data, _LEVEL),
        b"IEND": b"",
    }
    return _SIGNATURE + b"".join(_chunk(kind, data) for kind, data in chunks.items())


def _chunk(kind: bytes, data: bytes) -> bytes:
    return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib_ng.crc32(kind + data))
