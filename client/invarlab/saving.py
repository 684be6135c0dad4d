"""A job's results as a folder."""

import json
import re
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Literal, get_args
from urllib.parse import quote

from invarlab.client import Client, Json
from invarlab.display import Display
from invarlab.errors import InvarlabError, SpecError

TableFormat = Literal["csv", "parquet", "json"]


def save_results(
    client: Client,
    job: str,
    summary: Json,
    out: Path,
    formats: Sequence[TableFormat],
    display: Display,
) -> None:
    """Replace the last run's files, and leave all others alone."""
    if not formats or set(formats) - set(get_args(TableFormat)):
        raise SpecError(f"Give one or more of the formats {', '.join(get_args(TableFormat))}.")
    names = [table["name"] for table in client.get(f"{job}/tables")]
    tables = [f"tables/{name}.{suffix}" for name in names for suffix in formats]
    sources = {name: name for name in tables} | {
        artifact["name"]: f"artifacts/{artifact['name']}"
        for artifact in client.get(f"{job}/artifacts")
    }
    ours = _files_of_last_run(out)
    for name in ["summary.json", *sources]:
        if name not in ours and _inside(out, name).exists():
            raise SpecError(
                f"{out / name} is not from invarlab's last run there, and would be overwritten. "
                "Move it, or choose another folder. Nothing needs to be computed again."
            )
    # Nothing in `out` changes until everything has arrived. After a break, what has arrived stays.
    staging = out / f".download-{summary['id']}"
    staging.mkdir(parents=True, exist_ok=True)
    display.show("Downloading")
    for place, (name, source) in enumerate(sources.items()):
        display.advance(place / len(sources))
        if not (target := _inside(staging, name)).exists():
            client.download(f"{job}/{quote(source)}", target)
    text = json.dumps(summary | {"files": list(sources)}, indent=2, ensure_ascii=False)
    (staging / "summary.json").write_text(text + "\n", encoding="utf-8")
    for name in ours:
        _inside(out, name).unlink(missing_ok=True)
    # The summary lists the others, so it comes first: after a break they are known to be ours.
    for name in ["summary.json", *sources]:
        (out / name).parent.mkdir(parents=True, exist_ok=True)
        (staging / name).replace(out / name)
    for folder in out.iterdir():
        if re.fullmatch(r"\.download-[0-9a-f]{32}", folder.name):
            shutil.rmtree(folder)


def _files_of_last_run(out: Path) -> list[str]:
    try:
        last = json.loads((out / "summary.json").read_bytes())
    except (FileNotFoundError, ValueError):
        return []
    is_ours = isinstance(last, dict) and re.fullmatch("[0-9a-f]{32}", str(last.get("id")))
    return [*last.get("files", []), "summary.json"] if is_ours and "state" in last else []


def _inside(folder: Path, name: str) -> Path:
    if Path(name).is_absolute() or ".." in Path(name).parts:
        raise InvarlabError(f"The result {name!r} lies outside {folder}.")
    return folder / name
