"""A lab's own models: checkpoints, ONNX files and installed architectures."""

import hashlib
import io
import re
import sys
import zipfile
from functools import partial
from pathlib import Path

import numpy as np
import onnx
import pytest
import safetensors.torch
import timm
import torch
import torchvision
from onnx import TensorProto, helper, numpy_helper

from invarlab_core.errors import InputError
from invarlab_features.engine.onnx_network import open_session
from invarlab_features.zoo.families import installed
from invarlab_features.zoo.interface import ModelChoice, PreprocessingOverrides
from invarlab_features.zoo.layers import select_layers
from invarlab_features.zoo.zoo import Zoo

SMALL = "squeezenet1_1"


class Project:
    def __init__(self, folder):
        self.folder, self.n_reads = folder, 0

    def add(self, contents):
        upload = hashlib.sha256(contents).hexdigest()
        (self.folder / upload).write_bytes(contents)
        return upload

    def __call__(self, upload):
        if not (self.folder / upload).exists():
            raise InputError("no such upload")
        return partial(self.read, upload)

    def read(self, upload):
        self.n_reads += 1
        return self.folder / upload


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)


@pytest.fixture
def zoo():
    return Zoo(None, "", True, 1 << 30)


@pytest.fixture(scope="module")
def state():
    return dict(torchvision.models.get_model(SMALL).state_dict())


def saved(contents, **options):
    torch.save(contents, stream := io.BytesIO(), **options)
    return stream.getvalue()


def prefixed(prefix, state):
    return {prefix + key: tensor for key, tensor in state.items()}


def compressed(contents):
    with (
        zipfile.ZipFile(io.BytesIO(contents)) as source,
        zipfile.ZipFile(stream := io.BytesIO(), "w", zipfile.ZIP_DEFLATED, compresslevel=1) as out,
    ):
        for name in source.namelist():
            out.writestr(name, source.read(name))
    return stream.getvalue()


def assert_holds(network, state):
    torch.testing.assert_close(dict(network.state_dict()), dict(state), rtol=0, atol=0)


