"""The manifest, calibration table and contact sheet of a transformed set."""

from invarlab_core.levels import level_text, level_value
from invarlab_core.store import Store
from invarlab_renderer.stimuli.calibration import PixelStatistics
from invarlab_renderer.stimuli.contact_sheet import (
    MAX_ROWS,
    Cell,
    draw_contact_sheet,
    spread,
    thumbnail,
)
from invarlab_renderer.stimuli.report import Row, SetReport, calibration, object_measures
from invarlab_renderer.stimuli.sharding import StoredRecords
from invarlab_renderer.transformed.sets import TransformedSet


def describe_transformed(images: TransformedSet, store: Store, prefix: str) -> SetReport:
    design = images.design
    records = StoredRecords(store, prefix, images.n_images)
    levels = design.levels
    shown = {levels[index] for index in spread(len(levels))}
    pixels = {level: PixelStatistics(design.size) for level in levels}
    rows: dict[float, list[Row]] = {level: [] for level in levels}
    sheet: dict[str, tuple[list[str], list[Cell]]] = {}
    manifest = []
    for index in range(images.n_images):
        condition = images.condition(index)
        source, level = condition.source, condition.level
        record = records.get(index, condition.id)
        row: Row = {
            "id": condition.id,
            "class": source.class_name,
            "identity": source.identity,
            "level": level_value(level),
            "repeat": condition.repeat,
            **object_measures(record),
        }
        manifest.append(row | source.labels | row)
        rows[level].append(row)
        pixels[level].add(record["pixels"])
        if index < MAX_ROWS * images.per_identity and level in shown and condition.repeat == 1:
            label = [source.identity, row["treatment"].replace("_", " ")]
            _, cells = sheet.setdefault(source.identity, (label, []))
            cells.append((f"{design.factor} {level_text(level)}", thumbnail(record["pixels"])))

    count = len(images.sources)
    note = f"The first {MAX_ROWS} of {count:,} identities" if count > MAX_ROWS else ""
    return SetReport(
        manifest,
        [{"level": level_value(at), **calibration(rows[at], pixels[at])} for at in levels],
        draw_contact_sheet(list(sheet.values()), note),
    )
