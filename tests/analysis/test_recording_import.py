import gzip
import json

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import squareform

from invarlab_analysis.recordings import stored
from invarlab_analysis.recordings.joining import combine
from invarlab_core.errors import InputError
from tests.analysis.recording_files import (
    BETAS,
    BOTH,
    FACTORS,
    IDS,
    IN_ORDER,
    LABELS,
    MASK,
    PAIRS,
    PATTERNS,
    RDMS,
    STACK,
    TRUTH,
    cells,
    csv,
    mat,
    mat73,
    nifti,
    npy,
    npz,
    saved,
    table,
)


def assert_patterns(recording, subjects=2):
    assert len(recording.parts) == subjects
    for part, truth in zip(recording.parts, PATTERNS, strict=False):
        np.testing.assert_allclose(part.values, truth, rtol=1e-14)
        assert part.labels["identity"].tolist() == LABELS["identity"].tolist()
        assert part.labels["level"].tolist() == ["-45", "-45", "22.5", "22.5"] * 3
        assert part.labels["repeat"].tolist() == ["1", "2"] * 6


SHUFFLED = BOTH.sample(frac=1, random_state=0)
NAMED = {"identities": ["a2", "a10", "b"], "levels": [-45.0, 22.5]}
VECTORS = {"identity": LABELS["identity"].to_numpy(str), "level": LABELS["level"].to_numpy("f4")}
MATLAB_CELLS = {
    "data": {"Y": cells(*PATTERNS), "object": cells(*[cells(*LABELS["identity"])] * 2)},
    "angle": LABELS["level"].to_numpy(),
    "repeat": LABELS["repeat"].to_numpy(),
}
CELL_KEYS = {
    "axes": ["subject", "condition", "channel"],
    "label_variables": {"identity": "object", "level": "angle"},
}
RESPONSES = {
    "csv": (csv(BOTH), {}),
    "any row order, with row numbers": (csv(SHUFFLED, index=True), {}),
    "decimal commas": (csv(SHUFFLED.rename(columns=str.upper), sep=";", decimal=","), {}),
    "xlsx": (saved(SHUFFLED.to_excel, index=False, startrow=2, engine="openpyxl"), {}),
    "other headers": (
        csv(BOTH.rename(columns={"level": "Angle"}).assign(rt=0.4)),
        {"label_variables": {"level": "Angle"}, "ignore": ["RT"]},
    ),
    "npy by factors": (npy(TRUTH), NAMED | {"axes": FACTORS}),
    "npy reversed": (npy(TRUTH.T), NAMED | {"axes": FACTORS[::-1]}),
    "npy with labels": (
        npy(PATTERNS.transpose(2, 0, 1)[None]),
        {"labels": csv(LABELS), "axes": ["channel", "subject", "condition"]},
    ),
    "npz": (
        npz(
            x=PATTERNS.reshape(24, 7).T,
            **{name: np.array(BOTH[name].tolist()) for name in [*LABELS, "subject"]},
        ),
        {},
    ),
    "mat": (mat({"x": TRUTH}, do_compression=True), NAMED | {"axes": FACTORS}),
    "mat 7.3": (mat73({"x": TRUTH}), NAMED | {"axes": FACTORS}),
    "mat cells": (mat(MATLAB_CELLS), CELL_KEYS),
    "mat 7.3 cells": (mat73(MATLAB_CELLS), CELL_KEYS),
}


@pytest.mark.parametrize("form", RESPONSES)
def test_responses_are_the_same_in_every_format(read, form):
    recording, summary = read(RESPONSES[form][0], **RESPONSES[form][1])
    assert_patterns(recording)
    counts = [summary[f"n_{key}"] for key in ("regions", "subjects", "conditions", "repeats")]
    assert (summary["kind"], summary["simulated"], counts) == ("responses", False, [1, 2, 6, 2])


