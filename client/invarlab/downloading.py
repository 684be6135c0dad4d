"""One file's download, which goes on from where an earlier attempt broke off."""

import hashlib
from collections.abc import Callable
from pathlib import Path

import httpx

from invarlab.errors import SpecError
from invarlab.transport import checked


class Download:
    def __init__(
        self, http: httpx.Client, path: str, target: Path, advance: Callable[[float], None]
    ) -> None:
        if target.exists() and not target.is_file():
            raise SpecError(f"{target} exists, and is not a file.")
        target.parent.mkdir(parents=True, exist_ok=True)
        self._http, self._path, self._target, self._advance = http, path, target, advance
        stem = hashlib.sha256(bytes(target.relative_to(target.parent))).hexdigest()[:16]
        self._part, self._tag = (target.with_name(f".{stem}.{end}") for end in ("part", "etag"))

    def n_kept_bytes(self) -> int:
        """Only what has an ETag can be continued: the server makes the rest anew each time."""
        return self._part.stat().st_size if self._tag.exists() and self._part.exists() else 0

    def attempt(self) -> None:
        # One byte is asked for again, so that the range is never empty.
        start = max(self.n_kept_bytes() - 1, 0)
        headers = {"Accept-Encoding": "identity"}
        if start:
            headers |= {"Range": f"bytes={start}-", "If-Range": self._tag.read_text()}
        with self._http.stream("GET", self._path, headers=headers) as response:
            if checked(response).status_code != httpx.codes.PARTIAL_CONTENT:
                start = 0
                self._tag.unlink(missing_ok=True)
            size = start + int(response.headers.get("content-length", 0))
            with self._part.open("ab") as file:
                file.truncate(start)
                if tag := response.headers.get("etag"):
                    self._tag.write_text(tag)
                for chunk in response.iter_bytes():
                    start += file.write(chunk)
                    self._advance(start / size if size else 0)
        self._part.replace(self._target)

    def tidy(self) -> None:
        if not self.n_kept_bytes():
            self._part.unlink(missing_ok=True)
            self._tag.unlink(missing_ok=True)
