"""The unit study on recorded neurons whose tuning is known."""

import json
from itertools import product

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from scipy import stats

from invarlab_analysis.frames import frame_of
from invarlab_analysis.neurons.measuring import measure_neurons
from invarlab_analysis.neurons.population import Population
from invarlab_analysis.neurons.samples import Samples
from invarlab_analysis.neurons.settings import ANALYSES, NeuronSettings
from invarlab_analysis.recordings.recording import Rdm
from invarlab_core.errors import InputError
from invarlab_core.specs.unit_settings import Selectivity
from invarlab_core.specs.unit_study import UnitStudySpec
from tests.analysis.pattern_studies import recorded, responses

LEVELS = ["upper", "$x^$", "lower"]
QUICK = NeuronSettings.of(
    UnitStudySpec(
        kind="unit_invariance",
        recordings=["r"],
        factor={"column": "level", "reference": "upper"},
        analyses=ANALYSES,
        detection={"repeats": 4},
    )
)


def trials(identities=1, repeats=20, levels=LEVELS):
    rows = product(["cat", "dog", "cup"], range(identities), levels, range(repeats))
    return pd.DataFrame(rows, columns=["class", "identity", "level", "repeat"])


def planted(labels, seed=0):
    """Neurons 0-19 like cats at any level, 20-39 mostly at `upper`; the other 60 are noise."""
    values = np.random.default_rng(seed).normal(-2, 1, (len(labels), 100))
    cat, upper = labels["class"] == "cat", labels["level"] == "upper"
    values[cat, :20] += 6
    values[cat, 20:40] += 3
    values[cat & upper, 20:40] += 9
    return values


def measure(*parts, **settings):
    tables, sections = measure_neurons(
        QUICK.model_copy(update=settings), recorded(*parts), lambda: None
    )
    json.dumps([table.rows for table in tables.values()], allow_nan=False)
    return {name: frame_of([table]) for name, table in tables.items()}, sections


@pytest.mark.parametrize(
    ("identities", "repeats", "split"), [(1, 20, "repeat"), (2, 10, "repeat"), (20, 2, "identity")]
)
def test_finds_the_planted_neurons(identities, repeats, split):
    labels = trials(identities, repeats)
    tables, _ = measure(responses(labels, planted(labels)), targets=["cat"])
    assert tables["recorded"]["split"].tolist() == [split]
    assert tables["selective_counts"].set_index("class")["n_units"].to_dict() == {
        "cat": 40,
        "cup": 0,
        "dog": 0,
    }
    checks = tables["selectivity_checks"].iloc[0]
    assert checks["held_out_share"] == checks["keeps_class_share"] == 1
    assert 40 <= checks["n_fdr"] <= 42
    assert checks["n_by_chance"] < 8
    types = tables["unit_types"].set_index("unit")
    assert (types["type"][:20] == "invariant").sum() >= 16
    assert (types["preferred_level"][20:] == "upper").all()
    assert types["equivalent"].tolist() == [True] * 20 + [False] * 20
    rows = tables["detection"].query("train_range == 0 and test_range == 3")
    accuracy = rows.set_index("units")["accuracy"]
    assert accuracy["invariant"] == 1
    assert accuracy["specific_center"] < 0.8
    assert accuracy["responsive_unselective"] == pytest.approx(0.5, abs=0.2)


def test_chance_and_false_discovery_control_see_through_tuning_to_identities():
    labels, rng = trials(20, 4), np.random.default_rng(1)
    values = np.repeat(rng.normal(size=(60, 1000)), 12, axis=0) + rng.normal(0, 0.3, (720, 1000))
    checks = measure(responses(labels, values), analyses=["selectivity"])[0]["selectivity_checks"]
    assert checks["n_units"].sum() > 100
    assert checks["n_by_chance"].sum() == pytest.approx(checks["n_units"].sum(), rel=0.25)
    assert checks["n_fdr"].sum() == 0
    assert checks["held_out_share"].mean() < 0.05


@pytest.mark.parametrize("split", ["identity", "run", "repeat"])
def test_the_three_samples_are_apart_and_balanced(split):
    labels = trials(7 if split == "identity" else 1, 10).iloc[1:]
    labels = labels.assign(run=labels["repeat"]) if split == "run" else labels
    # Each trial's one response says what it belongs to.
    marks = (
        labels[split].to_numpy(float)
        + (split == "identity") * 10 * pd.factorize(labels["class"])[0]
    )
    marks = labels.index.to_numpy(float) if split == "repeat" else marks
    population = Population.of(responses(labels, marks[:, None]), False, QUICK)
    samples = Samples.of(population, QUICK)
    parts = samples.choosing, samples.classifying, samples.testing
    seen = [set(population.values[rows].ravel()) for rows in parts]
    assert samples.split == split
    assert sum(map(len, seen)) == len(set.union(*seen))
    for rows in parts:
        for axis, name in ((0, "class"), (2, "level")):
            assert (population.trials[name].to_numpy()[rows] == np.indices(rows.shape)[axis]).all()


