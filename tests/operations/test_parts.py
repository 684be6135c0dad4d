"""The parts of a service that can be tried without an installation."""

import os
import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from types import SimpleNamespace

import grpc
import pytest
from grpc_health.v1 import health_pb2_grpc
from prometheus_client import CollectorRegistry
from pydantic import SecretStr, ValidationError

from invarlab_analysis import lifecycle
from invarlab_core import scratch
from invarlab_core.errors import UnavailableError
from invarlab_core.monitor import Readiness
from invarlab_core.settings import BucketAccess, Settings
from invarlab_core.startup import require_secret
from invarlab_core.store import FORMAT_KEY, check_store
from invarlab_proto.calls import Calls, Health
from invarlab_proto.rpc import CallFailedError, calling
from tests.services.stack import clean_environment, eventually


@pytest.fixture
def replica():
    """A function that starts a server, whose streams repeat its name for as long as they last."""
    with ExitStack() as servers:

        def start(name):
            ended, readiness, tries = threading.Event(), Readiness({}), []

            def names(*_):
                yield name.encode()
                while not ended.wait(0.01):
                    yield name.encode()

            def third_time_lucky(_, context):
                tries.append(1)
                if len(tries) % 3:
                    context.abort(grpc.StatusCode.UNAVAILABLE, "Connection reset")
                return name.encode()

            calls = Calls("test", readiness, CollectorRegistry())
            server = grpc.server(ThreadPoolExecutor(8), interceptors=[calls])
            handlers = {
                "Names": grpc.unary_stream_rpc_method_handler(names),
                "Flaky": grpc.unary_unary_rpc_method_handler(third_time_lucky),
            }
            server.add_generic_rpc_handlers(
                [grpc.method_handlers_generic_handler("test", handlers)]
            )
            health_pb2_grpc.add_HealthServicer_to_server(Health("test", readiness, calls), server)
            port = server.add_insecure_port("127.0.0.1:0")
            server.start()
            servers.callback(server.stop, 0)
            servers.callback(ended.set)
            return SimpleNamespace(
                address=f"127.0.0.1:{port}", port=port, calls=calls, server=server
            )

        yield start


@pytest.fixture
def call():
    """A function that opens a stream, and gives the name of the replica that took it."""
    with ExitStack() as streams:

        def open_stream(address, wait_seconds=60):
            called = calling("test", address, Settings(), wait_seconds)
            channel, options = streams.enter_context(called)
            stream = channel.unary_stream("/test/Names")(b"", **options)
            streams.callback(stream.cancel)
            return next(stream).decode()

        yield open_stream


@pytest.mark.parametrize("through", ["a list", "one name"])
def test_calls_go_to_the_least_busy_replica_and_find_a_new_one(replica, call, through, monkeypatch):
    monkeypatch.setattr("invarlab_proto.replicas.STRAGGLER_SECONDS", 60)
    replicas, look_up = [replica("a"), replica("b")], socket.getaddrinfo

    def headless(*_, **options):
        return [a for each in replicas for a in look_up("127.0.0.1", each.port, **options)]

    if through == "one name":
        monkeypatch.setattr(socket, "getaddrinfo", headless)

    def served_by(n_calls):
        listed = ", ".join(each.address for each in replicas)
        return sorted(
            call(listed if through == "a list" else "localhost:1") for _ in range(n_calls)
        )

    assert served_by(4) == list("aabb")
    replicas.append(replica("c"))
    assert served_by(2) == list("cc")


def test_replicas_that_are_draining_or_gone_get_no_calls(replica, call):
    draining, gone, well = map(replica, ("draining", "gone", "well"))
    draining.calls.drain(0)
    gone.server.stop(0).wait()
    away = f"{draining.address},{gone.address}"
    assert {call(f"{away},{well.address}") for _ in range(3)} == {"well"}
    with pytest.raises(UnavailableError, match="not ready"):
        call(away, wait_seconds=0)


def test_a_short_call_is_repeated(replica):
    with calling("test", replica("a").address, Settings()) as (channel, options):
        assert channel.unary_unary("/test/Flaky")(b"", **options) == b"a"


