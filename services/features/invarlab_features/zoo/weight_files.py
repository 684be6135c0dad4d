"""Published weights: found on this machine, or downloaded once, and always verified."""

import fcntl
import hashlib
import re
import shutil
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from urllib.parse import urlsplit
from uuid import uuid4

import httpx
import torch.hub

from invarlab_core.errors import InputError

TIMEOUT = httpx.Timeout(30, connect=5)


@dataclass(frozen=True)
class WebFile:
    """A file whose name ends in the start of its SHA-256, as in `resnet18-f37072fd.pth`."""

    url: str

    @property
    def name(self) -> str:
        return self.url.rpartition("/")[2]

    @property
    def hash_start(self) -> str:
        match = re.search(r"-([0-9a-f]{8,64})\.", self.name)
        return match[1] if match else ""


@dataclass(frozen=True)
class HubFile:
    """A file on Hugging Face: the first of `names` that the repository has."""

    repository: str
    names: tuple[str, ...]
    revision: str = "main"


Source = WebFile | HubFile | Path


@dataclass(frozen=True)
class WeightFiles:
    # None for the usual caches of PyTorch and Hugging Face, which are read in any case.
    folder: Path | None
    mirror: str
    offline: bool
    max_bytes: int

    def get(self, source: Source) -> Path:
        if isinstance(source, WebFile):
            return self._from_web(source)
        if isinstance(source, HubFile):
            from invarlab_features.zoo.hub_files import from_hub

            return from_hub(self, source)
        if not source.is_file():
            raise InputError(f"the installed model's weights are missing: {source}", "weights")
        return source

    def get_into_folder(self, source: Source) -> Path:
        """A folder that is to go to another machine needs what lies in the usual caches too."""
        file = self.get(source)
        if isinstance(source, Path) or not self.folder or file.is_relative_to(self.folder):
            return file
        place = self.folder / (source.repository if isinstance(source, HubFile) else "") / file.name
        partial = place.with_name(f".{place.name}.{uuid4().hex}")
        try:
            place.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, partial)
            return partial.replace(place)
        except OSError as error:
            raise InputError(f"cannot write {place}: {cause_of(error)}") from error
        finally:
            with suppress(OSError):
                partial.unlink()

    @property
    def home(self) -> Path:
        return self.folder or _torch_cache()

    def unavailable(self, url: str, place: Path, cause: object) -> InputError:
        return InputError(
            f"the weights are not in the cache and cannot be downloaded ({cause}). Put {url} at "
            f"{place}, or run `python -m invarlab_features.fetch` where there is a connection",
            "weights",
        )

    def _from_web(self, source: WebFile) -> Path:
        place = self.home / source.name
        for file in (place, _torch_cache() / source.name):
            if file.is_file():
                return verified(file, source.hash_start)
        if self.offline:
            raise self.unavailable(source.url, place, "INVARLAB_OFFLINE is set")
        try:
            place.parent.mkdir(parents=True, exist_ok=True)
            with place.with_name(f".{place.name}.lock").open("w") as lock:
                fcntl.flock(lock, fcntl.LOCK_EX)
                if not place.is_file():
                    self._download(source, place)
        except (httpx.HTTPError, OSError) as error:
            raise self.unavailable(source.url, place, cause_of(error)) from error
        return place

    def _download(self, source: WebFile, place: Path) -> None:
        url = self.mirror.rstrip("/") + urlsplit(source.url).path if self.mirror else source.url
        partial = place.with_name(f".{place.name}.partial")
        try:
            with (
                httpx.stream("GET", url, follow_redirects=True, timeout=TIMEOUT) as response,
                partial.open("wb") as stream,
            ):
                for chunk in response.raise_for_status().iter_bytes(1 << 20):
                    require_size(source.name, stream.tell() + len(chunk), self.max_bytes)
                    stream.write(chunk)
            if not sha256_of(partial).startswith(source.hash_start):
                raise self.unavailable(source.url, place, "what came does not match its hash")
            partial.replace(place)
        finally:
            partial.unlink(missing_ok=True)


def cause_of(error: Exception) -> str:
    """Without the address, in which a mirror may have its password."""
    if (response := getattr(error, "response", None)) is not None:
        return f"HTTP status {response.status_code}"
    return getattr(error, "strerror", None) or type(error).__name__


def verified(file: Path, hash_start: str) -> Path:
    if not sha256_of(file).startswith(hash_start):
        raise InputError(
            f"{file} is damaged: its SHA-256 does not start with {hash_start}. "
            "Delete it to have it downloaded again",
            "weights",
        )
    return file


def sha256_of(file: Path) -> str:
    status = file.stat()
    return _sha256(file, status.st_ino, status.st_size, status.st_ctime_ns)


def require_size(label: str, n_bytes: int, max_bytes: int) -> None:
    if n_bytes > max_bytes:
        raise InputError(
            f"{label} takes more than the limit of {max_bytes:,} bytes (INVARLAB_MAX_MODEL_BYTES)"
        )


@lru_cache(maxsize=1024)
def _sha256(file: Path, *state: int) -> str:
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def _torch_cache() -> Path:
    return Path(torch.hub.get_dir()) / "checkpoints"
