"""Writing PNGs, and the chunks that they are made of."""

import struct
import zlib

import numpy as np
from numpy.typing import NDArray

SIGNATURE = b"\x89PNG\r\n\x1a\n"
_GREY, _RGB = 0, 2
_FROM_ROW_ABOVE = 2


def png(pixels: NDArray[np.uint8]) -> bytes:
    """Of (height, width) or (height, width, 3) pixels.

    Pillow tries each filter on each row. For stimuli, which are noise or lie on flat grey, one
    filter and coding by runs give files as small, several times as fast.
    """
    height, width = pixels.shape[:2]
    rows = pixels.reshape(height, -1)
    filtered = np.full((height, 1 + rows.shape[1]), _FROM_ROW_ABOVE, np.uint8)
    filtered[:, 1:] = rows
    filtered[1:, 1:] -= rows[:-1]
    deflate = zlib.compressobj(strategy=zlib.Z_RLE)
    header = struct.pack(">IIBB3x", width, height, 8, _RGB if pixels.ndim == 3 else _GREY)
    data = deflate.compress(filtered.data) + deflate.flush()
    return SIGNATURE + chunk(b"IHDR", header) + chunk(b"IDAT", data) + chunk(b"IEND", b"")


def chunk(kind: bytes, body: bytes) -> bytes:
    return len(body).to_bytes(4) + kind + body + zlib.crc32(body, zlib.crc32(kind)).to_bytes(4)
