"""`python -m invarlab_gateway` runs the gateway."""

import uvicorn

from invarlab_core.settings import Settings
from invarlab_gateway.app import create_app

settings = Settings()
host, _, port = settings.gateway_address.rpartition(":")
uvicorn.run(
    create_app(settings), host=host, port=int(port), access_log=False, timeout_graceful_shutdown=10
)
