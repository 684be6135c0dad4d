"""Scratch folders that do not outlive a killed process for long, and space that is reserved."""

import errno
import fcntl
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

_PREFIX = "invarlab-scratch-"


@contextmanager
def scratch_folder(parent: Path | None) -> Iterator[Path]:
    """It is locked while in use, and the kernel frees the lock of a killed process."""
    with tempfile.TemporaryDirectory(prefix=_PREFIX, dir=parent) as folder, _locked(folder):
        # Only now may a sweep consider it.
        (content := Path(folder, "content")).mkdir()
        yield content


def sweep_scratch(parent: Path | None) -> None:
    """Remove the folders of processes that have died."""
    for content in scratch_root(parent).glob(f"{_PREFIX}*/content"):
        with suppress(OSError), _locked(content.parent):
            shutil.rmtree(content.parent)


def reserved_file(parent: Path | None, n_bytes: int) -> IO[bytes] | None:
    """A nameless file whose blocks are already its own, or None where they are not to be had."""
    if n_bytes > free_bytes(parent):
        return None
    file = tempfile.TemporaryFile(dir=parent)  # noqa: SIM115 (the caller closes it)
    try:
        # macOS has no such call.
        if n_bytes and hasattr(os, "posix_fallocate"):
            os.posix_fallocate(file.fileno(), 0, n_bytes)
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            file.close()
            return None
    return file


def free_bytes(parent: Path | None) -> int:
    return shutil.disk_usage(scratch_root(parent)).free


def scratch_root(parent: Path | None) -> Path:
    return parent or Path(tempfile.gettempdir())


@contextmanager
def _locked(folder: str | Path) -> Iterator[None]:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        yield
    finally:
        os.close(descriptor)
