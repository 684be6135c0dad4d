"""`invarlab run`: upload, submit, wait and download."""

import json
import sys
import tempfile
from pathlib import Path
from urllib.parse import quote

from invarlab.client import Client, Json
from invarlab.connect import connect
from invarlab.display import Display
from invarlab.errors import InvarlabError
from invarlab.importing import attach
from invarlab.spec_file import read_spec

PARTIAL_EXIT_CODE = 3


def run_and_tell(spec_path: Path, out: Path) -> int:
    """Print the findings, and give the exit code."""
    summary = run_study(spec_path, out)
    for finding in summary["findings"]:
        about = f"{finding['model']}, {finding['layer']}: " if "layer" in finding else ""
        print(about + finding["text"])
    print(f"Report: {out / 'report.html'}")
    if summary["state"] == "succeeded":
        return 0
    for failure in summary["failures"]:
        print(f"Failed: {failure['network']}: {failure['detail']}", file=sys.stderr)
    print("The study is partial. Running it again does only what is missing.", file=sys.stderr)
    return PARTIAL_EXIT_CODE


def run_study(spec_path: Path, out: Path) -> Json:
    """The study's summary, once all of its results are in `out`."""
    spec = read_spec(spec_path)
    out.mkdir(parents=True, exist_ok=True)
    with Display() as display:
        display.show("Starting")
        with connect() as client:
            ids = [attach(client, attachment, display, out) for attachment in spec.attachments]
            with client.study(spec.with_ids(ids)) as status:
                display.show(f"Study {status['id']}")
                status = client.wait("studies", status, display.follow)
            display.show("Downloading")
            summary = {"id": status["id"], "state": status["state"], **status["summary"]}
            _download(client, summary, out)
    return summary


def _download(client: Client, summary: Json, out: Path) -> None:
    """Replace the last run's files, and leave all others alone."""
    study = f"studies/{summary['id']}"
    tables = [f"tables/{table['name']}.csv" for table in client.get(f"{study}/tables")]
    sources = {name: name for name in tables} | {
        artifact["name"]: f"artifacts/{artifact['name']}"
        for artifact in client.get(f"{study}/artifacts")
    }
    # Nothing in `out` changes until everything has arrived.
    with tempfile.TemporaryDirectory(prefix=".download-", dir=out) as folder:
        staging = Path(folder)
        for name, source in sources.items():
            client.download(f"{study}/{quote(source)}", _inside(staging, name))
        text = json.dumps(summary | {"files": list(sources)}, indent=2, ensure_ascii=False)
        (staging / "summary.json").write_text(text + "\n", encoding="utf-8")
        for name in _files_of_last_run(out):
            _inside(out, name).unlink(missing_ok=True)
        for name in [*sources, "summary.json"]:
            (out / name).parent.mkdir(parents=True, exist_ok=True)
            (staging / name).replace(out / name)


def _files_of_last_run(out: Path) -> list[str]:
    try:
        last = json.loads((out / "summary.json").read_bytes())
    except (FileNotFoundError, ValueError):
        return []
    is_ours = isinstance(last, dict) and "invarlab_version" in last
    return list(last.get("files", [])) if is_ours else []


def _inside(folder: Path, name: str) -> Path:
    if Path(name).is_absolute() or ".." in Path(name).parts:
        raise InvarlabError(f"The result {name!r} lies outside {folder}.")
    return folder / name
