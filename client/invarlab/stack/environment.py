"""The settings that make the four services one embedded stack."""

import os
import secrets
import sys
from urllib.parse import quote

from pydantic import ValidationError

from invarlab.stack.home import Home, chosen_key
from invarlab.stack.processes import free_ports
from invarlab_core.settings import Settings


def embedded_environment(home: Home, port: int) -> dict[str, str]:
    try:
        settings = Settings()
        gateway, renderer, features = free_ports([port, 0, 0])
    except ValidationError as error:
        first = error.errors()[0]
        sys.exit(f"INVARLAB_{str(first['loc'][0]).upper()}: {first['msg']}")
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
        "database_url": f"sqlite:///{quote(str(home.database))}",
        "broker_url": f"sqla+sqlite:///{quote(str(home.runtime / 'broker.db'))}",
        "store_url": (home.path / "store").as_uri(),
        "api_key": chosen_key() or home.api_key(),
        "service_token": secrets.token_urlsafe(32),
        "gateway_address": f"127.0.0.1:{gateway}",
        "renderer_address": f"127.0.0.1:{renderer}",
        "features_address": f"127.0.0.1:{features}",
    } | {name: value for name, value in defaults.items() if name not in settings.model_fields_set}
    # Celery lets its own variables overrule the broker that it is given.
    inherited = {
        name: value for name, value in os.environ.items() if not name.startswith("CELERY_")
    }
    # The services share the cores through their own thread pools.
    single_threaded = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"], "1")
    return inherited | single_threaded | {f"INVARLAB_{k.upper()}": str(v) for k, v in own.items()}