NAMES = cells("IT | s1 | Session: 1", "IT | s2 | Session: 1")
TOOLBOX = np.rec.fromarrays([cells(*RDMS), NAMES, cells(*np.eye(3)[:2])], names="RDM,name,color")
SQUARES = pd.concat(
    pd.DataFrame(rdm, columns=IDS).iloc[:, ::-1].assign(id=IDS, subject=subject)
    for subject, rdm in enumerate(RDMS)
)
ONE_TRIANGLE = np.where(np.tri(5), np.nan, RDMS)
MATRICES = {
    "square": (npy(RDMS), {"conditions": IDS, "subjects": [1, 2]}),
    "condensed": (npz(rdm=PAIRS, ids=IDS, subjects=["s1", "s2"]), {}),
    "one triangle": (npy(ONE_TRIANGLE), STACK | {"conditions": IDS}),
    "correlations": (npy(1 - RDMS), STACK | {"conditions": IDS, "similarity": True}),
    "condensed correlations": (
        npy(1 - PAIRS),
        {"axes": ["subject", "pair"], "conditions": IDS, "similarity": True},
    ),
    "mat, stacked last": (mat({"d": RDMS.T, "ids": IDS, "subjects": cells("s1", "s2")}), {}),
    "struct array": (mat({"RDMs": TOOLBOX, "ids": cells(*IDS)}), {}),
    "7.3 struct array": (
        mat73({"RDMs": {name: TOOLBOX[name] for name in TOOLBOX.dtype.names}}),
        {"labels": csv(pd.DataFrame({"id": IDS}))},
    ),
    "cell of structs": (
        mat({"s": cells(*({"d": rdm, "subject": n} for n, rdm in enumerate(RDMS))), "id": IDS}),
        {},
    ),
    "table": (csv(SQUARES), {}),
}


@pytest.mark.parametrize("form", MATRICES)
def test_rdms_are_the_same_in_every_format(read, form):
    recording, summary = read(MATRICES[form][0], **MATRICES[form][1])
    np.testing.assert_allclose([part.matrix for part in recording.parts], RDMS, atol=1e-15)
    assert (summary["kind"], summary["conditions"], summary["n_subjects"]) == ("rdms", IDS, 2)


def test_the_axes_of_a_7_3_cell_array_are_matlabs(read):
    grid = cells(*(RDMS[0] * scale for scale in range(1, 7))).reshape(2, 3)
    for write in (mat, mat73):
        keys = IN_ORDER | {"axes": ["subject", "session", "condition", "condition"]}
        parts = read(write({"d": grid}), **keys)[0].parts
        assert [part.subject + part.session for part in parts] == [
            "11",
            "12",
            "13",
            "21",
            "22",
            "23",
        ]
        np.testing.assert_allclose([part.matrix for part in parts], list(grid.flat))


def test_files_written_by_rsatoolbox(read, tmp_path):
    from rsatoolbox.data import Dataset
    from rsatoolbox.rdm import RDMs

    regions = {"roi": ["V1"] * 3 + ["IT"] * 4}
    Dataset(PATTERNS[0], {"subj": "s7"}, VECTORS, regions).save(str(tmp_path / "a"), "hdf5")
    it, v1 = read((tmp_path / "a").read_bytes())[0].parts
    assert (it.region, it.subject, it.channels) == ("IT", "s7", ["4", "5", "6", "7"])
    np.testing.assert_array_equal(np.sort(v1.values, axis=0), np.sort(PATTERNS[0, :, :3], axis=0))

    rdms = RDMs(PAIRS, "cosine", {"roi": "IT"}, {"subj": [3, 4]}, {"conds": IDS})
    rdms.save(str(tmp_path / "b"), "hdf5")
    recording, summary = read((tmp_path / "b").read_bytes())
    np.testing.assert_array_equal([part.matrix for part in recording.parts], RDMS)
    understood = [summary[key] for key in ("measure", "regions", "subjects", "conditions")]
    assert understood == ["cosine", ["IT"], ["3", "4"], IDS]


def test_nifti_betas_inside_a_mask(read):
    recording, summary = read(gzip.compress(nifti(BETAS)), mask=nifti(MASK), labels=csv(LABELS))
    assert_patterns(recording, subjects=1)
    masked = {each["reason"]: each["examples"] for each in summary["masked"]}
    assert masked == {"0 in every volume": ["2,3,2"], "no value in any pattern": ["2,3,3", "2,3,4"]}

    atlas = nifti(MASK * np.arange(3, dtype=np.int16)[:, None, None])
    parts = read(nifti(BETAS), mask=atlas, mask_regions={1: "A", 2: "B"}, **IN_ORDER)[0].parts
    np.testing.assert_array_equal(np.hstack([part.values for part in parts]), PATTERNS[0])
    with pytest.raises(InputError, match=r"'1', '2'.*`mask_regions`"):
        read(nifti(BETAS), mask=atlas, **IN_ORDER)


