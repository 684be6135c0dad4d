"""Whole RSA studies, from patterns and recordings to tables, files and sections."""

import re

import numpy as np
import pandas as pd
import pytest
from pydantic import ValidationError
from rsatoolbox.inference import boot_noise_ceiling
from rsatoolbox.rdm import RDMs, load_rdm
from scipy import stats
from scipy.spatial.distance import pdist, squareform

from invarlab_analysis.populations.method import NetworkName
from invarlab_analysis.recordings.simulation import simulate
from invarlab_analysis.stats import rdm_comparisons
from invarlab_analysis.stats.products import Products
from invarlab_core.errors import InputError
from invarlab_core.specs.recording import Simulation
from invarlab_core.specs.rsa_study import RsaStudySpec
from tests.analysis.rsa_studies import (
    manifest_of,
    names,
    rdm_part,
    recording,
    responses_part,
    run_study,
)

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
EVERY_COMPARISON = ["spearman", "pearson", "kendall_tau_a", "whitened_cosine"]
N = 30
IDS = names(N)


def rdm(patterns):
    return pdist(patterns, "correlation")


def brain(rng, truth, subjects=8, region="IT"):
    ids = names(len(truth))
    return [
        rdm_part(
            region,
            f"s{s}",
            rdm(truth + rng.normal(size=truth.shape)),
            ids,
            rng.permutation(len(ids)),
        )
        for s in range(subjects)
    ]


def assert_gaps_are_explained(study):
    for name, column in [
        ("rsa_scores", "score"),
        ("rsa_scores", "p_above_zero_corrected"),
        ("rsa_scores", "p_below_ceiling_corrected"),
        ("rsa_subject_scores", "score"),
        ("rsa_ceilings", "lower_ci_low"),
    ]:
        rows = study.tables[name]
        assert rows.loc[rows[column].isna(), "note"].notna().all(), (name, column)
    for section in study.sections:
        cells = [cell for row in section.grid.rows for cell in row] if section.grid else []
        assert not re.search(r"\b(nan|None|undefined)\b", " ".join([section.finding, *cells]))


@pytest.fixture(scope="module")
def planted(tmp_path_factory):
    rng = np.random.default_rng(0)
    truth = rng.normal(size=(N, 40))
    layers = {
        f"layer{at}": truth * share + rng.normal(size=truth.shape) * (1 - share)
        for at, share in enumerate([0, 0.4, 1, 0.5], 1)
    } | {"dead": np.zeros((N, 3))}
    parts = brain(rng, truth) + brain(rng, rng.normal(size=truth.shape), 3, "V1 <é>")
    study = run_study(
        tmp_path_factory.mktemp("planted"),
        [recording(*parts)],
        {"../net": layers},
        manifest_of(IDS),
        rng.normal(size=(N, 50)),
        comparisons=EVERY_COMPARISON,
    )
    return study, layers, parts


def in_order(part):
    rows = [list(part.labels["id"]).index(name) for name in IDS]
    return squareform(part.matrix[np.ix_(rows, rows)], checks=False)


def test_every_layer_has_a_row_and_subjects_are_joined_by_id(planted):
    study, layers, parts = planted
    assert len(study.tables["rsa_scores"]) == 6 * 2 * 4
    assert set(study.rows("rsa_scores", model="pixels")["layer_index"]) == {0}
    where = {"layer": "layer2", "region": "IT", "comparison": "spearman"}
    expected = [stats.spearmanr(rdm(layers["layer2"]), in_order(p)).statistic for p in parts[:8]]
    assert list(study.rows("rsa_subject_scores", **where)["score"]) == pytest.approx(expected)
    assert study.row("rsa_scores", **where)["score"] == pytest.approx(np.mean(expected))
    assert_gaps_are_explained(study)


def test_the_planted_layer_is_found_and_reaches_the_ceiling(planted):
    study, *_ = planted
    for comparison in EVERY_COMPARISON:
        where = {"model": "../net", "region": "IT", "comparison": comparison}
        best, rows = study.row("rsa_best_layers", **where), study.rows("rsa_scores", **where)
        assert (best["layer"], best["share_of_draws"], best["n_layers"]) == ("layer3", 1, 4)
        assert best["held_out_score"] == pytest.approx(best["score"], abs=0.01)
        if comparison in ["whitened_cosine", "cka"]:
            assert rows["p_above_zero"].isna().all()
        else:
            assert rows["p_above_zero_corrected"].iloc[2] < 0.001
            below = rows["p_below_ceiling_corrected"] < 0.05
            assert list(below) == [True, True, False, True, False]
        assert "same response" in rows["note"].iloc[4]
    assert "layer3" in study.sections[0].finding


