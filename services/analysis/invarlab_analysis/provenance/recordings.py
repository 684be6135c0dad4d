"""What a study's summary says of its recordings."""

from collections.abc import Mapping, Sequence
from contextlib import closing

from invarlab_analysis.step_run import StepRun
from invarlab_core.db.database import Database
from invarlab_core.db.schema import Json
from invarlab_core.jobs.graph import step_with_key
from invarlab_core.specs.recording import RecordingSpec


def described_recordings(run: StepRun, import_keys: Mapping[str, Sequence[str]]) -> list[Json]:
    """What was understood of each, and as `source` its files' SHA-256 and how they were read.

    `import_keys` go by the spec's key that lists them, which becomes their `role`.
    """
    described = []
    with closing(Database(run.settings.database_url)) as database, database.read() as session:
        for role, key in ((role, key) for role, keys in import_keys.items() for key in keys):
            step = step_with_key(session, run.project, key)
            spec = RecordingSpec.model_validate(step.params["spec"])
            source = spec.model_dump(mode="json", exclude_defaults=True, exclude={"name"})
            if spec.simulate:
                source["simulate"] = spec.simulate.model_dump(mode="json")
            described.append((step.result or {})["summary"] | {"role": role, "source": source})
    return described
