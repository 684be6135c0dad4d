"""The Triton kernels against float64: on a GPU, and without one in Triton's interpreter."""

import copy

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from torch import nn

from invarlab_features.extraction import tensor_cores
from invarlab_features.extraction.replay import TapeNetwork
from invarlab_features.extraction.steps import NO_FINISH, Finish
from invarlab_features.extraction.tape import record
from invarlab_features.zoo.interface import Initialisation
from invarlab_features.zoo.tracing import trace
from tests.features.extracting import Subject, pictures, relative_error

interpreter = pytest.importorskip("triton.runtime.interpreter")
cuda_kernels = pytest.importorskip("invarlab_features.extraction.cuda_kernels")
cuda_steps = pytest.importorskip("invarlab_features.extraction.cuda_steps")


ON_GPU = (
    torch.cuda.is_available() and torch.cuda.get_device_capability() in tensor_cores.CAPABILITIES
)


@pytest.fixture
def device(monkeypatch):
    if ON_GPU:
        return "cuda"
    for name in ("_convolve", "_finish"):
        kernel = interpreter.InterpretedFunction(getattr(cuda_kernels, name).fn)
        monkeypatch.setattr(cuda_kernels, name, kernel)
    return "cpu"


def drawn(*shapes):
    generator = torch.Generator().manual_seed(0)
    return [torch.randn(shape, generator=generator) for shape in shapes]


@pytest.mark.parametrize(
    ("maps", "kernel", "padding", "stride"),
    [
        ((2, 3, 19, 23), (20, 3, 7, 7), [3, 3], [2, 2]),
        ((3, 12, 9, 7), (128, 12, 3, 3), [1, 1], [1, 1]),
        ((1, 70, 5, 6), (68, 70, 1, 1), [0, 0], [2, 1]),
        ((2, 8, 4, 5), (4, 8, 1, 7), [2, 3], [1, 3]),
    ],
)
def test_a_convolution_has_the_accuracy_of_float32(maps, kernel, padding, stride, device):
    maps, kernel, bias = drawn(maps, kernel, kernel[:1])
    expected = F.conv2d(maps.double(), kernel.double(), bias.double(), stride, padding)
    convolve = cuda_kernels.Convolution(kernel.to(device), bias.to(device), padding, stride)
    actual = convolve(NO_FINISH, maps.to(device)).cpu()
    assert relative_error(actual.numpy(), expected) < 1e-6
    # The interpreter's products round a row by its place.
    if ON_GPU:
        assert torch.equal(convolve(NO_FINISH, maps[-1:].to(device)).cpu(), actual[-1:])


def test_a_finish_is_the_same_merged_or_apart_and_keeps_nan(device):
    shapes = (2, 8, 12, 12), (12, 8, 1, 1), (2, 12), (2, 12, 12, 12)
    maps, kernel, affine, addend = (each.to(device) for each in drawn(*shapes))
    maps[1, 0, 5, 5] = torch.nan
    convolve = cuda_kernels.Convolution(kernel, None, [0, 0], [1, 1])
    sums, finish = convolve(NO_FINISH, maps), Finish(affine, True, (0.0, 6.0))
    scale, shift = affine[..., None, None]
    plain = F.relu6(sums * scale + shift + addend)
    apart = F.relu6(cuda_kernels.finished(Finish(affine), sums) + addend)
    torch.testing.assert_close(apart, plain, equal_nan=True)
    assert apart.isnan().sum() == 12
    for merged in (convolve(finish, maps, addend), cuda_kernels.finished(finish, sums, addend)):
        np.testing.assert_array_equal(merged.cpu(), apart.cpu())


def test_a_rewritten_tape_equals_its_module(device):
    with torch.random.fork_rng([]):
        torch.manual_seed(0)
        module = nn.Sequential(
            *(nn.Conv2d(3, 8, 3), nn.BatchNorm2d(8), nn.ReLU(True)),
            *(nn.Conv2d(8, 8, 3, groups=2), nn.BatchNorm2d(8), nn.Conv2d(8, 6, 2, dilation=2)),
            *(nn.BatchNorm2d(6), nn.Flatten(2), nn.Linear(16, 12)),
        )
    module.eval().requires_grad_(False)
    (images,), last = drawn((3, 3, 10, 10)), trace(module, 10, "cpu")[-1]
    expected = copy.deepcopy(module).double()(images.double())
    tape = record(module.to(device), images.to(device), [last])
    steps = cuda_steps.rewritten(tape)
    assert [place for place, step in enumerate(steps) if step.made_bytes] == [0, 1, 4, 8]
    _, (actual,) = next(TapeNetwork(tape, steps).run([images.to(device)], [last]))
    assert relative_error(actual.cpu().numpy(), expected) < 1e-6


@pytest.mark.parametrize("fault", ["", "card", "compiler", "rounding"])
def test_only_kernels_that_work_are_in_the_runtime(fault, device, monkeypatch, caplog):
    trial = cuda_steps.trial_error

    def trial_error(_):
        if fault == "compiler":
            raise RuntimeError("Failed to find C compiler")
        return 3e-4 if fault else trial(device)

    monkeypatch.setattr(cuda_steps, "trial_error", trial_error)
    monkeypatch.setattr(
        torch.cuda, "get_device_capability", lambda: (7, 5) if fault == "card" else (9, 0)
    )
    monkeypatch.setattr(tensor_cores, "_working_library", tensor_cores._working_library.__wrapped__)
    assert (tensor_cores.library("cuda", "float32") is None) == bool(fault)
    assert ("are not used" in caplog.text) == (fault in ("compiler", "rounding"))
    assert tensor_cores.library("cuda", "bfloat16") is None


@pytest.mark.skipif(not ON_GPU, reason="needs a CUDA GPU whose tensor cores are used")
@pytest.mark.parametrize("uses_them", [True, False])
def test_a_deep_network_keeps_that_accuracy_either_way(uses_them, monkeypatch, caplog):
    if not uses_them:
        monkeypatch.setattr(tensor_cores, "_working_library", lambda: None)
    subject = Subject("resnet50", "cuda", 64, weights="random", initialisation=Initialisation("he"))
    assert ("triton" in subject.source.runtime.library_version) == uses_them
    images = pictures(2, 64)
    (expected,) = subject.hooked(images, ["fc"], torch.float64)
    assert relative_error(subject.respond(images, ["fc"])[0], expected) < 1e-5
    assert "not used" not in caplog.text
