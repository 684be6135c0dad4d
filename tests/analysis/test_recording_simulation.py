import numpy as np
import pytest
from pydantic import ValidationError

from invarlab_analysis.recordings.simulation import simulate
from invarlab_core.specs.recording import Simulation

REGIONS = {
    "flat": {"invariance": 0},
    "whole": {"invariance": 1},
    "tuned": {"invariance": 0.8, "falloff": 90},
}


def test_similarities_follow_the_documented_formula():
    settings = {"identities": 4, "levels": [0, 90, 180, 315], "period": 360, "channels": 20_000}
    noisy = {"runs": 2, "repeats": 1, "baseline": 0.3, "noise": 0.5, "run_noise": 1}
    parts = simulate(Simulation(regions=REGIONS, **settings, **noisy)).parts
    variance = 1 + 0.5**2 + 1**2
    tuned = 0.8 * np.exp(-np.array([90, 180, 45]) / 90)
    for part, k in zip(parts, [np.zeros(3), np.ones(3), tuned], strict=True):
        identity, level, run = (part.labels[n].to_numpy() for n in ("identity", "level", "run"))
        r = np.corrcoef(part.values)
        same = identity[:, None] == identity
        reference = ((level == "0") & (run == "1"))[:, None]
        within = [r[reference & same & (level == t) & (run == "2")].mean() for t in level[:8:2]]
        np.testing.assert_allclose(within, (0.3 + 0.7 * np.r_[1, k]) / variance, atol=0.02)
        assert r[reference & ~same & (run == "2")].mean() == pytest.approx(0.3 / variance, abs=0.02)
        assert r[reference & ~same & (run == "1")].mean() == pytest.approx(1.3 / variance, abs=0.02)


def test_a_simulation_says_what_it_is_and_depends_only_on_its_seed():
    recording = simulate(Simulation(regions=REGIONS, subjects=2))
    assert recording.simulated
    assert all(part.region.endswith(" (simulated)") for part in recording.parts)
    assert recording.parts[0].labels["run"].isna().all()
    alone, reseeded = (
        simulate(Simulation(regions={"whole": REGIONS["whole"]}, seed=seed)).parts[0].values
        for seed in (0, 1)
    )
    np.testing.assert_array_equal(alone, recording.parts[2].values)
    assert not np.allclose(alone, reseeded)
    assert not np.allclose(alone, recording.parts[3].values)


def test_words_have_no_distance():
    with pytest.raises(ValidationError, match="'upper' is not"):
        Simulation(regions=REGIONS, levels=["upper", "lower"])
