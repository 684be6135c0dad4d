import pytest

from invarlab_core.db.database import Database
from tests.core.lab import Lab


@pytest.fixture(params=["sqlite", "postgresql"])
def database(request, tmp_path):
    on_sqlite = request.param == "sqlite"
    url = f"sqlite:///{tmp_path}/test.db" if on_sqlite else request.getfixturevalue("postgres")()
    database = Database(url)
    database.migrate()
    yield database
    database.engine.dispose()


@pytest.fixture
def lab(database):
    return Lab(database)
