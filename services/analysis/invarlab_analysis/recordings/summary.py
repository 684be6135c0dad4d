"""What was understood of a recording, as JSON of bounded size."""

from collections.abc import Iterable
from dataclasses import asdict
from itertools import islice
from typing import Any

import numpy as np

from invarlab_analysis.recordings.blocks import Findings
from invarlab_analysis.recordings.recording import Part, Rdm, Recording

_MOST = 100


def summarise(recording: Recording, found: Findings) -> dict[str, Any]:
    """Each list has the first entries, and `n_NAME` beside it says how many there are."""
    parts = recording.parts
    rdms = [part for part in parts if isinstance(part, Rdm)]
    labelled = {
        "conditions": "id",
        "identities": "identity",
        "levels": "level",
        "classes": "class",
        "runs": "run",
        "repeats": "repeat",
    }
    named = {
        "regions": _distinct(part.region for part in parts),
        "subjects": _distinct(part.subject for part in parts),
        "sessions": _distinct(rdm.session for rdm in rdms),
    } | {
        key: _distinct(
            name for part in parts if label in part.labels for name in part.labels[label].unique()
        )
        for key, label in labelled.items()
    }
    summary: dict[str, Any] = {
        "kind": "rdms" if rdms else "responses",
        "simulated": recording.simulated,
        "in_stimulus_order": recording.in_stimulus_order,
        "measure": rdms[0].measure if rdms else None,
    } | asdict(found)
    for key, names in named.items():
        summary |= {f"n_{key}": len(names), key: _shortened(names[:_MOST])}
    return summary | {
        "n_parts": len(parts),
        "parts": [_part(part) for part in parts[:_MOST]],
        "n_masked": len(found.masked),
        "masked": found.masked[:_MOST],
        "n_ignored": len(found.ignored),
        "ignored": {name[:_MOST]: why for name, why in islice(found.ignored.items(), _MOST)},
    }


def _distinct(names: Iterable[str | None]) -> list[str]:
    return [name for name in dict.fromkeys(names) if name is not None]


def _shortened(names: list[str]) -> list[str]:
    return [name[:_MOST] for name in names]


def _part(part: Part) -> dict[str, object]:
    about = {
        "region": part.region[:_MOST],
        "subject": part.subject and part.subject[:_MOST],
        "n_conditions": part.labels["id"].nunique(),
    }
    if isinstance(part, Rdm):
        missing = int(np.isnan(part.matrix).sum()) // 2
        return about | {
            "session": part.session and part.session[:_MOST],
            "n_missing_cells": missing,
        }
    return about | {
        "n_patterns": len(part.values),
        "n_runs": part.labels["run"].nunique(),
        "n_channels": len(part.channels),
        "first_channels": _shortened(part.channels[:5]),
        "n_constant_patterns": int((np.ptp(part.values, axis=1) == 0).sum()),
        "n_constant_channels": int((np.ptp(part.values, axis=0) == 0).sum()),
    }
