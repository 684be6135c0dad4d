"""`python -m invarlab_features` runs the feature service."""

from functools import partial

from invarlab_core.settings import Settings
from invarlab_features.extraction.memory import reuse_freed_memory
from invarlab_features.server import Features
from invarlab_proto.features.v1.features_pb2_grpc import add_FeaturesServicer_to_server
from invarlab_proto.rpc import serve

reuse_freed_memory()
settings = Settings()
serve(
    settings.features_address,
    "invarlab.features.v1.Features",
    partial(add_FeaturesServicer_to_server, Features(settings)),
)
