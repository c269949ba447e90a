"""The MTU of containers, and how an agent mends its router."""

import socket
import subprocess
from contextlib import closing

import pytest
from background import beside
from helpers import assert_sentence, pids, running
from hosts import Hosts
from images import needs_containers
from overlay import (Container, address_of, deploy, deploying, in_router, inside, ip, page, service, socket_in,
                     virtual_ips, wait_for_rotation)

from tools.rig.cluster import wait_for

pytestmark = needs_containers
MTU_OPTION = "com.docker.network.driver.mtu"
DROP_FRAGMENTS = ("table ip narrow { chain early { type filter hook prerouting priority -500; "
                  "iifname eth0 ip frag-off & 0x3fff != 0 drop; }; }")


@pytest.fixture
def hosts(cluster):
    with closing(Hosts(cluster)) as made:
        yield made


def mtu_of(task):
    with inside(task):
        return ip("link", "show", "eth0")[0]["mtu"]


def set_link_mtus(hosts, mtu):
    for number, host in enumerate(hosts.namespaces.values(), 1):
        host.ip(f"link set eth0 mtu {mtu}")
        hosts.switch.ip(f"link set port{number} mtu {mtu}")


def assert_carries(ends):
    """Sends more than a packet holds, in both directions."""
    data = bytes(range(256)) * 120
    for sender, receiver in ends, ends[::-1]:
        sender.sendall(data)
        with receiver.makefile("rb") as received:
            assert received.read(len(data)) == data


def connect(client, server, address):
    with socket_in(server, port=5000) as listener:
        near = socket_in(client)
        near.connect((address, 5000))
        far = listener.accept()[0]
    far.settimeout(10)
    return near, far


def test_containers_follow_the_mtu_of_the_link(hosts):
    cluster = hosts.grow(managers=1, agents=2)
    set_link_mtus(hosts, 1420)
    for agent in cluster.agents:
        hosts.namespaces[agent].run(["nft", "-f", "-"], DROP_FRAGMENTS)
    [client], [server] = deploy(cluster, client=service("==a1"), web=service("==a2"))
    [address] = virtual_ips(cluster, "web")
    assert mtu_of(client) == mtu_of(server) == 1370
    with inside(client):
        wait_for_rotation(address, [server])
    near, far = connect(client, server, address)
    with near, far, socket_in(client, socket.SOCK_DGRAM) as sender, socket_in(server, socket.SOCK_DGRAM, 5000) as udp:
        assert_carries([near, far])
        for mtu in 1300, 9000:
            set_link_mtus(hosts, mtu)
            wait_for(lambda: mtu_of(client) == mtu_of(server) == mtu - 50, f"containers to follow {mtu}")
            assert_carries([near, far])
            sender.sendto(bytes(20000), (address, 5000))
            assert len(udp.recv(30000)) == 20000


def test_a_flag_and_a_network_option_set_the_mtu(hosts):
    cluster = hosts.grow(managers=1, agents=1)
    hosts.add(lambda: cluster.add_agent("--mtu", "1300"))

    def stack(mtu):
        return {"networks": {"small": {"driver_opts": {MTU_OPTION: mtu}}, "made": {"external": True}},
                "wide": service("==a1"), "narrow": service("==a2"), "small": service("==a1", ["default", "small"]),
                "made": service(None, ["made"], mode="global")}

    cluster.ctl("network", "create", "--opt", f"{MTU_OPTION}=1400", "made")
    result = cluster.try_ctl(*deploying(cluster, **stack(1200)))
    assert result.returncode == 0 and "ignored" not in result.stderr, result.stderr
    [wide], [narrow], [small], made = deploy(cluster, **stack("1200"))
    assert [mtu_of(task) for task in (wide, narrow, small, *made)] == [1450, 1300, 1200, 1400, 1300]
    assert cluster.json("network", "inspect", "s_small")[0]["mtu"] == 1200
    for client, server, name in (wide, narrow, "narrow"), (narrow, small, None):
        address = virtual_ips(cluster, name)[0] if name else address_of(server)
        with inside(client):
            wait_for_rotation(address, [server])
        near, far = connect(client, server, address)
        with near, far:
            assert_carries([near, far])

    result = cluster.try_ctl(*deploying(cluster, **stack(1100)))
    assert result.returncode == 0 and "keep their MTU" in result.stderr and mtu_of(small) == 1200
    cluster.ctl("service", "update", "--force", "s_small")
    assert [mtu_of(task) for task in running(cluster, "s_small")] == [1100]

    result = cluster.try_ctl(*deploying(cluster, **stack("large")))
    assert result.returncode == 0 and f"{MTU_OPTION} is ignored" in result.stderr
    for option in f"{MTU_OPTION}=100", f"{MTU_OPTION}=70000", "encrypt":
        assert_sentence(cluster.try_ctl("network", "create", "--opt", option, "bad"), 2, "--opt")
    assert_sentence(cluster.run("paddock", "agent", "--data-dir", cluster.root / "unused", "--mtu", "100"), 2, "--mtu")


def test_the_router_is_mended(hosts):
    cluster = hosts.grow(managers=1, agents=2)
    [client], replicas = deploy(cluster, client=service("==a1"), web=service(mode="global"))
    [address], agent, before = virtual_ips(cluster, "web"), cluster.agents[0], pids(cluster)
    with inside(client):
        wait_for_rotation(address, replicas)
    with in_router(agent):
        [own_link] = [route["dev"] for route in ip("route") if route["dst"] == address_of(client)]
    for damage in ["nft flush ruleset", "nft flush map ip paddock replicas", f"ip route del {address_of(replicas[1])}",
                   "ip link del mesh", "ip neigh flush dev mesh nud permanent", f"ip link set {own_link} down",
                   f"ip link del {own_link}", "echo 0 >/proc/sys/net/ipv4/ip_forward"]:
        with in_router(agent):
            subprocess.run(damage, shell=True, check=True)
        with inside(client):
            wait_for_rotation(address, replicas)
    assert pids(cluster) == before


def test_mending_disturbs_no_traffic(hosts):
    cluster = hosts.grow(managers=1, agents=2)
    [client], [other], [server] = deploy(cluster, client=service("==a1"), other=service("==a2"), web=service("==a2"))
    [address], agent, lost = virtual_ips(cluster, "web"), cluster.agents[0], address_of(other)
    with inside(client):
        wait_for_rotation(address, [server])
        wait_for_rotation(lost, [other])

    def is_whole():
        with in_router(agent):
            return ip("route", "show", lost) and "stray" not in subprocess.getoutput("nft list ruleset")

    near, far = connect(client, server, address)
    with near, far, socket_in(client, socket.SOCK_DGRAM) as sender, socket_in(server, socket.SOCK_DGRAM, 5000) as udp:
        def exchange():
            """Nothing sends a datagram again, so one that is dropped shows."""
            try:
                for _ in range(20):
                    sender.sendto(b"x", (address, 5000))
                    udp.recv(10)
                answers.append(page(address))
            except OSError as error:
                answers.append(error)

        answers = []
        with beside(Container(client), exchange):
            for damage in f"ip route del {lost}", "nft add chain ip paddock stray":
                with in_router(agent):
                    subprocess.run(damage.split(), check=True)
                wait_for(is_whole, "the router to be mended")
            rebuilds = agent.log().count("again")  # one, if the second damage fell into the first rebuild
            with hosts.namespaces[agent].entered():
                cluster.restart(agent)
            deploy(cluster, client=service("==a1"), late=service("==a1"))
        assert set(answers) == {server["id"]}
        assert_carries([near, far])
    assert agent.log().count("again") == rebuilds in (1, 2), agent.log()
