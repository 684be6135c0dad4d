"""Probing and reverse correlation, against whole images in float64."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
import torch
import torch.nn.functional as F

from benchmarks import baseline_probes
from invarlab_core.errors import InputError
from invarlab_features.engine import (
    Engine,
    Model,
    Probes,
    Readout,
    alexnet,
    backends,
    cpu_convolution,
)
from invarlab_features.engine.patches import windows
from invarlab_features.engine.patches.cpu import CpuPatches
from invarlab_features.engine.patches.cuda import CudaPatches
from invarlab_features.engine.reverse_correlation import update

SHAPES = {stage.name: stage.layer.shape for stage in alexnet.ARCHITECTURE.stages}
MODEL = Model("alexnet_caffe", "random", 3)
OTHER = Model("alexnet_caffe", "random", 4)
# Corners, edges and centre.
NINE = Probes(grid=3)
GREY = np.full((227, 227), 127.5)
# A third of it is black or white, so that probes of both signs are clipped.
IMAGE = np.random.default_rng(0).normal(127.5, 130, GREY.shape).clip(0, 255)


def pick_units(layer, n_units):
    """From all channel groups; half of them on the map's rim, and one of them twice."""
    n_channels, size, _ = SHAPES[layer]
    rng = np.random.default_rng(n_units)
    places = rng.integers(0, size, (2, n_units))
    places[0, : n_units // 3] = rng.choice([0, size - 1], n_units // 3)
    places[1, n_units // 6 : n_units // 2] = rng.choice([0, size - 1], n_units // 2 - n_units // 6)
    units = np.ravel_multi_index((rng.integers(0, n_channels, n_units), *places), SHAPES[layer])
    return np.append(units, units[0])


@cache
def exact(layer, n_units, probes, which=None):
    units, which = pick_units(layer, n_units), which and np.array(which)
    return baseline_probes.probe_responses(
        IMAGE, MODEL.seed, layer, units, probes, which=which, dtype=torch.float64
    )


def assert_same_differences(actual, expected):
    """Reverse correlation uses the differences between responses, which are far the smaller."""
    np.testing.assert_allclose(actual, expected, rtol=1e-5)
    assert np.std(actual - expected) < 1e-4 * np.std(expected)


@pytest.fixture(scope="module", params=["cpu", "cuda"])
def engine(request):
    if request.param == "cuda" and not torch.cuda.is_available():
        pytest.skip("no CUDA device")
    return Engine(request.param, threads=2)


@pytest.fixture(scope="module")
def tensor_engine():
    return Engine("cpu", threads=1)


@pytest.fixture(params=["own", "CUDA arithmetic on the CPU"])
def prober(request, engine, tensor_engine, monkeypatch):
    if request.param == "own":
        return engine
    if engine.runtime("torch").device == "cuda":
        pytest.skip("CUDA runs its own arithmetic")
    monkeypatch.setattr(backends, "prepare_patches", CudaPatches)
    return tensor_engine


@pytest.mark.parametrize("n_units", [300, 3000])  # each has its own way through the last stage
@pytest.mark.parametrize("layer", SHAPES)
def test_patches_equal_whole_images_at_corners_edges_and_centre(prober, layer, n_units):
    actual = prober.probe([(MODEL, pick_units(layer, n_units))], "torch", layer, IMAGE, NINE)
    assert_same_differences(actual, exact(layer, n_units, NINE))


@pytest.mark.parametrize(
    "probes",
    [
        Probes(amplitude=300, sd=20, radius=45.5, grid=2, first=0, last=120.3),
        Probes(sd=100, radius=400, grid=2, first=60, last=226),
        Probes(amplitude=200, sd=2, radius=2.5, grid=2, first=0, last=226),
    ],
    ids=["wide", "wider than the image", "narrow"],
)
def test_other_probes_equal_whole_images(prober, probes):
    actual = prober.probe([(MODEL, pick_units("relu5", 300))], "torch", "relu5", IMAGE, probes)
    assert_same_differences(actual, exact("relu5", 300, probes))


def test_every_block_of_the_published_design_equals_whole_images(engine):
    stages = alexnet.ARCHITECTURE.fold_grey(alexnet.weights(0)).stages
    which = tuple(
        np.ravel_multi_index((sign, block.rows[place], block.columns[place]), (2, 50, 50))
        for block in windows.make_plan(stages, Probes(), CpuPatches.block_values).blocks
        for sign, place in [(0, 0), (0, len(block.rows) // 2), (1, -1)]
    )
    actual = engine.probe([(MODEL, pick_units("relu5", 300))], "torch", "relu5", IMAGE, Probes())
    assert_same_differences(actual.take(which), exact("relu5", 300, Probes(), which))


def test_a_back_end_without_patches_runs_whole_images():
    members = [(MODEL, pick_units("relu5", 300))]
    actual = Engine("cpu", 2).probe(members, "onnxruntime", "relu5", IMAGE, NINE)
    assert_same_differences(actual, exact("relu5", 300, NINE))


def test_a_pytorch_without_onednn_gives_the_same(monkeypatch):
    monkeypatch.setattr(cpu_convolution, "USE_ONEDNN", False)
    members = [(MODEL, pick_units("relu5", 300))]
    actual = Engine("cpu", 1).probe(members, "torch", "relu5", IMAGE, NINE)
    assert_same_differences(actual, exact("relu5", 300, NINE))


def test_a_probe_outside_every_receptive_field_changes_nothing(prober):
    corner = np.arange(256) * 13 * 13  # relu5 at row 0 and column 0 sees pixels 0 to 98
    probes = Probes(grid=3, first=60, last=170)  # the second starts at pixel 99
    responses = prober.probe([(MODEL, corner)], "torch", "relu5", IMAGE, probes)
    changed = responses != responses[0, -1, -1]
    assert np.argwhere(changed).tolist() == [[0, 0, 0], [1, 0, 0]]


def test_the_pool_counts_units_and_not_networks(engine):
    few, many = pick_units("relu5", 9), pick_units("relu5", 89)

    def probe(*members):
        return engine.probe(members, "auto", "relu5", IMAGE, NINE)

    pooled = probe((MODEL, few), (OTHER, many), (MODEL, few[:0]))
    np.testing.assert_allclose(pooled, 0.1 * probe((MODEL, few)) + 0.9 * probe((OTHER, many)))
    assert not np.allclose(probe((MODEL, many)), probe((OTHER, many)))


def test_an_iteration_equals_the_plain_script(engine):
    units = pick_units("relu5", 300)
    refined = engine.refine([(MODEL, units)], "auto", "relu5", IMAGE, NINE, 10)
    expected = baseline_probes.refine(
        IMAGE, MODEL.seed, "relu5", units, NINE, 10, dtype=torch.float64
    )
    assert np.linalg.norm(refined.image - expected) < 1e-4 * np.linalg.norm(expected - IMAGE)
    assert refined.mean_response == pytest.approx(exact("relu5", 300, NINE).mean(), rel=1e-6)


def test_bits_do_not_depend_on_threads_or_other_callers(engine):
    members = [(MODEL, pick_units("relu5", 40)), (OTHER, pick_units("relu5", 90))]
    device = engine.runtime("torch").device
    probes = Probes(grid=50 if device == "cuda" else 6)

    def refine(runner, image):
        return runner.refine(members, "auto", "relu5", image, probes, 10).image

    alone, crowded = Engine(device, threads=1), Engine(device, threads=3)
    images = [IMAGE, GREY, IMAGE.T]
    with ThreadPoolExecutor(len(images)) as callers:
        together = list(callers.map(refine, [crowded] * len(images), images))
    for image, actual in zip(images, together, strict=True):
        np.testing.assert_array_equal(actual, refine(alone, image))


def test_reverse_correlation_recovers_a_planted_filter():
    y, x = np.mgrid[:227, :227]
    planted = np.exp(-((x - 90) ** 2 + (y - 140) ** 2) / 1800) * np.sin((x + 2 * y) / 25)
    probes, image = Probes(grid=25), GREY
    for _ in range(3):
        probed = baseline_probes._probed_images(image, probes, "cpu", None, torch.float32)
        responses = np.concatenate([np.tensordot(batch.numpy(), planted) for batch in probed])
        image = update(image, responses.reshape(2, 25, 25), probes, gain=10)
    assert np.corrcoef(image.ravel(), planted.ravel())[0, 1] > 0.98


def test_the_image_stays_when_all_probes_draw_one_response():
    np.testing.assert_array_equal(update(IMAGE, np.full((2, 3, 3), 0.7), NINE, gain=10), IMAGE)


def test_inexact_patches_are_refused(monkeypatch):
    def prepare(network, device):
        rounded = [kernel.astype("f2").astype("f4") for kernel in network.kernels]  # as in TF32
        return CudaPatches(replace(network, kernels=rounded), device)

    monkeypatch.setattr(backends, "prepare_patches", prepare)
    with pytest.raises(InputError, match=r"is off by .* under a probe"):
        Engine("cpu", 1).probe([(MODEL, np.arange(3))], "torch", "relu5", GREY, NINE)


@pytest.mark.parametrize(
    ("change", "field"),
    [
        ({"members": []}, "units"),
        ({"members": [(MODEL, np.array([43264]))]}, "units"),
        ({"layer": "pool5"}, "layer"),
        ({"image": GREY[1:]}, "image"),
        ({"image": GREY + 128}, "image"),
        ({"image": GREY * np.nan}, "image"),
        ({"probes": Probes(last=227)}, "last"),
        ({"probes": Probes(grid=228, radius=1)}, "grid"),
        ({"probes": Probes(grid=200, radius=100)}, "grid"),
        ({"probes": Probes(grid=1, first=5.5, radius=0.2)}, "radius"),
        ({"gain": np.inf}, "gain"),
    ],
)
def test_a_bad_request_is_refused(change, field):
    request = {"members": [(MODEL, np.arange(3))], "layer": "relu5", "image": GREY, "gain": 10}
    with pytest.raises(InputError) as caught:
        Engine("cpu", 1).refine(**{"backend": "auto", "probes": NINE, **request, **change})
    assert caught.value.field == field


@pytest.mark.parametrize(
    "bad", [{"amplitude": 0}, {"sd": np.nan}, {"radius": -1}, {"grid": 2.5}, {"first": 222}]
)
def test_impossible_probes_are_refused(bad):
    with pytest.raises(InputError, match=next(iter(bad))):
        Probes(**bad)


def test_a_convolution_turns_its_source_into_the_layer(engine):
    assert [engine.convolution(MODEL, name) for name in ["relu1", "relu2", "relu3"]] == [None] * 3
    for name in ["relu4", "relu5"]:
        found = engine.convolution(MODEL, name)
        readouts = [Readout(found.source), Readout(name)]
        ((source, layer),) = engine.responses(MODEL, "auto", [IMAGE[None].astype("u1")], readouts)
        maps = torch.tensor(source).view(SHAPES[found.source])
        sums = F.conv2d(
            maps, torch.tensor(found.kernel), None, found.stride, found.padding, 1, found.groups
        )
        assert np.linalg.norm(sums.relu().numpy().ravel() - layer) < 1e-4 * np.linalg.norm(layer)
