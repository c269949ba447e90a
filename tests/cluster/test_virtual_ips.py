"""Virtual IPs as the programs in containers meet them, also while replicas and machines fail."""

import os
import select
import shutil
import signal
import socket
import subprocess
import time
from contextlib import ExitStack, closing
from pathlib import Path

import pytest
from background import beside
from helpers import node_states, running, tasks
from hosts import Hosts
from images import needs_containers
from names import NXDOMAIN, ask
from overlay import (Container, address_of, deploy, in_router, inside, page, pages, service, socket_in, virtual_ips,
                     wait_for_rotation)
from test_networks import resolve, shell

from tools.rig.cluster import is_alive, wait_for

pytestmark = needs_containers
UDP = socket.SOCK_DGRAM
CHECKED = {"healthcheck": {"test": ["CMD", "test", "-e", "/tmp/well"], "interval": "200ms", "timeout": "30s",
                           "retries": 1, "start_period": "60s", "start_interval": "100ms"}}


@pytest.fixture
def hosts(cluster):
    with closing(Hosts(cluster)) as made:
        yield made


def reached(client, servers, kind, destination):
    """Makes one exchange. Returns the index of the server that had it, and the source address that it saw."""
    with socket_in(client, kind) as asker:
        asker.connect(destination)
        asker.send(b"ask")
        [server] = select.select(servers, [], [], 10)[0]
        if kind == UDP:
            _, source = server.recvfrom(10)
            server.sendto(b"answer", source)
        else:
            accepted, source = server.accept()
            with accepted:
                accepted.recv(10)
                accepted.send(b"answer")
        assert asker.recv(10) == b"answer"
        return servers.index(server), source[0]


def assert_refused(client, address):
    with inside(client):
        assert pages(address, 20) == {ConnectionRefusedError: 20}
    for _ in range(20):
        with socket_in(client, UDP) as asker, pytest.raises(ConnectionRefusedError):
            asker.connect((address, 5000))
            asker.send(b"ask")
            asker.recv(10)


def test_tcp_and_udp_on_any_port_go_to_each_replica_in_turn(hosts):
    cluster = hosts.grow(managers=1, agents=2)
    [client], replicas, [lone] = deploy(cluster, client=service("==a1"), web=service(replicas=3), lone=service("==a2"))
    assert {task["node"] for task in replicas} == {"a1", "a2"}
    [address] = virtual_ips(cluster, "web")
    for asker in [client, *replicas]:
        with inside(asker):
            wait_for_rotation(address, replicas)
    for kind in socket.SOCK_STREAM, UDP:
        for port in 1, 53, 4789, 65535:
            with ExitStack() as stack:
                servers = [stack.enter_context(socket_in(task, kind, port)) for task in replicas]
                seen = sorted(reached(client, servers, kind, (address, port)) for _ in range(6))
            assert seen == [(index, address_of(client)) for index in (0, 0, 1, 1, 2, 2)]
        with socket_in(lone, kind, 5000) as server:
            assert reached(lone, [server], kind, (virtual_ips(cluster, "lone")[0], 5000))[0] == 0
    assert shell(cluster, "s_lone.1", "wget -qO- http://lone/") == lone["id"]
    with inside(client):
        assert subprocess.run(["busybox", "ping", "-c", "1", address], capture_output=True).returncode == 0


def test_only_healthy_replicas_are_reached_and_with_none_a_client_is_refused(hosts):
    cluster = hosts.grow(managers=1, agents=2)
    # The servers ignore the signal to stop, so an unhealthy one would go on answering.
    stubborn = {**CHECKED, "stop_signal": "SIGWINCH", "stop_grace_period": "10m"}

    def stack(count):
        return {"client": service("==a1"),
                "web": service(keys=stubborn, replicas=count, restart_policy={"condition": "none"})}

    [client], _ = deploy(cluster, **stack(0))
    [address] = virtual_ips(cluster, "web")
    with inside(client):
        wait_for(lambda: page(address) == ConnectionRefusedError, "the node to know the service")
    assert_refused(client, address)
    _, replicas = deploy(cluster, **stack(3))
    assert {task["node"] for task in replicas} == {"a1", "a2"}
    try:
        with inside(client):
            for index, task in enumerate(replicas):
                wait_for_rotation(address, replicas[index:])
                Path(f"/proc/{task['pid']}/root/tmp/well").unlink()
            wait_for(lambda: page(address) == ConnectionRefusedError, "the last replica to leave")
        assert_refused(client, address)
        with inside(client):
            assert [page(address_of(task)) for task in replicas] == [task["id"] for task in replicas]
    finally:
        for task in replicas:
            if is_alive(task["pid"]):
                os.kill(task["pid"], signal.SIGKILL)


