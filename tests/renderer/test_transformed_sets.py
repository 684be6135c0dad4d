import numpy as np
import pytest
import trimesh
from PIL import Image
from scipy import ndimage

from invarlab_core.errors import InputError
from invarlab_core.specs.transforms import FACTORS

SIZE = 96
ANGLES = [0, 10, 45, 90, 135, 180, 270]
TURNS = {"rotation": ANGLES}
UPRIGHT = {"up": "+Y", "front": "+Z"}
RADII = np.hypot(*(np.mgrid[:SIZE, :SIZE] - (SIZE - 1) / 2)) / SIZE

# Detail at every pixel shows any difference in resampling.
TEXTURE = np.random.default_rng(0).integers(150, 230, (90, 120, 3), np.uint8)
SHAPE = np.zeros((90, 120), bool)
SHAPE[10:70, 20:45] = SHAPE[10:30, 20:90] = True
CUT_OUT = np.dstack([TEXTURE, SHAPE * np.uint8(255)])


def on(colour, shape=SHAPE):
    return np.where(shape[..., None], TEXTURE, np.uint8(colour))


def mesh():
    arm = trimesh.creation.box(bounds=[(0, 2, 0), (3, 3, 1)])
    return (trimesh.creation.box(bounds=[(0, 0, 0), (1, 2, 2)]) + arm).export(file_type="off")


def deviations(shown):
    """(images, size, size) luminance above the background."""
    images = np.array(list(shown.pixels.values()), float)
    return (images.mean(axis=-1) if images.ndim == 4 else images) - 128


def centre(image):
    y, x = ndimage.center_of_mass(image)
    return np.array([x - (SIZE - 1) / 2, (SIZE - 1) / 2 - y]) / SIZE


def fine_detail(image):
    """The energy of the gradient, from the spectrum so that no direction is favoured."""
    cycles = np.fft.fftfreq(len(image))
    return np.sum(np.abs(np.fft.fft2(image)) ** 2 * (cycles**2 + cycles[:, None] ** 2))


SOURCES = {
    "alpha": {"a.png": CUT_OUT},
    "background_removed": {"a.png": on(255)},
    "aperture": {"a.png": TEXTURE},
    "mesh": {"a.off": mesh()},
}


@pytest.mark.parametrize("treatment", SOURCES)
def test_rotation_adds_no_cue(lab, treatment):
    lab.bring(SOURCES[treatment])
    shown = lab.show(transform=TURNS, size=SIZE)
    assert set(shown.column("treatment")) == {treatment}
    images = deviations(shown)
    assert not images[:, RADII > 0.48].any()
    assert images.sum(axis=(1, 2)) == pytest.approx(images[0].sum(), rel=2e-3)
    assert list(map(fine_detail, images)) == pytest.approx([fine_detail(images[0])] * 7, rel=0.02)
    for angle, image in zip(ANGLES, images, strict=True):
        back = ndimage.rotate(image, -angle, reshape=False, order=5)
        assert np.corrcoef(back.ravel(), images[0].ravel())[0, 1] > 0.998
    np.testing.assert_allclose(images[3], np.rot90(images[0]), atol=1)


def test_the_measure_of_detail_catches_ordinary_rotation():
    image = Image.fromarray(np.where(RADII < 0.4, np.resize(TEXTURE, RADII.shape), 190))
    straight, oblique = (
        fine_detail(np.asarray(image.rotate(angle, Image.Resampling.BICUBIC, fillcolor=190)))
        for angle in (90, 45)
    )
    assert oblique < 0.9 * straight


def test_an_object_looks_the_same_whatever_it_was_saved_on(lab):
    colours = {"white": 255, "black": 0, "green": (0, 200, 0)}
    files = {f"{name}.png": on(colour) for name, colour in colours.items()}
    lab.bring(files | {"alpha.png": CUT_OUT, "trimmed.png": CUT_OUT[10:70, 20:90]})
    images = deviations(lab.show(transform={"rotation": [0, 45]}, size=SIZE))
    first, *others = images[1::2]
    for other in others:
        assert np.corrcoef(other.ravel(), first.ravel())[0, 1] > 0.97
    assert RADII[first > 5].max() == pytest.approx(0.45, abs=0.015)


def test_a_soft_outline_leaves_no_halo(lab):
    opacity = ndimage.gaussian_filter(SHAPE * 1.0, 0.6)
    lab.bring({"a.png": np.rint(255 - 215 * opacity).astype(np.uint8)})
    assert deviations(lab.show(transform={"rotation": [0, 45]}, size=SIZE)).max() <= 3


