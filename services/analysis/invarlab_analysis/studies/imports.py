"""The steps that take in a collection or a model."""

import json

from invarlab_analysis.step_run import Outcome, StepRun
from invarlab_analysis.studies.identity import NetworkIdentity
from invarlab_core.specs.models import ModelSpec
from invarlab_proto.renderer.v1 import renderer_pb2, renderer_pb2_grpc
from invarlab_proto.rpc import calling


def import_collection(run: StepRun) -> Outcome:
    request = renderer_pb2.ImportCollectionRequest(
        project=run.project,
        spec_json=json.dumps(run.params["spec"]),
        prefix=run.prefix,
        version=run.params["version"],
    )
    with calling("renderer", run.settings.renderer_address, run.settings) as (channel, options):
        for event in renderer_pb2_grpc.RendererStub(channel).ImportCollection(request, **options):
            if event.HasField("progress"):
                run.advance(event.progress.done / max(event.progress.total, 1))
    return Outcome({"prefix": run.prefix, "summary": json.loads(event.summary_json)})


def import_model(run: StepRun) -> Outcome:
    model = ModelSpec.model_validate(run.params["model"])
    network, layers = NetworkIdentity.describe(run, model, 0, ["all"])
    found = network.model_dump(include={"weights", "family", "weights_hash", "preprocessing"})
    return Outcome({"summary": found | {"n_layers": len(layers)}})
