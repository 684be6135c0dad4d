"""The containers that Kubernetes objects or a Compose file declare, in one form."""

import re
from base64 import b64decode
from dataclasses import dataclass, field

from tests.deployment.cluster import of_kind, selects, templates


@dataclass
class Container:
    name: str
    command: list[str]
    environment: dict[str, str]
    folders: list[str]
    # Each address that it can reach, with the container and the port that answer there.
    routes: dict[str, tuple[str, int | None]]
    # By purpose, as Kubernetes writes them.
    probes: dict[str, dict] = field(default_factory=dict)
    grace_seconds: int = 10
    # Whether it runs to its end before the services start.
    prepares: bool = False


def from_kubernetes(objects):
    data = {name: each.get("data", {}) for name, each in of_kind(objects, "ConfigMap").items()}
    for name, secret in of_kind(objects, "Secret").items():
        data[name] = {key: b64decode(value).decode() for key, value in secret["data"].items()}
    routes, containers = kubernetes_routes(objects), []
    for name, template in templates(objects).items():
        pod = template["spec"]
        for each in (*pod.get("initContainers", []), *pod["containers"]):
            prepares, environment = each not in pod["containers"], _environment(each, data)
            words = [*each.get("command", []), *each.get("args", [])]
            container = Container(
                f"{name}-{each['name']}" if prepares else name,
                [_expanded(word, environment) for word in words],
                environment,
                [mount["mountPath"] for mount in each.get("volumeMounts", [])],
                routes,
                _probes(each),
                pod["terminationGracePeriodSeconds"],
                prepares,
            )
            containers.append(container)
    return containers


def kubernetes_routes(objects):
    return {
        f"{host}:{port['port']}": (
            name,
            _port(template["spec"]["containers"][0], port["targetPort"]),
        )
        for host, service in of_kind(objects, "Service").items()
        for name, template in templates(objects).items()
        if selects({"matchLabels": service["spec"]["selector"]}, template["metadata"]["labels"])
        for port in service["spec"]["ports"]
    }


def _environment(container, data):
    environment = {}
    for source in container.get("envFrom", []):
        (reference,) = source.values()
        environment |= data[reference["name"]]
    for variable in container.get("env", []):
        match variable:
            case {"value": value}:
                value = _expanded(value, environment)
            case {"valueFrom": {"secretKeyRef": {"name": secret, "key": key}}}:
                value = data[secret][key]
            case {"valueFrom": {"resourceFieldRef": {"resource": "limits.cpu"}}}:
                value = container["resources"]["limits"]["cpu"]
            case _:
                raise ValueError(variable)
        environment[variable["name"]] = value
    return environment


def _expanded(text, environment):
    return re.sub(r"\$\((\w+)\)", lambda found: environment[found[1]], text)


def _port(container, port):
    """Only one that the container declares, by its name or its number."""
    (found,) = (each for each in container["ports"] if port in each.values())
    return found["containerPort"]


def _probes(container):
    return {
        key.removesuffix("Probe"): {
            kind: action | ({"port": _port(container, action["port"])} if "port" in action else {})
            for kind, action in probe.items()
            if isinstance(action, dict)
        }
        for key, probe in container.items()
        if key.endswith("Probe")
    }


def from_compose(project):
    services = project["services"]
    awaited = {
        name
        for each in services.values()
        for name, wanted in each.get("depends_on", {}).items()
        if wanted["condition"] == "service_completed_successfully"
    }
    return [
        Container(
            name.partition("-")[0],
            [*(each["entrypoint"] or []), *each["command"]],
            each["environment"],
            [volume["target"] for volume in each.get("volumes", [])]
            + [mount.partition(":")[0] for mount in each["tmpfs"]],
            compose_routes(services, name),
            {"readiness": {"exec": {"command": each["healthcheck"]["test"][1:]}}}
            if name not in awaited
            else {},
            _seconds(each.get("stop_grace_period", "10s")),
            name in awaited,
        )
        for name, each in services.items()
    ]


def compose_routes(services, caller):
    """A host stands for all of its ports."""
    return {
        host: (name.partition("-")[0], None)
        for name, each in services.items()
        for network, place in each["networks"].items()
        if network in services[caller]["networks"]
        for host in (name, *(place or {}).get("aliases", []))
    }


def _seconds(duration):
    return sum(int(n) * {"m": 60, "s": 1}[unit] for n, unit in re.findall(r"(\d+)(\w)", duration))
