import os
import signal
import subprocess
import sys
from contextlib import ExitStack

from invarlab.client import Client
from invarlab.stack.processes import free_ports, start_service, stop_service
from tests.services.stack import (
    SMALL_STUDY,
    clean_environment,
    eventually,
    start_run,
    succeeded,
    tables_in,
)


def test_a_study_survives_a_killed_worker_and_gives_the_embedded_tables(
    postgres, redis_url, small_study, tmp_path
):
    gateway, renderer, features = (f"127.0.0.1:{port}" for port in free_ports([0, 0, 0]))
    environment = clean_environment(
        database_url=postgres(),
        broker_url=redis_url,
        store_url=(tmp_path / "store").as_uri(),
        api_key="key",
        service_token="token",
        gateway_address=gateway,
        renderer_address=renderer,
        features_address=features,
        lease_seconds=5,
        resend_seconds=1,
    )
    subprocess.run([sys.executable, "-m", "invarlab_core.db"], env=environment, check=True)
    with ExitStack() as stack:

        def service(name):
            process = start_service(name, environment, tmp_path / f"{name}.log")
            stack.callback(stop_service, process)
            return process

        *_, worker = map(service, ("features", "renderer", "gateway", "analysis"))
        client = stack.enter_context(Client(f"http://{gateway}", "key"))
        run = start_run(SMALL_STUDY, tmp_path / "out", url=client.url, api_key="key")
        study = eventually(lambda: client.get("studies")["items"])[0]["id"]

        def a_network_is_running():
            steps = client.get(f"studies/{study}")["steps"]
            return any(s["state"] == "running" and "alexnet" in s["label"] for s in steps)

        eventually(a_network_is_running)
        os.killpg(worker.pid, signal.SIGKILL)
        service("analysis")
        succeeded(run)
    assert tables_in(tmp_path / "out") == tables_in(small_study)
