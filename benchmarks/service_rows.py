"""The rows on how quickly the service answers."""

import sqlite3
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sqlalchemy import insert, select
from sqlalchemy.orm import Session

from benchmarks.harness import PeakMemory, Row, empty_home, finish, require, timed, warm_stack
from invarlab.client import Client
from invarlab.stack.attach import embedded_stack
from invarlab.stack.home import Home
from invarlab_core.db.database import Database
from invarlab_core.db.schema import (
    DEFAULT_PROJECT,
    Artifact,
    Job,
    JobState,
    JobStep,
    Step,
    TablePart,
    new_id,
)
from invarlab_core.jobs import leases
from invarlab_core.jobs.graph import StepPlan, add_steps, steps_of
from invarlab_core.jobs.reconciler import offer_slots, reconcile
from invarlab_core.results import Table, encode_tables, save_tables
from invarlab_core.settings import Settings

STORED_STUDIES = 10_000
LARGE_STUDY_STEPS = 1_000
EXPORTED_ROWS = 1_000_000

# What the pages ask for below a study, as each of its tabs opens.
_TABS = {
    "status": "",
    "tables": "/tables",
    "rows": "/tables/selective_units?limit=50",
    "files": "/artifacts",
    "report": "/artifacts/report.html",
    "image sets": "/image-sets",
    "manifest": "/images?set=tuning",
    "image": "/images/0.png?set=tuning&size=96",
}


def start_up(_: Path) -> Iterator[Row]:
    command = [sys.executable, "-m", "invarlab", "--help"]
    times = [timed(lambda: subprocess.check_output(command))[0] for _ in range(5)]
    yield Row("invarlab --help", statistics.median(times), None, 0.5)
    with empty_home() as home, PeakMemory() as peak:
        started = time.perf_counter()
        with embedded_stack(home):
            ready = time.perf_counter() - started
    yield Row("the embedded stack ready", ready, None, 15, "", peak.bytes)


