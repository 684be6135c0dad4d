"""What the code of a step is given, and what it hands back."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from copy import copy
from dataclasses import dataclass, field
from pathlib import Path
from threading import Event
from typing import IO

from sqlalchemy import select

from invarlab_analysis.tables import Tables
from invarlab_core import cache
from invarlab_core.db.database import Database, among
from invarlab_core.db.schema import Artifact, Json, Step, StepInput, StepState, new_id
from invarlab_core.errors import InputError, UnavailableError, patiently
from invarlab_core.jobs.graph import StepPlan, step_with_key, steps_given_up
from invarlab_core.jobs.leases import Lease, LeaseLostError, held_step
from invarlab_core.results import Table, step_tables
from invarlab_core.scratch import free_bytes, reserved_file, scratch_folder
from invarlab_core.settings import Settings
from invarlab_core.store import Store

HOLD_SECONDS = 30


@dataclass(frozen=True)
class Outcome:
    result: Json = field(default_factory=dict)
    tables: Tables = field(default_factory=Tables)
    artifacts: dict[str, bytes | Path] = field(default_factory=dict)
    """Large ones are files from `StepRun.scratch_file`."""
    next_steps: Sequence[StepPlan] = ()


class StepRun:
    """One attempt at one step."""

    def __init__(self, step: Step, database: Database, settings: Settings) -> None:
        self.project, self.params, self.settings = step.project_id, step.params, settings
        self.key = step.key
        self.lease = Lease(step.id, step.attempt)
        self.store = Store(settings.store_url, step.project_id)
        self.prefix = self.lease.prefix
        self.progress = 0.0
        self.lost = Event()
        self._database, self._worker_id = database, step.worker_id
        self._scratch: Path | None = None
        self._cleanup = ExitStack()

    def advance(self, fraction: float) -> None:
        """Report progress. This is also where a cancelled step stops."""
        if self.lost.is_set():
            raise LeaseLostError
        self.progress = fraction

    def keep_going(self) -> None:
        """For long work with no progress to report, so that a cancelled step still stops."""
        self.advance(self.progress)

    def hold(self, sizes: Mapping[str, int]) -> None:
        """Reserve cache entries by prefix, and make room for them."""

        def hold() -> None:
            with self._database.write() as session:
                cache.hold(session, held_step(session, self.lease), sizes)

        # An entry that has just been evicted may be on its way out.
        patiently(hold, HOLD_SECONDS)
        cache.evict(self._database, self.settings)

    def scratch_file(self) -> Path:
        """A new path, whose file is deleted when the step ends."""
        if not self._scratch:
            self._scratch = self._cleanup.enter_context(scratch_folder(self.settings.scratch))
        return self._scratch / new_id()

    def reserve_scratch(self, n_bytes: int) -> IO[bytes]:
        """A nameless file with room for `n_bytes` set aside, until it is closed or the step ends.

        Without room, the step waits for the worker's other steps, and is refused if it is alone.
        """
        if file := reserved_file(self.settings.scratch, n_bytes):
            return self._cleanup.enter_context(file)
        shortage = (
            f"The step needs {n_bytes / 1e9:.1f} GB more scratch space, and "
            f"{free_bytes(self.settings.scratch) / 1e9:.1f} are free (INVARLAB_SCRATCH)."
        )
        others = select(Step.id).where(Step.id != self.lease.step_id).limit(1)
        with self._database.read() as session:
            if session.scalar(others.filter_by(worker_id=self._worker_id, state=StepState.RUNNING)):
                raise UnavailableError(shortage)
        raise InputError(shortage)

    def close(self) -> None:
        self._cleanup.close()

    def with_params(self, params: Json) -> "StepRun":
        """For a plan that runs other plans."""
        inner = copy(self)
        inner.params = params | {"job": self.params["job"]}
        return inner

    def finished(self, keys: Sequence[str]) -> set[str]:
        """Those of these steps that the project has already done."""
        known = select(Step.key, Step.state).filter_by(project_id=self.project)
        with self._database.read() as session:
            found = session.execute(known.where(among(Step.key, keys)))
            return {key for key, state in found if state == StepState.SUCCEEDED}

    def given_up(self) -> dict[str, Json]:
        """For a plan: by key, the error of each step that its job went on without."""
        with self._database.read() as session:
            return steps_given_up(session, self.params["job"])

    def result_of(self, key: str) -> Json:
        with self._database.read() as session:
            return step_with_key(session, self.project, key).result or {}

    def tables_of(self, keys: Sequence[str], name: str) -> Iterator[Table]:
        """The table of that name from each of those steps that has one."""
        return step_tables(self._database, self.project, keys, name)

    def artifact(self, name: str) -> bytes | None:
        """The artifact of that name from one of this step's inputs."""
        store_key = self.artifact_key(name)
        return bytes(self.store.get(store_key)) if store_key else None

    def artifact_key(self, name: str) -> str | None:
        of_inputs = select(Artifact.store_key).join(
            StepInput, StepInput.input_id == Artifact.step_id
        )
        with self._database.read() as session:
            wanted = of_inputs.where(StepInput.step_id == self.lease.step_id, Artifact.name == name)
            return session.scalar(wanted)
