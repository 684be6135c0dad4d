import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import squareform
from scipy.stats import spearmanr

from invarlab_analysis.recordings.joining import join_to_stimuli
from tests.analysis.recording_files import (
    IN_ORDER,
    STACK,
)


@pytest.fixture
def real(read, real_data):
    return lambda name, **keys: read((real_data / "brain" / name).read_bytes(), **keys)[0]


def test_macaque_it_from_its_table_and_from_rsatoolbox(real):
    (part,) = real("zhang_desimone7/spike_counts.csv").parts
    means = pd.DataFrame(part.values).groupby([part.labels.level, part.labels.identity]).mean()
    within = [means.loc["upper"].corrwith(means.loc[t], axis=1).mean() for t in ("middle", "lower")]
    assert within == pytest.approx([0.909310, 0.895030], abs=1e-6)
    names = {"identity": "object", "level": "position"}
    (other,) = real("formats/rsatoolbox_dataset_zd7.hdf5", label_variables=names).parts
    np.testing.assert_array_equal(other.values, part.values)


def test_human_it_from_matlab_and_from_rsatoolbox(real):
    matlab = real("kriegeskorte92/92_brainRDMs.mat", **IN_ORDER).parts
    toolbox = real("formats/rsatoolbox_rdms_hIT92.hdf5", **IN_ORDER).parts
    assert len(matlab) == 8
    for one, other in zip(matlab, toolbox, strict=True):
        assert (one.region, one.subject, one.session) == ("hIT", other.subject, other.session)
        np.testing.assert_allclose(one.matrix, other.matrix, atol=1e-6)
    axes = ["region", "condition", "condition"]
    models = real("kriegeskorte92/92_modelRDMs.mat", axes=axes, **IN_ORDER).parts
    assert set(np.unique({part.region: part.matrix for part in models}["animacy"])) == {0, 1}


def test_algonauts_and_net2brain(real):
    ids = [f"image_{number:02}" for number in range(1, 79)]
    manifest = pd.DataFrame({"id": ids, "identity": ids, "class": "images"})
    brain = join_to_stimuli(real("algonauts78/fmri_IT_RDMs.npz", **STACK, **IN_ORDER), manifest)
    (model,) = real("algonauts78/resnet18_layer3.1.conv2.npz", **IN_ORDER).parts
    scores = [spearmanr(squareform(p.matrix), squareform(model.matrix))[0] for p in brain.parts]
    assert np.mean(scores) == pytest.approx(0.039710, abs=1e-6)
    (condensed,) = real("formats/net2brain_model_rdm_new.npz").parts
    assert condensed.labels["id"].tolist() == brain.parts[0].labels["id"].tolist() == ids


def test_betas_in_cells_of_different_sizes(real):
    parts = real(
        "formats/pcm_finger7T_betas_v5.mat",
        variable="Y",
        axes=["subject", "condition", "channel"],
        label_variables={"id": "condVec", "run": "partVec"},
    ).parts
    assert [part.values.shape for part in parts[:2]] == [(40, 1946), (35, 1657)]
    assert [part.labels["run"].nunique() for part in parts] == [8, 7, 7, 7, 8, 8, 8]
