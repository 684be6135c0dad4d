"""Responses are those of plain hooks, whatever the back end, the batch and the other requests."""

import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from PIL import Image
from torch import nn

from invarlab_core.errors import InputError
from invarlab_features.extraction import cpu_attention, cpu_steps, torch_networks
from invarlab_features.extraction.hooks import HookedNetwork
from invarlab_features.extraction.replay import TapeNetwork
from invarlab_features.zoo.interface import Initialisation
from tests.features.extracting import DEVICES, Subject, pictures, relative_error

IMAGES = pictures(5)


class Awkward(nn.Module):
    """Overwrites most of what its modules return, and uses two of them twice."""

    def __init__(self):
        super().__init__()
        self.stem, self.conv = nn.Conv2d(3, 32, 3, 2, 1), nn.Conv2d(32, 32, 3, padding=1)
        self.norm, self.relu, self.drop = nn.BatchNorm2d(32), nn.ReLU(inplace=True), nn.Dropout()
        self.pool, self.gate = nn.MaxPool2d(3, 2, 1, ceil_mode=True), nn.SiLU()
        self.head = nn.Linear(32 * 9 * 9, 7)
        for statistic in (self.norm.running_mean, self.norm.running_var, self.norm.weight.data):
            statistic.uniform_(0.5, 2)

    def forward(self, images):
        maps = self.stem(images)
        branch = self.conv(self.relu(self.norm(maps)))
        branch += maps
        branch[:, :4].mul_(2)
        branch = self.relu(self.norm(self.conv(branch)))
        return self.gate(self.head(self.drop(self.pool(branch)).view(len(images), -1)))


class Residual(nn.Module):
    """Sums into either branch, and into maps that a view still shows."""

    def __init__(self):
        super().__init__()
        self.stem, self.main, self.side, self.seen, self.last = (
            nn.Sequential(nn.Conv2d(given, 8, 3, padding=1), nn.BatchNorm2d(8))
            for given in (3, 8, 8, 8, 8)
        )
        self.clamp, self.late_norm, self.out = nn.ReLU6(True), nn.BatchNorm2d(8), nn.Tanh()
        for name, values in self.state_dict().items():
            if "1." in name or "norm" in name:
                values.copy_(torch.rand(values.shape) + 0.5)

    def forward(self, images):
        maps = self.clamp(self.stem(4 * images))
        maps = self.late_norm(self.main(maps).add_(self.side(maps)).relu_())
        seen = self.seen(maps)
        view = seen[:, :2]
        seen += self.last(maps)
        return self.out((seen.mean(1, keepdim=True) + view) / 20)


class Deciding(nn.Module):
    def __init__(self, is_bright):
        super().__init__()
        self.conv, self.relu, self.is_bright = nn.Conv2d(3, 4, 3), nn.ReLU(), is_bright

    def forward(self, images):
        return self.relu(self.conv(images * (2 if self.is_bright(images) else -1)))


@pytest.fixture(scope="module", params=DEVICES)
def awkward(request):
    return Subject(Awkward, request.param)


@pytest.mark.parametrize(
    ("name", "size"),
    [
        ("timm:resnet18.tv_in1k", 224),
        ("timm:densenet121.tv_in1k", 96),
        ("timm:vit_tiny_patch16_224.augreg_in21k_ft_in1k", 224),
    ],
)
def test_trained_networks_equal_plain_hooks(name, size, caplog):
    try:
        subject = Subject(name, size=size)
    except InputError as error:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(str(error))
    subject.assert_equals_hooks(pictures(2, size), subject.names("all", "blocks"))
    assert isinstance(subject.network(), TapeNetwork)
    assert "not used" not in caplog.text


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(
    ("name", "size"),
    [
        ("resnet18", 70),
        ("shufflenet_v2_x0_5", 64),
        ("mobilenet_v3_small", 64),
        ("timm:test_vit", 160),
    ],
)
def test_random_networks_equal_plain_hooks(name, size, device, caplog):
    subject = Subject(name, device, size, weights="random", initialisation=Initialisation("lecun"))
    subject.assert_equals_hooks(pictures(3, size), subject.names("all", "blocks"))
    assert isinstance(subject.network(), TapeNetwork)
    assert "not used" not in caplog.text


def test_a_layer_is_the_true_output_of_its_call(awkward, caplog):
    names = awkward.names("*")
    assert {"conv-1", "conv-2", "relu-2", "drop"} <= set(names)
    awkward.assert_equals_hooks(IMAGES, names)
    assert "not used" not in caplog.text


def test_the_bits_do_not_depend_on_batch_order_or_other_layers(awkward):
    names, images = awkward.names(), pictures(70)
    together = awkward.respond(images, names)
    order = [69, 3, 3, 0, 64, 3]
    for name, expected in zip(names, together, strict=True):
        np.testing.assert_array_equal(awkward.respond(images[order], [name])[0], expected[order])


