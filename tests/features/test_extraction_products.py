"""Products against NumPy and SciPy in float64, with the images paused together or spilled."""

import shutil

import numpy as np
import pytest
import torch
from scipy import stats
from scipy.spatial.distance import pdist, squareform
from torch import nn

from invarlab_analysis.stats.products import NETWORK_ERROR
from invarlab_core.errors import InputError
from invarlab_features.extraction import comparison, spill
from invarlab_features.extraction.interface import Projection, Readout
from tests.features.extracting import DEVICES, Subject, pictures

IMAGES = pictures(9)
READOUTS = ["3", "0", Readout("1", pool="mean"), Readout("2", projection=Projection(50, 0)), "2"]


def chain():
    return nn.Sequential(nn.Conv2d(3, 8, 3), nn.ReLU(True), nn.Conv2d(8, 5, 3, 2), nn.Tanh())


class Affine(nn.Module):
    def __init__(self, gain, offset):
        super().__init__()
        self.gain = gain
        self.register_buffer("offset", offset * torch.rand(3, 32, 32))

    def forward(self, images):
        return images * self.gain + self.offset


@pytest.fixture(scope="module", params=DEVICES)
def subject(request):
    return Subject(chain, request.param)


@pytest.fixture(params=["paused", "spilled"])
def either_way(request, monkeypatch):
    monkeypatch.setattr(comparison, "TASK_VALUES", {"cpu": 1, "cuda": 1})
    if request.param == "spilled":
        monkeypatch.setattr(comparison.Comparison, "fits_memory", lambda _: False)
        monkeypatch.setattr(spill, "SPILL_BYTES", 100_000)


def assert_products_of(products, responses):
    values = responses.astype(np.float64)
    assert products.n_units == values.shape[1]
    np.testing.assert_allclose(products.gram(), values @ values.T, rtol=2e-6)
    distances = squareform(pdist(values, "sqeuclidean"))
    np.testing.assert_allclose(products.squared_distances(), distances, atol=4e-6 * distances.max())
    expected = 1 - np.corrcoef(values)
    np.testing.assert_allclose(
        products.correlation_distances(), expected, atol=1e-5 * expected.max() + 1e-15
    )
    length = np.sqrt(np.mean(np.sum(values**2, axis=1)))
    assert products.rounding_error == pytest.approx(
        NETWORK_ERROR["float32"] * length, rel=1e-5, abs=0
    )


@pytest.mark.usefixtures("either_way")
def test_products_are_those_of_the_responses_in_the_order_asked_for(subject):
    pairs = zip(subject.compare(IMAGES, READOUTS), subject.respond(IMAGES, READOUTS), strict=True)
    for products, responses in pairs:
        assert_products_of(products, responses)


@pytest.mark.usefixtures("either_way")
def test_progress_rises_to_one(subject):
    shares = [event for event in subject.events(IMAGES, READOUTS) if isinstance(event, float)]
    assert shares == sorted(shares)
    assert len(shares) >= len(READOUTS)
    assert shares[-1] == pytest.approx(1)


@pytest.mark.parametrize("device", DEVICES)
def test_a_thousand_images(device, monkeypatch):
    monkeypatch.setattr(comparison.Comparison, "fits_memory", lambda _: False)
    subject, images = Subject(chain, device), pictures(1000)
    images[999] = images[2]
    (products,), (expected,) = subject.compare(images, ["1"]), subject.hooked(images, ["1"])
    assert_products_of(products, expected.reshape(1000, -1))
    assert products.squared_distances()[2, 999] == 0


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("n_images", [9, 110])
@pytest.mark.parametrize(("gain", "offset"), [(1e-5, 1), (1e-25, 1e-20), (1e15, 1e15), (1e30, 0)])
def test_collapsed_tiny_and_huge_layers_keep_their_digits(gain, offset, n_images, device):
    subject, images = Subject(lambda: Affine(gain, offset), device), pictures(n_images)
    assert_products_of(*subject.compare(images, ["output"]), *subject.respond(images, ["output"]))


def test_a_constant_layer_has_no_deviations(subject):
    flat = Subject(lambda: Affine(0, 3), subject.source.runtime.device)
    (products,) = flat.compare(IMAGES[:7], ["output"])
    assert not products.matrix[:-2].any()


@pytest.mark.usefixtures("either_way")
def test_zscores_leave_out_units_that_vary_only_by_rounding(subject):
    gain = torch.tensor([1, 1e-7, 0]).view(3, 1, 1)

    class Planted(Affine):
        def forward(self, images):
            return images * gain.to(images.device) + self.offset

    planted = Subject(lambda: Planted(1, 1), subject.source.runtime.device)
    (products,), (values,) = (
        planted.compare(IMAGES, ["output"], True),
        planted.respond(IMAGES, ["output"]),
    )
    assert values[:, 1024:2048].std(axis=0).any()
    varying = values[:, :1024].astype(np.float64)
    scores = np.hstack([stats.zscore(varying), np.zeros((len(IMAGES), 2048))])
    np.testing.assert_allclose(products.gram(), scores @ scores.T, atol=1e-8)
    np.testing.assert_allclose(products.correlation_distances(), 1 - np.corrcoef(scores), atol=1e-9)
    length = np.sqrt(np.mean(np.sum((varying / varying.std(axis=0)) ** 2, axis=1)))
    assert products.rounding_error == pytest.approx(NETWORK_ERROR["float32"] * length, rel=1e-6)


def test_passes_keep_to_the_disk(monkeypatch, tmp_path):
    usage = shutil.disk_usage(tmp_path)._replace(free=300)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)
    assert spill.passes([60, 40, 1, 250, 5], "abcde", tmp_path, 1000) == [
        range(2), range(2, 3), range(3, 4), range(4, 5)
    ]  # fmt: skip
    with pytest.raises(InputError, match=r"at b needs 280 bytes.*INVARLAB_SCRATCH"):
        spill.passes([1, 280], "ab", tmp_path, 1000)
    with pytest.raises(InputError, match="INVARLAB_MAX_RESPONSE_BYTES"):
        spill.passes([1, 200], "ab", tmp_path, 100)
