"""The feature service as a real process, called directly."""

import hashlib
import io
import queue
import re
import subprocess
import sys
from pathlib import Path

import grpc
import numpy as np
import pytest
import torch
from grpc_health.v1 import health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha.proto_reflection_descriptor_database import (
    ProtoReflectionDescriptorDatabase,
)
from safetensors.torch import save
from torch import nn
from torchvision.models import squeezenet1_1

from benchmarks import baseline_network
from benchmarks.feature_service import Stimuli, feature_service
from invarlab_core.store import upload_key
from invarlab_proto.features.v1 import features_pb2 as pb
from invarlab_proto.rpc import CALL_THREADS, channel
from tests.features.extracting import pictures, relative_error

NAME = "invarlab.features.v1.Features"
PLAIN = pb.Preprocessing(size=32, mean=[0, 0, 0], sd=[1, 1, 1])
PIXELS = pb.Model(name="pixels", preprocessing=PLAIN)
SMALL = pb.Model(name="squeezenet1_1", weights="random", preprocessing=PLAIN)
ALEXNET = pb.Model(name="alexnet_caffe", weights="random", seed=3)
IMAGES = pictures(4)


@pytest.fixture(scope="module")
def service():
    with feature_service(max_similarity_images=400, threads=2) as started:
        yield started


def responses(service, model, images, layers, **choices):
    stimuli = service.put(images)
    return service.respond(service.request(model, stimuli, layers, **choices), stimuli)


def upload(service, data):
    service.store.put(upload_key(name := hashlib.sha256(data).hexdigest()), data)
    return name


def refused(code, message):
    return pytest.raises(grpc.RpcError, match=f"(?s)StatusCode.{code}.*{message}")


