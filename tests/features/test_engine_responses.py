"""The numbers: right, and the same to the bit however they are asked for."""

from concurrent.futures import ThreadPoolExecutor
from functools import cache

import numpy as np
import pytest
import torch

from benchmarks import baseline_network
from invarlab_core.errors import InputError
from invarlab_features.engine import Engine, Model, Readout, alexnet, cpu_convolution
from invarlab_features.engine.cuda_network import TensorLayers

LAYERS = ["relu1", "relu2", "relu3", "relu4", "relu5"]
MODEL = Model("alexnet_caffe", "random", 3)
# A fifth of the 1e-4 that is promised.
TOLERANCE = 2e-5


def noise(n_images, seed=0):
    images = np.random.default_rng(seed).integers(0, 256, (n_images, 227, 227), np.uint8)
    images.flags.writeable = False
    return images


def varied_images():
    """Noise, a smooth pattern, hard edges, one bright corner, and three flat fields."""
    y, x = np.mgrid[:227, :227]
    smooth = 128 + 100 * np.sin(x / 9) * np.cos(y / 23)
    squares = 255 * ((x // 20 + y // 31) % 2)
    corner = np.where((x > 220) & (y > 220), 255, 116)
    flat = [np.full((227, 227), level) for level in (0, 116, 255)]
    return np.stack([noise(1)[0], smooth, squares, corner, *flat]).astype(np.uint8)


@cache
def exact(layer):
    return baseline_network.responses(varied_images(), MODEL.seed, layer, dtype=torch.float64)


def worst_error(actual, expected):
    assert actual.shape == expected.shape
    return np.max(np.linalg.norm(actual - expected, axis=1) / np.linalg.norm(expected, axis=1))


def collect(engine, backend, chunks, readouts, model=MODEL):
    batches = engine.responses(model, backend, chunks, readouts)
    return [np.concatenate(parts) for parts in zip(*batches, strict=True)]


def assert_same_bits(actual, expected):
    assert actual.dtype == expected.dtype == np.float32
    np.testing.assert_array_equal(actual.view(np.uint32), expected.view(np.uint32))


@pytest.fixture(scope="module", params=["cpu", "cuda"])
def engine(request):
    if request.param == "cuda" and not torch.cuda.is_available():
        pytest.skip("no CUDA device")
    return Engine(request.param, threads=2)


@pytest.fixture(params=["torch", "onnxruntime"])
def backend(request, engine):
    if request.param == "onnxruntime" and engine.runtime("torch").device == "cuda":
        try:
            engine.runtime("onnxruntime")
        except InputError as error:
            pytest.skip(str(error))
    return request.param


def test_every_layer_matches_a_plain_network_in_float64(engine, backend):
    responses = collect(engine, backend, [varied_images()], [Readout(name) for name in LAYERS])
    for name, actual in zip(LAYERS, responses, strict=True):
        assert worst_error(actual, exact(name)) < TOLERANCE, name


def test_the_arithmetic_for_cuda_is_right_on_the_cpu_too():
    network = alexnet.ARCHITECTURE.fold_grey(alexnet.weights(MODEL.seed))
    layers = TensorLayers(network, "cpu")(torch.tensor(varied_images()), len(LAYERS))
    for name, maps in zip(LAYERS, layers, strict=True):
        assert worst_error(maps.permute(0, 3, 1, 2).flatten(1).numpy(), exact(name)) < TOLERANCE


def test_a_pytorch_without_onednn_is_right_and_independent_of_position(monkeypatch):
    expected = exact("relu5")
    monkeypatch.setattr(cpu_convolution, "USE_ONEDNN", False)
    (actual,) = collect(Engine("cpu", 1), "torch", [varied_images()] * 3, [Readout("relu5")])
    first, *repeats = np.split(actual, 3)
    assert worst_error(first, expected) < TOLERANCE
    for repeat in repeats:
        assert_same_bits(repeat, first)


def test_bits_do_not_depend_on_batch_position_or_threads(engine, backend):
    device = engine.runtime(backend).device
    images = noise(300 if device == "cuda" else 37)
    readouts = [Readout("relu1", np.arange(0, 290400, 7)), Readout("relu5")]
    expected = collect(engine, backend, [images], readouts)

    order = np.random.default_rng(1).permutation(len(images))
    uneven = np.split(images[order], [1, 1, 4, 23])
    for chunks, rows, runner in [
        (uneven, order, Engine(device, threads=1)),
        ([images[::-3]], slice(None, None, -3), Engine(device, threads=3)),
        ([images[-1:]], [-1], engine),
    ]:
        actual = collect(runner, backend, chunks, readouts)
        for got, wanted in zip(actual, expected, strict=True):
            assert_same_bits(got, wanted[rows])


def test_bits_do_not_depend_on_the_other_readouts(engine, backend):
    images = [noise(3)]
    together = collect(engine, backend, images, [Readout(name) for name in LAYERS])
    for name, expected in zip(LAYERS, together, strict=True):
        (alone,) = collect(engine, backend, images, [Readout(name)])
        assert_same_bits(alone, expected)


def test_chosen_units_come_in_the_order_asked_for(engine, backend):
    images = [noise(3)]
    whole = collect(engine, backend, images, [Readout(name) for name in LAYERS])
    whole = dict(zip(LAYERS, whole, strict=True))
    rng = np.random.default_rng(2)
    readouts = [
        Readout("relu5", np.array([43263, 0, 7, 7])),
        Readout("relu2", np.array([], np.int64)),
        *(Readout(name, rng.integers(0, whole[name].shape[1], 500)) for name in LAYERS[::-1]),
    ]
    for readout, actual in zip(readouts, collect(engine, backend, images, readouts), strict=True):
        assert_same_bits(actual, whole[readout.layer][:, readout.units])


def test_direct_convolution_keeps_exact_ties_outside_a_receptive_field():
    images = np.repeat(noise(1), 2, axis=0)
    images[1, 11:] = 0  # the top row of relu1 sees only the first 11 rows of pixels
    (relu1,) = collect(Engine("cpu", 1), "onnxruntime", [images], [Readout("relu1")])
    original, changed = relu1.reshape(2, 96, 55, 55)
    assert_same_bits(changed[:, 0], original[:, 0])
    assert not np.array_equal(changed[:, 1], original[:, 1])


def test_concurrent_callers_get_their_own_networks(engine, backend):
    def respond(seed):
        model = Model("alexnet_caffe", "random", seed)
        return collect(engine, backend, [noise(20, seed)], [Readout("relu5")], model)[0]

    seeds = range(6)  # more than the engine keeps, so networks are evicted while in use
    with ThreadPoolExecutor(len(seeds)) as callers:
        concurrent = list(callers.map(respond, seeds))
    for seed, actual in zip(seeds, concurrent, strict=True):
        assert_same_bits(actual, respond(seed))
        assert worst_error(actual[:1], baseline_network.responses(noise(1, seed), seed)) < TOLERANCE
