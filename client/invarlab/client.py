"""The REST API, route by route. Every request here is safe to repeat."""

import hashlib
import json
import uuid
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import IO, Any, Literal, Self

import httpx

from invarlab.downloading import Download
from invarlab.errors import CancelledError, FailedError, InvarlabError, NotFoundError
from invarlab.transport import RETRY_SECONDS, checked, persist

Json = dict[str, Any]
Noun = Literal[
    "collections", "stimulus-sets", "models", "recordings", "studies", "dry-runs", "inspections"
]
Advance = Callable[[float], None]

CHUNK_BYTES = 1 << 20
# The server itself recognises any other job that it has.
_NEW_EACH_TIME = ("studies", "dry-runs")
# A stream of events carries a heartbeat every 15 seconds.
_EVENTS_TIMEOUT = httpx.Timeout(90, connect=10)
# The answer comes only once the server has passed all of the bytes on to its store.
_UPLOAD_TIMEOUT = httpx.Timeout(300, connect=10, read=3600)


class Client:
    def __init__(self, url: str, api_key: str, retry_seconds: float = RETRY_SECONDS) -> None:
        self.url, self.retry_seconds = url.rstrip("/"), retry_seconds
        self._http = httpx.Client(
            base_url=f"{self.url}/v1/",
            headers={"Authorization": f"Bearer {api_key}"},
            timeout=httpx.Timeout(300, connect=10),
            # A proxy could not reach this machine's loopback, and should not see its key.
            trust_env=httpx.URL(url).host not in ("127.0.0.1", "localhost"),
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._http.close()

    def get(self, path: str) -> Any:
        return self._send(lambda: self._http.get(path)).json()

    def read(self, path: str) -> bytes:
        return self._send(lambda: self._http.get(path)).content

    def items(self, path: str) -> Iterator[Json]:
        """Of all pages."""
        while path:
            page = self.get(path)
            yield from page["items"]
            path = (page["next"] or "").partition("/v1/")[2]

    def upload(self, file: IO[bytes], advance: Advance = lambda _: None) -> str:
        """The upload's id. Bytes that the server already has are not sent."""
        file.seek(0)
        digest = hashlib.sha256()
        while chunk := file.read(CHUNK_BYTES):
            digest.update(chunk)
        upload_id, size = digest.hexdigest(), file.tell()

        def chunks() -> Iterator[bytes]:
            file.seek(0)
            while chunk := file.read(CHUNK_BYTES):
                yield chunk
                advance(file.tell() / size)

        def send() -> httpx.Response:
            known = self._http.get(f"uploads/{upload_id}")
            if known.status_code != httpx.codes.NOT_FOUND:
                return known
            length = {"Content-Length": str(size)}
            return self._http.post(
                "uploads", content=chunks(), headers=length, timeout=_UPLOAD_TIMEOUT
            )

        if self._send(send).json()["id"] != upload_id:
            raise InvarlabError("The file changed while it was being uploaded.")
        return upload_id

    def submit(self, noun: Noun, spec: Mapping[str, Any]) -> Json:
        with self.started(noun, spec) as status:
            return status

    @contextmanager
    def started(self, noun: Noun, spec: Mapping[str, Any]) -> Iterator[Json]:
        """Submit a job, which Ctrl-C then cancels, unless it was someone else's already."""
        is_own = noun in _NEW_EACH_TIME
        headers = {"Idempotency-Key": uuid.uuid4().hex} if is_own else {}
        response = None

        def post() -> httpx.Response:
            return self._http.post(noun, json=spec, headers=headers)

        try:
            response = self._send(post)
            yield response.json()
        except KeyboardInterrupt:
            with suppress(InvarlabError):
                # The server may have accepted it unheard; asking again gives that job's id.
                response = response or self._send(post, retry_seconds=0)
                if is_own or response.headers.get("Invarlab-Job") == "new":
                    path = f"{noun}/{response.json()['id']}/cancel"
                    self._send(lambda: self._http.post(path), retry_seconds=0)
            raise

    def follow(self, noun: Noun, status: Json, show: Callable[[Json], None]) -> Json:
        """The status once the job has ended, however it did."""
        headers, n_heard = dict[str, str](), 0

        def listen() -> None:
            nonlocal status, n_heard
            path, fields = f"{noun}/{status['id']}/events", dict[str, bytes]()
            with self._http.stream("GET", path, headers=headers, timeout=_EVENTS_TIMEOUT) as events:
                for line in _lines(checked(events)):
                    n_heard += 1
                    name, _, value = line.partition(b": ")
                    fields[name.decode()] = value
                    # Only an empty line shows that the whole event has come.
                    if not line and (data := fields.pop("data", None)):
                        status, headers["Last-Event-ID"] = json.loads(data), fields["id"].decode()
                        show(status)
            if status["state"] == "running":
                raise httpx.ReadError("the events ended before the job")

        show(status)
        if status["state"] == "running":
            persist(listen, self.url, self.retry_seconds, lambda: n_heard)
        return status

    def wait(self, noun: Noun, status: Json, show: Callable[[Json], None] = lambda _: None) -> Json:
        """The status on success, whole or partial. Anything else raises, with the cause."""
        status = self.follow(noun, status, show)
        if error := status["error"]:
            fields = [error] if error["field"] else []
            raise FailedError(f"The step {error['step']!r} failed. {error['detail']}", fields)
        if status["state"] not in ("succeeded", "partial"):
            raise CancelledError("It was cancelled.")
        return status

    def cancel(self, path: str) -> Json:
        status: Json = self._send(lambda: self._http.post(f"{path}/cancel")).json()
        return status

    def delete(self, path: str) -> None:
        attempts = count()
        try:
            self._send(lambda: (next(attempts), self._http.delete(path))[1])
        except NotFoundError:
            # After more than one attempt, an earlier one has worked unheard.
            if next(attempts) == 1:
                raise

    def download(self, path: str, target: Path, advance: Advance = lambda _: None) -> None:
        """`target` appears only when it is whole."""
        download = Download(self._http, path, target, advance)
        try:
            persist(download.attempt, self.url, self.retry_seconds, download.n_kept_bytes)
        finally:
            download.tidy()

    def _send(
        self, send: Callable[[], httpx.Response], retry_seconds: float | None = None
    ) -> httpx.Response:
        seconds = self.retry_seconds if retry_seconds is None else retry_seconds
        return persist(lambda: checked(send()), self.url, seconds)


def job_path(noun: str, its_id: str) -> str:
    """For an id that a user has typed, or that an unset variable has left empty."""
    if not its_id.isalnum():
        raise NotFoundError(f"{its_id!r} is not an id.")
    return f"{noun}/{its_id}"


def _lines(response: httpx.Response) -> Iterator[bytes]:
    """Not `iter_lines`, which also splits at U+2028 in a user's text."""
    rest = b""
    for chunk in response.iter_bytes():
        *lines, rest = (rest + chunk).split(b"\n")
        yield from lines
