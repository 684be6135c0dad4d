"""The settings that make the four services one embedded stack."""

import os
import secrets
import sys
from urllib.parse import quote

from invarlab.stack.home import Home, stack_key
from invarlab.stack.processes import reserve_port
from invarlab_core.startup import read_settings


def embedded_environment(home: Home, port: int) -> dict[str, str]:
    settings = read_settings()
    try:
        gateway = reserve_port(port)
    except OSError as error:
        sys.exit(f"Port {port} cannot be used: {error.strerror}")
    steps = min(max(settings.threads // 2, 2), 6)
    defaults = {
        "weights": home.path / "weights",
        "scratch": home.runtime,
        "steps_per_job": steps,
        "worker_slots": steps + 1,
    }
    own = {
        "database_url": home.database_url,
        "broker_url": f"sqla+sqlite:///{quote(str(home.runtime / 'broker.db'))}",
        "store_url": home.store_url,
        "api_key": stack_key() or home.api_key(),
        "service_token": secrets.token_hex(32),
        "gateway_address": f"127.0.0.1:{gateway}",
        "renderer_address": f"127.0.0.1:{reserve_port()}",
        "features_address": f"127.0.0.1:{reserve_port()}",
        "listen_address": "",
        "monitor_address": "",
    } | {name: value for name, value in defaults.items() if name not in settings.model_fields_set}
    # Celery lets its own variables overrule the broker that it is given.
    inherited = {
        name: value for name, value in os.environ.items() if not name.startswith("CELERY_")
    }
    # The services share the cores through their own thread pools.
    single_threaded = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"], "1")
    return inherited | single_threaded | {f"INVARLAB_{k.upper()}": str(v) for k, v in own.items()}
