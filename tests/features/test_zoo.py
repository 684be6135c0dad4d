"""Names, layers, preprocessing and random weights."""

import csv
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
import torch
import torchvision
from torch import nn
from torch.nn import functional

from invarlab_core.errors import InputError
from invarlab_features.engine import alexnet
from invarlab_features.zoo.drawing import Draws
from invarlab_features.zoo.families.taskonomy import SHA256, Encoder
from invarlab_features.zoo.families.torchvision_models import SURVEYED
from invarlab_features.zoo.interface import (
    Initialisation,
    ModelChoice,
    Outline,
    PreprocessingOverrides,
)
from invarlab_features.zoo.layers import select_layers
from invarlab_features.zoo.tracing import trace
from invarlab_features.zoo.zoo import Zoo

ZOO = Zoo(None, "", True, 1 << 32)
SMALL = "squeezenet1_1"


def outline(name, weights="", **preprocessing):
    overrides = PreprocessingOverrides(**preprocessing)
    return ZOO.outline(ModelChoice(name, weights, preprocessing=overrides), None)


def names(found, *selectors):
    return [layer.name for layer in select_layers(found, selectors)]


def random_network(name, seed=0, **initialisation):
    return ZOO.load(ModelChoice(name, "random", seed, Initialisation(**initialisation)), None)


def images(n, size):
    return torch.randn(n, 3, size, size, generator=torch.Generator().manual_seed(0))


def hooked(network, layers, batch):
    outputs = {layer.module: [] for layer in layers}
    hooks = [
        network.get_submodule(path).register_forward_hook(
            lambda module, given, output, calls=calls: calls.append(output)
        )
        for path, calls in outputs.items()
    ]
    with torch.no_grad():
        network(batch)
    for hook in hooks:
        hook.remove()
    calls = [(layer, outputs[layer.module][layer.call]) for layer in layers]
    return [output if layer.element is None else output[layer.element] for layer, output in calls]


def test_the_interface_imports_no_network_library():
    code = "import sys, invarlab_features.zoo.layers; sys.exit('torch' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_all_54_architectures_of_the_study_give_their_layers():
    assert (len(set(SURVEYED)), len(SHA256)) == (30, 24)
    for name in [*SURVEYED, *SHA256]:
        trained = outline(name)
        assert trained == outline(name, "random")
        assert len({layer.name for layer in trained.layers}) == len(trained.layers)
        assert 4 <= len(names(trained, "blocks")) < len(names(trained, "all"))
        (last,) = select_layers(trained, ["last"])
        assert last.shape in ([(8, 16, 16)] if name in SHA256 else [(1000,), (1000, 1, 1)])


@pytest.mark.parametrize(
    ("name", "n_layers", "n_blocks"),
    [("alexnet", 18, 7), ("vgg16", 36, 15), ("resnet18", 60, 8), ("resnet50", 158, 16)],
)
def test_layer_counts(name, n_layers, n_blocks):
    assert len(names(outline(name), "all")) == n_layers
    assert len(names(outline(name), "blocks")) == n_blocks


@pytest.mark.parametrize(
    "name", ["googlenet", "shufflenet_v2_x0_5", "mnasnet0_5", "regnet_x_400mf", "timm:test_vit"]
)
def test_an_outline_has_the_shapes_of_a_real_pass(name):
    found = outline(name)
    network = random_network(name)
    assert not any(module.training for module in network.modules())
    outputs = hooked(network, found.layers, images(2, found.preprocessing.size))
    assert [output.shape for output in outputs] == [(2, *layer.shape) for layer in found.layers]
    assert all(output.isfinite().all() for output in outputs)


def test_selectors():
    resnet = outline("resnet18")
    assert names(outline("alexnet"), "all")[11] == "features.11"
    assert names(resnet, "layer1.0.relu") == ["layer1.0.relu-1", "layer1.0.relu-2"]
    assert names(resnet, "last", "layer1.0.relu-2", "fc") == ["layer1.0.relu-2", "fc"]
    assert names(resnet, "layer?") == ["layer1", "layer2", "layer3", "layer4"]
    assert names(resnet, "layer4.*.relu") == names(resnet, "type:ReLU")[-4:]
    assert len(names(resnet, "type:relu")) == 17
    assert names(resnet, "blocks")[:3] == ["layer1.0", "layer1.1", "layer2.0"]
    assert names(resnet) == names(resnet, "all")
    for wrong, hint in [("layer4.1.rleu", "layer4.1.relu"), ("type:GELU", "ReLU"), ("z*", "conv1")]:
        with pytest.raises(InputError, match=hint):
            select_layers(resnet, ["fc", wrong])


