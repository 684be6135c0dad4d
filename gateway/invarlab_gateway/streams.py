"""Answers that are sent while they are written, and stored files that can be asked for in part."""

import io
import re
from collections.abc import Mapping
from typing import Any

from fastapi import HTTPException
from fastapi.responses import StreamingResponse

from invarlab_core.hashing import content_key
from invarlab_core.store import Store

# Results hold users' text, so a browser may show them but never run anything.
INERT = {
    "Content-Security-Policy": "default-src 'none'; img-src data:; style-src 'unsafe-inline'",
    "X-Content-Type-Options": "nosniff",
    # A request with a cookie has no Authorization header to keep a shared cache from storing it.
    "Cache-Control": "private",
}
# The server keeps two more copies of what a slow client has not yet taken.
_SENT_BYTES = 1 << 20


class Outbox(io.RawIOBase):
    """A file for a library to write to, which keeps only what has not yet been sent."""

    def __init__(self) -> None:
        self._unsent, self._n_written = list[bytes](), 0

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        self._unsent.append(chunk := bytes(data))
        self._n_written += len(chunk)
        return len(chunk)

    def tell(self) -> int:
        return self._n_written

    def take(self) -> bytes:
        chunks, self._unsent = self._unsent, []
        return b"".join(chunks)


def stored_file(
    store: Store, key: str, size: int, media_type: str | None, asked: Mapping[str, str]
) -> StreamingResponse:
    """All of it, or the one `Range` that the request's headers name. Its bytes never change."""
    tag, first, end = f'"{content_key(key)[:32]}"', 0, size
    headers = INERT | {"ETag": tag, "Accept-Ranges": "bytes"}
    wanted = re.fullmatch(r"bytes=(\d{1,18})-(\d{0,18})", asked.get("range", ""), re.ASCII)
    if wanted and asked.get("if-range", tag) == tag:
        first, end = int(wanted[1]), min(int(wanted[2] or size) + 1, size)
        if first >= end:
            unmet = {"Content-Range": f"bytes */{size}"}
            raise HTTPException(416, f"The file has {size:,} bytes.", unmet)
        headers["Content-Range"] = f"bytes {first}-{end - 1}/{size}"
    chunks = (
        stored[start : start + _SENT_BYTES]
        for stored in store.stream(key, first, end)
        for start in range(0, len(stored), _SENT_BYTES)
    )
    headers["Content-Length"] = str(end - first)
    return StreamingResponse(
        chunks,
        206 if "Content-Range" in headers else 200,
        headers,
        media_type,
    )
