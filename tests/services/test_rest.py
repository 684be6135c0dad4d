import json
import re
from concurrent.futures import ThreadPoolExecutor

import grpc
import httpx
import pytest

from invarlab.errors import InvarlabError
from invarlab_proto.features.v1 import features_pb2, features_pb2_grpc
from invarlab_proto.rpc import channel
from tests.services.stack import (
    SMALL_STUDY,
    TINY,
    began_after,
    box,
    eventually,
    processes_of,
    seeds,
    tables_in,
    worker_paused,
    zipped,
)

UPRIGHT = {"up": "+Z", "front": "-Y"}


def finish(served, noun, spec):
    return served.client.wait(noun, served.client.submit(noun, spec))


def post_collection(served, files):
    upload = served.http.post("/v1/uploads", content=zipped(files)).json()["id"]
    return served.client.submit("collections", {"upload": upload, "orientation": UPRIGHT})


def problem(response, status):
    assert response.status_code == status, response.text
    assert response.headers["content-type"] == "application/problem+json"
    return response.json()["detail"]


def test_every_route_wants_the_key(served):
    paths = served.http.get("/openapi.json").json()["paths"]
    routes = [(m, re.sub("{.*?}", "a" * 64, p)) for p in paths if "/v1/" in p for m in paths[p]]
    assert len(routes) > 25
    with httpx.Client(base_url=served.url, trust_env=False) as stranger:
        for method, path in routes:
            problem(stranger.request(method, path), 401)
            problem(stranger.request(method, path, headers={"Authorization": "Bearer no"}), 401)
        for path in ("/healthz", "/readyz", "/metrics", "/docs"):
            assert stranger.get(path).status_code == 200
    assert (served.home / "api_key").stat().st_mode & 0o777 == 0o600


def test_the_feature_service_wants_its_token(served):
    environments = (process.environ() for process in processes_of(served.home))
    address = next(filter(None, (each.get("INVARLAB_FEATURES_ADDRESS") for each in environments)))
    with channel(address) as connection, pytest.raises(grpc.RpcError) as refusal:
        features_pb2_grpc.FeaturesStub(connection).DescribeModel(
            features_pb2.DescribeModelRequest()
        )
    assert refusal.value.code() == grpc.StatusCode.UNAUTHENTICATED


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"target": ["sofa"]}, "target: unknown key"),
        ({"layers": ["conv9"]}, "no layer matches 'conv9'"),
        ({"targets": ["piano"]}, "targets: Unknown class 'piano'"),
        ({"models": [{"name": "alexnet_cafe"}]}, "alexnet_cafe.*alexnet_caffe"),
        ({"models": [{"name": "alexnet_caffe", "weights": "imagenet"}]}, "'imagenet'"),
        ({"selectivity": {"identities": 400}}, "needs 406 .* has 320.*selectivity.identities"),
        ({"stimuli": {"size": 256}, "analyses": ["connectivity"]}, "227 x 227"),
        ({"collection": "./ModelNet10"}, "collection: There is no collection './ModelNet10'"),
        ({"stimuli": {"background": {"photograph": "0" * 64}}}, "photograph: There is no upload"),
    ],
)
def test_a_wrong_study_is_refused_at_once(served, small_study, changes, cause):
    assert re.search(
        cause, problem(served.http.post("/v1/studies", json=SMALL_STUDY | changes), 422)
    )


def test_a_yaml_body_location_events_and_report(served):
    body = "".join(f"{key}: {json.dumps(value)}\n" for key, value in (SMALL_STUDY | TINY).items())
    with worker_paused(served.home):
        response = served.http.post("/v1/studies", content=body)
        assert response.status_code == 202
        location = response.headers["location"]
        stream = served.http.send(
            served.http.build_request("GET", f"{location}/events"), stream=True
        )
    lines = stream.read().decode().splitlines()
    events = [json.loads(line[6:]) for line in lines if line.startswith("data: ")]
    assert (events[0]["state"], events[-1]["state"]) == ("running", "succeeded")
    assert events[-1]["progress"] == 1
    report = served.http.get(f"{location}/report")
    assert report.headers["content-type"].startswith("text/html")
    assert "Selective units" in report.text
    assert "selective_counts" in problem(served.http.get(f"{location}/tables/counts"), 404)


def test_an_idempotency_key_makes_a_post_safe_to_repeat(served):
    def post(spec):
        return served.http.post("/v1/studies", json=spec, headers={"Idempotency-Key": "k"})

    assert post(SMALL_STUDY | TINY).json()["id"] == post(SMALL_STUDY | TINY).json()["id"]
    assert "another request" in problem(post(SMALL_STUDY), 422)


def test_adding_a_seed_computes_only_that_network(served, small_study):
    status = finish(served, "studies", SMALL_STUDY | seeds(0, 1, 2))
    new = [step["label"] for step in status["steps"] if began_after(step, status)]
    assert new == ["plan", "alexnet_caffe, seed 2", "report"]


