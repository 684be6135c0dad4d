"""Job state and the cache, on both databases."""

import re
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from alembic import command
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import select, text

from invarlab_analysis.step_run import StepRun
from invarlab_core import cache
from invarlab_core.db.database import Database, now
from invarlab_core.db.schema import Base, Chore, Job, JobState, Step, Worker
from invarlab_core.errors import InputError, UnavailableError
from invarlab_core.jobs import leases
from invarlab_core.jobs.graph import step_with_key
from invarlab_core.jobs.queue import celery_app, create_serverless_broker
from invarlab_core.jobs.reconciler import offer_slots
from invarlab_core.results import Table, encode_tables, job_tables, save_tables, step_tables
from invarlab_core.settings import Settings
from invarlab_core.store import Store
from invarlab_gateway.jobs.views import job_status
from tests.core.lab import Lab, step


def test_migrations_give_the_declared_schema_and_can_run_again(database):
    database.migrate()
    with database.engine.connect() as connection:
        assert compare_metadata(MigrationContext.configure(connection), Base.metadata) == []


def test_a_step_waits_for_its_inputs_and_the_job_for_its_steps(lab):
    lab.submit("job", "a", "b", step("c", inputs=["a", "b"]))
    assert lab.reconcile() == ["a", "b"]
    lab.succeed(lab.claim("a"))
    assert lab.reconcile() == []
    lab.succeed(lab.claim("b"))
    assert lab.reconcile() == ["c"]
    assert lab.job("job").state == "running"
    lab.succeed(lab.claim("c"))
    lab.reconcile()
    assert lab.job("job").state == "succeeded"


def test_racing_reconcilers_release_once_and_racing_workers_claim_once(lab):
    lab.submit("job", "a")
    url = lab.database.engine.url.render_as_string()
    rivals = [Lab(Database(url)) for _ in range(8)]
    with ThreadPoolExecutor(8) as pool:
        assert sorted(pool.map(Lab.reconcile, rivals)) == [[]] * 7 + [["a"]]
        assert sum(map(bool, pool.map(lambda rival: rival.claim("a"), rivals))) == 1
    for rival in rivals:
        rival.database.engine.dispose()


def test_a_lost_message_is_sent_again(lab):
    lab.submit("job", "a")
    assert (lab.reconcile(), lab.reconcile()) == (["a"], [])
    with lab.database.write() as session:
        step_with_key(session, "default", "a").sent_at -= 11
    assert lab.reconcile() == ["a"]


def test_a_worker_that_outslept_its_lease_cannot_commit(lab):
    lab.submit("job", "a")
    lab.reconcile()
    frozen = lab.claim("a", lease_seconds=-1)
    assert lab.reconcile() == ["a"]
    successor = lab.claim("a")
    with pytest.raises(leases.LeaseLostError):
        lab.succeed(frozen, by="frozen")
    lab.succeed(successor, by="successor")
    assert lab.step("a").result == {"by": "successor"}


def test_a_renewed_lease_stays(lab):
    lab.submit("job", "a")
    lab.reconcile()
    lease = lab.claim("a", lease_seconds=-1)
    with lab.database.write() as session:
        leases.renew(session, lease, 60, progress=0.5)
    assert (lab.reconcile(), lab.step("a").progress) == ([], 0.5)


def test_a_step_that_always_dies_fails_its_job_and_a_new_job_tries_afresh(lab):
    steps = ["a", step("b", inputs=["a"])]
    lab.submit("job", *steps)
    for _ in range(3):
        assert lab.reconcile() == ["a"]
        lab.claim("a", lease_seconds=-1)
    assert lab.reconcile() == []
    assert (lab.job("job").error["step"], lab.step("b").state) == ("step a", "cancelled")
    lab.submit("again", *steps)
    assert (lab.reconcile(), lab.job("job").state) == (["a"], "failed")


def test_a_shared_step_lives_until_both_jobs_let_go(lab):
    lab.submit("first", "shared", "own")
    lab.submit("second", "shared")
    assert sorted(lab.reconcile()) == ["own", "shared"]
    lab.claim("shared")
    lab.cancel("first")
    assert (lab.step("shared").state, lab.step("own").state) == ("running", "cancelled")
    lab.cancel("second")
    assert lab.step("shared").state == "cancelled"


def test_a_late_small_job_goes_before_the_rest_of_a_long_one(lab):
    lab.submit("long", *(f"long{n}" for n in range(20)))
    assert lab.reconcile(slots=2) == ["long0", "long1"]
    lab.submit("small", "small")
    lab.succeed(lab.claim("long0"))
    assert lab.reconcile(slots=2) == ["small"]


def test_a_job_keeps_to_its_share_of_the_workers(lab):
    lab.submit("job", "a", "b")
    assert lab.reconcile(steps_per_job=1) == ["a"]
    lab.claim("a")
    assert lab.reconcile(steps_per_job=1) == []


