"""`import invarlab`, against real services."""

import builtins
import io
import json
import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from scipy.spatial.distance import pdist, squareform

import invarlab
from invarlab.display import Display
from invarlab.importing import imported
from tests.services.small_inputs import IDS, MODEL, features_of, pixels, write_objects
from tests.services.stack import eventually, worker_paused


@pytest.fixture(scope="module")
def lab(served):
    with invarlab.connect(served.url, served.key, progress=False) as lab:
        yield lab


@pytest.fixture(scope="module")
def images(lab):
    labels = pd.DataFrame({"id": IDS, "class": list("aabbb"), "size": [1, 2, 3, 4, 5]})
    return lab.add_collection(dict(zip(IDS, pixels(5), strict=True)), labels[::-1])


@pytest.fixture(scope="module")
def study(lab, images):
    models = [MODEL | {"seeds": range(2)}, {"name": "pixels", "layers": "all"}]
    models[1]["preprocessing"] = {"size": 48}
    return lab.run(features_of(images, models=models, name="<b>\u2028"))


class Relay:
    """Passes requests to the server. An answer to one that holds a word in `cuts` breaks off."""

    def __init__(self, url):
        self.cuts, self.requests = {}, []
        self._server = ("127.0.0.1", int(url.rpartition(":")[2]))
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.url = f"http://127.0.0.1:{self.listener.getsockname()[1]}"
        threading.Thread(target=self._accept, daemon=True).start()

    def _accept(self):
        with suppress(OSError):
            while True:
                ends = (self.listener.accept()[0], socket.create_connection(self._server), [None])
                for pump in (self._ask, self._answer):
                    threading.Thread(target=pump, args=ends, daemon=True).start()

    def _ask(self, near, far, allowance):
        with suppress(OSError):
            while data := near.recv(1 << 16):
                self.requests.append(data.lower())
                for word in [word for word in self.cuts if word in data]:
                    allowance[0] = self.cuts.pop(word)
                far.sendall(data)

    def _answer(self, near, far, allowance):
        with suppress(OSError), near, far:
            sent = b""
            while data := far.recv(1 << 16):
                if allowance[0] and (end := allowance[0](sent := sent + data)) is not None:
                    near.sendall(sent[len(sent) - len(data) : end])
                    break
                near.sendall(data)
            near.shutdown(socket.SHUT_RDWR)


@pytest.fixture
def relay(served):
    with (relay := Relay(served.url)).listener:
        yield relay


def test_the_client_imports_no_torch():
    script = "import sys, invarlab; invarlab.connect; import invarlab.arrays; print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", script], text=True).split())
    assert "invarlab.study" in loaded
    assert not {"torch", "onnxruntime", "sqlalchemy"} & loaded


def test_arrays_come_back_under_their_own_ids_and_labels(study):
    seen = study.features(model="pixels")
    assert (seen.dims, seen.attrs["layer_shape"]) == (("id", "unit"), (3, 48, 48))
    for place, image in enumerate(pixels(5)):
        row = seen.sel(id=IDS[place])
        assert np.corrcoef(row[: 48 * 48], image[..., 0].ravel())[0, 1] > 0.9999
        assert (row["class"].item(), row["size"].item()) == ("aabbb"[place], place + 1)
    first, second = (study.features(seed=seed, layer="features.5") for seed in (0, 1))
    assert (first.attrs["seed"], second.attrs["seed"]) == (0, 1)
    assert not np.allclose(first, second)
    with pytest.raises(invarlab.SpecError, match=r"2 files fit\. Choose: seed is one of 0, 1"):
        study.features(layer="features.5")
    with pytest.raises(invarlab.NotFoundError, match=r"layer is one of 'features\.2'"):
        study.features(layer="fc")


def test_tables_keep_their_types_in_every_format(study, tmp_path):
    files = study.table("features")
    types = files.dtypes[["model", "seed", "n_images", "note"]].astype(str)
    assert list(types) == ["str", "Int64", "int64", "str"]
    assert sorted(study.table("manifest")["id"]) == sorted(IDS)
    out = study.download(tmp_path, ["csv", "json", "parquet"]) / "tables"
    assert json.loads((out / "features.json").read_text()) == json.loads(
        files.to_json(orient="records")
    )
    assert pd.read_parquet(out / "features.parquet").equals(
        pd.read_csv(out / "features.csv", dtype={"note": "str"})
    )


