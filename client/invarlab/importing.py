"""Getting a spec's files and folders into the server."""

import shutil
import tempfile
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from invarlab.client import CHUNK_BYTES, Client, Json
from invarlab.display import Display
from invarlab.errors import InvarlabError
from invarlab.spec_file import Attachment


def attach(
    client: Client, attachment: Attachment, display: Display, results: Path | None = None
) -> str:
    """The id of the upload, or of what the server has made of it. No results are sent back."""
    uploads = {}
    for key, path in attachment.files.items():
        display.show(f"Uploading {path.name}")
        with _as_zip(path, results) as file:
            uploads[key] = client.upload(file, display.advance)
    if attachment.noun == "uploads":
        return uploads["upload"]
    status = client.submit(attachment.noun, attachment.options | uploads)
    name = status["name"] or "the simulation"
    display.show(f"Importing {name}")
    status = client.wait(attachment.noun, status, lambda now: display.advance(now["progress"]))
    tell = _tell_of_collection if attachment.noun == "collections" else _tell_of_recording
    tell(name, status["summary"], display)
    return str(status["id"])


def _tell_of_recording(name: str, summary: Json, display: Display) -> None:
    nouns = ("regions", "subjects", "conditions", "runs", "repeats")
    counts = [
        f"{n:,} {noun[: -1 if n == 1 else None]}" for noun in nouns if (n := summary[f"n_{noun}"])
    ]
    kind = "simulated responses" if summary["simulated"] else summary["kind"].replace("rdm", "RDM")
    display.say(f"{name}: {kind}; {', '.join(counts)}.")
    if summary["n_masked"]:
        display.say("Channels with missing values were masked; summary.json lists them.")


def _tell_of_collection(name: str, summary: Json, display: Display) -> None:
    count = summary["n_images"] or sum(each["n_identities"] for each in summary["classes"])
    classes = f" in {len(summary['classes'])} classes" if len(summary["classes"]) > 1 else ""
    display.say(f"{name}: {count:,} {summary['content']}{classes}.")
    for what, n_images in summary["conversions"].items():
        display.say(f"Images {what}: {n_images:,}")
    twins = [" = ".join(group) for group in summary["duplicates"]]
    for what, items in (("Ignored files", summary["ignored"]), ("Identical files", twins)):
        if items:
            more = ", ... (summary.json has all)" if len(items) > 3 else ""
            display.say(f"{what} ({len(items):,}): {', '.join(items[:3])}{more}")


@contextmanager
def _as_zip(path: Path, results: Path | None) -> Iterator[IO[bytes]]:
    """A folder always gives the same bytes, so that the server can recognise it."""
    if not path.is_dir():
        with path.open("rb") as file:
            yield file
        return
    if results and results.resolve() == path.resolve():
        raise InvarlabError(f"The results would be mixed with the files in {path}.")
    inside = results and results.resolve().is_relative_to(path.resolve())
    left_out = results.resolve() if results and inside else None
    with tempfile.TemporaryFile() as archive:
        with zipfile.ZipFile(archive, "w") as writer:
            for source in _files_below(path):
                if left_out and source.resolve().is_relative_to(left_out):
                    continue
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
