"""The files of an uploaded zip, read in place. Nothing is ever unpacked to a path."""

import stat
import unicodedata
import zipfile
import zlib
from dataclasses import dataclass
from pathlib import PurePosixPath, PureWindowsPath
from typing import IO

from invarlab_core.errors import InputError
from invarlab_core.settings import Limits
from invarlab_renderer.collections.problems import refuse_any

_ENCRYPTED = 0x1
# An entry that lies about its size is cut off only under these methods.
_BOUNDED_METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, ValueError)


@dataclass(frozen=True)
class Member:
    path: PurePosixPath
    info: zipfile.ZipInfo


class Archive:
    """`read` may be called from several threads."""

    def __init__(self, file: IO[bytes], limits: Limits) -> None:
        try:
            self._zip = zipfile.ZipFile(file)
        except _DAMAGE as error:
            raise InputError(f"The upload is not a zip, or is damaged: {error}") from error
        entries = self._zip.infolist()
        files = [info for info in entries if not info.filename.endswith(("/", "\\"))]
        _check_limits(files, limits)
        refuse_any(
            "The zip has entries that are refused",
            [f"{info.filename}: {fault}" for info in entries if (fault := _fault(info))],
        )
        self.members = [Member(_path(info), info) for info in files]

    def read(self, member: Member) -> bytes:
        if member.info.compress_type not in _BOUNDED_METHODS:
            raise InputError("it is compressed with a method other than Deflate; zip it again")
        try:
            with self._zip.open(member.info) as stream:
                return stream.read(member.info.file_size)
        except _DAMAGE as error:
            raise InputError(f"the zip is damaged here: {error}") from error


def _path(info: zipfile.ZipInfo) -> PurePosixPath:
    return PurePosixPath(unicodedata.normalize("NFC", info.filename.replace("\\", "/")))


def _fault(info: zipfile.ZipInfo) -> str | None:
    path = PureWindowsPath(info.filename)
    if path.root or ".." in path.parts:
        return "its path is absolute or contains `..`"
    if stat.S_ISLNK(info.external_attr >> 16):
        return "it is a link; put the file itself in the zip"
    if info.flag_bits & _ENCRYPTED:
        return "it is encrypted; make the zip without a password"
    if info.header_offset < 0:
        return "the zip is damaged here"
    return None


def _check_limits(files: list[zipfile.ZipInfo], limits: Limits) -> None:
    if len(files) > limits.max_files:
        raise InputError(
            f"The zip holds {len(files):,} files, and the limit is {limits.max_files:,} "
            "(INVARLAB_MAX_FILES)"
        )
    unpacked = sum(info.file_size for info in files)
    if unpacked > limits.max_unpacked_bytes:
        raise InputError(
            f"The zip unpacks to {unpacked:,} bytes, and the limit is "
            f"{limits.max_unpacked_bytes:,} (INVARLAB_MAX_UNPACKED_BYTES)"
        )
