"""A service's port stays its own while it starts and restarts."""

import socket

import pytest

from invarlab.stack.processes import reserve_port


def any_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def test_a_reserved_port_goes_to_nobody_who_asks_for_any():
    reserved = {reserve_port() for _ in range(20)}
    assert len(reserved) == 20
    # Left free, about 14 of these would fall on them.
    assert reserved.isdisjoint(any_port() for _ in range(10_000))


def test_its_server_can_start_twice_and_then_it_is_in_use():
    port = reserve_port()
    for _ in range(2):
        with socket.create_server(("127.0.0.1", port)):
            socket.create_connection(("127.0.0.1", port)).close()
            with pytest.raises(OSError, match="in use"):
                reserve_port(port)
