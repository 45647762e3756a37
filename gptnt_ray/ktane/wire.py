"""The mod's wire formats, shared by our client and our server."""

import struct
from collections.abc import Sequence
from typing import NamedTuple

from PIL import Image

STAND_IN_HEADER = "x-gptnt-ray-simulator"
UNKNOWN_ROUTE = "Unknown route."
_HEADER = struct.Struct("<Biii")
_BOTTOM_ROW_FIRST = ("raw", "RGB", 0, -1)


class Buffer(NamedTuple):
    frames: list[Image.Image]
    mask: Image.Image | None


def pack_buffer(frames: Sequence[Image.Image], mask: Image.Image | None) -> bytes:
    width, height = frames[0].size
    pictures = (*frames, *([] if mask is None else [mask]))
    rows = (picture.convert("RGB").tobytes(*_BOTTOM_ROW_FIRST) for picture in pictures)
    return b"".join([_HEADER.pack(mask is not None, len(frames), height, width), *rows])


def unpack_buffer(body: bytes, most_frames: int) -> Buffer:
    """The newest frames and the mask. Raises ValueError for anything else, such as an error's text."""
    has_mask, count, height, width = _HEADER.unpack_from(body.ljust(_HEADER.size, b"\xff"))
    length = 3 * height * width
    if has_mask > 1 or min(count, height, width) < 0 or len(body) != _HEADER.size + (count + has_mask) * length:
        raise ValueError(f"not frames: {body[:80]!r}")

    def picture(index: int) -> Image.Image:
        start = _HEADER.size + index * length
        return Image.frombytes("RGB", (width, height), body[start : start + length], *_BOTTOM_ROW_FIRST)

    return Buffer([picture(index) for index in range(count)[-most_frames:]], picture(count) if has_mask else None)
