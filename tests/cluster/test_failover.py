"""What closed connections lead to. The election timeout is longer than any test, so it can have elected nobody."""

import signal
import subprocess
from contextlib import closing

import pytest
from helpers import assert_sentence, create_arguments
from proxy import Proxy

from tools.rig.cluster import BIN, PATIENCE_S, manager_port, wait_for


@pytest.fixture(autouse=True)
def no_election_timeout(cluster):
    cluster.environment["PADDOCK_TEST_ELECTION_TIMEOUT_MS"] = "1000000"


def leadership(cluster, via):
    status = cluster.json("cluster", "status", via=via)
    return status["leader"], status["term"]


def test_a_dead_leader_is_succeeded_without_a_timeout(cluster):
    cluster.grow(managers=3, agents=0)
    for number, way in enumerate([signal.SIGKILL, signal.SIGTERM, signal.SIGKILL]):
        leader, survivors = cluster.leader(), cluster.followers()
        for survivor in survivors:
            cluster.wait_until_answering(survivor)
        leader.stop(way)
        cluster.ctl(*create_arguments(f"s{number}", "--replicas", 0), via=survivors[number % 2])
        assert cluster.leader() in survivors
        leader.start()
        cluster.wait_until_answering(leader)
    assert [service["name"] for service in cluster.json("service", "ls")] == ["s0", "s1", "s2"]


def test_a_ctl_that_waits_at_the_dead_leader_goes_on_at_a_survivor(cluster):
    cluster.grow(managers=3, agents=0)
    cluster.ctl("context", "create", "ops", "--role", "admin")
    leader, survivors = cluster.leader(), cluster.followers()
    addresses = ",".join(manager.address for manager in (leader, *survivors))
    command = [BIN / "ctl", "--context", "ops", "--managers", addresses, "--timeout", f"{PATIENCE_S}s",
               *create_arguments("web")]
    with subprocess.Popen(command, env=cluster.environment) as waiting:
        wait_for(lambda: all(cluster.json("service", "ls", via=survivor) for survivor in survivors), "the service")
        leader.stop()
        cluster.add_agent(via=survivors[0])
        assert waiting.wait(PATIENCE_S) == 0


def test_a_leader_that_only_one_follower_has_lost_keeps_its_term(cluster):
    leader, other = cluster.grow(managers=2, agents=0).managers
    with closing(Proxy(cluster.host, manager_port(3))) as proxy:
        follower = cluster.add_manager(advertise=proxy.address)
        before = leadership(cluster, follower)
        alarms = follower.log().count("there is no leader")

        proxy.cut_from = leader.pid
        assert proxy.hang_up_on(leader.pid) == 1
        wait_for(lambda: follower.log().count("there is no leader") > alarms, "the follower to give up its leader")
        assert_sentence(cluster.try_ctl("--timeout", "500ms", "service", "ls", via=follower), 3, "no quorum")
        cluster.ctl(*create_arguments("web", "--replicas", 0), via=other)
        proxy.cut_from = None

        assert [leadership(cluster, manager) for manager in cluster.managers] == [before] * 3
        assert before[0] == leader.name


def test_links_that_a_rotation_closes_are_no_signal(cluster):
    cluster.grow(managers=3, agents=0)
    before = leadership(cluster, cluster.managers[0])
    cluster.ctl("cluster", "rotate", "ca")
    for manager in cluster.managers:
        cluster.wait_until_answering(manager)
        assert leadership(cluster, manager) == before
