import signal
import threading
from contextlib import ExitStack, closing

import pytest
from helpers import assert_sentence, create, create_arguments, node_states, pids, tasks
from proxy import Proxy

from tools.rig.cluster import is_alive, wait_for


class Writers:
    """Creates services through every manager, and remembers which creations were acknowledged."""

    def __init__(self, cluster):
        self.cluster, self.acknowledged, self.doubled, self.going = cluster, set(), [], True
        self.threads = [threading.Thread(target=self.write, args=[manager]) for manager in cluster.managers]

    def write(self, manager):
        for number in range(5000):
            if not self.going:
                return
            name = f"{manager.name}-{number}"
            result = self.cluster.try_ctl(*create_arguments(name, "--detach", "--replicas", 0), via=manager)
            if result.returncode == 0:
                self.acknowledged.add(name)
            elif result.returncode != 3:
                self.doubled.append(result.stderr)

    def wait_for_more(self):
        goal = len(self.acknowledged) + 15
        wait_for(lambda: len(self.acknowledged) >= goal, "more writes")

    def __enter__(self):
        for thread in self.threads:
            thread.start()
        return self

    def __exit__(self, *exception):
        self.going = False
        for thread in self.threads:
            thread.join()


def everything(cluster, via):
    """A manager's own view. The first read brings it up to date."""
    nodes = [node["name"] for node in cluster.json("node", "ls", via=via)]
    return [cluster.json("--stale", *command, via=via)
            for command in (["service", "ls"], ["task", "ls", "--all"], ["node", "inspect", *nodes])]


@pytest.mark.parametrize("victims", ["the leader", "all"])
def test_killed_managers_lose_no_write_and_restart_no_task(cluster, victims):
    cluster.grow(managers=3, agents=3)
    create(cluster, "steady", "--replicas", 3)
    before = pids(cluster)
    with Writers(cluster) as writers:
        for _ in range(2):
            writers.wait_for_more()
            killed = cluster.managers if victims == "all" else [cluster.leader()]
            for manager in killed:
                manager.process.kill()
            for manager in killed:
                manager.wait()
            if victims != "all":
                writers.wait_for_more()
            for manager in killed:
                manager.start()
            for manager in killed:
                cluster.wait_until_answering(manager)
        writers.wait_for_more()
    assert writers.doubled == []
    for manager in cluster.managers:
        assert writers.acknowledged <= {service["name"] for service in cluster.json("service", "ls", via=manager)}
    create(cluster, "everywhere", "--mode", "global")
    assert {task["id"]: task["pid"] for task in tasks(cluster, "steady", "--all")} == before
    assert all(map(is_alive, before.values()))


def test_a_manager_that_was_down_past_a_compaction_catches_up(cluster):
    cluster.grow(managers=3, agents=1)
    create(cluster, "port", "--publish", 8080, "--reserve-memory", "8M")
    cluster.try_ctl(*create_arguments("flaky", "--restart-condition", "none", command=["false"]))
    sleeper = cluster.followers()[0]
    missed_from = cluster.json("cluster", "status", via=sleeper)["index"]
    sleeper.stop()
    leader = cluster.leader()
    # Well past the 128 entries that are kept behind a snapshot, and a state of several chunks.
    for number in range(300):
        cluster.ctl(*create_arguments(f"s{number}", "-d", "--replicas", 0, "-e", "PAD=" + "x" * 20000), via=leader)
        if cluster.json("--stale", "cluster", "status", via=leader)["snapshot_index"] > missed_from + 140:
            break
    snapshot = cluster.json("cluster", "status", via=leader)["snapshot_index"]
    assert snapshot > missed_from + 140

    for _ in range(2):  # from the leader's snapshot, then from its own copy
        sleeper.stop()
        sleeper.start()
        cluster.wait_until_answering(sleeper)
        assert cluster.json("cluster", "status", via=sleeper)["snapshot_index"] >= snapshot
        assert everything(cluster, sleeper) == everything(cluster, leader)
    [node] = cluster.json("--stale", "node", "inspect", "a1", via=sleeper)
    assert [port["published"] for port in node["host_ports"]] == [8080]
    assert node["reservations"]["memory_bytes"] == 8 << 20
    assert node["recent_failures"] == [{"service": "flaky", "version": 1, "count": 1}]


