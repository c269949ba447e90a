"""Live CPU and memory, in `task stats` and `node ls`."""

import signal
from concurrent.futures import ThreadPoolExecutor

import pytest
import wire
from helpers import (add_unprivileged_agent, assert_sentence, create, create_arguments, ended, require_cgroups,
                     tasks)
from images import Registry, needs_containers
from wire import Connection

from tools.rig.cluster import wait_for

MIB = 1 << 20
CPU = 10 ** 9
DESCRIPTION_CPUS, DESCRIPTION_MEMORY = 6, 9
# dd fills its buffer, and then blocks on a pipe that nobody reads.
HOLD_40_MIB = "dd if=/dev/zero bs=40M count=1 | sleep 600"
SPIN = "while :; do :; done"
# All the time is spent by processes that end at once.
SPIN_IN_CHILDREN = "while :; do (i=0; while [ $i -lt 5000 ]; do i=$((i + 1)); done); done"


def task_usage(cluster, via=None):
    return {row["service"]: row["usage"] for row in cluster.json("task", "stats", via=via)}


def node_usage(cluster, via=None):
    return {row["name"]: row["usage"] for row in cluster.json("node", "ls", via=via)}


def await_usage(read, name, field, least, most):
    def look():
        usage = read()[name]
        return usage if usage and least <= usage[field] <= most else None

    return wait_for(look, f"{field} of {name} to be from {least} to {most}", every_s=0.2)


@pytest.mark.parametrize("add_agent", [lambda cluster: cluster.add_agent(), add_unprivileged_agent],
                         ids=["as it is", "unprivileged"])
def test_each_task_is_charged_its_own(cluster, add_agent):
    cluster.add_manager()
    add_agent(cluster)
    wait_for(lambda: node_usage(cluster) == {"a1": {"nano_cpus": 0, "memory_bytes": 0}}, "an empty node")
    create(cluster, "large", script=HOLD_40_MIB)
    [busy] = create(cluster, "busy", script=SPIN_IN_CHILDREN)
    await_usage(lambda: task_usage(cluster), "large", "memory_bytes", 40 * MIB, 50 * MIB)
    assert await_usage(lambda: task_usage(cluster), "busy", "nano_cpus", CPU / 20, CPU * 1.1)["memory_bytes"] < 10 * MIB
    await_usage(lambda: task_usage(cluster), "large", "nano_cpus", 0, 0)
    await_usage(lambda: node_usage(cluster), "a1", "memory_bytes", 40 * MIB, 60 * MIB)
    await_usage(lambda: node_usage(cluster), "a1", "nano_cpus", CPU / 20, CPU * 1.1)
    cluster.ctl("service", "rm", "busy", "large")
    wait_for(lambda: node_usage(cluster) == {"a1": {"nano_cpus": 0, "memory_bytes": 0}}, "an empty node")