def test_projects_share_no_steps(lab):
    lab.submit("ours", "a")
    lab.reconcile()
    lab.succeed(lab.claim("a"))
    lab.submit("theirs", "a", project="other")
    assert (lab.reconcile(), lab.job("theirs").state) == (["a"], "running")


def test_the_cache_evicts_the_oldest_entries_that_nothing_holds(lab, tmp_path):
    settings = Settings(store_url=tmp_path.as_uri(), cache_bytes=250)
    store = Store(settings.store_url, "default")
    store.put("results/kept", b"x" * 1000)
    lab.submit("job", "maker", step("reader", inputs=["maker"], holds=["cache/0"]))
    lab.reconcile()
    lease = lab.claim("maker")
    for number in range(4):
        with lab.database.write() as session:
            cache.hold(session, session.get(Step, lease.step_id), {f"cache/{number}": 100})
        store.put(f"cache/{number}/part", b"x" * 100)
    cache.evict(lab.database, settings)
    assert len(store.sizes("cache")) == 4
    lab.succeed(lease)
    cache.evict(lab.database, settings)
    assert sorted(store.sizes("cache")) == ["cache/0/part", "cache/3/part"]
    assert store.size("results/kept") == 1000


def test_a_table_is_its_steps_rows_in_order_at_full_precision(lab):
    lab.submit("job", "a", "b")
    many = [[n, n / 7] for n in range(12_000)]
    with lab.database.write() as session:
        a, b = session.scalars(select(Step).order_by(Step.key))
        save_tables(session, b, encode_tables({"t": Table(["note", "n"], [["é\n\0", -1]])}))
        save_tables(session, a, encode_tables({"t": Table(["n", "x"], many)}))
    with lab.database.read() as session:
        table = job_tables(session, "job")["t"]
    assert table.columns == ["n", "x", "note"]
    expected = [*((*row, None) for row in many), (-1, None, "é\n\0")]
    for start, stop in ((0, 20_000), (7_001, 12_001), (4_999, 5_001), (13_000, 14_000)):
        assert list(table.rows(lab.database, start, stop)) == expected[start:stop]
    second, first = step_tables(lab.database, "default", ["b", "absent", "a"], "t")
    assert (first, second.columns) == (Table(["n", "x"], many), ["note", "n"])


def test_tables_that_were_stored_by_row_are_migrated(tmp_path, monkeypatch):
    database, upgrade = Database(f"sqlite:///{tmp_path}/old.db"), command.upgrade
    with monkeypatch.context() as patch:
        patch.setattr(command, "upgrade", lambda config, _: upgrade(config, "0004"))
        database.migrate()
    Lab(database).submit("job", "a")
    with database.write() as session:
        values = """id, 't', 0, '["n", "x"]', 2, '[[1, "a"], [2.5, null]]', project_id"""
        session.execute(text(f"INSERT INTO table_parts SELECT {values} FROM steps"))
    database.migrate()
    (table,) = step_tables(database, "default", ["a"], "t")
    assert table == Table(["n", "x"], [[1, "a"], [2.5, None]])
    database.close()


def test_more_keys_than_a_statement_can_bind_are_looked_up(lab, tmp_path):
    lab.submit("job", "it's 100% :a")
    lab.succeed(lab.claim(*lab.reconcile()))
    run = StepRun(lab.step("it's 100% :a"), lab.database, Settings(store_url=tmp_path.as_uri()))
    assert run.finished([*map(str, range(70_000)), run.key]) == {run.key}


def test_a_step_that_two_jobs_share_counts_against_both(lab):
    lab.submit("first", "shared")
    lab.submit("second", "own", "shared")
    assert lab.reconcile(steps_per_job=1) == ["shared"]


def test_the_status_says_when_no_worker_runs(lab, database):
    def delay():
        with database.read() as session:
            return job_status(session, session.get(Job, "job"), Settings()).delay

    lab.submit("job", "a")
    with database.write() as session:
        session.get(Job, "job").created_at -= 60
        session.add(Worker(id="gone", slots=8, seen_at=now(session) - 31))
        offer_slots(session, "draining", 0)
    assert "No worker is running" in delay()
    lab.reconcile()
    assert delay() is None


def test_the_serverless_broker_keeps_no_message_that_it_has_delivered(tmp_path):
    create_serverless_broker(url := f"sqla+sqlite:///{tmp_path}/broker.db")
    with celery_app(Settings(broker_url=url)).connection_for_write() as connection:
        queue = connection.SimpleQueue("celery", no_ack=True)
        for message in "abc":
            queue.put(message)
        assert [queue.get_nowait().payload for _ in "ab"] == ["a", "b"]
    with closing(sqlite3.connect(tmp_path / "broker.db")) as broker:
        assert broker.execute("SELECT count(*) FROM kombu_message").fetchone() == (1,)


