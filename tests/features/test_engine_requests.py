"""Everything but the numbers: descriptions, refusals, streaming and imports."""

import subprocess
import sys
from concurrent.futures import Future
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from invarlab_core.errors import InputError
from invarlab_features.engine import Engine, Layer, Model, Readout, alexnet, backends, onnx_network
from invarlab_features.engine.batching import in_order

MODEL = Model("alexnet_caffe", "random", 0)
IMAGES = np.zeros((2, 227, 227), np.uint8)
RELU1 = [Readout("relu1", np.array([0]))]

without_cuda = pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine without CUDA")


@pytest.fixture(scope="module")
def engine():
    return Engine("cpu", threads=2)


def test_layers_are_those_of_the_original_alexnet(engine):
    assert engine.input_size("alexnet_caffe") == 227
    assert engine.layers("alexnet_caffe") == [
        Layer("relu1", (96, 55, 55)),
        Layer("relu2", (256, 27, 27)),
        Layer("relu3", (384, 13, 13)),
        Layer("relu4", (384, 13, 13)),
        Layer("relu5", (256, 13, 13)),
    ]


def test_weights_are_normal_with_variance_one_over_the_fan_in_of_a_group():
    fan_ins = [3 * 11 * 11, 48 * 5 * 5, 256 * 9, 192 * 9, 192 * 9]
    for kernel, fan_in in zip(alexnet.weights(0).values(), fan_ins, strict=True):
        standard = kernel * np.sqrt(fan_in)
        assert standard.mean() == pytest.approx(0, abs=0.02)
        assert standard.var() == pytest.approx(1, abs=0.03)
        assert (standard**4).mean() == pytest.approx(3, abs=0.2)


def test_the_weights_hash_follows_the_seed(engine):
    assert engine.weights_hash(MODEL) == Engine("cpu", 1).weights_hash(MODEL)
    assert engine.weights_hash(MODEL) != engine.weights_hash(replace(MODEL, seed=1))


def test_the_runtime_names_what_runs(engine):
    assert engine.runtime("auto") == engine.runtime("torch")
    for backend in ("torch", "onnxruntime"):
        runtime = engine.runtime(backend)
        assert (runtime.backend, runtime.device, runtime.precision) == (backend, "cpu", "float32")
        assert sys.modules[backend].__version__ in runtime.library_version


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"model": replace(MODEL, name="alexnet")}, "'alexnet'.*alexnet_caffe"),
        ({"model": replace(MODEL, weights="imagenet")}, "'imagenet'.*random"),
        ({"backend": "jax"}, "'jax'.*torch, onnxruntime"),
        ({"readouts": []}, "at least one"),
        ({"readouts": [Readout("fc6")]}, "'fc6'.*relu1, relu2, relu3, relu4, relu5"),
        ({"readouts": [Readout("relu5", np.array([1, 43264]))]}, "unit 43264.*0 to 43263"),
        ({"readouts": [Readout("relu5", np.array([-1]))]}, "unit -1"),
        ({"readouts": [Readout("relu5", np.array([1.5]))]}, "integers.*float64"),
        ({"readouts": [Readout("relu5", np.array([True]))]}, "integers.*bool"),
        ({"readouts": [Readout("relu5", np.array([[1]]))]}, r"shape \(1, 1\)"),
    ],
)
def test_a_bad_request_is_refused_before_any_image_is_read(engine, change, message):
    request = {"model": MODEL, "backend": "auto", "images": [IMAGES], "readouts": RELU1}
    with pytest.raises(InputError, match=message):
        engine.responses(**request | change)


@pytest.mark.parametrize(
    ("images", "message"),
    [
        (IMAGES[:, :224, :224], r"227 x 227.*\(224, 224\)"),
        (IMAGES[:, :1], r"\(1, 227\)"),
        (IMAGES[0], r"\(227,\)"),
        (IMAGES.astype(np.float32), "8-bit.*float32"),
    ],
)
def test_wrong_images_are_refused(engine, images, message):
    with pytest.raises(InputError, match=message):
        list(engine.responses(MODEL, "auto", [IMAGES, images], RELU1))


