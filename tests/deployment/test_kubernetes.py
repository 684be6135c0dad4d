import json
from ipaddress import ip_address, ip_network
from itertools import product
from urllib.parse import urlsplit

import pytest
from ruamel.yaml import YAML

from invarlab_core.settings import BucketAccess, Settings
from tests.deployment.checkout import OVERLAYS, REGISTRY, SERVICES
from tests.deployment.cluster import of_kind, selects, templates
from tests.deployment.containers import from_kubernetes, kubernetes_routes
from tests.services.stack import eventually

NAME = "app.kubernetes.io/name"


def has_pods(cluster, namespace, objects, tag):
    """Whether each workload has had a pod admitted, with that tag on all of our images."""
    return set(templates(objects)) == {
        pod["metadata"]["labels"][NAME]
        for pod in cluster.get("pods", namespace)
        if all(
            each["image"].startswith(REGISTRY) and each["image"].endswith(f":{tag}")
            for each in (*pod["spec"].get("initContainers", []), *pod["spec"]["containers"])
            if "invarlab" in each["image"]
        )
    }


def test_every_overlay_has_its_pods_admitted_and_takes_a_new_tag(checkout, cluster, applied):
    eventually(lambda: all(has_pods(cluster, *each, "1.0") for each in applied.items()))
    cluster.kubectl("scale", "deploy/analysis", "--replicas=2", "-n", "production")
    checkout.release("1e3")
    for name in OVERLAYS:
        cluster.apply(checkout.path / "sites" / name)
    eventually(lambda: all(has_pods(cluster, *each, "1e3") for each in applied.items()))
    workers = of_kind(cluster.get("deploy", "production"), "Deployment")["analysis"]
    assert workers["spec"]["replicas"] == 2
    budgets = of_kind(cluster.get("pdb", "in-cluster"), "PodDisruptionBudget")
    assert all(budgets[name]["status"]["expectedPods"] for name in SERVICES)


def test_a_pod_that_is_not_restricted_is_refused(cluster, applied):
    workload = of_kind(applied["managed"], "Deployment")["renderer"]
    pod = json.loads(json.dumps(workload["spec"]["template"]))
    pod |= {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "root"}}
    pod["spec"]["securityContext"] |= {"runAsNonRoot": False, "runAsUser": 0}
    with pytest.raises(RuntimeError, match=r'forbidden: violates PodSecurity "restricted'):
        cluster.kubectl("create", "-n", "managed", "-f", "-", input=json.dumps(pod))


def test_every_container_is_bounded_and_every_setting_exists(applied):
    for objects in applied.values():
        for pod in (template["spec"] for template in templates(objects).values()):
            assert not pod["automountServiceAccountToken"]
            for each in (*pod.get("initContainers", []), *pod["containers"]):
                assert each["securityContext"]["readOnlyRootFilesystem"]
                assert all(
                    {"cpu", "memory"} <= set(each["resources"][k]) for k in ("requests", "limits")
                )
        known = {
            f"INVARLAB_{name.upper()}"
            for name in (*Settings.model_fields, *BucketAccess.model_fields)
        }
        for container in from_kubernetes(objects):
            assert {name for name in container.environment if name.startswith("INVARLAB")} <= known
            if container.name in ("renderer", "features"):
                assert "INVARLAB_DATABASE_URL" not in container.environment


