"""Getting a folder or zip of meshes into the server."""

import shutil
import tempfile
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from invarlab.client import CHUNK_BYTES, Client
from invarlab.display import Display
from invarlab.errors import InvarlabError


def import_meshes(client: Client, path: Path, options: Mapping[str, Any], display: Display) -> str:
    """The collection's id, once it is imported."""
    display.show(f"Uploading {path.name}")
    with _as_zip(path) as archive:
        upload = client.upload(archive, display.advance)
    name = path.resolve().name
    status = client.submit("collections", {"name": name, **options, "upload": upload})
    display.show(f"Importing {name}")
    status = client.wait("collections", status, lambda now: display.advance(now["progress"]))

    summary = status["summary"]
    n_meshes = sum(each["n_identities"] for each in summary["classes"])
    display.say(f"{name}: {n_meshes:,} meshes in {len(summary['classes'])} classes.")
    twins = [" = ".join(group) for group in summary["duplicates"]]
    for what, items in (("Ignored files", summary["ignored"]), ("Identical files", twins)):
        if items:
            more = ", ... (summary.json has all)" if len(items) > 3 else ""
            display.say(f"{what} ({len(items):,}): {', '.join(items[:3])}{more}")
    return str(status["id"])


@contextmanager
def _as_zip(path: Path) -> Iterator[IO[bytes]]:
    """A folder always gives the same bytes, so that the server can recognise it."""
    if not path.is_dir():
        with path.open("rb") as file:
            yield file
        return
    with tempfile.TemporaryFile() as archive:
        with zipfile.ZipFile(archive, "w") as writer:
            for source in _files_below(path):
                entry = zipfile.ZipInfo(source.relative_to(path).as_posix())
                entry.file_size = source.stat().st_size
                with source.open("rb") as reader, writer.open(entry, "w") as target:
                    shutil.copyfileobj(reader, target, CHUNK_BYTES)
        yield archive


def _files_below(folder: Path, ancestors: tuple[Path, ...] = ()) -> Iterator[Path]:
    """In a fixed order. Links are followed: labs often assemble a collection from them."""
    if folder.resolve() in ancestors:
        raise InvarlabError(f"{folder} links to a folder that contains it.")
    for path in sorted(folder.iterdir()):
        if path.name != path.name.encode(errors="replace").decode():
            raise InvarlabError(f"The name of {str(path)!a} is not UTF-8; rename it.")
        if path.is_dir():
            yield from _files_below(path, (*ancestors, folder.resolve()))
        elif path.is_file():
            yield path
        else:
            raise InvarlabError(f"{path} is a broken link, or not a plain file.")
