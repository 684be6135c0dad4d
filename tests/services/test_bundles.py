"""Provenance, and running a bundle again on another installation."""

import hashlib
import json
import sqlite3
import zipfile
from contextlib import closing

import numpy as np
import pandas as pd
import pytest
import torch
import torchvision
from safetensors.torch import save_file

import invarlab
from tests.services.small_inputs import MODEL, as_json, features_of, write_objects
from tests.services.stack import eventually, failed, processes_of, start, tables_in


@pytest.fixture(scope="module")
def first(served, tmp_path_factory):
    """A sweep with every sort of input, whose imports are deleted before it is bundled."""
    folder = tmp_path_factory.mktemp("first")
    torch.manual_seed(0)
    save_file(torchvision.models.squeezenet1_1().state_dict(), folder / "step7.safetensors")
    conditions = [(f"{n:03}", level) for n in range(5) for level in (0, 90)]
    index = pd.MultiIndex.from_tuples(conditions, names=["identity", "level"])
    voxels = pd.DataFrame(np.random.default_rng(0).normal(size=(10, 8)), index).add_prefix("v")
    voxels.to_csv(folder / "rois.csv")
    own = MODEL | {"weights": folder / "step7.safetensors", "label": "own_*"}
    spec = {
        "kind": "pattern_invariance",
        "collection": write_objects(folder / "objects", seed=1),
        "transform": {"rotation": [0, 90], "scale": [1, 2]},
        "presentation": {"size": 32, "seed": 4},
        "models": [own],
        "layers": ["features.2"],
        "recordings": {"rotation": {"path": folder / "rois.csv", "region": "LOC"}},
        "bootstraps": 100,
    }
    with invarlab.connect(served.url, served.key, progress=False) as lab:
        study = lab.run(spec)
        study.download(folder / "out")
        lab.collections()[0].delete()
        lab.recordings()[0].delete()
        study.bundle(folder / "study.zip")
    return folder


def sha256(path):
    return hashlib.sha256(path.read_bytes()).hexdigest()


def test_provenance_and_methods_say_what_ran(first):
    record = json.loads((first / "out/provenance.json").read_text())
    (recording,), (network,) = record["inputs"]["recordings"], record["networks"]
    assert recording["source"] == {"upload": sha256(first / "rois.csv"), "region": "LOC"}
    assert record["spec"]["models"][0]["weights"] == sha256(first / "step7.safetensors")
    assert record["seeds"] == {"spec.presentation.seed": 4, "spec.seed": 0}
    assert record["versions"]["libraries"]["numpy"] == np.__version__
    assert (network["precision"], network["input_size"]) == ("float32", 32)
    methods = (first / "out/methods.md").read_text()
    for words in (
        "varied in rotation in degrees (0 and 90)",
        "varied in scale (1 and 2)",
        r"own\_\* (squeezenet1_1), with weights from our own files",
        "rois.csv covered LOC",
        "100 draws of identities",
        "- Conwell & Alvarez (2020)",
    ):
        assert methods.count(words) == 1, methods
    alone = (first / "out/variants/factor_scale/methods.md").read_text()
    assert "likeness" in methods
    assert "likeness" not in alone


def test_a_detached_bundle_gives_the_same_tables_on_an_empty_installation(first, tmp_path):
    home = tmp_path / "home"
    started = as_json("run", first / "study.zip", "--detach", home=home)
    assert started["state"] == "running"
    with closing(sqlite3.connect(home / "invarlab.db")) as database:
        # With no command running, the stack must still get to the network.
        begun = "SELECT 1 FROM steps WHERE kind = 'population_network' AND attempt > 0"
        eventually(lambda: database.execute(begun).fetchall())
    done = as_json("attach", started["id"], "--out", tmp_path / "out", home=home)
    assert done["state"] == "succeeded"
    assert len(tables_in(first / "out")) > 8
    assert tables_in(tmp_path / "out") == tables_in(first / "out")
    eventually(lambda: not processes_of(home))


def test_a_unit_study_has_them_too(served, small_study, tmp_path):
    methods = (small_study / "methods.md").read_text()
    assert "(two-sided rank-sum tests on 20 identities per class, p < 0.01)" in methods
    assert "(seeds 0 and 1)" in methods
    assert "SVM" not in methods
    assert "Wu et al." not in methods
    with invarlab.connect(served.url, served.key, progress=False) as lab:
        study = lab.study(json.loads((small_study / "summary.json").read_text())["id"])
        assert study.provenance["seeds"]["spec.models[0].seeds"] == [0, 1]
        assert len({each["weights_hash"] for each in study.provenance["networks"]}) == 2
        again = lab.run(study.bundle(tmp_path / "study.zip")).download(tmp_path / "out")
    assert tables_in(again) == tables_in(small_study)


def rewritten(bundle, target, name, change):
    with zipfile.ZipFile(bundle) as source, zipfile.ZipFile(target, "w") as copy:
        for each in source.namelist():
            data = source.read(each)
            copy.writestr(each, change(data) if each.startswith(name) else data)
    return target


def test_other_weights_or_back_ends_are_named_and_damage_is_refused(served, tmp_path):
    def from_elsewhere(data):
        record = json.loads(data)
        record["networks"][0] |= {"weights_hash": "f" * 64, "backend": "another"}
        return json.dumps(record)

    with invarlab.connect(served.url, served.key, progress=False) as lab:
        objects = write_objects(tmp_path / "objects")
        stimuli = lab.add_stimulus_set(objects, transform={"rotation": [0, 30]}, size=32)
        study = lab.run(features_of(stimuli))
        bundle = study.bundle(tmp_path / "study.zip")
        stimuli.delete()
        assert lab.run(bundle).table("manifest").equals(study.table("manifest"))
        with pytest.raises(invarlab.SpecError, match="has been changed"):
            lab.run(rewritten(bundle, tmp_path / "edited.zip", "uploads/", lambda d: d + b" "))
        odd = rewritten(bundle, tmp_path / "odd.zip", "bundle", lambda d: d.replace(b"sets", b"x"))
        with pytest.raises(invarlab.SpecError, match="may import only"):
            lab.run(odd)
    other = rewritten(bundle, tmp_path / "other.zip", "provenance", from_elsewhere)
    server = {"url": served.url, "api_key": served.key}
    weights, backend = as_json("run", other, "--out", tmp_path / "out", **server)["differences"]
    served.client.delete(f"stimulus-sets/{served.client.get('stimulus-sets')['items'][0]['id']}")
    assert weights.startswith("squeezenet1_1, weights:")
    assert backend.endswith("here, another in the bundle")
    (tmp_path / "cut.zip").write_bytes(bundle.read_bytes()[:999])
    assert "not a whole bundle" in failed(start("run", tmp_path / "cut.zip", "--detach", **server))