class Tangled(nn.Module):
    """Its tensors are sequence-first, in windows, and in a tuple."""

    def __init__(self, needs_values):
        super().__init__()
        self.needs_values = needs_values
        self.cut = nn.Conv2d(3, 4, 4, 4)
        self.sequence_first, self.windows = nn.Linear(4, 4), nn.Linear(4, 4)
        self.attention = nn.MultiheadAttention(4, 2, batch_first=True)
        self.last = nn.Linear(4, 2)

    def forward(self, given):
        tokens = self.cut(given[..., :4, :] * (given.max().item() if self.needs_values else 1))
        tokens = self.sequence_first(tokens.flatten(2).permute(2, 0, 1)).transpose(0, 1)
        tokens = self.windows(tokens.reshape(-1, 1, 4)).reshape(tokens.shape)
        return self.last(self.attention(tokens, tokens, tokens)[0])


@pytest.mark.parametrize("device", ["meta", "cpu"])
def test_outputs_whose_first_axis_is_not_the_batch_are_left_out(device):
    # The sequence has two tokens, as many as the smaller real batch has images.
    layers = trace(Tangled(device == "cpu").to(device).eval(), 8, device)
    assert [(layer.name, layer.element) for layer in layers] == [
        *[("cut", None), ("attention-out0", 0), ("attention-out1", 1)],
        *[("last-1", None), ("output", None)],
    ]
    assert names(Outline(layers, None, ""), "attention") == ["attention-out0", "attention-out1"]


def test_a_norm_over_the_batch_is_refused():
    with pytest.raises(InputError, match="mix images"):
        trace(nn.Sequential(nn.BatchNorm2d(3, track_running_stats=False)).eval(), 8, "cpu")


def test_no_layer_of_a_windowed_transformer_mixes_images():
    name = "timm:swin_tiny_patch4_window7_224"
    size = PreprocessingOverrides(size=64)
    layers = outline(name, size=64).layers
    network = ZOO.load(ModelChoice(name, "random", preprocessing=size), None)
    batch = images(2, 64)
    together, alone = hooked(network, layers, batch), hooked(network, layers, batch[1:])
    for both, second in zip(together, alone, strict=True):
        torch.testing.assert_close(both[1:], second, atol=1e-4, rtol=1e-4)
    assert "layers.0.blocks.0.attn.qkv" not in {layer.name for layer in layers}
    assert {layer.layout for layer in layers if layer.in_blocks} == {"channels_last"}


@pytest.mark.parametrize(
    ("name", "patches", "prefix", "class_token"),
    [
        ("vit_b_32", 49, 1, True),
        ("timm:vit_base_patch16_gap_224", 196, 0, False),
        ("timm:deit_tiny_distilled_patch16_224", 196, 2, True),
        ("timm:vit_small_patch14_reg4_dinov2", 37 * 37, 5, True),
        ("timm:vit_wee_patch16_reg1_gap_256", 256, 1, False),
    ],
)
def test_prefix_tokens(name, patches, prefix, class_token):
    found = outline(name)
    for block in select_layers(found, ["blocks"]):
        assert (block.layout, block.shape[0]) == ("tokens", patches + prefix)
        assert (block.prefix_tokens, block.class_token) == (prefix, class_token)
    for layer in found.layers:
        assert layer.layout != "tokens" or layer.shape[0] - layer.prefix_tokens == patches


def test_preprocessing_follows_the_weights():
    assert outline("resnet50").preprocessing.mean == (0.485, 0.456, 0.406)
    assert outline("inception_v3").preprocessing.size == 299
    assert outline("vit_b_16", "IMAGENET1K_SWAG_E2E_V1").preprocessing.size == 384
    assert outline("timm:resnet18", "tv_in1k").preprocessing.interpolation == "bilinear"
    assert outline("timm:resnet18", "a1_in1k").preprocessing.interpolation == "bicubic"
    assert outline("resnet18", size=64).layers[0].shape == (64, 32, 32)
    assert random_network("googlenet").transform_input