def test_rsatoolbox_loads_every_file(planted):
    study, layers, parts = planted
    assert all(re.fullmatch(r"rdms/\w[\w.-]+\.h5", name, re.ASCII) for name in study.artifacts)
    loaded = {name: load_rdm(str(path)) for name, path in study.artifacts.items()}
    assert len(loaded) == 4
    assert all(each.pattern_descriptors["id"] == IDS for each in loaded.values())
    network = loaded[study.row("rsa_rdms", layer="layer2")["file"]]
    assert network.rdm_descriptors["layer"] == list(layers)
    assert network.dissimilarity_measure == "correlation"
    assert network.subset("layer", "layer2").get_vectors()[0] == pytest.approx(
        rdm(layers["layer2"])
    )
    region = loaded[study.row("rsa_rdms", region="V1 <é>", subject="s0")["file"]]
    assert region.descriptors["region"] == "V1 <é>"
    assert region.get_vectors() == pytest.approx(np.array([in_order(p) for p in parts[8:]]))


def test_many_long_ids_with_accents_fit_in_a_file(tmp_path):
    ids = [f"café/{number:0>200}" for number in range(400)]
    pixels = np.random.default_rng(1).normal(size=(400, 5))
    study = run_study(
        tmp_path, networks={"a": {"1": pixels}}, manifest=manifest_of(ids), pixels=pixels
    )
    assert load_rdm(str(study.artifacts["rdms/pixels.h5"])).pattern_descriptors["id"] == ids
    assert list(study.tables) == ["rsa_rdms"]
    (section,) = study.sections
    assert "averaged" in section.plots[1].caption


def test_the_figures_are_drawn(planted):
    plots = [plot for section in planted[0].sections for plot in section.plots]
    assert len({plot.name for plot in plots}) == len(plots) == 5
    assert all(re.fullmatch(r"\w[\w.-]+", plot.name, re.ASCII) for plot in plots)
    assert b"Noise ceiling" in plots[1].picture.svg
    assert b"V1 &lt;" in plots[2].picture.svg


def test_a_subject_stays_out_of_the_other_regions_pool(planted):
    study, _, parts = planted
    ranks = np.array([stats.rankdata(in_order(part)) for part in parts[8:]])
    expected = [
        stats.spearmanr(ranks[np.arange(3) != s].mean(axis=0), in_order(part)).statistic
        for s, part in enumerate(parts[:8])
    ]
    found = study.row("rsa_regions", region="IT", comparison="spearman")
    assert found["score"] == pytest.approx(np.mean(expected))


def test_algonauts_it_against_the_stored_resnet_in_any_order(real_data, tmp_path):
    folder, ids, tables = real_data / "brain/algonauts78", names(78), []
    subjects = np.load(folder / "fmri_IT_RDMs.npz")["arr_0"]
    stored = np.load(folder / "resnet18_layer3.1.conv2.npz")
    (model,) = (stored[key] for key in stored.files if key in ("rdm", "arr_0"))
    model = squareform(model, checks=False) if model.ndim == 2 else model
    for rng in map(np.random.default_rng, [0, 1]):
        parts = [
            rdm_part("IT", str(s), squareform(each, checks=False), ids, rng.permutation(78))
            for s, each in enumerate(subjects)
        ]
        models = [recording(rdm_part("resnet18", None, model, ids, rng.permutation(78)))]
        study = run_study(tmp_path, [recording(*parts)], models=models)
        assert study.row("rsa_scores", model="resnet18")["score"] == pytest.approx(
            0.039710, abs=5e-7
        )
        squares = study.tables["rsa_subject_scores"]["score"] ** 2
        assert squares.mean() == pytest.approx(0.002116532, abs=5e-10)
        tables.append(study.tables["rsa_scores"])
    pd.testing.assert_frame_equal(*tables)
    ceiling = study.row("rsa_ceilings", region="IT")[["lower", "upper"]]
    assert tuple(ceiling) == pytest.approx(boot_noise_ceiling(RDMs(subjects), "spearman"))


