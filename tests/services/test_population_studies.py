"""Pattern and RSA studies, through real services."""

import json
import random
import shutil
from pathlib import Path

import numpy as np
import pytest
import rsatoolbox
from PIL import Image

from invarlab.spec_file import read_spec
from tests.services.stack import failed, start_run, succeeded, table

ROOT = Path(__file__).parents[2]
OBJECTS = ["63", "68", "74", "79", "80", "83", "84", "88"]
SMALL = {"preprocessing": {"size": 64}, "weights": "random"}


@pytest.fixture
def study(served, tmp_path):
    def run(spec, name="out", outcome=succeeded):
        said = outcome(start_run(spec, tmp_path / name, url=served.url, api_key=served.key))
        return tmp_path / name if outcome is succeeded else said

    return run


@pytest.fixture
def objects(real_data, tmp_path):
    (folder := tmp_path / "objects").mkdir()
    for name in OBJECTS:
        shutil.copy(real_data / f"brain/kriegeskorte92/stimuli/{name}.png", folder)
    return {"kind": "pattern_invariance", "collection": "objects"}


@pytest.mark.parametrize(
    ("across", "expected"),
    [("from_reference", [0.760492, 0.768376]), ("same_level", [0.755840, 0.815926])],
)
def test_macaque_it_gives_the_reference_values_with_rows_in_any_order(
    study, real_data, tmp_path, across, expected
):
    header, *rows = (real_data / "brain/zhang_desimone7/spike_counts.csv").read_text().splitlines()
    random.Random(across).shuffle(rows)
    (tmp_path / "it.csv").write_text("\n".join([header, *rows]))
    spec = {"kind": "pattern_invariance", "recordings": ["it.csv"], "reference": "upper"}
    out = study(spec | {"across": across})
    means = table(out, "similarity").groupby("level")[["within", "across"]].mean()
    found = means.loc[["middle", "lower"]]
    np.testing.assert_allclose(found["within"], [0.909310, 0.895030], atol=1e-6)
    np.testing.assert_allclose(found["across"], expected, atol=1e-6)
    (understood,) = json.loads((out / "summary.json").read_text())["recordings"]
    assert (understood["n_conditions"], understood["parts"][0]["n_channels"]) == (21, 132)


def test_algonauts_it_gives_the_reference_score_with_conditions_in_any_order(
    study, real_data, tmp_path
):
    folder = real_data / "brain/algonauts78"
    ids, order = (
        np.array([f"image_{n:02}" for n in range(1, 79)]),
        np.random.default_rng(0).permutation(78),
    )
    np.save(
        tmp_path / "IT.npy", np.load(folder / "fmri_IT_RDMs.npz")["arr_0"][:, order][:, :, order]
    )
    axes = ["subject", "condition", "condition"]
    stored = {"path": str(folder / "resnet18_layer3.1.conv2.npz"), "conditions": ids.tolist()}
    out = study(
        {
            "kind": "rsa",
            "recordings": [{"path": "IT.npy", "axes": axes, "conditions": ids[order].tolist()}],
            "model_rdms": [stored],
        }
    )
    scores = table(out, "rsa_subject_scores")["score"]
    assert len(scores) == 15
    assert table(out, "rsa_scores")["score"].item() == pytest.approx(0.039710, abs=1e-6)
    assert (scores**2).mean() == pytest.approx(0.002116532, abs=1e-8)


def test_a_networks_rsa_is_rsatoolboxs(study, real_data):
    folder = real_data / "brain/kriegeskorte92"
    brain = real_data / "brain/formats/rsatoolbox_rdms_hIT92.hdf5"
    out = study(
        {
            "kind": "rsa",
            "stimuli": str(folder / "stimuli"),
            "models": [{"name": "resnet18", **SMALL}],
            "layers": "blocks",
            "recordings": [{"path": str(brain), "conditions": "stimulus_order", "region": "IT"}],
            "bootstrap": {"draws": 100},
        }
    )
    (path,) = (out / "rdms").glob("network-*")
    layers, region = (
        rsatoolbox.rdm.load_rdm(str(each)) for each in (path, out / "rdms/region-IT.h5")
    )
    expected = rsatoolbox.rdm.compare(layers, region, "spearman").mean(axis=1)
    np.testing.assert_allclose(table(out, "rsa_scores")["score"][1:], expected, atol=1e-6)

    pixels = [
        np.ravel(Image.open(each).convert("RGB").resize((224, 224), Image.Resampling.BILINEAR))
        for each in sorted((folder / "stimuli").iterdir())
    ]
    (found,) = rsatoolbox.rdm.load_rdm(str(out / "rdms/pixels.h5")).get_matrices()
    np.testing.assert_allclose(found, 1 - np.corrcoef(pixels), atol=1e-5)