def test_rdms_are_those_of_the_features_and_of_a_frame(lab, images, study):
    voxels = pd.DataFrame(np.random.default_rng(0).normal(size=(5, 9)), pd.Index(IDS, name="id"))
    recording = lab.add_recording(voxels.add_prefix("v")[::-1], region="IT", subject="01")
    spec = features_of(images, kind="rsa", recordings=recording, bootstrap={"draws": 100})
    rsa, by_id = lab.run(spec), {"id": IDS, "other_id": IDS}
    recorded = rsa.rdms(region="IT").sel(subject="01", **by_id)
    assert np.allclose(recorded, squareform(pdist(voxels, "correlation")), atol=1e-6)
    responses = study.features(seed=0, layer="features.5").sel(id=IDS)
    layer = rsa.rdms(model=MODEL["name"], layer="features.5").sel(by_id)
    assert np.allclose(layer, squareform(pdist(responses, "correlation"))[None], atol=1e-5)
    assert "a bootstrap over stimuli (100 draws" in rsa.methods
    assert "Kriegeskorte, Mur & Bandettini (2008)" in rsa.methods
    assert "Nili" not in rsa.methods, "One subject has no noise ceiling"


def test_each_variant_of_a_sweep_gives_its_own_features(lab, images, study):
    model = MODEL | {"initialisation": {"gain": [1, 2]}}
    swept = lab.run(features_of(images, models=[model], layers="features.2"))
    plain, doubled = (swept.features(initialisation_gain=gain) for gain in (1, 2))
    assert np.array_equal(plain, study.features(seed=0, layer="features.2"))
    assert np.allclose(doubled, 2 * plain, atol=1e-5)
    assert "2 variants, by initialisation gain (1 and 2)" in swept.methods
    assert len({each["weights_hash"] for each in swept.provenance["networks"]}) == 2
    assert "variants/" in " ".join(name for name in swept.artifacts if "provenance" in name)


def test_results_and_progress_show_in_a_notebook(served, study, monkeypatch):
    png, _ = study.figure("stimuli")._repr_png_()
    assert Image.open(io.BytesIO(png)).format == "PNG"
    assert "<b>&lt;b&gt;" in study._repr_html_()
    assert study.report._repr_html_().count("<") == 2
    assert "<h2>Methods</h2>" in study.report.html

    shown = []
    output = type("Handle", (), {"update": lambda _, data, raw: shown.append(data)})()
    monkeypatch.setattr(builtins, "get_ipython", type("ZMQInteractiveShell", (), {}), raising=False)
    monkeypatch.setattr(builtins, "display", lambda *_, **__: output, raising=False)
    with invarlab.connect(served.url, served.key) as lab:
        lab.study(study.id).wait()
    assert '<progress value="1.000">' in shown[0]["text/html"]


def test_errors_have_types_and_fields(served, lab, images, study):
    with pytest.raises(invarlab.SpecError) as local:
        lab.submit(features_of(images, colour="red"))
    with pytest.raises(invarlab.SpecError) as remote:
        lab.submit(features_of(images, layers="nowhere"))
    assert [each.value.errors[0]["field"] for each in (local, remote)] == ["colour", "models[0]"]
    with pytest.raises(invarlab.SpecError, match="float64"):
        lab.add_collection(pixels(2) / 255)
    with pytest.raises(invarlab.SpecError, match="add_recording"):
        lab.submit({"kind": "rsa", "recordings": [pd.DataFrame({"a": [1]})]})
    with pytest.raises(invarlab.FailedError, match="zip"):
        lab.add("collections", {"upload": lab.upload(b"no archive")})
    with pytest.raises(invarlab.NotFoundError, match="manifest"):
        study.table("absent")
    with pytest.raises(invarlab.ConflictError):
        lab.client.delete(f"uploads/{images.status['spec']['upload']}")
    with invarlab.connect(served.url, "x") as other, pytest.raises(invarlab.AuthenticationError):
        other.studies()


def test_a_partial_study_is_never_taken_for_a_whole_one(lab, images):
    lacking = MODEL | {"weights": "imagenet"}  # The server is offline.
    running = lab.submit(features_of(images, models=[MODEL, lacking]))
    with pytest.raises(invarlab.PartialError, match="imagenet"):
        running.wait()
    with pytest.warns(UserWarning, match="partial"):
        running.table("features")
    assert len(running.wait(allow_partial=True).table("features")) == 2
    assert "could not be run, and are in no result: squeezenet1_1 (imagenet)" in running.methods
    assert "trained on ImageNet" not in running.methods


