import json

import pytest

from invarlab_analysis.recordings.importing import read_recording
from invarlab_core.settings import Limits
from invarlab_core.specs.recording import RecordingSpec


@pytest.fixture
def read(tmp_path):
    """Uploads have no suffix, so only their bytes can tell their format."""

    def read(data, limits=None, name="it.dat", **keys):
        files = {"upload": data} | {key: keys[key] for key in ("mask", "labels") if key in keys}
        for number, (key, content) in enumerate(files.items()):
            keys[key] = str(number) * 64
            (tmp_path / keys[key]).write_bytes(content)
        spec = RecordingSpec(name=name, **keys)
        recording, summary = read_recording(spec, tmp_path.joinpath, limits or Limits())
        return recording, json.loads(json.dumps(summary, allow_nan=False))

    return read
