"""`python -m invarlab_features` runs the feature service."""

import os
from functools import partial

from invarlab_core.settings import Settings
from invarlab_features.extraction.memory import reuse_freed_memory
from invarlab_features.server import Features
from invarlab_proto.features.v1.features_pb2_grpc import add_FeaturesServicer_to_server
from invarlab_proto.rpc import serve

# Otherwise PyTorch sends some CUDA operators to Triton, which needs a C compiler.
os.environ.setdefault("TORCH_DISABLE_NATIVE_JIT", "1")
reuse_freed_memory()
settings = Settings()
serve(
    settings.features_address,
    "invarlab.features.v1.Features",
    partial(add_FeaturesServicer_to_server, Features(settings)),
)
