"""What a stored set holds: its manifest, calibration table and contact sheet."""

import math
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np

from invarlab_core.shards import SHARD_IMAGES
from invarlab_core.specs.stimuli import StimulusDesign
from invarlab_core.specs.transforms import FACTORS
from invarlab_core.store import Store
from invarlab_renderer.stimuli.calibration import Row, measure_images
from invarlab_renderer.stimuli.contact_sheet import (
    MAX_ROWS,
    Cell,
    draw_contact_sheet,
    spread,
)
from invarlab_renderer.stimuli.sharding import StoredRecords
from invarlab_renderer.stimuli.views import Catalogue, View, Views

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

    def describe(start: int) -> _ClassReport:
        members = [views[index] for index in range(start, start + per_class)]
        records = StoredRecords(store, prefix, design.n_images)
        return _describe_class(design, members, records, start)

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
    design: StimulusDesign, views: list[View], records: StoredRecords, start: int
) -> _ClassReport:
    n_levels, first = len(design.level_keys), views[0]
    by_level = n_levels > 1
    shown = spread(n_levels) if by_level else range(_IDENTITIES_SHOWN)
    on_sheet = start < MAX_ROWS * len(views)
    ids, levels = [view.id for view in views], np.arange(len(views)) % n_levels
    measured = measure_images(records, start, ids, levels, shown if on_sheet else ())
    manifest = [
        {
            "id": view.id,
            "class": view.class_name,
            "identity": view.identity,
            "scrambled": view.scrambled,
            "level": view.level,
            "within": view.within,
            **measures,
        }
        for view, measures in zip(views, measured.images, strict=True)
    ]
    calibration = [
        {
            "class": view.class_name,
            "scrambled": view.scrambled,
            "level": view.level if view.within is None else None,
            "within": view.within,
            **group,
        }
        for view, group in zip(views[:n_levels], measured.groups, strict=True)
    ]

    def caption(view: View) -> str:
        level = float(f"{view.level:.{4 if view.within is None else 2}g}")
        factor = FACTORS[design.factor]
        return factor.level_label(level) if by_level else f"{view.identity}, {level:g}"

    label = [first.class_name, first.identity] if by_level else [first.class_name]
    if first.scrambled:
        label.append("scrambled")
    elif by_level and "treatment" in manifest[0]:
        label.append(manifest[0]["treatment"].replace("_", " "))
    cells = [(caption(views[place]), image) for place, image in measured.thumbnails.items()]
    return _ClassReport(manifest, calibration, label, cells)
