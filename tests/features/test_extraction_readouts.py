"""Chosen units, pools and projections."""

from dataclasses import replace

import numpy as np
import pytest
import timm
import torch
from scipy.spatial.distance import pdist
from torch import nn

from invarlab_core.errors import InputError
from invarlab_features.extraction import projection
from invarlab_features.extraction.interface import Projection, Readout
from invarlab_features.extraction.projection import Projector
from tests.features.extracting import DEVICES, Subject, pictures, relative_error

IMAGES = pictures(3)


class ToChannelsLast(nn.Module):
    def forward(self, maps):
        return maps.permute(0, 2, 3, 1)


def chain():
    return nn.Sequential(
        nn.Conv2d(3, 5, 3, 2), ToChannelsLast(), nn.LayerNorm(5), nn.Flatten(), nn.Linear(1125, 6)
    )


@pytest.fixture(scope="module", params=DEVICES)
def subject(request):
    return Subject(chain, request.param)


def test_units_are_in_c_order_of_the_stated_shape(subject):
    units = np.array([1124, 0, 17, 17, 300])
    found = subject.respond(IMAGES, [Readout(name, units) for name in "012"])
    for actual, expected in zip(found, subject.hooked(IMAGES, "012"), strict=True):
        assert relative_error(actual, expected.reshape(3, -1)[:, units]) < 1e-5


@pytest.mark.parametrize("pool", ["mean", "max"])
def test_pools_are_over_positions(subject, pool):
    first, last, flat = subject.hooked(IMAGES, "024")
    expected = [getattr(first, pool)((2, 3)), getattr(last, pool)((1, 2)), flat]
    found = subject.respond(IMAGES, [Readout(name, pool=pool) for name in "024"])
    for actual, wanted in zip(found, expected, strict=True):
        assert relative_error(actual, wanted) < 1e-5


@pytest.mark.parametrize(
    ("tokens", "n_prefix"),
    [({"class_token": False, "global_pool": "avg"}, 0), ({}, 1), ({"reg_tokens": 3}, 4)],
)
def test_pools_are_over_the_tokens_of_patches(tokens, n_prefix):
    sizes = {"img_size": 32, "patch_size": 8, "embed_dim": 12, "depth": 1, "num_heads": 2}
    subject = Subject(lambda: timm.models.VisionTransformer(**sizes, **tokens))
    block, patches = subject.hooked(IMAGES, ["blocks.0", "patch_embed"])
    assert (block.shape[1], patches.shape[1]) == (16 + n_prefix, 16)
    mean, most, before_prefix = subject.respond(
        IMAGES,
        [
            Readout("blocks.0", pool="mean"),
            Readout("blocks.0", pool="max"),
            Readout("patch_embed", pool="mean"),
        ],
    )
    assert relative_error(mean, block[:, n_prefix:].mean(1)) < 1e-5
    assert relative_error(most, block[:, n_prefix:].max(1)) < 1e-5
    assert relative_error(before_prefix, patches.mean(1)) < 1e-5
    if n_prefix:
        (token,) = subject.respond(IMAGES, [Readout("blocks.0", pool="cls")])
        assert relative_error(token, block[:, 0]) < 1e-5
    else:
        with pytest.raises(InputError, match="no class token"):
            subject.respond(IMAGES, [Readout("blocks.0", pool="cls")])


def test_a_projection_is_one_linear_map_of_the_read_out(subject):
    how = Projection(101, seed=1)
    matrix = Projector(how, 1125, "cpu")(torch.eye(1125)).numpy()
    np.testing.assert_allclose(np.linalg.norm(matrix, axis=1), 1, rtol=1e-6)
    whole, projected, other = subject.respond(
        IMAGES, ["0", Readout("0", projection=how), Readout("0", projection=replace(how, seed=2))]
    )
    assert relative_error(projected, whole.astype(np.float64) @ matrix) < 1e-6
    assert relative_error(other, projected) > 0.5


def test_both_forms_of_a_projection_agree():
    projector = Projector(Projection(300, 0), 1003, "cpu")
    arguments = (torch.randn(2, 1003), projector._signs, 3, *projector._parts[3])
    torch.testing.assert_close(
        projection._fold_tensors(*arguments), projection._fold_arrays(*arguments)
    )


@pytest.mark.parametrize("kind", ["dense", "positive", "sparse", "periodic"])
def test_a_projection_keeps_distances_as_a_gaussian_matrix_would(kind):
    rng, size = np.random.default_rng(0), 1024
    values = {
        "dense": rng.normal(size=(30, 20_000)),
        "positive": np.outer(np.arange(30), np.ones(20_000)) + rng.normal(size=(30, 20_000)),
        "sparse": rng.random((30, 20_000)) < 2e-4,
        "periodic": np.tile(rng.normal(size=(30, 128)), 150),
    }[kind].astype(np.float32)
    values = np.unique(values, axis=0)
    ratios = [
        pdist(Projector(Projection(size, seed), values.shape[1], "cpu")(torch.tensor(values)))
        / pdist(values)
        for seed in range(12)
    ]
    errors = np.square(ratios) - 1
    assert abs(errors.mean()) < 0.03
    assert np.sqrt(np.mean(errors**2)) < 1.4 * np.sqrt(2 / size)


@pytest.mark.parametrize(
    ("readout", "message"),
    [
        (Readout("conv"), "no layer 'conv'"),
        (Readout("4", np.array([6])), "no unit 6"),
        (Readout("4", np.array([-1])), "no unit -1"),
        (Readout("0", pool="median"), "choose from mean, max, cls"),
        (Readout("0", pool="cls"), "no class token"),
        (Readout("0", np.array([1]), "mean"), "not both"),
        (Readout("0", projection=Projection(0, 0)), "from 1 to"),
    ],
)
def test_refusals(subject, readout, message):
    with pytest.raises(InputError, match=message):
        subject.readers([readout])
