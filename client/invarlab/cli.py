"""The command line. Each command imports what it needs, so that --help is instant."""

import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from invarlab.errors import InvarlabError

app = typer.Typer(
    help="Measure where a network keeps an object's identity as the object turns.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
data = typer.Typer(help="Public collections of meshes.", no_args_is_help=True)
app.add_typer(data, name="data")


@contextmanager
def _reporting_errors() -> Iterator[None]:
    # A scheduler's SIGTERM or a closed terminal means the same as Ctrl-C, except under nohup.
    for stop in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if stop != signal.SIGHUP or signal.getsignal(stop) != signal.SIG_IGN:
            signal.signal(stop, signal.default_int_handler)
    try:
        yield
    except (InvarlabError, OSError) as error:
        sys.exit(f"Error: {error}")
    except KeyboardInterrupt:
        print("Stopped. Run the same command again to resume.", file=sys.stderr)
        sys.exit(130)


@app.command()
def run(
    spec: Annotated[Path, typer.Argument(help="A study's spec, in YAML or JSON.")],
    out: Annotated[
        Path | None, typer.Option(help="The folder for the report, tables and figures.")
    ] = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Only say what it would take.")
    ] = False,
) -> None:
    """Run a study, on $INVARLAB_URL or else on this machine."""
    with _reporting_errors():
        if dry_run:
            from invarlab.dry_run import describe, estimate

            print(describe(estimate(spec)))
            return
        if out is None:
            raise typer.BadParameter("Give a folder for the results.", param_hint="--out")
        from invarlab.run import run_and_tell

        sys.exit(run_and_tell(spec, out))


@app.command()
def serve(
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes any free port.")] = 8000,
) -> None:
    """Serve the REST API on this machine, with its data under $INVARLAB_HOME."""
    with _reporting_errors():
        from invarlab.serve import serve_forever

        serve_forever(port)


def _operate(context: typer.Context) -> None:
    with _reporting_errors():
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
) -> None:
    """Download, verify and import a collection, and print its id."""
    with _reporting_errors():
        from invarlab import datasets

        if not (dataset := datasets.DATASETS.get(name.lower())):
            raise InvarlabError(
                f"Unknown data set {name!r}. Known: {', '.join(datasets.DATASETS)}."
            )
        dataset = replace(dataset, url=url or dataset.url, sha256=sha256 or dataset.sha256)
        print(datasets.fetch(dataset, to))
