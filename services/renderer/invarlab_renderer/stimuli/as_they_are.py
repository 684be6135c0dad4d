"""A collection's images as they are, resized once."""

from collections import defaultdict
from collections.abc import Collection, Generator
from functools import partial

import numpy as np

from invarlab_core.pixels import squared
from invarlab_core.shards import OBJECT_MEASURES, Shard, empty_shard
from invarlab_core.specs.image_sets import AsTheyAre
from invarlab_core.store import Store
from invarlab_renderer.collections.stored_images import StoredImage, StoredImages
from invarlab_renderer.images.colours import on_grey
from invarlab_renderer.stimuli.contact_sheet import (
    MAX_COLUMNS,
    MAX_ROWS,
    draw_contact_sheet,
    thumbnail,
)
from invarlab_renderer.stimuli.report import SetReport
from invarlab_renderer.stimuli.sharding import StoredRecords, Task, write_missing_shards

_BYTES_PER_TASK = 256 << 10
_ROWS_TO_FILL = 8


def render_images(
    design: AsTheyAre,
    images: StoredImages,
    store: Store,
    prefix: str,
    threads: int,
    rows: Collection[int] | None = None,
) -> Generator[int, None, None]:
    def fill(pixels: Shard, entries: list[StoredImage]) -> None:
        for index, data in enumerate(images.files(entries)):
            with images.opened(entries[index], data) as image:
                square = squared(on_grey(image), design.size, design.interpolation, design.fit)
            pixels[index] = np.asarray(square.convert("RGB") if square.mode == "L" else square)

    def plan(indices: range) -> tuple[Shard, list[Task]]:
        entries = images.entries[indices.start : indices.stop]
        shard = empty_shard([_id(entry) for entry in entries], design.size, colour=True)
        for measure in OBJECT_MEASURES:
            shard[measure] = np.nan
        # A few large photographs must still spread over the threads.
        step = min(_BYTES_PER_TASK // max(entry["place"][2] for entry in entries) + 1, 16)
        parts = [slice(start, start + step) for start in range(0, len(entries), step)]
        return shard, [partial(fill, shard["pixels"][part], entries[part]) for part in parts]

    return write_missing_shards(store, prefix, len(images.entries), plan, threads, rows)


def describe_images(images: StoredImages, store: Store, prefix: str) -> SetReport:
    """The sheet shows the first images of each class."""
    entries = images.entries
    classes = defaultdict(list)
    for index, entry in enumerate(entries):
        classes[str(entry["row"]["class"])].append(index)
    most = max(_ROWS_TO_FILL // len(classes), 1) * MAX_COLUMNS
    rows = [
        (name, indices[start : start + MAX_COLUMNS])
        for name, indices in classes.items()
        for start in range(0, min(len(indices), most), MAX_COLUMNS)
    ][:MAX_ROWS]
    records = StoredRecords(store, prefix, len(entries))
    cells = {
        index: (_id(entries[index]), thumbnail(records.get(index, _id(entries[index]))["pixels"]))
        for index in sorted(index for _, indices in rows for index in indices)
    }
    note = f"{len(cells)} of {len(entries):,} images" if len(cells) < len(entries) else ""
    sheet = [([name], [cells[index] for index in indices]) for name, indices in rows]
    return SetReport([entry["row"] for entry in entries], [], draw_contact_sheet(sheet, note))


def _id(entry: StoredImage) -> str:
    return str(entry["row"]["id"])
