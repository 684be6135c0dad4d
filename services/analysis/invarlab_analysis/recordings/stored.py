"""A recording as one npz file: a JSON header with the labels, and an array for each part."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from invarlab_analysis.recordings.recording import Part, Rdm, Recording, Responses
from invarlab_core.errors import InputError

FORMAT_VERSION = 1
_KINDS: dict[str, type[Part]] = {"values": Responses, "matrix": Rdm}


def write_recording(recording: Recording, path: Path) -> None:
    arrays: dict[str, Any] = {}
    parts = []
    for index, part in enumerate(recording.parts):
        fields = dict(vars(part))
        array = "matrix" if isinstance(part, Rdm) else "values"
        arrays[str(index)] = fields.pop(array)
        labels = part.labels.astype(object).where(part.labels.notna(), None).to_dict("list")
        parts.append(fields | {"labels": labels, "array": array})
    header = vars(recording) | {"parts": parts, "version": FORMAT_VERSION}
    with path.open("wb") as file:
        np.savez(file, header=np.frombuffer(json.dumps(header).encode(), np.uint8), **arrays)


def load_recording(path: Path) -> Recording:
    with np.load(path, allow_pickle=False) as arrays:
        header = json.loads(arrays["header"].tobytes())
        if header.pop("version") != FORMAT_VERSION:
            raise InputError(f"{header['name']} was stored by another version. Import it again.")
        parts = []
        for index, fields in enumerate(header["parts"]):
            array = fields.pop("array")
            labels = pd.DataFrame(fields["labels"], dtype=object)
            parts.append(_KINDS[array](**fields | {"labels": labels, array: arrays[str(index)]}))
    return Recording(**header | {"parts": parts})
