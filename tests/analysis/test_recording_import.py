import gzip
import io
import itertools
import json
import pickle
import struct
import zlib
from functools import partial

import h5py
import nibabel
import numpy as np
import pandas as pd
import pytest
from pydantic import ValidationError
from scipy.io import savemat
from scipy.spatial.distance import pdist, squareform
from scipy.stats import spearmanr

from invarlab_analysis.recordings import stored
from invarlab_analysis.recordings.importing import read_recording
from invarlab_analysis.recordings.joining import combine, join_to_stimuli
from invarlab_core.errors import InputError
from invarlab_core.settings import Limits
from invarlab_core.specs.recording import RecordingSpec

# Subject, identity, level, repeat and channel.
TRUTH = np.random.default_rng(0).normal(size=(2, 3, 2, 2, 7))
PATTERNS = TRUTH.reshape(2, 12, 7)
IDS = ["img1", "img2", "img10", "img11", "img12"]
LABELS = pd.MultiIndex.from_product(
    [["a2", "a10", "b"], [-45, 22.5], [1, 2]], names=["identity", "level", "repeat"]
).to_frame(index=False)
PAIRS = np.array([pdist(each[:5], "correlation") for each in PATTERNS])
RDMS = np.array([squareform(each) for each in PAIRS])
IN_ORDER = {"conditions": "stimulus_order"}
STACK = {"axes": ["subject", "condition", "condition"]}


@pytest.fixture
def read(tmp_path):
    """Uploads have no suffix, so only their bytes can tell their format."""

    def read(data, limits=None, name="it.dat", **keys):
        files = {"upload": data} | {key: keys[key] for key in ("mask", "labels") if key in keys}
        for number, (key, content) in enumerate(files.items()):
            keys[key] = str(number) * 64
            (tmp_path / keys[key]).write_bytes(content)
        spec = RecordingSpec(name=name, **keys)
        recording, summary = read_recording(spec, tmp_path.joinpath, limits or Limits())
        return recording, json.loads(json.dumps(summary, allow_nan=False))

    return read


def saved(write, *arguments, **options):
    write(file := io.BytesIO(), *arguments, **options)
    return file.getvalue()


npy, npz, mat = partial(saved, np.save), partial(saved, np.savez), partial(saved, savemat)


def csv(table, **options):
    return table.to_csv(**{"index": False} | options).encode()


def table(index=0, **columns):
    return LABELS.assign(**columns).join(pd.DataFrame(PATTERNS[index]).add_prefix("v"))


def cells(*items):
    return np.fromiter(items, dtype=object)


def hdf5(fill, **options):
    with h5py.File(file := io.BytesIO(), "w", **options) as root:
        fill(root)
    return file.getvalue()


def mat73(variables):
    """As MATLAB lays it out: reversed axes, UTF-16 text, and cells as references."""
    numbers = itertools.count()

    def put(group, name, value):
        if isinstance(value, dict):
            kind, item = "struct", group.create_group(name)
            for field, each in value.items():
                put(item, field, each)
        elif isinstance(value, str):
            codes = np.frombuffer(value.encode("utf-16-le"), "<u2")
            kind, item = "char", group.create_dataset(name, data=codes[:, None])
        elif (value := np.atleast_2d(value)).dtype == object:
            held = group.file.require_group("#refs#")
            references = [put(held, str(next(numbers)), each).ref for each in value.flat]
            references = np.array(references, dtype=h5py.ref_dtype).reshape(value.shape)
            kind, item = "cell", group.create_dataset(name, data=references.T)
        else:
            kind, item = "double", group.create_dataset(name, data=value.T.astype(float))
        item.attrs["MATLAB_class"] = np.bytes_(kind)
        return item

    data = hdf5(lambda root: [put(root, *each) for each in variables.items()], userblock_size=512)
    return b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM" + data[128:]


def nifti(values, affine=None):
    return nibabel.Nifti1Image(values, np.eye(4) if affine is None else affine).to_bytes()


def assert_patterns(recording, subjects=2):
    assert len(recording.parts) == subjects
    for part, truth in zip(recording.parts, PATTERNS, strict=False):
        np.testing.assert_allclose(part.values, truth, rtol=1e-14)
        assert part.labels["identity"].tolist() == LABELS["identity"].tolist()
        assert part.labels["level"].tolist() == ["-45", "-45", "22.5", "22.5"] * 3
        assert part.labels["repeat"].tolist() == ["1", "2"] * 6


