import collections
import hashlib
import io

import numpy as np
import pytest
from PIL import ExifTags, Image
from scipy import stats

from invarlab_core.errors import InputError
from invarlab_core.specs.stimuli import Background, Scramble
from invarlab_core.store import upload_key
from invarlab_renderer.scene import Scene, Viewpoint
from invarlab_renderer.stimuli.background import PhaseNoise, model_amplitude
from invarlab_renderer.stimuli.histogram import match_histogram
from invarlab_renderer.stimuli.photograph import photograph_amplitude
from invarlab_renderer.stimuli.recipe import measure_object
from invarlab_renderer.stimuli.scramble import scramble_tiles

FULL_FRAME = Scene(Viewpoint(0, 0), diameter=1)


def seeds(count):
    return np.random.default_rng(0).integers(2**64, size=count, dtype=np.uint64).tolist()


def quantiles(ranks, count, mean, sd):
    normal = stats.truncnorm(-mean / sd, (255 - mean) / sd, mean, sd)
    return np.floor(normal.ppf((ranks - 0.5) / count) + 0.5 + 1e-9)


@pytest.mark.parametrize(("mean", "sd"), [(127.5, 25.5), (127.5, 51), (20, 200), (200.2, 0.3)])
@pytest.mark.parametrize("count", [1, 2, 1001, 30_000])
def test_untied_pixels_get_scipys_quantiles(count, mean, sd):
    levels = (np.random.default_rng(count).permutation(count) - 500).astype(np.int16)
    expected = quantiles(stats.rankdata(levels), count, mean, sd)
    assert np.array_equal(match_histogram(levels, mean, sd, 0), expected)


def test_tied_pixels_share_out_the_quantiles_of_their_ranks():
    levels = np.random.default_rng(0).choice(np.array([-7, 0, 1, 90, 300], np.int16), 5000)
    matched = match_histogram(levels, 127.5, 51, 1)
    expected = quantiles(stats.rankdata(levels, "ordinal"), len(levels), 127.5, 51)
    for level in set(levels):
        assert np.array_equal(np.sort(matched[levels == level]), expected[levels == level])


def test_every_joint_order_of_ties_is_equally_likely():
    levels = np.array([5, 9, 5, 9, 5, 5, 9], np.int16)
    orders = collections.Counter(
        match_histogram(levels, 127.5, 51, seed).tobytes() for seed in seeds(14_400)
    )
    assert len(orders) == 24 * 6
    assert stats.chisquare(list(orders.values())).pvalue > 0.001


def test_a_flat_face_becomes_white_noise():
    noise = match_histogram(np.zeros(227 * 227, np.int16), 127.5, 25.5, 3).astype(float)
    power = np.abs(np.fft.rfft(noise)[1:]) ** 2 / noise.size / noise.var()
    assert stats.kstest(power, "expon").pvalue > 0.001
    assert power.max() < 18


@pytest.mark.parametrize("size", [32, 33, 62, 64, 227, 256])
def test_background_has_the_stated_spectrum_mean_and_sd(size):
    # A large s.d. makes the rounding to whole levels negligible.
    noise = PhaseNoise(model_amplitude(Background(), size), 100, 4000).draw(7)
    assert noise.mean() == pytest.approx(100, abs=0.05)
    assert noise.std(ddof=1) == pytest.approx(4000, abs=0.05)
    cycles = np.minimum(np.arange(size), size - np.arange(size))
    stated = (1 + (cycles[None, :] / 12) ** 2 + (cycles[:, None] / 6) ** 2) ** -0.7
    ratio = (np.abs(np.fft.fft2(noise)) / stated).ravel()[1:]
    assert ratio == pytest.approx(ratio.mean(), rel=0.01)


@pytest.mark.parametrize("size", [47, 48])
def test_background_keeps_an_oblique_spectrum(size):
    amplitude = np.abs(np.fft.fft2(np.random.default_rng(0).normal(size=(size, size))))
    noise = PhaseNoise(amplitude, 0, 4000).draw(1)
    drawn, wanted = np.abs(np.fft.fft2(noise)).ravel()[1:], amplitude.ravel()[1:]
    assert drawn / drawn.mean() == pytest.approx(wanted / wanted.mean(), abs=0.001)


def test_background_phases_are_uniform_and_independent():
    backgrounds = PhaseNoise(model_amplitude(Background(), 227), 127.5, 48.5)
    first, second = (np.angle(np.fft.fft2(backgrounds.draw(seed))) for seed in seeds(2))
    rising, falling = first[1:114, 1:114], first[:113:-1, 1:114]
    pairs = [rising - falling, rising + falling, rising - second[1:114, 1:114], np.diff(rising)]
    for phases in [rising, falling, *pairs]:
        assert stats.kstest(phases.ravel() / (2 * np.pi) % 1, "uniform").pvalue > 0.001


def upload(store, image, kind="PNG", **options):
    data = io.BytesIO()
    image.save(data, kind, **options)
    name = hashlib.sha256(data.getvalue()).hexdigest()
    store.put(upload_key(name), data.getvalue())
    return name


