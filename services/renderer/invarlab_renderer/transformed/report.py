"""The manifest, calibration table and contact sheet of a transformed set."""

import numpy as np

from invarlab_core.levels import level_text, level_value
from invarlab_core.store import Store
from invarlab_renderer.stimuli.calibration import measure_images
from invarlab_renderer.stimuli.contact_sheet import (
    MAX_ROWS,
    Cell,
    draw_contact_sheet,
    spread,
)
from invarlab_renderer.stimuli.report import SetReport
from invarlab_renderer.stimuli.sharding import StoredRecords
from invarlab_renderer.transformed.sets import TransformedSet


def describe_transformed(images: TransformedSet, store: Store, prefix: str) -> SetReport:
    design, levels = images.design, images.design.levels
    conditions = list(map(images.condition, range(images.n_images)))
    places = np.arange(images.n_images) // design.repeats % len(levels)
    on_sheet = spread(len(levels))
    shown = {
        index
        for index, condition in enumerate(conditions[: MAX_ROWS * images.per_identity])
        if places[index] in on_sheet and condition.repeat == 1
    }
    records = StoredRecords(store, prefix, images.n_images)
    measured = measure_images(records, 0, [each.id for each in conditions], places, shown)

    manifest = []
    for condition, measures in zip(conditions, measured.images, strict=True):
        row = {
            "id": condition.id,
            "class": condition.source.class_name,
            "identity": condition.source.identity,
            "level": level_value(condition.level),
            "repeat": condition.repeat,
            **measures,
        }
        manifest.append(row | condition.source.labels | row)
    sheet: dict[str, tuple[list[str], list[Cell]]] = {}
    for index, image in measured.thumbnails.items():
        row = manifest[index]
        label = [row["identity"], row["treatment"].replace("_", " ")]
        _, cells = sheet.setdefault(row["identity"], (label, []))
        cells.append((f"{design.factor} {level_text(row['level'])}", image))

    count = len(images.sources)
    note = f"The first {MAX_ROWS} of {count:,} identities" if count > MAX_ROWS else ""
    return SetReport(
        manifest,
        [{"level": level_value(at)} | row for at, row in zip(levels, measured.groups, strict=True)],
        draw_contact_sheet(list(sheet.values()), note),
    )
