"""Deleting, backup and restore, as an operator does them."""

import hashlib
import json
import re

from obstore.store import S3Store

from tests.operations.deployment import BOXES, STUDY, Member
from tests.services.stack import eventually, failed, start, start_run, succeeded, tables_in


def keys_in_store(deployed, project):
    settings = deployed.settings
    bucket = S3Store.from_url(
        settings["store_url"],
        endpoint=settings["store_endpoint"],
        access_key_id=settings["store_access_key"],
        secret_access_key=settings["store_secret_key"],
        client_options={"allow_http": True},
    )
    return {entry["path"].split("/")[1] for entry in bucket.list(project).collect()}


def test_a_backup_in_mid_study_restores_onto_the_embedded_stack_and_deleting_frees_all(
    embedded, deployed, member, tmp_path
):
    with deployed.gates["features"].stall("/cache/") as stalled:
        study = member.submit()
        stalled()
        assert deployed.admin("backup", tmp_path / "backup").returncode == 0
    right, collection = member.tables(study), member.import_boxes()
    upload = f"uploads/{hashlib.sha256(BOXES).hexdigest()}"

    def collect():
        assert deployed.admin("collect", keep_deleted_seconds=0).returncode == 0

    assert member.http.delete(f"collections/{collection}").status_code == 204
    assert member.client.get("collections")["items"] == []
    assert member.http.delete(upload).status_code == 409
    collect()
    assert member.tables(study) == right == embedded.tables(STUDY)
    assert keys_in_store(deployed, member.project) == {"uploads", "results", "cache"}
    assert [member.http.delete(f"studies/{study}").status_code for _ in "12"] == [204, 404]
    assert member.http.delete(upload).status_code == 204
    collect()
    eventually(lambda: not keys_in_store(deployed, member.project))
    assert deployed.steps(member) == []

    # The same key and ids, and the network that was running goes on, with nothing cached.
    home, out = tmp_path / "home", tmp_path / "out"
    succeeded(start("restore", tmp_path / "backup", home=home))
    spec = STUDY | {"collection": collection}
    succeeded(start_run(spec, out, home=home, api_key=member.key, threads=1, worker_slots=1))
    assert tables_in(out) == right
    steps = re.findall("'(.*?)' began attempt", (home / "logs" / "analysis.log").read_text())
    assert "selectivity images" not in steps


def test_a_backup_of_the_embedded_stack_restores_onto_postgres_and_s3(embedded, spare, tmp_path):
    study, folder = embedded.owner.submit(), tmp_path / "backup"
    right = embedded.owner.tables(study)
    succeeded(start("backup", folder, home=embedded.home))
    assert "is not empty" in failed(start("backup", folder, home=embedded.home))
    assert "A stack is running" in failed(start("restore", folder, home=embedded.home))

    damaged = folder / min(json.loads((folder / "backup.json").read_text())["sha256"])
    damaged.write_bytes((whole := damaged.read_bytes())[:-1])
    assert f"{damaged} is missing or damaged" in spare.admin("restore", folder).stderr
    damaged.write_bytes(whole)
    assert spare.admin("restore", folder).returncode == 0
    assert "already has jobs" in spare.admin("restore", folder).stderr

    spare.start("gateway", api_key="restored")
    eventually(lambda: spare.probe("gateway", "healthz"))
    owner = Member(spare.url, "restored")
    with owner.client:
        assert owner.tables(study) == right
        for path in (f"studies/{study}", f"studies/{study}/report", "uploads"):
            assert owner.http.get(path).content == embedded.owner.http.get(path).content
