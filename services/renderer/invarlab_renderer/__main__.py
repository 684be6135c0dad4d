"""`python -m invarlab_renderer` runs the renderer."""

from functools import partial

from invarlab_core.startup import read_settings
from invarlab_proto.renderer.v1.renderer_pb2_grpc import add_RendererServicer_to_server
from invarlab_proto.rpc import serve
from invarlab_renderer.server import Renderer

settings = read_settings("store_url")
serve(
    settings.renderer_address,
    "invarlab.renderer.v1.Renderer",
    partial(add_RendererServicer_to_server, Renderer(settings)),
)
