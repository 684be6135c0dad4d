"""`studies`, `collections`, `stimulus-sets`, `recordings` and `models`: each is a job."""

import json
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from invarlab.commands.output import AsJson, aligned, connected
from invarlab.commands.running import Formats, finish, table_formats
from invarlab.errors import SpecError

if TYPE_CHECKING:
    from invarlab.client import Noun

Id = Annotated[str, typer.Argument(metavar="ID")]
Folder = Annotated[Path, typer.Option(help="The folder for all of its results.")]
Keys = Annotated[
    str,
    typer.Option("--with", help="More keys as YAML, such as '{name: chairs}'.", show_default=False),
]


def path_of(noun: str, its_id: str) -> str:
    from invarlab.client import job_path

    return job_path(noun, its_id)


def _commands_of(noun: "Noun", about: str) -> typer.Typer:
    commands = typer.Typer(help=about, no_args_is_help=True)

    if noun != "models":

        @commands.command("list")
        def list_jobs(
            limit: Annotated[int | None, typer.Option(min=1, help="Only the newest.")] = None,
            as_json: AsJson = False,
        ) -> None:
            """The newest first."""
            with connected(as_json) as (lab, output):
                jobs = list(islice(lab.client.items(f"{noun}?limit=500"), limit))
                output.rows(jobs, "id", "state", "created_at", "name")

    @commands.command()
    def show(job_id: Id, as_json: AsJson = False) -> None:
        """Its state, and what it found."""
        with connected(as_json) as (lab, output):
            status = lab.client.get(path_of(noun, job_id))
            output.give(status, _described(status))

    @commands.command()
    def cancel(job_id: Id, as_json: AsJson = False) -> None:
        """Stop it if it runs, and print its state. Finished steps stay."""
        with connected(as_json) as (lab, output):
            status = lab.client.cancel(path_of(noun, job_id))
            output.give(status, status["state"])

    @commands.command()
    def delete(job_id: Id, as_json: AsJson = False) -> None:
        """Remove it for good. What was made from it stays."""
        with connected(as_json) as (lab, output):
            lab.client.delete(path_of(noun, job_id))
            output.give({"deleted": job_id}, "")

    return commands


def _with_add(noun: "Noun", about: str, key: str, source: str) -> typer.Typer:
    commands = _commands_of(noun, about)

    @commands.command(help=f"Add one, and print its id. SOURCE is {source}.")
    def add(
        source: Annotated[str | None, typer.Argument(metavar="SOURCE")] = None,
        keys: Keys = "{}",
        as_json: AsJson = False,
    ) -> None:
        with connected(as_json) as (lab, output):
            status = lab.add(noun, _parsed(keys) | ({key: source} if source else {}))
            output.give(status, status["id"])

    return commands


studies = _commands_of("studies", "List, show, download, cancel and delete studies.")
collections = _with_add("collections", "Meshes or images.", "path", "a folder or a zip")
recordings = _with_add("recordings", "Brain responses or RDMs.", "path", "a file")
stimulus_sets = _with_add(
    "stimulus-sets", "Images made from a collection.", "collection", "a collection's id or path"
)
models = _with_add(
    "models", "The zoo, your own models, and layers.", "name", "an architecture or an ONNX file"
)


@studies.command("download")
def download_study(
    study_id: Id, out: Folder, formats: Formats = "csv", as_json: AsJson = False
) -> None:
    """All results of a finished study. After a break it goes on where it stopped."""
    chosen = table_formats(formats)
    with connected(as_json) as (lab, output):
        finish(lab.study(study_id), out, chosen, output)


@studies.command()
def inspect(
    study_id: Id, layer: str, unit: int, keys: Keys = "{}", as_json: AsJson = False
) -> None:
    """One unit's tuning and best images. Choose its network --with '{seed: 0}'."""
    with connected(as_json) as (lab, output):
        found = lab.study(study_id).inspect(layer, unit, **_parsed(keys))
        output.give(found, json.dumps(found, indent=2))


@stimulus_sets.command("download")
def download_set(
    set_id: Id, out: Folder, formats: Formats = "csv", as_json: AsJson = False
) -> None:
    """Its tables and files."""
    chosen = table_formats(formats)
    with connected(as_json) as (lab, output):
        lab.stimulus_set(set_id).download(out, chosen)
        output.give({"id": set_id, "out": str(out)}, str(out))


@models.command("list")
def list_models(
    search: Annotated[str, typer.Argument(help="Part of a name; timm's models need one.")] = "",
    as_json: AsJson = False,
) -> None:
    """Your own, and then the zoo."""
    with connected(as_json) as (lab, output):
        output.rows(lab.models(search), "name", "family", "label", "weights")


@models.command()
def layers(
    model: Annotated[str, typer.Argument(help="A name in the zoo, or a model's id.")],
    chosen: Annotated[
        list[str] | None,
        typer.Argument(metavar="[LAYERS]...", help="As in a spec; by default all."),
    ] = None,
    size: Annotated[int | None, typer.Option(help="Of the input.")] = None,
    as_json: AsJson = False,
) -> None:
    """A model's layers, in the order in which it computes them."""
    with connected(as_json) as (lab, output):
        output.rows(lab.layers(model, chosen or "all", size), "name", "type", "shape", "n_units")


def _parsed(keys: str) -> dict[str, Any]:
    from invarlab_core.errors import InputError
    from invarlab_core.specs.documents import parse_spec

    try:
        return parse_spec(keys.encode(), is_json=False)
    except InputError as error:
        raise SpecError(f"--with: {error}") from error


def _described(status: dict[str, Any]) -> str:
    from invarlab.display import delays

    rows = [[key, status[key]] for key in ("id", "name", "state", "created_at", "finished_at")]
    if status["state"] == "running":
        rows.append(["progress", f"{status['progress']:.0%}"])
        rows += [
            ["running", step["label"]] for step in status["steps"] if step["state"] == "running"
        ]
        rows += [["waiting", delay] for delay in delays(status)]
    if error := status["error"]:
        rows.append(["error", f"{error['step']}: {error['detail']}"])
    summary = status["summary"] or {}
    if "findings" not in summary:
        return "\n".join([aligned(rows), *[json.dumps(summary, indent=2)] * bool(summary)])
    rows += [["finding", each["text"]] for each in summary["findings"]]
    rows += [["failed", f"{e['network']}: {e['detail']}"] for e in summary.get("failures", [])]
    return aligned(rows)
