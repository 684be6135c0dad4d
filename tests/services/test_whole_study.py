"""The analyses beyond the core, through the real services."""

import json
import subprocess
import sys
from xml.etree import ElementTree

import numpy as np
import pytest
import torch

from benchmarks import baseline_probes
from invarlab_analysis.claims.judging import published_claims
from invarlab_core.specs.documents import parse_spec
from invarlab_features.engine import Probes, alexnet
from tests.services.stack import SMALL_STUDY, eventually, seeds, start_run, succeeded, table
from tests.test_packaging import ROOT

EXAMPLE = parse_spec((ROOT / "examples" / "cheon2022.yaml").read_bytes(), is_json=False)
PROBES = {"grid": 5, "first": 70, "last": 156}
SMALL_SIZES = {
    "selectivity": {"identities": 20, "alpha": 0.02},
    "unit_types": {"identities": 14},
    "effective_range": {"step": 90, "held_out_identities": 0},
    "clustering": {"perplexity": 10},
    "detection": {
        "identities": 12,
        "train": 8,
        "scrambled": 2,
        "repeats": 3,
        "ranges": [180, 0, 120],
    },
    "preferred_features": {"iterations": 2, "probes": PROBES},
}


@pytest.fixture(scope="module")
def replication(served, real_data, tmp_path_factory):
    """The output of the published example, shrunk, on real meshes."""
    folder = tmp_path_factory.mktemp("replication")
    unpack = real_data / "modelnet10" / "unpack.py"
    subprocess.run([sys.executable, unpack, folder / "ModelNet10", "46"], check=True)
    spec = EXAMPLE | SMALL_SIZES | seeds(0, 1) | {"collection": "ModelNet10"}
    succeeded(start_run(spec, folder / "out", home=served.home))
    return folder / "out"


def test_the_five_figures_and_the_claims(replication):
    for number in range(1, 6):
        stem = replication / "figures" / f"figure{number}-alexnet_caffe-relu5-0"
        assert ElementTree.parse(f"{stem}.svg").getroot().tag.endswith("svg")
        assert stem.with_suffix(".png").read_bytes().startswith(b"\x89PNG")
    claims = table(replication, "claims").set_index("claim")
    assert list(claims.columns[:3]) == ["published", "measured", "verdict"]
    assert claims.index.is_unique
    counts = table(replication, "selective_counts").query(
        "layer == 'relu5' and `class` == 'toilet'"
    )
    row = claims.loc["Selective units for toilet"]
    assert (row["published"], row["measured"].split()[0]) == (
        "565 ± 55",
        f"{counts['n_units'].mean():g}",
    )
    assert "own selectivity" in row["departures"]
    assert claims.loc["Invariant toilet units do as well as all units", "verdict"] == "not run"


def test_every_claim_reads_something_that_a_study_records(replication):
    recorded = {
        tuple(row)
        for name, column in (("summary", "measure"), ("tests", "test"))
        for row in table(replication, name)[[column, "layer", "class"]].fillna("").to_numpy()
    }
    wanted = {(c.of, c.layer, target) for c in published_claims() for target in c.targets or [""]}
    assert wanted - recorded == set()


def test_the_hierarchy_sums_up_the_units_of_every_layer(replication):
    keys = ["seed", "layer", "class"]
    hierarchy = table(replication, "hierarchy").set_index(keys)
    assert len(hierarchy) == 2 * 5 * 3
    units = table(replication, "selective_units").merge(
        table(replication, "unit_types"), on=[*keys, "unit"]
    )
    expected = units.groupby(keys).agg(
        n_selective=("unit", "size"),
        selectivity_index=("selectivity_index", "mean"),
        invariant_share=("type", lambda kinds: (kinds == "invariant").mean()),
        invariance_index=("invariance_index", "mean"),
    )
    np.testing.assert_allclose(hierarchy.loc[expected.index, expected.columns], expected)


@pytest.mark.parametrize(("layer", "source"), [("relu5", "relu4"), ("relu4", "relu3")])
def test_connectivity_equals_autograd_on_the_stored_units(replication, layer, source):
    ours = "seed == 1 and `class` == 'toilet' and layer == @layer"
    types = table(replication, "unit_types").query("seed == 1 and `class` == 'toilet'")
    units = types.query("layer == @layer and type == 'invariant'")["unit"].tolist()
    sources = types.query("layer == @source and preferred_level == 0")["unit"].tolist()
    kernel = torch.tensor(alexnet.weights(1)[layer]).double()
    totals = []
    for weights in (kernel, torch.ones_like(kernel)):
        inputs = torch.zeros(1, 384, 13, 13, dtype=torch.float64, requires_grad=True)
        torch.conv2d(inputs, weights, padding=1, groups=2).flatten()[units].sum().backward()
        totals.append(inputs.grad.flatten()[sources].sum().item())
    rows = table(replication, "connectivity").query(ours)
    (row,) = rows.query("type == 'invariant' and source_level == 0").itertuples()
    assert row.n_connections == totals[1] > 0
    assert row.mean_weight == pytest.approx(totals[0] / totals[1])


