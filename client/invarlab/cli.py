"""The command line. Each command imports what it needs, so that --help is instant."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from invarlab.commands import checking, files, nouns, running
from invarlab.commands.output import AsJson, reporting
from invarlab.errors import InvarlabError

app = typer.Typer(
    help="Measure where a network keeps an object's identity as the object turns.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
data = typer.Typer(help="Public collections of meshes.", no_args_is_help=True)
for _command in (running.run, running.attach, running.bundle, checking.doctor, checking.schema):
    app.command()(_command)
for _noun, _commands in {
    "studies": nouns.studies,
    "tables": files.tables,
    "artifacts": files.artifacts,
    "collections": nouns.collections,
    "stimulus-sets": nouns.stimulus_sets,
    "recordings": nouns.recordings,
    "models": nouns.models,
    "uploads": files.uploads,
    "data": data,
}.items():
    app.add_typer(_commands, name=_noun)


@app.command()
def serve(
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes any free port.")] = 8000,
    as_json: AsJson = False,
) -> None:
    """Serve the REST API on this machine, with its data under $INVARLAB_HOME."""
    with reporting(as_json) as output:
        from invarlab.serve import serve_forever

        serve_forever(port, output)


def _operate(context: typer.Context) -> None:
    with reporting(as_json=False):
        from invarlab.admin import operate

        operate([str(context.info_name), *context.args])


# The gateway's image has these too, and no typer, so their arguments are parsed in the core.
for _name, _help in {
    "keys": "Make, list and revoke API keys, each of which belongs to a project.",
    "backup": "Copy everything but the cache to a folder, while the services run.",
    "restore": "Fill a new installation from a backup.",
    "collect": "Delete now what nothing uses, as the workers do.",
}.items():
    _unparsed = {"allow_extra_args": True, "ignore_unknown_options": True}
    app.command(_name, help=_help, context_settings=_unparsed, add_help_option=False)(_operate)


@data.command()
def fetch(
    name: Annotated[str, typer.Argument(help="modelnet10")],
    to: Annotated[Path, typer.Option(help="The folder for the archive.")] = Path(),
    url: Annotated[str | None, typer.Option(help="A mirror to download from.")] = None,
    sha256: Annotated[str | None, typer.Option(help="The hash of a repacked archive.")] = None,
    as_json: AsJson = False,
) -> None:
    """Download, verify and import a collection, and print its id."""
    with reporting(as_json) as output:
        from invarlab import datasets

        if not (dataset := datasets.DATASETS.get(name.lower())):
            raise InvarlabError(
                f"Unknown data set {name!r}. Known: {', '.join(datasets.DATASETS)}."
            )
        dataset = replace(dataset, url=url or dataset.url, sha256=sha256 or dataset.sha256)
        collection = datasets.fetch(dataset, to)
        output.give({"id": collection, "path": str(to / dataset.file_name)}, collection)
