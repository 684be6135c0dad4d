"""A study's tables against plain PyTorch and SciPy, on the images that it rendered."""

import json

import numpy as np
import pytest

from benchmarks import baseline_network, baseline_statistics
from tests.services.stack import (
    SMALL_STUDY,
    TINY,
    rows_in,
    seeds,
    start_run,
    succeeded,
    table,
    tables_in,
)

CLASSES, TARGETS, SEED = SMALL_STUDY["classes"], SMALL_STUDY["targets"], 1


@pytest.fixture(scope="module")
def images(served, small_study):
    """A function that gives a set's images as (classes, levels, identities, size, size)."""
    manifest = table(small_study, "manifest")
    shards = (np.load(path) for path in served.home.glob("store/default/cache/stimuli/*/*.npy"))
    pixels = {record["id"]: record["pixels"] for shard in shards for record in shard}

    def of_set(name, scrambled=False):
        rows = manifest[(manifest["set"] == name) & (manifest["scrambled"] == scrambled)]
        rows = rows.assign(level=0) if name == "selectivity" else rows
        ids = rows.sort_values(["class", "level", "identity"])["id"]
        shape = (rows["class"].nunique(), rows["level"].nunique(), -1, 227, 227)
        return np.stack([pixels[each] for each in ids]).reshape(shape)

    return of_set


def respond(images, units=None):
    responses = baseline_network.responses(images.reshape(-1, 227, 227), SEED, units=units)
    return responses.reshape(*images.shape[:-2], -1)


def units_of(out, target):
    units = table(out, "selective_units")
    return units[(units["seed"] == SEED) & (units["class"] == target)]["unit"].to_numpy()


def test_selective_units(small_study, images):
    intact, scrambled = (respond(images("selectivity", twin))[:, 0] for twin in (False, True))
    expected = baseline_statistics.selective_units(intact, scrambled, 0.01)
    counts = table(small_study, "selective_counts").set_index(["seed", "class"])["n_units"]
    # Rounding may swap two ranks, and so carry a unit over the threshold.
    np.testing.assert_allclose(counts[SEED][CLASSES], [len(units) for units in expected], atol=1)
    for target in TARGETS:
        units = units_of(small_study, target)
        assert len(units) > 20
        assert len(np.setxor1d(units, expected[CLASSES.index(target)])) <= 1


def test_unit_types(small_study, images):
    types = table(small_study, "unit_types").set_index(["seed", "class"]).sort_index()
    for target, views in zip(sorted(TARGETS), images("classification"), strict=True):
        responses, ours = respond(views, units_of(small_study, target)), types.loc[SEED, target]
        invariant, specific = baseline_statistics.unit_types(responses, 0.05)
        assert (ours["type"] == "invariant").tolist() == invariant.tolist()
        assert (ours["type"] == "specific").tolist() == specific.tolist()
        peaks = np.array([-60, -30, 0, 30, 60])[responses.mean(axis=1).argmax(axis=0)]
        assert ours["preferred_level"][specific].tolist() == peaks[specific].tolist()


def test_effective_ranges(small_study, images):
    target, place = "toilet", CLASSES.index("toilet")
    units, tuning = units_of(small_study, target), images("tuning")
    seen, unseen = respond(tuning, units), respond(images("held_out"), units)
    pixels = tuning.reshape(*tuning.shape[:3], -1)
    r = np.stack([baseline_statistics.pixel_correlations(pixels[place, 2], c) for c in pixels])
    r[place, 2] = 1  # Each front view with itself, which rounding would leave untied.
    expected = {
        "responses": baseline_statistics.population_p(seen, place),
        "held_out": baseline_statistics.population_p(seen, place, unseen),
        "pixels": baseline_statistics.pixel_p(r, place),
    }
    curves, ranges = (
        rows[(rows["class"] == target) & (rows["seed"] != 0)].set_index("source")
        for rows in (table(small_study, "range_curves"), table(small_study, "effective_range"))
    )
    for source, p in expected.items():
        np.testing.assert_allclose(curves.loc[source, "p"], p, rtol=1e-5)
    extents = [*ranges.loc["responses", ["extent", "held_out_extent"]], ranges["extent"]["pixels"]]
    assert extents == [baseline_statistics.extent(p, 45, 0.05) for p in expected.values()]


def test_the_fixed_columns_and_the_summary(small_study):
    headers = {name: text.splitlines()[0] for name, text in tables_in(small_study).items()}
    who = "model,seed,layer,class,"
    assert headers["selective_counts"].startswith(who + "n_units")
    assert headers["unit_type_counts"].startswith(who + "n_invariant,n_specific")
    assert headers["effective_range"].startswith(who + "source,extent")
    counts = table(small_study, "selective_counts").groupby("class")["n_units"]
    summary = table(small_study, "summary").query("measure == 'n_selective'").set_index("class")
    np.testing.assert_allclose(summary[["mean", "sd"]], counts.agg(["mean", "std"]))
    described = json.loads((small_study / "summary.json").read_text())
    assert described["runtimes"]["alexnet_caffe"]["precision"] == "float32"
    assert all((small_study / name).stat().st_size for name in described["files"])


def test_other_targets_layers_and_seeds_leave_a_count_alone(served, small_study, tmp_path):
    changes = {"targets": ["chair"], "layers": ["relu4", "relu5"], "stimuli": {"seed": [0, 7]}}
    spec = SMALL_STUDY | changes | seeds(SEED) | {"analyses": ["unit_types"]}
    succeeded(start_run(spec, tmp_path / "out", home=served.home))
    counts = table(tmp_path / "out", "selective_counts").set_index(["layer", "stimulus_seed"])
    before = table(small_study, "selective_counts").query(f"seed == {SEED}")["n_units"].tolist()
    found = {key: rows["n_units"].tolist() for key, rows in counts.groupby(level=[0, 1])}
    assert [key for key, n_units in found.items() if n_units == before] == [("relu5", 0)]
    assert len(found) == 4


def test_the_back_end_is_chosen_and_recorded(served, tmp_path):
    counts = []
    for backend in ("torch", "onnxruntime"):
        models = [{"name": "alexnet_caffe", "seeds": [0], "backend": backend}]
        out = tmp_path / backend
        succeeded(start_run(SMALL_STUDY | TINY | {"models": models}, out, home=served.home))
        assert rows_in(out, "networks")[0]["backend"] == backend
        counts.append(table(out, "selective_counts")["n_units"])
    np.testing.assert_allclose(*counts, atol=2)
