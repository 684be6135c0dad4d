import io
import json

import numpy as np
import pytest
from PIL import Image
from scipy import stats

from invarlab_core.errors import InputError
from invarlab_core.hashing import item_seed
from invarlab_core.settings import Limits
from invarlab_core.shards import OBJECT_MEASURES, read_shard, shard_keys
from invarlab_core.specs.stimuli import StimulusDesign
from invarlab_core.store import upload_key
from invarlab_renderer.mesh import Mesh
from invarlab_renderer.scene import Scene, Viewpoint
from invarlab_renderer.stimuli.camera import camera_for
from invarlab_renderer.stimuli.contact_sheet import draw_contact_sheet
from invarlab_renderer.stimuli.raster import shaded
from invarlab_renderer.stimuli.report import describe_set
from invarlab_renderer.stimuli.sets import render_set
from invarlab_renderer.stimuli.views import Views


class Triangles:
    """A few random triangles per identity; those of the class `sheet` lie in one plane."""

    def __init__(self, classes=None):
        self.classes = classes or {
            name: [f"item{number}" for number in range(1, 401)] for name in ("a", "b", "sheet")
        }
        self.loaded = []

    def identities(self, class_name):
        return self.classes[class_name]

    def mesh(self, class_name, identity):
        self.loaded.append((class_name, identity))
        vertices = np.random.default_rng(item_seed(0, class_name, identity)).random((30, 3)) - 0.5
        vertices[:, 2] *= class_name != "sheet"
        return Mesh(vertices.astype(np.float32), np.arange(30, dtype=np.int32).reshape(-1, 3))


def design_of(recipe=None, **changes):
    fields = {"classes": ["a", "b"], "n_identities": 3, "levels": [-30, 0], **changes}
    return StimulusDesign(**fields, recipe={"size": 48, **(recipe or {})})


def rendered(store, design, threads=2):
    prefix = f"set{item_seed(threads, design.model_dump_json())}"
    assert (
        list(render_set(design, Triangles(), store, prefix, threads, Limits()))[-1]
        == design.n_images
    )
    shards = [read_shard(store, key) for key in shard_keys(prefix, design.n_images)]
    images = {str(record["id"]): record["pixels"] for shard in shards for record in shard}
    return images, describe_set(design, Triangles(), store, prefix, threads)


def test_order_is_class_twin_identity_level(store):
    images, report = rendered(
        store, design_of(classes=["b", "a"], first_identity=9, n_identities=2, scrambled=True)
    )
    assert [(r["class"], r["scrambled"], r["identity"], r["level"]) for r in report.manifest] == [
        (name, scrambled, identity, azimuth)
        for name in "ba"
        for scrambled in (False, True)
        for identity in ("item9", "item10")
        for azimuth in (-30, 0)
    ]
    assert [row["id"] for row in report.manifest] == list(images)
    assert report.manifest[4]["id"] == "stimuli/b/item9/-30/scrambled"


def test_ids_tell_odd_names_and_close_levels_apart():
    meshes = Triangles({"a/b": ["c", "d"], "a": ["b/c", "b%2Fc"], "a%2Fb": ["c", "c/0"]})
    azimuths = [-0.0, 22.5, 22.7, 22.700001, 45.0]
    design = design_of(classes=list(meshes.classes), n_identities=2, levels=azimuths)
    ids = [Views(design, meshes)[index].id for index in range(design.n_images)]
    assert len(set(ids)) == len(ids)
    assert [name.split("/")[3] for name in ids[:5]] == ["0", "22.5", "22.7", "22.700001", "45"]


@pytest.mark.parametrize(
    ("all_levels", "some_levels"), [([-30, 0, 45], [45.0, -0.0]), ({"within": 30}, {"within": 30})]
)
def test_pixels_do_not_depend_on_the_rest_of_the_set_or_on_threads(store, all_levels, some_levels):
    whole, _ = rendered(store, design_of(n_identities=70, levels=all_levels, scrambled=True), 5)
    for scrambled in (False, True):
        part = design_of(classes=["b"], first_identity=60, levels=some_levels, scrambled=scrambled)
        for name, image in rendered(store, part, 1)[0].items():
            assert np.array_equal(image, whole[name])


