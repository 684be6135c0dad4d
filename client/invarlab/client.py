"""The REST API, from Python."""

import hashlib
import time
import uuid
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any, Literal, Self

import httpx

from invarlab.errors import InvarlabError

Json = dict[str, Any]
Noun = Literal["collections", "stimulus-sets", "models", "recordings", "studies", "dry-runs"]

RETRY_SECONDS = 30
CHUNK_BYTES = 1 << 20


class Client:
    def __init__(self, url: str, api_key: str) -> None:
        self.url = url.rstrip("/")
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

    def upload(self, file: IO[bytes], advance: Callable[[float], None] = lambda _: None) -> str:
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
            return self._http.post(
                "uploads", content=chunks(), headers={"Content-Length": str(size)}
            )

        if self._send(send).json()["id"] != upload_id:
            raise InvarlabError("The file changed while it was being uploaded.")
        return upload_id

    def submit(self, noun: Noun, spec: Mapping[str, Any]) -> Json:
        status: Json = self._send(self._post(noun, spec)).json()
        return status

    def wait(self, noun: Noun, status: Json, show: Callable[[Json], None] = lambda _: None) -> Json:
        """The status on success, whole or partial. Anything else raises, with the cause."""
        started = time.monotonic()
        while status["state"] == "running":
            show(status)
            time.sleep(min(max((time.monotonic() - started) / 50, 0.05), 0.5))
            status = self.get(f"{noun}/{status['id']}")
        show(status)
        if error := status["error"]:
            raise InvarlabError(f"The step {error['step']!r} failed. {error['detail']}")
        if status["state"] not in ("succeeded", "partial"):
            raise InvarlabError("It was cancelled.")
        return status

    @contextmanager
    def study(self, spec: Mapping[str, Any]) -> Iterator[Json]:
        """Submit a study, which Ctrl-C then cancels."""
        post, status = self._post("studies", spec), None
        try:
            status = self._send(post).json()
            yield status
        except KeyboardInterrupt:
            with suppress(InvarlabError):
                # The server may have accepted it unheard; asking again gives that study's id.
                study = (status or self._send(post, retry_seconds=0).json())["id"]
                self._send(lambda: self._http.post(f"studies/{study}/cancel"), retry_seconds=0)
            raise

    def download(self, path: str, target: Path) -> None:
        target.parent.mkdir(parents=True, exist_ok=True)

        def stream() -> httpx.Response:
            with self._http.stream("GET", path) as response:
                if not response.is_success:
                    response.read()
                    return response
                with target.open("wb") as file:
                    file.writelines(response.iter_bytes())
            return response

        self._send(stream)

    def _post(self, noun: Noun, spec: Mapping[str, Any]) -> Callable[[], httpx.Response]:
        # The server itself recognises a collection or stimulus set that it has.
        headers = {"Idempotency-Key": uuid.uuid4().hex} if noun == "studies" else {}
        return lambda: self._http.post(noun, json=spec, headers=headers)

    def _send(
        self, send: Callable[[], httpx.Response], retry_seconds: float = RETRY_SECONDS
    ) -> httpx.Response:
        """Every request here is safe to repeat, so a server that restarts is waited for."""
        deadline = time.monotonic() + retry_seconds
        while True:
            try:
                response = send()
            except httpx.TransportError as error:
                cause = f"Cannot reach {self.url}: {error}"
            else:
                if response.is_success:
                    return response
                cause = _problem(response)
                if response.status_code not in (502, 503, 504):
                    raise InvarlabError(cause)
            if time.monotonic() >= deadline:
                raise InvarlabError(cause)
            time.sleep(0.5)


def _problem(response: httpx.Response) -> str:
    if response.headers.get("content-type") == "application/problem+json":
        return str(response.json()["detail"])
    return f"{response.url} answered {response.status_code} {response.reason_phrase}."
