from dataclasses import replace

import numpy as np
import pytest
import trimesh
from PIL import Image
from pydantic import ValidationError
from scipy import ndimage, stats

from invarlab_core.errors import InputError
from invarlab_core.specs.checks import require_in_frame
from invarlab_core.specs.stimuli import StimulusDesign
from invarlab_core.specs.transforms import FACTORS
from invarlab_renderer import effects
from invarlab_renderer.stimuli.views import Views

SIZE, COPIES = 64, 40
DOWN, RIGHT = np.mgrid[:SIZE, :SIZE] - (SIZE - 1) / 2
WIDTH, HEIGHT, DEPTH = 0.6, 1, 0.35
# From afar, so that an ellipsoid's outline is known without perspective.
RECIPE = {"size": SIZE, "distance": 40, "field_of_view": 3}
ON_IMAGES = [name for name, factor in FACTORS.items() if not factor.needs_meshes]
CASES = [*(("meshes", name) for name in FACTORS), *(("images", name) for name in ON_IMAGES)]


def bring(lab, content, copies):
    """Copies of an upright egg, which differ only in their noise once they are shown."""
    if content == "meshes":
        egg = trimesh.creation.icosphere(2).apply_scale([WIDTH, HEIGHT, DEPTH])
        data = egg.export(file_type="off")
        files = {f"egg/{number}.off": data for number in range(copies)}
        lab.bring(files, orientation={"up": "+Y", "front": "+Z"})
    else:
        inside = np.hypot(RIGHT / WIDTH, DOWN / HEIGHT) < 30
        egg = np.dstack([160 + 3 * DOWN.clip(-30, 30), 90 + RIGHT, 60 - RIGHT, 255 * inside])
        data = lab.saved(egg.astype(np.uint8))
        lab.bring({f"egg/{number}.png": data for number in range(copies)})


def show(lab, factor, levels, recipe=None, **more):
    (only,) = lab.summary.classes
    return lab.show(
        classes=[only.name],
        n_identities=only.n_identities,
        factor=factor,
        levels=levels,
        recipe=RECIPE | (recipe or {}),
        **more,
    )


def stacked(shown):
    return np.array(list(shown.pixels.values()), float)


def found(copies):
    """The object is where the copies agree."""
    return ndimage.median_filter(copies.std(axis=0), 3) < 28


def shift(axis):
    return lambda before, after: (axis[found(after)].mean() - axis[found(before)].mean()) / SIZE


def stretch(axis):
    return lambda before, after: axis[found(after)].std() / axis[found(before)].std()


def tilt(_, after):
    _, axes = np.linalg.eigh(np.cov(RIGHT[found(after)], DOWN[found(after)]))
    return np.degrees(np.arctan(axes[0, 1] / axes[1, 1]))


def brightening_to_the_right(before, after):
    inside = found(before)
    change = after.mean(axis=0) - before.mean(axis=0)
    return np.corrcoef(RIGHT[inside], change[inside])[0, 1]


def object_contrast(before, after):
    inside = found(before)
    return after[:, inside].std() / before[:, inside].std()


def blur_width(before, after):
    """From the fall of power with frequency, which is exp(-(2 pi f s.d.)^2)."""
    window = np.outer(*[np.hanning(SIZE)] * 2)
    sharp, blurred = (
        np.mean(np.abs(np.fft.fft2((images - 127.5) * window)) ** 2, axis=0)
        for images in (before, after)
    )
    frequency = np.hypot(*np.meshgrid(*[np.fft.fftfreq(SIZE)] * 2))
    band = (frequency > 0.08) & (frequency < 0.2)
    slope = np.polyfit(frequency[band] ** 2, np.log(blurred / sharp)[band], 1)[0]
    return np.sqrt(-slope) / (2 * np.pi)


def seen_across(own, angle):
    return np.hypot(np.cos(np.radians(angle)), DEPTH / own * np.sin(np.radians(angle)))


MEASURED = {
    "rotation": (30, tilt, pytest.approx(30, abs=3)),
    "azimuth": (60, stretch(RIGHT), pytest.approx(seen_across(WIDTH, 60), abs=0.05)),
    "elevation": (60, stretch(DOWN), pytest.approx(seen_across(HEIGHT, 60), abs=0.05)),
    "x": (0.2, shift(RIGHT), pytest.approx(0.2, abs=0.015)),
    "y": (0.2, shift(-DOWN), pytest.approx(0.2, abs=0.015)),
    "scale": (1.8, stretch(DOWN), pytest.approx(1.8, rel=0.08)),
    "light": (60, brightening_to_the_right, pytest.approx(1, abs=0.4)),
    "contrast": (0.25, object_contrast, pytest.approx(0.25, abs=0.01)),
    "blur": (1.5, blur_width, pytest.approx(1.5, abs=0.1)),
}


