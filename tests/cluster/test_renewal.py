import signal
import subprocess

import wire
from helpers import assert_sentence, create, node_states, pids

from tools.rig.cluster import is_alive, wait_for
from tools.rig.fleet import restart_fleet, start_fleet

NODES = [{"name": "s1", "cpu_milli": 1000, "memory_mib": 1024}]


def certificate_of(daemon):
    if daemon.kind == "fleet":
        return wire.read_record(daemon.directory / "fleet")[1][0].get(3, "")
    return wire.read_record(daemon.directory / "identity")[3]


def expires_within(daemon, seconds):
    checked = subprocess.run(["openssl", "x509", "-noout", "-checkend", str(seconds)], text=True, capture_output=True,
                             input=certificate_of(daemon))
    return "will expire" in checked.stdout


def shorten_certificates(cluster):
    everyone = cluster.managers + cluster.agents
    day = 24 * 3600
    wait_for(lambda: all(expires_within(daemon, 91 * day) for daemon in everyone), "everyone to have joined")
    assert not any(expires_within(daemon, 89 * day) for daemon in everyone)
    cluster.ctl("cluster", "update", "--cert-expiry", "10s")
    wait_for(lambda: all(expires_within(daemon, 60) for daemon in everyone), "short certificates", every_s=0.5)
    return everyone


def test_managers_agents_and_fleets_renew_by_themselves(cluster):
    fleet = start_fleet(cluster.grow(managers=2, agents=1), NODES)
    assert_sentence(cluster.try_ctl("cluster", "update", "--cert-expiry", "9s"), 2, "from 10s to 3650 days")
    first = {daemon: certificate_of(daemon) for daemon in shorten_certificates(cluster)}
    wait_for(lambda: all(certificate_of(daemon) != old for daemon, old in first.items()), "renewals")
    agent = cluster.agents[0]
    assert agent.log().count("connected to") == 1 and "expired" not in agent.log() + fleet.log()
    assert node_states(cluster) == {"a1": "ready", "s1": "ready"}


def test_a_cluster_that_was_off_past_expiry_comes_back(cluster):
    kept, removed = cluster.grow(managers=2, agents=2).agents
    cluster.ctl("cluster", "update", "--node-timeout", "5m")
    create(cluster, "web", "--constraint", "node.hostname==a1")
    fleet = start_fleet(cluster, NODES)
    cluster.ctl("context", "create", "brief", "--expiry", "10s")
    before, nodes = pids(cluster), [row["id"] for row in cluster.json("node", "inspect", "a1", "s1")]
    everyone = shorten_certificates(cluster)
    removed.stop()
    cluster.ctl("node", "rm", "a2")
    for daemon in everyone:
        daemon.stop(signal.SIGTERM)
    wait_for(lambda: all(expires_within(daemon, 0) for daemon in everyone), "expiry", every_s=1)

    for manager in cluster.managers:
        manager.start()
    cluster.wait_until_answering(cluster.managers[0])
    kept.process = kept.spawn()
    wait_for(lambda: "restart it with a join token" in kept.log(), "the agent to ask for a token")
    kept.stop()
    cluster.start_agent(kept)
    restart_fleet(fleet)
    removed.start()
    assert removed.wait() == 1 and "was removed from the cluster" in removed.log()
    assert [row["id"] for row in cluster.json("node", "ls")] == nodes
    assert_sentence(cluster.run("ctl", "--context", "brief", "node", "ls"), 1, "the context brief expired")
    assert pids(cluster) == before and all(map(is_alive, before.values()))