BOTH = pd.concat([table(0, subject="s2"), table(1, subject="s10")])
SHUFFLED = BOTH.sample(frac=1, random_state=0)
NAMED = {"identities": ["a2", "a10", "b"], "levels": [-45.0, 22.5]}
FACTORS = ["subject", "identity", "level", "repeat", "channel"]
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


MASK = np.zeros((3, 4, 5), np.int16)
MASK[1, 2], MASK[2, 3] = 1, 1
BETAS = np.ones((3, 4, 5, 12))
BETAS[MASK > 0] = np.vstack([PATTERNS[0].T, np.zeros((1, 12)), np.full((2, 12), np.nan)])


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


class Trap:
    def __reduce__(self):
        return pytest.fail, ("A pickle was executed.",)


def test_a_pickle_stays_unread(read):
    data = npz(rdm=PAIRS[0], stimuli_name=IDS, meta=cells(Trap()))
    assert "pickled" in read(data)[1]["ignored"]["meta"]
    for bad, keys in [(data, {"variable": "meta"}), (pickle.dumps(Trap()), {})]:
        with pytest.raises(InputError, match="pickle"):
            read(bad, **keys)


@pytest.mark.parametrize("way", ["link", "storage", "virtual"])
def test_hdf5_reads_no_other_file(read, tmp_path, way):
    (other := tmp_path / "other").write_bytes(hdf5(lambda root: root.update(x=RDMS[0])))

    def point(root):
        if way == "link":
            root["x"] = h5py.ExternalLink(other, "x")
        elif way == "storage":
            root.create_dataset("x", (5, 5), "f8", external=[(other, 0, 200)])
        else:
            layout = h5py.VirtualLayout((5, 5), "f8")
            layout[:] = h5py.VirtualSource(other, "x", (5, 5))
            root.create_virtual_dataset("x", layout)

    with pytest.raises(InputError, match="points at another file"):
        read(hdf5(point), **IN_ORDER)


def overstated_mat(compressed):
    data = mat({"s": {"x": cells(*np.ones((3, 2)))}})
    body = data[128:].replace(struct.pack("<2i", 1, 3), struct.pack("<2i", 10**6, 10**6), 1)
    packed = zlib.compress(body)
    return data[:128] + (struct.pack("<2I", 15, len(packed)) + packed if compressed else body)


HUGE = {"descr": "<f8", "fortran_order": False, "shape": (10**6, 10**6)}
TOO_LARGE = {
    "npy": (saved(np.lib.format.write_array_header_1_0, HUGE), {}),
    "mat": (overstated_mat(False), {}),
    "compressed mat": (overstated_mat(True), {}),
    "hdf5": (hdf5(lambda root: root.create_dataset("x", HUGE["shape"], "f8", chunks=True)), {}),
    "nifti": (nifti(BETAS), {"mask": nifti(MASK), "limits": Limits(max_recording_values=100)}),
    "table": (csv(BOTH), {"limits": Limits(max_recording_values=100)}),
}


@pytest.mark.parametrize("form", TOO_LARGE)
def test_a_stated_size_past_the_limit_is_refused(read, form):
    with pytest.raises(InputError, match="INVARLAB_MAX_RECORDING_VALUES"):
        read(TOO_LARGE[form][0], **TOO_LARGE[form][1])


def test_a_simulation_is_summarised_as_one_and_limited():
    spec = RecordingSpec(simulate={"regions": {"IT": {"invariance": 1}}})
    summary = read_recording(spec, None, Limits())[1]
    assert (summary["simulated"], summary["regions"]) == (True, ["IT (simulated)"])
    with pytest.raises(InputError, match="32,000 values"):
        read_recording(spec, None, Limits(max_recording_values=1000))


