"""/metrics and /healthz, on managers and agents."""

import json
import re
import shutil
import signal
import socket
import subprocess
from collections import Counter

import pytest
from helpers import REPOSITORY, assert_sentence, create, create_arguments, tasks, write_stack
from images import Registry, needs_containers
from scraping import assert_promtool_accepts, counts, fetch, needs_promtool, scrape
from test_storage import fill_disk, free_disk, small_disks  # noqa: F401

from tools.rig.cluster import wait_for
from tools.rig.fleet import start_fleet, write_machine

HEALTHY = (200, "ok\n")
MANUAL = (REPOSITORY / "docs/monitoring.md").read_text()


def add_managers(cluster, count):
    for number in range(count):
        first = cluster.managers[:1]
        joining = ["--join", first[0].address, "--token", cluster.token("manager")] if first else ["--init"]
        cluster.start_manager(cluster.new_lone_manager("--metrics", f"{cluster.host}:{9101 + number}", *joining))
    return cluster.managers


def add_agent(cluster):
    return cluster.add_agent("--metrics", f"{cluster.host}:{9201 + len(cluster.agents)}")


def add_fleet(cluster, *nodes):
    return start_fleet(cluster, [{"cpu_milli": 4000, "memory_mib": 1024, **node} for node in nodes])


def begin(cluster, name, *flags, **how):
    cluster.ctl(*create_arguments(name, "--detach", *flags, **how))


def await_counts(manager, name, expected):
    wait_for(lambda: counts(manager, name) == expected, f"{name} to be {expected}")


def test_raft_and_scheduling(cluster):
    managers = add_managers(cluster, 3)
    add_fleet(cluster, {"name": "n1"})
    leader, before = cluster.leader(), {manager: scrape(manager) for manager in managers}
    create(cluster, "web", "--replicas", 7)
    status = cluster.json("cluster", "status")
    for manager in managers:
        wait_for(lambda: scrape(manager)["paddock_raft_commit_index"] >= status["index"], "the commit")
        now = scrape(manager)
        grown = {series: value - before[manager].get(series, 0) for series, value in now.items()}
        assert (now["paddock_raft_term"], now["paddock_raft_has_leader"]) == (status["term"], 1)
        assert now["paddock_raft_is_leader"] == (manager is leader)
        assert grown["paddock_scheduling_duration_seconds_count"] == (7 if manager is leader else 0)
        commits = grown["paddock_raft_commit_duration_seconds_count"]
        assert commits == (grown["paddock_raft_commit_index"] if manager is leader else 0)
        assert 0 < grown["paddock_raft_sync_duration_seconds_count"] <= grown["paddock_raft_commit_index"] + 1
        assert 0 < grown["paddock_raft_sync_duration_seconds_sum"] < 60
        assert counts(manager, "paddock_tasks") == {"running": 7}
    assert scrape(leader)["paddock_raft_commit_duration_seconds_sum"] > 0


def test_tasks_are_counted_through_changes_and_a_restart(cluster):
    [manager] = add_managers(cluster, 1)
    add_fleet(cluster, {"name": "n1"}, {"name": "n2"})

    def assert_tasks_agree():
        wait_for(lambda: counts(manager, "paddock_tasks") ==
                 Counter(task["state"] for task in cluster.json("task", "ls", "--all")), "the counts to agree")

    create(cluster, "web", "--replicas", 6)
    create(cluster, "gone", "--replicas", 3)
    cluster.ctl("service", "rm", "gone")
    cluster.ctl("node", "drain", "n2")
    assert counts(manager, "paddock_tasks") == {"running": 6, "shutdown": 3}
    cluster.ctl("service", "scale", "web=2")
    begin(cluster, "global", "--mode", "global", "--reserve-memory", "2G")
    await_counts(manager, "paddock_waiting_tasks", {"no-node-fits": 1})
    assert_tasks_agree()
    manager.stop()
    # That leaves a snapshot, so the tasks come back without any change that could be counted.
    cluster.run("paddock", "manager", "--data-dir", manager.directory, *manager.arguments[:-1],
                "--force-new-cluster").check_returncode()
    manager.start()
    cluster.wait_until_answering(manager)
    assert_tasks_agree()
    assert counts(manager, "paddock_waiting_tasks") == {"no-node-fits": 1}
    assert scrape(manager)["paddock_scheduling_duration_seconds_count"] == 0
    cluster.ctl("node", "rm", "--force", "n1")
    assert_tasks_agree()