def test_a_failed_model_leaves_a_partial_study_and_a_second_run_does_the_rest(
    study, objects, served, tmp_path
):
    def partial(process):
        errors = process.communicate()[1]
        assert process.returncode == 3, errors
        return errors

    regions = {"EVC": {"invariance": 0}, "LOC": {"invariance": 1}}
    overflowing = {"name": "resnet152", **SMALL, "precision": "float16"}
    spec = objects | {
        "layers": "blocks",
        "recordings": [{"simulate": {"identities": OBJECTS, "regions": regions}}],
        "models": [{"name": "resnet18", **SMALL}, {"name": "mnasnet0_5"}, overflowing],
    }
    said = study(spec, outcome=partial)
    out = tmp_path / "out"
    failures = table(out, "failures").set_index("network")["detail"]
    assert "mnasnet0.5_top1" in failures["mnasnet0_5"]
    assert "float16" in failures["resnet152 (random, seed 0)"]
    page = (out / "report.html").read_text()
    assert all(word in text for word in ("mnasnet0_5", "partial") for text in (said, page))
    assert "not brain data" in page
    assert set(table(out, "similarity")["source"]) == {
        "pixels",
        "resnet18",
        "EVC (simulated)",
        "LOC (simulated)",
    }
    first = served.client.get(f"studies/{json.loads((out / 'summary.json').read_text())['id']}")
    assert first["state"] == "partial"

    spec["models"][1:] = [{"name": "squeezenet1_1", **SMALL}]
    out = study(spec)
    second = served.client.get(f"studies/{json.loads((out / 'summary.json').read_text())['id']}")
    fresh = [step["label"] for step in second["steps"] if step["started_at"] > second["created_at"]]
    assert fresh == ["plan", "squeezenet1_1 (random, seed 0)", "gather", "report"]
    assert not (out / "tables/failures.csv").exists()


def test_collapsed_random_networks_report_no_rounding_noise(study, objects):
    names = ["googlenet", "shufflenet_v2_x0_5", "mobilenet_v2", "resnet152"]
    models = [{"name": name, **SMALL} for name in names]
    out = study(objects | {"models": models, "transform": {"rotation": [0, 90]}, "bootstraps": 100})
    layers, curves = table(out, "invariance"), table(out, "curves")
    unresolved = layers[layers["note"].fillna("").str.contains("rounding|same response")]
    assert {"googlenet"} <= set(unresolved["source"]) <= set(names) - {"resnet152"}
    assert unresolved[["invariance", "criterion", "accuracy"]].isna().all(axis=None)
    # No value that is reported is as small as the square of float32's rounding error.
    assert (1 - curves["across"].dropna()).min() > 1e-12
    onsets = table(out, "onset").merge(unresolved, on=["source", "layer"])
    assert onsets.empty


def test_a_recording_of_other_objects_is_refused_before_any_network_runs(study, objects):
    simulated = {"identities": [*OBJECTS[:-1], "hat"], "regions": {"LOC": {"invariance": 1}}}
    spec = objects | {
        "models": [{"name": "resnet18", **SMALL}],
        "recordings": {"simulate": simulated},
    }
    assert "hat" in study(spec, outcome=failed)


def test_data_without_labels_is_refused_where_the_order_is_in_doubt(study, objects, tmp_path):
    np.save(tmp_path / "IT.npy", np.random.default_rng(0).normal(size=(24, 30)))
    data = {"path": "IT.npy", "axes": ["condition", "channel"], "conditions": "stimulus_order"}
    spec = objects | {"transform": {"rotation": [0, 180, 90]}, "recordings": [data]}
    assert "rising levels" in study(spec, outcome=failed)


def test_the_survey_has_the_studys_84_models(served):
    spec = read_spec(ROOT / "examples/conwell2020.yaml").document
    zoo = {each["name"] for each in served.client.get("models")["items"]}
    assert len({json.dumps(model) for model in spec["models"]}) == 84
    assert len({model["name"] for model in spec["models"]} & zoo) == 54
