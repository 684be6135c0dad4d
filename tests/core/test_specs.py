import json

import pytest

from invarlab.errors import InvarlabError
from invarlab.spec_file import read_spec
from invarlab_core.errors import InputError
from invarlab_core.settings import Limits
from invarlab_core.specs.collection import CollectionSummary
from invarlab_core.specs.documents import parse_spec
from invarlab_core.specs.transforms import FACTORS
from invarlab_core.specs.unit_design import fit_study
from invarlab_core.specs.unit_settings import Analyses
from invarlab_core.specs.unit_study import UnitStudySpec

HEAD = "kind: unit_invariance\ncollection: builtin:furniture\n"
SIZES = {"bathtub": 156, "bed": 615, "monitor": 565, "sofa": 780, "toilet": 444}


def fit(source="modelnet10", limits=None, **fields):
    facing = {"up": "+Z", "front": "-X"}
    classes = [{"name": n, "n_identities": k, "orientation": facing} for n, k in SIZES.items()]
    collection = CollectionSummary(
        fingerprint="0" * 64, source=source, classes=classes, ignored=[], duplicates=[]
    )
    spec = UnitStudySpec(kind="unit_invariance", collection="c", **fields)
    return fit_study(spec, collection, limits or Limits())


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_spec_reads_alike_however_it_was_saved(encoding, newline):
    text = "name: 2027-01-02\nclasses: [no, café]  # on\nalpha: 1e-3\nseeds: [010]\n"
    expected = {"name": "2027-01-02", "classes": ["no", "café"], "alpha": 0.001, "seeds": [10]}
    assert parse_spec(text.replace("\n", newline).encode(encoding), is_json=False) == expected
    as_json = json.dumps(expected, indent="\t", ensure_ascii=False).replace("\n", newline)
    assert parse_spec(as_json.encode(encoding), is_json=True) == expected


ALIASES = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (HEAD + "layer: [relu5]", "layer: unknown key"),
        (HEAD + "models: [{name: alexnet_caffe, seed: 1}]", r"models\[0\].seed: unknown key"),
        (HEAD + "layers: [relu4]\nlayers: [relu5]", 'duplicate key "layers"'),
        (HEAD + "models: [{name: a, seeds: [1, 1]}]", "seeds: 1 is listed more than once"),
        (HEAD + "models: [{name: a}, {name: a}]", "names one model twice"),
        (HEAD + "analyses: [selectivty]", r"analyses\[0\]: Input should be 'selectivity'"),
        (HEAD + "classes: [02691156, b]", "put it in quotes"),
        (HEAD + "selectivity: {identities: 7}", "cannot give p < 0.001.*selectivity.identities"),
        (HEAD + "effective_range: {step: 25}", "whole number of steps"),
        (HEAD + "transform: size", "transform: give one of rotation"),
        (HEAD + "transform: {scale: [0.5, 2]}", "needs 1, the reference"),
        (HEAD + "transform: x\nfactor: pose", "`transform` to vary objects, or `factor`"),
        (HEAD + "factor: pose\nstimuli: {object_sd: 9}", "shown as they are"),
        ("kind: unit_invariance", "give a `collection`"),
        (HEAD + "stimuli: {mean: .nan}", "not valid YAML"),
        (HEAD + "stimuli: {background: {photograph: forest.jpg}}", "there is no .*forest.jpg"),
        ("kind: unit_invariance\ncollection: ./absent", "there is no .*absent"),
        ("kind: unit_invariance\ncollection: {path: ., up: +Z}", "collection.up: unknown key"),
        ("collection: builtin:furniture", "kind: give one of"),
        ("", "must be a mapping"),
        (HEAD + "selectivity: 20", "give keys and values"),
        (HEAD + "layers[0]: relu5", r"layers\[0\]: unknown key"),
        ("kind: unit_invariance\ncollection: ~meshes/x", "there is no .*~meshes"),
        ("a: !!bool x", "not valid YAML"),
        ("a: [", "not valid YAML"),
        ("a: &a [*a]", "not valid YAML"),
        ("a: !!python/name:os.getcwd", "not valid YAML"),
        (ALIASES, "limit of 100,000 values"),
        ("a: " + "[" * 500 + "]" * 500, "limit of 16 levels"),
    ],
    ids=lambda value: value[-30:],
)
def test_a_wrong_spec_is_refused_with_its_cause(tmp_path, text, cause):
    (tmp_path / "spec.yaml").write_text(text)
    with pytest.raises(InvarlabError, match=f"(?s)spec.yaml.*{cause}"):
        read_spec(tmp_path / "spec.yaml")


