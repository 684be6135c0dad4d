"""Deleting and collecting, on both databases."""

from types import SimpleNamespace

import pytest
from sqlalchemy import func, select

from invarlab_core import backup, cache, garbage
from invarlab_core.collector import collect
from invarlab_core.db.database import now
from invarlab_core.db.schema import Base, Step, StoredUpload
from invarlab_core.errors import UnavailableError
from invarlab_core.jobs import leases
from invarlab_core.results import Table, encode_tables, save_tables
from invarlab_core.settings import Settings
from invarlab_core.store import Store, upload_key
from tests.core.lab import step

A, B, C = ("abc"[n] * 64 for n in range(3))


@pytest.fixture
def site(lab, database, store, tmp_path):
    url = (tmp_path / "store").as_uri()

    def run(key):
        """The step leaves a file, a table and a cache entry, and gives its prefix."""
        lab.reconcile()
        lease = lab.claim(key)
        with database.write() as session:
            cache.hold(session, held := leases.held_step(session, lease), {f"cache/{key}": 1})
            save_tables(session, held, encode_tables({"t": Table(["n"], [[1]])}))
        for prefix in (lease.prefix, f"cache/{key}"):
            store.put(f"{prefix}/file", key.encode())
        lab.succeed(lease)
        return lease.prefix

    def upload(name, age=0):
        with database.write() as session:
            used_at = now(session) - age
            session.add(StoredUpload(project_id="default", id=name, size=1, used_at=used_at))
        store.put(upload_key(name), name[:1].encode())

    def stored(prefix):
        return sorted(bytes(store.get(key)).decode() for key in store.sizes(prefix))

    def collect_now(keep_deleted_seconds=0):
        collect(database, Settings(store_url=url, keep_deleted_seconds=keep_deleted_seconds))

    return SimpleNamespace(url=url, run=run, upload=upload, stored=stored, collect=collect_now)


def test_what_jobs_share_goes_with_the_last_of_them(lab, database, site, tmp_path):
    lab.submit("first", "shared", step("own", inputs=["shared"]))
    lab.submit("second", "shared")
    site.run("shared")
    site.run("own")
    lab.delete("first")
    site.collect()
    assert site.stored("results") == site.stored("cache") == ["shared"]
    lab.delete("second")
    site.collect()
    assert list((tmp_path / "store" / "default").glob("*/*")) == []
    with database.read() as session:
        tables = Base.metadata.tables
        filled = {n for n in tables if session.scalar(select(func.count()).select_from(tables[n]))}
    assert filled == {"projects", "workers", "chores"}


def test_a_submission_that_found_a_job_just_before_its_deletion_still_shares_its_step(lab, site):
    lab.submit("collection", "import")
    site.run("import")
    lab.delete("collection")
    site.collect(keep_deleted_seconds=600)
    lab.submit("study", "import", step("plan", inputs=["import"]))
    site.collect()
    assert lab.job("collection") is None
    assert (lab.reconcile(), site.stored("results")) == (["plan"], ["import"])


def test_a_step_keeps_the_files_that_its_parameters_name(lab, site):
    # Equal meshes under two imports: the shared step reads those of the first.
    lab.submit("collection", "import")
    lab.submit("study", step("render", {"meshes": {"prefix": site.run("import")}}))
    lab.delete("collection")
    site.collect()
    assert site.stored("results") == ["import"]
    lab.delete("study")
    site.collect()
    assert site.stored("results") == []


def test_an_upload_stays_while_it_is_new_or_a_spec_or_a_step_names_it(lab, site):
    for name in (A, B, C):
        site.upload(name, age=100_000)
    site.upload("d" * 64)
    lab.submit("by spec", "x", spec={"models": [{"checkpoint": A}]})
    lab.submit("by step", step("y", {"spec": f'{{"photograph": "{B}"}}'}))
    lab.submit("sharing the step", "y")
    lab.submit("theirs", "z", project="other", spec={"upload": C})
    lab.delete("by step")
    site.collect()
    assert site.stored("uploads") == ["a", "b", "d"]
    lab.delete("by spec")
    lab.delete("sharing the step")
    site.collect()
    assert site.stored("uploads") == ["d"]


def test_the_files_of_an_attempt_go_only_once_it_has_been_lost(lab, database, store, site):
    lab.submit("job", "a")
    lab.reconcile()
    killed = lab.claim("a", lease_seconds=-1)
    store.put(f"{killed.prefix}/file", b"half")
    site.collect()
    assert site.stored("results") == ["half"]
    site.run("a")
    # As when the answer to its commit never came.
    with database.write() as session:
        leases.abandon(session, "default", leases.Lease(killed.step_id, 2))
    site.collect()
    assert site.stored("results") == ["a"]


def test_a_writer_takes_a_discarded_entry_back_or_waits_for_the_sweep(
    lab, database, store, site, monkeypatch
):
    lab.submit("job", "a")

    def hold():
        with database.write() as session:
            cache.hold(session, session.get(Step, lab.step("a").id), {"cache/a": 1})

    def discard():
        with database.write() as session:
            garbage.discard(session, "default", "cache/a")

    store.put("cache/a/file", b"old")
    discard()
    hold()
    assert (garbage.sweep(database, site.url), site.stored("cache")) == (0, ["old"])

    def delete_below(*_):
        with pytest.raises(UnavailableError):
            hold()

    monkeypatch.setattr(Store, "delete_below", delete_below)
    discard()
    assert garbage.sweep(database, site.url) == 1
    hold()


def test_a_job_that_is_deleted_during_a_backup_is_whole_in_it(
    lab, database, site, tmp_path, monkeypatch
):
    lab.submit("job", "a", "b")
    prefixes, copy_to = [site.run("a"), site.run("b")], Store.copy_to

    def copy_after_collecting(*arguments):
        if lab.job("job"):
            lab.delete("job")
        site.collect()
        copy_to(*arguments)

    monkeypatch.setattr(Store, "copy_to", copy_after_collecting)
    backup.back_up(database, site.url, tmp_path / "backup")
    saved = [(tmp_path / "backup/store/default" / each / "file").read_text() for each in prefixes]
    assert saved == ["a", "b"]
    site.collect()
    assert site.stored("results") == []