def test_it_starts_without_network_libraries_and_turns_their_telemetry_off():
    script = """
import os, sys
os.environ.pop("ORT_DISABLE_TELEMETRY", None)
from invarlab_features.server import Features, Settings
Features(Settings(device="cpu"))
assert not {"torch", "numba", "onnxruntime"} & set(sys.modules)
assert os.environ["ORT_DISABLE_TELEMETRY"] == "1"
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_health_and_reflection_are_open_and_calls_need_the_token(service):
    with channel(service.settings.features_address) as connection:
        health = health_pb2_grpc.HealthStub(connection).Check(
            health_pb2.HealthCheckRequest(service=NAME)
        )
        assert health.status == health.SERVING
        assert NAME in ProtoReflectionDescriptorDatabase(connection).get_services()
    with refused("UNAUTHENTICATED", "token"):
        service.features.ListModels(pb.ListModelsRequest())
    with refused("UNAUTHENTICATED", "token"):
        list(service.features.Extract(iter([pb.ExtractRequest()])))


def test_the_documented_example_runs(service, monkeypatch, capsys):
    page = (Path(__file__).parents[2] / "docs/grpc.md").read_text()
    example = re.search("```python\n(.*?)```", page, re.DOTALL)[1]
    monkeypatch.setenv("INVARLAB_FEATURES_ADDRESS", service.settings.features_address)
    monkeypatch.setenv("INVARLAB_SERVICE_TOKEN", service.settings.service_token.get_secret_value())
    exec(example, {})
    assert f"# {capsys.readouterr().out}" == example.splitlines(keepends=True)[-1]


def test_models_and_layers_are_listed(service):
    listed = service.features.ListModels(pb.ListModelsRequest(search="squeeze"), **service.options)
    assert "squeezenet1_1" in [model.name for model in listed.models]
    request = pb.ListLayersRequest(model=pb.Model(name="resnet18"), layers=["last", "conv1"])
    found = service.features.ListLayers(request, **service.options)
    assert [(each.name, each.shape, each.type, each.layout) for each in found.layers] == [
        ("conv1", [64, 112, 112], "Conv2d", "channels_first"),
        ("fc", [1000], "Linear", "flat"),
    ]
    assert found.preprocessing.mean == pytest.approx([0.485, 0.456, 0.406])


def test_responses_and_products_carry_ids_across_shards_and_chunks(service):
    images = pictures(400)
    stimuli, expected = service.put(images), images.transpose(0, 3, 1, 2).reshape(400, -1) / 255
    request = service.request(PIXELS, stimuli, ["pixels"])
    np.testing.assert_allclose(*service.respond(request, stimuli), expected, rtol=1e-6)
    (products,) = service.compare(request, stimuli)
    np.testing.assert_allclose(
        products.correlation_distances(), 1 - np.corrcoef(expected), atol=2e-6
    )
    request.shard_keys.append(stimuli.keys[0])
    with refused("INVALID_ARGUMENT", "INVARLAB_MAX_SIMILARITY_IMAGES"):
        service.compare(request, stimuli)


def test_extract_answers_each_message_before_it_reads_the_next(service):
    (expected,) = responses(service, SMALL, IMAGES, ["features.3"])
    network, outbox = pb.DescribeModelRequest(model=SMALL), queue.Queue()
    outbox.put(pb.ExtractRequest(network=network, readouts=[pb.Readout(layer="features.3")]))
    stream = service.features.Extract(iter(outbox.get, None), **service.options)
    for number in (2, 0):
        image = pb.Image(id=str(number), height=32, width=32, pixels=IMAGES[number].tobytes())
        outbox.put(pb.ExtractRequest(images=[image]))
        answer = next(stream)
        assert (answer.ids, answer.chunk) == ([str(number)], expected[number].tobytes())
    outbox.put(pb.ExtractRequest(images=[pb.Image(id="torn", height=2, width=2, pixels=bytes(5))]))
    outbox.put(None)
    with refused("INVALID_ARGUMENT", "torn.* has 5 bytes"):
        next(stream)


def test_cancelled_calls_give_up_their_turn(service):
    shard = service.put(pictures(40, 8))
    endless = service.request(SMALL, Stimuli(shard.keys * 20_000, []), ["last"])
    compared = pb.CompareRequest(responses=service.request(SMALL, shard, ["all"]))
    for call, request in [
        (service.features.Respond, endless),
        (service.features.Compare, compared),
    ] * 2:
        stream = call(request, **service.options)
        next(stream)
        stream.cancel()
    stream = service.features.Respond(
        service.request(SMALL, shard, ["last"]), **service.options | {"timeout": 60}
    )
    assert sum(len(message.ids) for message in stream) == 40


def test_health_answers_while_every_thread_is_taken(service):
    network = pb.DescribeModelRequest(model=PIXELS)
    image = pb.Image(id="one", height=1, width=1, pixels=b"0")
    first = pb.ExtractRequest(
        network=network, readouts=[pb.Readout(layer="pixels")], images=[image]
    )
    outboxes, streams = [queue.Queue() for _ in range(CALL_THREADS)], []
    try:
        for outbox in outboxes:
            outbox.put(first)
            streams.append(service.features.Extract(iter(outbox.get, None), **service.options))
            next(streams[-1])
        with channel(service.settings.features_address) as connection:
            request = health_pb2.HealthCheckRequest(service="liveness")
            health = health_pb2_grpc.HealthStub(connection).Check(request, timeout=30)
        assert health.status == health.SERVING
    finally:
        for outbox in outboxes:
            outbox.put(None)


def test_a_long_error_arrives_with_its_cause(service):
    stimuli = service.put(IMAGES)
    request = service.request(PIXELS, stimuli, ["pixels"])
    request.runtime.device_name = "x" * 40_000
    with refused("FAILED_PRECONDITION", "Submit the study again"):
        service.respond(request, stimuli)


def test_an_image_to_refine_must_be_square(service):
    request = pb.RefineImageRequest(
        runtime=service.describe(ALEXNET, ["relu5"]).runtime, image=b"0"
    )
    with refused("INVALID_ARGUMENT", "not a square image"):
        service.features.RefineImage(request, **service.options)


def test_a_request_from_another_runtime_or_other_weights_is_refused(service):
    stimuli = service.put(IMAGES)
    request = service.request(SMALL, stimuli, ["last"])
    request.model.seed = 1
    with refused("FAILED_PRECONDITION", "weights of squeezenet1_1"):
        service.respond(request, stimuli)
    request.model.seed, request.runtime.device_name = 0, "another"
    with refused("FAILED_PRECONDITION", "began on .* another"):
        service.compare(request, stimuli)


def test_shards_that_are_missing_or_outside_the_project_are_named(service):
    for key, code in [("gone.npy", "NOT_FOUND"), ("../up.npy", "INVALID_ARGUMENT")]:
        stimuli = Stimuli([key], [])
        with refused(code, key):
            service.respond(service.request(PIXELS, stimuli, ["pixels"]), stimuli)


def test_both_paths_run_the_same_original_alexnet(service):
    grey = pictures(2, 227)[..., 0]
    expected = baseline_network.responses(grey, ALEXNET.seed)
    unit, general = (service.describe(ALEXNET, layers) for layers in (["relu*"], ["all"]))
    assert [layer.source for layer in unit.layers] == ["", "", "", "relu3", "relu4"]
    assert list(unit.layers) == [layer for layer in general.layers if layer.type == "ReLU"]
    assert (unit.weights_hash, unit.preprocessing) == (general.weights_hash, general.preprocessing)
    assert unit.runtime != general.runtime
    shards = [service.put(each) for each in (grey, np.stack([grey] * 3, axis=-1), grey[:1])]
    mixed = Stimuli([each.keys[0] for each in shards], ["0", "1", "0", "1", "0"])
    request = service.request(ALEXNET, mixed, ["relu5"])
    assert relative_error(*service.respond(request, mixed), expected[[0, 1, 0, 1, 0]]) < 1e-4
    assert relative_error(responses(service, ALEXNET, grey, ["conv5", "relu5"])[1], expected) < 1e-4


def test_checkpoints_under_one_name_are_told_apart_and_kept_to_their_project(service):
    stimuli, batch = service.put(IMAGES), torch.tensor(IMAGES).permute(0, 3, 1, 2) / 255
    for _ in range(2):
        network = squeezenet1_1(num_classes=5).eval().requires_grad_(False)
        weights = upload(service, save(network.state_dict()))
        model = pb.Model(name="squeezenet1_1", weights=weights, preprocessing=PLAIN)
        request = service.request(model, stimuli, ["features"])
        expected = network.features(batch).flatten(1).numpy()
        assert relative_error(*service.respond(request, stimuli), expected) < 1e-4
    request.project = "another"
    with refused("INVALID_ARGUMENT", "no upload"):
        service.respond(request, stimuli)


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize("batch_axis", [{"images": {0: "batch"}}, None], ids=["open", "fixed"])
def test_an_onnx_file_gives_any_of_its_tensors(service, batch_axis):
    network = nn.Sequential(nn.Conv2d(3, 4, 3), nn.ReLU(), nn.Flatten(), nn.Linear(3600, 2))
    batch, file = torch.tensor(IMAGES).permute(0, 3, 1, 2) / 255, io.BytesIO()
    torch.onnx.export(
        network, batch[:3], file, input_names=["images"], dynamic_axes=batch_axis, dynamo=False
    )
    model = pb.Model(name="mine", onnx=upload(service, file.getvalue()), preprocessing=PLAIN)
    for layers, depths in [(["all"], [1, 2, 4]), (["type:Conv"], [1])]:
        for actual, depth in zip(responses(service, model, IMAGES, layers), depths, strict=True):
            assert relative_error(actual, network[:depth](batch).flatten(1).detach().numpy()) < 1e-5
    with refused("INVALID_ARGUMENT", "needs backend auto or onnxruntime"):
        service.describe(model, ["all"], backend="torch")


def test_float16_is_refused_when_the_model_is_described(service):
    model = pb.Model(name="pixels", preprocessing=pb.Preprocessing(size=8, sd=[1e-6] * 3))
    with refused("INVALID_ARGUMENT", "float16 overflows"):
        service.describe(model, ["all"], precision="float16")
    assert service.describe(model, ["all"], precision="bfloat16").runtime.precision == "bfloat16"
