"""Stacks on networks, with every daemon in a network namespace of the test's own."""

import json
import socket
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from subprocess import check_output

import pytest
from background import beside
from helpers import add_unprivileged_agent, assert_sentence, cgroups_of, running, tasks, write_stack
from hosts import Hosts
from images import Registry, needs_containers, write_layout
from terminal import execute

from tools.rig.cluster import wait_for

pytestmark = needs_containers
UPSTREAM = ("192.0.2.1", 5353)
SHOP = """
services:
  web:
    image: {busybox}
    command: [sh, -c, 'mkdir /www; echo {page} $$(cat /run/secrets/word) >/www/index.html; exec httpd -f -h /www']
    ports: ["8080:80"]
    secrets: [word]
    networks: [default, shared]
    healthcheck: {{test: [CMD, wget, -qO-, "http://127.0.0.1/"], interval: 300ms, retries: 100}}
    deploy:
      replicas: 2
      placement: {{constraints: [node.hostname!=a3]}}
      update_config: {{order: start-first, monitor: 100ms}}
  redis:
    image: {redis}
    volumes: ["data:/data"]
    ports: [{{target: 6379, published: 6380, mode: host}}]
    networks: {{default: {{aliases: [cache]}}}}
    deploy: {{placement: {{constraints: [node.hostname==a3]}}}}
volumes: {{data: }}
secrets: {{word: {{file: word}}}}
networks: {{shared: {{external: true}}}}
"""


@pytest.fixture
def hosts(cluster):
    with closing(Hosts(cluster)) as made:
        yield made


@contextmanager
def registries(namespaces):
    """One on each host's loopback, all with the same images."""
    with ExitStack() as stack:
        first, *others = [stack.enter_context(Registry(["nsenter", f"--net={namespace.path}"], 5000))
                          for namespace in namespaces]
        images = {"busybox": first.push_busybox(), "redis": first.push_redis()}
        for other in others:
            (other.root / "data").symlink_to(first.root / "data")
        yield images


@contextmanager
def upstream_resolver(namespace, address=UPSTREAM, code=0):
    """Every name is 203.0.113.7 to it, unless it has an error code to answer with."""
    def answer():
        try:
            query, asker = server.recvfrom(512)
        except TimeoutError:
            return
        question = query[12:query.index(0, 12) + 5]
        record = bytes.fromhex("c00c 0001 0001 00000005 0004 cb007107")
        record *= question.endswith(b"\0\1\0\1") and not code
        head = bytes([0x81, 0x80 | code, 0, 1, 0, bool(record), 0, 0, 0, 0])
        server.sendto(query[:2] + head + question + record, asker)

    with namespace.entered():
        server = socket.socket(type=socket.SOCK_DGRAM)
    with server:
        server.bind(address)
        server.settimeout(0.1)
        with beside(namespace, answer):
            yield


def exchange(address, port, request=b"GET / HTTP/1.0\r\n\r\n"):
    """The last line of the reply, or what went wrong."""
    try:
        with socket.create_connection((address, port), timeout=10) as client:
            client.sendall(request)
            return "".join(client.makefile().read().splitlines()[-1:])
    except OSError as error:
        return f"{address}: {error}"


def deploying(cluster, name, text):
    return "stack", "deploy", "-c", write_stack(cluster, text), name


def shell(cluster, task, script):
    _, said, errors = execute(cluster, task, "sh", "-c", script)
    return (said + errors).decode().strip()


def resolve(cluster, task, name):
    return set(shell(cluster, task, f"nslookup -type=a {name} | sed -n 's/^Address: //p'").split())


def addresses(cluster, network, service):
    [view] = cluster.json("network", "inspect", network)
    return {task["address"] for task in view["tasks"] if task["task"].startswith(service) and task["serving"]}


def footprint(namespace):
    with namespace.entered():
        links = [link["ifname"] for link in json.loads(check_output(["ip", "-json", "link"]))]
        return links, check_output(["nft", "list", "ruleset"]), check_output(["ip", "route"])


