"""`kind: features`, models and image sets, through real services."""

import json
import shutil
from pathlib import Path

import h5py
import numpy as np
import pytest
import scipy.io
import torch
import torchvision
from PIL import Image
from safetensors.torch import save_file
from torchvision import transforms

from invarlab.errors import InvarlabError
from tests.services.stack import failed, start_run, succeeded, table

NAMES = ["cars/car_22.5", "cars/car_22.7", "cups/img2", "cups/img10", "cups/tasse à café"]
SIZE = 64


def write_images(folder, seed=0):
    rng = np.random.default_rng(seed)
    for place, name in enumerate(NAMES):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        pixels = rng.integers(0, 256, (40 + 20 * place, 90, 3), np.uint8)
        Image.fromarray(pixels).save(folder / f"{name}.png")
    return folder


def plain_inputs(folder):
    prepare = transforms.Compose(
        [
            transforms.Resize((SIZE, SIZE)),
            transforms.ToTensor(),
            transforms.Normalize([0.485, 0.456, 0.406], [0.229, 0.224, 0.225]),
        ]
    )
    return torch.stack([prepare(Image.open(folder / f"{name}.png")) for name in NAMES])


def plain_responses(network, module, folder):
    kept = []
    hook = module.register_forward_hook(lambda _m, _i, output: kept.append(output.clone()))
    with torch.no_grad():
        network.eval()(plain_inputs(folder))
    hook.remove()
    return kept[0].numpy()


def assert_close(found, expected):
    expected = expected.reshape(len(expected), -1)
    assert np.linalg.norm(found - expected) <= 1e-4 * np.linalg.norm(expected)


def own_resnet(seed):
    torch.manual_seed(seed)
    return torchvision.models.resnet18(num_classes=7)


@pytest.fixture
def extract(served, tmp_path):
    def run(models, name="out", outcome=succeeded, **settings):
        models = [{"preprocessing": {"size": SIZE}} | model for model in models]
        spec = {"kind": "features", "stimuli": "images", "models": models, **settings}
        said = outcome(start_run(spec, tmp_path / name, url=served.url, api_key=served.key))
        return tmp_path / name if outcome is succeeded else said

    write_images(tmp_path / "images")
    return run


def arrays_of(out):
    rows = table(out, "features")
    return [np.load(out / name) for name in rows["file"] if name.endswith(".npz")]


def test_a_checkpoint_gives_plain_pytorchs_responses_in_every_format(extract, tmp_path):
    network = own_resnet(0)
    nested = {"state_dict": {f"module.{k}": v for k, v in network.state_dict().items()}}
    torch.save(nested, tmp_path / "net.pt")
    out = extract(
        [{"name": "resnet18", "weights": "net.pt"}],
        layers=["fc", "layer2.0.bn1"],
        formats=["npz", "hdf5", "mat"],
    )
    rows = table(out, "features")
    assert list(rows["layer"]) == ["layer2.0.bn1"] * 3 + ["fc"] * 3
    for layer, files in rows.groupby("layer")["file"]:
        expected = plain_responses(network, network.get_submodule(layer), tmp_path / "images")
        npz, hdf5, mat = (out / name for name in files)
        arrays, matlab = np.load(npz), scipy.io.loadmat(mat, squeeze_me=True)
        assert_close(arrays["responses"], expected)
        assert tuple(arrays["layer_shape"]) == expected.shape[1:]
        assert json.loads(arrays["provenance"].item())["precision"] == "float32"
        with h5py.File(hdf5) as file:
            assert list(file["ids"].asstr()) == list(matlab["ids"]) == list(arrays["ids"]) == NAMES
            assert np.array_equal(file["responses"], arrays["responses"])
        assert np.array_equal(matlab["responses"], arrays["responses"])
    assert list(table(out, "manifest")["class"]) == [name.split("/")[0] for name in NAMES]


def test_nothing_stale_comes_back_under_an_old_name(extract, tmp_path):
    def check(network, size=SIZE):
        model = {
            "name": "resnet18",
            "weights": "../net.safetensors",
            "preprocessing": {"size": size},
        }
        # The results lie among the images, and must not be taken for some.
        (arrays,) = arrays_of(extract([model], "images/out", layers=["layer1"], stimuli="."))
        if size == SIZE:
            expected = plain_responses(network, network.layer1, tmp_path / "images")
            assert_close(arrays["responses"], expected)
        return tuple(arrays["layer_shape"])

    for seed in (1, 2):
        network = own_resnet(seed)
        save_file(network.state_dict(), tmp_path / "net.safetensors")
        check(network)
    write_images(tmp_path / "images", seed=1)
    assert check(network) == (64, 16, 16)
    assert check(network, size=32) == (64, 8, 8)


