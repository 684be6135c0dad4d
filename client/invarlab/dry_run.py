"""`invarlab run --dry-run`: what a study would do."""

from pathlib import Path

from rich.filesize import decimal

from invarlab.client import Json
from invarlab.connect import connect
from invarlab.display import Display
from invarlab.importing import attach
from invarlab.spec_file import read_spec


def estimate(spec_path: Path) -> Json:
    """The spec's files are uploaded and imported, since the counts depend on them."""
    spec = read_spec(spec_path)
    with Display() as display, connect() as client:
        ids = [attach(client, attachment, display) for attachment in spec.attachments]
        status = client.wait("dry-runs", client.submit("dry-runs", spec.with_ids(ids)))
    summary: Json = status["summary"]
    return summary


def describe(found: Json) -> str:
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