def test_a_faint_pattern_on_grey_keeps_its_levels(lab):
    grating = np.cos((np.arange(SIZE) - SIZE / 2) / 3) * np.exp(-((RADII / 0.2) ** 2))
    lab.bring({f"{peak}.png": np.rint(128 + peak * grating).astype(np.uint8) for peak in (7, 60)})
    faint, _, strong, _ = deviations(lab.show(transform={"rotation": [0, 45]}, size=SIZE))
    assert [faint.max(), strong.max()] == pytest.approx([7, 60], abs=1)
    assert np.count_nonzero((np.abs(strong) > 1) & (np.abs(strong) < 6)) > 0.1 * SIZE**2


def test_holes_are_cut_out_and_highlights_stay(lab):
    ring = np.zeros_like(SHAPE)
    ring[10:80, 20:90] = True
    ring[30:60, 40:70] = False
    lab.bring({"green.png": on((0, 200, 0), ring), "white.png": on(255, ring)})
    shown = lab.show(transform={"rotation": [0, 45]}, size=SIZE).pixels
    assert shown["green/rotation/45"][48, 48].tolist() == [128] * 3
    assert shown["white/rotation/45"][48, 48].tolist() == [255] * 3


def test_no_edge_of_a_photograph_turns(lab):
    def barred(rows, pixels=TEXTURE):
        return np.pad(pixels, ((rows, rows), (0, 0), (0, 0)))

    close_up = np.zeros_like(SHAPE)
    close_up[50:, 60:] = close_up[20:, 100:] = True
    opaque = np.dstack([TEXTURE, np.full(SHAPE.shape, 255, np.uint8)])
    files = {"a.png": TEXTURE, "b.png": barred(9), "c.png": barred(60), "d.png": barred(9, opaque)}
    lab.bring(files | {"e.png": on(255, close_up)})
    shown = lab.show(transform={"rotation": [0, 45]}, size=SIZE)
    assert set(shown.column("treatment")) == {"aperture"}
    images = deviations(shown)[1::2]
    for image in images[1:4]:
        np.testing.assert_allclose(image, images[0], atol=1)


@pytest.mark.parametrize(
    ("aperture", "expected"), [("always", ["aperture"] * 2), ("never", ["alpha", "whole"])]
)
def test_the_aperture_can_be_chosen(lab, aperture, expected):
    lab.bring({"a.png": CUT_OUT, "b.png": TEXTURE})
    shown = lab.show(transform={"rotation": [0, 45]}, size=SIZE, aperture=aperture)
    assert shown.column("treatment")[::2] == expected
    assert not deviations(shown)[:, RADII > 0.48].any()


@pytest.mark.parametrize("treatment", ["alpha", "mesh"])
def test_each_factor_does_what_it_says(lab, treatment):
    lab.bring(SOURCES[treatment])

    def pair(factor, level):
        levels = {factor: [FACTORS[factor].neutral, level]}
        images = deviations(lab.show(transform=levels, size=SIZE, object_size=0.4))
        return images if level > FACTORS[factor].neutral else images[::-1]

    plain, right = pair("x", 0.27)
    assert centre(right) - centre(plain) == pytest.approx([0.27, 0], abs=1e-3)
    assert centre(pair("y", 0.1)[1]) - centre(plain) == pytest.approx([0, 0.1], abs=1e-3)
    assert pair("scale", 2.5)[1].sum() == pytest.approx(2.5**2 * plain.sum(), rel=0.02)
    np.testing.assert_allclose(pair("contrast", 0.25)[1], plain / 4, atol=0.7)
    unblurred, blurred = pair("blur", 3)
    np.testing.assert_allclose(unblurred, plain, atol=0.4)
    np.testing.assert_allclose(blurred, ndimage.gaussian_filter(plain, 3), atol=0.7)


def test_meshes_are_seen_and_lit_from_where_the_levels_say(lab):
    ball = trimesh.creation.icosphere(2)
    nose = ball + trimesh.creation.box(bounds=[(-0.1, -0.1, 0), (0.1, 0.1, 4)])
    files = {"ball.off": ball.export(file_type="off"), "nose.off": nose.export(file_type="off")}
    lab.bring(files, orientation=UPRIGHT)

    def places(identity, **transform):
        shown = lab.show(
            transform=transform, size=SIZE, identities=[identity], azimuth=0, elevation=0
        )
        assert shown.pixels[shown.manifest[0]["id"]].shape == (SIZE, SIZE)
        return np.array(list(map(centre, deviations(shown))))

    # The ball lies behind the centre, so it moves against the nose.
    assert np.sign(places("nose", azimuth=[-60, 60])[:, 0]).tolist() == [1, -1]
    assert np.sign(places("nose", elevation=[-60, 60])[:, 1]).tolist() == [-1, 1]
    assert np.sign(places("ball", light=[-60, 60])[:, 0]).tolist() == [-1, 1]


