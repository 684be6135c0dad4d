"""`python -m invarlab_gateway` runs the gateway."""

import uvicorn

from invarlab_core.monitor import host_and_port, start_monitor
from invarlab_core.startup import begin_service, require_secret
from invarlab_gateway.app import create_app

settings = begin_service("gateway", "database_url", "broker_url", "store_url")
host, port = host_and_port(settings.listen_address or settings.gateway_address)
if settings.api_key and host not in ("127.0.0.1", "::1", "localhost"):
    require_secret("api_key", settings.api_key)
app = create_app(settings)
start_monitor(settings.monitor_address, app.state.readiness, app.state.metrics.registry)
uvicorn.run(
    app,
    host=host,
    port=port,
    log_config=None,
    access_log=False,
    # Longer than a proxy keeps an idle connection, or it would send on one that is being closed.
    timeout_keep_alive=75,
    timeout_graceful_shutdown=round(settings.drain_seconds),
)