@pytest.mark.parametrize(
    "change",
    [
        {"seed": 1},
        {"name": "other"},
        *(
            {"recipe": recipe}
            for recipe in [
                {"distance": 3},
                {"object_size": 0.5},
                {"elevation": 20},
                {"match_histograms": False},
                {"field_of_view": 80},
                {"ambient": 1},
                {"light": (1, 1, 0)},
                {"mean": 100},
                {"object_sd": 10},
                {"image_sd": 30},
                *({"background": {key: 2}} for key in ("corner_x", "corner_y", "exponent", "sd")),
                {"scramble": {"tiles": 4}},
                {"scramble": {"min_cover": 0.95}},
                {"scramble": {"keep": 0}},
            ]
        ),
    ],
    ids=str,
)
def test_every_setting_reaches_the_pixels(store, change):
    before, _ = rendered(store, design_of(scrambled=True))
    after, _ = rendered(store, design_of(scrambled=True, **change))
    assert not np.array_equal(list(before.values()), list(after.values()))


def test_a_photograph_sets_the_background(store):
    stripes = io.BytesIO()
    Image.fromarray(np.tile(np.uint8([0, 0, 0, 255, 255, 255]), (48, 8))).save(stripes, "PNG")
    store.put(upload_key("a" * 64), stripes.getvalue())
    recipe = {"background": {"photograph": "a" * 64}}
    images, _ = rendered(store, design_of(recipe, classes=["sheet"], levels=[90]))
    for image in images.values():
        assert np.abs(np.fft.rfft2(image - image.mean())).argmax() == 8


def test_images_share_one_histogram_and_follow_the_shading(store):
    design = design_of({"size": 227}, scrambled=True)
    images, _ = rendered(store, design)
    normal = stats.truncnorm(-2.5, 2.5, 127.5, 51)
    expected = np.floor(normal.ppf((np.arange(227**2) + 0.5) / 227**2) + 0.5 + 1e-9)
    for image in images.values():
        assert np.array_equal(np.sort(image, axis=None), expected)

    camera = camera_for(design.recipe, Scene(Viewpoint(-30, 0), 1))
    shading = shaded(Triangles().mesh("a", "item1"), camera)
    image, twin = images["stimuli/a/item1/-30"], images["stimuli/a/item1/-30/scrambled"]
    covered = shading >= 0
    assert stats.spearmanr(shading[covered], image[covered]).statistic > 0.9
    assert image[covered].std() == pytest.approx(25.5, abs=3)
    assert abs(np.corrcoef(image[~covered], twin[~covered])[0, 1]) < 0.1


def test_a_twin_is_cut_from_the_same_view(store):
    _, report = rendered(store, design_of(levels={"within": 90}, scrambled=True))
    for intact, twin in zip(report.manifest[:3], report.manifest[3:6], strict=True):
        assert (intact["level"], intact["object_area"]) == (twin["level"], twin["object_area"])
        assert intact["object_x"] != twin["object_x"]


def test_random_azimuths_are_uniform():
    views = Views(design_of(n_identities=400, levels={"within": 30}), Triangles())
    azimuths = [views[index].level for index in range(800)]
    assert len(set(azimuths)) == 800
    assert stats.kstest(azimuths, stats.uniform(-30, 60).cdf).pvalue > 0.001


def test_only_missing_shards_are_rendered(store):
    design, meshes = design_of(n_identities=75, scrambled=True), Triangles()
    assert list(render_set(design, Triangles(), store, "all", 2, Limits())) == [0, 256, 512, 600]
    keys, originals = shard_keys("healed", 600), shard_keys("all", 600)
    for index in (0, 2):
        store.put(keys[index], bytes(store.get(originals[index])))

    assert list(render_set(design, meshes, store, "healed", 1, Limits())) == [344, 600]
    assert store.get(keys[1]) == store.get(originals[1])
    assert len(meshes.loaded) == 22 + 75
    assert list(render_set(design, meshes, store, "healed", 1, Limits())) == [600]
    assert len(meshes.loaded) == 22 + 75


