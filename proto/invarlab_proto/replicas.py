"""Choosing among a service's replicas.

Calls are few and long, so taking turns would often put two on one replica while another idles.
Each caller instead looks the names up afresh, asks every replica for its load, and takes the least.
"""

import random
import socket
import time
from collections.abc import Callable
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import Any

import grpc
from grpc_health.v1 import health_pb2, health_pb2_grpc

from invarlab_core.monitor import host_and_port
from invarlab_proto.calls import LOAD_HEADER

PROBE_SECONDS = 10
# How long the other replicas get, once one is known to be ready.
STRAGGLER_SECONDS = 0.2
RETRY_SECONDS = 0.1


def least_busy(
    addresses: str, connect: Callable[[str], grpc.Channel], wait_seconds: float
) -> grpc.Channel | None:
    """`addresses` are host:port, separated by commas. A host may stand for several replicas."""
    deadline = time.monotonic() + wait_seconds
    while True:
        channels = [connect(target) for target in _resolved(addresses)]
        loads = _loads(channels)
        best = min(loads, key=lambda each: (loads[each], random.random()), default=None)
        for each in channels:
            if each is not best:
                each.close()
        if best or time.monotonic() >= deadline:
            return best
        time.sleep(RETRY_SECONDS)


def _resolved(addresses: str) -> set[str]:
    targets = set()
    for address in filter(None, addresses.split(",")):
        # A headless service has no name while none of its pods is ready.
        with suppress(socket.gaierror):
            found = socket.getaddrinfo(*host_and_port(address), type=socket.SOCK_STREAM)
            for family, _, _, _, (ip, port, *_) in found:
                form = "ipv6:[{}]:{}" if family == socket.AF_INET6 else "ipv4:{}:{}"
                targets.add(form.format(ip, port))
    return targets


def _loads(channels: list[grpc.Channel]) -> dict[grpc.Channel, int]:
    """The number of running calls on each replica that is ready."""
    answers = SimpleQueue[Any]()
    probes = {}
    for each in channels:
        stub: Any = health_pb2_grpc.HealthStub(each)
        probe = stub.Check.future(health_pb2.HealthCheckRequest(), timeout=PROBE_SECONDS)
        probes[probe] = each
        probe.add_done_callback(answers.put)
    loads: dict[grpc.Channel, int] = {}
    with suppress(Empty):
        for _ in probes:
            probe = answers.get(timeout=STRAGGLER_SECONDS if loads else None)
            answered = probe.code() == grpc.StatusCode.OK
            if answered and probe.result().status == health_pb2.HealthCheckResponse.SERVING:
                loads[probes[probe]] = int(dict(probe.trailing_metadata()).get(LOAD_HEADER, 0))
    return loads
