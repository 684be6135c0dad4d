import re
from pathlib import Path

import pytest
from jsonschema import Draft202012Validator

from invarlab_core.specs.documents import parse_spec
from invarlab_core.specs.json_schema import study_schema
from invarlab_core.specs.studies import STUDY

ROOT = Path(__file__).parents[2]
OF_FILES, OF_REQUESTS = (Draft202012Validator(study_schema(each)) for each in (True, False))

EXAMPLES = {path.name: path.read_text() for path in (ROOT / "examples").rglob("*.yaml")} | {
    f"{page.name}-{place}": block
    for page in [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
    for place, block in enumerate(re.findall(r"```yaml\n(.*?)```", page.read_text(), re.S))
    if re.search("^kind: (unit_invariance|pattern_invariance|rsa|features)", block, re.M)
}
UNIT = "kind: unit_invariance\ncollection: c\n"
PATTERN = "kind: pattern_invariance\ncollection: c\nmodels: resnet18\n"
FEATURES = "kind: features\nstimuli: s\nlayers: fc\n"


def faults(validator, text):
    return [error.message for error in validator.iter_errors(parse_spec(text.encode(), False))]


def test_both_are_schemas():
    for validator in (OF_FILES, OF_REQUESTS):
        Draft202012Validator.check_schema(validator.schema)


@pytest.mark.parametrize("name", sorted(EXAMPLES))
def test_the_examples_validate(name):
    assert faults(OF_FILES, EXAMPLES[name]) == []


@pytest.mark.parametrize(
    "text",
    [
        UNIT + "stimuli: {ambient: [0.1, 0.3], background: {sd: [10, 20]}, seed: [0, 1]}",
        UNIT + "models: {name: alexnet_caffe, initialisation: {gain: [1, 2]}}",
        UNIT + "transform: [azimuth, scale]",
        PATTERN + "transform: {rotation: [0, 9], scale: [1, 2]}\nrecordings: {scale: r}",
        PATTERN + "presentation: {background: grey, size: [32, 64], identities: [a, b]}",
        FEATURES + "models: [resnet18]\nreadout: mean\nformats: mat",
        UNIT + "colection: c",
        UNIT + "stimuli: {ambient: [0.1, high]}",
        UNIT + "transform: twist",
        UNIT + "selectivity: {alpha: [0.01, 0.05]}",
        PATTERN + "transform: {twist: [0, 1]}",
        PATTERN + "bootstraps: 5",
        FEATURES + "models: [{name: resnet18, weights: random, seeds: 0}]",
        FEATURES + "models: [resnet18]\nreadout: median",
        FEATURES + "models: [{name: resnet18, checkpoints: a.pt}]",
        "kind: rsa\nrecordings: [{path: a.csv}]",
        "kind: other",
    ],
)
def test_the_schema_of_requests_agrees_with_the_server(text):
    document = parse_spec(text.encode(), False)
    try:
        STUDY.validate_python(document)
    except ValueError:
        assert faults(OF_REQUESTS, text)
    else:
        assert (
            faults(OF_REQUESTS, text)
            == faults(OF_FILES, STUDY.dump_json(STUDY.validate_python(document)).decode())
            == []
        )


def test_only_files_may_hold_paths():
    text = """
        kind: rsa
        stimuli: {path: ./images, white_level: 4095}
        recordings: [a.csv, {path: b.nii, mask: m.nii, labels: l.csv, subject: 1}]
        models: [{name: resnet18, checkpoints: {0: a.pt}}, {onnx: own.onnx}]
    """
    assert faults(OF_FILES, text) == []
    assert len(faults(OF_REQUESTS, text)) == 3
    assert faults(OF_FILES, text.replace("mask", "masque"))
