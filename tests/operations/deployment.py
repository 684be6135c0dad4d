"""An installation as it is deployed: processes that share PostgreSQL, Redis and S3, and no disk."""

import io
import json
import os
import secrets
import subprocess
import sys
from contextlib import ExitStack, suppress

import httpx
from prometheus_client.parser import text_string_to_metric_families
from sqlalchemy import delete, select, update

from invarlab.client import Client
from invarlab.stack.processes import reserve_port, start_service, stop_service
from invarlab_core import keys
from invarlab_core.db.database import Database
from invarlab_core.db.schema import Step, Worker
from tests.operations.gate import Gate
from tests.servers import running_redis
from tests.services.stack import TINY, box, clean_environment, eventually, seeds, zipped

WORKERS, REPLICAS = ("analysis-a", "analysis-b"), ("features-a", "features-b")
SERVICES = (*REPLICAS, "renderer", "gateway", *WORKERS)
# On SIGTERM, one worker finishes its steps and the other hands them back.
PATIENT, HASTY = WORKERS

SHAPES = {"flat": (3, 3, 0.3), "tall": (0.5, 0.5, 3), "wide": (3, 0.5, 1)}
BOXES = zipped(
    {
        f"{name}/{n}.off": box(width + n / 20, depth, height)
        for name, (width, depth, height) in SHAPES.items()
        for n in range(15)
    }
)
COLLECTION = {"orientation": {"up": "+Z", "front": "-Y"}}
STUDY = {"kind": "unit_invariance"} | TINY | seeds(0)
FOUR_NETWORKS = STUDY | seeds(0, 1, 2, 3)


class Member:
    """Someone with a project's key."""

    def __init__(self, url, key, project="default"):
        self.key, self.project, self.client = key, project, Client(url, key)
        self.http = self.client._http

    def import_boxes(self):
        upload = self.client.upload(io.BytesIO(BOXES))
        return self.client.submit("collections", COLLECTION | {"upload": upload})["id"]

    def submit(self, spec=STUDY):
        return self.client.submit("studies", spec | {"collection": self.import_boxes()})["id"]

    def ended(self, job, noun="studies", pause=0.2):
        def status():
            found = self.client.get(f"{noun}/{job}")
            return found["state"] != "running" and found

        return eventually(status, 240, pause)

    def tables(self, study):
        status = self.ended(study)
        assert status["state"] == "succeeded", status["error"]
        names = (table["name"] for table in self.client.get(f"studies/{study}/tables"))
        return {name: self.http.get(f"studies/{study}/tables/{name}.csv").text for name in names}


class Deployment:
    def __init__(self, folder, database_url, s3):
        self.folder, self.processes, self.cleanup = folder, {}, ExitStack()
        self.database = Database(database_url)
        self.cleanup.callback(self.database.close)
        self.redis = self.cleanup.enter_context(ExitStack())
        self.broker_url = self.redis.enter_context(running_redis(folder))
        self.addresses = {name: f"127.0.0.1:{reserve_port()}" for name in SERVICES}
        self.monitors = {name: f"127.0.0.1:{reserve_port()}" for name in SERVICES}
        self.url = f"http://{self.addresses['gateway']}"
        self.http = self.cleanup.enter_context(httpx.Client(trust_env=False, timeout=60))
        self.gates = {
            role: self.cleanup.enter_context(Gate(s3["store_endpoint"]))
            for role in ("features", "renderer", "gateway", "analysis")
        }
        for gate in self.gates.values():
            self.cleanup.callback(gate.shutdown)
        self.settings = s3 | {
            "store_url": f"{s3['store_url']}/{secrets.token_hex(4)}",
            "database_url": database_url,
            "broker_url": self.broker_url,
            "service_token": secrets.token_hex(16),
            "renderer_address": self.addresses["renderer"],
            "features_address": ",".join(self.addresses[name] for name in REPLICAS),
            "threads": 1,
            "worker_slots": 2,
            "resend_seconds": 1,
            # So that no study counts as long because the machine is busy.
            "small_job_seconds": 280,
        }
        self.cleanup.callback(lambda: [stop_service(each) for each in self.processes.values()])

    def start(self, name, **changes):
        if name in self.processes:
            stop_service(self.processes[name])
        role = name.partition("-")[0]
        (self.folder / name).mkdir(exist_ok=True)
        own = {
            "listen_address": self.addresses[name],
            "monitor_address": self.monitors[name],
            "scratch": self.folder / name,
            "store_endpoint": self.gates[role].url,
            "drain_seconds": 0 if name == HASTY else 280,
        }
        environment = clean_environment(**self.settings | own | changes)
        environment |= dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"], "1")
        self.processes[name] = start_service(role, environment, self.folder / f"{name}.log")

    def heal(self):
        """Start what is not running, and wait until all of it is ready."""
        for name in SERVICES:
            if name not in self.processes or self.processes[name].poll() is not None:
                self.start(name)
        for name in SERVICES:
            eventually(lambda name=name: self.probe(name, "readyz") == 200)
            eventually(lambda name=name: self.probe(name, "healthz") == 200)

    def send(self, name, signal):
        """To the service and all of its children."""
        os.killpg(self.processes[name].pid, signal)

    def kill(self, name):
        stop_service(self.processes.pop(name))

    def probe(self, name, path):
        process = self.processes[name]
        assert process.poll() is None, (self.folder / f"{name}.log").read_text()[-3000:]
        with suppress(httpx.TransportError):
            return self.http.get(f"http://{self.monitors[name]}/{path}").status_code

    def metric(self, name, metric, **labels):
        text = self.http.get(f"http://{self.monitors[name]}/metrics").text
        samples = (s for family in text_string_to_metric_families(text) for s in family.samples)
        return sum(
            s.value for s in samples if s.name == metric and labels.items() <= s.labels.items()
        )

    def log(self, name, job):
        lines = (self.folder / f"{name}.log").read_text().split("\n")[:-1]
        entries = (json.loads(line) for line in lines if line.startswith("{"))
        return [entry for entry in entries if job in entry.get("jobs", ())]

    def admin(self, *arguments, **changes):
        command = [sys.executable, "-m", "invarlab_core.admin", *map(str, arguments)]
        environment = clean_environment(**self.settings | changes)
        return subprocess.run(command, env=environment, text=True, capture_output=True)

    def member(self):
        """Of a new project, which therefore has nothing cached."""
        with self.database.write() as session:
            row, key = keys.create_key(session, f"lab-{secrets.token_hex(4)}", "")
        member = Member(self.url, key, row.project_id)
        self.cleanup.enter_context(member.client)
        return member

    def steps(self, member, **values):
        with self.database.read() as session:
            ours = select(Step).filter_by(project_id=member.project, **values)
            return session.scalars(ours).all()

    def worker_of(self, study, label):
        """The name of the worker that last began the step, and the id of the process."""
        began = [
            (entry["time"], name, entry["pid"])
            for name in WORKERS
            for entry in self.log(name, study)
            if entry["message"].startswith(f"{label!r} began")
        ]
        return max(began)[1:]

    def expire(self, step, with_worker=True):
        """As if a lease's time had passed. A lease that short would run out on a busy machine."""
        held = update(Step).filter_by(id=step.id, attempt=step.attempt, state="running")

        def is_over():
            with self.database.write() as session:
                if with_worker:
                    session.execute(delete(Worker).filter_by(id=step.worker_id))
                return not session.execute(held.values(lease_until=0)).rowcount

        eventually(is_over)

    def change_steps(self, member, **values):
        with self.database.write() as session:
            session.execute(update(Step).filter_by(project_id=member.project).values(values))
