"""The rows of the range tables, which responses and the pixel control share."""

from typing import Any

import numpy as np

from invarlab_analysis.stats.effective_range import Curves, run_around
from invarlab_core.specs.unit_axis import Axis

_RANGE_COLUMNS = ("extent", "low", "high", "low_at_limit", "high_at_limit", "n_levels")


def range_row(
    source: str, curves: Curves, held_out: Curves | None, axis: Axis, alpha: float
) -> dict[str, Any]:
    published = _range(curves, axis, alpha)
    beside = {f"held_out_{name}": value for name, value in _range(held_out, axis, alpha).items()}
    return {"source": source, **published, **beside}


def curve_rows(source: str, curves: Curves, axis: Axis) -> dict[str, Any]:
    n = curves.target.shape[1]
    return {
        "source": source,
        "level": axis.levels,
        "n_images": n,
        "target_mean": curves.target.mean(axis=1),
        "target_sem": curves.target.std(axis=1, ddof=1) / np.sqrt(n),
        "reference_mean": curves.reference.mean(axis=1),
        "reference_sem": curves.reference.std(axis=1, ddof=1) / np.sqrt(n),
        "p": curves.p,
    }


def _range(curves: Curves | None, axis: Axis, alpha: float) -> dict[str, Any]:
    """Where nothing could be tested the extent is missing; where nothing is significant, 0.

    `n_levels` counts the significant levels wherever they lie, and needs no order.
    """
    levels, row = axis.levels, dict.fromkeys(_RANGE_COLUMNS)
    centre = levels.index(axis.reference)
    if curves is None or np.isnan((p := curves.p)[centre]):
        return row
    row["n_levels"] = int((p < alpha).sum())
    if not axis.is_ordered:
        return row
    run = run_around(p < alpha, centre, axis.is_closed)
    row["extent"] = round(float(np.array(axis.widths)[run].sum()), 9)
    if run:
        row |= {"low": levels[run[0]], "high": levels[run[-1]]}
        row["low_at_limit"] = run[0] == 0 and not axis.is_closed
        row["high_at_limit"] = run[-1] == len(levels) - 1 and not axis.is_closed
    return row
