"""Each fault strikes while a call is stalled, and so in the middle of a step."""

import os
import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from urllib.parse import urlsplit

import pytest
import redis

from invarlab_core.jobs.queue import RUN_STEP, celery_app
from invarlab_core.settings import Settings
from tests.operations.deployment import (
    FOUR_NETWORKS,
    HASTY,
    PATIENT,
    REPLICAS,
    SERVICES,
    STUDY,
    WORKERS,
)
from tests.servers import running_redis
from tests.services.stack import eventually

NETWORK = "alexnet_caffe, seed 0"


@pytest.fixture
def right(embedded):
    return embedded.tables(STUDY)


@pytest.fixture
def in_mid_study(deployed, member):
    @contextmanager
    def stalling(service="features", spec=STUDY, calls=1):
        with deployed.gates[service].stall(f"/{member.project}/cache/") as stalled:
            study = member.submit(spec)
            stalled(calls)
            eventually(lambda: len(deployed.steps(member, state="running")) >= calls)
            yield study

    return stalling


@pytest.fixture
def step(deployed, member):
    return lambda kind="network": next(iter(deployed.steps(member, kind=kind)), None)


def wait_until_unready(deployed, *names):
    for name in names:
        eventually(lambda name=name: deployed.probe(name, "readyz") == 503)
        assert deployed.probe(name, "healthz") == 200


def test_duplicate_submissions_and_messages_run_nothing_twice(deployed, member, right, step):
    spec = STUDY | {"collection": member.import_boxes()}

    def post(_):
        return member.http.post("studies", json=spec, headers={"Idempotency-Key": "once"})

    with deployed.gates["features"].stall("/cache/") as stalled, ThreadPoolExecutor(8) as pool:
        (study,) = {answer.json()["id"] for answer in pool.map(post, range(8))}
        twin = member.submit()
        stalled()
        with closing(celery_app(Settings(broker_url=deployed.broker_url))) as queue:
            for each in deployed.steps(member) * 3:
                queue.send_task(RUN_STEP, args=[each.id])
    assert member.tables(study) == member.tables(twin) == right
    assert len(member.client.get("studies")["items"]) == 2
    assert (step().attempt, step("summary").attempt) == (1, 1)


def test_redis_is_wiped_and_then_lost(deployed, member, right, in_mid_study, step):
    with in_mid_study() as study:
        with redis.Redis.from_url(deployed.broker_url) as broker:
            broker.flushall()
        deployed.redis.close()
    eventually(lambda: step("summary").state == "queued")
    wait_until_unready(deployed, "gateway", *WORKERS)
    assert deployed.http.get(f"{deployed.url}/readyz").status_code == 503
    assert deployed.http.get(f"{deployed.url}/readyz?exclude=broker").status_code == 200
    accepted_meanwhile = member.submit()
    deployed.redis.enter_context(running_redis(deployed.folder, urlsplit(deployed.broker_url).port))
    assert member.tables(study) == member.tables(accepted_meanwhile) == right


def test_postgres_crashes_and_comes_back(postgres, deployed, member, right, in_mid_study, step):
    with in_mid_study() as study:
        worker, _ = deployed.worker_of(study, NETWORK)
        postgres.crash()
    try:
        wait_until_unready(deployed, "gateway", *WORKERS)
        assert member.http.get(f"studies/{study}").status_code == 503

        def missed_heartbeats():
            return sum("not renewed" in each["message"] for each in deployed.log(worker, study))

        eventually(lambda: missed_heartbeats() > 2)
    finally:
        postgres.start()
    assert member.tables(study) == right
    assert step().attempt == 1


@contextmanager
def broken_store(deployed, fault):
    for gate in deployed.gates.values():
        gate.fault = fault
    try:
        yield
    finally:
        for gate in deployed.gates.values():
            gate.fault = None


def test_an_unreachable_store_uses_no_attempts(deployed, member, right, in_mid_study, step):
    with ExitStack() as outage:
        with in_mid_study() as study:
            outage.enter_context(broken_store(deployed, "unreachable"))
        wait_until_unready(deployed, *SERVICES)
        assert member.http.post("uploads", content=b"new").status_code == 503
        eventually(lambda: step().attempt > Settings().max_attempts)

        def delays():
            return [
                s["delay"] for s in member.client.get(f"studies/{study}")["steps"] if s["delay"]
            ]

        assert "store is full, unreachable" in eventually(delays)[0]
    assert member.tables(study) == right
    assert step().failures == 0


