"""Lists in place of settings."""

import json

import pytest
from pydantic import ValidationError

from invarlab.errors import InvarlabError
from invarlab.spec_file import read_spec
from invarlab_core.specs.studies import STUDY

UNITS = {"kind": "unit_invariance", "collection": "builtin:furniture"}
PATTERNS = {"kind": "pattern_invariance", "collection": "builtin:furniture", "models": ["alexnet"]}
TWO_FACTORS = {"transform": {"rotation": [0, 90], "scale": [1, 2]}}


def variants(document):
    spec = STUDY.validate_python(document)
    assert STUDY.validate_json(spec.model_dump_json()) == spec
    return spec.variants()


def test_lists_are_crossed_and_a_setting_that_is_a_list_is_not_swept():
    stimuli = {"ambient": [0.1, 0.3], "background": {"sd": [10, 20, 30]}, "light": [0, 1, 1]}
    found = variants(UNITS | {"stimuli": stimuli | {"seed": [0, 1]}})
    assert [(each.spec.stimuli.ambient, each.spec.stimuli.background.sd) for each in found] == [
        (ambient, sd) for ambient in (0.1, 0.3) for sd in (10, 20, 30)
    ]
    assert found[1].labels == {"stimuli_ambient": 0.1, "stimuli_background_sd": 20}
    assert {(each.spec.stimuli.light, *each.spec.stimuli.seed) for each in found} == {
        ((0, 1, 1), 0, 1)
    }
    lights = variants(UNITS | {"stimuli": {"light": ["camera", [0, 1, 1]]}})
    assert [each.spec.stimuli.light for each in lights] == ["camera", (0, 1, 1)]


def test_a_swept_model_runs_alone_and_the_others_once():
    swept = {"name": "resnet18", "weights": "random", "initialisation": {"gain": [1, 2]}}
    found = variants(PATTERNS | {"models": ["alexnet", swept, "vgg11"]})
    assert [[(m.name, m.initialisation.gain) for m in each.spec.models] for each in found] == [
        [("alexnet", 1), ("vgg11", 1)],
        [("resnet18", 1)],
        [("resnet18", 2)],
    ]


def test_each_factor_gets_its_own_recordings():
    found = variants(PATTERNS | TWO_FACTORS | {"recordings": {"scale": "some-id"}})
    assert [(each.labels["factor"], each.spec.recordings) for each in found] == [
        ("rotation", []),
        ("scale", ["some-id"]),
    ]


def test_a_change_to_a_stored_spec_that_the_sweep_would_undo_is_refused():
    stored = STUDY.validate_python(UNITS | {"stimuli": {"ambient": [0.1, 0.3]}}).model_dump()
    stored["stimuli"]["ambient"] = 0.5
    with pytest.raises(ValidationError, match=r"`sweep` sets stimuli\.ambient"):
        STUDY.validate_python(stored)


def test_factors_may_be_named_with_or_without_levels():
    found = variants(UNITS | {"transform": ["azimuth", {"x": [-0.1, 0, 0.1]}]})
    assert [each.labels["factor"] for each in found] == ["azimuth", "x"]


@pytest.mark.parametrize(
    ("document", "cause"),
    [
        (UNITS | {"stimuli": {"ambient": [0.1, 7]}}, "with stimuli_ambient 7: stimuli.ambient"),
        (UNITS | {"stimuli": {"ambient": [0.1, 0.1]}}, "listed twice"),
        (UNITS | {"stimuli": {"mean": [*range(1, 30)], "object_sd": [*range(1, 30)]}}, "limit"),
        (PATTERNS | TWO_FACTORS | {"recordings": ["some-id"]}, "which one each recording varies"),
        (PATTERNS | TWO_FACTORS | {"recordings": {"blur": "some-id"}}, "has no blur"),
    ],
)
def test_a_wrong_sweep_is_refused(document, cause):
    with pytest.raises(ValidationError, match=cause):
        STUDY.validate_python(document)


def checkpoints_read(tmp_path, names, given):
    for name in names:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    model = {"name": "resnet18", "checkpoints": given}
    (tmp_path / "spec.json").write_text(json.dumps(PATTERNS | {"models": [model]}))
    spec = read_spec(tmp_path / "spec.json")
    ids = [f"{place:064}" for place in range(len(spec.attachments))]
    files = dict(zip(ids, (each.files["upload"].name for each in spec.attachments), strict=True))
    found = variants(spec.with_ids(ids))
    return [(each.labels["checkpoint"], files[each.spec.models[0].weights]) for each in found]


def test_checkpoints_are_ordered_by_the_number_that_varies_in_their_names(tmp_path):
    names = ["run2/r18_e10.pt", "run2/r18_e2.pt"]
    assert checkpoints_read(tmp_path, names, "run2/*.pt") == [(2, "r18_e2.pt"), (10, "r18_e10.pt")]
    assert checkpoints_read(tmp_path, [], {"0.5": names[0]}) == [(0.5, "r18_e10.pt")]
    with pytest.raises(InvarlabError, match="cannot be told from the names"):
        checkpoints_read(tmp_path, ["run2/best.pt"], "run2/*.pt")
    with pytest.raises(InvarlabError, match="cannot be told from the names"):
        checkpoints_read(tmp_path, ["run3/s500.pt", "run3/s1k.pt"], "run3/*.pt")
    halves = checkpoints_read(tmp_path, ["run4/e0.25.pt", "run4/e0.5.pt"], "run4/*.pt")
    assert halves == [(0.25, "e0.25.pt"), (0.5, "e0.5.pt")]
