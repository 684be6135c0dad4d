"""`uploads`, `tables` and `artifacts`."""

import shutil
import sys
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING, Annotated
from urllib.parse import quote

import typer

from invarlab.commands.nouns import Id, path_of
from invarlab.commands.output import AsJson, Output, connected, say
from invarlab.commands.running import table_formats
from invarlab.errors import NotFoundError

if TYPE_CHECKING:
    from invarlab.lab import Lab

uploads = typer.Typer(help="Files on the server, by their SHA-256.", no_args_is_help=True)
tables = typer.Typer(help="The tables of a study or stimulus set.", no_args_is_help=True)
artifacts = typer.Typer(help="The files of a study or stimulus set.", no_args_is_help=True)

Name = Annotated[str, typer.Argument(metavar="NAME")]


@uploads.command("add")
def add_upload(path: Path, as_json: AsJson = False) -> None:
    """Send a file, or a folder as a zip, unless the server has it, and print its id."""
    with connected(as_json) as (lab, output):
        upload_id = lab.upload(path)
        output.give({"id": upload_id}, upload_id)


@uploads.command("list")
def list_uploads(as_json: AsJson = False) -> None:
    """All that count against the project's limit."""
    with connected(as_json) as (lab, output):
        output.rows(list(lab.client.items("uploads?limit=500")), "id", "size")


@uploads.command("show")
def show_upload(upload_id: Id, as_json: AsJson = False) -> None:
    """Its size in bytes."""
    with connected(as_json) as (lab, output):
        found = lab.client.get(path_of("uploads", upload_id))
        output.give(found, str(found["size"]))


@uploads.command("delete")
def delete_upload(upload_id: Id, as_json: AsJson = False) -> None:
    """Remove it, once nothing uses it."""
    with connected(as_json) as (lab, output):
        lab.client.delete(path_of("uploads", upload_id))
        output.give({"deleted": upload_id}, "")


@tables.command("list")
def list_tables(job_id: Id, as_json: AsJson = False) -> None:
    """With their sizes and columns."""
    with connected(as_json) as (lab, output):
        output.rows(lab.client.get(f"{_owner(lab, job_id)}/tables"), "name", "n_rows", "columns")


@tables.command("show")
def show_table(job_id: Id, name: Name, as_json: AsJson = False) -> None:
    """Print one as CSV."""
    with connected(as_json) as (lab, _), tempfile.TemporaryDirectory() as folder:
        # Through a file, since what has been printed cannot be taken back after a break.
        source = f"{_owner(lab, job_id)}/tables/{quote(name)}.{'json' if as_json else 'csv'}"
        lab.client.download(source, table := Path(folder, "table"))
        with table.open("rb") as file:
            shutil.copyfileobj(file, sys.stdout.buffer)
        sys.stdout.flush()


@tables.command("download")
def download_table(
    job_id: Id,
    name: Name,
    out: Annotated[
        Path | None, typer.Option(help="A .csv, .parquet or .json file; by default NAME.csv.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Write one, in the format of the file's suffix."""
    target = out or Path(f"{Path(name).name}.csv")
    suffix, *_ = table_formats(target.suffix.removeprefix("."), "--out")
    with connected(as_json) as (lab, output):
        _download(lab, job_id, f"tables/{name}.{suffix}", target, output)


@artifacts.command("list")
def list_artifacts(job_id: Id, as_json: AsJson = False) -> None:
    """With their sizes in bytes."""
    with connected(as_json) as (lab, output):
        output.rows(lab.client.get(f"{_owner(lab, job_id)}/artifacts"), "name", "size")


@artifacts.command("download")
def download_artifact(
    job_id: Id,
    name: Name,
    out: Annotated[Path | None, typer.Option(help="The file; by default its own name.")] = None,
    as_json: AsJson = False,
) -> None:
    """Write one. After a break it goes on where it stopped."""
    with connected(as_json) as (lab, output):
        _download(lab, job_id, f"artifacts/{name}", out or Path(Path(name).name), output)


@artifacts.command()
def images(
    job_id: Id,
    out: Annotated[Path, typer.Option(help="The zip to write.")],
    name: Annotated[str | None, typer.Option("--set", help="Which, if it has several.")] = None,
    as_json: AsJson = False,
) -> None:
    """Write its stimuli as PNG files, with their manifest."""
    with connected(as_json) as (lab, output):
        is_study = _owner(lab, job_id).startswith("studies/")
        (lab.study if is_study else lab.stimulus_set)(job_id).save_images(out, name)
        output.give({"path": str(out)}, str(out))


def _download(lab: "Lab", job_id: str, source: str, target: Path, output: Output) -> None:
    lab.client.download(f"{_owner(lab, job_id)}/{quote(source)}", target)
    output.give({"path": str(target)}, str(target))


def _owner(lab: "Lab", job_id: str) -> str:
    for noun in ("studies", "stimulus-sets"):
        try:
            status = lab.client.get(path := path_of(noun, job_id))
        except NotFoundError:
            continue
        if status["state"] == "partial":
            say("The study is partial: its table `failures` says which networks it lacks.")
        return path
    raise NotFoundError(f"There is no study or stimulus set {job_id!r}.")