def test_blocks_of_layers_change_nothing(tmp_path, monkeypatch):
    rng = np.random.default_rng(2)
    layers = dict(zip("abcde", rng.normal(size=(5, 10, 8)), strict=True))
    parts = brain(rng, layers["b"], 3) + brain(rng, layers["c"], 2, "V1")
    given = [recording(*parts)], {"net": layers}, manifest_of(names(10))
    whole = run_study(tmp_path, *given)
    monkeypatch.setattr(rdm_comparisons, "BLOCK_VALUES", 1000)
    for name, table in run_study(tmp_path, *given).tables.items():
        pair = (
            each.sort_values("region", kind="stable", ignore_index=True)
            for each in (table, whole.tables[name])
        )
        pd.testing.assert_frame_equal(*pair)


def test_sessions_are_averaged_within_a_subject(tmp_path):
    cells, ids = np.random.default_rng(3).random((3, 15)), names(6)
    cells[0, 2] = np.nan
    parts = [rdm_part("IT", "s", cells[at], ids, session=str(at)) for at in (0, 1)]
    models = [recording(rdm_part("idea", None, cells[2], ids))]
    row = run_study(tmp_path, [recording(*parts)], models=models).row("rsa_scores", model="idea")
    assert row["n_subjects"] == 1
    assert row["score"] == pytest.approx(stats.spearmanr(np.nanmean(cells[:2], 0), cells[2])[0])
    mixed = [
        rdm_part("IT", "s", cells[1], ids, session=measure, measure=measure)
        for measure in ("cosine", "crossnobis")
    ]
    with pytest.raises(InputError, match="cannot be averaged"):
        run_study(tmp_path, [recording(*mixed)])


@pytest.mark.parametrize("normalise", ["none", "center"])
def test_repeats_are_averaged_on_both_sides_and_give_cka(tmp_path, normalise):
    rng = np.random.default_rng(4)
    layer, voxels = rng.normal(1, 1, (2, 2, 8, 12))
    identities, repeats = names(8) * 2, ["1"] * 8 + ["2"] * 8
    manifest = manifest_of([f"file{at}" for at in range(16)]).assign(
        identity=identities, repeat=repeats
    )
    part = responses_part(
        "IT", None, voxels.reshape(16, -1), id=identities, identity=identities, repeat=repeats
    )
    networks = {"net": {"only": layer.reshape(16, -1)}}
    study = run_study(tmp_path, [recording(part)], networks, manifest, normalise=normalise)
    x, y = layer.mean(axis=0), voxels.mean(axis=0)
    centred = x - x.mean(axis=0), y - y.mean(axis=0)
    expected = stats.spearmanr(*map(rdm, centred if normalise == "center" else (x, y))).statistic
    assert study.row("rsa_scores", comparison="spearman")["score"] == pytest.approx(expected)
    grams = [(each @ each.T).ravel() for each in centred]
    assert study.row("rsa_scores", comparison="cka")["score"] == pytest.approx(
        1 - pdist(grams, "cosine")[0]
    )


def test_simulated_recordings_alone_say_so_everywhere(tmp_path):
    areas = {"EVC": {"invariance": 0}, "LOC": {"invariance": 1}}
    simulation = Simulation.model_validate(
        {"regions": areas, "subjects": 3, "runs": 3, "identities": 3, "channels": 30}
    )
    study = run_study(tmp_path, [simulate(simulation)], distance="crossnobis")
    assert set(study.tables) == {"rsa_rdms", "rsa_ceilings", "rsa_regions"}
    assert set(study.tables["rsa_rdms"]["distance"]) == {"crossnobis"}
    assert set(study.tables["rsa_ceilings"]["comparison"]) == {"spearman", "cka"}
    assert all(table["region"].str.endswith("(simulated)").all() for table in study.tables.values())
    assert all("(simulated)" in section.finding for section in study.sections)


def test_trial_numbers_are_not_conditions(tmp_path):
    values = np.random.default_rng(5).normal(size=(10, 6))
    part = responses_part(
        "IT", None, values, id=names(10), identity=list("abcde") * 2, run=list("1111122222")
    )
    study = run_study(tmp_path, [recording(part)], distance="crossnobis")
    row = study.row("rsa_rdms", region="IT")
    assert row["n_stimuli"] == 5
    assert "too few repeats to whiten" in row["note"]


