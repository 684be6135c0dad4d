"""Runs declared containers as local processes. Only addresses and folders are changed."""

import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
from collections import defaultdict
from contextlib import ExitStack, suppress
from pathlib import Path

import grpc
import httpx
from grpc_health.v1 import health_pb2, health_pb2_grpc

from invarlab.stack.processes import reserve_port
from invarlab_proto.rpc import channel
from tests.deployment.checkout import SERVICES, bare_environment, output_of
from tests.servers import server_program
from tests.services.stack import eventually

SERVERS = ("postgres", "redis", "store")
ADDRESS = re.compile(r"([\w.-]+):(\d+)(?=$|[/'])")
POSTGRES_FOLDERS = sorted(Path("/usr/lib/postgresql").glob("*/bin"))


class Host(ExitStack):
    def __init__(self, containers):
        super().__init__()
        self.containers, self.processes = {each.name: each for each in containers}, {}
        # Not pytest's, which PostgreSQL's user cannot enter.
        self.folder = Path(self.enter_context(tempfile.TemporaryDirectory()))
        self.folder.chmod(0o755)
        self.ports = defaultdict(reserve_port)

    def up(self):
        for name in SERVERS:
            self.start(name)
        self.await_probes("postgres")
        # All at once, as pods start.
        for name in [self.start(name) for name, each in self.containers.items() if each.prepares]:
            assert self.processes[name].wait() == 0, self.log(name)
        self.await_probes("redis", "store")
        self.await_probes(*[self.start(name) for name in SERVICES])

    def start(self, name):
        command, options = self.launch(name, self.containers[name].command)
        if name in SERVERS:
            command += getattr(self, f"_prepare_{name}")(options)
        log = self.enter_context((self.folder / f"{name}.log").open("w"))
        process = subprocess.Popen(command, stdout=log, stderr=log, process_group=0, **options)
        self.processes[name] = self.enter_context(process)
        self.callback(_kill_group, process)
        return name

    def execute(self, name, *words):
        command, options = self.launch(name, words)
        return output_of(*command, **options)

    def launch(self, name, words):
        """The command and the options of a process that stands for one in that container."""
        (home := self.folder / name).mkdir(exist_ok=True)
        for folder in self.containers[name].folders:
            (home / folder[1:]).mkdir(parents=True, exist_ok=True)

        def local(text):
            text, mounts = self.readdressed(name, text), self.containers[name].folders
            is_mounted = any(re.search(rf"(^|=){folder}(/|$)", text) for folder in mounts)
            return text.replace("/", f"{home}/", 1) if is_mounted else text

        program, *arguments = map(local, words)
        environment = {key: local(text) for key, text in self.containers[name].environment.items()}
        environment |= bare_environment(home) | {"PYTHONPATH": os.environ.get("PYTHONPATH", "")}
        if name == "postgres":
            environment |= {"PGPORT": str(self.ports[name, 5432]), "PGDATA": str(home / "data")}
        if program == "redis-cli":
            arguments = ["-p", str(self.ports[name, 6379]), *arguments]
        path = sys.executable if program == "python" else server_program(program, *POSTGRES_FOLDERS)
        return [path, *arguments], {"env": environment, "cwd": home}

    def readdressed(self, name, text):
        def on_loopback(address):
            host, port, routes = address[1], int(address[2]), self.containers[name].routes
            is_own = host in ("0.0.0.0", "127.0.0.1")
            target, target_port = (name, port) if is_own else routes.get(address[0]) or routes[host]
            return f"127.0.0.1:{self.ports[target, target_port or port]}"

        return ADDRESS.sub(on_loopback, text).replace("0.0.0.0", "127.0.0.1")

    def passes(self, name, purpose):
        assert self.processes[name].poll() is None, self.log(name)
        with suppress(RuntimeError, httpx.TransportError, grpc.RpcError):
            match self.containers[name].probes[purpose]:
                case {"exec": {"command": command}}:
                    self.execute(name, *command)
                    return True
                case {"httpGet": {"port": port, "path": path}}:
                    return httpx.get(self.url(name, port) + path, trust_env=False).is_success
                case {"grpc": {"port": port, "service": service}}:
                    with channel(f"127.0.0.1:{self.ports[name, port]}") as connection:
                        request = health_pb2.HealthCheckRequest(service=service)
                        answer = health_pb2_grpc.HealthStub(connection).Check(request)
                    return answer.status == answer.SERVING
                case other:
                    raise ValueError(other)
        return False

    def await_probes(self, *names):
        for name in names:
            for purpose in self.containers[name].probes:
                eventually(lambda: self.passes(name, purpose))  # noqa: B023 (it is called at once)

    def url(self, name, port):
        return f"http://127.0.0.1:{self.ports[name, port]}"

    def log(self, name):
        return (self.folder / f"{name}.log").read_text()

    def _prepare_postgres(self, options):
        """As the image does at its first start."""
        user, password = (options["env"][f"POSTGRES_{each}"] for each in ("USER", "PASSWORD"))
        (options["cwd"] / "password").write_text(password)
        # PostgreSQL refuses to run as root.
        if os.geteuid() == 0:
            options["user"] = "nobody"
            shutil.chown(options["cwd"], "nobody")
        initdb, server = (server_program(p, *POSTGRES_FOLDERS) for p in ("initdb", "postgres"))
        access = ["-U", user, "--pwfile=password", "-A", "scram-sha-256"]
        output_of(initdb, *access, "-E", "UTF8", "--no-sync", **options)
        output_of(server, "--single", "-F", "postgres", input=f"CREATE DATABASE {user}", **options)
        return ["-h", "127.0.0.1", "-k", "", "-F"]

    def _prepare_redis(self, _options):
        return ["--bind", "127.0.0.1", "--port", str(self.ports["redis", 6379])]

    def _prepare_store(self, _options):
        usual = {"master": 9333, "volume": 8080, "filer": 8888, "s3": 8333}
        for part in usual:
            socket = Path(f"/tmp/seaweedfs-{part}-grpc-{self.ports['store', part]}.sock")
            self.callback(socket.unlink, missing_ok=True)
        return [
            *(f"-{part}.port={self.ports['store', port]}" for part, port in usual.items()),
            *(f"-{part}.port.grpc={self.ports['store', part]}" for part in usual),
            *(f"-{part}.localSocket={part}.sock" for part in ("filer", "s3")),
            "-ip.bind=127.0.0.1",
            "-master.telemetry=false",
        ]


def _kill_group(process):
    with suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)
