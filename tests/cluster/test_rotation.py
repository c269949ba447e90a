"""Which tasks a service counts on: those of a node that returns, and not those that are unhealthy or stuck."""

import os
import signal
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest
from helpers import assert_sentence, create, ended, node_states, running, tasks

from tools.rig.cluster import is_alive, wait_for

FREEZER = Path("/sys/fs/cgroup/freezer")


def counted(cluster, service):
    return cluster.json("service", "inspect", service)[0]["running"]


def test_a_node_that_returns_keeps_the_task_whose_slot_nobody_took(cluster):
    cluster.grow(1, 2)
    cluster.ctl("cluster", "update", "--node-timeout", "3s")
    create(cluster, "db", "--constraint", "node.hostname==a1")
    create(cluster, "web", "--replicas", "2")
    [kept] = running(cluster, "db")
    [moved] = [task for task in running(cluster, "web") if task["node"] == "a1"]
    agent = cluster.agents[0]
    agent.stop(signal.SIGTERM)
    wait_for(lambda: node_states(cluster)["a1"] == "down" and counted(cluster, "web") == 2, "a1's replica to move")
    assert counted(cluster, "db") == 0
    assert sorted(task["state"] for task in tasks(cluster, "db")) == ["pending", "running"]
    cluster.start_agent(agent)
    assert ended(cluster, moved)["state"] == "shutdown"
    wait_for(lambda: [task["id"] for task in tasks(cluster, "db", "--all")] == [kept["id"]], "its successor to go")
    assert is_alive(kept["pid"]) and counted(cluster, "db") == 1


def test_an_unhealthy_task_is_not_counted_while_it_takes_its_time_to_stop(small):
    sick = small.root / "sick"
    create(small, "web", "--health-cmd", f"test ! -e {sick}", "--health-interval", "50ms", "--health-retries", "1",
           "--stop-grace-period", "10m", script="trap '' TERM; sleep 600")
    [task] = running(small, "web")
    sick.touch()
    wait_for(lambda: counted(small, "web") == 0)
    assert tasks(small, "web")[0]["message"].startswith("unhealthy") and is_alive(task["pid"])
    os.kill(task["pid"], signal.SIGKILL)
    assert ended(small, task)["state"] == "failed"


@contextmanager
def frozen(pids):
    """Under the freezer of cgroup v1, unlike v2's, a process outlives SIGKILL."""
    own = [line.split(":")[2] for line in Path("/proc/self/cgroup").read_text().split() if ":freezer:" in line]
    if not own or not os.access(FREEZER / own[0].lstrip("/"), os.W_OK):
        pytest.skip("needs the freezer of cgroup v1, and the right to make a cgroup in it")
    group = FREEZER / own[0].lstrip("/") / f"paddock-test-{os.getpid()}"
    group.mkdir()
    try:
        for pid in pids:
            (group / "cgroup.procs").write_text(str(pid))
        (group / "freezer.state").write_text("FROZEN")
        wait_for(lambda: (group / "freezer.state").read_text() == "FROZEN\n")
        yield
    finally:
        (group / "freezer.state").write_text("THAWED")
        for pid in (group / "cgroup.procs").read_text().split():
            with suppress(ProcessLookupError):
                (group.parent / "cgroup.procs").write_text(pid)
        wait_for(lambda: not (group / "cgroup.procs").read_text())
        group.rmdir()


def test_a_task_that_cannot_be_killed_is_replaced_unless_it_holds_the_port(small):
    flags = "--stop-grace-period", "100ms"
    create(small, "free", *flags)
    create(small, "port", "--publish", "18080:18080", *flags)
    create(small, "killed", "--restart-delay", "1ms")
    old = {name: running(small, name)[0] for name in ("free", "port", "killed")}

    def has_successor(name):
        return any(task["id"] != old[name]["id"] for task in running(small, name))

    def messages(name):
        return " ".join(task["message"] for task in tasks(small, name, "--all"))

    with frozen(task["pid"] for task in old.values()):
        os.kill(old["killed"]["pid"], signal.SIGKILL)
        for name in ("free", "port"):
            small.ctl("service", "update", "-d", "--force", name)
        wait_for(lambda: has_successor("free") and has_successor("killed"), "successors")
        assert "cannot be killed" in messages("free") and is_alive(old["free"]["pid"])
        wait_for(lambda: "holds its host port on a1" in messages("port"), "the successor to say why it waits")
        assert not has_successor("port")
    wait_for(lambda: has_successor("port"))


def test_a_stop_first_update_fails_behind_a_task_that_cannot_be_killed(small):
    [old] = create(small, "web", "--publish", "18080:18080", "--stop-grace-period", "100ms",
                   "--progress-deadline", "10s")
    with frozen([old["pid"]]):
        result = small.try_ctl("--timeout", "60s", "service", "update", "--force", "web")
        assert_sentence(result, 1, "the update is paused", "cannot be killed", "host port on a1")
    small.ctl("service", "update", "--update-monitor", "1ms", "web")
    assert [task["id"] != old["id"] for task in running(small, "web")] == [True]
