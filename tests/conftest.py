import os
from pathlib import Path

import pytest
from hypothesis import settings

from invarlab_core.store import Store
from tests.servers import Postgres, running_s3

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


# Tests that share running services stay in one process, in their order.
_GROUPS = {"services": "embedded", "operations": "deployed", "deployment": "deployed"}


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        item.add_marker(pytest.mark.xdist_group(_GROUPS.get(item.path.parent.name, item.path.stem)))


@pytest.fixture(scope="session")
def real_data():
    folder = os.environ.get("INVARLAB_TEST_DATA")
    if not folder:
        pytest.skip("INVARLAB_TEST_DATA does not name a folder of real data")
    return Path(folder)


@pytest.fixture
def store(tmp_path):
    return Store((tmp_path / "store").as_uri(), "default")


@pytest.fixture(scope="session")
def postgres():
    """A real server. Calling it makes an empty database, and gives its URL."""
    with Postgres.running() as server:
        yield server


@pytest.fixture(scope="session")
def s3(tmp_path_factory):
    """The settings with which a service reaches a real S3-compatible store."""
    with running_s3(tmp_path_factory.mktemp("s3")) as settings:
        yield settings