def test_an_object_that_would_leave_the_frame_is_refused(lab):
    lab.bring(SOURCES["alpha"])
    with pytest.raises(InputError, match=r"At x -0.35.*`object_size` to 0.3 or less"):
        lab.show(transform={"x": [-0.35, 0, 0.1]})
    with pytest.raises(InputError, match=r"At scale 4.*`object_size` to 0.25 or less"):
        lab.show(transform={"scale": [1, 4]})
    images = deviations(lab.show(transform={"x": [-0.35, 0]}, object_size=0.3, size=SIZE))
    assert images[0].sum() == pytest.approx(images[1].sum(), rel=0.005)


def test_noise_is_new_for_each_image_and_follows_its_name(lab):
    lab.bring({f"{n}.png": CUT_OUT for n in range(14)})
    noisy = {"background": "noise", "size": 32}
    whole = lab.show(transform=TURNS, repeats=3, threads=3, **noisy)
    assert len({pixels[:2].tobytes() for pixels in whole.pixels.values()}) == 14 * 7 * 3
    assert whole.manifest[4]["id"] == "0/rotation/10/2"
    assert [row["n_images"] for row in whole.calibration] == [42] * 7
    part = {"transform": {"rotation": [90.0, -0.0]}, "repeats": 2, "identities": [12], **noisy}
    reseeded = lab.show(seed=1, **part).pixels
    for name, pixels in lab.show(threads=1, **part).pixels.items():
        assert np.array_equal(pixels, whole.pixels[name])
        assert not np.array_equal(pixels, reseeded[name])


def test_objects_are_chosen_by_class_name_or_count(lab):
    lab.bring(dict.fromkeys(["a/2.off", "a/10.off", "b/2.off"], mesh()), orientation=UPRIGHT)

    def chosen(**choice):
        return lab.show(transform={"x": [0, 0.1]}, size=8, **choice).column("identity")[::2]

    assert chosen() == ["a/2", "a/10", "b/2"]
    assert chosen(per_class=1) == chosen(identities=["b/2", "a/2"]) == ["a/2", "b/2"]
    assert chosen(classes=["b"]) == ["b/2"]
    for choice, message in [
        ({"classes": ["c"]}, "Unknown class 'c'"),
        ({"identities": ["a/3"]}, "Unknown identity 'a/3'"),
        ({"identities": ["a/2"], "classes": ["b"]}, "of the class 'a'"),
        ({"per_class": 2}, "'b' has 1"),
    ]:
        with pytest.raises(InputError, match=message):
            chosen(**choice)
    with pytest.raises(InputError, match="cannot be shown as they are"):
        lab.show()


def test_a_flat_folder_of_meshes_needs_axes_only_to_turn_around_them(lab):
    files = {"a.off": mesh(), "b.off": mesh(), "a.png": TEXTURE}
    summary = lab.bring(files)
    assert (summary.content, summary.ignored) == ("meshes", ["a.png"])
    with pytest.raises(InputError, match="orientation: "):
        lab.show(transform={"azimuth": [0, 90]})
    manifest = "file,class,identity,maker\na.off,tool,saw,x\nb.off,toy,top,y\n"
    lab.bring(files | {"manifest.csv": manifest}, orientation=UPRIGHT)
    rows = lab.show(transform={"azimuth": [0, 90]}, size=8).manifest[::2]
    labels = [(row["class"], row["identity"], row["maker"]) for row in rows]
    assert labels == [("tool", "saw", "x"), ("toy", "top", "y")]


def test_a_blank_image_is_named(lab):
    lab.bring({"a.png": CUT_OUT, "b.png": np.zeros((9, 9), np.uint8)})
    with pytest.raises(InputError, match=r"b\.png is blank"):
        lab.show(transform=TURNS)


def test_real_objects_keep_their_contrast_and_detail_at_every_angle(lab, real_data):
    paths = sorted((real_data / "brain/kriegeskorte92/stimuli").iterdir())[3::8]
    lab.bring({path.name: path.read_bytes() for path in paths})
    shown = lab.show(transform={"rotation": [0, 45]})
    images = deviations(shown)
    assert shown.column("treatment").count("background_removed") == len(images)
    assert images[1::2].std(axis=(1, 2)) == pytest.approx(images[::2].std(axis=(1, 2)), rel=2e-3)
    detail = np.array(list(map(fine_detail, images)))
    assert detail[1::2] == pytest.approx(detail[::2], rel=0.02)
