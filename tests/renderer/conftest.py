import hashlib
import io
import itertools
import json
import zipfile
from dataclasses import dataclass

import numpy as np
import pytest
from PIL import Image

from invarlab_core.errors import InputError
from invarlab_core.settings import Settings
from invarlab_core.shards import read_shard, shard_keys
from invarlab_core.specs.collection import CollectionSpec
from invarlab_core.specs.stimulus_sets import DESIGN, count_images
from invarlab_core.store import upload_key
from invarlab_renderer.collections.importing import import_collection
from invarlab_renderer.designs import open_set


@dataclass
class Shown:
    pixels: dict
    manifest: list
    calibration: list
    contact_sheet: bytes

    def column(self, name):
        return [row[name] for row in self.manifest]


class Lab:
    """Uploads files, and shows the collection that it imported last."""

    def __init__(self, store):
        self.store = store
        self._numbers = itertools.count()

    @staticmethod
    def saved(image, file_format="PNG", **options):
        file = io.BytesIO()
        image = Image.fromarray(image) if isinstance(image, np.ndarray) else image
        image.save(file, file_format, **options)
        return file.getvalue()

    def upload(self, files):
        file = io.BytesIO()
        with zipfile.ZipFile(file, "w") as archive:
            for name, data in files.items():
                archive.writestr(name, data if isinstance(data, bytes | str) else self.saved(data))
        upload = hashlib.sha256(file.getvalue()).hexdigest()
        self.store.put(upload_key(upload), file.getvalue())
        return upload

    def bring(self, files, limits=None, **options):
        self.prefix = f"collection{next(self._numbers)}"
        spec = CollectionSpec(upload=self.upload(files), **options)
        work = import_collection(spec, self.store, self.prefix, Settings(**limits or {}))
        try:
            while True:
                next(work)
        except StopIteration as finished:
            self.summary = finished.value
        return self.summary

    def refusal(self, files, limits=None, **options):
        with pytest.raises(InputError) as caught:
            self.bring(files, limits, **options)
        assert self.store.sizes(self.prefix) == {}
        return str(caught.value)

    def open(self, threads=2, **design):
        if "levels" not in design:
            design["kind"] = "transformed" if "transform" in design else "as_they_are"
        settings, prefix = Settings(threads=threads), f"set{next(self._numbers)}"
        n_images = count_images(DESIGN.validate_python(design), self.summary, settings)
        images = open_set(json.dumps(design), self.store, self.prefix, prefix, settings)
        assert images.n_images == n_images
        return images

    def show(self, threads=2, **design):
        images = self.open(threads, **design)
        assert list(images.render())[-1] == images.n_images
        shards = [read_shard(self.store, key) for key in shard_keys(images.prefix, images.n_images)]
        pixels = {str(record["id"]): record["pixels"] for shard in shards for record in shard}
        shown = Shown(pixels, **vars(images.describe()))
        assert shown.column("id") == list(pixels)
        return shown


@pytest.fixture
def lab(store):
    return Lab(store)
