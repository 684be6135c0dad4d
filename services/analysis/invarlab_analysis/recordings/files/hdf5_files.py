"""HDF5 files: rsatoolbox's, MATLAB's version 7.3, and plain ones."""

from pathlib import Path

import h5py
import numpy as np

from invarlab_analysis.recordings.files.matlab_files import NO_MATLAB_OBJECTS
from invarlab_analysis.recordings.files.variables import (
    DEEPEST,
    ENTRY_COST,
    Array,
    Budget,
    Node,
    Unread,
    cell,
    plain,
)
from invarlab_core.errors import InputError


def read_hdf5(path: Path, budget: Budget) -> dict[str, Node]:
    with h5py.File(path, "r", locking=False) as file:
        return _members(file, budget, 0)


def _members(group: h5py.Group, budget: Budget, depth: int) -> dict[str, Node]:
    members: dict[str, Node] = {}
    for name in group:
        link = group.get(name, getlink=True)
        if isinstance(link, h5py.ExternalLink):
            raise _points_elsewhere(name)
        if not isinstance(link, h5py.HardLink):
            members[name] = Unread("it is a link")
        elif not name.startswith("#"):  # MATLAB keeps the items of its cells there.
            members[name] = _node(group[name], budget, depth + 1)
    # rsatoolbox writes words as attributes.
    for name in group.attrs:
        if not name.startswith(("MATLAB_", "H5PATH")):
            members.setdefault(name, _array(np.asarray(group.attrs[name])))
    return members


def _points_elsewhere(name: str) -> InputError:
    return InputError(f"{name!r} points at another file. Save the data in one file.")


def _node(item: h5py.HLObject, budget: Budget, depth: int) -> Node:
    budget.spend([ENTRY_COST])
    if depth > DEEPEST:
        raise ValueError("its groups are nested too deeply")
    if "MATLAB_sparse" in item.attrs or "MATLAB_object_decode" in item.attrs:
        return NO_MATLAB_OBJECTS
    if isinstance(item, h5py.Group):
        members = _members(item, budget, depth)
        # rsatoolbox writes some lists as numbered members.
        numbers = [str(number) for number in range(len(members))]
        if members and members.keys() == set(numbers):
            return cell([members[number] for number in numbers], [len(numbers)])
        return members
    if not isinstance(item, h5py.Dataset) or item.shape is None or "MATLAB_empty" in item.attrs:
        return np.empty(0)
    if item.external or item.is_virtual:
        raise _points_elsewhere(item.name)
    budget.spend(max(item.shape, item.chunks or (), key=np.prod), item.dtype.itemsize)
    values = np.asarray(item[()])
    # MATLAB writes column-major, so its axes arrive reversed.
    if h5py.check_ref_dtype(item.dtype):
        items = [_node(item.file[each], budget, depth + 1) for each in values.T.flat]
        return cell(items, values.T.shape)
    if "MATLAB_class" not in item.attrs:
        return _array(values)
    if item.attrs["MATLAB_class"] in (b"char", "char"):
        rows = values.T.reshape(-1, len(values)).astype("<u2")
        return np.array([row.tobytes().decode("utf-16-le") for row in rows]).squeeze()
    return Unread("it is complex") if values.dtype.names else plain(values.T.squeeze())


def _array(values: Array) -> Node:
    if values.dtype.kind == "O" and all(isinstance(each, str | bytes) for each in values.flat):
        values = np.array(values.tolist())
    return plain(values)