def test_every_region_and_subject_is_measured_and_drawn_in_any_row_order():
    labels = trials()
    values, order = planted(labels), np.random.default_rng(2).permutation(len(labels))
    noise = np.random.default_rng(3).normal(size=(len(labels), 5))
    parts = [
        responses(labels, values, "IT", "a"),
        responses(labels.iloc[order].reset_index(), values[order], "IT", "b"),
        responses(labels, noise, "V1"),
    ]
    tables, sections = measure(*parts, targets=["cat"])
    for rows in tables.values():
        first, second = (rows[rows["subject"] == name].drop(columns="subject") for name in "ab")
        assert len(first)
        pd.testing.assert_frame_equal(first.reset_index(drop=True), second.reset_index(drop=True))
    assert "80 of 200 in IT" in sections[0].finding
    assert "0 of 5 in V1" in sections[0].finding
    assert "pseudo-population" in sections[0].method
    for section in sections:
        section.plots[0].drawing.draw(figure := Figure())
        assert [axes.get_title() for axes in figure.axes[:2]] == ["IT", "V1"]


def test_selectivity_alone_needs_no_levels():
    labels = trials(repeats=30, levels=["upper"])
    part = responses(labels.drop(columns="level"), planted(labels))
    tables, _ = measure(
        part, analyses=["selectivity"], reference=None, selectivity=Selectivity(permutations=0)
    )
    assert tables["selectivity_checks"]["n_by_chance"].isna().all()
    assert tables["selective_counts"]["n_units"].tolist() == [40, 0, 0]
    with pytest.raises(InputError, match="needs two levels"):
        measure(part, reference=None)


@pytest.mark.parametrize(
    ("labels", "settings", "message"),
    [
        (trials(repeats=2), {}, "three repeats"),
        (trials(repeats=5), {}, "cannot give p < 0.001"),
        (
            trials(repeats=4),
            {"selectivity": Selectivity(alpha=0.05)},
            "too few repeats to classify",
        ),
        (trials().iloc[20:], {}, "lacks 'cat/0' at upper"),
        (trials(2).iloc[60:], {}, "one identity of 'cat'"),
        (trials(), {"targets": ["cats"]}, "Did you mean 'cat'"),
        (trials(), {"reference": 0}, "Unknown recorded level '0'"),
        (trials(), {"logarithmic": True}, "above 0"),
    ],
)
def test_says_why_a_recording_will_not_do(labels, settings, message):
    with pytest.raises(InputError, match=message):
        measure(responses(labels, planted(labels)), **settings)


def test_an_rdm_is_refused():
    with pytest.raises(InputError, match="is an RDM"):
        measure(Rdm("IT", None, None, trials(repeats=1), np.zeros((9, 9)), None))


def test_macaque_sites_agree_with_scipy(real_data):
    table = pd.read_csv(real_data / "brain/zhang_desimone7/spike_counts.csv")
    part = responses(table, table.filter(like="site_").to_numpy(float))
    tables, _ = measure(
        part, analyses=["selectivity", "decoding"], selectivity=Selectivity(alpha=0.05)
    )
    choosing = table[((table["repeat"].rank(method="dense") - 1) % 5).isin([0, 3])]
    groups = np.stack([rows.filter(like="site_") for _, rows in choosing.groupby("identity")])
    best = groups[groups.mean(axis=1).argmax(axis=0), :, np.arange(132)].T
    passed = stats.mannwhitneyu(best[None], groups, axis=1).pvalue < 0.05
    assert sorted(tables["selective_units"]["unit"]) == list(
        np.flatnonzero(passed.sum(axis=0) == 6)
    )
    (decoding,) = tables["decoding_summary"].to_dict("records")
    assert decoding["chance"] < decoding["across_low"] < decoding["across"] < decoding["same"]


def test_unnumbered_repeats_are_split_alike_in_single_and_double_precision():
    labels = trials().drop(columns="repeat")
    single = planted(labels).astype(np.float32)
    narrow, wide = (
        measure(responses(labels, values), targets=["cat"])[0]["unit_types"]
        for values in (single, single.astype(float))
    )
    assert len(narrow)
    assert narrow.equals(wide)