MASKED = IN_ORDER | {"mask": nifti(MASK)}
REFUSED = [
    (npy(RDMS[0]), {}, "no labels.*`conditions: stimulus_order`"),
    (npy(RDMS), IN_ORDER, r"set `axes`.*\[\?, condition, condition\]"),
    (npy(PATTERNS[0]), IN_ORDER, r"\[condition, channel\] or \[channel, condition\]"),
    (npy(np.triu(RDMS[0])), IN_ORDER, r"\[condition, condition\] or \[condition, channel\]"),
    (npy(np.triu(RDMS)), IN_ORDER | STACK, "not symmetric"),
    (npy(1 - RDMS[0]), IN_ORDER, "1 on its diagonal.*`similarity: true`"),
    (npy(RDMS[0] / 2), IN_ORDER | {"similarity": True}, "0 on its diagonal"),
    (npy(PAIRS[0, :9]), IN_ORDER | {"variable": "array", "axes": ["pair"]}, "9 pairs"),
    (npy(RDMS[0]), IN_ORDER | STACK, "3 names, but 'array' is 5 × 5"),
    (npy(RDMS), STACK | {"conditions": IDS[:4]}, "'conditions' has 4 labels"),
    (npy(RDMS[0]), {"conditions": ["a", "b", "c", "d", "a"]}, "'a' twice"),
    (npy(RDMS), IN_ORDER | {"axes": ["rdm", "condition", "condition"]}, "one whole RDM"),
    (npy(PATTERNS), {"labels": csv(LABELS), "subjects": [1, 2]}, r"\[subject, condition, channel"),
    (
        npy(PATTERNS),
        {"labels": csv(LABELS.assign(subject=1)), "axes": ["subject", "condition", "channel"]},
        "12 labels for `subject`",
    ),
    (npy(TRUTH), {"axes": FACTORS}, "`identities`"),
    (npy(RDMS[0] * np.nan), IN_ORDER, "all of its values are missing"),
    (npz(evc=RDMS, it=RDMS), IN_ORDER, "set `variable`.*'evc' .*'it'"),
    (npz(evc=RDMS), {"variable": "ecv"}, "meant to be 'evc'"),
    (npz(d=RDMS[0], ids=IDS), IN_ORDER, "'ids' labels its conditions"),
    (npz(d=RDMS[0], ids=IDS), {"conditions": IDS}, "both 'ids' and 'conditions'"),
    (csv(BOTH.assign(trial=1)), {}, "'trial' would be read as a channel"),
    (csv(BOTH.drop(columns="subject")), {}, "repeat 1 of 'a2@-45' 2 times"),
    (csv(BOTH.assign(note="good")), {}, "'good' in column 'note'.*`ignore`"),
    (csv(BOTH).replace(b"s2", b"S2", 1), {}, "`subject` labels 'S2', 's2' differ only in case"),
    (b"id,v,w\na,1,2\nb,2,3\nTotal,3,5\n", {}, "line 4: 'Total' is a summary"),
    (csv(BOTH), {"subject": "s2"}, "names several subjects"),
    (csv(BOTH), IN_ORDER, "`conditions` does not apply"),
    (csv(BOTH), {"limits": Limits(max_table_bytes=99)}, "INVARLAB_MAX_TABLE_BYTES"),
    (b"identity,level,v\na,0,1\n,45,2\n", {}, "line 3: 'identity' is empty"),
    (b"id,v,w\na,,1\nb,1,\n", {}, "every channel .* lacks some value"),
    (nifti(BETAS), IN_ORDER, "need a `mask`"),
    (nifti(BETAS[:2]), MASKED, r"\(2, 4, 5\), and its mask \(3, 4, 5\)"),
    (nifti(BETAS, np.diag([-1, 1, 1, 1])), MASKED, "another affine"),
    (nifti(BETAS), {"mask": nifti(MASK), "labels": csv(LABELS[1:])}, "'labels' has 11 labels"),
    (nifti(BETAS)[:900], MASKED, "NIfTI file is damaged"),
    (npy(RDMS)[:200], {}, "npy file is damaged"),
    (npz(d=RDMS)[:200], {}, "zip file is damaged"),
    (mat({"d": RDMS})[:300], {}, "mat file is damaged"),
    (mat73({"d": RDMS})[:1500], {}, "hdf5 file is damaged"),
    (hdf5(lambda root: root.update(loop=root)), {}, "nested too deeply"),
]


