"""Weights from Hugging Face, kept in its own cache layout."""

import re
from pathlib import Path

import huggingface_hub as hub
from huggingface_hub import constants
from huggingface_hub.errors import RemoteEntryNotFoundError

from invarlab_core.errors import InputError
from invarlab_features.zoo.weight_files import (
    HubFile,
    WeightFiles,
    cause_of,
    require_size,
    sha256_of,
    verified,
)

TIMEOUT_SECONDS = 10
# Its telemetry would call the origin even where a mirror is set.
constants.HF_HUB_DISABLE_TELEMETRY = True


def from_hub(files: WeightFiles, source: HubFile) -> Path:
    by_hand = files.home / source.repository
    for name in source.names:
        if (by_hand / name).is_file():
            return by_hand / name
        for cache in (files.folder, None):
            found = hub.try_to_load_from_cache(source.repository, name, cache, source.revision)
            if isinstance(found, str):
                return verified(Path(found), _published_hash(Path(found)))
    url = hub.hf_hub_url(source.repository, source.names[0], revision=source.revision)
    place = by_hand / source.names[0]
    if files.offline:
        raise files.unavailable(url, place, "INVARLAB_OFFLINE is set")
    cause = "the repository has no such file"
    for name in source.names:
        try:
            if file := _download(files, source, name):
                return file
            cause = "what came does not match its hash"
        except RemoteEntryNotFoundError:
            continue
        except InputError:
            raise
        except Exception as error:  # The hub passes on the errors of whichever client it uses.
            cause = cause_of(error)
        break
    raise files.unavailable(url, place, cause)


def _download(files: WeightFiles, source: HubFile, name: str) -> Path | None:
    endpoint = files.mirror.rstrip("/") or None
    # The operator's Hugging Face token is not for a mirror.
    token = False if endpoint else None
    url = hub.hf_hub_url(source.repository, name, revision=source.revision, endpoint=endpoint)
    # The download itself would retry for minutes.
    published = hub.get_hf_file_metadata(
        url, token=token, timeout=TIMEOUT_SECONDS, endpoint=endpoint
    )
    require_size(source.repository, published.size or 0, files.max_bytes)
    file = Path(
        hub.hf_hub_download(
            source.repository,
            name,
            revision=source.revision,
            cache_dir=files.folder,
            token=token,
            endpoint=endpoint,
        )
    )
    # The hub checks only the length.
    if sha256_of(file) == published.etag:
        return file
    file.resolve().unlink(missing_ok=True)
    file.unlink(missing_ok=True)
    return None


def _published_hash(file: Path) -> str:
    """A cached file links to a blob that is named after its SHA-256."""
    blob = file.readlink().name if file.is_symlink() else ""
    return blob if re.fullmatch("[0-9a-f]{64}", blob) else ""
