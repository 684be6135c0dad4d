"""Checking a JPEG or PNG without decoding all of it, which would take longer than showing it."""

import io
import re

from PIL.ImageFile import ImageFile

from invarlab_renderer.images.png import SIGNATURE, chunk

# Within a scan, FF is followed only by a zero or the number of a restart.
_JPEG_MARKER = re.compile(rb"\xff[^\x00\xd0-\xd7]")
_JPEG_END = b"\xff\xd9"
_PNG_HEADER = slice(16, 29)


def stand_in(image: ImageFile, file: io.BytesIO) -> bytes:
    """The file without most of its pixels, if they are whole and no rule depends on their values.

    It has the same metadata and the same faults. Any other file stands for itself. `image` must
    just have been opened from `file`, and cannot be loaded afterwards.
    """
    data = file.getvalue()
    if image.get_format_mimetype() == "image/png":
        is_plain = image.mode in ("L", "RGB") and not image.has_transparency_data
        image.verify()  # by the checksum of every chunk, up to the last
        header = data[_PNG_HEADER]
        depth, is_interlaced = header[8], header[12]
        if is_plain and depth <= 8 and not is_interlaced:
            one_row = chunk(b"IHDR", header[:4] + (1).to_bytes(4) + header[8:])
            return SIGNATURE + one_row + data[len(SIGNATURE + one_row) :]
    elif image.format in ("JPEG", "MPO"):
        # Pillow has read up to the first scan, and a decoder takes any bits there for a picture.
        marker = _JPEG_MARKER.search(data, file.tell())
        if marker and marker[0] == _JPEG_END:
            return data[: file.tell()] + _JPEG_END
    return data
