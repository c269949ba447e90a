"""nginx, an application and a database on four nodes, as a client outside sees them while the cluster is disturbed."""

import http.client
import re
import shutil
import signal
import time
from collections import namedtuple
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager

import pytest
from background import beside
from helpers import node_states, running, tasks
from hosts import Hosts
from images import needs_containers, write_layout
from test_networks import deploying, shell

from tools.rig.cluster import start_time, wait_for

pytestmark = [needs_containers, pytest.mark.skipif(not shutil.which("nginx"), reason="the proxy's image needs nginx")]
PORT = 8080
# nginx looks up the first location's name once, as it starts, and the second's again every second.
PATHS = ["/once", "/resolver"]
NGINX_CONF = """
daemon off;
user app;
pid /tmp/nginx.pid;
events {}
http {
    access_log off;
    client_body_temp_path /tmp/body;
    proxy_temp_path /tmp/proxy;
    fastcgi_temp_path /tmp/fastcgi;
    uwsgi_temp_path /tmp/uwsgi;
    scgi_temp_path /tmp/scgi;
    server {
        listen 80;
        location /once { proxy_pass http://app:8000/cgi-bin/visit; }
        location /resolver {
            resolver 127.0.0.11 valid=1s;
            set $upstream app;
            proxy_pass http://$upstream:8000/cgi-bin/visit;
        }
    }
}
"""
# Each visit looks the database up with glibc's resolver, and counts itself there.
VISIT = """#!/bin/sh
printf 'Content-Type: text/plain\\r\\n\\r\\nversion %s task %s visit %s' \\
    "$VERSION" "$PADDOCK_TASK" "$(redis-cli -h db incr visits 2>&1)"
"""
STACK = """
services:
  proxy:
    image: {proxy}
    configs: [{{source: nginx, target: /etc/nginx/nginx.conf}}]
    ports: ["{port}:80"]
    networks: [front]
    deploy: {{placement: {{constraints: [node.hostname==a1]}}}}
  app:
    image: {app}
    environment: {{VERSION: "{version}"}}
    networks: [front, back]
    healthcheck: {{test: 'redis-cli -h db exists schema | grep -x 1', interval: 500ms, retries: 1000}}
    deploy:
      replicas: 3
      placement: {{constraints: [node.hostname!=a4]}}
      update_config: {{order: start-first, parallelism: 2, monitor: 100ms}}
  db:
    image: {db}
    volumes: ["data:/data"]
    networks: [back]
    deploy: {{placement: {{constraints: [node.hostname==a4]}}}}
configs: {{nginx: {{file: nginx.conf}}}}
volumes: {{data: }}
networks: {{front: , back: {{internal: true}}}}
"""
Visit = namedtuple("Visit", "version task count")


def get(address, path, timeout_s):
    """A `Visit`, or else a text that says what went wrong."""
    try:
        with closing(http.client.HTTPConnection(address, PORT, timeout=timeout_s)) as connection:
            connection.request("GET", path)
            response = connection.getresponse()
            page = response.read().decode()
    except (OSError, http.client.HTTPException) as error:
        return f"{address}{path}: {error!r}"
    found = re.fullmatch(r"version (\d+) task (\w+) visit (\d+)", page)
    return Visit(int(found[1]), found[2], int(found[3])) if found else f"{address}{path}: {response.status} {page!r}"


class Site:
    """The stack, and a client that asks for each path in turn through the proxy's node and through the database's."""

    def __init__(self, hosts):
        self.hosts, self.cluster = hosts, hosts.grow(managers=3, agents=4)
        self.proxy_node, self.app_node, self.other_app_node, self.db_node = self.cluster.agents
        self.outside = hosts.namespaces[self.cluster.managers[0]]
        self.requests = [(hosts.addresses[node], path) for node in (self.proxy_node, self.db_node) for path in PATHS]
        self.replies, self.timeout_s = [], 10
        root = self.cluster.root
        (root / "nginx.conf").write_text(NGINX_CONF)
        self.images = {
            "proxy": write_layout(root / "proxy", ["nginx"], Cmd=["nginx"]),
            "app": write_layout(root / "app", ["redis-cli"], {"www/cgi-bin/visit": VISIT}, StopSignal="SIGKILL",
                                Cmd=["httpd", "-f", "-p", "8000", "-h", "/www"]),
            "db": write_layout(root / "db", ["redis-server", "redis-cli"], WorkingDir="/data",
                               Cmd=["redis-server", "--protected-mode", "no"])}

    def deploy(self, version, *flags):
        self.cluster.ctl(*deploying(self.cluster, "s", STACK.format(version=version, port=PORT, **self.images)), *flags)

    def ask(self):
        self.replies.append(get(*self.requests[len(self.replies) % len(self.requests)], self.timeout_s))

    def failures(self, since=0):
        return [reply for reply in self.replies[since:] if not isinstance(reply, Visit)]

    def replicas(self):
        return {task["id"]: task["node"] for task in running(self.cluster, "s_app")}

    def wait_for_answers_from(self, replicas):
        """Waits for a run of replies that all come from these tasks, and from each of them."""
        def has_run():
            run = self.replies[since:][-24:]
            return len(run) == 24 and {isinstance(reply, Visit) and reply.task for reply in run} == set(replicas)

        since = len(self.replies)
        try:
            wait_for(has_run)
        except TimeoutError:
            pytest.fail(f"expected replies from {replicas}, and the last were {self.replies[-24:]}")

    def settle(self):
        wait_for(lambda: len(self.replicas()) == len(tasks(self.cluster, "s_app")) == 3, "three replicas and no others")
        self.wait_for_answers_from(self.replicas())

    def single_processes(self):
        return [(task["id"], task["pid"], start_time(task["pid"]))
                for service in ("s_proxy", "s_db") for task in running(self.cluster, service)]

    @contextmanager
    def unharmed_by(self, disturbance):
        """Checks that no request fails, and that the proxy and the database stay the same processes."""
        since, before = len(self.replies), self.single_processes()
        yield
        self.settle()
        assert self.failures(since) == [], disturbance
        assert self.single_processes() == before and len(before) == 2, disturbance

    def start(self, agent):
        with self.hosts.namespaces[agent].entered():
            self.cluster.start_agent(agent)
        wait_for(lambda: node_states(self.cluster)[agent.name] == "ready", f"{agent.name} to be ready")