def test_degenerate_data_is_masked_and_stated(read):
    wide, narrow = table(0, region="wide"), table(1, region="narrow").drop(columns=["v5", "v6"])
    wide.loc[3, "v0"], wide.loc[4, "v1"] = np.nan, np.inf
    narrow.loc[0, "v0":], narrow.loc[1, "v0":] = np.nan, 3.0
    recording, summary = read(csv(pd.concat([wide, narrow])))
    assert [part.values.shape for part in recording.parts] == [(11, 5), (12, 5)]
    np.testing.assert_array_equal(recording.parts[1].values, PATTERNS[0, :, 2:])
    assert [(each["part"], each["reason"], each["examples"]) for each in summary["masked"]] == [
        ("region 'narrow'", "no value in any channel", ["a2@-45"]),
        ("region 'narrow'", "no value in any pattern", ["v5", "v6"]),
        ("region 'wide'", "NaN or infinite in some patterns", ["v0", "v1"]),
    ]
    assert [part["n_constant_patterns"] for part in summary["parts"]] == [1, 0]

    gap = np.where(np.arange(10) == 4, np.nan, PAIRS[0])
    recording, summary = read(npy(gap), conditions=IDS)
    np.testing.assert_array_equal(recording.parts[0].matrix, squareform(gap))
    assert summary["masked"][0]["examples"] == ["img2 × img10"]


def test_unnumbered_repeats_do_not_depend_on_row_order(read):
    first, second = (
        read(csv(rows.drop(columns="repeat")))[0].parts[0] for rows in (BOTH, SHUFFLED)
    )
    np.testing.assert_array_equal(first.values, second.values)
    assert first.labels["repeat"].tolist() == ["1", "2"] * 6


def test_sessions_are_runs_and_classes_keep_their_exemplars_apart(read):
    rows = b"class,identity,level,session,run,v\ncar,1,0,1,1,5\nface,1,0,2,1,6\n"
    labels = read(rows)[0].parts[0].labels
    assert labels[["identity", "run"]].to_numpy().tolist() == [["car/1", "1/1"], ["face/1", "2/1"]]


def test_files_of_one_subject_each_make_one_region(read):
    files = [read(csv(table(n, subject=n)), name=f"s{n}.csv")[0] for n in (0, 1)]
    assert [part.region for part in combine(files)] == ["brain", "brain"]
    assert read(csv(BOTH), name="LOC.csv")[1]["regions"] == ["LOC"]


def test_a_table_of_labels_joins_by_id_where_the_data_has_ids(read):
    labels = csv(pd.DataFrame({"id": IDS, "class": list("abcde")})[::-1])
    for data in (npz(rdm=RDMS[0], ids=IDS), csv(SQUARES)):
        assert read(data, labels=labels)[0].parts[0].labels["class"].tolist() == list("abcde")


def test_a_large_region_has_a_small_summary(read):
    values = np.random.default_rng(0).normal(size=(200, 10_000)).astype(np.float32)
    values[0, ::2] = np.nan
    recording, summary = read(npy(values), axes=["condition", "channel"], **IN_ORDER)
    np.testing.assert_array_equal(recording.parts[0].values, values[:, 1::2])
    assert (summary["n_conditions"], summary["masked"][0]["count"]) == (200, 5000)
    assert len(json.dumps(summary)) < 3000


def test_a_stored_recording_comes_back_the_same(read, tmp_path, monkeypatch):
    path = tmp_path / "stored"
    single = read(npy(PATTERNS[0].astype(">f4")), axes=["condition", "channel"], **IN_ORDER)
    assert single[0].parts[0].values.dtype == np.float32
    rdms = read(npy(RDMS), measure="x", **STACK, **IN_ORDER)
    for recording, _ in (read(csv(BOTH)), single, rdms):
        stored.write_recording(recording, path)
        loaded = stored.load_recording(path)
        assert vars(loaded) | {"parts": None} == vars(recording) | {"parts": None}
        for before, after in zip(recording.parts, loaded.parts, strict=True):
            pd.testing.assert_frame_equal(before.labels, after.labels)
            np.testing.assert_equal(vars(before) | {"labels": 0}, vars(after) | {"labels": 0})
    monkeypatch.setattr(stored, "FORMAT_VERSION", 2)
    with pytest.raises(InputError, match="Import it again"):
        stored.load_recording(path)
