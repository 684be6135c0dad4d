"""A study as one zip, from which another installation runs it again."""

import json
import zipfile
from collections.abc import Iterator, Mapping, Sequence

from fastapi.responses import StreamingResponse
from sqlalchemy import select

from invarlab_core.db.schema import Job, JobKind, Json, Step
from invarlab_core.jobs.graph import steps_of
from invarlab_core.jobs.uses import uploads_named
from invarlab_core.results import job_artifacts
from invarlab_core.specs.image_sets import AsTheyAre
from invarlab_core.store import Store, upload_key
from invarlab_gateway.context import Caller
from invarlab_gateway.jobs.results import job_with_results, result
from invarlab_gateway.streams import INERT, Outbox

FORMAT = 1
_ABOUT_THE_RUN = ("provenance.json", "methods.md")


def bundle_response(caller: Caller, job_id: str) -> StreamingResponse:
    stored = {
        name: result(job_artifacts, caller, JobKind.STUDY, job_id, name).store_key
        for name in _ABOUT_THE_RUN
    }
    with caller.database.read() as session:
        job = job_with_results(session, caller.project, JobKind.STUDY, job_id)
        imports = {each["id"]: each for each in _imports(steps_of(session, job.id))}
        still_there = select(Job.id, Job.name).filter_by(
            project_id=caller.project, kind=JobKind.COLLECTION
        )
        for import_id, name in session.execute(still_there.where(Job.id.in_(imports))):
            imports[import_id]["spec"] = imports[import_id]["spec"] | {"name": name}
        uploads = sorted(uploads_named(session, caller.project, json.dumps([job.spec, imports])))
    contents = {"format": FORMAT, "imports": list(imports.values()), "uploads": uploads}
    stored |= {f"uploads/{each}": upload_key(each) for each in uploads}
    return StreamingResponse(
        _zipped({"bundle.json": contents, "spec.json": job.spec}, stored, caller.store),
        headers=INERT | {"Content-Disposition": f'attachment; filename="{job.id}.zip"'},
        media_type="application/zip",
    )


def _imports(steps: Sequence[Step]) -> Iterator[Json]:
    """What to submit for each id in the spec. It is read from the study's own steps, since the
    collections, stimulus sets and recordings themselves may have been deleted."""
    specs = {step.key: step.params["spec"] for step in steps if step.kind.startswith("import_")}
    plan = next(step.params for step in steps if step.kind.startswith("plan_"))
    for params in [variant["params"] for variant in plan.get("variants", [])] or [plan]:
        spec, recordings = params["spec"], params.get("recordings", [])
        by_key = recordings if isinstance(recordings, dict) else {"recordings": recordings}
        for key, step_keys in by_key.items():
            for its_id, step_key in zip(spec.get(key, []), step_keys, strict=True):
                yield {"id": its_id, "noun": "recordings", "spec": specs[step_key]}
        if "import_step" not in params:
            continue
        its_id = spec.get("collection") or spec["stimuli"]
        collection = {"id": its_id, "noun": "collections", "spec": specs[params["import_step"]]}
        if spec.get("collection") or params["design"] == dict(AsTheyAre(fit=spec["fit"])):
            if not its_id.startswith("builtin:"):
                yield collection
        else:
            yield collection | {"id": f"collection of {its_id}"}
            design = params["design"] | {"collection": f"collection of {its_id}"}
            yield {"id": its_id, "noun": "stimulus-sets", "spec": design}


def _zipped(
    documents: Mapping[str, Json], stored: Mapping[str, str], store: Store
) -> Iterator[bytes]:
    outbox = Outbox()
    with zipfile.ZipFile(outbox, "w") as archive:
        for name, document in documents.items():
            text = json.dumps(document, indent=2, ensure_ascii=False)
            archive.writestr(zipfile.ZipInfo(name), text + "\n")
        for name, key in stored.items():
            with archive.open(zipfile.ZipInfo(name), "w", force_zip64=True) as member:
                for chunk in store.stream(key):
                    member.write(chunk)
                    yield outbox.take()
    yield outbox.take()
