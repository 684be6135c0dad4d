"""Cross-level decoding in a pattern study, and factors from any column of a manifest."""

import numpy as np
import pandas as pd
import pytest
from pydantic import ValidationError

from invarlab_analysis.patterns.design import Design
from invarlab_analysis.patterns.wording import level_axis
from invarlab_analysis.recordings.recording import Rdm
from invarlab_core.errors import InputError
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


def test_decoding_from_the_reference_is_the_nearest_neighbour_accuracy():
    study = network_study([0, 0.08, 0.9])
    cells = study.table("decoding", source="net", train_level=0).dropna(subset="accuracy")
    curves = study.table("curves", source="net").dropna(subset="accuracy")
    assert cells["test_level"].tolist() == curves["level"].tolist()
    np.testing.assert_allclose(cells["accuracy"], curves["accuracy"])
    assert cells["accuracy"].nunique() > 3
    layers = study.table("decoding_summary", source="net")
    assert layers["across"].tolist() == pytest.approx([1 / 8, 0.45, 1], abs=0.15)
    assert layers["same"].isna().all()


def test_regions_are_decoded_for_each_subject():
    study = Study([simulated(subjects=2)])
    rows = study.table("decoding_summary").groupby("source")
    flat, invariant = (rows.get_group(f"{name} (simulated)") for name in ("EVC", "LOC"))
    assert flat["subject"].nunique() == 2
    assert (flat["same_low"] > flat["across_high"]).all()
    assert (invariant["across_low"] > flat["across_high"].max()).all()
    assert "in LOC (simulated)" in study.report()["Cross-level decoding"].finding


def test_a_layer_its_responses_and_their_rdm_decode_classes_alike():
    manifest = crossing().assign(**{"class": ["a"] * 20 + ["b"] * 20})
    rng = np.random.default_rng(0)
    values = planted(rng, 0.5) + 0.15 * rng.normal(size=(2, 300)).repeat(20, axis=0)
    part = responses(manifest, values)
    rdm = Rdm("V4", None, None, part.labels, 1 - np.corrcoef(values), "correlation")
    study = Study(recorded(part, rdm), manifest, values, {NET: [values]})
    cells = study.table("decoding")["accuracy"].to_numpy().reshape(4, 25)
    np.testing.assert_allclose(cells, cells[[0] * 4])
    assert len(set(cells[0])) > 1
    assert set(study.table("decoding_summary")["decoded"]) == {"class"}


def test_repeats_of_one_file_are_not_tested_on_each_other():
    manifest, values = crossing(repeats=2), planted(np.random.default_rng(1), 0).repeat(2, axis=0)
    for files, split in ((manifest.index // 2, "level"), (manifest.index, "repeat")):
        row = Study((), manifest.assign(file=files), values, {NET: [values]}).row(
            "decoding_summary", source="net"
        )
        assert (row["split"], row["same"]) == (split, 1 if split == "repeat" else None)


def test_a_deep_network_has_every_summary_but_few_matrices():
    layers = [planted(np.random.default_rng(2), 0.5, 3, units=20)] * 99 + [np.zeros((15, 20))] * 2
    study = Study((), crossing(3), layers[0], {NET: layers})
    summary = study.table("decoding_summary", source="net")
    assert summary["across"].notna().tolist() == [True] * 99 + [False] * 2
    assert summary["note"].iloc[-1].startswith("unresolved")
    kept = study.table("decoding", source="net")["layer_index"].unique()
    assert kept.tolist() == sorted([*range(1, 102, 4), 99])


def sized(factor, levels=(0.5, 1, 2, 4, 8), **settings):
    """Two sets of images, of which only the `near` ones are invariant."""
    rng, near = np.random.default_rng(3), crossing(levels=levels).rename(columns={"level": "size"})
    far = near.assign(id="far_" + near["id"])
    manifest = pd.concat([far.assign(place="far"), near.assign(place="near")], ignore_index=True)
    values = np.r_[planted(rng, 0), planted(rng, 0.9)]
    part = responses(manifest[["id"]], values)
    return Study(recorded(part), manifest, values, {NET: [values]}, factor=factor, **settings)


def axis_of(study):
    return level_axis(Design.carried_in(study.context.spec, study.baselines.carried))


def test_any_column_can_be_the_factor_and_others_choose_the_images():
    factor = {"column": "Size", "spacing": "logarithmic", "unit": "°", "where": {"place": "near"}}
    study = sized(factor)
    assert study.table("invariance")["invariance"].tolist() == pytest.approx([0.9] * 3, abs=0.03)
    axis = axis_of(study)
    assert (axis.label, axis.levels, axis.logarithmic) == ("Size (°)", [1, 0.5, 2, 4, 8], True)
    far = sized(factor | {"where": {"place": "far"}, "spacing": "nominal"}, reference=2)
    assert far.table("invariance")["invariance"].tolist() == pytest.approx([0] * 3, abs=0.05)
    assert not axis_of(far).ordered


@pytest.mark.parametrize(
    ("factor", "levels", "message"),
    [
        ({"column": "sizes"}, range(5), "Did you mean 'size'"),
        ({"where": {}}, range(5), "factor.where"),
        ({"where": {"place": "nearby"}}, range(5), "Unknown place 'nearby'"),
        ({}, [0, 1, 2, 3, None], "gives no `size` for 'image4'"),
        ({"spacing": "logarithmic"}, range(5), "above 0"),
        ({"spacing": "circular"}, range(0, 361, 90), "the same angle"),
        ({"spacing": "linear"}, "abcde", "some levels are words"),
    ],
)
def test_says_why_a_column_will_not_do(factor, levels, message):
    with pytest.raises(InputError, match=message):
        sized({"column": "size", "where": {"place": "near"}} | factor, list(levels))


def test_a_factor_column_needs_ready_made_stimuli():
    with pytest.raises(ValidationError, match="not both"):
        sized("size", collection="objects")
    with pytest.raises(ValidationError, match="need ready-made stimuli"):
        Study([simulated()], factor="size")