def test_each_component_has_its_effect(applied):
    def features(overlay):
        (found,) = (c for c in from_kubernetes(applied[overlay]) if c.name == "features")
        (container,) = templates(applied[overlay])["features"]["spec"]["containers"]
        return found.environment, container["resources"]["limits"].get("nvidia.com/gpu")

    for overlay, device, gpus in (("gpu", "cuda", "1"), ("in-cluster", "cpu", None)):
        environment, given = features(overlay)
        assert (environment["INVARLAB_DEVICE"], given) == (device, gpus)
    assert features("offline")[0]["INVARLAB_OFFLINE"] == "true"
    assert set(templates(applied["managed"])) == {*SERVICES, "admin"}

    objects = applied["production"]
    services = of_kind(objects, "Service")
    assert {services[name]["spec"]["clusterIP"] for name in ("renderer", "features")} == {"None"}
    (scaler,) = of_kind(objects, "HorizontalPodAutoscaler").values()
    assert scaler["spec"]["scaleTargetRef"]["name"] in of_kind(objects, "Deployment")
    slots = scaler["spec"]["metrics"][0]["external"]["target"]["averageValue"]
    assert int(slots) == Settings.model_fields["worker_slots"].default - 1
    (ingress,) = of_kind(objects, "Ingress").values()
    (rule,), (tls,) = ingress["spec"]["rules"], ingress["spec"]["tls"]
    assert tls["hosts"] == [rule["host"]]
    backend = rule["http"]["paths"][0]["backend"]["service"]
    ports = {each["name"]: each["port"] for each in services[backend["name"]]["spec"]["ports"]}
    address = f"{backend['name']}:{ports[backend['port']['name']]}"
    assert kubernetes_routes(objects)[address] == ("gateway", 8000)


def test_keda_is_pointed_at_the_gateways_metrics(checkout, cluster, applied):
    """KEDA's own schema is not on the server, so this object is only rendered."""
    rendered = cluster.kubectl("kustomize", checkout.path / "k8s" / "components" / "keda")
    scaler = YAML().load(rendered)["spec"]
    trigger = scaler["triggers"][0]["metadata"]
    url, objects = urlsplit(trigger["url"]), applied["production"]
    address = f"{url.hostname.removesuffix('.invarlab.svc')}:{url.port}"
    assert kubernetes_routes(objects)[address] == ("gateway", 9090)
    native = of_kind(objects, "HorizontalPodAutoscaler")[scaler["scaleTargetRef"]["name"]]
    external = native["spec"]["metrics"][0]["external"]
    assert trigger["valueLocation"] == external["metric"]["name"]
    assert trigger["targetValue"] == external["target"]["averageValue"]


def allows(objects, direction, own, peer, port):
    """NetworkPolicy's rules. A peer is a workload's name, or an address outside the cluster."""
    labels = {name: each["metadata"]["labels"] for name, each in templates(objects).items()}
    if own not in labels:
        return True

    def matches(wanted):
        if peer in labels:
            return "podSelector" in wanted and selects(wanted["podSelector"], labels[peer])
        block = wanted.get("ipBlock", {"cidr": "::/128"})
        inside = [
            ip_address(peer) in ip_network(n) for n in (block["cidr"], *block.get("except", []))
        ]
        return inside[0] and not any(inside[1:])

    policies = [
        policy
        for policy in (each["spec"] for each in of_kind(objects, "NetworkPolicy").values())
        if direction in policy["policyTypes"] and selects(policy["podSelector"], labels[own])
    ]
    return not policies or any(
        ("ports" not in rule or port in [each["port"] for each in rule["ports"]])
        and (not peers or any(map(matches, peers)))
        for policy in policies
        for rule in policy.get(direction.lower(), [])
        for peers in [rule.get("from") or rule.get("to")]
    )


def connects(objects, source, target, port):
    leaves = allows(objects, "Egress", source, target, port)
    return leaves and allows(objects, "Ingress", target, source, port)


def test_the_policies_let_through_what_is_needed_and_no_more(applied):
    objects, outside = applied["in-cluster"], "203.0.113.1"
    targets = {*kubernetes_routes(objects).values(), (outside, 443), ("10.1.1.1", 443)}
    found = {
        (source, target)
        for source, (target, port) in product([*SERVICES, "postgres", outside], targets)
        if source != target
        and (source != outside or target in templates(objects))
        and connects(objects, source, target, port)
    }
    assert found == {
        *product(["gateway", "analysis"], ["postgres", "redis", "renderer", "features"]),
        *product(SERVICES, ["store"]),
        *product(["analysis", "renderer", "features", "postgres", outside], ["gateway"]),
        ("features", outside),
    }
    assert not connects(objects, outside, "gateway", 9090)
    assert not connects(applied["offline"], "features", outside, 443)
    for source in SERVICES:
        assert connects(applied["managed"], source, "10.1.1.1", 443)
        has_jobs = source in ("gateway", "analysis")
        assert connects(applied["managed"], source, "10.1.1.1", 5432) == has_jobs