def test_a_deadline_is_the_calls_fault_and_a_drain_is_not(replica):
    server = replica("slow")

    def consume(settings, meanwhile=lambda: None):
        with calling("test", server.address, settings) as (channel, options):
            stream = channel.unary_stream("/test/Names")(b"", **options)
            next(stream)
            meanwhile()
            list(stream)

    with pytest.raises(CallFailedError, match="Deadline"):
        consume(Settings(call_seconds=0.2))
    with pytest.raises(UnavailableError, match="shutting down"):
        consume(Settings(), lambda: server.calls.drain(0))


@pytest.mark.parametrize(
    "value", ["", "token", "x" * 40, "please-change-me-now", "${SERVICE_TOKEN_VALUE}"]
)
def test_a_placeholder_is_no_secret(value):
    with pytest.raises(SystemExit, match="INVARLAB_SERVICE_TOKEN must be"):
        require_secret("service_token", SecretStr(value))


@pytest.mark.parametrize("service", ["gateway", "renderer", "analysis"])
def test_a_service_does_not_start_without_a_token(service, tmp_path):
    environment = clean_environment(
        store_url=tmp_path.as_uri(),
        database_url=f"sqlite:///{tmp_path}/db",
        broker_url="memory://",
        listen_address="127.0.0.1:0",
    )
    command = [sys.executable, "-m", f"invarlab_{service}"]
    ended = subprocess.run(command, env=environment, text=True, capture_output=True, timeout=200)
    assert ended.returncode == 1
    assert ended.stderr.startswith("INVARLAB_SERVICE_TOKEN must be")


def test_a_worker_that_stands_still_is_not_alive_unless_it_waits_for_a_dependency(monkeypatch):
    monkeypatch.setattr(lifecycle, "job_checks", lambda *_: {})
    assert lifecycle.Lifecycle(None, None, Settings()).is_alive()
    stuck = lifecycle.Lifecycle(None, None, Settings(lease_seconds=0.05))
    eventually(lambda: not stuck.is_alive())
    monkeypatch.setattr(stuck.readiness, "missing", lambda: ["database"])
    eventually(stuck.is_alive)


def test_a_bucket_needs_credentials_unless_the_clouds_role_is_asked_for():
    with pytest.raises(ValidationError, match="INVARLAB_STORE_SECRET_KEY"):
        BucketAccess(store_access_key="name", store_secret_key="", store_cloud_role=False)


def test_a_store_of_another_format_stops_a_service(tmp_path):
    check_store(tmp_path.as_uri())
    marker = tmp_path / FORMAT_KEY
    marker.write_text(marker.read_text().replace("1", "2"))
    environment = clean_environment(store_url=tmp_path.as_uri(), service_token=os.urandom(16).hex())
    script = "from invarlab_core.startup import begin_service; begin_service('renderer')"
    ended = subprocess.run([sys.executable, "-c", script], env=environment, capture_output=True)
    assert ended.returncode == 1
    assert b"has format 2" in ended.stderr


def test_only_the_scratch_folders_of_dead_processes_are_swept(tmp_path):
    script = """if True:
        import pathlib, sys
        from invarlab_core.scratch import scratch_folder
        with scratch_folder(pathlib.Path(sys.argv[1])) as folder:
            print(folder, flush=True)
            input()"""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    (tmp_path / "not ours").mkdir()
    with (
        subprocess.Popen([sys.executable, "-c", script, tmp_path], **pipes) as process,
        scratch.scratch_folder(tmp_path) as living,
    ):
        process.stdout.readline()
        scratch.sweep_scratch(tmp_path)
        assert len(list(tmp_path.iterdir())) == 3
        process.kill()
        process.wait()
        scratch.sweep_scratch(tmp_path)
        assert set(tmp_path.iterdir()) == {living.parent, tmp_path / "not ours"}


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux can reserve blocks")
def test_reserved_space_is_taken_from_the_disk_at_once(tmp_path):
    with scratch.reserved_file(tmp_path, 8 << 20) as file:
        assert os.fstat(file.fileno()).st_blocks * 512 >= 8 << 20
    assert scratch.reserved_file(tmp_path, 1 << 60) is None