def test_nodes_are_counted(cluster):
    [manager] = add_managers(cluster, 1)
    fleet = add_fleet(cluster, {"name": "n1"}, {"name": "n2"}, {"name": "n3", "unschedulable": True})
    cluster.ctl("node", "drain", "n2")
    assert [scrape(manager)[f'paddock_nodes{{state="ready",availability="{availability}"}}']
            for availability in ("active", "pause", "drain")] == [1, 1, 1]
    assert sum(counts(manager, "paddock_core_sched_nodes").values()) == 3

    cluster.ctl("cluster", "update", "--node-timeout", "3s")
    fleet.stop()
    wait_for(lambda: sum(value for series, value in scrape(manager).items() if 'state="down"' in series) == 3)
    assert not any(series.startswith("paddock_free_exclusive_cpus") for series in scrape(manager))


def test_why_tasks_wait(cluster):
    [manager] = add_managers(cluster, 1)
    add_agent(cluster)
    begin(cluster, "elsewhere", "--replicas", 3, "--constraint", "node.labels.zone==b")
    begin(cluster, "huge", "--replicas", 2, "--exclusive-cpus", 1000)
    begin(cluster, "crashing", "--restart-delay", "1h", command=["false"])
    go = cluster.root / "go"
    create(cluster, "low", "--publish", "published=18080,target=18080,mode=host", "--stop-grace-period", "5m",
           script=f"trap '' TERM; echo deaf; until [ -e {go} ]; do sleep 0.05; done")
    try:
        wait_for(lambda: cluster.ctl("service", "logs", "low"), "the trap")
        begin(cluster, "high", "--publish", "published=18080,target=18080,mode=host", "--priority", 10)
        wait_for(lambda: "room is held" in "".join(task["message"] for task in tasks(cluster, "high")), "an eviction")
        cluster.ctl("service", "rm", "--detach", "low")
        await_counts(manager, "paddock_waiting_tasks",
                     {"no-node-fits": 3, "never-fits": 2, "restart-delay": 1, "room-held": 1})
        assert counts(manager, "paddock_tasks")["pending"] == 7
    finally:
        go.touch()
    cluster.ctl("node", "update", "a1", "--label-add", "zone=b")
    cluster.ctl("service", "rm", "huge", "crashing")
    await_counts(manager, "paddock_waiting_tasks", {})


@needs_containers
def test_a_task_waits_for_its_volume(cluster):
    [manager] = add_managers(cluster, 1)
    add_agent(cluster)
    with Registry() as registry:
        service = {"image": registry.push("db", Cmd=["sleep", "600"], StopSignal="KILL"), "volumes": ["data:/data"]}
        text = json.dumps({"services": {"db": service}, "volumes": {"data": {}}})
        cluster.ctl("stack", "deploy", "-c", write_stack(cluster, text), "s")
    cluster.ctl("node", "update", "a1", "--availability", "pause")
    cluster.ctl("service", "update", "--detach", "--force", "s_db")
    await_counts(manager, "paddock_waiting_tasks", {"volume": 1})


def test_free_exclusive_cpus_by_numa_node(cluster):
    [manager] = add_managers(cluster, 1)
    start_fleet(cluster, [{"name": "n1", "topology": write_machine(cluster, 2, 4), "reserved_cpus": "0,8",
                           "isolated_cpus": "7,15"}])

    def free():
        return {re.search(r'"n1",numa="(.)",pool="(.+)"', series).groups(): value
                for series, value in scrape(manager).items() if series.startswith("paddock_free_exclusive_cpus")}

    def expected(first, second):
        return {("0", "general"): first, ("1", "general"): second, ("1", "isolated"): 2}

    assert free() == expected(6, 6)
    [pinned] = create(cluster, "pinned", "--exclusive-cpus", 4, "--numa", "single")
    assert free() == (expected(2, 6) if pinned["mems"] == "0" else expected(6, 2))
    create(cluster, "shared", "--reserve-cpu", 5)
    assert free() == (expected(2, 3) if pinned["mems"] == "0" else expected(3, 2))
    cluster.ctl("service", "rm", "pinned", "shared")
    assert free() == expected(6, 6)


def test_health_follows_the_quorum(cluster):
    managers, agent = add_managers(cluster, 3), add_agent(cluster)
    for daemon in (*managers, agent):
        wait_for(lambda: fetch(daemon, "/healthz") == HEALTHY, f"{daemon.name} to be healthy")
    assert scrape(agent)["paddock_agent_connected"] == 1
    leader, followers = cluster.leader(), cluster.followers()
    for follower in followers:
        follower.process.send_signal(signal.SIGSTOP)
    wait_for(lambda: fetch(leader, "/healthz") == (503, "no leader answers this manager\n"), "the leader to know")
    wait_for(lambda: fetch(agent, "/healthz") == (503, "this agent has no session with a manager\n"))
    assert scrape(leader)["paddock_raft_has_leader"] == scrape(agent)["paddock_agent_connected"] == 0
    for follower in followers:
        follower.process.send_signal(signal.SIGCONT)
    for daemon in (*managers, agent):
        wait_for(lambda: fetch(daemon, "/healthz") == HEALTHY, f"{daemon.name} to recover")


