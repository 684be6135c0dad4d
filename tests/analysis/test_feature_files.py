import numpy as np
import pytest
from scipy.io import savemat

from invarlab_analysis.populations import feature_files


@pytest.mark.parametrize("dtype", ["<f4", "<f8"])
def test_a_mat_file_written_in_strips_is_the_one_that_scipy_writes(dtype, tmp_path, monkeypatch):
    monkeypatch.setattr(feature_files, "STRIP_BYTES", 100)
    values, ids = np.random.default_rng(0).normal(size=(5, 13)).astype(dtype), list("abcdé")
    content = feature_files.FeatureFile(
        ids, values.shape, dtype, lambda: iter(np.split(values, [2, 4])), {"units": [4, 7]}
    )
    feature_files.FORMATS["mat"][1](content, ours := tmp_path / "ours.mat")
    arrays = {"ids": np.array(ids, object), "units": [4, 7], "responses": values}
    savemat(theirs := tmp_path / "theirs.mat", arrays, oned_as="column")
    # The header holds the time.
    assert ours.read_bytes()[116:] == theirs.read_bytes()[116:]
