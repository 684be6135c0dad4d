"""Takes a study's levels from the column of the manifest that its spec names."""

from dataclasses import replace

import numpy as np
import pandas as pd

from invarlab_analysis.recordings.name_index import NameIndex
from invarlab_analysis.recordings.recording import Part, Rdm, Recording
from invarlab_analysis.stats.arrays import Mask
from invarlab_core.errors import InputError
from invarlab_core.levels import level_text
from invarlab_core.specs.checks import require_known
from invarlab_core.specs.pattern_study import PatternStudySpec


def used_images(spec: PatternStudySpec, manifest: pd.DataFrame) -> Mask:
    used = np.ones(len(manifest), bool)
    for name, wanted in spec.factor.where.items() if spec.factor else ():
        require_known([name], list(manifest.columns), "manifest column", "factor.where")
        cells = manifest[name].map(level_text)
        require_known([level_text(wanted)], list(cells[used].unique()), name, "factor.where")
        used &= (cells == level_text(wanted)).to_numpy()
    return used


def with_levels(spec: PatternStudySpec, manifest: pd.DataFrame) -> pd.DataFrame:
    """The rows that the study uses, with its factor in `level`."""
    if not spec.factor:
        return manifest
    name, rows = spec.factor.column, manifest[used_images(spec, manifest)]
    require_known([name], list(manifest.columns), "manifest column", "factor")
    if (empty := rows[name].isna() | (rows[name] == "")).any():
        raise InputError(
            f"The stimuli's manifest gives no `{name}` for {rows['id'][empty].iloc[0]!r}. Fill it "
            "in, or choose other images with `factor.where`.",
            "factor",
        )
    return rows.assign(level=rows[name]).reset_index(drop=True)


def without_unused(spec: PatternStudySpec, manifest: pd.DataFrame, whole: Recording) -> Recording:
    """Without the responses whose ids name images that `factor.where` leaves out."""
    used = used_images(spec, manifest)
    if used.all() or whole.in_stimulus_order:
        return whole
    ids, files = (
        NameIndex((str(name), at) for at, name in enumerate(manifest.get(column, [])))
        for column in ("id", "file")
    )

    def is_kept(name: str) -> bool:
        rows = ids.rows(name) or files.rows(name)
        return not rows or bool(used[list(rows)].any())

    def cut(part: Part) -> Part:
        kept = np.array([is_kept(str(name)) for name in part.labels["id"]])
        labels = part.labels[kept].reset_index(drop=True)
        if isinstance(part, Rdm):
            return replace(part, labels=labels, matrix=part.matrix[np.ix_(kept, kept)])
        return replace(part, labels=labels, values=part.values[kept])

    return replace(whole, parts=list(map(cut, whole.parts)))