def test_a_store_that_stays_full_fails_the_study_clearly(deployed, member, right, step):
    member.ended(member.import_boxes(), "collections")
    with broken_store(deployed, "full"):
        study = member.submit()
        eventually(lambda: (images := step("stimulus_set")) and images.waited)
        deployed.change_steps(member, waited=Settings().outage_seconds)
        error = member.ended(study)["error"]
    assert error["step"] in ("selectivity images", "replication images")
    assert "store is full" in error["detail"]
    assert "INVARLAB_OUTAGE_SECONDS" in error["detail"]
    assert "127.0.0.1" not in error["detail"]
    assert member.http.get(f"studies/{study}/tables").status_code == 409
    assert member.tables(member.submit()) == right


def test_a_worker_is_frozen_past_its_lease(deployed, member, right, in_mid_study, step):
    with in_mid_study() as study:
        frozen, _ = deployed.worker_of(study, NETWORK)
        deployed.send(frozen, signal.SIGSTOP)
    try:
        deployed.expire(step())
        assert member.tables(study) == right
    finally:
        deployed.send(frozen, signal.SIGCONT)
    eventually(lambda: any("abandoned" in e["message"] for e in deployed.log(frozen, study)))
    assert member.tables(study) == right
    assert step().attempt == 2


def test_the_gateway_is_killed(deployed, member, right, in_mid_study, step):
    with in_mid_study() as study:
        deployed.kill("gateway")
    eventually(lambda: step("summary").state == "succeeded")
    deployed.heal()
    assert member.tables(study) == right


def test_the_only_renderer_is_killed(deployed, member, right, in_mid_study):
    def of_sets(count):
        """Either of them, or both, may have had a call under way."""
        return max(getattr(each, count) for each in deployed.steps(member, kind="stimulus_set"))

    with in_mid_study("renderer") as study:
        deployed.kill("renderer")
    wait_until_unready(deployed, "gateway")
    eventually(lambda: of_sets("attempt") > 1)
    deployed.heal()
    assert member.tables(study) == right
    assert of_sets("failures") == 1


def test_the_renderer_finishes_its_call_before_it_stops(deployed, member, in_mid_study, step):
    with in_mid_study("renderer") as study:
        deployed.processes["renderer"].terminate()
        wait_until_unready(deployed, "renderer")
    assert deployed.processes["renderer"].wait() == 0
    assert any("RenderSet: OK" in each["message"] for each in deployed.log("renderer", study))
    deployed.heal()
    assert member.ended(study)["state"] == "succeeded"
    assert step("stimulus_set").failures == 0


def test_a_feature_replica_is_killed(deployed, member, right, in_mid_study, step):
    with in_mid_study() as study:
        (busy,) = (name for name in REPLICAS if deployed.metric(name, "invarlab_calls_running"))
        deployed.kill(busy)
    assert member.tables(study) == right
    assert (step().attempt, step().failures) == (2, 1)


def test_a_worker_is_killed_and_its_scratch_files_are_removed(
    deployed, member, right, in_mid_study, step
):
    with in_mid_study() as study:
        worker, _ = deployed.worker_of(study, NETWORK)
        deployed.kill(worker)
    left = list((deployed.folder / worker).iterdir())
    deployed.expire(step())
    assert member.tables(study) == right
    assert step().attempt == 2
    assert left
    deployed.heal()
    eventually(lambda: not any(path.exists() for path in left))


def test_a_step_that_always_kills_its_process_fails_clearly(deployed, member, step):
    with deployed.gates["renderer"].stall(f"/{member.project}/uploads/") as stalled:
        collection = member.import_boxes()
        for attempt in (1, 2, 3):
            stalled(attempt)
            held = step("import_collection")
            os.kill(deployed.worker_of(collection, held.label)[1], signal.SIGKILL)
            deployed.expire(held, with_worker=False)
        status = member.ended(collection, "collections")
    assert status["state"] == "failed"
    assert "stopped answering" in status["error"]["detail"]
    assert step("import_collection").attempt == 3


def test_draining_workers_finish_their_steps_or_hand_them_back(
    embedded, deployed, member, in_mid_study
):
    with in_mid_study(spec=FOUR_NETWORKS, calls=4) as study:
        for name in WORKERS:
            deployed.processes[name].terminate()
        wait_until_unready(deployed, PATIENT)
        assert deployed.processes[HASTY].wait() == 0
        eventually(lambda: deployed.metric("gateway", "invarlab_slots") == 0)
    assert deployed.processes[PATIENT].wait() == 0
    networks = deployed.steps(member, kind="network")
    assert sorted(each.state for each in networks) == ["succeeded"] * 2 + ["waiting"] * 2
    assert {each.failures for each in networks} == {0}
    deployed.heal()
    assert member.tables(study) == embedded.tables(FOUR_NETWORKS)