def test_a_repeated_json_key_is_refused():
    with pytest.raises(InputError, match="'layers' is given twice"):
        parse_spec(b'{"layers": [], "layers": []}', is_json=True)


def test_the_defaults_are_the_published_design():
    design = fit()
    assert design.classes == ["bed", "monitor", "sofa", "toilet"]
    assert design.targets == ["toilet", "sofa", "monitor"]
    sets = design.stimulus_sets(0)
    assert {name: (each.first_identity, each.n_images) for name, each in sets.items()} == {
        "selectivity": (1, 4 * 200 * 2),
        "replication": (201, 4 * 50 * 2),
        "classification": (201, 3 * 50 * 5),
        "tuning": (1, 4 * 200 * 13),
        "held_out": (201, 4 * 50 * 13),
    }


def test_the_order_of_classes_in_a_spec_changes_nothing():
    assert fit(classes=["sofa", "bed"]).classes == ["bed", "sofa"]


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"source": "upload"}, "needs 250 .* 'bathtub' has 156. Lower selectivity.identities"),
        ({"targets": ["toilets"]}, "Unknown class 'toilets'. Did you mean 'toilet'"),
        ({"classes": ["bed", "sofa"], "targets": ["toilet"]}, "Unknown class 'toilet'"),
        ({"transform": {"x": [0, 0.4]}}, "leave the frame"),
        ({"unit_types": {"levels": ["left", "right"]}}, "no levels of azimuth"),
        ({"detection": {"ranges": [30, 60]}}, "must include 0"),
        ({"classes": ["bed"]}, "two classes or more"),
        ({"limits": Limits(max_images=1000)}, "INVARLAB_MAX_IMAGES"),
        ({"analyses": ["detection"], "limits": Limits(max_similarity_images=239)}, "240 images to"),
        ({"limits": Limits(max_networks=19)}, "20 networks.*INVARLAB_MAX_NETWORKS"),
    ],
)
def test_a_study_that_does_not_fit_its_collection(fields, cause):
    with pytest.raises(InputError, match=cause):
        fit(**fields)


def test_the_published_levels_are_the_defaults():
    design = fit(analyses=["detection"])
    assert design.axis.levels == list(range(-90, 91, 15))
    levels = design.levels
    assert (levels.within, levels.typed) == (30, [-60, -30, 0, 30, 60])
    assert (levels.ranges, levels.varied_range) == (list(range(0, 181, 30)), 120)
    assert levels.featured == [-60, 0, 60]


@pytest.mark.parametrize("name", FACTORS)
def test_every_factor_has_a_design_that_fits_the_frame(name):
    design = fit(transform=name, analyses=list(Analyses.model_fields))
    factor, levels = FACTORS[name], design.levels
    assert {each.factor for each in design.stimulus_sets(0).values()} == {name}
    assert levels.within == pytest.approx(factor.default_within)
    assert (levels.ranges, levels.varied_range) == (factor.default_ranges, factor.default_range)
    assert len(set(levels.featured)) == 3


def test_listed_levels_bound_every_set():
    design = fit(transform={"x": [0.1, 0, -0.06]}, analyses=["detection", "effective_range"])
    assert design.axis.levels == design.levels.typed == [-0.06, 0, 0.1]
    ends = [end for each in design.stimulus_sets(0).values() for end in each.extremes]
    assert (min(ends), max(ends)) == (-0.06, 0.1)


@pytest.mark.parametrize(("chosen", "held_out"), [(200, 50), (430, 14), (443, 0), (20, 20)])
def test_held_out_identities_never_make_a_collection_too_small(chosen, held_out):
    design = fit(analyses=["selectivity"], selectivity={"identities": chosen})
    assert design.n_held_out == held_out
