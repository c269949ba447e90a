"""Which replicas get a service's traffic beside an unhealthy one, a lost node or an old agent."""

import json
import os
import signal
from contextlib import closing
from pathlib import Path

import pytest
from helpers import running, tasks
from hosts import Hosts, entered
from images import needs_containers, write_layout
from mixed import NEW
from test_networks import addresses, deploying, exchange, resolve

from tools.rig.cluster import is_alive, wait_for

pytestmark = needs_containers
# The server outlives its stop signal. While /sick exists, the task fails its check and still answers.
SERVE = "mkdir /www; echo $$PADDOCK_TASK >/www/index.html; httpd -h /www; exec sleep 600"


@pytest.fixture
def hosts(cluster):
    with closing(Hosts(cluster)) as made:
        yield made


def deploy(cluster, web, network=None, stop_signal="SIGKILL"):
    image = write_layout(cluster.root / "image", StopSignal=stop_signal)
    web = {"image": image, "command": ["sh", "-c", SERVE], **web}
    web["deploy"]["update_config"] = {"monitor": "1ms"}
    text = json.dumps({"services": {"web": web}, "networks": {"default": network}})
    return cluster.try_ctl(*deploying(cluster, "s", text))


def virtual_ip(cluster):
    return cluster.json("service", "inspect", "s_web")[0]["virtual_ips"][0]["address"].split("/")[0]


def answers_inside(task, address):
    with open(f"/proc/{task['pid']}/ns/net") as namespace, entered(namespace):
        return {exchange(address, 80) for _ in range(12)}


def answers_at_nodes(hosts, port):
    with hosts.namespaces[hosts.cluster.managers[0]].entered():
        return {exchange(hosts.addresses[agent], port) for agent in hosts.cluster.agents for _ in range(12)}


def by_node(cluster):
    return sorted(running(cluster, "s_web"), key=lambda task: task["node"])


def test_an_unhealthy_replica_gets_no_requests_while_it_takes_its_time_to_stop(hosts):
    cluster = hosts.grow(managers=1, agents=2)
    web = {"ports": ["8080:80"], "stop_grace_period": "10m",
           "deploy": {"mode": "global", "restart_policy": {"condition": "none"}},
           "healthcheck": {"test": "test ! -e /sick", "interval": "300ms", "timeout": "1m", "retries": 1}}
    assert deploy(cluster, web, stop_signal="SIGCONT").returncode == 0
    well, sick = by_node(cluster)
    address = virtual_ip(cluster)

    def answers():
        return [answers_inside(well, address), answers_inside(sick, address), answers_at_nodes(hosts, 8080)]

    try:
        wait_for(lambda: answers() == [{well["id"], sick["id"]}] * 3, "both replicas to answer")
        Path(f"/proc/{sick['pid']}/root/sick").touch()
        wait_for(lambda: answers() == [{well["id"]}] * 3, "the unhealthy replica to leave the rotation")
        assert len(resolve(cluster, well["id"], "tasks.web")) == 1
        assert answers_inside(sick, "127.0.0.1") == {sick["id"]}
        assert cluster.json("service", "inspect", "s_web")[0]["running"] == 1
    finally:
        for task in (well, sick):
            if is_alive(task["pid"]):
                os.kill(task["pid"], signal.SIGKILL)


def test_tasks_that_wait_for_a_lost_nodes_addresses_name_it_and_the_remedy(hosts):
    def waiting():
        return [task["message"] or "" for task in tasks(cluster, "s_web") if task["state"] == "pending"]

    cluster = hosts.grow(managers=1, agents=2)
    small = {"ipam": {"config": [{"subnet": "10.1.0.0/28"}]}}
    assert deploy(cluster, {"deploy": {"replicas": 10}}, small).returncode == 0
    cluster.ctl("cluster", "update", "--node-timeout", "3s")
    cluster.agents[1].stop()
    wait_for(lambda: waiting() and all("a2 is down" in each and "`ctl node rm a2`" in each for each in waiting()),
             "the waiting tasks to say why")
    cluster.ctl("node", "rm", "a2")
    wait_for(lambda: [task["node"] for task in running(cluster, "s_web")] == ["a1"] * 10, "the remedy to work")


def test_an_old_agent_gives_tasks_and_its_replicas_are_behind_the_virtual_ip(hosts, old):
    cluster = hosts.grow(managers=1, agents=1)
    agent = hosts.add(lambda: cluster.add_agent(programs=old))
    result = deploy(cluster, {"ports": ["8080:80"], "deploy": {"mode": "global", "endpoint_mode": "vip"}})
    assert result.returncode == 0 and "a2" in result.stderr, result.stderr
    on_new, on_old = by_node(cluster)
    address, both = virtual_ip(cluster), {on_new["id"], on_old["id"]}
    replicas = addresses(cluster, "s_default", "s_web")
    wait_for(lambda: resolve(cluster, on_old["id"], "web") == replicas, "the old agent to give the tasks")
    assert resolve(cluster, on_new["id"], "web") == {address}
    assert set().union(*(answers_inside(on_old, each) for each in replicas)) == both
    wait_for(lambda: answers_inside(on_new, address) == both == answers_at_nodes(hosts, 8080), "both to answer")

    with hosts.namespaces[agent].entered():
        cluster.restart(agent, NEW)
    wait_for(lambda: resolve(cluster, on_old["id"], "web") == {address}, "the upgraded agent to give the virtual IP")
    wait_for(lambda: answers_inside(on_old, address) == both, "both to answer")
    assert [task["pid"] for task in by_node(cluster)] == [on_new["pid"], on_old["pid"]]
