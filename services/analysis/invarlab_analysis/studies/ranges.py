"""The rows of the range tables, which responses and the pixel control share."""

from typing import Any

import numpy as np

from invarlab_analysis.stats.effective_range import Curves, run_around
from invarlab_core.specs.unit_study import EffectiveRange

_RANGE_COLUMNS = ("extent", "low", "high", "low_at_limit", "high_at_limit")


def range_row(
    source: str, curves: Curves, held_out: Curves | None, settings: EffectiveRange
) -> dict[str, Any]:
    published = _range(curves, settings)
    beside = {f"held_out_{name}": value for name, value in _range(held_out, settings).items()}
    return {"source": source, **published, **beside}


def curve_rows(source: str, curves: Curves, settings: EffectiveRange) -> dict[str, Any]:
    n = curves.target.shape[1]
    return {
        "source": source,
        "azimuth": settings.azimuths,
        "n_images": n,
        "target_mean": curves.target.mean(axis=1),
        "target_sem": curves.target.std(axis=1, ddof=1) / np.sqrt(n),
        "reference_mean": curves.reference.mean(axis=1),
        "reference_sem": curves.reference.std(axis=1, ddof=1) / np.sqrt(n),
        "p": curves.p,
    }


def _range(curves: Curves | None, settings: EffectiveRange) -> dict[str, Any]:
    """Where nothing could be tested the extent is missing; where nothing is significant, 0."""
    azimuths, row = settings.azimuths, dict.fromkeys(_RANGE_COLUMNS)
    front = azimuths.index(0)
    if curves is None or np.isnan((p := curves.p)[front]):
        return row
    run = run_around(p < settings.alpha, front)
    if not run:
        return row | {"extent": 0.0}
    ends = (azimuths[run[0]], azimuths[run[-1]], run[0] == 0, run[-1] == len(azimuths) - 1)
    return dict(zip(_RANGE_COLUMNS, (settings.step * len(run), *ends), strict=True))
