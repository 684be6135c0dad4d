"""Keys, projects that cannot see each other, and the services' token."""

import hashlib
import re
import subprocess
import sys

import grpc
import pytest
from sqlalchemy import select

from invarlab_core.db.database import now
from invarlab_core.db.schema import ApiKey, Job, JobKind, new_id
from invarlab_core.jobs.graph import StepPlan, add_steps, steps_of
from invarlab_proto.features.v1 import features_pb2
from invarlab_proto.renderer.v1 import renderer_pb2
from invarlab_proto.rpc import channel
from tests.operations.deployment import BOXES, COLLECTION, STUDY, Member
from tests.services.stack import began_after, failed, start, start_run, succeeded

UPLOAD = hashlib.sha256(BOXES).hexdigest()


def routes(deployed):
    """Deletions come last."""
    paths = deployed.http.get(f"{deployed.url}/openapi.json").json()["paths"]
    found = [(m, path[4:]) for path in paths if path.startswith("/v1/") for m in paths[path]]
    return sorted(found, key=lambda route: route[0] == "delete")


def plant_a_job_of_each_kind(deployed, project):
    with deployed.database.write() as session:
        for kind in JobKind:
            job = Job(id=new_id(), project_id=project, kind=kind, request_hash=kind)
            job.spec = {"name": "alexnet_caffe", "label": None}
            job.state, job.created_at = "succeeded", now(session)
            session.add(job)
            add_steps(session, job, [StepPlan("planted", kind, "planted", {})])
            steps_of(session, job.id)[0].state = "succeeded"
            yield job.id


def answer(member, method, path, id):
    response = member.http.request(method, re.sub("{.*?}", id, path))
    return response.status_code, response.text.replace(id, "ID")


def test_every_route_answers_another_projects_id_as_it_does_an_invented_one(deployed, member):
    owner = deployed.member()
    owner.http.post("uploads", content=BOXES)
    ids = [UPLOAD, *plant_a_job_of_each_kind(deployed, owner.project)]
    checked = set()
    for method, path in routes(deployed):
        if "{" not in path:
            if method == "get":
                assert not any(id in member.http.get(path).text for id in ids)
            continue
        invented = {id: answer(member, method, path, "0" * len(id)) for id in ids}
        assert {status for status, _ in invented.values()} <= {404, 422}
        assert {id: answer(member, method, path, id) for id in ids} == invented, path
        assert any(answer(owner, method, path, id) != invented[id] for id in ids), path
        checked.add((method, path.partition("/")[0]))
    nouns = {path for method, path in routes(deployed) if method == "post" and "/" not in path}
    assert {noun for method, noun in checked if method == "delete"} == nouns


def test_a_project_cannot_use_skip_or_share_what_another_has(deployed, member):
    owner, headers = deployed.member(), {"Idempotency-Key": "same"}
    theirs = owner.import_boxes()
    spec = COLLECTION | {"upload": UPLOAD}
    named = owner.http.post("collections", json=spec | {"name": "x"}, headers=headers).json()
    owner.ended(theirs, "collections")

    assert member.http.get(f"uploads/{UPLOAD}").status_code == 404
    assert member.http.get(f"collections?after={theirs}").status_code == 404
    assert "There is no upload" in member.http.post("collections", json=spec).text
    refusal = member.http.post("studies", json=STUDY | {"collection": theirs})
    assert "There is no collection" in refusal.text

    member.http.post("uploads", content=BOXES)
    ours = member.http.post("collections", json=spec, headers=headers).json()
    assert ours["id"] not in (theirs, named["id"])
    (step,) = member.ended(ours["id"], "collections")["steps"]
    assert began_after(step, ours)

    public = deployed.http.get(f"{deployed.url}/metrics").text
    assert re.findall(r"^\w+", public, re.MULTILINE) == ["invarlab_build_info"]
    private = deployed.http.get(f"http://{deployed.monitors['gateway']}/metrics").text
    assert "invarlab_upload_bytes" in private
    assert not any(word in private for word in (owner.project, theirs, UPLOAD))


def test_keys_are_made_listed_and_revoked_and_only_their_hashes_kept(deployed):
    key = deployed.admin("keys", "create", "--project", "rig", "--name", "Rig 2").stdout.strip()
    user = Member(deployed.url, key)
    with user.client:
        assert user.client.get("studies")["items"] == []
        listing = deployed.admin("keys", "list", "--project", "rig").stdout
        ((key_id, project, _, revoked, name),) = (r.split("\t") for r in listing.splitlines()[1:])
        assert (project, revoked, name) == ("rig", "-", "Rig 2")
        with deployed.database.read() as session:
            assert key[-64:] not in str(session.execute(select(ApiKey.__table__)).all()) + listing
        assert deployed.admin("keys", "revoke", key_id).returncode == 0
        assert user.http.get("studies").status_code == 401
    for bad in ("", "Bearer", "Bearer ivl_", f"Basic {key}"):
        sent = deployed.http.get(f"{deployed.url}/v1/studies", headers={"Authorization": bad})
        assert sent.status_code == 401
    assert "cannot name a project" in deployed.admin("keys", "create", "--project", "../x").stderr


def test_the_embedded_stack_has_projects_too(embedded, tmp_path):
    spec = STUDY | {"collection": embedded.owner.import_boxes()}
    key = succeeded(start("keys", "create", "--project", "guest", home=embedded.home)).strip()
    run = start_run(spec, tmp_path / "out", home=embedded.home, api_key=key)
    assert "There is no collection" in failed(run)
    assert "INVARLAB_URL is set" in failed(start("keys", "list", url=embedded.url))


@pytest.mark.parametrize(
    ("name", "module"), [("features-a", features_pb2), ("renderer", renderer_pb2)]
)
def test_every_call_wants_the_token(deployed, name, module):
    (service,) = module.DESCRIPTOR.services_by_name.values()
    with channel(deployed.addresses[name]) as connection:
        for method in service.methods:
            call = connection.stream_stream(f"/{service.full_name}/{method.name}")
            for metadata in ((), (("authorization", "Bearer wrong"),)):
                with pytest.raises(grpc.RpcError) as refusal:
                    list(call(iter([b""]), metadata=metadata))
                assert refusal.value.code() == grpc.StatusCode.UNAUTHENTICATED, method.name


def test_schemathesis_finds_no_server_error(deployed, member, tmp_path):
    command = [sys.executable, "-m", "schemathesis.cli", "run", f"{deployed.url}/openapi.json"]
    options = "--checks not_a_server_error --phases fuzzing --max-examples 12 --seed 0"
    options += " --generation-database none --suppress-health-check all --request-timeout 120"
    found = subprocess.run(
        [*command, *options.split(), "--header", f"Authorization: Bearer {member.key}"],
        cwd=tmp_path,
        text=True,
        capture_output=True,
    )
    assert found.returncode == 0, found.stdout + found.stderr
    assert int(re.search(r"(\d+) generated", found.stdout)[1]) > 5 * len(routes(deployed))