def test_a_request_whose_answer_is_lost_takes_effect_once(served, lab, images, relay):
    before = len(lab.studies())
    relay.cuts[b"POST /v1/studies"] = relay.cuts[b"DELETE "] = lambda _: 0
    with invarlab.connect(relay.url, served.key, progress=False) as shaky:
        study = shaky.submit(features_of(images))
        assert len(lab.studies()) == before + 1
        study.delete()
        assert not relay.cuts
        with pytest.raises(invarlab.NotFoundError):
            study.delete()


def test_waiting_outlasts_a_broken_stream(served, lab, images, relay):
    relay.cuts[b"/events"] = lambda sent: sent.find(b"}\n\n") + 3 if b"}\n\n" in sent else None
    long = lab.submit(features_of(images, models=[MODEL | {"seeds": range(100, 600)}]))
    with (
        invarlab.connect(relay.url, served.key, progress=False) as shaky,
        ThreadPoolExecutor() as pool,
    ):
        waiting = pool.submit(shaky.study(long.id).wait)
        try:
            eventually(lambda: any(b"last-event-id: " in each for each in relay.requests))
        finally:
            long.cancel()
        assert isinstance(waiting.exception(), invarlab.CancelledError)


def test_events_go_on_from_the_last_id(served, study):
    path = f"/v1/studies/{study.id}/events"
    name, last, data, *_ = served.http.get(path).text.split("\n")
    assert (name, json.loads(data[6:])) == ("event: status", study.status)
    assert served.http.get(path, headers={"Last-Event-ID": last[4:]}).status_code == 204
    assert data in served.http.get(path, headers={"Last-Event-ID": "earlier"}).text


def test_a_download_goes_on_where_it_broke_and_is_never_half_there(served, study, relay, tmp_path):
    name = max(study.table("features")["file"], key=lambda name: "pixels" in name)
    target, other = tmp_path / "f.npz", study.table("features")["file"][0]
    with invarlab.connect(relay.url, served.key, progress=False, retry_seconds=0) as shaky:
        for then in (name, other):
            target.write_text("old")
            relay.cuts[b".npz"] = lambda sent: 50_000 if len(sent) > 50_000 else None
            with pytest.raises(invarlab.UnavailableError):
                shaky.study(study.id).save(name, target)
            assert target.read_text() == "old"
            # What was kept of one file must not become the start of another.
            shaky.study(study.id).save(then, target)
            assert b"range: bytes=49" in relay.requests[-1]
            assert target.read_bytes() == study.read(then)
            assert list(tmp_path.iterdir()) == [target]
    part = served.http.get(
        f"/v1/studies/{study.id}/artifacts/{name}", headers={"Range": "bytes=2-5"}
    )
    assert (part.status_code, part.content) == (206, study.read(name)[2:6])


def test_bytes_that_the_server_has_are_not_sent(served, relay, tmp_path):
    folder = write_objects(tmp_path / "objects", seed=3)
    with invarlab.connect(relay.url, served.key, progress=False) as lab:
        for source in (folder, {"a": np.arange(3), "b": pd.Series(["x"])}):
            assert lab.upload(source) == lab.upload(source)
    assert sum(request.startswith(b"post ") for request in relay.requests) == 2


def test_a_log_says_once_why_a_job_waits(capsys):
    step = {"label": "images", "state": "waiting", "delay": "The store is away."}
    display = Display()
    for _ in range(2):
        display.follow({"progress": 0, "delay": "No worker.", "steps": [step, step]})
    assert capsys.readouterr().err == "No worker.\nThe store is away. It will be tried again.\n"


def test_an_interrupt_cancels_only_an_import_that_it_started(served, lab):
    class Interrupting(Display):
        def show(self, *_):
            raise KeyboardInterrupt

    def interrupted(seed):
        with pytest.raises(KeyboardInterrupt):
            imported(lab.client, "recordings", simulation(seed), Interrupting())
        return lab.recordings()[0]

    def simulation(seed):
        regions = {"V1": {"invariance": 0}}
        return {"simulate": {"regions": regions, "seed": seed}}

    with worker_paused(served.home):
        assert interrupted(1).state == "cancelled"
        theirs = lab.client.submit("recordings", simulation(2))
        shared = interrupted(2)
    assert shared.id == theirs["id"]
    eventually(lambda: shared.state != "running")
    assert shared.state == "succeeded"
