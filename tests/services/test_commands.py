"""The commands that cover the API, against real services."""

import json
import signal
import socket
import zipfile

import pandas as pd
import pytest
from typer.main import get_command
from typer.testing import CliRunner

from invarlab.cli import app
from tests.services.small_inputs import MODEL, features_of, write_objects
from tests.services.stack import worker_paused


@pytest.fixture
def invarlab(served, tmp_path, monkeypatch):
    """In this process, since starting Python would take longer than most commands."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(signal, "signal", lambda *_: None)
    write_objects(tmp_path / "objects", seed=2)

    def run(*arguments, code=0, as_json=True, url=served.url, key=served.key):
        environment = {"INVARLAB_URL": url, "INVARLAB_API_KEY": key}
        done = CliRunner().invoke(app, [*arguments, *["--json"] * as_json], env=environment)
        assert done.exit_code == code, (done.output, done.exception)
        return json.loads(done.stdout) if as_json else done.stdout

    return run


def spec_file(tmp_path, spec):
    (tmp_path / "spec.json").write_text(json.dumps(spec))
    return "spec.json"


def test_every_command_that_uses_the_api_has_json():
    def leaves(command):
        inner = getattr(command, "commands", None)
        return [leaf for each in inner.values() for leaf in leaves(each)] if inner else [command]

    plain = {
        each.name
        for each in leaves(get_command(app))
        if "as_json" not in [p.name for p in each.params]
    }
    assert plain == {"keys", "backup", "restore", "collect"}


def test_a_study_from_its_collection_to_its_deletion(invarlab, tmp_path):
    collection = invarlab("collections", "add", "objects", "--with", "{name: five}")
    assert (collection["name"], collection["summary"]["n_images"]) == ("five", 5)
    assert "five" in invarlab("collections", "list", "--limit", "1", as_json=False)
    spec = spec_file(tmp_path, features_of(collection["id"]))
    assert invarlab("run", spec, "--dry-run")["n_images"] == 5
    study = invarlab("run", spec, "--out", "out", "--format", "parquet,json")["id"]
    assert {path.suffix for path in (tmp_path / "out/tables").iterdir()} == {".parquet", ".json"}

    assert invarlab("studies", "list")[0]["id"] == study
    assert "2 files in features/" in invarlab("studies", "show", study, as_json=False)
    assert {each["name"]: each["n_rows"] for each in invarlab("tables", "list", study)}[
        "manifest"
    ] == 5
    assert invarlab("tables", "show", study, "manifest")[0]["id"] == "000"
    invarlab("tables", "download", study, "manifest", "--out", "m.parquet")
    assert pd.read_parquet(tmp_path / "m.parquet")["id"][4] == "004"
    assert "methods.md" in invarlab("artifacts", "list", study, as_json=False)
    invarlab("artifacts", "download", study, "methods.md")
    assert (tmp_path / "methods.md").read_text() == (tmp_path / "out/methods.md").read_text()
    invarlab("studies", "download", study, "--out", "out")
    assert {path.suffix for path in (tmp_path / "out/tables").iterdir()} == {".csv"}
    assert not list(tmp_path.rglob(".*"))

    upload = collection["spec"]["upload"]
    assert invarlab("uploads", "add", "objects") == {"id": upload}
    assert invarlab("uploads", "show", upload) in invarlab("uploads", "list")
    assert invarlab("uploads", "delete", upload, code=1)["error"]["type"] == "ConflictError"
    assert invarlab("studies", "delete", study) == {"deleted": study}
    assert invarlab("studies", "show", study, code=1)["error"]["type"] == "NotFoundError"
    assert "not an id" in invarlab("studies", "delete", "", code=1)["error"]["detail"]


def test_models_recordings_and_stimulus_sets(invarlab, tmp_path):
    assert MODEL["name"] in [each["name"] for each in invarlab("models", "list", "squeezenet")]
    model = invarlab("models", "add", MODEL["name"], "--with", json.dumps(MODEL))["id"]
    assert invarlab("models", "layers", model, "features.2")[0]["shape"] == [64, 7, 7]
    simulation = "simulate: {regions: {V1: {invariance: 0}}}"
    recording = invarlab("recordings", "add", "--with", simulation, as_json=False).strip()
    assert invarlab("recordings", "show", recording)["summary"]["regions"] == ["V1 (simulated)"]
    design = "{transform: {rotation: [0, 90]}, size: 32}"
    stimuli = invarlab("stimulus-sets", "add", "objects", "--with", design)["id"]
    invarlab("stimulus-sets", "download", stimuli, "--out", "set")
    manifest = (tmp_path / "set/tables/manifest.csv").read_text()
    assert invarlab("tables", "show", stimuli, "manifest", as_json=False) == manifest
    assert manifest.count("\n") == 11
    invarlab("artifacts", "images", stimuli, "--out", "images.zip")
    assert invarlab("collections", "add", "images.zip")["summary"]["n_images"] == 10
    invarlab("stimulus-sets", "delete", stimuli)


def test_a_unit_is_inspected_and_a_set_is_chosen(invarlab, small_study):
    study = json.loads((small_study / "summary.json").read_text())["id"]
    assert "seed" in invarlab("studies", "inspect", study, "relu5", "7", code=1)["error"]["detail"]
    found = invarlab("studies", "inspect", study, "relu5", "7", "--with", "seed: 1")
    assert (found["set"], len(found["curves"])) == ("tuning", 4)
    invarlab("artifacts", "images", study, "--set", "classification", "--out", "images.zip")
    with zipfile.ZipFile("images.zip") as archive:
        assert len(archive.namelist()) == 2 * 6 * 5 + 1


def test_exit_codes_tell_outcomes_apart(invarlab, served, tmp_path):
    lacking = MODEL | {"weights": "imagenet"}  # The server is offline.
    spec = spec_file(tmp_path, features_of("objects", models=[MODEL, lacking]))
    partial = invarlab("run", spec, "--out", "out", code=3)
    assert (partial["state"], len(partial["failures"])) == ("partial", 1)
    assert invarlab("attach", partial["id"], code=3)["state"] == "partial"

    with worker_paused(served.home):
        study = invarlab("run", spec, "--detach", as_json=False).strip()
        assert invarlab("studies", "cancel", study)["state"] == "cancelled"
    assert invarlab("attach", study, code=4)["error"]["type"] == "CancelledError"

    spec_file(tmp_path, features_of("objects", colour="red"))
    error = invarlab("run", spec, "--out", "out", code=1)["error"]
    assert error["errors"] == [{"field": "colour", "detail": "unknown key"}]
    assert invarlab("run", spec, "--out", "o", "--format", "xls", code=2, as_json=False) == ""


def test_the_doctor_passes_and_fails(invarlab, served):
    def faults(**how):
        return [
            each["name"] for each in invarlab("doctor", code=1, **how)["checks"] if not each["ok"]
        ]

    checks = {each["name"]: each["detail"] for each in invarlab("doctor")["checks"]}
    assert checks.keys() >= {"device", "back end", "database", "broker", "store", "disk"}
    assert "ran a network" in checks["back end"]
    assert faults(key="wrong") == ["server"]
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        assert faults(url=f"http://127.0.0.1:{deaf.getsockname()[1]}") == ["server"]
    # A file where the store needs a folder.
    folder = served.home / "store/default/doctor"
    folder.rmdir()
    folder.touch()
    try:
        assert faults() == ["store"]
    finally:
        folder.unlink()


def test_the_schemas_are_served_as_they_are_printed(invarlab, served):
    for name, options in (("spec-file", []), ("study", ["--api"])):
        answer = served.http.get(f"/schemas/{name}.json", headers={"Authorization": ""})
        assert answer.json() == invarlab("schema", *options)
