import os
import shutil
import subprocess
import tempfile
import uuid
from functools import partial
from pathlib import Path

import psycopg
import pytest
from hypothesis import settings

from invarlab.stack.processes import free_ports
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


def server_program(name, *folders):
    """A server that tests start for themselves. In CI it must be there."""
    path = shutil.which(name, path=os.pathsep.join([*map(str, folders), os.environ["PATH"]]))
    if not path:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{name} is not installed")
    return Path(path)


@pytest.fixture(scope="session")
def postgres():
    """A function that makes an empty database on a real server, and gives its URL."""
    programs = server_program("initdb", *sorted(Path("/usr/lib/postgresql").glob("*/bin"))).parent
    # PostgreSQL refuses to run as root.
    user = "nobody" if os.geteuid() == 0 else None
    (port,) = free_ports([0])
    with tempfile.TemporaryDirectory() as folder:
        if user:
            shutil.chown(folder, user)
        run = partial(subprocess.run, check=True, user=user, cwd=folder, stdout=subprocess.DEVNULL)
        run([programs / "initdb", "-D", "data", "-U", "test", "-A", "trust", "-E", "UTF8", "-N"])
        options = f"-p {port} -h 127.0.0.1 -k {folder} -F"
        run([programs / "pg_ctl", "-D", "data", "-l", "log", "-o", options, "start"])
        server = f"postgresql://test@127.0.0.1:{port}"

        def new_database():
            name = f"test_{uuid.uuid4().hex}"
            with psycopg.connect(f"{server}/postgres", autocommit=True) as connection:
                connection.execute(f"CREATE DATABASE {name}")
            return f"{server}/{name}"

        yield new_database
        run([programs / "pg_ctl", "-D", "data", "-m", "immediate", "stop"])


@pytest.fixture
def redis_url(tmp_path):
    (port,) = free_ports([0])
    command = [server_program("redis-server"), "--bind", "127.0.0.1", "--port", str(port)]
    with subprocess.Popen([*command, "--save", ""], cwd=tmp_path, stdout=subprocess.PIPE) as server:
        assert any(b"Ready to accept connections" in line for line in server.stdout)
        yield f"redis://127.0.0.1:{port}/0"
        server.kill()