def requests(_: Path) -> Iterator[Row]:
    with warm_stack() as client:
        study = client.get("studies")["items"][0]["id"]
        with _writing() as session:
            ids = _copy_study(session, study)[:: STORED_STUDIES // 200]
        among = f"among {STORED_STUDIES:,} studies"
        for name, path in (("status", "studies/{}"), ("list", "studies?after={}")):
            with PeakMemory() as peak:
                seconds = _slow_answer(client, [path.format(each) for each in ids])
            yield Row(f"{name} {among}", seconds, None, 0.05, "the 95th percentile", peak.bytes)
        spec = client.get(f"studies/{study}")["spec"]
        with PeakMemory() as peak:
            times = [timed(lambda: finish(client, "studies", spec))[0] for _ in range(5)]
        yield Row(f"a study again, {among}", statistics.median(times), None, 5, "", peak.bytes)
        yield _pages(client, study, f"a study's pages {among}", 0.05)
        with _writing() as session:
            _repeat_network(session, study)
        yield _pages(client, study, f"the pages of a study of {LARGE_STUDY_STEPS:,} steps", 0.5)


def export(_: Path) -> Iterator[Row]:
    """Both sides go from a database to a file. The baseline holds the whole table in memory."""
    frame = _unit_table()
    formats: dict[str, tuple[Callable[..., Any], Callable[[Path], pd.DataFrame]]] = {
        "csv": (partial(pd.DataFrame.to_csv, index=False), pd.read_csv),
        "parquet": (partial(pd.DataFrame.to_parquet, compression="zstd"), pd.read_parquet),
        "json": (
            partial(pd.DataFrame.to_json, orient="records", double_precision=15),
            pd.read_json,
        ),
    }
    with (
        warm_stack() as client,
        tempfile.TemporaryDirectory() as folder,
        closing(sqlite3.connect(Path(folder, "lab.db"))) as theirs,
    ):
        study = client.get("studies")["items"][0]["id"]
        parts = encode_tables(
            {"large": Table(list(frame.columns), frame.to_numpy(object).tolist())}
        )
        with _writing() as session:
            save_tables(session, steps_of(session, study)[-1], parts)
        frame.to_sql("large", theirs, index=False)
        reading, loaded = timed(lambda: pd.read_sql("SELECT * FROM large", theirs))
        for suffix, (write, read) in formats.items():
            source, target = f"studies/{study}/tables/large.{suffix}", Path(folder, suffix)
            # Both sides have loaded their libraries.
            client.read(source.replace("large", "selective_counts"))
            write(loaded[:9], target)
            writing, _written = timed(partial(write, loaded, target))
            with PeakMemory() as peak:
                seconds, _written = timed(partial(client.download, source, target))
            found, numbers = read(target), list(frame.select_dtypes("number"))
            is_same = found.drop(columns=numbers).equals(frame.drop(columns=numbers))
            is_same &= np.allclose(found[numbers], frame[numbers], rtol=1e-12, atol=1e-14)
            agreement = require(is_same, f"the same cells; pandas writes in {writing:.2f} s")
            work = f"{EXPORTED_ROWS:,} rows as {suffix}"
            yield Row(work, seconds, reading + writing, 2, agreement, peak.bytes)


def scheduler(_: Path) -> Iterator[Row]:
    """The transactions of steps that do no work, on SQLite. No two of them can overlap."""
    for n_jobs, n_steps in ((1, 25), (1, 1000), (100, 25), (20, 1000)):
        with empty_home() as home, closing(Database(home.database_url)) as database:
            database.migrate()
            with database.write() as session:
                for _job in range(n_jobs):
                    _add_idle_study(session, n_steps)
                offer_slots(session, "worker", 8)
                queued = reconcile(session, Settings())
            times = [timed(partial(_take_step, database, queued))[0] for _ in range(20)]
        work = f"the lock for a step; {n_jobs} x {n_steps:,} unfinished steps"
        yield Row(work, statistics.median(times), None, None)


def _add_idle_study(session: Session, n_steps: int) -> None:
    job = Job(id=new_id(), project_id=DEFAULT_PROJECT, kind="study", spec={}, request_hash="")
    job.state, job.created_at = JobState.RUNNING, 0
    session.add(job)
    images, *networks, report = (new_id() for _ in range(n_steps))
    inputs = {images: [], **{key: [images] for key in networks}, report: networks}
    params = {"as long as a network's": "." * 5000}
    add_steps(session, job, [StepPlan("", key, "", params, 60, inputs[key]) for key in inputs])


def _take_step(database: Database, queued: list[str]) -> None:
    with database.write() as session:
        step = leases.claim(session, queued.pop(0), 60)
    assert step
    with database.write() as session:
        leases.succeed(session, leases.held_step(session, leases.Lease(step.id, step.attempt)), {})
    with database.write() as session:
        queued += reconcile(session, Settings())


def _slow_answer(client: Client, paths: list[str]) -> float:
    """The 95th percentile."""
    times = [timed(partial(client.read, path))[0] for path in paths]
    return statistics.quantiles(times, n=20, method="inclusive")[-1]


def _pages(client: Client, study: str, work: str, target: float) -> Row:
    with PeakMemory() as peak:
        times = {
            name: _slow_answer(client, [f"studies/{study}{path}"] * 21)
            for name, path in _TABS.items()
        }
    each = ", ".join(f"{name} {1000 * seconds:.0f}" for name, seconds in times.items())
    about = f"the slowest 95th percentile; in ms: {each}"
    return Row(work, max(times.values()), None, target, about, peak.bytes)


@contextmanager
def _writing() -> Iterator[Session]:
    url = Home.from_environment().database_url
    with closing(Database(url)) as database, database.write() as session:
        yield session


def _rows(session: Session, table: Any, **where: str) -> list[dict[str, Any]]:
    return list(map(dict, session.execute(select(table.__table__).filter_by(**where)).mappings()))


def _copy_study(session: Session, study: str) -> list[str]:
    """Each copy has steps of its own, without their parameters and results."""
    ids, (job,) = [new_id() for _ in range(STORED_STUDIES)], _rows(session, Job, id=study)
    add = session.connection().execute
    add(insert(Job), [job | {"id": each, "idempotency_key": None} for each in ids])
    for link in _rows(session, JobStep, job_id=study):
        (step,), own = _rows(session, Step, id=link["step_id"]), {each: new_id() for each in ids}
        bare: dict[str, Any] = step | {"params": {}, "result": None}
        add(insert(Step), [bare | {"id": each, "key": each} for each in own.values()])
        add(insert(JobStep), [link | {"job_id": each, "step_id": own[each]} for each in ids])
    return ids


def _repeat_network(session: Session, study: str) -> None:
    """Add copies of a network's step, with its tables and files."""
    steps = steps_of(session, study)
    network = next(step.id for step in steps if step.kind == "network")
    (step,) = _rows(session, Step, id=network)
    (link,) = _rows(session, JobStep, job_id=study, step_id=network)
    ids = [new_id() for _ in range(LARGE_STUDY_STEPS - len(steps))]
    add = session.connection().execute
    add(insert(Step), [step | {"id": each, "key": each} for each in ids])
    add(insert(JobStep), [link | {"step_id": each, "folder": each} for each in ids])
    for table in (TablePart, Artifact):
        for row in _rows(session, table, step_id=network):
            add(insert(table), [row | {"step_id": each} for each in ids])


def _unit_table() -> pd.DataFrame:
    """Shaped like `selective_units`."""
    random, n = np.random.default_rng(0), EXPORTED_ROWS
    labels = {"model": ["alexnet_caffe"], "layer": ["relu4", "relu5"], "class": ["bed", "sofa"]}
    counts = {"seed": 20, "unit": 43_264, "channel": 256, "row": 13, "column": 13}
    return pd.DataFrame(
        {name: random.choice(names, n) for name, names in labels.items()}
        | {name: random.integers(most, size=n) for name, most in counts.items()}
        | {name: random.random(n) for name in ("p", "selectivity_index", "mean_response")}
    )