def test_detection_covers_every_condition_on_identities_of_its_own(replication):
    rows = table(replication, "detection").query("`class` == 'toilet'")
    assert ",".join(rows.columns).startswith(
        "model,seed,class,units,train_range,test_range,accuracy"
    )
    conditions = set(zip(rows["train_range"], rows["test_range"], strict=True))
    assert conditions == {(120, 120), (0, 0), (0, 120), (0, 180)}
    front = rows.query("test_range == 0").groupby("units")["accuracy"].mean()
    assert min(front["all"], front["invariant"]) > 0.7
    assert front["non_selective"] == pytest.approx(0.5, abs=0.1)
    manifest = table(replication, "manifest")
    for_detection = manifest["set"].isin(["detection", "distractors"])
    assert not set(manifest["identity"][for_detection]) & set(manifest["identity"][~for_detection])
    drawn = manifest[for_detection]
    assert (drawn["level"].abs() <= drawn["within"]).all()
    assert set(drawn["within"]) == {0, 60, 90}


def features_spec(**settings):
    only = {"analyses": ["preferred_features"], "targets": ["toilet"]}
    return SMALL_STUDY | only | seeds(0) | {"preferred_features": {"probes": PROBES} | settings}


def invariant_image(out):
    return np.load(
        out / table(out, "preferred_features").set_index("type")["artifact"]["invariant"]
    )


def test_a_feature_image_equals_the_plain_script(served, tmp_path):
    out = tmp_path / "out"
    succeeded(start_run(features_spec(iterations=2), out, home=served.home))
    units = table(out, "unit_types").query("type == 'invariant'")["unit"].to_numpy()
    expected = np.full((227, 227), 127.5)
    for _ in range(2):
        expected = baseline_probes.refine(expected, 0, "relu5", units, Probes(**PROBES), gain=10)
    assert np.ptp(expected) > 20
    np.testing.assert_allclose(invariant_image(out), expected, atol=0.02)


def test_a_cancelled_feature_image_goes_on_from_its_saved_state(served, tmp_path):
    def saved_states():
        return set(served.home.glob("store/default/cache/feature_images/*/state.npz"))

    before, spec = saved_states(), features_spec(iterations=10_000, gain=9)
    study = served.client.submit("studies", spec)["id"]
    eventually(lambda: saved_states() - before)
    served.http.post(f"/v1/studies/{study}/cancel")
    log = served.home / "logs" / "analysis.log"
    eventually(lambda: "toilet units, invariant' was cancelled" in log.read_text())
    done = max(len(np.load(path)["history"]) for path in saved_states() - before)
    spec = features_spec(iterations=done + 3, gain=9)
    succeeded(start_run(spec, tmp_path / "resumed", home=served.home))
    assert "Resuming after iteration" in log.read_text()

    for path in saved_states():
        path.unlink()
    # Another setting that the image does not depend on makes it a new step.
    unbroken = spec | {"unit_types": spec["unit_types"] | {"levels": [60, 30, 0, -30, -60]}}
    succeeded(start_run(unbroken, tmp_path / "unbroken", home=served.home))
    assert saved_states()
    np.testing.assert_array_equal(*(invariant_image(tmp_path / n) for n in ("resumed", "unbroken")))


def test_empty_groups_and_a_layer_after_pooling_are_reported(served, tmp_path):
    # Only samples that do not overlap pass, which leaves next to no units.
    sizes = SMALL_SIZES | {"selectivity": {"identities": 20, "alpha": 7e-8}}
    sizes["preferred_features"] = sizes["preferred_features"] | {"per_network": True}
    changes = {"analyses": EXAMPLE["analyses"], "layers": ["relu3"], "targets": ["chair"]}
    spec = SMALL_STUDY | sizes | changes | seeds(0) | {"hierarchy": {"layers": ["relu3", "relu5"]}}
    out = tmp_path / "out"
    succeeded(start_run(spec, out, home=served.home))
    assert set(table(out, "preferred_features")["note"]) == {"no units"}
    (note,) = table(out, "connectivity")["note"]
    assert "no convolution" in note
    detection = table(out, "detection")
    assert (detection["accuracy"].notna() == detection["units"].isin(["all", "pixels"])).all()
    assert (detection["accuracy"].isna() == detection["note"].notna()).all()
    (finding,) = json.loads((out / "summary.json").read_text())["findings"]
    assert "nan" not in finding["text"]
    assert "no convolution" in finding["text"]
