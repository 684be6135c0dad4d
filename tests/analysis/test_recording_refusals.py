import pickle
import struct
import zlib

import h5py
import numpy as np
import pytest
from pydantic import ValidationError

from invarlab_analysis.recordings.importing import read_recording
from invarlab_core.errors import InputError
from invarlab_core.settings import Limits
from invarlab_core.specs.recording import RecordingSpec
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
    hdf5,
    mat,
    mat73,
    nifti,
    npy,
    npz,
    saved,
)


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