def test_a_limit_is_shown_and_usage_meets_it(small):
    require_cgroups(small)
    [task] = create(small, "capped", "--limit-cpu", "0.05", "--limit-memory", "64M", script=SPIN)
    await_usage(lambda: task_usage(small), "capped", "nano_cpus", CPU * 0.04, CPU * 0.06)
    [row] = small.json("task", "stats", "capped.1")
    assert row == {"id": task["id"], "service": "capped", "slot": 1, "node": "a1", "state": "running", "cpus": "",
                   "limits": {"nano_cpus": CPU // 20, "memory_bytes": 64 * MIB}, "usage": row["usage"]}
    heading, line = small.ctl("task", "stats").splitlines()
    assert line[heading.index("CPU USED"):].startswith("0.0")
    assert line[heading.index("CPU LIMIT"):].startswith("0.05 ") and line.endswith(" 64 MiB")
    assert "CPU USED  MEMORY USED" in small.ctl("node", "ls")


@needs_containers
def test_a_container(small):
    with Registry() as registry:
        small.ctl("service", "create", "--name", "boxed", "--stop-signal", "KILL", registry.push("plain"),
                  "sh", "-c", f"({SPIN}) & {HOLD_40_MIB}")
    await_usage(lambda: task_usage(small), "boxed", "memory_bytes", 40 * MIB, 60 * MIB)
    await_usage(lambda: task_usage(small), "boxed", "nano_cpus", CPU / 20, CPU * 1.1)


def test_what_does_not_run_has_none(small):
    small.ctl(*create_arguments("waiting", "--detach", "--constraint", "node.hostname==nowhere"))
    small.ctl(*create_arguments("brief", "--detach", "--restart-condition", "none", command=["true"]))
    brief = ended(small, wait_for(lambda: tasks(small, "brief", "--all"))[0])
    create(small, "web")
    assert {name: bool(usage) for name, usage in task_usage(small).items()} == {"waiting": False, "web": True}
    assert [(row["state"], row["usage"]) for row in small.json("task", "stats", brief["id"])] == [("complete", None)]
    for flags in ["--node", "a1"], ["--service", "web"]:
        assert [row["service"] for row in small.json("task", "stats", *flags)] == ["web"]
    line = small.ctl("task", "stats", "--service", "waiting").splitlines()[1]
    assert line.split()[2:] == ["-", "pending"] + ["-"] * 4
    assert_sentence(small.try_ctl("task", "stats", "nobody.1"), 1, "nobody")
    assert_sentence(small.try_ctl("task", "stats", "web.1", "--node", "a1"), 2, "either")


def test_through_any_manager_and_not_through_the_log(cluster):
    cluster.grow(managers=3, agents=2)
    create(cluster, "a1", "--constraint", "node.hostname==a1", script=HOLD_40_MIB)
    create(cluster, "a2", "--constraint", "node.hostname==a2")
    index = cluster.json("cluster", "status", via=cluster.leader())["index"]

    def stale(*command, via):
        return {row.get("name") or row["service"]: row["usage"] for row in cluster.json("--stale", *command, via=via)}

    for manager in cluster.managers:
        for command in ("task", "stats"), ("node", "ls"):
            await_usage(lambda: stale(*command, via=manager), "a1", "memory_bytes", 40 * MIB, 50 * MIB)
            await_usage(lambda: stale(*command, via=manager), "a2", "memory_bytes", 1, 10 * MIB)
    assert max(cluster.json("--stale", "cluster", "status", via=via)["index"] for via in cluster.managers) == index


def test_a_hung_node_or_manager_holds_up_no_listing(cluster):
    cluster.grow(managers=3, agents=2)
    cluster.ctl("manager", "transfer", "m1")
    cluster.ctl("cluster", "update", "--node-timeout", "10m")
    for name in "a1", "a2":
        create(cluster, name, "--constraint", f"node.hostname=={name}")

    def known(usage):
        return [name for name in usage if usage[name]]

    wait_for(lambda: known(task_usage(cluster)) == known(node_usage(cluster)) == ["a1", "a2"], "both nodes")
    cluster.agents[1].process.send_signal(signal.SIGSTOP)
    assert known(task_usage(cluster)) == ["a1"]
    wait_for(lambda: known(node_usage(cluster)) == ["a1"], "the node's figures to lapse")
    cluster.managers[2].process.send_signal(signal.SIGSTOP)
    wait_for(lambda: known(node_usage(cluster)) == known(task_usage(cluster)) == ["a1"])
    cluster.agents[1].process.send_signal(signal.SIGCONT)
    wait_for(lambda: known(task_usage(cluster)) == known(node_usage(cluster)) == ["a1", "a2"], "the node's return")


def test_an_agent_is_believed_only_of_its_own_tasks(cluster):
    cluster.grow(managers=1, agents=2)
    ids = [int(create(cluster, name, "--constraint", f"node.hostname=={name}")[0]["id"], 16) for name in ("a1", "a2")]
    cluster.ctl("cluster", "update", "--node-timeout", "10m")
    for agent in cluster.agents:
        agent.stop()
    mock = Connection.over_tls(cluster.managers[0], wire.credentials_of(cluster.agents[0])).greeted()
    description = {DESCRIPTION_CPUS: [{}], DESCRIPTION_MEMORY: 1 << 30}
    mock.send({wire.KIND: wire.REQUEST, wire.CALL: 1, wire.METHOD: wire.METHODS["session"]}, {2: description})
    mock.until(wire.ITEM)
    mock.send({wire.KIND: wire.REQUEST, wire.CALL: 2, wire.METHOD: wire.METHODS["heartbeat"]}, {1: {1: 5, 2: 6}})
    mock.until(wire.REPLY)
    assert node_usage(cluster) == {"a1": {"nano_cpus": 5, "memory_bytes": 6}, "a2": None}
    with ThreadPoolExecutor() as pool:
        listing = pool.submit(task_usage, cluster)
        call = mock.until(wire.REQUEST)[0][wire.CALL]
        for task in ids:
            mock.send({wire.KIND: wire.ITEM, wire.CALL: call}, {1: task, 2: {1: 7, 2: 8}})
        mock.send({wire.KIND: wire.REPLY, wire.CALL: call})
        assert listing.result() == {"a1": {"nano_cpus": 7, "memory_bytes": 8}, "a2": None}