@pytest.mark.parametrize("device", DEVICES)
def test_merged_steps_give_the_bits_of_their_parts(device, caplog):
    subject = Subject(Residual, device)
    subject.assert_equals_hooks(IMAGES, ["out"])
    apart = subject.respond(IMAGES, subject.names("*"))[-1]
    np.testing.assert_array_equal(subject.respond(IMAGES, ["out"])[0], apart)
    assert "not used" not in caplog.text
    if device == "cpu":
        plan = subject.network()._plan((subject.source.outline.layers[-1],))
        merges = [step.finish for step, _ in plan[:-1] if step.finishing]
        parts = [sum(part is not None for part in finish) for finish in merges]
        assert parts == [2, 1, 3, 1, 1, 1]


def test_the_bits_do_not_depend_on_threads_or_concurrent_requests(awkward):
    names = awkward.names()
    expected = Subject(Awkward, awkward.source.runtime.device, threads=1).respond(IMAGES, names)
    with ThreadPoolExecutor(4) as callers:
        found = list(callers.map(lambda name: awkward.respond(IMAGES, [name])[0], names * 2))
    for actual, wanted in zip(found, expected * 2, strict=True):
        np.testing.assert_array_equal(actual, wanted)


def test_wide_linear_layers_share_their_weights_but_not_their_rounding():
    subject = Subject(lambda: nn.Sequential(nn.Flatten(), nn.Linear(3 * 32 * 32, 1403)))
    images = pictures(11)
    subject.assert_equals_hooks(images, ["1"])
    assert subject.network().batches_per_task > 1
    alone, together = (subject.respond(each, ["1"])[0] for each in (images[6:7], images))
    np.testing.assert_array_equal(alone[0], together[6])


@pytest.mark.parametrize("spread", [0.1, 1.0, 30.0])
def test_attention_has_the_accuracy_of_float32_and_keeps_nan(spread):
    drawn = torch.randn(37, 3, 2, 10, generator=torch.Generator().manual_seed(0))
    queries, keys, values = drawn.permute(1, 2, 0, 3)
    queries[1, 3, 0] = torch.nan
    keys, values, actual = keys[:, :21], values[:, :21], torch.empty(37, 2, 10).transpose(0, 1)
    cpu_attention.attend(queries.numpy(), keys.numpy(), values.numpy(), spread, actual.numpy())
    expected = (spread * queries.double() @ keys.double().mT).softmax(-1) @ values.double()
    assert actual.isnan().sum() == 10
    assert relative_error(actual.nan_to_num().numpy(), expected.nan_to_num()) < 2e-6


def test_grey_images_and_other_sizes_are_those_of_pillow(awkward):
    grey = pictures(1, 50)[0, :, :41, 0]
    resized = Image.fromarray(grey).convert("RGB").resize((32, 32), Image.Resampling.BILINEAR)
    (responses,) = awkward.respond([grey, np.asarray(resized)], ["gate"])
    np.testing.assert_array_equal(responses[0], responses[1])


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(
    "is_bright", [lambda x: x.mean() > 0.9, lambda x: x.mean().tolist() > 0.9], ids=["if", "list"]
)
def test_a_network_whose_course_depends_on_the_image_is_not_recorded(is_bright, device):
    subject = Subject(lambda: Deciding(is_bright), device)
    images = np.stack([IMAGES[0], np.full_like(IMAGES[0], 250)])
    expected = [subject.hooked(image[None], ["relu"])[0].ravel() for image in images]
    assert relative_error(subject.respond(images, ["relu"])[0], expected) < 1e-5
    assert isinstance(subject.network(), HookedNetwork)


@pytest.mark.parametrize("device", DEVICES)
def test_batch_statistics_never_mix_images(device):
    class Centring(nn.Module):
        def forward(self, images):
            return images - images.mean()

    subject = Subject(lambda: nn.Sequential(Centring()), device)
    expected = [subject.hooked(image[None], ["0"])[0].ravel() for image in IMAGES]
    assert relative_error(subject.respond(IMAGES, ["0"])[0], expected) < 1e-5


def test_a_network_that_draws_random_numbers_is_refused():
    class Noisy(nn.Module):
        def forward(self, images):
            return images + torch.randn_like(images)

    with pytest.raises(InputError, match="does not repeat"):
        Subject(Noisy).respond(IMAGES, ["output"])


