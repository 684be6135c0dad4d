"""A Kubernetes control plane on loopback. It has no nodes, so pods are admitted but never run."""

import json
import secrets
import subprocess
from contextlib import ExitStack, contextmanager, suppress

from invarlab.stack.processes import reserve_port
from tests.deployment.checkout import bare_environment, output_of
from tests.servers import server_program
from tests.services.stack import eventually


class Cluster:
    def __init__(self, folder):
        self.folder, self.kubeconfig = folder, folder / "kubeconfig"

    def kubectl(self, *arguments, **options):
        command = [server_program("kubectl"), f"--kubeconfig={self.kubeconfig}", *arguments]
        return output_of(*command, env=bare_environment(self.folder), **options)

    def apply(self, folder):
        return self.kubectl("apply", "-k", folder, "--warnings-as-errors")

    def get(self, kinds, namespace):
        return json.loads(self.kubectl("get", kinds, "-n", namespace, "-o", "json"))["items"]


@contextmanager
def control_plane(folder):
    cluster, token = Cluster(folder), secrets.token_hex()
    etcd, peer, api = reserve_port(), reserve_port(), reserve_port()
    (folder / "tokens").write_text(f"{token},admin,admin,system:masters\n")
    output_of("openssl", "genrsa", "-out", folder / "accounts.key", "2048")
    server = {"server": f"https://127.0.0.1:{api}", "certificate-authority": "apiserver.crt"}
    config = {
        "apiVersion": "v1",
        "kind": "Config",
        "clusters": [{"name": "test", "cluster": server}],
        "users": [{"name": "test", "user": {"token": token}}],
        "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
        "current-context": "test",
    }
    cluster.kubeconfig.write_text(json.dumps(config))

    with ExitStack() as stack:
        started = {}

        def start(name, *options):
            log = stack.enter_context((folder / f"{name}.log").open("w"))
            command, environment = [server_program(name), *options], bare_environment(folder)
            process = subprocess.Popen(command, cwd=folder, env=environment, stdout=log, stderr=log)
            started[name] = stack.enter_context(process)
            stack.callback(process.kill)

        def is_ready():
            for name, process in started.items():
                assert process.poll() is None, (folder / f"{name}.log").read_text()
            with suppress(RuntimeError):
                return (folder / "apiserver.crt").exists() and cluster.kubectl(
                    "get", "--raw=/readyz"
                )

        start(
            "etcd",
            f"--listen-client-urls=http://127.0.0.1:{etcd}",
            f"--advertise-client-urls=http://127.0.0.1:{etcd}",
            f"--listen-peer-urls=http://127.0.0.1:{peer}",
            f"--initial-advertise-peer-urls=http://127.0.0.1:{peer}",
            f"--initial-cluster=default=http://127.0.0.1:{peer}",
            "--unsafe-no-fsync",
        )
        start(
            "kube-apiserver",
            f"--etcd-servers=http://127.0.0.1:{etcd}",
            "--bind-address=127.0.0.1",
            "--advertise-address=127.0.0.1",
            "--endpoint-reconciler-type=none",
            f"--secure-port={api}",
            "--cert-dir=.",
            "--token-auth-file=tokens",
            "--authorization-mode=RBAC",
            "--service-cluster-ip-range=10.0.0.0/24",
            f"--service-account-issuer=https://127.0.0.1:{api}",
            "--service-account-key-file=accounts.key",
            "--service-account-signing-key-file=accounts.key",
        )
        eventually(is_ready)
        start(
            "kube-controller-manager",
            f"--kubeconfig={cluster.kubeconfig}",
            "--secure-port=0",
            "--leader-elect=false",
            "--kube-api-qps=500",
            "--controllers=deployment,replicaset,statefulset,serviceaccount,disruption",
        )
        yield cluster


def selects(selector, labels):
    expressions = selector.get("matchExpressions", [])
    assert all(each["operator"] == "Exists" for each in expressions)
    has_keys = all(each["key"] in labels for each in expressions)
    return has_keys and selector.get("matchLabels", {}).items() <= labels.items()


def of_kind(objects, *kinds):
    return {each["metadata"]["name"]: each for each in objects if each["kind"] in kinds}


def templates(objects):
    workloads = of_kind(objects, "Deployment", "StatefulSet")
    return {name: each["spec"]["template"] for name, each in workloads.items()}
