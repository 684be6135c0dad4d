"""Published weights, from a server that the tests start and from the caches."""

import hashlib
import io
import os
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
import safetensors.torch
import timm
import torch
import torchvision
from huggingface_hub import constants, try_to_load_from_cache

from invarlab_core.errors import InputError
from invarlab_features import fetch
from invarlab_features.zoo.families import taskonomy
from invarlab_features.zoo.interface import ModelChoice, PreprocessingOverrides
from invarlab_features.zoo.zoo import Zoo

LIMIT = 1 << 30
SQUEEZENET = ModelChoice("squeezenet1_1")
VIT = ModelChoice("timm:test_vit.r160_in1k")
VIT_PATH = "/timm/test_vit.r160_in1k/resolve/main/model.safetensors"


class Handler(BaseHTTPRequestHandler):
    def do_HEAD(self):
        contents = self.server.files.get(self.path, b"")
        self.send_response(200 if contents else 404)
        self.send_header("Content-Length", str(len(contents)))
        self.send_header("ETag", hashlib.sha256(contents).hexdigest())
        self.send_header("X-Repo-Commit", "a" * 40)
        self.end_headers()
        self.server.requests.append((self.command, self.path))
        return contents

    def do_GET(self):
        self.wfile.write(self.server.damage(self.do_HEAD()))

    def log_message(self, *arguments):
        pass


