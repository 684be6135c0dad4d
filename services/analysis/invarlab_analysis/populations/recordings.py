"""The step that takes in a recording, and how later steps find it."""

from pathlib import Path

from invarlab_analysis.recordings.recording import Recording
from invarlab_analysis.recordings.stored import load_recording, write_recording
from invarlab_analysis.step_run import Outcome, StepRun
from invarlab_core import versions
from invarlab_core.errors import InputError
from invarlab_core.specs.recording import RecordingSpec
from invarlab_core.store import upload_key


def import_recording(run: StepRun) -> Outcome:
    # Its readers are slow to import, and the other steps need none.
    from invarlab_analysis.recordings.importing import read_recording

    if run.params["version"] != versions.RECORDINGS:
        raise InputError("invarlab was upgraded after this was submitted. Submit it again.")
    spec = RecordingSpec.model_validate(run.params["spec"])
    recording, summary = read_recording(
        spec, lambda upload: _fetched(run, upload_key(upload)), run.settings, run.settings.threads
    )
    path, key = run.scratch_file(), f"{run.prefix}/recording"
    write_recording(recording, path)
    with path.open("rb") as file:
        run.store.put(key, file)
    return Outcome({"prefix": run.prefix, "summary": {"name": recording.name, **summary}})


def stored_recording(run: StepRun, step_key: str) -> Recording:
    return load_recording(_fetched(run, f"{run.result_of(step_key)['prefix']}/recording"))


def _fetched(run: StepRun, key: str) -> Path:
    path = run.scratch_file()
    with path.open("wb") as file:
        run.store.copy_to(key, file)
    return path