def test_a_swarm_file_runs_across_three_nodes_and_leaves_nothing(hosts):
    cluster = hosts.grow(managers=1, agents=0)
    agents = [hosts.add(lambda: cluster.add_agent("--resolver", "%s:%d" % UPSTREAM)) for _ in range(3)]
    outside, nodes = hosts.namespaces[cluster.managers[0]], [hosts.namespaces[agent] for agent in agents]
    doors = [hosts.addresses[agent] for agent in agents]
    untouched = [footprint(node) for node in nodes]
    assert untouched[0][:2] == (["lo", "eth0"], b"")
    (cluster.root / "word").write_text("sesame")
    with registries(nodes) as images, upstream_resolver(outside):
        assert_sentence(cluster.try_ctl(*deploying(cluster, "shop", SHOP.format(page="one", **images))),
                        1, "ctl network create")
        cluster.ctl("network", "create", "--subnet", "10.9.0.0/24", "shared")
        cluster.ctl(*deploying(cluster, "shop", SHOP.format(page="one", **images)))
        other = {"services": {"spy": {"image": images["busybox"], "networks": ["default", "shared"],
                                      "deploy": {"placement": {"constraints": ["node.hostname==a3"]}}}},
                 "networks": {"shared": {"external": True}}}
        cluster.ctl(*deploying(cluster, "other", json.dumps(other)))

        [redis] = addresses(cluster, "shop_default", "shop_redis")
        [virtual_ip] = cluster.json("service", "inspect", "shop_redis")[0]["virtual_ips"]
        for name in ["redis", "shop_redis", "cache"]:
            assert resolve(cluster, "shop_web.1", name) == {virtual_ip["address"].split("/")[0]}
        assert resolve(cluster, "shop_web.1", "tasks.redis") == {redis}
        assert "+PONG" in shell(cluster, "shop_web.1", "printf 'PING\\r\\nQUIT\\r\\n' | nc redis 6379")
        assert resolve(cluster, "shop_web.1", "example.test") == {"203.0.113.7"}
        assert redis not in resolve(cluster, "other_spy.1", "shop_redis")
        assert "No route to host" in shell(cluster, "other_spy.1", f"nc {redis} 6379")
        assert shell(cluster, "other_spy.1", "wget -qO- http://shop_web/") == "one sesame"
        with outside.entered():
            assert exchange(doors[2], 6380, b"QUIT\r\n") == "+OK"
            assert "refused" in exchange(doors[0], 6380)
        assert_sentence(cluster.try_ctl("service", "create", "--name", "thief", "-p", "8080:80", images["busybox"]),
                        1, "shop_web has as an ingress port")
        assert_sentence(cluster.try_ctl("network", "rm", "shared"), 1, "in use")

        replies = []
        with beside(outside, lambda: replies.append(exchange(doors[len(replies) % 3], 8080))):
            wait_for(lambda: len(replies) > 6, "replies from every node")
            agents[0].stop()
            with nodes[0].entered():
                cluster.start_agent(agents[0])
            cluster.ctl(*deploying(cluster, "shop", SHOP.format(page="two", **images)))
            wait_for(lambda: len(tasks(cluster, "shop_web")) == 2, "the old tasks to end")
            count = len(replies)
            wait_for(lambda: len(replies) > count + 6, "more replies")
        assert set(replies) == {"one sesame", "two sesame"} and set(replies[-6:]) == {"two sesame"}
        assert resolve(cluster, "other_spy.1", "tasks.shop_web") == addresses(cluster, "shared", "shop_web")

    cluster.ctl("stack", "rm", "shop", "other")
    wait_for(lambda: [footprint(node) for node in nodes] == untouched, "the links and rules to go")
    wait_for(lambda: str(cluster.root) not in Path("/proc/self/mountinfo").read_text(), "the mounts to go")
    assert [cgroups_of(node["id"]) for node in cluster.json("node", "ls")] == [[]] * 3
    assert [network["name"] for network in cluster.json("network", "ls")] == ["shared"]
    cluster.ctl("network", "rm", "shared")


