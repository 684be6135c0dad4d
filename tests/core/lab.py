from sqlalchemy import update

from invarlab_core.db.database import now
from invarlab_core.db.schema import Job, JobState, Project, Step
from invarlab_core.jobs import leases
from invarlab_core.jobs.graph import StepPlan, add_steps, delete_job, end_job, step_with_key
from invarlab_core.jobs.reconciler import offer_slots, reconcile
from invarlab_core.settings import Settings


class Lab:
    """Plays the gateway and the workers."""

    def __init__(self, database):
        self.database = database

    def submit(self, name, *steps, project="default", spec=None):
        plans = [step(each) if isinstance(each, str) else each for each in steps]
        with self.database.write() as session:
            session.merge(Project(id=project))
            job = Job(id=name, project_id=project, kind="study", spec=spec or {}, request_hash=name)
            job.state, job.created_at = JobState.RUNNING, now(session)
            session.add(job)
            add_steps(session, job, plans)

    def reconcile(self, slots=3, **settings):
        with self.database.write() as session:
            offer_slots(session, "worker", slots)
            return [session.get(Step, id).key for id in reconcile(session, Settings(**settings))]

    def claim(self, key, lease_seconds=60):
        with self.database.write() as session:
            found = leases.claim(session, step_with_key(session, "default", key).id, lease_seconds)
            return found and leases.Lease(found.id, found.attempt)

    def succeed(self, lease, **result):
        with self.database.write() as session:
            leases.succeed(session, leases.held_step(session, lease), result)

    def cancel(self, name):
        with self.database.write() as session:
            end_job(session, session.get(Job, name), JobState.CANCELLED)

    def delete(self, name):
        with self.database.write() as session:
            delete_job(session, session.get(Job, name))

    def change(self, key, **values):
        with self.database.write() as session:
            session.execute(update(Step).filter_by(key=key).values(values))

    def job(self, name):
        with self.database.read() as session:
            return session.get(Job, name)

    def step(self, key):
        with self.database.read() as session:
            return step_with_key(session, "default", key)


def step(key, params=None, **fields):
    return StepPlan("test", key, f"step {key}", params or {}, **fields)