def test_an_update_keeps_the_address_and_fails_no_request(hosts):
    cluster = hosts.grow(managers=1, agents=2)

    def stack(version):
        return {"client": service("==a1"),
                "web": service(keys={**CHECKED, "environment": {"VERSION": version}}, replicas=2)}

    [client], old = deploy(cluster, **stack("1"))
    [address] = virtual_ips(cluster, "web")
    with inside(client):
        wait_for_rotation(address, old)
    with socket_in(client, UDP, 5001) as flow, ExitStack() as servers:
        def is_heard(replicas):
            listening = [servers.enter_context(socket_in(task, UDP, 5000)) for task in replicas]
            return wait_for(lambda: flow.sendto(b"x", (address, 5000)) and select.select(listening, [], [], 0.1)[0])

        assert is_heard(old)
        servers.close()
        answers = []
        with beside(Container(client), lambda: answers.append(page(address))):
            _, new = deploy(cluster, **stack("2"))
            wait_for(lambda: len(tasks(cluster, "s_web")) == 2, "the old tasks to end")
        assert virtual_ips(cluster, "web") == [address]
        assert set(answers) <= {task["id"] for task in old + new} and len(set(answers)) > 2
        with inside(client):
            wait_for_rotation(address, new)
        assert is_heard(new)


def test_moving_a_service_to_another_network_fails_no_request(hosts):
    def stack(network, replicas):
        return {"client": service(None, ["a", "b"], mode="global"),
                "web": service(None, [network], CHECKED, replicas=replicas)}

    def visit():
        """Each client calls a fresh answer, and one that it keeps for most of the second that it lasts."""
        for index, client in enumerate(clients):
            fresh, now = min(ask(client, "web")), time.monotonic()
            if now > kept.get(index, (0, None))[0]:
                kept[index] = now + 0.9, fresh
            with inside(client):
                answers.extend([page(fresh), page(kept[index][1])])

    cluster, networks = hosts.grow(managers=1, agents=2), {"a": {}, "b": {}}
    for replicas, start, end in (1, "a", "b"), (2, "b", "a"):
        clients, old = deploy(cluster, networks, **stack(start, replicas))
        for client in clients:
            with inside(client):
                wait_for_rotation(min(ask(client, "web")), old)
        answers, kept = [], {}
        with beside(Container(clients[0]), visit):
            _, new = deploy(cluster, networks, **stack(end, replicas))
            wait_for(lambda: len(tasks(cluster, "s_web")) == replicas, "the old tasks to end")
            wait_for(lambda: {task["id"] for task in new} <= set(answers), "the new tasks to answer")
        failures = [answer for answer in answers if answer not in [task["id"] for task in old + new]]
        assert not failures, f"{len(failures)} of {len(answers)} requests failed"


