"""The commands, variables and probes that are declared, on real servers."""

import signal

import httpx
import pytest

from tests.deployment.checkout import SERVICES
from tests.deployment.containers import from_compose, from_kubernetes
from tests.deployment.host import Host
from tests.services.stack import (
    SMALL_STUDY,
    TINY,
    eventually,
    seeds,
    start_run,
    succeeded,
    table,
)

NEW_KEY = ["python", "-m", "invarlab_core.admin", "keys", "create", "--project", "lab"]


@pytest.fixture(params=["kubernetes", "compose"])
def host(request, checkout):
    if request.param == "kubernetes":
        containers = from_kubernetes(request.getfixturevalue("applied")["in-cluster"])
    else:
        containers = from_compose(checkout.compose())
    with Host(containers) as host:
        host.up()
        yield host


def test_it_starts_locked_runs_a_study_notices_an_outage_and_stops(host, tmp_path):
    url, key = host.url("gateway", 8000), host.execute("admin", *NEW_KEY).strip()
    assert httpx.get(f"{url}/v1/studies", trust_env=False).status_code == 401
    bucket = f"{host.url('store', 8333)}/invarlab/invarlab.json"
    assert httpx.get(bucket, trust_env=False).status_code == 403
    host.containers["redis"].environment.pop("REDISCLI_AUTH")
    with pytest.raises(RuntimeError, match="NOAUTH"):
        host.execute("redis", "redis-cli", "-e", "ping")

    succeeded(start_run(SMALL_STUDY | TINY | seeds(0), tmp_path / "out", url=url, api_key=key))
    counts = table(tmp_path / "out", "selective_counts")
    assert sorted(counts["class"]) == SMALL_STUDY["classes"]
    assert counts["n_units"].sum() > 0
    # What the autoscalers read.
    metrics = httpx.get(f"{host.url('gateway', 9090)}/metrics", trust_env=False).text
    assert "\ninvarlab_slots_wanted 0.0\n" in metrics

    host.processes["store"].kill()
    eventually(lambda: not any(host.passes(name, "readiness") for name in SERVICES))
    # A restart would not bring the store back.
    restartable = [name for name in SERVICES if "liveness" in host.containers[name].probes]
    assert all(host.passes(name, "liveness") for name in restartable)

    for name in SERVICES:
        host.processes[name].terminate()
    for name in SERVICES:
        container = host.containers[name]
        assert container.grace_seconds >= int(container.environment["INVARLAB_DRAIN_SECONDS"]) + 15
        assert host.processes[name].wait(container.grace_seconds) in (0, -signal.SIGTERM)