@pytest.mark.parametrize(("content", "factor"), CASES)
def test_each_manipulation_survives_the_matching(lab, content, factor):
    level, measure, expected = MEASURED[factor]
    bring(lab, content, COPIES)
    images = stacked(show(lab, factor, [FACTORS[factor].neutral, level]))
    assert measure(images[::2], images[1::2]) == expected

    histograms = np.sort(images.reshape(len(images), -1))
    sharing = {"contrast": histograms[1::2], "blur": histograms[::2]}.get(factor, histograms)
    assert (sharing == sharing[0]).all()


def test_a_factor_is_one_file_and_one_entry(lab, tmp_path, monkeypatch):
    (tmp_path / "diagonal.py").write_text(
        "from dataclasses import replace\n"
        "def apply(scene, level): return replace(scene, right=level, up=level)\n"
    )
    monkeypatch.setattr(effects, "__path__", [*effects.__path__, str(tmp_path)])
    monkeypatch.setitem(FACTORS, "diagonal", replace(FACTORS["x"], name="diagonal"))
    bring(lab, "images", 1)
    for shown in show(lab, "diagonal", [0, 0.2]), lab.show(transform={"diagonal": [0, 0.2]}):
        assert shown.column("object_x") == pytest.approx([0.5, 0.7], abs=0.01)
        assert shown.column("object_y") == pytest.approx([0.5, 0.3], abs=0.01)


def test_light_survives_where_it_leaves_the_order_of_faces(lab):
    box = trimesh.creation.box([1, 1, 1]).export(file_type="off")
    lab.bring({"box/a.off": box}, orientation={"up": "+Y", "front": "+Z"})
    levels, view = [-10, 0, 10, 25], {"size": 128, "elevation": 0}
    shading = stacked(show(lab, "light", levels, view | {"match_histograms": False}))
    images = stacked(show(lab, "light", levels, view))
    side, front = np.s_[:, 40:88, 20:42], np.s_[:, 40:88, 50:105]
    true, finished = (
        each[front].mean(axis=(1, 2)) - each[side].mean(axis=(1, 2)) for each in (shading, images)
    )
    assert np.ptp(shading[side], axis=(1, 2)).max() == 0
    assert true.min() > 0
    assert np.diff(finished).min() > 1
    assert np.diff(true).min() > 1


@pytest.mark.parametrize("content", ["meshes", "images"])
@pytest.mark.parametrize(
    ("factor", "level"), [("x", -0.24), ("y", 0.24), ("scale", 0.6), ("rotation", 45)]
)
def test_a_twin_has_its_objects_pixels_place_and_extent(lab, content, factor, level):
    bring(lab, content, 16)
    bare = {"object_size": 0.5, "match_histograms": False, "mean": 1, "background": {"sd": 0.01}}
    images = stacked(show(lab, factor, [level], bare, scrambled=True))
    intact, twins = images[0], images[16:]
    right, up = (level * SIZE * (factor == axis) for axis in "xy")
    reach = np.maximum(np.abs(RIGHT - right), np.abs(DOWN + up))
    radius = SIZE / 4 * (level if factor == "scale" else 1)
    for twin in twins:
        assert np.array_equal(np.sort(twin, axis=None), np.sort(intact, axis=None))
        assert reach[twin > 1].max() < radius + 4
    in_place = np.mean(twins[:, intact > 1] == intact[intact > 1])
    assert 0.3 < in_place < 0.65


@pytest.mark.parametrize(
    ("factor", "within", "linear", "low", "high"),
    [
        ("x", 0.1, np.asarray, -0.1, 0.1),
        ("scale", 1, np.log2, -1, 1),
        ("contrast", 2, np.log2, -2, 0),
        ("blur", 3, np.asarray, 0, 3),
    ],
)
def test_random_levels_are_uniform_on_the_factors_own_scale(factor, within, linear, low, high):
    class Numbers:
        def identities(self, class_name):
            return list(map(str, range(1000)))

    levels = {"within": [within, 0]}
    design = StimulusDesign(classes=["a"], n_identities=1000, factor=factor, levels=levels)
    views = Views(design, Numbers())
    drawn = [views[index].level for index in range(2000)]
    assert stats.kstest(linear(drawn[::2]), stats.uniform(low, high - low).cdf).pvalue > 0.001
    assert set(drawn[1::2]) == {FACTORS[factor].neutral}
    assert linear(design.extremes) == pytest.approx([low, high])


