"""Known responses and RDMs, and writers of each format."""

import io
import itertools
from functools import partial

import h5py
import nibabel
import numpy as np
import pandas as pd
from scipy.io import savemat
from scipy.spatial.distance import pdist, squareform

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


BOTH = pd.concat([table(0, subject="s2"), table(1, subject="s10")])
FACTORS = ["subject", "identity", "level", "repeat", "channel"]
MASK = np.zeros((3, 4, 5), np.int16)
MASK[1, 2], MASK[2, 3] = 1, 1
BETAS = np.ones((3, 4, 5, 12))
BETAS[MASK > 0] = np.vstack([PATTERNS[0].T, np.zeros((1, 12)), np.full((2, 12), np.nan)])
