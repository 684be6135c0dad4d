"""`run`, `attach` and `bundle`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, cast

import typer

from invarlab.commands.output import AsJson, Output, connected, reporting, say
from invarlab.errors import PartialError

if TYPE_CHECKING:
    from invarlab.saving import TableFormat
    from invarlab.study import Study

StudyId = Annotated[str, typer.Argument(metavar="ID", help="A study's id.")]
Out = Annotated[Path | None, typer.Option(help="The folder for the report, tables and figures.")]
Formats = Annotated[
    str, typer.Option("--format", help="Of tables: csv, parquet, json, or several with commas.")
]


def run(
    spec: Annotated[Path, typer.Argument(help="A spec in YAML or JSON, or a bundle's zip.")],
    out: Out = None,
    formats: Formats = "csv",
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Only say what it would take.")
    ] = False,
    detach: Annotated[
        bool, typer.Option("--detach", help="Start it, print its id, and let it run.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Run a study, on $INVARLAB_URL or else on this machine."""
    chosen = table_formats(formats)
    if detach and (out or dry_run):
        raise typer.BadParameter(
            "It takes no --dry-run, and `attach` takes the --out.", param_hint="--detach"
        )
    if not (out or dry_run or detach):
        raise typer.BadParameter("Give a folder for the results.", param_hint="--out")
    with reporting(as_json) as output:
        from invarlab.connection import connection
        from invarlab.display import progress_display
        from invarlab.keeper import keep_running
        from invarlab.run import Prepared
        from invarlab.study import Study

        prepared = Prepared(spec, out)
        if out and not dry_run:
            out.mkdir(parents=True, exist_ok=True)
        with connection() as client:
            with progress_display() as display:
                if dry_run:
                    found = prepared.estimate(client, display)
                elif detach:
                    with client.started("studies", prepared.with_ids(client, display)) as found:
                        keep_running(found["id"])
                else:
                    found = prepared.run(client, display)
            if dry_run:
                output.give(found, _estimate_in_words(found))
            elif detach:
                say(f"Follow it with: invarlab attach {found['id']} --out DIR")
                output.give({"id": found["id"], "state": found["state"]}, found["id"])
            else:
                study = Study(client, "studies", found)
                differences = prepared.differences(study) if prepared.is_bundle else None
                finish(study, out, chosen, output, differences)


def attach(
    study_id: StudyId, out: Out = None, formats: Formats = "csv", as_json: AsJson = False
) -> None:
    """Follow a study to its end, and download it. Ctrl-C leaves it running."""
    chosen = table_formats(formats)
    with reporting(as_json, "Detached. The study was not cancelled.") as output:
        from invarlab.keeper import keep_running
        from invarlab.lab import connect

        with connect() as lab:
            study = lab.study(study_id)
            try:
                study.wait(allow_partial=True)
            except KeyboardInterrupt:
                keep_running(study.id)
                raise
            finish(study, out, chosen, output)


def bundle(
    study_id: StudyId,
    out: Annotated[Path | None, typer.Option(help="The zip to write; by default ID.zip.")] = None,
    as_json: AsJson = False,
) -> None:
    """Write a study's spec and every input to one zip, which `run` takes anywhere."""
    if out and out.suffix.lower() != ".zip":
        raise typer.BadParameter("`run` knows a bundle by the suffix .zip.", param_hint="--out")
    with connected(as_json) as (lab, output):
        study = lab.study(study_id)
        path = study.bundle(out or f"{study.id}.zip")
        output.give({"id": study.id, "path": str(path)}, str(path))


def table_formats(given: str, option: str = "--format") -> list["TableFormat"]:
    names = list(dict.fromkeys(name.strip().lower() for name in given.split(",")))
    if set(names) - {"csv", "parquet", "json"}:
        raise typer.BadParameter("Give csv, parquet or json.", param_hint=option)
    return cast("list[TableFormat]", names)


def finish(
    study: "Study",
    out: Path | None,
    formats: list["TableFormat"],
    output: Output,
    differences: list[str] | None = None,
) -> None:
    """Download a study, print its findings, and exit with 3 if it is partial."""
    result: dict[str, Any] = {"id": study.id, "state": study.state, "out": out and str(out)}
    result |= {key: study.summary.get(key, []) for key in ("findings", "failures")}
    lines = study.findings
    if out:
        lines.append(f"Report: {study.download(out, formats) / 'report.html'}")
    if differences is not None:
        result["differences"] = differences
        say(
            "\n  ".join(
                ["This run is unlike the bundle's, so its numbers may differ:", *differences]
            )
            if differences
            else "The weights, back end, device and versions are those of the bundle's run."
        )
    output.give(result, "\n".join(lines))
    if study.state == "partial":
        for failure in study.failures:
            say(f"Failed: {failure}")
        say("The study is partial. Running it again does only what is missing.")
        sys.exit(PartialError.exit_code)


def _estimate_in_words(found: dict[str, Any]) -> str:
    from rich.filesize import decimal

    lines = [
        f"Images   {found['n_images']:,}",
        f"Steps    {found['n_steps']:,}, of which {found['n_cached_steps']:,} are done",
        f"Memory   about {decimal(found['memory_bytes'])} in the largest process",
        f"Disk     {decimal(found['cache_bytes'])} of new images, up to "
        f"{decimal(found['scratch_bytes'])} of scratch, and {decimal(found['result_bytes'])} "
        "of arrays among the results",
    ]
    lines += [f"Would fail: {each['network']}: {each['detail']}" for each in found["failures"]]
    return "\n".join(lines)
