"""The unit study on other factors, stimuli and models, through the real services."""

import json

import numpy as np
import onnx
import pandas as pd
import pytest
from onnx import helper, numpy_helper
from PIL import Image

from tests.services.stack import failed, start_run, succeeded
from tests.services.stack import table as whole_table

SIZE, SHIFTS = 40, [-12, -6, 0, 6, 12]
PLACES = dict(zip(SHIFTS, ["far left", "left", "centre", "right", "far right"], strict=True))
STROKES = {"flat": np.eye(5)[[2] * 5].T, "upright": np.eye(5)[[2] * 5], "slanted": np.eye(5)}
SIZES = {
    "selectivity": {"identities": 12, "alpha": 0.01},
    "unit_types": {"identities": 8},
    "effective_range": {"held_out_identities": 8},
    "detection": {"identities": 10, "train": 6, "repeats": 3},
    "decoding": {"identities": 10},
    "clustering": {"perplexity": 5},
}


def table(out, name):
    """Less the rows about recorded neurons."""
    return whole_table(out, name).query("model != 'IT'")


def stroke(name, shift, rng):
    """A coloured stroke on flat grey, which differs between identities and not between shifts."""
    image = np.full((SIZE, SIZE, 3), 128.0)
    texture = rng.uniform(70, 120, (5, 5, 3)) * STROKES[name][..., None]
    image[18:23, 18 + shift : 23 + shift] += texture
    return Image.fromarray(image.astype(np.uint8))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Ready-made strokes, cut-outs, and a network that pools stroke detectors over position."""
    folder, rows = tmp_path_factory.mktemp("factors"), []
    for kind, name in enumerate(STROKES):
        for made in ("strokes", "objects"):
            (folder / made / name).mkdir(parents=True)
        for identity in range(30):
            for shift in SHIFTS:
                file = f"{name}/{identity}_{shift}.png"
                image = stroke(name, shift, np.random.default_rng([kind, identity]))
                image.save(folder / "strokes" / file)
                rows.append([file, name, f"{name} {identity}", shift, PLACES[shift]])
            image.crop((26, 14, 39, 27)).save(folder / "objects" / name / f"{name}{identity}.png")
    manifest = pd.DataFrame(rows, columns=["file", "class", "identity", "Shift", "place"])
    manifest.sample(frac=1, random_state=0).to_csv(folder / "strokes/manifest.csv", index=False)

    trials = manifest[["class", "identity", "Shift"]].rename(columns={"Shift": "level"})
    spikes = np.random.default_rng(0).normal(size=(len(trials), 12))
    spikes[trials["class"] == "upright", :3] += 8
    neurons = pd.DataFrame(spikes).add_prefix("v")
    trials.assign(region="IT").join(neurons).to_csv(folder / "it.csv", index=False)

    kernels = np.repeat([each - each.mean() for each in STROKES.values()], 3, axis=0)
    weights = {"kernels": kernels.reshape(3, 3, 5, 5), "bias": np.full(3, -20.0)}
    graph = helper.make_graph(
        [
            helper.make_node("Conv", ["images", "kernels", "bias"], ["maps"]),
            helper.make_node("GlobalMaxPool", ["maps"], ["peaks"]),
            helper.make_node("Flatten", ["peaks"], ["pooled"]),
        ],
        "strokes",
        [helper.make_tensor_value_info("images", onnx.TensorProto.FLOAT, ["n", 3, SIZE, SIZE])],
        [helper.make_tensor_value_info("pooled", onnx.TensorProto.FLOAT, ["n", 3])],
        [numpy_helper.from_array(each.astype("f4"), name) for name, each in weights.items()],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    onnx.save(model, folder / "pooling.onnx")
    return folder


def spec_of(**changes):
    scaling = {"mean": [0.5] * 3, "sd": [0.5] * 3}
    model = {"onnx": "pooling.onnx", "preprocessing": scaling, "layers": "pooled"}
    ours = {
        "collection": "strokes",
        "models": [model],
        "targets": ["upright"],
        "stimuli": {"size": SIZE},
    }
    return {"kind": "unit_invariance"} | ours | SIZES | changes


def run(served, out, spec):
    succeeded(start_run(spec, out, url=served.url, api_key=served.key))
    findings = json.loads((out / "summary.json").read_text())["findings"]
    text = " ".join(each["text"] for each in findings)
    assert not any(word in text for word in ("nan", "azimuth", "°"))
    return out


@pytest.fixture(scope="module")
def shifted(served, folder):
    analyses = ["effective_range", "detection", "decoding", "hierarchy"]
    changes = {"analyses": analyses, "hierarchy": {"layers": ["maps", "pooled"]}}
    factor = {"column": "Shift", "unit": "pixels"}
    return run(served, folder / "shifted", spec_of(factor=factor, recordings="it.csv", **changes))


def test_a_network_built_to_be_position_invariant_measures_as_such(shifted):
    types = table(shifted, "unit_type_counts").set_index("layer")
    counts = ["n_invariant", "n_equivalent", "n_specific", "n_silent"]
    assert types.loc["pooled", counts].tolist() == [1, 1, 0, 0]
    assert types.loc["maps", "n_specific"] > types.loc["maps", "n_equivalent"]
    ranges = table(shifted, "effective_range").set_index("source")
    assert ranges.loc["responses", ["extent", "held_out_extent"]].tolist() == [30, 30]
    assert table(shifted, "decoding_summary").set_index("units").loc["all", "across"] == 1
    widest = table(shifted, "detection").query("train_range == 0 and test_range == 24")
    assert widest.set_index("units").loc["all", "accuracy"] == 1


def test_raw_pixels_do_not(shifted):
    assert table(shifted, "effective_range").set_index("source").loc["pixels", "extent"] == 6
    decoded = table(shifted, "decoding_summary").set_index("units").loc["pixels"]
    assert decoded["same"] == 1
    assert decoded["across"] == pytest.approx(1 / 3, abs=0.15)
    detection = table(shifted, "detection").query("units == 'pixels' and train_range == 0")
    accuracy = detection.set_index("test_range")["accuracy"]
    assert accuracy[0] == 1
    assert accuracy[24] < 0.8


def test_planted_units_with_negative_responses_pass_the_checks(shifted):
    checks = table(shifted, "selectivity_checks").query("layer == 'pooled'")
    assert (checks[["n_units", "n_fdr", "held_out_share"]] == 1).all(axis=None)
    assert checks["n_by_chance"].max() < 0.2
    units = table(shifted, "selective_units").set_index("layer")
    assert units["seed"].isna().all()
    assert units.loc["pooled", "channel"] == list(STROKES).index("upright")
    assert units.loc["pooled", "mean_response"] < 0
    # No unit that sees only the flat background is selective.
    assert units.loc["maps", "row"].between(14, 22).all()
    tuning = table(shifted, "type_tuning")["relative_response"].dropna()
    assert tuning.between(0, 1).all()
    assert "no scrambled controls" in (shifted / "report.html").read_text()


def test_recorded_neurons_are_measured_beside_a_network_or_alone(served, folder, shifted):
    spec = {"kind": "unit_invariance", "recordings": "it.csv", "selectivity": SIZES["selectivity"]}
    for out in (shifted, run(served, folder / "alone", spec)):
        counts = whole_table(out, "selective_counts").query("model == 'IT'")
        assert counts.set_index("class")["n_units"].to_dict() == {
            "flat": 0,
            "slanted": 0,
            "upright": 3,
        }
        assert "<h2>Recorded neurons</h2>" in (out / "report.html").read_text()
        assert (out / "figures" / "neurons_type_tuning.png").exists()


def test_a_nominal_factor_has_levels_and_no_ranges(served, folder):
    factor = {"column": "place", "reference": "centre"}
    changes = {"factor": factor, "analyses": ["effective_range", "detection", "clustering"]}
    out = run(served, folder / "nominal", spec_of(**changes))
    ranges = table(out, "effective_range").set_index("source")
    assert ranges["extent"].isna().all()
    assert ranges["n_levels"].to_dict() == {"responses": 5, "pixels": 1}
    assert set(table(out, "range_curves")["level"]) == set(PLACES.values())


def test_a_factor_that_the_manifest_lacks_is_refused(served, folder):
    process = start_run(spec_of(factor="shfit"), folder / "no", url=served.url, api_key=served.key)
    assert "Did you mean 'shift'" in failed(process)


def test_coloured_cut_outs_are_scaled_for_a_transformer(served, folder):
    model = {"name": "timm:test_vit", "weights": "random", "seeds": [0, 1]}
    changes = {
        "collection": "objects",
        "transform": {"scale": [0.5, 1, 2]},
        "stimuli": {"size": 48, "colour": True, "object_sd": 80},
        "models": [model | {"preprocessing": {"size": 48}, "layers": "blocks.0"}],
        "selectivity": {"identities": 20, "alpha": 0.3},
    }
    out = run(served, folder / "scaled", spec_of(**changes))
    units = table(out, "selective_units")
    assert len(units)
    assert (units["unit"] == 64 * units["token"] + units["channel"]).all()
    assert set(table(out, "type_tuning")["level"]) == {0.5, 1, 2}
    assert set(table(out, "effective_range")["extent"].dropna()) <= {0, 1, 2, 3}