FORMS = {
    "safetensors": safetensors.torch.save,
    "plain": saved,
    "old format": lambda state: saved(state, _use_new_zipfile_serialization=False),
    "compressed": lambda state: compressed(saved(state)),
    "double": lambda state: saved({key: tensor.double() for key, tensor in state.items()}),
    "nested": lambda state: saved({"model": state, "epoch": 3, "optimizer": {"state": {}}}),
    "parallel": lambda state: saved({"state_dict": prefixed("module.", state)}),
    "lightning": lambda state: saved({"state_dict": prefixed("model._orig_mod.", state)}),
    "compiled": lambda state: safetensors.torch.save(prefixed("_orig_mod.module.", state)),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_checkpoint_gives_the_same_network(zoo, project, state, form):
    choice = ModelChoice(SMALL, project.add(FORMS[form](state)))
    network = zoo.load(choice, project)
    (project.folder / choice.weights).write_bytes(b"")
    assert_holds(network, state)


@pytest.mark.parametrize("name", [SMALL, "mnasnet0_5", "regnet_x_400mf", "timm:test_vit"])
def test_another_number_of_classes(zoo, project, name):
    build = timm.create_model if ":" in name else torchvision.models.get_model
    state = build(name.removeprefix("timm:"), num_classes=7).state_dict()
    choice = ModelChoice(name, project.add(safetensors.torch.save(state)))
    assert zoo.outline(choice, project).layers[-1].shape == (7,)
    assert_holds(zoo.load(choice, project), state)


def test_auxiliary_heads_and_old_densenet_names(zoo, project):
    googlenet = torchvision.models.googlenet(init_weights=False, num_classes=3).state_dict()
    network = zoo.load(ModelChoice("googlenet", project.add(saved(googlenet))), project)
    assert_holds(network, {key: value for key, value in googlenet.items() if key[:3] != "aux"})

    densenet = torchvision.models.densenet121().state_dict()
    old = {
        re.sub(r"(norm|conv)([12])\.", r"\1.\2.", key): tensor
        for key, tensor in densenet.items()
        if "num_batches" not in key
    }
    assert_holds(zoo.load(ModelChoice("densenet121", project.add(saved(old))), project), densenet)


def test_missing_extra_and_misshapen_tensors_are_named(zoo, project, state):
    wrong = {**state, "head.weight": torch.ones(1), "features.0.bias": torch.ones(2)}
    del wrong["features.3.squeeze.bias"]
    choice = ModelChoice(SMALL, project.add(saved(wrong)))
    message = r"missing: features.3.squeeze.bias; extra: head.weight; .*features.0.bias is \[2\]"
    for call in (zoo.outline, zoo.load):
        with pytest.raises(InputError, match=message):
            call(choice, project)


def test_a_checkpoint_is_never_run(zoo, project, state, tmp_path):
    class Trap:
        def __reduce__(self):
            return Path.touch, (tmp_path / "ran",)

    script = io.BytesIO()
    with zipfile.ZipFile(script, "w") as archive:
        archive.writestr("network/constants.pkl", b"")
    for contents, message in [
        (saved({"state_dict": state, "extra": Trap()}), "pickles are never run"),
        (saved(torch.nn.Linear(1, 1)), "Python object .*Linear"),
        (script.getvalue(), "TorchScript"),
        (saved(state)[:5000], "damaged"),
        (b"not weights", "damaged"),
        (saved([torch.ones(1)]), "no named tensors"),
        (saved({"student": state}), "not plain tensors .student"),
        (saved({"model": state, "state_dict": state}), "keep only one"),
        (saved({**state, "features.0.bias": torch.full([64], torch.nan)}), "NaN in features.0"),
    ]:
        with pytest.raises(InputError, match=message):
            zoo.load(ModelChoice(SMALL, project.add(contents)), project)
    assert not (tmp_path / "ran").exists()


def test_the_size_limit_counts_what_a_checkpoint_unpacks_to(project):
    large, view = torch.zeros(10**6), torch.zeros(1).expand(10**6)
    for contents in (saved({"a": large}), compressed(saved({"a": large})), saved({"a": view})):
        with pytest.raises(InputError, match="INVARLAB_MAX_MODEL_BYTES"):
            Zoo(None, "", True, 10**6).outline(ModelChoice(SMALL, project.add(contents)), project)


def test_checkpoints_differ_by_content_and_stay_with_their_project(zoo, project, state):
    first, second = (
        ModelChoice(SMALL, project.add(saved({**state, "features.0.bias": torch.full([64], bias)})))
        for bias in (0.0, 1.0)
    )
    identity = zoo.identify(first, project)
    assert (identity.weights, identity.training) == ("checkpoint", "own")
    assert identity.weights_hash != zoo.identify(second, project).weights_hash
    zoo.outline(first, project)
    for call in (zoo.outline, zoo.identify, zoo.load):
        with pytest.raises(InputError, match="no such upload"):
            call(first, Project(project.folder / "other"))


def test_an_upload_is_not_read_again_to_be_described(zoo, project, state):
    checkpoint = ModelChoice(SMALL, project.add(saved(state)))
    for choice in (checkpoint, onnx_choice(project, graph([node("Relu", "x", "y")]))):
        project.n_reads = 0
        for call in (zoo.outline, zoo.identify) * 2:
            call(choice, project)
        assert project.n_reads == 1


def node(operator, inputs, output, **attributes):
    return helper.make_node(operator, inputs.split(), [output], **attributes)


def graph(
    nodes, shape=("n", 3, 8, 8), weights=None, functions=(), opset=18, kind=TensorProto.FLOAT
):
    tensors = [
        value if isinstance(value, TensorProto) else numpy_helper.from_array(value, name)
        for name, value in (weights or {}).items()
    ]
    given = helper.make_tensor_value_info("x", kind, shape)
    made = helper.make_tensor_value_info(nodes[-1].output[0], kind, ["unknown"])
    return helper.make_model(
        helper.make_graph(nodes, "test", [given], [made], tensors),
        ir_version=10,
        opset_imports=[helper.make_opsetid("", opset), helper.make_opsetid("lab", 1)],
        functions=functions,
    )


def function(name, *nodes):
    opsets = [helper.make_opsetid("", 18), helper.make_opsetid("lab", 1)]
    return helper.make_function("lab", name, ["a"], ["b"], nodes, opsets)


def onnx_choice(project, model, size=None):
    contents = model if isinstance(model, bytes) else model.SerializeToString()
    preprocessing = PreprocessingOverrides(size, None, (0, 0, 0), (1, 1, 1))
    return ModelChoice("mine", preprocessing=preprocessing, onnx=project.add(contents))


@pytest.mark.parametrize(("batch", "opset"), [("n", 18), (1, 18), (4, 13)])
def test_an_onnx_files_tensors_are_layers(zoo, project, batch, opset):
    model = graph(
        [
            node("Conv", "x kernel", "/stem/Conv_output_0", strides=[2, 2]),
            node("Relu", "/stem/Conv_output_0", "relu"),
            node("Add", "relu /stem/Conv_output_0", "sum"),
            node("Reshape", "sum flat", "rows"),
            node("Transpose", "rows", "channel_first", perm=[1, 0, 2]),
            node("Transpose", "channel_first", "patches", perm=[1, 2, 0]),
            node("Slice", "patches zero two one", "some"),
            node("Shape", "some", "shape"),
            node("ConstantOfShape", "shape", "learned"),
            node("Concat", "learned patches", "tokens", axis=1),
            node("Tanh", "tokens", "y"),
        ],
        (batch, 3, 8, 8),
        # As many channels as images, so that a first axis can pass for the batch.
        {
            "kernel": np.ones((n := {"n": 5, 1: 6, 4: 4}[batch], 3, 2, 2), np.float32),
            "flat": np.array([0, 0, -1]),
            **{name: np.array([value]) for value, name in enumerate(["zero", "one", "two"])},
        },
        opset=opset,
    )
    found = zoo.outline(onnx_choice(project, model), project)
    layers = {layer.name: layer for layer in found.layers}
    assert list(layers) == [
        *("stem.Conv_output_0", "relu", "sum", "rows", "patches", "some", "tokens", "y")
    ]
    assert (layers["relu"].shape, layers["relu"].layout) == ((n, 4, 4), "channels_first")
    assert (layers["y"].layout, layers["y"].prefix_tokens) == ("tokens", 2)
    assert select_layers(found, ["/stem/Conv_output_0", "blocks"]) == found.layers[0:3:2]
    assert found.preprocessing.size == 8


@pytest.mark.parametrize("kind", [TensorProto.FLOAT, TensorProto.DOUBLE])
@pytest.mark.parametrize("shape", [("n", 1, 8, 8), ("n", "h", "w", 3), (2, 8, 8, 1)])
def test_every_onnx_file_comes_to_take_colour_channels_first(zoo, project, shape, kind):
    double = function("Double", node("Add", "a a", "b"))
    model = graph([node("Double", "x", "y", domain="lab")], shape, functions=[double], kind=kind)
    choice = onnx_choice(project, model, 8)
    loaded = zoo.load(choice, project)
    images = np.random.default_rng(0).random((2, 3, 8, 8), np.float32)
    session = open_session(loaded.SerializeToString(), "cpu")
    (got,) = session.run(["y"], {loaded.graph.input[0].name: images})
    expected = torch.from_numpy(images)
    if 1 in shape:
        expected = torchvision.transforms.functional.rgb_to_grayscale(expected)
    last = shape[3] in (1, 3)
    np.testing.assert_allclose(got, 2 * (expected.movedim(1, 3) if last else expected), atol=1e-3)
    (layer,) = zoo.outline(choice, project).layers
    assert (layer.name, layer.layout) == ("y", "channels_last" if last else "channels_first")


def refused_graphs():
    outside = TensorProto(name="w", data_type=TensorProto.FLOAT, dims=[1])
    outside.data_location = TensorProto.EXTERNAL
    outside.external_data.add(key="location", value="weights.bin")
    constant, relu = node("Constant", "", "b", value=outside), node("Relu", "x", "y")
    branch = helper.make_graph([constant], "branch", [], [onnx.ValueInfoProto(name="b")])
    sparse = onnx.SparseTensorProto(values=outside)
    call = node("F0", "x", "y", domain="lab")
    doubling = [
        function(
            f"F{depth}",
            node(f"F{depth + 1}", "a", "c", domain="lab"),
            node(f"F{depth + 1}", "c", "b", domain="lab"),
        )
        for depth in range(19)
    ]
    elsewhere = [
        graph([node("Add", "x w", "y")], weights={"w": outside}),
        graph([constant, relu]),
        graph([node("Constant", "", "b", sparse_value=sparse), relu]),
        graph([node("If", "x", "y", then_branch=branch, else_branch=branch)]),
        graph([call], functions=[function("F0", constant)]),
    ]
    return [
        *((model, "in another file") for model in elsewhere),
        (graph([node("EPContext", "x", "y", domain="com.microsoft")]), "standard operators"),
        (graph([node("Loop", "x", "y")]), "Loop"),
        (graph([call], functions=[function("F0", node("F0", "a", "b", domain="lab"))]), "itself"),
        (
            graph([call], functions=[*doubling, function("F19", node("Relu", "a", "b"))]),
            "more than 200,000",
        ),
        (graph([node("Softmax", "x", "y", axis=0)]), "other images of a batch"),
        (graph([node("RandomNormalLike", "x", "y")], (1, 3, 8, 8)), "chance"),
        (graph([node("Reshape", "x s", "y")], weights={"s": np.array([1, 192])}), "does not run"),
        (
            graph([node("Tile", "x r", "y")], weights={"r": np.array([1, 1, 1000, 1000])}),
            "more than 2 GiB of working memory for 5 images",
        ),
        (graph([relu], ("n", 3, 8, 16)), "not square"),
        (graph([relu], ("n", 4, 8, 8)), "1 or 3 channels"),
        (graph([relu], ("n", 3, "h", "w")), "give preprocessing.size"),
        (graph([node("Identity", "x", "y")], kind=TensorProto.UINT8), "floating-point"),
        (b"not a graph", "not an ONNX file"),
        (b"", "not valid ONNX"),
    ]


@pytest.mark.parametrize(("model", "message"), refused_graphs(), ids=lambda value: str(value)[:9])
def test_onnx_refusals(zoo, project, model, message):
    with pytest.raises(InputError, match=message):
        zoo.outline(onnx_choice(project, model), project)


PLUGIN = """
from functools import partial
from pathlib import Path
from torch import nn
from invarlab_features.engine.onnx_network import open_session
from invarlab_features.zoo.families.installed import InstalledModel
from invarlab_features.zoo.interface import Preprocessing

def build():
    return nn.Sequential(nn.Conv2d(3, 2, 3), nn.ReLU())

PREPROCESSING = Preprocessing(16, "bilinear", (0, 0, 0), (1, 1, 1))
TRAINED = InstalledModel(build, PREPROCESSING, Path(__file__).with_name("weights.pt"))
UNTRAINED = InstalledModel(build, PREPROCESSING)
"""


def test_an_installed_architecture(zoo, tmp_path, monkeypatch, request):
    def install(version="1", bias=0.0, code=PLUGIN):
        (tmp_path / "lab_models.py").write_text(code)
        (tmp_path / "weights.pt").write_bytes(
            saved({"0.weight": torch.ones(2, 3, 3, 3), "0.bias": torch.full([2], bias)})
        )
        (info := tmp_path / "lab_models-1.dist-info").mkdir(exist_ok=True)
        (info / "METADATA").write_text(f"Name: lab-models\nVersion: {version}\n")
        (info / "entry_points.txt").write_text(
            "[invarlab.models]\nlabnet = lab_models:TRAINED\nbare = lab_models:UNTRAINED\n"
            "broken = lab_models:ABSENT\n"
        )
        monkeypatch.syspath_prepend(tmp_path)
        # As after a restart.
        installed._code_hash.cache_clear()
        return zoo.identify(ModelChoice("labnet"), None).weights_hash

    request.addfinalizer(lambda: sys.modules.pop("lab_models"))
    hashes = [install(), install("2"), install(code=PLUGIN + "#"), install(), install(bias=4.0)]
    assert hashes[0] == hashes[3]
    assert len(set(hashes)) == 4
    assert {entry.name: entry.weights for entry in zoo.entries("installed")} == {
        "labnet": ("pretrained", "random"),
        "bare": ("random",),
        "broken": (),
    }
    assert zoo.outline(ModelChoice("labnet"), None).layers[1].shape == (2, 14, 14)
    assert zoo.load(ModelChoice("labnet"), None)[0].bias.tolist() == [4, 4]
    assert zoo.load(ModelChoice("bare", "random"), None)[0].bias.abs().max() < 1
    with pytest.raises(InputError, match="no trained weights"):
        zoo.load(ModelChoice("bare"), None)
    with pytest.raises(InputError, match="ABSENT"):
        zoo.outline(ModelChoice("broken"), None)