def test_read_outs_follow_from_the_whole_responses(extract):
    def read(readout):
        model = {"name": "resnet18", "weights": "random"}
        (arrays,) = arrays_of(extract([model], layers=["layer2"], readout=readout))
        return arrays["responses"]

    whole = read("all")
    assert_close(read("mean"), whole.reshape(len(NAMES), 128, -1).mean(axis=2))
    assert_close(read({"units": [700, 3]}), whole[:, [700, 3]])
    np.testing.assert_allclose(read("similarity"), np.corrcoef(whole), atol=1e-6)
    projected = read({"projection": 2000})
    kept = np.linalg.norm(projected[1:] - projected[0], axis=1)
    np.testing.assert_allclose(kept, np.linalg.norm(whole[1:] - whole[0], axis=1), rtol=0.1)


def test_an_onnx_files_inner_tensor_is_a_layer(extract, tmp_path):
    from onnx import TensorProto, helper, numpy_helper, save

    kernel = np.random.default_rng(0).normal(size=(4, 3, 3, 3)).astype(np.float32)
    graph = helper.make_graph(
        [
            helper.make_node("Conv", ["x", "w"], ["/a/conv"]),
            helper.make_node("Relu", ["/a/conv"], ["y"]),
        ],
        "net",
        [helper.make_tensor_value_info("x", TensorProto.FLOAT, ["n", 3, SIZE, SIZE])],
        [helper.make_tensor_value_info("y", TensorProto.FLOAT, ["n", 4, 62, 62])],
        [numpy_helper.from_array(kernel, "w")],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=9)
    save(model, tmp_path / "net.onnx")
    normalised = {"mean": [0.485, 0.456, 0.406], "sd": [0.229, 0.224, 0.225]}
    (arrays,) = arrays_of(
        extract([{"onnx": "net.onnx", "preprocessing": normalised}], layers=["*conv"])
    )
    expected = torch.conv2d(plain_inputs(tmp_path / "images"), torch.from_numpy(kernel))
    assert_close(arrays["responses"], expected.numpy())


def test_missing_weights_and_wrong_names_are_errors_that_say_what_to_do(extract):
    said = extract([{"name": "squeezenet1_0"}], outcome=failed)
    assert "squeezenet1_0-" in said
    assert "resnet18" in extract([{"name": "resnet81"}], outcome=failed)
    wrong_layer = {"name": "resnet18", "weights": "random", "layers": "layr4"}
    assert "layer4" in extract([wrong_layer], outcome=failed)


def test_the_zoo_and_its_layers_are_listed(served):
    names = [each["name"] for each in served.client.get("models")["items"]]
    assert {"alexnet", "alexnet_caffe", "autoencoding", "vit_b_16"} <= set(names)
    layers = served.client.get("models/alexnet/layers")["items"]
    assert len(layers) == 18
    assert (layers[11]["type"], layers[11]["shape"]) == ("ReLU", [256, 13, 13])
    blocks = served.client.get("models/resnet18/layers?layers=blocks&size=64")["items"]
    assert [each["shape"] for each in blocks[::2]] == [
        [64 << k, 16 >> k, 16 >> k] for k in range(4)
    ]
    assert served.http.get("/v1/models/resnet81/layers").status_code == 404


def test_a_model_and_a_stimulus_set_are_used_by_their_ids(served, tmp_path):
    client, network = served.client, own_resnet(3)

    def finished(noun, spec):
        return client.wait(noun, client.submit(noun, spec))

    def uploaded(path):
        with path.open("rb") as file:
            return client.upload(file)

    torch.save(network.state_dict(), tmp_path / "net.pt")
    source = {"name": "resnet18", "weights": uploaded(tmp_path / "net.pt"), "label": "=ours"}
    model = finished("models", source | {"preprocessing": {"size": SIZE}})["id"]
    assert client.get(f"models/{model}/layers?layers=last")["items"][0]["shape"] == [7]
    assert client.get("models?search=ours")["items"][0]["name"] == model

    archive = shutil.make_archive(tmp_path / "images", "zip", write_images(tmp_path / "images"))
    stimuli = finished("stimulus-sets", {"upload": uploaded(Path(archive))})["id"]
    study = finished("studies", {"kind": "features", "stimuli": stimuli, "models": [model]})["id"]
    (row,) = client.get(f"studies/{study}/tables/features")["items"]
    assert (row["model"], row["weights"]) == ("=ours", "checkpoint")
    client.download(f"studies/{study}/artifacts/{row['file']}", tmp_path / "fc.npz")
    expected = plain_responses(network, network.fc, tmp_path / "images")
    assert_close(np.load(tmp_path / "fc.npz")["responses"], expected)

    with pytest.raises(InvarlabError, match=r"layer1\.2"):
        finished("models", source | {"name": "resnet34"})


def test_a_labs_own_file_in_the_output_folder_is_never_overwritten(extract, tmp_path):
    (tmp_path / "out").mkdir()
    (tmp_path / "out/methods.md").write_text("Our draft")
    assert "methods.md" in extract([{"name": "resnet18", "weights": "random"}], outcome=failed)
    assert (tmp_path / "out/methods.md").read_text() == "Our draft"
