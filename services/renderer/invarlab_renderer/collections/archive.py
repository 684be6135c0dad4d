"""The files of an uploaded zip, read in place. Nothing is ever unpacked to a path."""

import os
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
_ZIP64_TAIL_BYTES = 98
# An entry that lies about its size is cut off only under these methods.
_BOUNDED_METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, ValueError)


@dataclass(frozen=True, eq=False)
class Member:
    path: PurePosixPath
    info: zipfile.ZipInfo


class Archive:
    """`read` may be called from several threads."""

    def __init__(self, file: IO[bytes], limits: Limits) -> None:
        declared = _declared_count(file)
        _check_count(declared, limits)
        try:
            # macOS writes UTF-8 without saying so; a code page would garble it silently.
            self._zip = zipfile.ZipFile(file, metadata_encoding="utf-8")
        except UnicodeDecodeError as error:
            name = error.object.decode(errors="replace")
            raise InputError(
                f"The name {name!r} in the zip is not UTF-8. Give the folder instead of the zip."
            ) from error
        except _DAMAGE as error:
            raise InputError(f"The upload is not a zip, or is damaged: {error}") from error
        entries = self._zip.infolist()
        files = [info for info in entries if not info.filename.endswith(("/", "\\"))]
        if len(entries) < declared:
            raise InputError(f"The zip is damaged: it lists {len(entries)} of {declared} entries")
        _check_count(len(entries), limits)
        _check_size(sum(info.file_size for info in files), limits)
        refuse_any(
            "The zip has entries that are refused",
            [f"{info.filename}: {fault}" for info in entries if (fault := self._fault(info))],
        )
        self.members = [Member(_path(info), info) for info in files]
        self.visible = [member for member in self.members if not _is_hidden(member.path)]

    def read(self, member: Member) -> bytes:
        if member.info.compress_type not in _BOUNDED_METHODS:
            raise InputError("it is compressed with a method other than Deflate; zip it again")
        try:
            with self._zip.open(member.info) as stream:
                return stream.read(member.info.file_size)
        except _DAMAGE as error:
            raise InputError(f"the zip is damaged here: {error}") from error

    def _fault(self, info: zipfile.ZipInfo) -> str | None:
        path = PureWindowsPath(info.filename)
        if path.root or ".." in path.parts:
            return "its path is absolute or contains `..`"
        if stat.S_ISLNK(info.external_attr >> 16):
            return "it is a link; put the file itself in the zip"
        if info.flag_bits & _ENCRYPTED:
            return "it is encrypted; make the zip without a password"
        if info.header_offset < 0:
            return "the zip is damaged here"
        if info.compress_type in _BOUNDED_METHODS:
            # Opening compares the two copies of the name: a garbled mesh would pass for clutter.
            try:
                self._zip.open(info).close()
            except _DAMAGE as error:
                return f"the zip is damaged here: {error}"
        return None


def _path(info: zipfile.ZipInfo) -> PurePosixPath:
    return PurePosixPath(unicodedata.normalize("NFC", info.filename.replace("\\", "/")))


def _is_hidden(path: PurePosixPath) -> bool:
    return any(part.startswith(".") or part == "__MACOSX" for part in path.parts)


def _declared_count(file: IO[bytes]) -> int:
    """The number of entries, known before `zipfile` loads them all; zero if a comment follows."""
    file.seek(max(file.seek(0, os.SEEK_END) - _ZIP64_TAIL_BYTES, 0))
    tail = file.read()
    if tail.startswith(b"PK\x06\x06"):
        return int.from_bytes(tail[32:40], "little")
    return int.from_bytes(tail[-12:-10], "little") if tail[-22:-18] == b"PK\x05\x06" else 0


def _check_count(entries: int, limits: Limits) -> None:
    if entries > limits.max_files:
        raise InputError(
            f"The zip holds {entries:,} files and folders, and the limit is {limits.max_files:,} "
            "(INVARLAB_MAX_FILES)"
        )


def _check_size(unpacked: int, limits: Limits) -> None:
    if unpacked > limits.max_unpacked_bytes:
        raise InputError(
            f"The zip unpacks to {unpacked:,} bytes, and the limit is "
            f"{limits.max_unpacked_bytes:,} (INVARLAB_MAX_UNPACKED_BYTES)"
        )
