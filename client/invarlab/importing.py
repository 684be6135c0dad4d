"""Getting a spec's files and folders into the server."""

import shutil
import tempfile
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from invarlab.attachments import Attachment
from invarlab.client import CHUNK_BYTES, Client, Json, Noun
from invarlab.display import Display
from invarlab.errors import CancelledError, SpecError
from invarlab.spec_file import SpecFile


def with_ids(client: Client, spec: SpecFile, display: Display, results: Path | None = None) -> Json:
    """The spec as the API takes it, once the server has all that it names."""
    return spec.with_ids([attach(client, each, display, results) for each in spec.attachments])


def attach(
    client: Client, attachment: Attachment, display: Display, results: Path | None = None
) -> str:
    """The id of the upload, or of what the server has made of it. No results are sent back."""
    uploads = {
        key: upload(client, path, display, results) for key, path in attachment.files.items()
    }
    if attachment.noun == "uploads":
        return uploads["upload"]
    return str(imported(client, attachment.noun, attachment.options | uploads, display)["id"])


def upload(client: Client, path: Path, display: Display, results: Path | None = None) -> str:
    display.show(f"Uploading {path.name}")
    with _as_zip(path, results) as file:
        return client.upload(file, display.advance)


def imported(client: Client, noun: Noun, spec: Json, display: Display) -> Json:
    """The status of a collection, recording, model or stimulus set, once it is ready."""

    def show(status: Json) -> None:
        display.advance(status["progress"])
        display.tell_delays(status)

    def attempt() -> Json:
        with client.started(noun, spec) as status:
            display.show(f"Importing {_name(status)}")
            return client.wait(noun, status, show)

    try:
        status = attempt()
    except CancelledError:
        # Runs with the same input share its import, which Ctrl-C in the first one cancels.
        status = attempt()
    if tell := {"collections": _tell_of_collection, "recordings": _tell_of_recording}.get(noun):
        tell(_name(status), status["summary"], display)
    return status


def _name(status: Json) -> str:
    spec = status["spec"]
    unnamed = "the simulation" if spec.get("simulate") else spec.get("builtin") or status["id"]
    return str(status["name"] or unnamed)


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
        raise SpecError(f"The results would be mixed with the files in {path}.")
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
        raise SpecError(f"{folder} links to a folder that contains it.")
    for path in sorted(folder.iterdir()):
        if path.name != path.name.encode(errors="replace").decode():
            raise SpecError(f"The name of {str(path)!a} is not UTF-8; rename it.")
        if path.is_dir():
            yield from _files_below(path, (*ancestors, folder.resolve()))
        elif path.is_file():
            yield path
        else:
            raise SpecError(f"{path} is a broken link, or not a plain file.")