def test_flags_choose_the_network(hosts):
    cluster = hosts.grow(managers=1, agents=1)
    node = hosts.namespaces[cluster.agents[0]]
    with registries([node]) as images:
        for name, *flags in [("bare", "--network", "host"), ("alone", "--network", "none")]:
            cluster.ctl("service", "create", "--name", name, *flags, images["busybox"])
        assert "192.0.2.2" in shell(cluster, "bare.1", "ip address")
        assert shell(cluster, "alone.1", "ls /sys/class/net") == "lo"
        assert footprint(node)[:2] == (["lo", "eth0"], b"")
        cluster.ctl("service", "create", "--name", "web", "-p", "80", "--host", "far:203.0.113.9", "--dns-search",
                    "example.test", images["busybox"], "httpd", "-f", "-h", "/etc")
    [service] = [service for service in cluster.json("service", "ls") if service["name"] == "web"]
    assert [(port["published"], port["ingress"]) for port in service["ports"]] == [(30000, True)]
    with node.entered():
        wait_for(lambda: "\t" + running(cluster, "web")[0]["id"] in exchange("127.0.0.1", 30000,
                                                                             b"GET /hosts HTTP/1.0\r\n\r\n"))
    said = shell(cluster, "web.1", "cat /etc/hosts /etc/resolv.conf")
    assert "203.0.113.9\tfar" in said and "search example.test" in said


def test_a_resolver_that_refuses_is_passed_over(hosts):
    refuser = (UPSTREAM[0], 5354)
    cluster = hosts.grow(managers=1, agents=0)
    agent = hosts.add(lambda: cluster.add_agent("--resolver", "%s:%d" % refuser, "--resolver", "%s:%d" % UPSTREAM))
    outside = hosts.namespaces[cluster.managers[0]]
    image = write_layout(cluster.root / "image", Cmd=["sleep", "600"], StopSignal="SIGKILL")
    cluster.ctl("service", "create", "--name", "web", image)
    with upstream_resolver(outside, refuser, code=5):
        assert "REFUSED" in shell(cluster, "web.1", "nslookup -type=a example.test"), agent.log()
        with upstream_resolver(outside):
            assert resolve(cluster, "web.1", "example.test") == {"203.0.113.7"}


def test_dockers_bridge_is_the_default_network(cluster):
    def networks(service):
        return cluster.json("service", "inspect", service)[0]["spec"]["networking"]["networks"]

    def stack(**declared):
        text = json.dumps({"services": {"web": {"image": "web", "networks": ["out"]}}, "networks": {"out": declared}})
        return *deploying(cluster, "s", text), "--detach"

    cluster.add_manager()
    cluster.ctl(*stack(external=True, name="bridge"))
    cluster.ctl("service", "create", "-d", "--name", "solo", "--network", "bridge", "web")
    assert networks("s_web") == networks("solo") == [{"network": "default", "aliases": []}]
    assert_sentence(cluster.try_ctl(*stack(name="bridge")), 2, "add external: true")
    assert_sentence(cluster.try_ctl("network", "create", "bridge"), 2, "reserved")
    cluster.ctl(*stack(external=True, name="none"))
    assert networks("s_web") == []


def test_an_agent_that_is_not_root_says_why_it_does_no_networks(cluster):
    cluster.grow(managers=1, agents=0)
    add_unprivileged_agent(cluster)
    assert "its agent is not root" in cluster.ctl("node", "inspect", "a1")


def test_a_probe_that_times_out_does_not_cost_a_node_its_networks(hosts):
    cluster = hosts.grow(managers=1, agents=0)
    slow = cluster.root / "slow/nft"
    slow.parent.mkdir()
    slow.write_text('#!/bin/sh\nrm "$0"\nexec sleep 600\n')
    slow.chmod(0o755)
    cluster.environment["PATH"] = f"{slow.parent}:{cluster.environment['PATH']}"
    agent = hosts.add(cluster.add_agent)
    assert "nft did not finish" in agent.log() and cluster.json("node", "inspect", "a1")[0]["does_networks"]
