"""The servers that tests start for themselves, on loopback."""

import json
import os
import secrets
import shutil
import subprocess
import tempfile
import uuid
from contextlib import contextmanager, suppress
from pathlib import Path

import psycopg
import pytest
from obstore.exceptions import BaseError
from obstore.store import S3Store

from invarlab.stack.processes import reserve_port
from tests.services.stack import eventually


def server_program(name, *folders):
    """In CI it must be there."""
    path = shutil.which(name, path=os.pathsep.join([*map(str, folders), os.environ["PATH"]]))
    if not path:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{name} is not installed")
    return Path(path)


class Postgres:
    # It refuses to run as root.
    user = "nobody" if os.geteuid() == 0 else None

    def __init__(self, programs, folder):
        self._programs, self._folder = programs, folder
        self._port = reserve_port()

    @classmethod
    @contextmanager
    def running(cls):
        initdb = server_program("initdb", *sorted(Path("/usr/lib/postgresql").glob("*/bin")))
        with tempfile.TemporaryDirectory() as folder:
            if cls.user:
                shutil.chown(folder, cls.user)
            server = cls(initdb.parent, folder)
            server._run("initdb", "-U", "test", "-A", "trust", "-E", "UTF8", "-N")
            server.start()
            try:
                yield server
            finally:
                server.crash()

    def __call__(self):
        server, name = f"postgresql://test@127.0.0.1:{self._port}", f"test_{uuid.uuid4().hex}"
        with psycopg.connect(f"{server}/postgres", autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return f"{server}/{name}"

    def start(self):
        options = f"-p {self._port} -h 127.0.0.1 -k {self._folder} -F"
        self._run("pg_ctl", "-l", "log", "-o", options, "start")

    def crash(self):
        self._run("pg_ctl", "-m", "immediate", "stop")

    def _run(self, program, *arguments):
        command = [self._programs / program, "-D", "data", *arguments]
        subprocess.run(
            command, check=True, user=self.user, cwd=self._folder, stdout=subprocess.DEVNULL
        )


@contextmanager
def running_redis(folder, port=0):
    port = port or reserve_port()
    command = [server_program("redis-server"), "--bind", "127.0.0.1", "--port", str(port)]
    with subprocess.Popen([*command, "--save", ""], cwd=folder, stdout=subprocess.PIPE) as server:
        try:
            assert any(b"Ready to accept connections" in line for line in server.stdout)
            yield f"redis://127.0.0.1:{port}/0"
        finally:
            server.kill()


@contextmanager
def running_s3(folder):
    """SeaweedFS, which makes the bucket on the first write."""
    weed, access_key, secret_key = server_program("weed"), "tests", secrets.token_hex(16)
    credentials = [{"accessKey": access_key, "secretKey": secret_key}]
    identity = {"name": "tests", "credentials": credentials, "actions": ["Admin"]}
    (folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
    parts = ("master", "volume", "filer", "s3")
    names = [f"{part}.port{kind}" for part in parts for kind in ("", ".grpc")]
    ports = {name: reserve_port() for name in names}
    options = ports | {
        "dir": folder,
        "ip": "127.0.0.1",
        "ip.bind": "127.0.0.1",
        "master.telemetry": "false",
        "master.peers": "none",
        "master.volumeSizeLimitMB": 512,
        "volume.max": 32,
        "volume.minFreeSpace": "100MiB",
        "filer.localSocket": "filer.sock",
        "s3": "true",
        "s3.config": "s3.json",
        "s3.localSocket": "s3.sock",
        "s3.port.iceberg": 0,
    }
    endpoint = f"http://127.0.0.1:{ports['s3.port']}"
    bucket = S3Store(
        "invarlab",
        endpoint=endpoint,
        access_key_id=access_key,
        secret_access_key=secret_key,
        client_options={"allow_http": True},
        retry_config={"max_retries": 0},
    )

    def takes_writes():
        assert server.poll() is None, (folder / "log").read_text()[-2000:]
        with suppress(BaseError):
            return bucket.put("ready", b"ready")

    command = [weed, "server", *(f"-{name}={value}" for name, value in options.items())]
    with (
        (folder / "log").open("w") as log,
        subprocess.Popen(command, cwd=folder, stdout=log, stderr=log) as server,
    ):
        try:
            eventually(takes_writes)
            yield {
                "store_url": "s3://invarlab",
                "store_endpoint": endpoint,
                "store_access_key": access_key,
                "store_secret_key": secret_key,
            }
        finally:
            server.kill()
    shutil.rmtree(folder)