def test_a_follower_cut_off_from_the_leader_gets_no_agent_marked_down(cluster):
    with ExitStack() as stack:
        proxies = [stack.enter_context(closing(Proxy(cluster.host, 7001 + number))) for number in range(3)]
        for proxy in proxies:
            cluster.add_manager(advertise=proxy.address)
        leader, follower = cluster.leader(), cluster.followers()[0]
        agents = [cluster.add_agent(via=follower) for _ in range(2)]
        create(cluster, "steady", "--replicas", 2)
        before = pids(cluster)
        clock = cluster.add_agent(via=leader)
        cluster.ctl("node", "update", clock.name, "--availability", "pause")

        proxies[cluster.managers.index(leader)].cut_from = follower.pid
        proxies[cluster.managers.index(follower)].cut_from = leader.pid
        wait_for(lambda: all("it has no leader" in agent.log() for agent in agents), "the agents to be sent away")
        # A node that falls silent only now is down only after the others would have been.
        clock.stop()
        wait_for(lambda: node_states(cluster, via=leader)[clock.name] == "down", "the silent node to be down", 0.5)

        assert [node_states(cluster, via=leader)[agent.name] for agent in agents] == ["ready", "ready"]
        assert_sentence(cluster.try_ctl("--timeout", "1s", "service", "ls", via=follower), 3, "no quorum")
        for proxy in proxies:
            proxy.cut_from = None
        cluster.wait_until_answering(follower)
        assert {task["id"]: task["pid"] for task in tasks(cluster, "steady", "--all")} == before


def test_agents_leave_a_frozen_manager(cluster):
    cluster.grow(managers=3, agents=0)
    leader, frozen = cluster.leader(), cluster.followers()[0]
    agent = cluster.add_agent(via=frozen)
    frozen.process.send_signal(signal.SIGSTOP)
    cluster.ctl(*create_arguments("web"), via=leader)
    assert "did not answer in time" in agent.log()
    assert len(cluster.json("task", "ls", "--all", via=leader)) == 1


def test_lost_quorum_is_one_sentence_and_stale_reads_go_on(cluster):
    cluster.grow(managers=3, agents=1)
    [task] = create(cluster, "web")
    for manager in cluster.followers():
        manager.stop()
    assert_sentence(cluster.try_ctl("service", "ls"), 3, "no quorum")
    assert_sentence(cluster.try_ctl("--timeout", "1s", "service", "scale", "web=2"), 3, "no quorum")
    assert [(row["name"], row["replicas"]) for row in cluster.json("service", "ls", "--stale")] == [("web", 1)]
    assert cluster.json("cluster", "status", "--stale")["leader"] is None
    assert is_alive(task["pid"])


def test_growing_to_five_transferring_and_shrinking_to_one(cluster):
    cluster.grow(managers=1, agents=1)
    create(cluster, "web")
    before = pids(cluster)
    m1, m2, m3, m4, m5 = cluster.grow(managers=4, agents=0).managers
    assert set(cluster.roles().values()) == {"voter"}

    cluster.ctl("manager", "transfer", "m3", via=m2)
    assert cluster.leader() is m3
    cluster.ctl("manager", "transfer", via=m3)
    assert cluster.leader() is not m3

    m1.stop()
    m2.stop()
    wait_for(lambda: [row["reachable"] for row in cluster.json("manager", "ls")] == [False, False, True, True, True])
    assert_sentence(cluster.try_ctl("manager", "rm", "m3"), 1, "would cost the quorum")
    for name in ("m1", "m2"):
        cluster.ctl("manager", "rm", name)
    m1.start()
    assert m1.wait() == 1 and "was removed from the cluster" in m1.log()

    # Each removes itself, a follower and then the leader, and may be killed as soon as ctl returns.
    for leaver in (cluster.followers()[0], None):
        leaver = leaver or cluster.leader()
        cluster.ctl("manager", "rm", leaver.name, via=leaver)
        leaver.stop()
    [last] = cluster.roles()
    assert_sentence(cluster.try_ctl("manager", "rm", last), 1, "the only manager")
    cluster.ctl("service", "scale", "web=2")
    assert before.items() < pids(cluster).items()


def test_long_reasons_for_many_tasks_do_not_overflow_an_entry(cluster):
    cluster.grow(managers=2, agents=1)
    term = cluster.json("cluster", "status")["term"]
    cluster.ctl(*create_arguments("big", "-d", "--replicas", 4096, "--constraint", "node.labels.x==" + "y" * 5000))
    wait_for(lambda: cluster.json("task", "inspect", "big.4096")[0]["message"].endswith("yyy..."))
    assert cluster.json("cluster", "status")["term"] == term


def test_a_manager_that_restarts_without_a_quorum_shows_what_it_has_replayed(cluster):
    first, second = cluster.grow(managers=2, agents=0).managers
    index = cluster.json("cluster", "status")["index"]
    cluster.ctl(*create_arguments("web", "--replicas", 0))
    cluster.ctl("service", "ls")  # its barrier becomes the last entry, which is not replayed
    first.stop()
    second.stop()
    first.start()
    wait_for(lambda: cluster.try_ctl("--stale", "cluster", "status").returncode == 0, "a stale read")
    assert "web" in [service["name"] for service in cluster.json("--stale", "service", "ls")]
    assert cluster.json("--stale", "cluster", "status")["index"] > index