@pytest.mark.parametrize(("data", "keys", "message"), REFUSED, ids=[each[2] for each in REFUSED])
def test_an_ambiguous_or_broken_file_names_the_cause(read, data, keys, message):
    with pytest.raises(InputError, match=rf"^it\.dat.*{message}"):
        read(data, **keys)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"upload": None}, "either `upload` or `simulate`"),
        ({"region": "IT", "regions": ["IT"]}, "not both"),
        ({"axes": ["subject", "condition"]}, "needs one of"),
        ({"axes": ["subject", "channel"]}, "need a `condition`"),
        ({"axes": ["level", "pair"]}, "other axes of RDMs"),
    ],
)
def test_a_spec_that_contradicts_itself_is_refused(keys, message):
    with pytest.raises(ValidationError, match=message):
        RecordingSpec(**{"upload": "0" * 64} | keys)


def test_a_stored_recording_comes_back_the_same(read, tmp_path, monkeypatch):
    path = tmp_path / "stored"
    for recording, _ in (read(csv(BOTH)), read(npy(RDMS), measure="x", **STACK, **IN_ORDER)):
        stored.write_recording(recording, path)
        loaded = stored.load_recording(path)
        assert vars(loaded) | {"parts": None} == vars(recording) | {"parts": None}
        for before, after in zip(recording.parts, loaded.parts, strict=True):
            pd.testing.assert_frame_equal(before.labels, after.labels)
            np.testing.assert_equal(vars(before) | {"labels": 0}, vars(after) | {"labels": 0})
    monkeypatch.setattr(stored, "FORMAT_VERSION", 2)
    with pytest.raises(InputError, match="Import it again"):
        stored.load_recording(path)


@pytest.fixture
def real(read, real_data):
    return lambda name, **keys: read((real_data / "brain" / name).read_bytes(), **keys)[0]


def test_macaque_it_from_its_table_and_from_rsatoolbox(real):
    (part,) = real("zhang_desimone7/spike_counts.csv").parts
    means = pd.DataFrame(part.values).groupby([part.labels.level, part.labels.identity]).mean()
    within = [means.loc["upper"].corrwith(means.loc[t], axis=1).mean() for t in ("middle", "lower")]
    assert within == pytest.approx([0.909310, 0.895030], abs=1e-6)
    names = {"identity": "object", "level": "position"}
    (other,) = real("formats/rsatoolbox_dataset_zd7.hdf5", label_variables=names).parts
    np.testing.assert_array_equal(other.values, part.values)


def test_human_it_from_matlab_and_from_rsatoolbox(real):
    matlab = real("kriegeskorte92/92_brainRDMs.mat", **IN_ORDER).parts
    toolbox = real("formats/rsatoolbox_rdms_hIT92.hdf5", **IN_ORDER).parts
    assert len(matlab) == 8
    for one, other in zip(matlab, toolbox, strict=True):
        assert (one.region, one.subject, one.session) == ("hIT", other.subject, other.session)
        np.testing.assert_allclose(one.matrix, other.matrix, atol=1e-6)
    axes = ["region", "condition", "condition"]
    models = real("kriegeskorte92/92_modelRDMs.mat", axes=axes, **IN_ORDER).parts
    assert set(np.unique({part.region: part.matrix for part in models}["animacy"])) == {0, 1}


def test_algonauts_and_net2brain(real):
    ids = [f"image_{number:02}" for number in range(1, 79)]
    manifest = pd.DataFrame({"id": ids, "identity": ids, "class": "images"})
    brain = join_to_stimuli(real("algonauts78/fmri_IT_RDMs.npz", **STACK, **IN_ORDER), manifest)
    (model,) = real("algonauts78/resnet18_layer3.1.conv2.npz", **IN_ORDER).parts
    scores = [spearmanr(squareform(p.matrix), squareform(model.matrix))[0] for p in brain.parts]
    assert np.mean(scores) == pytest.approx(0.039710, abs=1e-6)
    (condensed,) = real("formats/net2brain_model_rdm_new.npz").parts
    assert condensed.labels["id"].tolist() == brain.parts[0].labels["id"].tolist() == ids


def test_betas_in_cells_of_different_sizes(real):
    parts = real(
        "formats/pcm_finger7T_betas_v5.mat",
        variable="Y",
        axes=["subject", "condition", "channel"],
        label_variables={"id": "condVec", "run": "partVec"},
    ).parts
    assert [part.values.shape for part in parts[:2]] == [(40, 1946), (35, 1657)]
    assert [part.labels["run"].nunique() for part in parts] == [8, 7, 7, 7, 8, 8, 8]
