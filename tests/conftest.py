import os
from pathlib import Path

import pytest
from hypothesis import settings

from invarlab_core.store import Store

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def real_data():
    folder = os.environ.get("INVARLAB_TEST_DATA")
    if not folder:
        pytest.skip("INVARLAB_TEST_DATA does not name a folder of real data")
    return Path(folder)


@pytest.fixture
def store(tmp_path):
    return Store((tmp_path / "store").as_uri(), "default")
