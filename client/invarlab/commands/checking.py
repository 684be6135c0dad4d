"""`doctor` and `schema`."""

import json
import sys
from typing import Annotated, Any

import typer

from invarlab.commands.output import AsJson, aligned, reporting
from invarlab.errors import InvarlabError


def doctor(as_json: AsJson = False) -> None:
    """Try the device, back end, workers, database, broker, store and disk."""
    with reporting(as_json) as output:
        from invarlab.lab import connect

        try:
            with connect(retry_seconds=0) as lab:
                found = lab.client.get("doctor")
                detail = f"invarlab {found['version']} at {lab.client.url}"
            checks: list[dict[str, Any]] = [{"name": "server", "ok": True, "detail": detail}]
            checks += found["checks"]
        except InvarlabError as error:
            checks = [{"name": "server", "ok": False, "detail": str(error)}]
        is_well = all(each["ok"] for each in checks)
        rows = [["ok" if each["ok"] else "FAILED", each["name"], each["detail"]] for each in checks]
        output.give({"ok": is_well, "checks": checks}, aligned(rows))
    sys.exit(0 if is_well else 1)


def schema(
    api: Annotated[
        bool, typer.Option("--api", help="That of the API, where ids stand for paths.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Print the JSON Schema of spec files, for an editor. It needs no server."""
    with reporting(as_json) as output:
        from invarlab_core.specs.json_schema import study_schema

        found = study_schema(with_paths=not api)
        output.give(found, json.dumps(found, indent=2))