@pytest.fixture
def site(cluster):
    with closing(Hosts(cluster)) as hosts:
        yield Site(hosts)


def start_with_the_proxy_first(site):
    """The application is not healthy until the database has its schema, and nginx must not wait for that."""
    cluster = site.cluster
    site.deploy(1, "--detach")
    with site.outside.entered():
        for request in site.requests:
            wait_for(lambda: "502 Bad Gateway" in get(*request, site.timeout_s), f"nginx to answer {request}")
    assert site.replicas() == {}
    wait_for(lambda: running(cluster, "s_db") and shell(cluster, "s_db.1", "redis-cli set schema 1") == "OK", "redis")
    wait_for(lambda: len(site.replicas()) == 3, "the application to be healthy")
    assert [task["state"] for task in tasks(cluster, "s_proxy", "--all")] == ["running"]


@contextmanager
def timing_failures(site):
    """Prints when the last failed request began. Ten begin each second, and each gives up before TCP would retry."""
    def probe(began):
        if not isinstance(get(*site.requests[0], 0.9), Visit):
            failed.append(began - start)

    def begin_probe():
        pool.submit(probe, time.monotonic())
        time.sleep(0.09)

    start, failed = time.monotonic(), []
    with ThreadPoolExecutor(16) as pool, beside(site.outside, begin_probe):
        yield
    print(f"{len(failed)} requests failed; the last began {max(failed, default=0):.1f} s after the machine was cut off")


def cut_a_machine_off(site):
    """The managers never mark the node down here, so only the other nodes' own watch can end the failures."""
    replicas, node = site.replicas(), site.app_node
    others = [task for task in replicas if replicas[task] != node.name]
    assert 0 < len(others) < len(replicas)
    site.timeout_s = 2
    site.hosts.set_plugged(node, False)
    with timing_failures(site):
        site.wait_for_answers_from(others)
    site.timeout_s = 10
    site.wait_for_answers_from(others)
    assert node_states(site.cluster)[node.name] == "ready"
    with site.unharmed_by("the machine's return"):
        site.hosts.set_plugged(node, True)
    assert site.replicas() == replicas


def stop_until_down(site, agent):
    site.cluster.ctl("cluster", "update", "--node-timeout", "4s")
    agent.stop(signal.SIGTERM)
    wait_for(lambda: node_states(site.cluster)[agent.name] == "down", f"{agent.name} to be down")
    site.cluster.ctl("cluster", "update", "--node-timeout", "10m")
    wait_for(lambda: list(site.replicas().values()).count(agent.name) == 0 and len(site.replicas()) == 3,
             "its replicas to be replaced")
    goal = len(site.replies) + 24
    wait_for(lambda: len(site.replies) >= goal, "replies while the node is down")
    site.start(agent)


def test_a_site_stays_up_through_an_operators_day(site):
    cluster = site.cluster
    cluster.ctl("cluster", "update", "--node-timeout", "10m")
    start_with_the_proxy_first(site)
    with beside(site.outside, site.ask):
        site.settle()
        first = len(site.replies)
        with site.unharmed_by("a start-first update"):
            site.deploy(2)
        assert site.failures(first) == [] and (site.replies[first - 1].version, site.replies[-1].version) == (1, 2)

        with site.unharmed_by("a drain"):
            assert site.other_app_node.name in site.replicas().values()
            cluster.ctl("node", "update", "--availability", "drain", site.other_app_node.name)
            wait_for(lambda: site.other_app_node.name not in site.replicas().values(), "the node to be empty")
        cluster.ctl("node", "update", "--availability", "active", site.other_app_node.name)

        for agent, how in [(site.proxy_node, signal.SIGTERM), (site.app_node, signal.SIGKILL)]:
            with site.unharmed_by(f"a restart of {agent.name} by {how.name}"):
                agent.stop(how)
                site.start(agent)

        cut_a_machine_off(site)

        for agent in (site.db_node, site.app_node):
            with site.unharmed_by(f"stopping {agent.name} until its node is down"):
                stop_until_down(site, agent)

        with site.unharmed_by("a leader kill, and an update after it"):
            cluster.leader().stop()
            site.deploy(3)
    counts = [reply.count for reply in site.replies if isinstance(reply, Visit)]
    assert counts == sorted(set(counts)) and site.replies[-1].version == 3