@pytest.mark.parametrize(
    ("device", "threads", "message"),
    [
        ("tpu", 1, "'tpu'.*auto, cpu, cuda"),
        ("cpu", 0, "threads"),
        pytest.param("cuda", 1, "'cuda' is not available.*cpu", marks=without_cuda),
    ],
)
def test_an_impossible_engine_is_refused(device, threads, message):
    with pytest.raises(InputError, match=message):
        Engine(device, threads)


@without_cuda
def test_onnx_runtime_may_not_run_on_the_cpu_and_call_it_cuda():
    with pytest.raises(InputError, match="not usable on cuda"):
        onnx_network.usable_version("cuda")


def distort_backends(monkeypatch, distort):
    prepare = backends.prepare

    class Distorted:
        def __init__(self, *arguments):
            self.network = prepare(*arguments)
            self.batch_size = self.network.batch_size

        def reader(self, selections):
            read = self.network.reader(selections)
            return lambda images: [distort(layer) for layer in read(images)]

    monkeypatch.setattr(backends, "prepare", Distorted)


@pytest.mark.parametrize("gain", [1.0003, np.nan])
def test_an_inexact_back_end_is_refused_every_time(monkeypatch, gain):
    distort_backends(monkeypatch, lambda layer: layer * gain)
    engine = Engine("cpu", 1)
    for _ in range(2):
        with pytest.raises(InputError, match=r"'onnxruntime'.*is off by .* at relu1"):
            engine.responses(MODEL, "onnxruntime", [IMAGES], RELU1)


def test_bits_that_depend_on_position_draw_a_warning(monkeypatch, caplog):
    Engine("cpu", 1).responses(MODEL, "onnxruntime", [IMAGES], RELU1)
    assert not caplog.records
    distort_backends(monkeypatch, lambda x: np.vstack([np.nextafter(x[:1], 1e9), x[1:]]))
    Engine("cpu", 1).responses(MODEL, "onnxruntime", [IMAGES], RELU1)
    assert "depend on the order of the images" in caplog.text


def test_no_images_give_no_batches(engine):
    assert list(engine.responses(MODEL, "auto", [IMAGES[:0]], RELU1)) == []


def test_images_are_read_only_a_little_ahead(engine):
    n_read = 0

    def images():
        nonlocal n_read
        while n_read < 2000:
            n_read += 1
            yield IMAGES[:1]

    stream = engine.responses(MODEL, "auto", images(), RELU1)
    n_answered = 0
    for _ in range(10):
        n_answered += len(next(stream)[0])
        assert n_read - n_answered <= 128
    stream.close()


def test_closing_a_stream_drops_its_queued_batches():
    futures = []

    def submit(work, batch):
        """A pool that finishes the first batch, and starts no other."""
        futures.append(Future())
        if batch == 0:
            futures[0].set_result(work(batch))
        return futures[-1]

    stream = in_order(SimpleNamespace(submit=submit), str, range(100), ahead=8)
    assert next(stream) == "0"
    stream.close()
    assert [future.cancelled() for future in futures] == [False] + [True] * 7


def test_a_stage_that_does_not_fit_the_one_before_is_refused():
    first, second, *_ = alexnet.ARCHITECTURE.stages
    with pytest.raises(ValueError, match="relu2 must take the output of relu1"):
        replace(alexnet.ARCHITECTURE, stages=(first, replace(second, in_size=28)))


def test_the_engine_loads_no_service_package_and_no_back_end_before_it_needs_one():
    script = """
import sys
import numpy as np
from invarlab_features.engine import Engine, Model, Readout
engine = Engine("cpu", 1)
engine.layers("alexnet_caffe")
assert not {"torch", "numba", "onnxruntime"} & set(sys.modules)
images = [np.zeros((1, 227, 227), np.uint8)]
list(engine.responses(Model("alexnet_caffe", "random", 0), "auto", images, [Readout("relu1")]))
loaded = {"onnxruntime", "pydantic", "grpc", "fastapi", "celery", "sqlalchemy"} & set(sys.modules)
assert not loaded, loaded
"""
    subprocess.run([sys.executable, "-c", script], check=True)
