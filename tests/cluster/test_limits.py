"""Each limit of docs/security.md is a refusal that names it, and the manager goes on serving."""

import resource
import select
import struct
from contextlib import ExitStack

import pytest
import wire
from helpers import assert_sentence, create, create_arguments
from wire import METHODS, Connection

from tools.rig.cluster import wait_for


def request(connection, method, body):
    connection.send({wire.KIND: wire.REQUEST, wire.CALL: 1, wire.METHOD: METHODS[method]}, body)


def refusal(connection):
    return connection.until(wire.REFUSAL)[0][wire.MESSAGE]


def test_sizes_and_counts(small):
    [manager], [agent] = small.managers, small.agents
    joiner = Connection.over_tls(manager, wire.self_signed(small, "joiner")).greeted()
    for connection, limit in ((joiner, "256 KiB"), (Connection.over_socket(manager).greeted(), "16 MiB")):
        connection.stream.sendall(struct.pack(">I", 17 << 20))
        assert f"above the limit of {limit}" in refusal(connection)

    owner = Connection.over_socket(manager).greeted()
    nested = {}
    for _ in range(40):
        nested = {99: nested}
    assert "more than 32 levels" in owner.call(METHODS["node-list"], nested)[0][wire.MESSAGE]
    labels = [{1: f"{number:05}"} for number in range(4097)]
    assert "at most 4096" in owner.call(METHODS["node-update"], {1: "a1", 4: labels})[0][wire.MESSAGE]
    assert "at most 1000000" in owner.call(METHODS["services-scale"], {1: [{1: "web", 2: 1000001}]})[0][wire.MESSAGE]
    assert_sentence(small.try_ctl(*create_arguments("web", "--replicas", 1000001)), 2, "1000000")

    for _ in range(65):
        request(owner, "watch", {3: 600000})
    assert "at most 64 requests open" in refusal(owner)

    connections = [Connection.over_tls(manager, wire.credentials_of(agent)).greeted() for _ in range(7)]
    assert "8 connections" in Connection.over_tls(manager, wire.credentials_of(agent)).hello()[wire.MESSAGE]
    connections[0].file.close()
    connections[0].stream.close()
    wait_for(lambda: wire.STATUS not in Connection.over_tls(manager, wire.credentials_of(agent)).hello(), "room")
    create(small, "web")


def occupy(connections, connect, method, body, count):
    """Makes a call on each of so many connections, and returns the headers of their first answers."""
    def one():
        connection = connect().greeted()
        connections.callback(connection.stream.close)
        connections.callback(connection.file.close)
        request(connection, method, body)
        return connection

    return [connection.receive()[0] for connection in [one() for _ in range(count)]]


def is_turned_away(header):
    return "which is the most" in header.get(wire.MESSAGE, "")


def test_callers_that_stay_leave_room_for_commands(small):
    hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    if hard < 2048:
        pytest.skip("the limit on open files is below 2048")
    resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))
    [manager] = small.managers
    create(small, "web", script="echo hello; exec sleep 600")
    credentials = wire.new_context(small, "remote", "admin")
    with ExitStack() as connections:
        def on_socket(method, body, count=256):
            return occupy(connections, lambda: Connection.over_socket(manager), method, body, count)

        assert not any(map(is_turned_away, on_socket("log-page", {})))
        wait_for(lambda: "hello" in small.try_ctl("service", "logs", "web").stdout, "a brief read")
        assert_sentence(small.try_ctl("cluster", "events", "--follow"), 1, "256 followers")
        assert any(map(is_turned_away, on_socket("audit-list", {}, 33)))
        small.ctl("service", "scale", "web=2")
        assert small.ctl("task", "exec", "web", "--", "echo", "here") == "here\n"

        on_socket("task-exec", {})
        assert_sentence(small.try_ctl("task", "exec", "web", "--", "true"), 1, "256 connections to commands")
        on_socket("watch", {})
        assert_sentence(small.try_ctl("service", "scale", "web=3"), 1, "the change goes on", "256 commands waiting")
        small.ctl("service", "scale", "--detach", "web=4")

        remote = occupy(connections, lambda: Connection.over_tls(manager, credentials), "event-list", {}, 256 + 33)
        assert sum(map(is_turned_away, remote)) == 1
        assert small.run("ctl", "--context", small.root / "remote", "node", "ls").returncode == 0
    wait_for(lambda: small.try_ctl("service", "scale", "web=1").returncode == 0, "room")


def test_a_caller_that_does_not_read_is_cut_off(cluster):
    manager = cluster.add_manager()
    create(cluster, "big", "--replicas", 0, command=["x" * 100000] * 4)
    greedy = Connection.over_socket(manager).greeted()
    request(greedy, "service-inspect", {1: ["big"] * 50})
    wait_for(lambda: select.select([greedy.stream], [], [], 0)[0], "the answer to begin")
    request(greedy, "cluster-status", None)
    cluster.roles()  # by now the manager has seen that request
    assert "more than 16 MiB of answers were unread" in refusal(greedy)


def test_silent_strangers_are_bounded_and_lock_nobody_out(cluster):
    hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    if hard < 2048:
        pytest.skip("the limit on open files is below 2048")
    resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))
    manager = cluster.add_manager()
    with ExitStack() as sockets:
        closed = select.poll()
        for _ in range(1024 + 20):
            closed.register(sockets.enter_context(wire.dial(manager)), select.POLLIN)
        assert wait_for(lambda: len(closed.poll(0)) >= 20, "the surplus to be closed") and len(closed.poll(0)) < 1024
        cluster.add_agent()