def test_a_faulty_rewrite_is_not_used(monkeypatch, caplog):
    finish = cpu_steps.cpu_kernels.finish_units

    def unclamped(units, affine, addend, low, high, results):
        """Only a merged step clamps, so the fault does not show where every layer is read."""
        finish(units, affine, addend, -np.inf, high, results)

    monkeypatch.setattr(cpu_steps.cpu_kernels, "finish_units", unclamped)
    subject = Subject(Awkward)
    subject.assert_equals_hooks(IMAGES, ["gate"])
    assert "off by" in caplog.text


def test_lower_precision_from_outside_is_refused(monkeypatch):
    subject, convolve = Subject(Awkward), torch.nn.functional.conv2d

    def rounded(maps, *others):
        return convolve(maps.bfloat16().float() if maps.dtype == torch.float32 else maps, *others)

    monkeypatch.setattr(torch.nn.functional, "conv2d", rounded)
    torch_networks.agreement.check_arithmetic.cache_clear()
    with pytest.raises(InputError, match="TF32 or bfloat16"):
        subject.respond(IMAGES, ["gate"])


@pytest.mark.parametrize(("name", "size"), [("squeezenet1_1", 64), ("timm:test_vit", 160)])
def test_onnx_runtime_gives_the_same_responses(name, size):
    subject = Subject(name, size=size, backend="onnxruntime", weights="random")
    assert subject.source.runtime.backend == "onnxruntime"
    subject.assert_equals_hooks(pictures(3, size), subject.names("all", "blocks"))


def test_onnx_runtime_gives_the_true_output_of_a_call():
    class Reusing(nn.Module):
        def __init__(self):
            super().__init__()
            self.conv, self.norm, self.relu = nn.Conv2d(3, 3, 1), nn.BatchNorm2d(3), nn.ReLU(True)

        def forward(self, images):
            maps = self.norm(self.conv(self.relu(self.conv(images))))
            maps += images
            return self.relu(maps)

    subject = Subject(Reusing, backend="onnxruntime")
    subject.assert_equals_hooks(IMAGES, subject.names())


def test_a_course_that_depends_on_the_image_is_not_exported():
    subject = Subject(lambda: Deciding(lambda x: x.mean() > 0.9), backend="onnxruntime")
    with pytest.raises(InputError, match=r"cannot run this network.*choose from auto, torch"):
        subject.respond(IMAGES, ["relu"])


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(
    ("precision", "bounds"), [("bfloat16", (1e-4, 3e-2)), ("float16", (1e-5, 4e-3))]
)
def test_lower_precision_is_used_only_when_asked_for(precision, bounds, device):
    subject = Subject(Awkward, device, precision=precision)
    assert subject.source.runtime.precision == precision
    (actual,), (expected,) = subject.respond(IMAGES, ["head"]), subject.hooked(IMAGES, ["head"])
    assert bounds[0] < relative_error(actual, expected) < bounds[1]


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(
    ("name", "fault"), [("resnet152", "overflows"), ("mobilenet_v2", "underflows")]
)
def test_float16_is_refused_outside_its_range(name, fault, device):
    subject = Subject(name, device, precision="float16", weights="random")
    with pytest.raises(InputError, match=f"float16 {fault}.*choose bfloat16"):
        subject.respond(IMAGES, subject.names("last"))
    assert np.isfinite(subject.respond(IMAGES[:1], subject.names()[:1])).all()


@pytest.mark.parametrize("device", DEVICES)
def test_responses_that_are_not_finite_name_their_layer(device):
    class Logarithm(nn.Module):
        def forward(self, images):
            return images.log()

    subject = Subject(lambda: nn.Sequential(nn.Tanh(), Logarithm(), nn.MaxPool2d(2)), device)
    with pytest.raises(InputError, match="responses of 1 are not finite"):
        subject.respond(np.zeros_like(IMAGES), ["0", "1"])
    finite, infinite = subject.compare(np.stack([IMAGES[0], 0 * IMAGES[0]]), ["0", "2"])
    assert np.isfinite(finite.matrix).all()
    assert np.isnan(infinite.matrix).all()


def test_pooled_maps_give_the_same_bits_whichever_layers_are_read():
    class Pooling(nn.Module):
        def __init__(self):
            super().__init__()
            self.maps, self.out = nn.Conv2d(3, 32, 3, padding=1), nn.Tanh()
            self.gist = nn.Sequential(
                nn.AdaptiveAvgPool2d(1), nn.Conv2d(32, 32, 1), nn.BatchNorm2d(32), nn.ReLU()
            )

        def forward(self, images):
            maps = self.maps(images)
            gist = nn.functional.interpolate(self.gist(maps), (32, 32), mode="bilinear")
            return self.out(torch.cat([gist, maps], 1).mean((2, 3)))

    subject, images = Subject(Pooling), pictures(3)
    among_all = subject.respond(images, subject.names("*"))[-1]
    np.testing.assert_array_equal(subject.respond(images, ["out"])[0], among_all)
