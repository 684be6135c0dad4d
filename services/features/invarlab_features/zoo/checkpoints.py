"""Reading tensors from a checkpoint without running any of it, and loading them strictly."""

import pickle
import re
import zipfile
from collections import OrderedDict
from collections.abc import Collection, Mapping
from pathlib import Path

import safetensors.torch
import torch
from torch import Tensor, nn

from invarlab_core.errors import InputError
from invarlab_features.zoo.weight_files import require_size

State = dict[str, Tensor]

NESTS = ("state_dict", "model", "model_state_dict", "model_state", "net")
# Left by DataParallel, Lightning and torch.compile.
_WRAPPER = re.compile(r"(module|model|_orig_mod)\.")
_WAY_OUT = "save only the weights, with safetensors or torch.save(model.state_dict(), path)"


def read_checkpoint(file: Path, label: str, max_bytes: int) -> State:
    """The tensors may be mapped from the file, so they must not outlive it."""
    require_size(label, file.stat().st_size, max_bytes)
    try:
        contents = _read(file, label, max_bytes)
    except InputError:
        raise
    except Exception as error:  # A damaged file can raise anything.
        named = re.search(r"GLOBAL ([\w.]+)", str(error))
        cause = (
            f"holds a Python object ({named[1]}), and pickles are never run"
            if named and isinstance(error, pickle.UnpicklingError)
            else "is damaged, or is not a safetensors or PyTorch weights file"
        )
        raise InputError(f"{label} {cause}; {_WAY_OUT}", "weights") from error
    state = _tensors(contents, label)
    # A view can be far larger than the bytes behind it.
    require_size(label, sum(tensor.nbytes for tensor in state.values()), max_bytes)
    return state


def unwrapped(state: State, expected: Collection[str]) -> State:
    """Without the prefixes that wrappers put on every name, unless the network has them too."""
    state = {key.replace("._orig_mod.", "."): tensor for key, tensor in state.items()}
    while not any(key in expected for key in state):
        # Lightning saves the tensors of a loss or metric beside the network's; they stay extra.
        prefixes = {match[0] for key in state if (match := _WRAPPER.match(key))}
        if len(prefixes) != 1:
            break
        (prefix,) = prefixes
        shorter = {key.removeprefix(prefix): tensor for key, tensor in state.items()}
        if len(shorter) < len(state):
            break
        state = shorter
    return state


def load_strictly(network: nn.Module, state: State, label: str) -> None:
    own = network.state_dict(keep_vars=True)
    misshapen = {
        key: f"{key} is {list(tensor.shape)}, not {list(own[key].shape)}"
        for key, tensor in state.items()
        if key in own and tensor.shape != own[key].shape
    }
    fitting = OrderedDict(
        (key, tensor.to(own[key].device) if key in own else tensor)
        for key, tensor in state.items()
        if key not in misshapen
    )
    # MNASNet demands its version. Without theirs, other modules accept their old names too.
    fitting._metadata = {"": {"version": network._version}}  # type: ignore[attr-defined]
    result = network.load_state_dict(fitting, strict=False)
    faults = {
        "missing": [key for key in result.missing_keys if key not in misshapen],
        "extra": result.unexpected_keys,
        "of another shape": list(misshapen.values()),
    }
    if any(faults.values()):
        listed = "; ".join(f"{fault}: {some(keys)}" for fault, keys in faults.items() if keys)
        raise InputError(f"{label} does not fit the architecture. Tensors {listed}", "weights")


def some(names: list[str]) -> str:
    return ", ".join(names[:8]) + (f" and {len(names) - 8} more" if len(names) > 8 else "")


def _read(file: Path, label: str, max_bytes: int) -> object:
    with file.open("rb") as stream:
        start = stream.read(9)
    zipped = start.startswith(b"PK\x03\x04")
    if zipped:
        with zipfile.ZipFile(file) as archive:
            members = archive.infolist()
        require_size(label, sum(member.file_size for member in members), max_bytes)
        if any(member.filename.endswith("/constants.pkl") for member in members):
            raise InputError(
                f"{label} is TorchScript, which is a program and is never run; {_WAY_OUT}, "
                "or export the network to ONNX",
                "weights",
            )
        # Mapping takes the bytes as they lie, even those of a compressed member.
        zipped = all(member.compress_type == zipfile.ZIP_STORED for member in members)
    elif start[8:] == b"{":
        return safetensors.torch.load_file(file)
    return torch.load(file, map_location="cpu", weights_only=True, mmap=zipped)


def _tensors(contents: object, label: str) -> State:
    while isinstance(contents, dict):
        nests = [key for key in NESTS if isinstance(contents.get(key), Mapping)]
        if len(nests) > 1:
            both = " and ".join(nests)
            raise InputError(f"{label} has weights under {both}; keep only one", "weights")
        if not nests:
            break
        # Popping ends the search even in a dict that holds itself.
        contents = contents.pop(nests[0])
    if not isinstance(contents, Mapping) or not contents:
        raise InputError(f"{label} holds no named tensors; {_WAY_OUT}", "weights")
    others = [str(key) for key, value in contents.items() if not _is_weight(key, value)]
    if others:
        raise InputError(
            f"{label} has entries that are not plain tensors ({some(others)}), and no weights "
            f"under {', '.join(NESTS)}; {_WAY_OUT}",
            "weights",
        )
    return dict(contents)


def _is_weight(key: object, value: object) -> bool:
    return (
        isinstance(key, str)
        and isinstance(value, Tensor)
        and value.layout == torch.strided
        and not (value.is_meta or value.is_quantized or value.is_complex())
    )
