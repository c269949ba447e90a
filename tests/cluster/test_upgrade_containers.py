"""Containers and networks across an agent of 1.0.0 and one of this build."""

from contextlib import closing

import pytest
from background import beside
from helpers import running
from hosts import Hosts
from images import needs_containers, write_layout
from mixed import NEW
from test_networks import addresses, deploying, exchange, footprint, resolve, shell

from tools.rig.cluster import start_time, wait_for

pytestmark = needs_containers
SERVICE = """
  {name}:
    image: {image}
    command: [sh, -c, 'test -e /www/index.html || echo {name} $$(cat /run/secrets/word) $$PADDOCK_TASK >/www/index.html;
                       exec httpd -f -h /www']
    ports: ["{port}:80"]
    secrets: [word]
    volumes: ["{name}:/www"]
    networks: {{default: {{aliases: [{name}-alias]}}}}
    deploy: {{placement: {{constraints: [node.hostname=={node}]}}, update_config: {{monitor: 1ms}}}}
"""
PORTS = {"left": 8081, "right": 8082}


@pytest.fixture
def hosts(clusters, old):
    with closing(Hosts(clusters(old))) as made:
        yield made


def stack_text(image):
    services = [SERVICE.format(name=name, image=image, port=port, node=node)
                for (name, port), node in zip(PORTS.items(), ("a1", "a2"))]
    return f"services:{''.join(services)}volumes: {{left: , right: }}\nsecrets: {{word: {{file: word}}}}"


def test_containers_talk_across_releases_and_outlive_the_upgrade(hosts, old):
    def upgrade(daemon, programs=NEW):
        with hosts.namespaces[daemon].entered():
            cluster.restart(daemon, programs)

    def processes():
        return [(task["pid"], start_time(task["pid"])) for name in PORTS for task in running(cluster, f"s_{name}")]

    def assert_connected():
        for asker, name in [("left", "right"), ("right", "left")]:
            expected = addresses(cluster, "s_default", f"s_{name}")
            for alias in (name, f"s_{name}", f"tasks.{name}", f"{name}-alias"):
                wait_for(lambda: resolve(cluster, f"s_{asker}.1", alias) == expected, f"{asker} to resolve {alias}")
            wait_for(lambda: shell(cluster, f"s_{asker}.1", f"timeout 5 wget -qO- http://{name}/") == pages[name], name)
            with outside.entered():
                for address in node_addresses:
                    wait_for(lambda: exchange(address, PORTS[name]) == pages[name], f"{name}'s port on {address}")

    def ask():
        count = len(replies)
        replies.append(exchange(node_addresses[count % 2], list(PORTS.values())[count // 2 % 2]))

    def wait_for_replies():
        goal = len(replies) + 8
        wait_for(lambda: len(replies) >= goal, "replies from both services through both nodes")

    cluster = hosts.grow(managers=1, agents=2)
    [manager], [a1, a2] = cluster.managers, cluster.agents
    outside, node_addresses = hosts.namespaces[manager], [hosts.addresses[agent] for agent in (a1, a2)]
    untouched = [footprint(hosts.namespaces[agent]) for agent in (a1, a2)]
    (cluster.root / "word").write_text("sesame")
    deploy = deploying(cluster, "s", stack_text(write_layout(cluster.root / "image", StopSignal="SIGKILL")))
    cluster.ctl(*deploy)
    pages = {name: f"{name} sesame {running(cluster, f's_{name}')[0]['id']}" for name in PORTS}
    assert_connected()

    first, replies = processes(), []
    with beside(outside, ask):
        for daemon in (manager, a1):
            upgrade(daemon)
            assert_connected()
            wait_for_replies()
    assert set(replies) == set(pages.values())
    cluster.ctl(*deploy, programs=NEW)
    assert processes() == first

    # Each agent starts a container while the other is of the other release. The pages are in the volumes.
    for name in PORTS:
        cluster.ctl("service", "update", "--force", f"s_{name}")
    assert_connected()
    second = processes()
    assert not set(first) & set(second)

    # Each agent adopts a container that the other release started.
    with beside(outside, ask):
        for agent, programs in [(a2, NEW), (a1, old)]:
            upgrade(agent, programs)
            assert_connected()
            wait_for_replies()
    assert set(replies) == set(pages.values()) and processes() == second

    # Each agent also removes what the other release made.
    cluster.ctl("stack", "rm", "s")
    wait_for(lambda: [footprint(hosts.namespaces[agent]) for agent in (a1, a2)] == untouched, "links and rules to go")
    cluster.ctl("volume", "rm", "s_left", "s_right", programs=NEW)
    assert not [*a1.directory.glob("volumes/*"), *a2.directory.glob("volumes/*")]
