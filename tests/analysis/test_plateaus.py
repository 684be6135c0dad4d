import numpy as np
import pytest

from invarlab_analysis.stats.plateaus import RESOLUTIONS, settled
from invarlab_analysis.stats.selectivity import selective_units

ROWS = np.arange(900).reshape(3, 300)
RESOLUTION = RESOLUTIONS["float32"]


@pytest.mark.parametrize("rest", [0, 0.7, -2.5])
@pytest.mark.parametrize("flat_share", [1, 0.7])
def test_rounding_that_follows_the_class_makes_no_unit_selective(rest, flat_share):
    rng = np.random.default_rng(0)
    # Each class has the same real responses, so that rounding is all that tells them apart.
    real = np.tile(rng.normal(size=(300, 50)) * (rng.random((300, 50)) > flat_share), (3, 1))
    error = np.where(np.arange(900)[:, None] < 300, 1e-6, 1e-7) * rng.random((900, 50))
    responses = (rest + np.where(real == 0, error, real)).astype(np.float32)
    assert len(selective_units(responses, ROWS, None, 0.01).unit) > 40
    assert len(selective_units(settled(responses, RESOLUTION), ROWS, None, 0.01).unit) == 0


def test_two_plateaus_are_settled_and_all_else_is_left_as_it_is():
    rng = np.random.default_rng(1)
    exact = rng.normal(size=(900, 20)).astype(np.float32)
    exact[::3, :10], exact[1::9, :10] = 0, 1.5
    exact[:300, 10] += 1
    noisy = exact + np.isin(exact, [0, 1.5]) * rng.uniform(0, 2e-6, exact.shape).astype(np.float32)
    noisy[::30, :10] = 0
    found = settled(noisy, RESOLUTION)
    assert not found[::3, :10].any()
    assert not np.ptp(found[1::9, :10], axis=0).any()
    np.testing.assert_allclose(found, exact, atol=RESOLUTION)
    assert (found[:, 10:] != exact[:, 10:]).mean() < 1e-3
    assert selective_units(found, ROWS, None, 0.001).unit.tolist() == [10]
