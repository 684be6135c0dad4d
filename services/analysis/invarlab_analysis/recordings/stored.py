"""A recording as one file: a line of JSON with the labels, and then the values of each part."""

import json
import math
from pathlib import Path

import numpy as np
import pandas as pd

from invarlab_analysis.recordings.recording import Part, Rdm, Recording, Responses
from invarlab_core.errors import InputError

FORMAT_VERSION = 1
_KINDS: dict[str, type[Part]] = {"values": Responses, "matrix": Rdm}
_ALIGNMENT = 8


def write_recording(recording: Recording, path: Path) -> None:
    arrays, parts = [], []
    for part in recording.parts:
        fields = dict(vars(part))
        array = "matrix" if isinstance(part, Rdm) else "values"
        arrays.append(fields.pop(array))
        labels = {name: part.labels[name].tolist() for name in part.labels}
        parts.append(fields | {"labels": labels, "array": array, "shape": arrays[-1].shape})
    dtype = np.result_type(*{array.dtype for array in arrays}).str
    about = {"parts": parts, "dtype": dtype, "version": FORMAT_VERSION}
    header = json.dumps(vars(recording) | about).encode()
    with path.open("wb") as file:
        file.write(header + b" " * (-(len(header) + 1) % _ALIGNMENT) + b"\n")
        file.writelines(np.ascontiguousarray(array, dtype).data for array in arrays)


def load_recording(path: Path) -> Recording:
    """The values stay in the file, so that a study's recordings need not fit in memory."""
    with path.open("rb") as file:
        header = json.loads(file.readline())
        if header.pop("version") != FORMAT_VERSION:
            raise InputError(f"{header['name']} was stored by another version. Import it again.")
        values = np.asarray(np.memmap(file, header.pop("dtype"), "c", file.tell()))
    parts = []
    for fields in header["parts"]:
        array, shape = fields.pop("array"), fields.pop("shape")
        own, values = np.split(values, [math.prod(shape)])
        labels = pd.DataFrame(fields["labels"], dtype=object)
        parts.append(_KINDS[array](**fields | {"labels": labels, array: own.reshape(shape)}))
    return Recording(**header | {"parts": parts})