def test_a_job_goes_on_without_an_optional_step_and_never_gets_its_later_rows(lab, database):
    plans = [step("weak", optional=True), step("last", inputs=["weak"])]
    lab.submit("first", *plans)
    assert lab.reconcile() == ["weak"]
    lease = lab.claim("weak")
    with database.write() as session:
        leases.fail(session, leases.held_step(session, lease), {"detail": "No weights"}, 1)
    assert lab.reconcile() == ["last"]
    lab.succeed(lab.claim("last"))
    lab.reconcile()
    assert lab.job("first").state == JobState.PARTIAL

    lab.submit("second", plans[0])
    assert lab.reconcile() == ["weak"]
    lease = lab.claim("weak")
    with database.write() as session:
        found = encode_tables({"found": Table(["a"], [[1]])})
        save_tables(session, leases.held_step(session, lease), found)
    lab.succeed(lease)
    lab.reconcile()
    assert lab.job("second").state == JobState.SUCCEEDED
    with database.read() as session:
        assert list(job_tables(session, "second")) == ["found"]
        assert not job_tables(session, "first")


def test_long_jobs_leave_a_slot_that_a_small_job_gets_at_once(lab):
    for job in "xy":
        lab.submit(job, *(step(f"{job}{n}", cost=600) for n in range(9)))
    assert sorted(lab.reconcile(slots=4)) == ["x0", "x1", "y0"]
    lab.submit("small", "first", step("second", inputs=["first"]))
    assert lab.reconcile(slots=4) == ["first"]
    lab.succeed(lab.claim("first"))
    assert lab.reconcile(slots=4) == ["second"]


def test_a_job_that_only_looked_small_gives_its_youngest_step_back_once(lab):
    lab.submit("liar", "a", "b", "c", "d")
    held = [lab.claim(key) for key in lab.reconcile()]
    lab.submit("small", "small")
    assert (len(held), lab.reconcile()) == (3, [])
    for age, key in ((90, "a"), (30, "b"), (20, "c")):
        lab.change(key, started_at=Step.started_at - age)
    assert lab.reconcile() == ["small"]
    assert [lab.step(key).state for key in "abc"] == ["running", "running", "waiting"]
    assert lab.step("c").failures == 0
    with pytest.raises(leases.LeaseLostError):
        lab.succeed(held[2])
    lab.succeed(lab.claim("small"))
    assert lab.reconcile() == []
    lab.succeed(held[0])
    assert lab.reconcile() == ["c"]


def test_a_project_gains_nothing_by_submitting_many_jobs(lab):
    for n in range(6):
        lab.submit(f"many{n}", f"many{n}")
    lab.submit("one", *(f"one{n}" for n in range(6)), project="other")
    assert sorted(lab.reconcile(slots=6)) == ["many0", "many1", "many2", "one0", "one1", "one2"]


def test_nothing_is_queued_for_a_worker_that_is_gone_or_draining(lab, database):
    lab.submit("job", "a", "b")
    with database.write() as session:
        session.add(Worker(id="gone", slots=8, seen_at=now(session) - 31))
    assert lab.reconcile(slots=0) == []
    assert lab.reconcile(slots=1) == ["a"]
    with database.write() as session:
        leases.claim(session, lab.step("a").id, 60, "leaving")
        offer_slots(session, "leaving", 0)
    assert lab.reconcile(slots=1) == ["b"]


def test_an_outage_uses_no_attempts_and_is_not_waited_for_for_ever(lab, database):
    lab.submit("job", "a")
    rounds = 0
    while lab.reconcile():
        lease, rounds = lab.claim("a"), rounds + 1
        with database.write() as session:
            leases.postpone(session, leases.held_step(session, lease), "It is away.", 0, 60)
        lab.change("a", not_before=Step.not_before + 600)
        assert lab.reconcile() == []
        lab.change("a", not_before=0)
    assert 10 < rounds < 25
    assert re.fullmatch("It is away. .*60 s.*OUTAGE_SECONDS.*", lab.job("job").error["detail"])


def test_a_step_without_scratch_space_waits_for_its_neighbours_or_is_refused(lab, tmp_path):
    lab.submit("job", "large", "neighbour")
    _, neighbour = map(lab.claim, lab.reconcile())
    settings = Settings(store_url=tmp_path.as_uri(), scratch=tmp_path)
    run = StepRun(lab.step("large"), lab.database, settings)
    with pytest.raises(UnavailableError, match="INVARLAB_SCRATCH"):
        run.reserve_scratch(1 << 60)
    lab.succeed(neighbour)
    with pytest.raises(InputError, match="INVARLAB_SCRATCH"):
        run.reserve_scratch(1 << 60)


def test_leases_do_not_run_out_while_nobody_could_renew_them(lab, database):
    lab.submit("job", "a")
    lab.reconcile()
    lease = lab.claim("a", lease_seconds=30 - 600)
    with database.write() as session:
        session.get(Chore, "reconcile").seen_at -= 600
    assert lab.reconcile() == []
    lab.succeed(lease)
