import tempfile

import numpy as np
import pytest

from invarlab_analysis.stats.cores import Cores
from invarlab_analysis.studies import responses
from invarlab_analysis.tables import Tables


@pytest.mark.parametrize("kept", [False, True])
@pytest.mark.parametrize("n_units", [0, 1, 40, 101])
def test_written_by_image_and_read_by_unit(store, monkeypatch, n_units, kept):
    monkeypatch.setattr(responses, "BLOCK_VALUES", 1000)
    values = np.random.default_rng(0).random((50, n_units), np.float32)
    matrix = responses.ResponseMatrix(store, "cache/a", *values.shape)
    assert matrix.is_at_hand == (n_units == 0)
    matrix.begin(tempfile.TemporaryFile())  # noqa: SIM115
    for start in range(0, 50, 7):
        matrix.spill(start, values[start : start + 7])
    if kept:
        matrix.keep()
        matrix = responses.ResponseMatrix(store, "cache/a", *values.shape, Cores(3))
    assert matrix.is_at_hand
    blocks = matrix.map(lambda *each: each)
    assert max(block.size for _, block in blocks) <= 1000
    np.testing.assert_array_equal(np.hstack([block for _, block in blocks]), values)
    for units, block in blocks:
        np.testing.assert_array_equal(block, values[:, units])
    rows, used = np.array([[9, 2], [30, 4]]), np.arange(n_units) % 3 == 0
    chosen = values[rows.ravel()][:, used].astype(float)
    centred = chosen - chosen.mean(axis=0)
    np.testing.assert_allclose(matrix.gram(rows, used), centred @ centred.T, atol=1e-12)
    if n_units:
        np.testing.assert_array_equal(matrix.columns(slice(0, 1)), values[:, :1])
    if n_units > 30:
        np.testing.assert_array_equal(matrix.columns(slice(15, 37)), values[:, 15:37])
    if kept and n_units > 30:
        store.delete(max(store.sizes("cache/a")))
        assert not matrix.is_at_hand
    matrix.close()


def test_tables_hold_plain_values_with_nan_as_missing():
    tables = Tables()
    tables.add("t", {"who": "a", "n": np.int64(3), "x": np.array([1.5, np.nan], np.float32)})
    tables.add("t", {"who": "b", "n": 0, "x": np.array([])})
    assert repr(tables["t"].rows) == "[['a', 3, 1.5], ['a', 3, None]]"