@pytest.mark.parametrize(
    ("name", "weights", "overrides", "message"),
    [
        ("resnet_18", "", {}, "did you mean resnet18"),
        ("resnet18", "IMAGENET1K_V2", {}, "choose from imagenet, random"),
        ("normal", "imagenet", {}, "choose from taskonomy"),
        ("pixels", "random", {}, "has no weights"),
        ("timm:hf-hub:timm/resnet18.tv_in1k", "", {}, "registry has no model"),
        ("timm:local-dir:models", "", {}, "registry has no model"),
        ("timm:resnet18.unknown", "", {}, "registry has no model"),
        ("timm:test_vit", "", {"size": 100}, "would crop"),
        ("vit_b_32", "", {"size": 64}, "only size 224"),
        (SMALL, "", {"size": 8}, "cannot take size 8"),
        (SMALL, "", {"sd": (1, 0, 1)}, "positive"),
        (SMALL, "", {"mean": (0.5,)}, "three numbers"),
    ],
)
def test_refusals(name, weights, overrides, message):
    with pytest.raises(InputError, match=message):
        outline(name, weights, **overrides)


def test_a_model_past_the_size_limit_is_refused():
    with pytest.raises(InputError, match="INVARLAB_MAX_MODEL_BYTES"):
        Zoo(None, "", True, 10**6).load(ModelChoice("vgg16", "random"), None)


def test_entries():
    listed = {entry.name: entry for entry in ZOO.entries("")}
    assert {*SURVEYED, *SHA256, "pixels", "alexnet_caffe", "swin_t"} <= set(listed)
    assert listed["resnet50"].weights == ("imagenet", "IMAGENET1K_V2", "random")
    assert not any(name.startswith("timm:") for name in listed)
    assert {"resnet18", "timm:resnet18.tv_in1k"} <= {one.name for one in ZOO.entries("ResNet18")}


def test_taskonomy_equals_the_reference_class():
    from visualpriors.taskonomy_network import TASKONOMY_PRETRAINED_URLS, TaskonomyEncoder

    ours = random_network("taskonomy:normal", scheme="he")
    for name, tensor in ours.state_dict().items():
        if tensor.ndim == 1:
            tensor.uniform_(0.5, 1, generator=torch.Generator().manual_seed(len(name)))
    reference = TaskonomyEncoder()
    reference.load_state_dict(ours.state_dict())
    layers = outline("normal").layers
    batch = images(1, 256)
    pairs = zip(hooked(ours, layers, batch), hooked(reference, layers, batch), strict=True)
    for got, expected in pairs:
        torch.testing.assert_close(got, expected, rtol=0, atol=1e-5 * expected.abs().max().item())
    assert got.std() > 0.1
    assert sum(parameter.numel() for parameter in ours.parameters()) == 23_655_504
    for task in SHA256:
        assert Encoder(task).source.url == TASKONOMY_PRETRAINED_URLS[f"{task}_encoder"]


def test_taskonomy_has_the_published_tensors(real_data):
    with (real_data / "taskonomy" / "state_dict_keys.csv").open() as stream:
        expected = {row["key"]: row["shape"] for row in csv.DictReader(stream)}
    with torch.device("meta"):
        state = Encoder("normal").build(256, None).state_dict()
    assert {key: "x".join(map(str, tensor.shape)) for key, tensor in state.items()} == expected


def test_alexnet_caffe_is_the_engines_network():
    choice = ModelChoice("alexnet_caffe", seed=3)
    found = ZOO.outline(choice, None)
    pixels = (images(1, 227) * 50 + 128).clamp(0, 255)
    mean, sd = (
        torch.tensor(values)[:, None, None]
        for values in (found.preprocessing.mean, found.preprocessing.sd)
    )
    layers = select_layers(found, ["blocks"])
    got = hooked(ZOO.load(choice, None), layers, (pixels / 255 - mean) / sd)
    expected = pixels - torch.tensor([122.7, 116.7, 104.0])[:, None, None]
    kernels = alexnet.weights(3)
    for stage, layer, output in zip(alexnet.ARCHITECTURE.stages, layers, got, strict=True):
        kernel = torch.from_numpy(kernels[layer.name])
        expected = functional.conv2d(
            expected, kernel, None, stage.stride, stage.pad, groups=stage.groups
        ).relu()
        torch.testing.assert_close(output, expected, atol=1e-3, rtol=1e-4)
        if stage.pooled:
            expected = functional.max_pool2d(functional.local_response_norm(expected, 5), 3, 2)
    assert ZOO.identify(choice, None).weights == "random"


def test_pixels():
    found = outline("pixels")
    assert names(found, "all") == names(found, "blocks") == names(found, "last") == ["pixels"]
    assert (found.preprocessing.mean, found.preprocessing.sd) == ((0, 0, 0), (1, 1, 1))
    assert ZOO.load(ModelChoice("pixels"), None)(images(1, 224)).equal(images(1, 224))


