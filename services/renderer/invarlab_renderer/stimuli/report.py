"""What a stored set holds: its manifest, calibration table and contact sheet."""

import math
import statistics
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import numpy as np

from invarlab_core.shards import OBJECT_MEASURES, SHARD_IMAGES
from invarlab_core.specs.stimuli import StimulusDesign
from invarlab_core.specs.transforms import FACTORS
from invarlab_core.store import Store
from invarlab_renderer.stimuli.calibration import PixelStatistics
from invarlab_renderer.stimuli.contact_sheet import (
    MAX_ROWS,
    Cell,
    draw_contact_sheet,
    spread,
    thumbnail,
)
from invarlab_renderer.stimuli.sharding import StoredRecords
from invarlab_renderer.stimuli.views import Catalogue, View, Views

Row = dict[str, Any]
_IDENTITIES_SHOWN = 8
_SHARD_BYTES_AT_ONCE = 1 << 30


@dataclass(frozen=True)
class SetReport:
    manifest: list[Row]
    calibration: list[Row]
    contact_sheet: bytes


@dataclass(frozen=True)
class _ClassReport:
    """The part for one class, or for its scrambled twin."""

    manifest: list[Row]
    calibration: list[Row]
    label: list[str]
    cells: list[Cell]


def describe_set(
    design: StimulusDesign, objects: Catalogue, store: Store, prefix: str, threads: int
) -> SetReport:
    """Reads the stored shards; one that is missing is a FileNotFoundError."""
    views = Views(design, objects)
    per_class = design.n_identities * views.n_levels

    def images(start: int) -> Iterator[tuple[View, np.void]]:
        records = StoredRecords(store, prefix, design.n_images)
        for index in range(start, start + per_class):
            view = views[index]
            yield view, records.get(index, view.id)

    def describe(start: int) -> _ClassReport:
        return _describe_class(design, images(start), on_sheet=start < MAX_ROWS * per_class)

    room = _SHARD_BYTES_AT_ONCE // (SHARD_IMAGES * math.prod(design.recipe.image_shape))
    with ThreadPoolExecutor(min(threads, room), thread_name_prefix="describe") as pool:
        parts = list(pool.map(describe, range(0, design.n_images, per_class)))
    note = f"The first {MAX_ROWS} of {len(parts)} rows" if len(parts) > MAX_ROWS else ""
    return SetReport(
        [row for part in parts for row in part.manifest],
        [row for part in parts for row in part.calibration],
        draw_contact_sheet([(part.label, part.cells) for part in parts[:MAX_ROWS]], note),
    )


def _describe_class(
    design: StimulusDesign, images: Iterator[tuple[View, np.void]], on_sheet: bool
) -> _ClassReport:
    levels, factor = design.level_keys, FACTORS[design.factor]
    by_level = len(levels) > 1
    shown = spread(len(levels)) if by_level else set(range(_IDENTITIES_SHOWN))
    pixels = [PixelStatistics(design.recipe.size) for _ in levels]
    manifest, cells = [], []
    for index, (view, record) in enumerate(images):
        manifest.append(_manifest_row(view, record))
        pixels[index % len(levels)].add(record["pixels"])
        if on_sheet and index in shown:
            level = float(f"{view.level:.{4 if view.within is None else 2}g}")
            caption = factor.level_label(level) if by_level else f"{view.identity}, {level:g}"
            cells.append((caption, thumbnail(record["pixels"])))

    first = manifest[0]
    label = [first["class"]]
    if by_level:
        label.append(first["identity"])
    if first["scrambled"]:
        label.append("scrambled")
    elif by_level and "treatment" in first:
        label.append(first["treatment"].replace("_", " "))
    by_group = [
        _calibration_row(manifest[index :: len(levels)], pixels[index])
        for index in range(len(levels))
    ]
    return _ClassReport(manifest, by_group, label, cells)


def _manifest_row(view: View, record: np.void) -> Row:
    return {
        "id": view.id,
        "class": view.class_name,
        "identity": view.identity,
        "scrambled": view.scrambled,
        "level": view.level,
        "within": view.within,
        **object_measures(record),
    }


def object_measures(record: np.void) -> Row:
    row: Row = {}
    if "treatment" in (record.dtype.names or ()):
        row["treatment"] = str(record["treatment"])
    row |= {measure: float(record[measure]) for measure in OBJECT_MEASURES}
    if row["object_area"] == 0:
        row["object_x"] = row["object_y"] = None
    return row


def _calibration_row(rows: list[Row], pixels: PixelStatistics) -> Row:
    return {
        "class": rows[0]["class"],
        "scrambled": rows[0]["scrambled"],
        "level": rows[0]["level"] if rows[0]["within"] is None else None,
        "within": rows[0]["within"],
        **calibration(rows, pixels),
    }


def calibration(rows: list[Row], pixels: PixelStatistics) -> Row:
    def mean(measure: str) -> float | None:
        values = [row[measure] for row in rows if row[measure] is not None]
        return statistics.fmean(values) if values else None

    return {
        "n_images": len(rows),
        "luminance": pixels.luminance,
        "contrast": pixels.contrast,
        **{measure: mean(measure) for measure in OBJECT_MEASURES},
        "pixel_correlation": pixels.correlation,
    }