@pytest.mark.parametrize("restarts", [False, True])
def test_an_idle_udp_flow_moves_on_from_a_replica_on_another_node(hosts, restarts):
    cluster = hosts.grow(managers=1, agents=2)
    [client], [old] = deploy(cluster, client=service("==a1"), web=service("==a2"))
    [address], agent = virtual_ips(cluster, "web"), cluster.agents[0]
    with inside(client):
        wait_for_rotation(address, [old])
    with socket_in(client, UDP, 5001) as flow:
        with socket_in(old, UDP, 5000) as server:
            for _ in range(2):
                flow.sendto(b"ask", (address, 5000))
                server.sendto(*server.recvfrom(10))
                flow.recv(10)
        if restarts:
            with hosts.namespaces[agent].entered():
                cluster.restart(agent)
        cluster.ctl("service", "update", "--force", "s_web")
        wait_for(lambda: len(tasks(cluster, "s_web")) == 1, "the old task to end")
        with socket_in(running(cluster, "s_web")[0], UDP, 5000) as server:
            wait_for(lambda: flow.sendto(b"ask", (address, 5000)) and select.select([server], [], [], 0.1)[0])


def test_networks_stay_apart_and_dnsrr_takes_no_address(hosts):
    cluster = hosts.grow(managers=1, agents=2)
    [front], [back], [both], [db], plain = deploy(
        cluster, {"front": {}, "back": {}}, front=service("==a1", ["front"]), back=service("==a1", ["back"]),
        both=service("==a2", ["front", "back"]), db=service("==a2", ["back"]),
        plain=service(None, ["back"], endpoint_mode="dnsrr", replicas=2))
    [on_front], [on_back] = resolve(cluster, "s_front.1", "both"), resolve(cluster, "s_back.1", "both")
    assert sorted([on_front, on_back]) == sorted(virtual_ips(cluster, "both"))
    hidden = [on_back, *virtual_ips(cluster, "db"), *virtual_ips(cluster, "back")]
    with inside(back):
        for address, task in zip(hidden, [both, db, back]):
            wait_for_rotation(address, [task])
        assert page(on_front) == OSError
    with inside(front):
        wait_for_rotation(on_front, [both])
        assert [page(address) for address in hidden] == [OSError] * 3  # no route to host
    assert virtual_ips(cluster, "plain") == []
    assert resolve(cluster, "s_back.1", "plain") == set(map(address_of, plain))


def test_nft_gets_only_the_change_and_the_agent_works_while_it_runs(hosts):
    cluster = hosts.grow(managers=1, agents=1)
    folder = cluster.root / "path"
    scripts, gate = folder / "scripts", folder / "gate"
    folder.mkdir()
    (folder / "nft").write_text(f"""#!/bin/sh
        cat "$2" >{folder}/$$; cat {folder}/$$ >>{scripts}
        while [ -e {gate} ]; do sleep 0.05; done
        exec {shutil.which("nft")} -f {folder}/$$""")
    (folder / "nft").chmod(0o755)
    cluster.environment["PATH"] = f"{folder}:{cluster.environment['PATH']}"
    agent = hosts.add(cluster.add_agent)
    idle = {f"idle{number}": service(replicas=0) for number in range(50)}
    [client], replicas, *_ = deploy(cluster, client=service("==a2"), web=service("==a1", replicas=2), **idle)
    [address] = virtual_ips(cluster, "web")
    with inside(client):
        wait_for_rotation(address, replicas)
    assert virtual_ips(cluster, "idle49")[0] in scripts.read_text()

    gate.touch()
    scripts.write_text("")
    cluster.ctl("service", "scale", "s_web=3")
    replicas = running(cluster, "s_web")
    [added] = [address_of(task) for task in replicas if task["slot"] == 3]
    wait_for(lambda: added in scripts.read_text(), "nft to be given the new replica")
    assert shell(cluster, "s_client.1", "echo awake") == "awake"
    with in_router(agent):
        assert added not in subprocess.check_output(["nft", "list", "ruleset"], text=True)
    gate.unlink()
    with inside(client):
        wait_for_rotation(address, replicas)
    assert len(scripts.read_text()) < 400, scripts.read_text()