@pytest.mark.parametrize("distribution", ["normal", "uniform"])
@pytest.mark.parametrize(
    ("scheme", "variance"), [("lecun", 1 / 576), ("he", 2 / 576), ("xavier", 2 / (576 + 2304))]
)
def test_initialisation_schemes(scheme, variance, distribution):
    network = random_network(SMALL, scheme=scheme, distribution=distribution, gain=3)
    convolution = network.features[12].expand3x3
    standard = convolution.weight.numpy() / (3 * variance**0.5)
    assert standard.shape == (256, 64, 3, 3)
    assert np.mean(standard**2) == pytest.approx(1, rel=0.02)
    assert np.mean(standard**4) == pytest.approx(3 if distribution == "normal" else 1.8, rel=0.05)
    assert not convolution.bias.any()


@pytest.mark.parametrize("name", ["shufflenet_v2_x0_5", "mobilenet_v2", "timm:test_vit"])
def test_the_default_initialisation_is_the_architectures_own(name):
    import timm

    torch.manual_seed(0)
    plain = timm.create_model(name[5:]) if ":" in name else torchvision.models.get_model(name)
    ours = random_network(name).state_dict()
    for key, expected in plain.state_dict().items():
        if expected.unique().numel() == 1:
            assert ours[key].equal(expected), key
        elif expected.numel() > 1000:
            assert ours[key].std().item() == pytest.approx(expected.std().item(), rel=0.15), key


def test_a_gain_multiplies_the_default_weights():
    usual, doubled = (random_network(SMALL, gain=gain).features[0].weight for gain in (1, 2))
    assert doubled.equal(2 * usual)


def test_a_waiting_draw_is_seen_by_every_way_of_reading_or_writing():
    with Draws(0, "test") as draws:
        read, scaled, replaced, part, twin = (nn.Linear(50, 50) for _ in range(5))
        copied = read.weight.clone()
        scaled.weight.data.mul_(100)
        replaced.weight.data = torch.ones(50, 50)
        with torch.no_grad():
            part.weight[0] = 7
    draws.finish()
    assert copied.equal(read.weight)
    assert scaled.weight.std().item() == pytest.approx(100 * read.weight.std().item(), rel=0.1)
    assert (replaced.weight == 1).all()
    assert (part.weight[0] == 7).all()
    assert 0.1 < part.weight[1:].abs().max() < 0.15
    assert not twin.weight.equal(read.weight)


def test_a_large_draw_does_not_depend_on_the_threads():
    def weights(n_threads):
        with Draws(0, "test", n_threads) as draws:
            weight = nn.init.normal_(nn.Linear(2048, 3000).weight, 1, 2)
            plain = torch.empty(3000, 1024).uniform_(3, 4)
        draws.finish()
        assert plain.mean().item() == pytest.approx(3.5, abs=0.01)
        return weight.detach()

    drawn = weights(1)
    assert drawn.equal(weights(3))
    assert (drawn.mean().item(), drawn.std().item()) == pytest.approx((1, 2), rel=0.01)
    assert len(drawn.double().sum(1).unique()) == 3000


def test_a_seed_gives_the_same_weights_from_any_thread():
    def weights(seed):
        torch.rand(seed + 1)
        with torch.inference_mode():
            return nn.utils.parameters_to_vector(random_network(SMALL, seed).parameters())

    with ThreadPoolExecutor(4) as pool:
        first, other, *again = pool.map(weights, [0, 1, 0, 0])
    assert all(first.equal(repeat) for repeat in again)
    assert not first.equal(other)
    before = torch.get_rng_state()
    random_network("timm:test_vit")
    assert torch.get_rng_state().equal(before)


def test_all_that_changes_random_weights_changes_their_hash():
    usual = ModelChoice("vit_b_32", "random")
    choices = [
        usual,
        replace(usual, name="vit_b_16"),
        replace(usual, seed=1),
        replace(usual, initialisation=Initialisation("he")),
        replace(usual, initialisation=Initialisation("he", "uniform")),
        replace(usual, initialisation=Initialisation(gain=2)),
        replace(usual, preprocessing=PreprocessingOverrides(size=64)),
    ]
    hashes = [ZOO.identify(choice, None).weights_hash for choice in [*choices, usual]]
    assert len(set(hashes)) == len(choices)


def test_draws_from_an_architectures_own_generator_keep_their_order():
    def weights():
        generator = torch.Generator().manual_seed(0)
        layers = [nn.Linear(200, 200) for _ in range(60)]
        return [nn.init.normal_(layer.weight, generator=generator) for layer in layers]

    with Draws(0, "test", 4) as draws:
        drawn = weights()
    draws.finish()
    assert all(map(torch.equal, drawn, weights()))
