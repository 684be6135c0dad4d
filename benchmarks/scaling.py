"""Studies of many networks on more and more workers: measured, and beyond that projected.

A worker here is one slot and one core, which the renderer and the feature service share with it.
"""

from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path

import psutil
from ruamel.yaml import YAML
from sqlalchemy import select

from benchmarks.harness import (
    finish,
    published_unit_study,
    small_unit_study,
    timed,
    variables,
    warm_stack,
)
from benchmarks.projection import TimedStep, critical_path, makespan
from invarlab.client import Json
from invarlab.display import progress_display
from invarlab.run import Prepared
from invarlab.stack.home import Home
from invarlab_core.db.database import Database
from invarlab_core.db.schema import Job, StepInput
from invarlab_core.jobs.graph import steps_of
from invarlab_core.settings import usable_cores

WORKERS = (1, 2, 4, 8, 16, 32, 64)
N_NETWORKS = 20
SURVEY = Path(__file__).parent.parent / "examples/conwell2020.yaml"


def networks(meshes: Path) -> Iterator[str]:
    reduced = small_unit_study(range(N_NETWORKS)) | {
        "selectivity": {"identities": 40, "alpha": 0.01},
        "unit_types": {"identities": 10},
        "effective_range": {"step": 45, "held_out_identities": 0},
    }
    yield from _scaling(f"{N_NETWORKS} networks, a small design", reduced)
    _, steps = _run(published_unit_study(meshes, [0]), 1)
    yield f"{N_NETWORKS} networks of the paper, from the steps of one"
    yield from _table(_with_copies(steps, "alexnet_caffe", N_NETWORKS), {})


def survey(_: Path) -> Iterator[str]:
    spec = YAML(typ="safe").load(SURVEY)
    # Trained weights take as long to run, and would have to be downloaded.
    spec["models"] = [each for each in spec["models"] if each.get("weights") == "random"]
    return _scaling(f"the survey's {len(spec['models'])} random networks", spec)


def _scaling(work: str, spec: Json) -> Iterator[str]:
    runs = {n: _run(spec, n) for n in WORKERS if n <= usable_cores()}
    yield work
    yield from _table(runs[1][1], {n: seconds for n, (seconds, _) in runs.items()})


def _table(steps: Sequence[TimedStep], measured: dict[int, float]) -> Iterator[str]:
    rows = {
        "workers": map(str, WORKERS),
        "measured": (f"{measured[n]:.1f} s" for n in measured),
        "projected": (f"{makespan(steps, n):.1f} s" for n in WORKERS),
    }
    for name, cells in rows.items():
        yield f"    {name:10}" + "".join(f"{cell:>10}" for cell in cells)
    chain = ", ".join(f"{step.label} {step.seconds:.1f} s" for step in critical_path(steps))
    yield f"    the longest chain: {chain}"


def _run(spec: Json, n_workers: int) -> tuple[float, list[TimedStep]]:
    """From the submission to the end, with the collection already imported."""
    slots = variables(worker_slots=n_workers, steps_per_job=n_workers, small_job_seconds=1e9)
    with _on_cores(n_workers), slots, warm_stack() as client:
        document = Prepared(spec).with_ids(client, progress_display(False))
        seconds, status = timed(lambda: finish(client, "studies", document))
        if status["state"] != "succeeded":
            raise RuntimeError(status["summary"]["failures"])
        return seconds, _steps_of(status["id"])


@contextmanager
def _on_cores(count: int) -> Iterator[None]:
    this = psutil.Process()
    cores = this.cpu_affinity()
    this.cpu_affinity(cores[:count])
    try:
        yield
    finally:
        this.cpu_affinity(cores)


def _steps_of(job: str) -> list[TimedStep]:
    """A step's time runs from the end of the one before it, so that it includes the queue's."""
    database = Database(Home.from_environment().database_url)
    with closing(database), database.read() as session:
        steps, submitted = steps_of(session, job), session.get_one(Job, job).created_at
        edges = session.execute(select(StepInput.step_id, StepInput.input_id)).all()
    ends, own = [step.finished_at or 0 for step in steps], {step.id for step in steps}
    found, plan = [], set[str]()
    for step, end in zip(steps, ends, strict=True):
        inputs = {source for user, source in edges if user == step.id} & own
        began = max([submitted, *(each for each in ends if each < end)])
        found.append(TimedStep(step.id, step.label, max(end - began, 0), frozenset(inputs | plan)))
        if step.kind.startswith(("plan", "conclude")):
            plan = {step.id}  # The later steps did not exist before it.
    return found


def _with_copies(steps: Sequence[TimedStep], label: str, count: int) -> list[TimedStep]:
    """The step whose label begins so, `count` times over."""
    (place,) = (at for at, step in enumerate(steps) if step.label.startswith(label))
    original = steps[place]
    copies = [replace(original, id=f"{original.id} {number}") for number in range(1, count)]
    ids = {each.id for each in copies}
    later = [
        replace(step, inputs=step.inputs | ids) if original.id in step.inputs else step
        for step in steps[place + 1 :]
    ]
    return [*steps[: place + 1], *copies, *later]