def test_closing_stops_the_work(store):
    meshes = Triangles()
    progress = render_set(
        design_of(n_identities=400, levels=[0, 1, 2, 3]), meshes, store, "s", 2, Limits()
    )
    assert (next(progress), next(progress)) == (0, 256)
    progress.close()
    at_close = list(meshes.loaded)
    # The pool takes tasks in order, so any that were left would run before those of this set.
    list(render_set(design_of(), Triangles(), store, "other", 2, Limits()))
    assert meshes.loaded == at_close
    assert len(set(meshes.loaded)) <= 3 * 64
    assert list(store.sizes("s")) == shard_keys("s", 256)


def test_a_failing_mesh_leaves_no_partial_shard(store):
    class Broken(Triangles):
        def mesh(self, class_name, identity):
            if class_name == "b":
                raise OSError("lost")
            return super().mesh(class_name, identity)

    with pytest.raises(OSError, match="lost"):
        list(render_set(design_of(), Broken(), store, "s", 2, Limits()))
    assert not store.sizes("s")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"classes": ["a", "sofa"]}, "no class 'sofa'"),
        ({"first_identity": 399}, "'a' has 400 identities.*needs 401.*n_identities"),
        ({"recipe": {"background": {"photograph": "f" * 64}}}, "f" * 64),
    ],
)
def test_bad_input_is_named_before_any_work(store, change, message):
    with pytest.raises(InputError, match=message):
        next(render_set(design_of(**change), Triangles(), store, "s", 2, Limits()))


def test_calibration_matches_numpy(store):
    images, report = rendered(store, design_of(n_identities=50, scrambled=True))
    assert len(report.calibration) == 8
    for group in report.calibration:
        keys = ("class", "scrambled", "level")
        rows = [row for row in report.manifest if all(row[key] == group[key] for key in keys)]
        pixels = np.array([images[row["id"]].ravel() for row in rows], float)
        assert group["n_images"] == len(rows) == 50
        assert group["luminance"] == pytest.approx(pixels.mean())
        assert group["contrast"] == pytest.approx(pixels.std(axis=1, ddof=1).mean())
        pairs = np.corrcoef(pixels)[np.triu_indices(50, 1)]
        assert group["pixel_correlation"] == pytest.approx(pairs.mean(), abs=1e-12)
        for measure in OBJECT_MEASURES:
            assert group[measure] == pytest.approx(np.mean([row[measure] for row in rows]))


def test_undefined_values_are_none(store):
    _, report = rendered(store, design_of(classes=["sheet"], levels=[0, 90], scrambled=True))
    json.dumps([report.manifest, report.calibration], allow_nan=False)
    for facing, edge_on in (report.manifest[:2], report.calibration[:2]):
        assert facing["object_area"] > 0
        assert [edge_on[measure] for measure in OBJECT_MEASURES] == [0, None, None, 0, 0]

    single = rendered(store, design_of(n_identities=1, levels={"within": 0}))[1].calibration[0]
    assert (single["level"], single["pixel_correlation"]) == (None, None)
    flat = rendered(store, design_of({"mean": 100, "image_sd": 0.01}))[1].calibration[0]
    assert (flat["contrast"], flat["pixel_correlation"]) == (0, None)


def test_shards_of_another_design_are_not_described(store):
    list(render_set(design_of(), Triangles(), store, "s", 1, Limits()))
    with pytest.raises(ValueError, match="instead of stimuli/b/item1/-30"):
        describe_set(design_of(classes=["b", "a"]), Triangles(), store, "s", 1)


def test_contact_sheet_is_bounded(store):
    meshes = Triangles({f"<b>{'long ' * 40}{number}": ["x"] for number in range(30)})
    design = design_of(classes=list(meshes.classes), n_identities=1, levels=list(range(40)))
    list(render_set(design, meshes, store, "s", 2, Limits()))
    sheet = Image.open(io.BytesIO(describe_set(design, meshes, store, "s", 2).contact_sheet))
    assert sheet.format == "PNG"
    assert sheet.width < 1700
    assert sheet.height < 3300


def test_contact_sheet_draws_accents():
    cells = [("0", np.zeros((8, 8), np.uint8))]
    sheets = {
        draw_contact_sheet([([name], cells)], "") for name in ("cafe", "café", "cafè", "cafł")
    }
    assert len(sheets) == 4