def test_a_full_disk_is_not_healthy(cluster, small_disks):  # noqa: F811
    small_disks(1)
    [manager] = add_managers(cluster, 1)
    fill_disk(manager, leaving=30 << 20)
    wait_for(lambda: fetch(manager, "/healthz") ==
             (503, "this manager's disk is nearly full, so new work is refused\n"), "the disk to be noticed")
    free_disk(manager)
    wait_for(lambda: fetch(manager, "/healthz") == HEALTHY, "the room to be noticed")


def test_a_daemon_that_has_yet_to_join_is_not_healthy(cluster):
    [first] = add_managers(cluster, 1)
    joiner = cluster.new_lone_manager("--metrics", f"{cluster.host}:9102", "--join", first.address, "--token",
                                      cluster.token("manager"))
    cluster.managers.append(joiner)
    agent = cluster.new_agent("--metrics", f"{cluster.host}:9201")
    first.process.send_signal(signal.SIGSTOP)
    for daemon, trouble in (joiner, "does not have the cluster's state"), (agent, "no session"):
        daemon.start()
        wait_for(lambda: trouble in fetch(daemon, "/healthz")[1], trouble)
        assert (fetch(daemon, "/healthz")[0], fetch(daemon, "/metrics")[0]) == (503, 200)


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("strace"), reason="strace draws the loading out")
def test_a_loading_manager_says_so_and_can_be_stopped(cluster):
    [manager] = add_managers(cluster, 1)
    for _ in range(200):
        cluster.ctl("service", "ls")  # its barrier is an entry of the log
    manager.stop()
    # The loop turns once for each entry, so the loading would now last a minute. LeakSanitizer refuses a tracer.
    with manager.log_path.open("ab") as log:
        manager.process = subprocess.Popen(
            ["strace", "-D", "-o", "/dev/null", "-e", "inject=/epoll_p?wait:delay_enter=300ms",
             cluster.programs / "paddock", "manager", "--data-dir", manager.directory, *manager.arguments],
            stdout=log, stderr=log, env={**cluster.environment, "ASAN_OPTIONS": "detect_leaks=0"})
    loading = (503, "this manager is loading the cluster's state from its disk\n")
    wait_for(lambda: fetch(manager, "/healthz") == loading, "the manager to be loading")
    assert fetch(manager, "/metrics") == (200, "")
    manager.process.terminate()
    assert manager.wait() == 0
    assert manager.log().count("manager of cluster") == 1, "it finished loading first"
    manager.start()
    wait_for(lambda: fetch(manager, "/healthz") == HEALTHY, "the manager to be healthy")


def test_bad_requests_and_a_taken_address(cluster):
    [manager] = add_managers(cluster, 1)
    with socket.create_connection((cluster.host, 9101)):  # which says nothing, and holds nobody up
        assert (fetch(manager, "/")[0], fetch(manager, "/metrics", b"")[0]) == (404, 405)
    for address in f"{cluster.host}:9101", "nonsense":
        result = cluster.run("paddock", "manager", "--data-dir", cluster.root / "second", "--listen",
                             f"{cluster.host}:7002", "--join", manager.address, "--token", cluster.token("manager"),
                             "--metrics", address)
        assert result.returncode != 0
        assert_sentence(result, result.returncode, "--metrics", address)
    assert list(cluster.roles()) == ["m1"]


@needs_promtool
def test_promtool_accepts_the_metrics_and_the_manual_has_them_all(cluster):
    [manager], agent = add_managers(cluster, 1), add_agent(cluster)
    [task] = create(cluster, "1e5_a.b-c", "--core-sched", "NaN.-_,required=false")
    add_fleet(cluster, {"name": "0" * 63})
    assert (f'paddock_core_sched_cookie{{task="{task["id"]}",service="1e5_a.b-c",group="NaN.-_",expeller="true"}}'
            in scrape(agent))
    served = set()
    for daemon in manager, agent:
        assert_promtool_accepts(daemon)
        served |= set(re.findall(r"^# TYPE (\w+)", fetch(daemon, "/metrics")[1], re.M))
    assert served == set(re.findall(r"^\| `(paddock_\w+)`", MANUAL, re.M))
    rules = cluster.root / "rules.yml"
    rules.write_text(re.search(r"```yaml\n(.*?)```", MANUAL, re.S)[1])
    subprocess.run(["promtool", "check", "rules", rules], check=True)
    assert set(re.findall(r"paddock_\w+", rules.read_text().replace("_bucket", ""))) <= served
