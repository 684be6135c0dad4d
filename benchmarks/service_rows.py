"""The rows on how quickly the service answers."""

import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import quote

from sqlalchemy import insert, select

from benchmarks.harness import Row, empty_home, timed, warm_stack
from invarlab.stack.attach import embedded_stack
from invarlab.stack.home import Home
from invarlab_core.db.database import Database
from invarlab_core.db.schema import Job, JobStep, new_id

STORED_STUDIES = 10_000


def start_up(_: Path) -> Iterator[Row]:
    command = [sys.executable, "-m", "invarlab", "--help"]
    times = [timed(lambda: subprocess.check_output(command))[0] for _ in range(5)]
    yield Row("invarlab --help", statistics.median(times), None, 0.5)
    with empty_home() as home:
        started = time.perf_counter()
        with embedded_stack(home):
            ready = time.perf_counter() - started
    yield Row("the embedded stack ready", ready, None, 15)


def requests(_: Path) -> Iterator[Row]:
    with warm_stack() as client:
        study = client.get("studies")["items"][0]["id"]
        ids = _copy_study(Home.from_environment(), study)[:: STORED_STUDIES // 200]
        for name, path in (("status", "studies/{}"), ("list", "studies?after={}")):
            times = []
            for each in ids:
                started = time.perf_counter()
                client.get(path.format(each))
                times.append(time.perf_counter() - started)
            work = f"{name}, 95th percentile of {STORED_STUDIES:,} studies"
            yield Row(work, statistics.quantiles(times, n=20)[-1], None, 0.05)


def _copy_study(home: Home, study: str) -> list[str]:
    ids = [new_id() for _ in range(STORED_STUDIES)]
    with Database(f"sqlite:///{quote(str(home.database))}").write() as session:
        job = session.execute(select(Job.__table__).where(Job.id == study)).mappings().one()
        links = session.execute(select(JobStep.__table__).where(JobStep.job_id == study)).mappings()
        copies = [{**link, "job_id": each} for link in links for each in ids]
        session.execute(insert(Job), [{**job, "id": each, "idempotency_key": None} for each in ids])
        session.execute(insert(JobStep), copies)
    return ids
