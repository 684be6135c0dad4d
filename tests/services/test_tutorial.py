"""The tutorial at a small size, and sweeps and dry runs through real services."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

from ruamel.yaml import YAML

from tests.services.stack import SMALL_STUDY, TINY, start, start_run, succeeded, table

TUTORIAL = Path(__file__).parents[2] / "examples" / "tutorial"


def test_checkpoints_factors_and_a_recording_make_one_report(served, tmp_path):
    subprocess.run([sys.executable, TUTORIAL / "prepare.py", "9"], cwd=tmp_path, check=True)
    spec = YAML(typ="safe").load(TUTORIAL / "study.yaml") | {"bootstraps": 100}
    server = {"url": served.url, "api_key": served.key}
    out, held_back = tmp_path / "out", shutil.move(tmp_path / "checkpoints/step3.pt", tmp_path)
    succeeded(start_run(spec, out, **server))

    shutil.move(held_back, tmp_path / "checkpoints")
    planned = succeeded(start("run", out.with_suffix(".json"), "--dry-run", **server))
    assert "Images   104\n" in planned
    assert "Steps    15, of which 12 are done" in planned
    succeeded(start_run(spec, out, **server))
    status = served.client.get(f"studies/{json.loads((out / 'summary.json').read_text())['id']}")
    fresh = [step["label"] for step in status["steps"] if step["started_at"] > status["created_at"]]
    assert [label for label in fresh if label.startswith("shufflenet")] == [
        f"shufflenet_v2_x0_5 (factor {factor}, checkpoint 3)"
        for factor in ("rotation", "x", "scale")
    ]

    rows = table(out, "invariance")
    layers = rows[rows["layer_index"] > 0]
    assert layers.groupby(["factor", "checkpoint"]).size().to_dict() == {
        (factor, step): 6 for factor in ("rotation", "x", "scale") for step in (1, 3, 9)
    }
    baselines = rows[rows["checkpoint"].isna()]
    assert sorted(zip(baselines["factor"], baselines["source"], strict=True)) == [
        ("rotation", "EVC (simulated)"),
        ("rotation", "LOC (simulated)"),
        ("rotation", "pixels"),
        ("scale", "pixels"),
        ("x", "pixels"),
    ]
    assert "shufflenet_v2_x0_5 over training" in (out / "report.html").read_text()
    assert all((out / each / "report.html").exists() for each in table(out, "variants")["folder"])


def test_a_swept_unit_study_gives_each_variant_its_own_studys_counts(served, tmp_path):
    def run(name, gain):
        model = {"name": "alexnet_caffe", "seeds": [0], "initialisation": {"gain": gain}}
        spec = SMALL_STUDY | TINY | {"models": [model]}
        succeeded(start_run(spec, tmp_path / name, url=served.url, api_key=served.key))
        return table(tmp_path / name, "selective_counts")

    swept, single = run("swept", [1, 30]), run("single", 30)
    by_gain = swept.groupby("initialisation_gain")["n_units"].apply(list)
    assert by_gain[1] != by_gain[30] == list(single["n_units"])
    assert table(tmp_path / "swept", "manifest")["id"].is_unique
    assert len(table(tmp_path / "swept", "conclusions")) == 4
    assert "Across the sweep" in (tmp_path / "swept/report.html").read_text()