@pytest.fixture
def server(monkeypatch, tmp_path):
    """With empty caches, and no way to reach anything else."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.files, server.requests, server.damage = {}, [], bytes
        server.url = f"http://127.0.0.1:{server.server_port}"
        look_up, others = socket.getaddrinfo, []

        def only_this_server(host, port, *arguments):
            if (host, port) != server.server_address:
                others.append(host)
                raise socket.gaierror
            return look_up(host, port, *arguments)

        monkeypatch.setattr(socket, "getaddrinfo", only_this_server)
        monkeypatch.setenv("TORCH_HOME", str(tmp_path / "torch"))
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()
    assert not others


def saved(contents):
    torch.save(contents, stream := io.BytesIO(), _use_new_zipfile_serialization=False)
    return stream.getvalue(), hashlib.sha256(stream.getvalue()).hexdigest()


@pytest.fixture(params=["torchvision", "timm"])
def published(request, server, monkeypatch):
    """A model whose weights the server has, and those weights."""
    if request.param == "timm":
        state = timm.create_model("test_vit").state_dict()
        server.files[VIT_PATH] = safetensors.torch.save(state)
        return VIT, state
    state = torchvision.models.squeezenet1_1().state_dict()
    contents, digest = saved(state)
    path = f"/models/squeezenet1_1-{digest[:8]}.pth"
    weights = torchvision.models.SqueezeNet1_1_Weights.IMAGENET1K_V1.value
    monkeypatch.setattr(weights, "url", f"https://origin.invalid{path}")
    server.files[path] = contents
    return SQUEEZENET, state


def downloads(server):
    return [path for method, path in server.requests if method == "GET" and path in server.files]


def assert_holds(network, state):
    torch.testing.assert_close(network.state_dict(), state, rtol=0, atol=0)


def test_weights_are_downloaded_once(server, published, tmp_path):
    choice, state = published
    zoos = [Zoo(tmp_path / "weights", server.url, False, LIMIT) for _ in range(4)]
    zoos[0].outline(choice, None)
    assert not server.requests
    with ThreadPoolExecutor(4) as pool:
        (identity,) = set(pool.map(lambda zoo: zoo.identify(choice, None), zoos))
    assert len(downloads(server)) == 1
    assert identity.weights == identity.training == ("pretrained" if choice == VIT else "imagenet")
    server.requests.clear()
    assert_holds(zoos[0].load(choice, None), state)
    assert not server.requests


@pytest.mark.parametrize("fault", ["changed", "absent", "too large"])
def test_a_failed_download_is_an_error_and_leaves_nothing(server, published, tmp_path, fault):
    choice, state = published
    files, folder = server.files, tmp_path / "weights"
    server.damage = lambda contents: contents[::-1]
    server.files = {} if fault == "absent" else files
    message = {"changed": "match its hash", "absent": "404", "too large": "MAX_MODEL_BYTES"}[fault]
    with pytest.raises(InputError, match=message):
        Zoo(folder, server.url, False, 1000 if fault == "too large" else LIMIT).load(choice, None)
    assert all(file.stat().st_size < 1000 for file in folder.rglob("*") if file.is_file())
    server.files, server.damage = files, bytes
    assert_holds(Zoo(folder, server.url, False, LIMIT).load(choice, None), state)


def test_offline_says_which_file_to_put_where(server, published, tmp_path):
    choice, state = published
    zoo = Zoo(tmp_path / "weights", server.url, True, LIMIT)
    ((path, contents),) = server.files.items()
    place = tmp_path / "weights" / path.replace("/models", "").replace("/resolve/main", "")[1:]
    with pytest.raises(InputError, match=f"Put .*{path} at {place},"):
        zoo.identify(choice, None)
    place.parent.mkdir(parents=True)
    place.write_bytes(contents)
    assert_holds(zoo.load(choice, None), state)
    assert not server.requests


def test_a_file_that_was_damaged_later_is_refused(server, published, tmp_path):
    zoo = Zoo(tmp_path / "weights", server.url, False, LIMIT)
    with zoo.fetch(published[0]).open("ab") as stream:
        stream.write(b"0")
    with pytest.raises(InputError, match="is damaged"):
        zoo.load(published[0], None)


def test_the_usual_caches_are_reused(server, published, tmp_path):
    choice, state = published
    cached = Zoo(None, server.url, False, LIMIT).fetch(choice)
    assert cached.is_relative_to(tmp_path / ("hub" if choice == VIT else "torch/hub/checkpoints"))
    zoo = Zoo(tmp_path / "weights", server.url, False, LIMIT)
    assert_holds(zoo.load(choice, None), state)
    assert zoo.fetch(choice).is_relative_to(tmp_path / "weights")
    cached.unlink()
    assert_holds(zoo.load(choice, None), state)
    assert len(downloads(server)) == 1


def test_fetch_fills_the_folder_and_reports_what_it_could_not(
    server, monkeypatch, tmp_path, capsys
):
    zoo = Zoo(tmp_path / "weights", "", True, LIMIT)
    state = zoo.load(ModelChoice("jigsaw", "random", 1), None).state_dict()
    contents, digest = saved({"state_dict": state})
    monkeypatch.setitem(taskonomy.SHA256, "jigsaw", digest)
    folder = "/alexsax/visual-prior/raw/networks/assets/pytorch"
    server.files[f"{folder}/jigsaw_encoder-{digest}.pth"] = contents
    monkeypatch.setenv("INVARLAB_WEIGHTS", str(tmp_path / "weights"))
    monkeypatch.setenv("INVARLAB_WEIGHTS_MIRROR", server.url)
    monkeypatch.setenv("INVARLAB_OFFLINE", "0")
    assert fetch.main(["jigsaw"]) == 0
    assert_holds(zoo.load(ModelChoice("jigsaw"), None), state)

    monkeypatch.setenv("INVARLAB_OFFLINE", "1")
    assert fetch.main(["study", "resnet50=IMAGENET1K_V2"]) == 1
    errors = capsys.readouterr().err
    assert len(errors.splitlines()) == 54
    assert "resnet50-0676ba61.pth" in errors.partition("resnet50=")[0]
    assert "resnet50-11ad3fa6.pth" in errors.partition("resnet50=")[2]


@pytest.mark.parametrize(
    ("name", "options"),
    [("resnet18.tv_in1k", {}), ("vit_tiny_patch16_224.augreg_in21k_ft_in1k", {"img_size": 96})],
)
def test_real_trained_weights_equal_timms(name, options):
    file = try_to_load_from_cache(f"timm/{name}", "model.safetensors")
    if not file:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"timm/{name} is not cached")
    choice = ModelChoice(f"timm:{name}", preprocessing=PreprocessingOverrides(size=96))
    ours = Zoo(None, "", True, LIMIT).load(choice, None)
    plain = timm.create_model(name, True, pretrained_cfg_overlay={"file": file}, **options).eval()
    images = torch.randn(1, 3, 96, 96)
    assert ours(images).equal(plain(images))