def test_a_node_that_does_not_answer_is_passed_over_until_it_does(hosts):
    cluster = hosts.grow(managers=1, agents=3)
    cluster.ctl("cluster", "update", "--node-timeout", "10m")
    [client], replicas = deploy(cluster, client=service("==a1"), web=service("!=a1", mode="global"))
    [address] = virtual_ips(cluster, "web")
    with inside(client):
        wait_for_rotation(address, replicas)
        hosts.set_plugged(cluster.agents[2], False)
        wait_for_rotation(address, replicas[:1])
        assert node_states(cluster)["a3"] != "down"
        hosts.set_plugged(cluster.agents[2], True)
        wait_for_rotation(address, replicas)
        # A node whose agent is stopped still serves.
        cluster.agents[2].stop()
        hosts.set_plugged(cluster.agents[1], False)
        wait_for_rotation(address, replicas[1:])


def test_a_down_nodes_replica_is_the_last_resort_and_only_while_the_node_answers(hosts):
    cluster = hosts.grow(managers=1, agents=3)
    web, lone = service("!=a1", keys={"ports": ["8080:80"]}, mode="global"), service("==a3", keys={"ports": ["81:80"]})
    [client], replicas, [only] = deploy(cluster, client=service("==a1"), web=web, lone=lone)
    [shared], [single] = virtual_ips(cluster, "web"), virtual_ips(cluster, "lone")
    first, away = cluster.agents[0], cluster.agents[2]
    with inside(client):
        wait_for_rotation(shared, replicas)
    cluster.ctl("cluster", "update", "--node-timeout", "3s")
    away.stop()
    wait_for(lambda: node_states(cluster)["a3"] == "down", "a3 to be down")
    cluster.ctl("cluster", "update", "--node-timeout", "10m")

    # The stopped agent never hears of this client, so its node could not reply to it.
    [late] = deploy(cluster, late=service("==a1"))[0]
    with inside(late):
        assert pages(shared, 4, timeout_s=3) == {replicas[0]["id"]: 4}
    assert ask(late, "tasks.web") == {address_of(replicas[0])}
    with inside(client):
        assert page(single) == only["id"]
    assert ask(client, "tasks.lone") == {address_of(only)}
    with hosts.namespaces[first].entered():
        assert pages("127.0.0.1", 4, 8080) == {replicas[0]["id"]: 4} and page("127.0.0.1", 81) == only["id"]

    def is_refused(address, port):
        return page(address, port, 0.5) == ConnectionRefusedError

    hosts.set_plugged(away, False)
    with inside(client):
        wait_for(lambda: is_refused(single, 80), "the virtual IP to refuse")
    with hosts.namespaces[first].entered():
        wait_for(lambda: is_refused("127.0.0.1", 81), "the ingress port to refuse")
    assert ask(client, "tasks.lone") == NXDOMAIN
    hosts.set_plugged(away, True)
    with inside(client):
        wait_for_rotation(single, [only])
    with hosts.namespaces[away].entered():
        cluster.start_agent(away)
    with inside(late):
        wait_for_rotation(shared, replicas)


def test_the_last_of_three_machines_serves_with_no_quorum(hosts):
    cluster = hosts.cluster
    for _ in range(3):
        manager = hosts.add(cluster.add_manager)
        with hosts.namespaces[manager].entered():
            cluster.add_agent(via=manager)
    survivor = cluster.managers[0]
    [client], replicas = deploy(cluster, client=service("==a1"),
                                web=service(keys={"ports": ["8080:80"]}, mode="global"))
    [address] = virtual_ips(cluster, "web")

    def wait_for_both_ways_in(wanted):
        with inside(client):
            wait_for_rotation(address, wanted)
        with hosts.switch.entered():
            wait_for_rotation(hosts.addresses[survivor], wanted, 8080)

    hosts.switch.ip("address add 192.0.2.254/24 dev switch")
    wait_for_both_ways_in(replicas)
    for manager in cluster.managers[1:]:
        hosts.set_plugged(manager, False)
    wait_for_both_ways_in(replicas[:1])
    assert cluster.try_ctl("--timeout", "1s", "node", "update", "a1", "--label-add", "a=b").returncode not in (0, 2)
    for manager in cluster.managers[1:]:
        hosts.set_plugged(manager, True)
    with inside(client):
        wait_for(lambda: len(answers := pages(address, 9, 80, 0.5)) == 3 and set(answers.values()) == {3})
