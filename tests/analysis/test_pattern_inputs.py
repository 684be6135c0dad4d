"""Designs, degenerate data and refusals."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from pydantic import ValidationError

from invarlab_analysis.recordings.recording import Rdm
from invarlab_analysis.stats.products import Products
from invarlab_core.errors import InputError
from invarlab_core.specs.pattern_study import PatternStudySpec
from tests.analysis.pattern_studies import (
    NET,
    Study,
    crossing,
    network_study,
    planted,
    recorded,
    responses,
    simulated,
)

VALUES = planted(np.random.default_rng(0), 0.5)
MODELS = {"models": [{"name": "alexnet"}]}


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"collection": "c"}, "models, recordings or both"),
        (MODELS, "models need a collection"),
        (MODELS | {"collection": "c", "stimuli": "s"}, "not both"),
        (
            MODELS | {"collection": "c", "transform": {"scale": [0.5, 2]}},
            "no level 1: set `reference`",
        ),
        (MODELS | {"collection": "c", "test_level": 0}, "must be one of 45, 90"),
        (MODELS | {"collection": "c", "min_reliability": 0.2}, "needs recordings"),
        ({"recordings": "r", "presentation": {"size": 64}}, "needs a collection"),
    ],
)
def test_inconsistent_specs_are_refused(settings, message):
    with pytest.raises(ValidationError, match=message):
        PatternStudySpec(kind="pattern_invariance", **settings)


@pytest.mark.parametrize(
    ("settings", "test_level"), [({}, None), ({"transform": {"rotation": [0, 90]}}, "90")]
)
def test_levels_are_degrees_only_if_the_spec_says_so(settings, test_level):
    spec = PatternStudySpec(kind="pattern_invariance", recordings="r", **settings)
    stored = PatternStudySpec.model_validate_json(spec.model_dump_json())
    assert stored.test_level_among(["0", "90"]) == test_level


def test_the_reference_of_a_scale_is_one():
    levels = [0.25, 0.5, 1, 2, 4]
    study = Study(
        [],
        crossing(8, levels),
        VALUES,
        {NET: [VALUES]},
        collection="c",
        transform={"scale": levels},
    )
    assert study.row("curves", source="net", level=1)["within"] == pytest.approx(1)


@pytest.mark.parametrize(
    ("manifest", "message"),
    [
        (crossing().drop(7), "lacks 1 of the combinations: 'object_2' at 90"),
        (crossing().drop(columns="level"), "`level` is missing"),
        (crossing(repeats=2).drop(columns="repeat"), "several images of 'object_1' at 0"),
        (crossing(levels=["near", "far"]), "set `reference` to one of far, near"),
        (crossing(1), "at least two identities"),
    ],
)
def test_a_manifest_must_be_a_full_crossing(manifest, message):
    with pytest.raises(InputError, match=message):
        Study([], manifest, np.resize(VALUES, (len(manifest), 300)), {NET: []})


def test_unusable_recordings_are_refused():
    part = responses(crossing(), VALUES)
    euclidean = Rdm("V1", None, None, part.labels, 1 - np.eye(40), "euclidean")
    for parts, settings, message in [
        ([euclidean], {}, "euclidean distances"),
        ([part], {"min_reliability": 0.1}, "too few repeats"),
        ([part], {"high_region": "TE"}, "Unknown high region 'TE'"),
        ([part], {"transform": {"x": [0, 0.1]}}, "have the levels 0, 45"),
        ([part, responses(crossing()[1:], VALUES[1:], "V4")], {}, "V4.*'object_1' at 0"),
        (
            [responses(crossing(1001), np.ones((5005, 3)))],
            {"bootstraps": 10_000},
            "`bootstraps` to at most",
        ),
    ]:
        with pytest.raises(InputError, match=message):
            Study(recorded(*parts), **settings)


def test_identities_numbered_within_classes_stay_apart():
    labels = crossing().assign(
        identity=np.arange(40) // 5 % 4, **{"class": np.repeat(["a", "b"], 20)}
    )
    assert Study(recorded(responses(labels, VALUES))).table("similarity")["identity"].nunique() == 8


def test_sessions_are_averaged_over_the_cells_that_they_have():
    labels, distances = responses(crossing(), VALUES).labels, 1 - np.corrcoef(VALUES)
    holed = distances / 2
    holed[0, 1] = holed[1, 0] = np.nan
    sessions = [
        Rdm("IT", "s", name, labels, each, "correlation")
        for name, each in [("1", distances), ("2", holed)]
    ]
    within = Study(recorded(*sessions)).table("similarity", identity="object_1")["within"]
    assert (1 - within).tolist()[1:3] == pytest.approx([distances[0, 1], 0.75 * distances[0, 2]])


def test_a_constant_pattern_costs_only_its_own_cells():
    values = VALUES.copy()
    values[1] = 0.3
    study = Study(recorded(responses(crossing(), values)), crossing(), VALUES, {NET: [values] * 5})
    for source in ("IT", "net"):
        rows = study.table("similarity", source=source)
        missing = rows[rows["within"].isna()]
        assert set(zip(missing["identity"], missing["level"], strict=True)) == {("object_1", 45)}
        assert missing["note"].str.contains("constant").all()
        assert rows["across"].notna().all()
        assert study.table("invariance", source=source)["invariance"].between(0.45, 0.55).all()
    assert study.table("likeness")["smoothed"].tolist() == pytest.approx([1] * 5)


def test_dead_layers_and_regions_are_missing_with_a_reason():
    dead = [
        np.zeros((40, 9)),
        np.arange(40.0)[:, None] * np.ones(9),
        VALUES[:, :2],
        Products(np.full((42, 42), np.inf)),
    ]
    parts = [
        responses(crossing(), np.tile(VALUES[0], (40, 1)), "LOC"),
        responses(crossing(), VALUES[:, :2], "EVC"),
    ]
    study = Study(recorded(*parts), crossing(), dead[0], {NET: dead})
    for name, column in [
        ("invariance", "invariance"),
        ("likeness", "likeness"),
        ("contrasts", "p"),
        ("onset", "outcome"),
        ("crossover", "outcome"),
    ]:
        assert study.table(name)[column].isna().all()
        assert study.table(name)["note"].notna().all()
    assert "no layer is resolved" in study.report()["Invariance by layer"].finding


@pytest.mark.parametrize("identities", [2, 3])
def test_few_identities_and_few_layers(identities):
    study = network_study([0, 0, 0.95], [simulated(identities=identities)], identities)
    row, crossover = study.row("invariance", layer="layer3"), study.row("crossover")
    assert row["invariance"] == pytest.approx(0.95, abs=0.03)
    assert (row["invariance_low"] is None) == (row["note"] is not None) == (identities == 2)
    assert (crossover["layer"], crossover["share_never"]) == (
        "layer3",
        None if identities == 2 else 0,
    )
    assert "raw likeness" in crossover["note"]
    contrasts = study.table("contrasts")
    assert (contrasts["p"].isna() == contrasts["note"].notna()).all()
    assert not any("nan" in section.finding for section in study.report().values())


def test_runs_that_never_repeat_a_condition_leave_self_unknown():
    labels = crossing().assign(run=crossing()["level"])
    row = Study(recorded(responses(labels, VALUES))).row("invariance")
    assert row["gap"] > 0.3
    assert row["invariance"] is None
    assert "two runs" in row["note"]


def test_ten_thousand_voxels_need_little_memory():
    recording = simulated({"IT": {"invariance": 0.6}}, channels=10_000, runs=4, repeats=1)
    tracemalloc.start()
    study = Study([recording], normalise="zscore", min_reliability=0.1)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 6 * recording.parts[0].values.nbytes
    assert pd.notna(study.row("invariance")["invariance"])


def test_responses_stored_in_single_precision_are_analysed_in_double():
    (part,) = simulated({"IT": {"invariance": 0.5}}, runs=2, repeats=2).parts
    single = (1000 + part.values).astype(np.float32)
    narrow, wide = (
        Study(recorded(responses(part.labels, values))).table("similarity")
        for values in (single, single.astype(float))
    )
    assert narrow.equals(wide)
