"""Partitions, freezes and kills of the real programs, under clients whose history must be linearizable."""

import math
import random
import signal
from contextlib import closing

import pytest
from helpers import assert_sentence, create, node_states, pids, running
from history import Clients, Operation, violation
from hosts import Hosts

from tools.rig.cluster import is_alive, wait_for


@pytest.fixture
def hosts(cluster):
    with closing(Hosts(cluster)) as made:
        yield made


def without(daemons, some):
    return [daemon for daemon in daemons if daemon not in some]


def write(value, begun, ended):
    return Operation(True, value, begun, ended)


def read(value, begun, ended):
    return Operation(False, value, begun, ended)


@pytest.mark.parametrize("is_possible, history", [
    (True, [write(1, 0, 9), read(None, 1, 2), read(1, 3, 4)]),
    (True, [write(1, 0, math.inf), write(2, 1, 2), read(2, 3, 4), read(1, 5, 6)]),
    (False, [write(1, 0, 1), read(None, 2, 3)]),  # lost
    (False, [write(1, 0, 1), write(2, 2, 3), read(1, 4, 5)]),  # stale
    (False, [write(1, 0, math.inf), read(1, 1, 2), write(2, 3, 4), read(1, 5, 6)]),  # applied twice
    (False, [read(1, 0, 1), write(1, 2, 3)]),
])
def test_the_checker_knows_a_bad_history(is_possible, history):
    assert (violation(history) is None) == is_possible


def test_a_cut_off_leader_or_minority_refuses_while_the_rest_go_on(hosts):
    cluster = hosts.grow(managers=5, agents=1)
    create(cluster, "steady")
    before = pids(cluster)
    with Clients(cluster) as clients:
        for followers, one_way in [(0, False), (1, False), (0, True)]:
            clients.wait_for_answers(cluster.managers)
            side = [cluster.leader(), *cluster.followers()[:followers]]
            hosts.cut_off(side, one_way)
            for writes in (False, True):
                assert_sentence(clients.call(side[-1], "x", writes, timeout="1s"), 3, "no quorum")
            assert cluster.json("--stale", "service", "ls", via=side[0])[0]["name"] == "steady"
            clients.wait_for_answers(without(cluster.managers, side))
            hosts.heal()
        clients.wait_for_answers(cluster.managers)
    assert pids(cluster) == before


def test_a_cut_off_agent_keeps_its_task_until_it_hears_of_the_replacement(hosts):
    cluster = hosts.grow(managers=1, agents=2)
    cluster.ctl("cluster", "update", "--node-timeout", "5s")
    [first] = create(cluster, "web")
    [agent] = [agent for agent in cluster.agents if agent.name == first["node"]]
    hosts.cut_off([agent])
    [second] = wait_for(lambda: [task for task in running(cluster, "web") if task["node"] != agent.name], every_s=0.3)
    assert node_states(cluster)[agent.name] == "down"
    assert is_alive(first["pid"]) and is_alive(second["pid"])
    hosts.heal()
    wait_for(lambda: not is_alive(first["pid"]), "the first copy to be stopped")
    wait_for(lambda: pids(cluster) == {second["id"]: second["pid"]}, "its end to be on record")
    assert node_states(cluster)[agent.name] == "ready"


def test_a_leader_that_was_frozen_answers_nothing_stale(cluster):
    cluster.grow(managers=3, agents=1)
    with Clients(cluster) as clients:
        for _ in range(2):
            clients.wait_for_answers(cluster.managers)
            frozen = cluster.leader()
            frozen.process.send_signal(signal.SIGSTOP)
            clients.wait_for_answers(without(cluster.managers, [frozen]))
            frozen.process.send_signal(signal.SIGCONT)
            assert clients.call(frozen, "x", writes=False, timeout="60s").returncode == 0


def test_kills_at_random_lose_no_write_and_restart_no_task(cluster):
    cluster.grow(managers=3, agents=1)
    create(cluster, "steady", "--replicas", 2)
    before, choose = pids(cluster), random.Random(6)
    with Clients(cluster) as clients:
        for _ in range(6):
            clients.wait_for_answers(cluster.managers, choose.randint(1, 5))
            victims = choose.sample(cluster.managers + cluster.agents, choose.randint(1, 3))
            for victim in victims:
                victim.stop()
            for victim in victims:
                victim.start()
    assert pids(cluster) == before and all(map(is_alive, before.values()))
