"""What a request names in its project's store: shards of images, and uploaded models."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from invarlab_core.errors import InputError
from invarlab_core.scratch import scratch_folder
from invarlab_core.settings import Settings
from invarlab_core.shards import Shard, read_shard
from invarlab_core.store import Store, upload_key
from invarlab_features.engine.interface import Images
from invarlab_features.zoo.interface import Upload


class MissingShardError(Exception):
    """It may have left the cache, so this is not the user's error."""


class Project:
    """For one request. An upload that is read is copied from the store, and deleted on `close`."""

    def __init__(self, name: str, settings: Settings, is_waiting: Callable[[], bool]) -> None:
        self._name, self._settings = name, settings
        self.is_waiting = is_waiting
        self._copies: dict[str, Path] = {}
        self._files = ExitStack()

    def close(self) -> None:
        self._files.close()

    def shards(self, keys: Sequence[str]) -> Iterator[Shard]:
        store = self._store()
        for key in keys:
            try:
                shard = read_shard(store, key)
            except FileNotFoundError as error:
                raise MissingShardError(f"The project's store has no shard {key!r}.") from error
            except ValueError as error:
                raise InputError(f"{key!r} is not the key of a shard", "shard_keys") from error
            yield shard

    def images(self, keys: Sequence[str]) -> Iterator[Images]:
        return (image for shard in self.shards(keys) for image in shard["pixels"])

    def compared_ids(self, keys: Sequence[str]) -> list[str]:
        ids, limit = list[str](), self._settings.max_similarity_images
        for shard in self.shards(keys):
            ids += shard["id"].tolist()
            if len(ids) > limit:
                raise InputError(
                    f"At most {limit:,} images are compared with each other; use fewer, or raise "
                    "INVARLAB_MAX_SIMILARITY_IMAGES.",
                    "stimuli",
                )
        if not ids:
            raise InputError("there are no images to compare", "stimuli")
        return ids

    def upload(self, upload_id: str) -> Upload:
        store, limit = self._store(), self._settings.max_model_bytes
        size = (
            store.size(upload_key(upload_id)) if re.fullmatch("[0-9a-f]{64}", upload_id) else None
        )
        if size is None:
            raise InputError(f"there is no upload {upload_id!r}; upload the file first", "model")
        if size > limit:
            raise InputError(
                f"the upload {upload_id[:12]} has {size:,} bytes, but INVARLAB_MAX_MODEL_BYTES is "
                f"{limit:,}",
                "model",
            )
        return partial(self._copy, upload_id)

    def _copy(self, upload_id: str) -> Path:
        if upload_id not in self._copies:
            path = self._files.enter_context(scratch_folder(self._settings.scratch)) / upload_id
            with path.open("wb") as file:
                self._store().copy_to(upload_key(upload_id), file)
            self._copies[upload_id] = path
        return self._copies[upload_id]

    def _store(self) -> Store:
        if not self._settings.store_url:
            raise InputError("shards and uploads need a store; set INVARLAB_STORE_URL", "project")
        try:
            return Store(self._settings.store_url, self._name)
        except ValueError as error:
            raise InputError(f"{self._name!r} is not the name of a project", "project") from error