@pytest.mark.parametrize(("n", "subjects"), [(2, 2), (3, 1), (4, 3), (5, 1), (5, 2), (9, 4)])
def test_degenerate_data_give_values_or_reasons(tmp_path, n, subjects):
    rng, ids = np.random.default_rng(6), names(n)
    good, flat = rng.normal(size=(2, n, 20))
    flat[0] = 3
    tiny = Products.of(1 + 1e-9 * good).matrix
    layers = {
        "good": good,
        "flat": flat,
        "dead": np.zeros((n, 4)),
        "one unit": good[:, :1],
        "one-hot": np.eye(n),
        "collapsed": Products.of_network(tiny, "float32", 20**0.5),
        "overflowed": Products(tiny * np.nan),
    }
    parts = [
        *brain(rng, good, subjects),
        rdm_part("IT", "constant", np.ones(n * (n - 1) // 2), ids),
        rdm_part("empty", None, np.full(n * (n - 1) // 2, np.nan), ids),
        responses_part("same", None, good, id=ids),
        responses_part("holed", None, flat, id=ids),
    ]
    study = run_study(
        tmp_path,
        [recording(*parts)],
        {"net": layers},
        manifest_of(ids),
        good,
        comparisons=EVERY_COMPARISON,
    )
    assert_gaps_are_explained(study)
    rows = study.rows("rsa_scores", model="net", region="IT", comparison="spearman")
    assert list(rows["score"].notna()) == [n > 2, n > 3] + [False] * 5
    assert rows["n_subjects"].iloc[0] == subjects * (n > 2)
    assert pd.notna(rows["p_above_zero"].iloc[0]) == (n > 4 or (n > 2 and subjects > 1))


def test_the_report_of_many_networks_and_regions_is_bounded(tmp_path):
    rng = np.random.default_rng(7)
    networks = {
        NetworkName("net", "random", seed, "random", "resnet"): dict(
            zip("ab", rng.normal(size=(2, 6, 9)), strict=True)
        )
        for seed in range(22)
    }
    parts = [part for at in range(7) for part in brain(rng, np.zeros((6, 9)), 2, f"area{at}")]
    study = run_study(
        tmp_path,
        [recording(*parts)],
        networks,
        manifest_of(names(6)),
        bootstrap={"over": "subjects"},
    )
    assert len(study.tables["rsa_scores"]) == 22 * 2 * 7
    assert len(study.sections[0].grid.rows) == 20
    assert sum(len(section.plots) for section in study.sections) == 6 * 2 + 1 + 3
    rows, finding = study.rows("rsa_scores", region="area0"), study.sections[0].finding
    p = stats.false_discovery_control(rows["p_above_zero"])[rows["score"].argmax()]
    assert "44 RDMs of 22 models" in finding
    assert f"p = {p:.2g} against 0" in finding


def test_what_cannot_be_joined_or_cross_validated_is_refused(tmp_path):
    cells, values = np.arange(10.0), np.random.default_rng(8).normal(size=(5, 4))
    first = recording(rdm_part("IT", None, cells, names(5)))
    other = recording(rdm_part("idea", None, cells, [*names(4), "stray"]), name="idea.npy")
    with pytest.raises(InputError, match=r"idea\.npy.*stray.*image4.*conditions of brain"):
        run_study(tmp_path, [first], models=[other])
    unlabelled = recording(rdm_part("idea", None, cells, list("12345")), in_stimulus_order=True)
    with pytest.raises(InputError, match="the study has none"):
        run_study(tmp_path, [first], models=[unlabelled])
    once = recording(responses_part("IT", None, values, id=names(5)))
    with pytest.raises(InputError, match="need runs or repeats"):
        run_study(tmp_path, [once], distance="crossnobis")
    by_identity = recording(
        responses_part("IT", None, values, id=list("abcde"), identity=list("abcde"))
    )
    with pytest.raises(InputError, match="no data of its own for 'image5'"):
        run_study(
            tmp_path, [by_identity], manifest=manifest_of(names(6)).assign(identity=list("abcdee"))
        )


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ({}, "give `models`, `recordings` or both"),
        ({"models": [{"name": "resnet18"}]}, "need `stimuli`"),
        ({"models": [{"name": "a"}], "stimuli": "s", "model_rdms": "m"}, "need `recordings`"),
        ({"recordings": "r", "noise": "none"}, "needs `distance: crossnobis`"),
    ],
)
def test_specs_that_ask_for_nothing_or_for_the_impossible(spec, message):
    with pytest.raises(ValidationError, match=message):
        RsaStudySpec.model_validate({"kind": "rsa"} | spec)