def spectrum(store, image, kind="PNG", **options):
    amplitude = photograph_amplitude(store, upload(store, image, kind, **options), 48, 10_000)
    return amplitude / amplitude.max()


@pytest.fixture
def photo():
    return np.random.default_rng(0).integers(256, size=(48, 48), dtype=np.uint8)


def test_ordinary_photographs_give_the_spectrum_of_the_plain_one(store, photo):
    plain = Image.fromarray(photo)
    sideways = Image.Exif()
    sideways[ExifTags.Base.Orientation] = 6
    deep = photo.astype(np.uint16) * 257
    expected = np.abs(np.fft.fft2(photo)) / photo.sum()
    for amplitude in [
        *(spectrum(store, plain.convert(mode)) for mode in ("L", "P", "RGB", "RGBA", "LA")),
        spectrum(store, plain.convert("CMYK"), "TIFF"),
        spectrum(store, Image.fromarray(deep)),
        spectrum(store, Image.fromarray(deep.astype(">u2")), "TIFF"),
        spectrum(store, plain.rotate(90), exif=sideways),
        spectrum(store, plain.rotate(90), "TIFF", exif=sideways),
        spectrum(store, Image.fromarray(np.pad(photo, ((0, 0), (20, 20))))),
    ]:
        assert amplitude == pytest.approx(expected, abs=1e-6)


def test_transparent_pixels_count_as_mid_grey(store, photo):
    opaque = photo.T > 100
    with_alpha = Image.fromarray(np.dstack([photo, opaque * np.uint8(255)]))
    flattened = Image.fromarray(np.where(opaque, photo, 128))
    assert spectrum(store, with_alpha) == pytest.approx(spectrum(store, flattened))


def test_unusable_photographs_are_named(store, photo):
    text, cut_short = "a" * 64, "b" * 64
    store.put(upload_key(text), b"not an image")
    store.put(
        upload_key(cut_short),
        store.get_range(upload_key(upload(store, Image.fromarray(photo))), 0, 900),
    )
    for name, cause in [
        (text, "is none of PNG"),
        (cut_short, "cannot be read"),
        ("c" * 64, "has not been uploaded"),
        (upload(store, Image.new("RGB", (91, 70), (9, 200, 31))), "flat"),
        (upload(store, Image.new("L", (48, 48))), "flat"),
        (upload(store, Image.new("F", (48, 48), np.nan), "TIFF"), "not finite"),
        (upload(store, Image.new("L", (101, 100))), "INVARLAB_MAX_PIXELS"),
    ]:
        with pytest.raises(InputError, match=f"{name}.*{cause}"):
            photograph_amplitude(store, name, 48, 10_000)


def tiles_of(layer):
    starts = range(2, 224, 37)
    return [layer[y : y + 37, x : x + 37] for y in starts for x in starts]


def numbered_layer(n_object_tiles):
    """Each tile carries its number. The first are just over 30% object, the rest just under."""
    layer = np.full((227, 227), -1, np.int16)
    layer[0], layer[:, -3] = 200, 201
    for number, tile in enumerate(tiles_of(layer)):
        tile.flat[: 411 if number < n_object_tiles else 410] = number
    return layer


@pytest.mark.parametrize(
    ("n_object", "keep", "n_kept"), [(8, 0.5, 4), (7, 0.5, 4), (6, 0.5, 3), (0, 0.5, 0), (8, 1, 8)]
)
def test_scrambling_keeps_a_share_of_object_tiles_and_swaps_the_rest(n_object, keep, n_kept):
    layer = numbered_layer(n_object)
    for seed in seeds(20):
        scrambled = scramble_tiles(layer[None], FULL_FRAME, Scramble(keep=keep), seed)[0]
        source = np.array([tile[0, 0] for tile in tiles_of(scrambled)])
        stayed = source == np.arange(36)
        assert np.array_equal(source[source], np.arange(36))
        assert stayed.sum() == n_kept + n_kept % 2
        assert stayed[:n_object].sum() >= n_kept
        expected = layer.copy()
        for tile, number in zip(tiles_of(expected), source, strict=True):
            tile[:] = tiles_of(layer)[number]
        assert np.array_equal(scrambled, expected)


def test_scrambling_picks_tiles_and_partners_uniformly():
    layer = numbered_layer(8)
    sources = np.array(
        [
            scramble_tiles(layer[None], FULL_FRAME, Scramble(), s)[0, 2:224:37, 2:224:37]
            for s in seeds(1500)
        ]
    )
    sources = sources.reshape(-1, 36)
    assert (sources == np.arange(36))[:, :8].mean(axis=0) == pytest.approx(0.5, abs=0.05)
    assert stats.chisquare(np.bincount(sources[:, 35])[8:35]).pvalue > 0.001


def test_object_measures_are_fractions_of_the_frame():
    layer = np.full((40, 40), -1, np.int16)
    layer[4:12, 20:40] = 0
    assert measure_object(layer) == pytest.approx((0.1, 0.75, 0.2, 0.5, 0.2))
