import json
import signal
from functools import cache
from types import SimpleNamespace

import pytest

from tests.operations.deployment import Deployment, Member
from tests.services.stack import start, succeeded


@pytest.fixture(scope="package")
def installation(postgres, s3, tmp_path_factory):
    deployment = Deployment(tmp_path_factory.mktemp("deployed"), postgres(), s3)
    with deployment.cleanup:
        assert deployment.admin("migrate").returncode == 0
        yield deployment


@pytest.fixture
def deployed(installation):
    """Two workers, two feature replicas, a renderer and a gateway, whatever the last test did."""
    installation.heal()
    return installation


@pytest.fixture
def member(deployed):
    return deployed.member()


@pytest.fixture
def spare(postgres, s3, tmp_path):
    """Another installation, with an empty database and no service yet."""
    deployment = Deployment(tmp_path, postgres(), s3)
    with deployment.cleanup:
        yield deployment


@pytest.fixture(scope="package")
def embedded(tmp_path_factory):
    """`invarlab serve`, whose `tables` are the right ones."""
    home = tmp_path_factory.mktemp("embedded")
    process = start("serve", "--port", 0, home=home, threads=1, worker_slots=1)
    line = process.stdout.readline()
    assert "is ready at" in line, process.communicate()
    url = line.split()[4]
    owner = Member(url, (home / "api_key").read_text().strip())
    tables = cache(lambda text: owner.tables(owner.submit(json.loads(text))))
    with owner.client:
        yield SimpleNamespace(
            home=home, url=url, owner=owner, tables=lambda spec: tables(json.dumps(spec))
        )
    process.send_signal(signal.SIGINT)
    succeeded(process)