@pytest.mark.parametrize("factor", FACTORS.values(), ids=FACTORS)
def test_default_levels_are_regular_and_fit_the_frame(factor):
    tuning = factor.series(factor.default_limit, factor.step)
    distances = list(map(factor.to_distance, tuning))
    assert np.diff(distances) == pytest.approx([factor.step] * 12, abs=1e-4)
    assert len(factor.default_levels) == 5
    assert factor.neutral in factor.default_levels
    assert set(factor.default_levels) < set(tuning)
    assert factor.default_range in factor.default_ranges
    for levels in (tuning, {"within": list(map(factor.within, factor.default_ranges))}):
        design = StimulusDesign(classes=["a"], n_identities=1, factor=factor.name, levels=levels)
        require_in_frame(design)
        assert design.extremes == pytest.approx([tuning[0], tuning[-1]], abs=1e-5)


def test_azimuth_has_the_published_defaults():
    azimuth = FACTORS["azimuth"]
    assert (azimuth.default_within, azimuth.default_limit, azimuth.step) == (30, 90, 15)
    assert azimuth.default_levels == [-60, -30, 0, 30, 60]
    assert (azimuth.default_ranges, azimuth.default_range) == (list(range(0, 181, 30)), 120)


@pytest.mark.parametrize(
    ("factor", "levels", "message"),
    [
        ("size", [1], "one of rotation"),
        ("contrast", [1, 2], "contrast runs from 0.01 to 1"),
        ("rotation", [-180, 180], "same angle"),
        ("azimuth", {"within": 181}, "at most 180°"),
        ("scale", {"within": 30}, "at most 5.64 octaves"),
    ],
)
def test_impossible_levels_are_refused(factor, levels, message):
    with pytest.raises(ValidationError, match=message):
        StimulusDesign(classes=["a"], n_identities=1, factor=factor, levels=levels)


def test_designs_that_cannot_be_shown_are_refused_with_the_way_out(lab):
    bring(lab, "meshes", 1)
    with pytest.raises(InputError, match=r"At x -0.3.*`object_size` to 0.4 or less"):
        show(lab, "x", [-0.3, 0])
    with pytest.raises(InputError, match=r"At scale 4.*`object_size` to 0.25 or less"):
        show(lab, "scale", {"within": 2})
    assert show(lab, "scale", [4], {"object_size": 0.25}).column("object_height")[0] < 1
    with pytest.raises(InputError, match="Leave out `colour`"):
        show(lab, "x", [0], {"colour": True})
    with pytest.raises(InputError, match="cannot be fixed"):
        show(lab, "light", [0], {"light": (1, 0, 0)})


def test_the_recipes_viewpoint_holds_while_another_factor_varies(lab):
    bring(lab, "meshes", 1)
    turned = show(lab, "azimuth", [70]).column("object_width")
    assert show(lab, "blur", [0], {"azimuth": 70}).column("object_width") == turned
    assert show(lab, "blur", [0]).column("object_width") > turned


def hue_and_luminance(image):
    picture = Image.fromarray(image.astype(np.uint8))
    return (np.asarray(picture.convert(mode), float) for mode in ("HSV", "L"))


def test_colour_keeps_hues_while_luminance_is_matched(lab):
    bring(lab, "images", 1)
    wide = {"object_sd": 60}
    grey = stacked(show(lab, "rotation", [20], wide))[0]
    shown = show(lab, "rotation", [20], wide | {"colour": True})
    own = stacked(show(lab, "rotation", [20], {"colour": True, "match_histograms": False}))[0]
    (hsv, luminance), (own_hsv, own_luminance) = map(hue_and_luminance, (stacked(shown)[0], own))
    assert np.abs(luminance - grey).max() <= 1
    vivid = np.ptp(stacked(shown)[0], axis=-1) > 30
    assert vivid.mean() > 0.25
    assert np.abs((hsv - own_hsv + 128)[vivid, 0] % 256 - 128).max() <= 3
    assert luminance[vivid].std() > 2 * own_luminance[vivid].std()
    assert np.ptp(stacked(shown)[0, :3, :3], axis=-1).max() == 0
    assert shown.column("treatment") == ["alpha"]


def test_transformed_objects_can_share_a_histogram(lab):
    ramp = np.dstack([DOWN + 60, DOWN + 40, DOWN + 40, 255 * (np.hypot(DOWN, RIGHT) < 30)])
    lab.bring(
        {
            "dark.png": ramp.astype(np.uint8),
            "pale.png": (ramp + np.array([99, 99, 99, 0])).astype("u1"),
        }
    )
    shown = lab.show(transform={"contrast": [0.5, 1]}, size=SIZE, match_histograms=True)
    inside = np.hypot(DOWN, RIGHT) < 0.45 * SIZE - 1
    for image, contrast in zip(stacked(shown), [0.5, 1, 0.5, 1], strict=True):
        _, luminance = hue_and_luminance(image)
        assert luminance[inside].mean() == pytest.approx(128, abs=2)
        assert luminance[inside].std() == pytest.approx(43 * contrast, rel=0.1)
        assert (image[inside, 0] - image[inside, 1]).mean() == pytest.approx(20 * contrast, abs=1)
