import numpy as np
import pandas as pd
import pytest

from invarlab_analysis.recordings.joining import combine, join_to_stimuli
from invarlab_analysis.recordings.recording import PATTERN_LABELS, Rdm, Recording, Responses
from invarlab_core.errors import InputError


def photographs(*files):
    ids = [file.rpartition(".")[0] for file in files]
    return pd.DataFrame({"id": ids, "class": "things", "identity": ids, "file": files})


def recording(in_order=False, name="it.csv", subject=None, **columns):
    labels = pd.DataFrame(dict.fromkeys(PATTERN_LABELS) | columns, dtype=object)
    values = np.arange(2.0 * len(labels)).reshape(-1, 2)
    return Recording(name, False, [Responses("IT", subject, labels, values, ["a", "b"])], in_order)


def joined(manifest, **columns):
    return join_to_stimuli(recording(**columns), manifest).parts[0].labels


PHOTOGRAPHS = photographs("set/01.png", "set/car_22.5.png", "set/car_22.7.png")
TURNED = pd.DataFrame(
    [
        (f"{s}_{t}_{r}", "toys", s, float(t), r)
        for s in ("01", "b")
        for t in (0, 45)
        for r in (1, 2)
    ],
    columns=["id", "class", "identity", "level", "repeat"],
)


@pytest.mark.parametrize(
    "ids",
    [
        ["set/car_22.7", "set/01", "set/car_22.5"],
        ["set/car_22.7.png", "set/01.png", "set/car_22.5.png"],
        ["car_22.7.png", "01.png", "car_22.5.png"],
        ["car_22.7", "1", "car_22.5"],
        ["Car_22.7.PNG", "1.0", r"C:\lab\set\car_22.5.png"],
    ],
)
def test_any_spelling_and_order_joins_by_name(ids):
    labels = joined(PHOTOGRAPHS, id=ids)
    assert labels["id"].tolist() == ["set/car_22.7", "set/01", "set/car_22.5"]
    assert labels["class"].tolist() == ["things"] * 3
    assert labels["level"].tolist() == [None] * 3


def test_an_exact_name_comes_before_a_loose_one():
    assert joined(photographs("01.png", "1.png"), id=["1", "01"])["id"].tolist() == ["1", "01"]


@pytest.mark.parametrize("ids", [None, ["7", "8", "9", "10", "11"]])
def test_identity_and_level_join_to_the_first_of_repeated_images(ids):
    labels = joined(
        TURNED, id=ids, identity=["b", "1", "b", "1", "b"], level=["45", "0", "0", "45", "45"]
    )
    assert labels["id"].tolist() == ["b_45_1", "01_0_1", "b_0_1", "01_45_1", "b_45_1"]
    assert labels["identity"].tolist() == ["b", "01", "b", "01", "b"]


def test_ids_bring_their_identity_and_level():
    labels = joined(TURNED, id=["b_45_2", "b_0_1", "01_45_1", "01_0_2"], run="3")
    assert labels.iloc[0].tolist() == ["b_45_1", "b", "45", "toys", "3", None]


def test_data_in_a_stated_order_joins_by_position():
    labels = joined(TURNED, in_order=True, id=["1", "2", "3", "4", "1"])
    assert labels["id"].tolist() == ["01_0_1", "01_45_1", "b_0_1", "b_45_1", "01_0_1"]
    with pytest.raises(InputError, match="3 conditions and the stimuli have 4"):
        joined(TURNED, in_order=True, id=["1", "2", "3"])


@pytest.mark.parametrize(
    ("manifest", "ids", "message"),
    [
        (PHOTOGRAPHS, ["01", "car_22.5"], "no data for 'set/car_22.7'"),
        (PHOTOGRAPHS, ["01", "car_22.5", "car_22.7", "rest"], "no stimulus is named 'rest'"),
        (PHOTOGRAPHS, ["01", "car_22.5", "set/cra_22.7"], "meant to be 'set/car_22.7'"),
        (photographs("01.png", "02.png"), ["0", "1"], "named '0'.* no data for '02'"),
        (photographs("cats/1.png", "dogs/1.png"), ["1"], "any of 'cats/1', 'dogs/1'"),
        (photographs("dogs/1.png"), ["cats/1.png"], "no stimulus is named 'cats/1.png'"),
        (photographs("1.png"), ["cats/1", "dogs/1"], "'cats/1' and 'dogs/1' both name '1'"),
    ],
)
def test_a_missing_extra_or_ambiguous_id_is_named(manifest, ids, message):
    with pytest.raises(InputError, match=rf"it\.csv, region 'IT': .*{message}"):
        joined(manifest, id=ids)


def test_labels_that_contradict_the_manifest_are_refused():
    with pytest.raises(InputError, match="'b_0_1' is 'b@45' here, and 'b@0' in the stimuli"):
        joined(TURNED, id=["b_0_1"], identity=["b"], level=["45"])


def test_an_rdm_has_one_row_for_each_condition():
    rdm = Rdm("IT", None, None, TURNED[["id"]], 1 - np.eye(8), None)
    with pytest.raises(InputError, match="several rows for '01@0'"):
        join_to_stimuli(Recording("it.npy", False, [rdm]), TURNED)


def test_files_are_pooled_but_no_subject_counts_twice():
    first, second = (recording(name=f"{s}.csv", subject=s, id=["a"]) for s in ("s1", "s2"))
    assert [part.subject for part in combine([first, second])] == ["s1", "s2"]
    with pytest.raises(InputError, match=r"s1\.csv and again\.csv hold region 'IT', subject 's1'"):
        combine([first, second, recording(name="again.csv", subject="s1", id=["a"])])
    sessions = [Rdm("IT", "s1", each, TURNED, 1 - np.eye(8), None) for each in "12"]
    assert len(combine([Recording("it.mat", False, sessions)])) == 2


def test_an_id_never_overrules_a_contradicting_identity():
    named = photographs("01.png", "02.png").assign(identity=["car", "face"])
    with pytest.raises(InputError, match="'face' here, and 'car' in the stimuli"):
        joined(named, id=["1", "2"], identity=["face", "car"])
    assert list(joined(named, id=["2", "1"], identity=["face", "car"])["id"]) == ["02", "01"]
    bare = joined(photographs("01.png", "02.png"), id=["2", "1"], identity=["face", "car"])
    assert list(bare["id"]) == ["02", "01"]


def test_different_images_with_one_repeat_number_are_not_averaged():
    manifest = photographs("a_0.png", "a_90.png").assign(identity="a", repeat=1)
    with pytest.raises(InputError, match="'a_0' and 'a_90' have the same identity"):
        joined(manifest, id=["a_0", "a_90"])