def test_cancelling_stops_the_work_and_serves_no_partial_table(served):
    spec = SMALL_STUDY | TINY | seeds(*range(50, 70)) | {"selectivity": {"identities": 100}}
    path = f"/v1/studies/{served.client.submit('studies', spec)['id']}"

    def network_states():
        steps = served.http.get(path).json()["steps"]
        return {step["state"] for step in steps if step["label"].startswith("alexnet")}

    eventually(lambda: "running" in network_states())
    assert served.http.post(f"{path}/cancel").json()["state"] == "cancelled"
    assert network_states() <= {"cancelled", "succeeded"}
    assert "cancelled" in problem(served.http.get(f"{path}/tables/selective_counts"), 409)
    log = served.home / "logs" / "analysis.log"
    eventually(lambda: re.search(r"seed 5\d' was cancelled", log.read_text()))


def test_lists_and_tables_are_paged(served, small_study):
    def walk(path):
        while path:
            page = served.http.get(path).json()
            yield from page["items"]
            path = page["next"]

    views = {"collection": "builtin:furniture", "classes": ["lamp", "bed"], "levels": [22.5, -45]}
    ids = [finish(served, "stimulus-sets", views | {"n_identities": n})["id"] for n in (1, 2, 3)]
    assert [each["id"] for each in walk("/v1/stimulus-sets?limit=2")][:3] == ids[::-1]
    assert finish(served, "stimulus-sets", views | {"n_identities": 3})["id"] == ids[2]
    manifest = list(walk(f"/v1/stimulus-sets/{ids[2]}/tables/manifest?limit=5"))
    assert len({row["id"] for row in manifest}) == len(manifest) == 12
    (sheet,) = served.client.get(f"stimulus-sets/{ids[2]}/artifacts")
    picture = served.http.get(f"/v1/stimulus-sets/{ids[2]}/artifacts/{sheet['name']}")
    assert picture.content.startswith(b"\x89PNG")
    problem(served.http.get(f"/v1/studies/{ids[0]}"), 404)


def test_more_downloads_at_once_than_the_gateway_has_threads_or_connections(served, small_study):
    study = json.loads((small_study / "summary.json").read_text())["id"]
    with ThreadPoolExecutor(90) as pool:
        answers = pool.map(
            served.http.get, [f"/v1/studies/{study}/tables/selective_counts.csv"] * 90
        )
    assert {answer.text for answer in answers} == {tables_in(small_study)["selective_counts"]}


def test_a_bad_mesh_is_named_and_its_collection_refused(served):
    status = post_collection(
        served, {"a/good.off": box(1, 2, 3), "b/brisé.off": box(1, 2, 3)[:-20]}
    )
    with pytest.raises(InvarlabError, match=r"b/brisé\.off"):
        served.client.wait("collections", status)
    response = served.http.post("/v1/studies", json=SMALL_STUDY | {"collection": status["id"]})
    assert "b/brisé.off" in problem(response, 422)


def test_limits_on_bodies(served):
    too_large = served.http.post("/v1/uploads", content=bytes(150_000_001))
    assert "INVARLAB_MAX_UPLOAD_BYTES" in problem(too_large, 413)
    assert "INVARLAB_MAX_SPEC_BYTES" in problem(
        served.http.post("/v1/studies", content=iter([b" " * (1 << 20), b"{}"])), 413
    )
    assert "not valid JSON" in problem(
        served.http.post("/v1/studies", content="{", headers={"Content-Type": "application/json"}),
        422,
    )


def test_odd_names_stay_text_and_a_class_without_units_is_reported(served):
    names = ["<b>", "=1+1", "$^$"]
    files = {f"{name}/{n}.off": box(1, 1, 1 + n / 9) for name in names for n in range(24)}
    # Submitted while the import may still be running.
    collection = post_collection(served, files)["id"]
    spec = {key: SMALL_STUDY[key] for key in ("kind", "unit_types", "effective_range")} | seeds(0)
    strict = {"identities": 18, "alpha": 1e-6}
    status = finish(served, "studies", spec | {"collection": collection, "selectivity": strict})
    path = f"/v1/studies/{status['id']}"
    counts = served.http.get(f"{path}/tables/selective_counts").json()["items"]
    assert {row["class"]: row["n_units"] for row in counts} == dict.fromkeys(names, 0)
    ranges = served.http.get(f"{path}/tables/effective_range").json()["items"]
    assert {row["extent"] for row in ranges if row["source"] == "responses"} == {None}
    assert ",'=1+1," in served.http.get(f"{path}/tables/selective_counts.csv").text
    report = served.http.get(f"{path}/report").text
    assert "&lt;b&gt;" in report
    assert "<b>" not in report
    assert "No target has selective units" in report
